//! Outboxes and parked lanes as the admin API gives them.

use apus_kernel::services::{OutboxMessage, OutboxScope, ParkedStatus, Refusal, Right, Routes};
use apus_message::{Body, Content, Value};
use apus_proto::admin::{
    self, BrowseOutboxRequest, BrowseOutboxResponse, ClearOutboxResponse, ListParkedRequest,
    ListParkedResponse, ParkedLane, PurgeOutboxRequest, RedirectOutboxRequest,
};

use super::{Answer, Call, Method, Needs};

const MAX_BROWSED: u32 = 10_000;
const MAX_TEXT_CHARS: usize = 256;

pub(super) fn methods() -> Vec<Method> {
    let administer = Needs::Router(Right::Administer);
    let purge = |call, it: PurgeOutboxRequest| clear(call, it.outbox, None, it.force);
    let redirect = |call, it: RedirectOutboxRequest| clear(call, it.outbox, Some(it.to), it.force);
    vec![
        Method::unary(Needs::Router(Right::Monitor), list_parked),
        Method::unary(administer, browse).audited(),
        Method::unary(administer, purge).audited(),
        Method::unary(administer, redirect).audited(),
    ]
}

async fn list_parked(call: Call, _: ListParkedRequest) -> Answer<ListParkedResponse> {
    Ok(ListParkedResponse { lanes: call.service::<dyn Routes>().parked().into_iter().map(parked).collect() })
}

fn parked(lane: ParkedStatus) -> ParkedLane {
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
    let (mut content, start) =
        (message.content().unwrap_or_default(), |text: String| text.chars().take(MAX_TEXT_CHARS).collect());
    admin::OutboxMessage {
        queue: queue.map(String::from),
        topic: message.envelope.topic.as_deref().map(String::from),
        persistent: message.envelope.persistent,
        bytes: message.size(),
        in_doubt,
        expiration_ms: message.envelope.expires_at.map(|expiry| expiry.0),
        message_id: content.properties.message_id.take().map(|id| start(id.into_text())),
        text: text(content).map(start),
    }
}

/// The body of what a JMS client would take for a text message.
fn text(content: Content) -> Option<String> {
    const OBJECT: i64 = 1;
    const TEXT: i64 = 5;
    let jms_type = content.annotations.iter().find(|(key, _)| key == "x-opt-jms-msg-type").map(|(_, it)| it);
    match (content.body, jms_type.and_then(Value::as_i64)) {
        (_, Some(OBJECT)) => None,
        (Body::Text(text), _) => Some(text),
        (Body::Bytes(bytes), Some(TEXT)) => String::from_utf8(bytes.into()).ok(),
        _ => None,
    }
}

async fn browse(call: Call, request: BrowseOutboxRequest) -> Answer<BrowseOutboxResponse> {
    if !(1..=MAX_BROWSED).contains(&request.limit) {
        let problem = format!("the limit is {}; give one from 1 to {MAX_BROWSED}", request.limit);
        return Err(Refusal::Malformed(problem).into());
    }
    let (scope, mut response) = (scope(request.outbox)?, BrowseOutboxResponse::default());
    let mut visit = |message| {
        response.has_more = response.messages.len() == request.limit as usize;
        response.messages.extend((!response.has_more).then(|| summary(message)));
        !response.has_more
    };
    call.service::<dyn Routes>().browse_outbox(&scope, &mut visit).await?;
    Ok(response)
}

async fn clear(
    call: Call,
    outbox: Option<admin::Outbox>,
    to: Option<String>,
    force: bool,
) -> Answer<ClearOutboxResponse> {
    let (scope, to) = (scope(outbox)?, to.map(|router| router.parse()).transpose()?);
    let cleared = call.service::<dyn Routes>().clear_outbox(&scope, to.as_ref(), force).await?;
    Ok(ClearOutboxResponse { messages: cleared.messages, in_doubt: cleared.in_doubt, bound: cleared.bound })
}
