//! Queues and subscriptions, each under the grants for its own name, and what has been dropped.

use apus_kernel::DropReason;
use apus_kernel::services::{Queues, Relocation, Right, SubscriptionStatus, Topics};
use apus_message::{Address, QueueName};
use apus_proto::admin::{
    DropCount, ListDropsRequest, ListDropsResponse, ListQueuesRequest, ListQueuesResponse,
    ListSubscriptionsRequest, ListSubscriptionsResponse, Queue, RelocateQueueRequest, RelocateQueueResponse,
    SubscriptionSummary,
};

use super::{Answer, Call, Method, Needs};

pub(super) fn methods() -> Vec<Method> {
    vec![
        Method::unary(Needs::EachDestination(Right::Monitor), list_queues),
        Method::unary(Needs::EachDestination(Right::Monitor), list_subscriptions),
        Method::unary(Needs::Router(Right::Monitor), list_drops),
        Method::unary(Needs::EachDestination(Right::Administer), relocate_queue).audited(),
    ]
}

async fn list_queues(call: Call, _: ListQueuesRequest) -> Answer<ListQueuesResponse> {
    let mut queues = call.service::<dyn Queues>().status();
    queues.retain(|queue| queue.name.is_temporary() || !QueueName::is_reserved(queue.name.as_str()));
    queues.retain(|queue| call.principal.permits(Right::Monitor, &Address::queue(&queue.name, None)));
    let queues = queues.into_iter().map(|queue| Queue {
        name: queue.name.into(),
        messages: queue.depth.messages,
        bytes: queue.depth.bytes,
        in_flight: queue.depth.in_flight,
        consumers: queue.depth.consumers,
        full: queue.full,
        moved_to: queue.moved_to.map(String::from),
        paused: queue.depth.paused,
        oldest_age_ms: queue.depth.oldest_age_ms(),
        enqueued: queue.depth.enqueued,
        dequeued: queue.depth.dequeued,
        last_acknowledged_ms: queue.depth.last_acknowledged.map(|at| at.0),
    });
    Ok(ListQueuesResponse { queues: queues.collect() })
}

async fn list_subscriptions(call: Call, _: ListSubscriptionsRequest) -> Answer<ListSubscriptionsResponse> {
    let mut subscriptions = call.service::<dyn Topics>().subscriptions();
    subscriptions.retain(|it| call.principal.permits(Right::Monitor, &Address::topic(&it.interest.pattern)));
    Ok(ListSubscriptionsResponse { subscriptions: subscriptions.into_iter().map(subscription).collect() })
}

fn subscription(
    SubscriptionStatus { id, name, client_id, interest, depth, unattended }: SubscriptionStatus,
) -> SubscriptionSummary {
    SubscriptionSummary {
        pattern: interest.pattern.into(),
        durable: name.as_ref().is_some_and(|name| name.durable),
        name: name.map(|name| name.name),
        client_id,
        selector: interest.selector.map(|selector| selector.as_str().into()),
        shared: interest.shared,
        consumers: depth.consumers,
        messages: depth.messages,
        bytes: depth.bytes,
        in_flight: depth.in_flight,
        slow: depth.slow,
        id: id.0,
        oldest_age_ms: depth.oldest_age_ms(),
        unattended_ms: unattended.map(|span| span.as_millis() as u64),
        paused: depth.paused,
        enqueued: depth.enqueued,
        dequeued: depth.dequeued,
        last_acknowledged_ms: depth.last_acknowledged.map(|at| at.0),
    }
}

async fn list_drops(call: Call, _: ListDropsRequest) -> Answer<ListDropsResponse> {
    let drops = DropReason::ALL.map(|reason| DropCount {
        reason: reason.as_str().into(),
        messages: call.context.drops().get(reason),
    });
    Ok(ListDropsResponse { drops: drops.into() })
}

async fn relocate_queue(call: Call, request: RelocateQueueRequest) -> Answer<RelocateQueueResponse> {
    let (name, to) = (request.name.parse()?, request.to.parse()?);
    for home in [None, Some(&to)] {
        call.principal.check(Right::Administer, &Address::queue(&name, home))?;
    }
    Ok(RelocateQueueResponse { messages: call.service::<dyn Relocation>().relocate(&name, &to).await? })
}
