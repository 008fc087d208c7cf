//! What a consumer takes its messages from, and the calls that manage subscriptions.

use apus_kernel::services::{
    Consumer, ConsumerOptions, Position, Refusal, RegisteredSubscription, SubscriptionName,
    TemporaryDestination,
};
use apus_message::{Kind, TopicPattern};
use apus_proto::client::{
    CheckSubscriptionResponse, OpenConsumer, Registration, Subscription, Temporary, UnsubscribeRequest,
};
use tonic::Status;

use crate::caller::Caller;
use crate::client_ids::HeldId;
use crate::messaging::Shared;
use crate::status;

/// What has to last as long as a consumer.
pub struct Source {
    temporary: Option<Box<dyn TemporaryDestination>>,
    _client_id: Option<HeldId>,
}

impl Source {
    pub fn temporary_address(&self) -> String {
        self.temporary.as_ref().map(|temporary| temporary.address().without_kind()).unwrap_or_default()
    }
}

/// Returns once a durable subscription is on disk.
pub async fn attach(
    shared: &Shared,
    caller: &Caller,
    open: &OpenConsumer,
) -> Result<(Box<dyn Consumer>, Source), Status> {
    let options = options(caller, open)?;
    let client_id = caller.client_ids.hold(&open.client_id)?;
    client_id.iter().for_each(|id| caller.connection.set_client_id(id.as_str()));
    let (consumer, temporary) = match temporary_kind(open)? {
        Some(kind) => {
            let temporary = caller.destinations().create_temporary(kind).map_err(status::refused)?;
            (caller.opened("consumer", temporary.address(), temporary.consumer(&options))?, Some(temporary))
        }
        None => {
            let address = status::parse_address(&open.address)?
                .or_kind(open.subscription.as_ref().map(|_| Kind::Topic));
            (caller.opened("consumer", &address, caller.destinations().consumer(&address, &options))?, None)
        }
    };
    if options.subscription.is_some_and(|name| name.durable) {
        permanent(shared, Ok(shared.store.written())).await?;
    }
    Ok((consumer, Source { temporary, _client_id: client_id }))
}

fn temporary_kind(open: &OpenConsumer) -> Result<Option<Kind>, Status> {
    match Temporary::try_from(open.temporary).map_err(|_| status::unknown_request())? {
        Temporary::Unspecified => Ok(None),
        _ if !open.address.is_empty() => {
            Err(Status::invalid_argument("give `address` or `temporary`, not both"))
        }
        Temporary::Queue => Ok(Some(Kind::Queue)),
        Temporary::Topic => Ok(Some(Kind::Topic)),
    }
}

fn options(caller: &Caller, open: &OpenConsumer) -> Result<ConsumerOptions, Status> {
    let client_id = Some(open.client_id.clone()).filter(|id| !id.is_empty());
    let problem = match &open.subscription {
        _ if open.no_local && client_id.is_none() => Some("`no_local` needs a client id"),
        Some(Subscription { name, .. }) if name.is_empty() => Some("a subscription needs a name"),
        Some(Subscription { durable: false, shared: false, .. }) => {
            Some("a named subscription is durable, shared or both")
        }
        Some(Subscription { shared: false, .. }) if client_id.is_none() => {
            Some("a durable subscription that is not shared needs a client id")
        }
        _ => None,
    };
    problem.map_or(Ok(()), |problem| Err(Status::invalid_argument(problem)))?;
    Ok(ConsumerOptions {
        selector: status::parse_selector(&open.selector)?,
        no_local: open.no_local,
        shared: open.subscription.as_ref().is_some_and(|subscription| subscription.shared),
        subscription: open.subscription.clone().map(|Subscription { name, durable, .. }| SubscriptionName {
            client_id: client_id.clone(),
            name,
            durable,
        }),
        client_id,
        ..caller.consumer_options()
    })
}

async fn permanent(shared: &Shared, change: Result<Position, Refusal>) -> Result<(), Status> {
    shared.store.synced(change.map_err(status::refused)?).await.map_err(status::not_synced)
}

pub async fn unsubscribe(
    shared: &Shared,
    caller: &Caller,
    request: UnsubscribeRequest,
) -> Result<(), Status> {
    let held = caller.client_ids.hold(&request.client_id)?;
    let client_id = held.as_ref().map(|id| id.as_str().into());
    permanent(
        shared,
        caller.destinations().unsubscribe(&SubscriptionName { client_id, name: request.name, durable: true }),
    )
    .await
}

fn parse(registration: &Registration) -> Result<RegisteredSubscription, Status> {
    if registration.client_id.is_empty() || registration.name.is_empty() {
        return Err(Status::invalid_argument("a registration needs a client id and a name"));
    }
    if registration.topic.starts_with("queue:") {
        return Err(Status::invalid_argument("`topic` names a queue"));
    }
    let topic = registration.topic.strip_prefix("topic:").unwrap_or(&registration.topic);
    let pattern = topic.parse::<TopicPattern>().map_err(|error| status::refused(error.into()))?;
    Ok(RegisteredSubscription {
        pattern,
        queue: status::parse_address(&registration.queue)?.or_kind(Some(Kind::Queue)),
    })
}

/// `orders` and `orders@here` are one queue.
fn is_same(shared: &Shared, one: &RegisteredSubscription, other: &RegisteredSubscription) -> bool {
    let home = |subscription: &RegisteredSubscription| {
        subscription.queue.router.clone().unwrap_or_else(|| shared.context.router().clone())
    };
    (&one.pattern, one.queue.kind, &one.queue.name, home(one))
        == (&other.pattern, other.queue.kind, &other.queue.name, home(other))
}

pub async fn register(shared: &Shared, caller: &Caller, registration: Registration) -> Result<(), Status> {
    let subscription = parse(&registration)?;
    permanent(
        shared,
        caller.destinations().register(&registration.client_id, &registration.name, subscription),
    )
    .await
}

pub async fn deregister(shared: &Shared, caller: &Caller, client_id: &str, name: &str) -> Result<(), Status> {
    permanent(shared, caller.destinations().deregister(client_id, name)).await
}

pub fn check(
    shared: &Shared,
    caller: &Caller,
    asked: Registration,
) -> Result<CheckSubscriptionResponse, Status> {
    let wanted = parse(&asked)?;
    let found = caller.destinations().registered(&asked.client_id, &asked.name).map_err(status::refused)?;
    Ok(CheckSubscriptionResponse {
        same: found.as_ref().is_some_and(|found| is_same(shared, found, &wanted)),
        registered: found.map(|found| Registration {
            topic: found.pattern.to_string(),
            queue: found.queue.without_kind(),
            ..asked
        }),
    })
}
