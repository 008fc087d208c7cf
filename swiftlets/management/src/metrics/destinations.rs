//! Queues, subscriptions and bridges.

use apus_kernel::Context;
use apus_kernel::services::{BridgeReports, BridgeState, Queues, SubscriptionStatus, Topics};
use apus_message::QueueName;

use super::family::{Family, Table};

const MAX_QUEUES: usize = 10_000;
const MAX_SUBSCRIPTIONS: usize = 10_000;
const AGE: &str = "How long its oldest message has been here; 0 while it is empty";

pub(super) fn queues(context: &Context) -> Vec<Family> {
    let queues = context
        .service::<dyn Queues>()
        .status()
        .into_iter()
        .filter(|queue| !QueueName::is_reserved(queue.name.as_str()));
    let queues = Table::by("queue", queues.map(|queue| (queue.name.clone(), queue)));
    let queues = queues.deepest(MAX_QUEUES, |queue| queue.depth.messages);
    vec![
        queues.gauge("queue_messages", "Messages in a queue, delivered or not", |it| it.depth.messages),
        queues.gauge("queue_bytes", "Their size", |it| it.depth.bytes),
        queues.gauge("queue_in_flight_messages", "Those delivered and not yet settled", |it| {
            it.depth.in_flight
        }),
        queues.gauge("queue_consumers", "A queue's consumers", |it| it.depth.consumers),
        queues.gauge("queue_oldest_message_age_seconds", AGE, |it| it.depth.oldest_age.unwrap_or_default()),
        queues.gauge("queue_full", "Whether it holds senders back", |it| it.full),
        queues.gauge("queue_paused", "Whether it is paused", |it| it.depth.paused),
        queues.counter("queue_enqueued_messages", "Messages that have entered it", |it| it.depth.enqueued),
        queues.counter("queue_dequeued_messages", "Messages that have left it", |it| it.depth.dequeued),
    ]
}

pub(super) fn subscriptions(context: &Context) -> Vec<Family> {
    let labelled = |subscription: SubscriptionStatus| {
        let name = subscription.name.as_ref();
        let labels = vec![
            ("topic", subscription.interest.pattern.to_string()),
            ("subscription", name.map(|name| name.name.clone()).unwrap_or_default()),
            ("client_id", name.and_then(|name| name.client_id.clone()).unwrap_or_default()),
        ];
        (labels, subscription)
    };
    let all = context.service::<dyn Topics>().subscriptions().into_iter();
    let lasting = all.filter(|it| !QueueName::is_reserved(it.interest.pattern.as_str()));
    let table = Table::merged(lasting.map(labelled), |sum, other| {
        sum.depth.messages += other.depth.messages;
        sum.depth.bytes += other.depth.bytes;
        sum.depth.consumers += other.depth.consumers;
        sum.depth.slow |= other.depth.slow;
        sum.depth.oldest_age = sum.depth.oldest_age.max(other.depth.oldest_age);
        sum.unattended = sum.unattended.max(other.unattended);
    });
    let table = table.deepest(MAX_SUBSCRIPTIONS, |it| it.depth.messages);
    vec![
        table.gauge("subscription_messages", "Messages in a subscription, delivered or not", |it| {
            it.depth.messages
        }),
        table.gauge("subscription_bytes", "Their size", |it| it.depth.bytes),
        table.gauge("subscription_consumers", "A subscription's consumers", |it| it.depth.consumers),
        table.gauge("subscription_slow", "Whether it has reached its limits and not caught up", |it| {
            it.depth.slow
        }),
        table.gauge("subscription_oldest_message_age_seconds", AGE, |it| {
            it.depth.oldest_age.unwrap_or_default()
        }),
        table.gauge("subscription_unattended_seconds", "How long it has had no consumer", |it| {
            it.unattended.unwrap_or_default()
        }),
    ]
}

pub(super) fn bridges(context: &Context) -> Vec<Family> {
    let all = context.service::<dyn BridgeReports>().status().into_iter();
    // Local bridges go by their source, which several may share.
    let table = Table::merged(all.map(|it| (vec![("bridge", it.name.clone())], it)), |first, other| {
        if first.state == BridgeState::Running {
            first.state = other.state;
        }
        first.waiting = first.waiting.max(other.waiting);
        first.oldest_age = first.oldest_age.max(other.oldest_age);
    });
    vec![
        table.gauge("bridge_running", "Whether all of a bridge works", |it| it.state == BridgeState::Running),
        table.gauge("bridge_waiting_messages", "Messages in its outbox", |it| it.waiting),
        table.gauge("bridge_oldest_message_age_seconds", AGE, |it| it.oldest_age.unwrap_or_default()),
        table.gauge("bridge_last_acknowledged_timestamp_seconds", "When a message last passed it", |it| {
            it.last_acknowledged
        }),
        table.counter("bridge_sent_messages", "Messages that the other broker has confirmed", |it| it.sent),
        table.counter("bridge_fetched_messages", "Messages taken from the other broker", |it| it.fetched),
    ]
}
