//! Browsing, purging, moving and replaying the messages of a queue or a subscription, and pausing it.
//! The queue manager checks the grants.

mod view;

use apus_kernel::services::{
    AdminError, Backlogs, Disposal, Disposed, Position, QueueId, Right, Selection, Source,
};
use apus_message::Selector;
use apus_proto::admin::{
    self, BrowseMessagesRequest, BrowseMessagesResponse, ChangedMessages, MoveMessagesRequest,
    PauseQueueRequest, PauseQueueResponse, PurgeMessagesRequest, ReplayMessagesRequest, selection,
};
use prost::Message;

use super::{Answer, Call, Method, Needs};

const DEFAULT_BROWSED: u64 = 100;
const MAX_BROWSED: u64 = 1000;
/// A page ends early at this size, to stay within what any gRPC library takes.
const MAX_PAGE_BYTES: usize = 2 << 20;

pub(super) fn methods() -> Vec<Method> {
    let administer = Needs::EachDestination(Right::Administer);
    let purge = |call, it: PurgeMessagesRequest| dispose(call, it.selection, Disposal::Purge);
    let replay = |call, it: ReplayMessagesRequest| dispose(call, it.selection, Disposal::Replay);
    vec![
        Method::unary(Needs::EachDestination(Right::Monitor), browse).audited(),
        Method::unary(administer, purge).audited(),
        Method::unary(administer, move_messages).audited(),
        Method::unary(administer, replay).audited(),
        Method::unary(administer, pause).audited(),
    ]
}

fn selection(selection: Option<admin::Selection>) -> Answer<Selection> {
    let admin::Selection { source, selector, numbers, limit } = selection.unwrap_or_default();
    let source = match source {
        Some(selection::Source::Queue(name)) => Source::Queue(name.parse()?),
        Some(selection::Source::Subscription(id)) => Source::Subscription(QueueId(id)),
        None => return Err(AdminError::invalid("the selection needs a `queue` or a `subscription`")),
    };
    let selector = Selector::parse(&selector).map_err(|error| AdminError::invalid(error.to_string()))?;
    Ok(Selection { source, selector, numbers: numbers.into_iter().map(Position).collect(), limit })
}

async fn browse(call: Call, request: BrowseMessagesRequest) -> Answer<BrowseMessagesResponse> {
    let mut selection = selection(request.selection)?;
    let limit = selection.limit.take().unwrap_or(DEFAULT_BROWSED);
    if !(1..=MAX_BROWSED).contains(&limit) {
        return Err(AdminError::invalid(format!("the limit is {limit}; give one from 1 to {MAX_BROWSED}")));
    }
    let (mut page, mut skip, mut bytes) = (BrowseMessagesResponse::default(), request.skip, 0);
    let mut visit = |delivery| {
        if skip > 0 {
            skip -= 1;
        } else if page.messages.len() as u64 == limit || bytes >= MAX_PAGE_BYTES {
            page.has_more = true;
        } else {
            let view = view::of(&delivery);
            bytes += view.encoded_len();
            page.messages.push(view);
        }
        !page.has_more
    };
    call.service::<dyn Backlogs>().browse(&call.principal, &selection, &mut visit).await?;
    Ok(page)
}

async fn move_messages(call: Call, request: MoveMessagesRequest) -> Answer<ChangedMessages> {
    let disposal = match (request.to.as_str(), request.to_router) {
        ("", Some(router)) => Disposal::HandOver(router.parse()?),
        ("", None) | (_, Some(_)) => return Err(AdminError::invalid("give either `to` or `to_router`")),
        (address, None) => Disposal::Move(address.parse()?),
    };
    dispose(call, request.selection, disposal).await
}

async fn dispose(
    call: Call,
    chosen: Option<admin::Selection>,
    disposal: Disposal,
) -> Answer<ChangedMessages> {
    let Disposed { messages, kept, reasons, stopped } =
        call.service::<dyn Backlogs>().dispose(&call.principal, &selection(chosen)?, disposal).await?;
    Ok(ChangedMessages { messages, kept, reasons, stopped })
}

async fn pause(call: Call, request: PauseQueueRequest) -> Answer<PauseQueueResponse> {
    let source = match (request.name.as_str(), request.subscription) {
        ("", Some(id)) => Source::Subscription(QueueId(id)),
        ("", None) | (_, Some(_)) => return Err(AdminError::invalid("give either `name` or `subscription`")),
        (name, None) => Source::Queue(name.parse()?),
    };
    call.service::<dyn Backlogs>().set_paused(&call.principal, &source, request.paused).await?;
    Ok(PauseQueueResponse {})
}
