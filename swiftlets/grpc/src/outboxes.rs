//! Outboxes and parked lanes as the admin API gives them.

use apus_kernel::services::{OutboxMessage, OutboxScope, ParkedStatus, Refusal, Routes};
use apus_proto::admin::{self, BrowseOutboxRequest, BrowseOutboxResponse, ClearOutboxResponse, ParkedLane};
use apus_proto::client::message::Body;

use crate::mapping;

const MAX_BROWSED: u32 = 10_000;
const MAX_TEXT_CHARS: usize = 256;

pub fn parked(lane: ParkedStatus) -> ParkedLane {
    ParkedLane {
        origin: lane.origin.into(),
        target: lane.target.into(),
        queue: lane.queue,
        messages: lane.messages,
        bytes: lane.bytes,
        waiting_for: lane.waiting_for,
    }
}

fn scope(outbox: Option<admin::Outbox>) -> Result<OutboxScope, Refusal> {
    let admin::Outbox { router, queue, topics } = outbox.unwrap_or_default();
    if topics && queue.is_some() {
        return Err(Refusal::Malformed("choose a queue or the topics, not both".into()));
    }
    Ok(OutboxScope { router: router.parse()?, queue: queue.map(|name| name.parse()).transpose()?, topics })
}

fn summary(OutboxMessage { queue, in_doubt, message }: OutboxMessage) -> admin::OutboxMessage {
    let (decoded, start) =
        (mapping::to_client(&message, false), |text: String| text.chars().take(MAX_TEXT_CHARS).collect());
    admin::OutboxMessage {
        queue: queue.map(String::from),
        topic: message.envelope.topic.as_deref().map(String::from),
        persistent: message.envelope.persistent,
        bytes: message.size(),
        in_doubt,
        expiration_ms: message.envelope.expires_at.map(|expiry| expiry.0),
        message_id: decoded.message_id.map(start),
        text: if let Some(Body::Text(text)) = decoded.body { Some(start(text)) } else { None },
    }
}

pub async fn browse(
    routes: &dyn Routes,
    request: BrowseOutboxRequest,
) -> Result<BrowseOutboxResponse, Refusal> {
    if !(1..=MAX_BROWSED).contains(&request.limit) {
        let problem = format!("the limit is {}; give one from 1 to {MAX_BROWSED}", request.limit);
        return Err(Refusal::Malformed(problem));
    }
    let (scope, mut response) = (scope(request.outbox)?, BrowseOutboxResponse::default());
    let mut visit = |message| {
        response.has_more = response.messages.len() == request.limit as usize;
        response.messages.extend((!response.has_more).then(|| summary(message)));
        !response.has_more
    };
    routes.browse_outbox(&scope, &mut visit).await?;
    Ok(response)
}

pub async fn clear(
    routes: &dyn Routes,
    outbox: Option<admin::Outbox>,
    to: Option<String>,
    force: bool,
) -> Result<ClearOutboxResponse, Refusal> {
    let (scope, to) = (scope(outbox)?, to.map(|router| router.parse()).transpose()?);
    let cleared = routes.clear_outbox(&scope, to.as_ref(), force).await?;
    Ok(ClearOutboxResponse { messages: cleared.messages, in_doubt: cleared.in_doubt, bound: cleared.bound })
}
