//! Request and reply: the `Request` call, and reply addresses that work from any router.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use apus_kernel::facts::{QueueDeclared, TemporaryDeclared};
use apus_kernel::services::{Consumer, ConsumerOptions, Origin, Outcome, Routes, Taken, WhenFull};
use apus_kernel::{Context, RouterSettings};
use apus_message::{Address, Kind, QueueName, Timestamp};
use apus_proto::client::{Message, RequestRequest};
use tonic::Status;

use crate::caller::Caller;
use crate::mapping::{self, CompleteAddress, Mapper};
use crate::messaging::Shared;
use crate::status;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// Tells temporary and ad-hoc topics from queues. In a network an ad-hoc topic also gets this router's
/// name: the reply then comes straight here, from a router that need not know of the subscription.
pub fn reply_addresses(context: &Context, settings: &RouterSettings) -> CompleteAddress {
    let (context, settings, routes) = (context.clone(), settings.clone(), context.service::<dyn Routes>());
    Arc::new(move |mut address| {
        if address.name.starts_with(QueueName::TEMPORARY_PREFIX) {
            let declared = context.bus().get::<TemporaryDeclared>(&address.name);
            address.kind = declared.map(|temporary| temporary.kind).or(address.kind);
        } else if settings.is_ad_hoc_topic(&address.name)
            && address.kind != Some(Kind::Queue)
            && (address.kind.is_some() || context.bus().get::<QueueDeclared>(&address.name).is_none())
        {
            address.kind = Some(Kind::Topic);
            if address.router.is_none() && !routes.routers().is_empty() {
                address.router = Some(settings.name.clone());
            }
        }
        address
    })
}

pub async fn request(
    shared: &Shared,
    caller: &Caller,
    mapper: Mapper,
    request: RequestRequest,
) -> Result<Message, Status> {
    let timeout = match request.timeout_ms {
        0 => DEFAULT_TIMEOUT,
        millis => Duration::from_millis(millis.into()),
    };
    let address = status::parse_address(&request.address)?;
    let reply = tokio::time::timeout(timeout, exchange(shared, caller, mapper, &address, request)).await;
    reply.map_err(|_| {
        Status::deadline_exceeded(format!("no reply came from `{address}` within {timeout:?}"))
    })?
}

async fn exchange(
    shared: &Shared,
    caller: &Caller,
    mut mapper: Mapper,
    address: &Address,
    request: RequestRequest,
) -> Result<Message, Status> {
    let client_id = caller.client_ids.hold(&request.client_id)?;
    let sender = caller.destinations().sender(address, Origin::Local, WhenFull::Wait);
    let mut sender = caller.opened("requester", address, sender)?;
    client_id.iter().for_each(|id| sender.set_client_id(id.as_str()));

    let mut message = request.message.unwrap_or_default();
    mapping::take_from_properties(&mut message)?;
    message.message_id.get_or_insert_with(|| mapper.ids.next());
    let (_temporary, mut replies) = match message.reply_to.is_some() {
        true => (None, listen(shared, caller, &mut message)?),
        false => {
            let queue = caller.destinations().create_temporary(Kind::Queue).map_err(status::refused)?;
            let replies = queue.consumer(&caller.consumer_options()).map_err(status::refused)?;
            message.reply_to = Some(queue.address().without_kind());
            (Some(queue), replies)
        }
    };
    sender.send(mapper.hold(message, address, Timestamp::now())?).await.map_err(status::refused)?;

    let mut deliveries = Vec::new();
    replies.set_credit(1);
    let taken = poll_fn(|cx| match replies.poll_take(cx, &mut deliveries) {
        Poll::Ready(Taken::Nothing) => Poll::Pending,
        other => other,
    });
    status::has_deliveries(taken.await)?;
    let reply = deliveries.pop().expect("there was credit for one");
    replies.settle(&[reply.number], Outcome::Accepted);
    Ok(mapping::to_client(&reply.message, request.headers_as_properties))
}

/// Consumes this request's replies from its own `reply_to`, and leaves all others there.
fn listen(shared: &Shared, caller: &Caller, request: &mut Message) -> Result<Box<dyn Consumer>, Status> {
    let mut reply_to = mapping::parse_reply_to(request.reply_to())?;
    let literal =
        |id: &String| format!("'{}'", mapping::parse_id(id.clone()).into_text().replace('\'', "''"));
    let ids: Vec<_> = request.message_id.iter().chain(&request.correlation_id).map(literal).collect();
    let selector = status::parse_selector(&format!("JMSCorrelationID IN ({})", ids.join(", ")))?;
    let options = ConsumerOptions { selector, ..caller.consumer_options() };
    let replies = caller.destinations().consumer(&reply_to, &options).map_err(status::refused)?;

    // A service on another router would take the bare name for a queue of its own.
    let is_queue = reply_to.kind != Some(Kind::Topic)
        && shared.context.bus().get::<QueueDeclared>(&reply_to.name).is_some();
    if is_queue {
        reply_to.router.get_or_insert_with(|| shared.context.router().clone());
        request.reply_to = Some(reply_to.to_string());
    }
    Ok(replies)
}
