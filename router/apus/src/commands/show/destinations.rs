//! What `apus show` lists of queues, topics and their clients.

use apus_client::admin::{Connection, Consumer, Queue, SubscriptionSummary, Topic};
use serde_json::json;

use crate::commands::report::Report;

pub fn queues(rows: Vec<Queue>) -> Report {
    let columns = [
        "name",
        "messages",
        "bytes",
        "in_flight",
        "consumers",
        "oldest_age_ms",
        "enqueued",
        "dequeued",
        "last_acknowledged_ms",
        "full",
        "paused",
        "moved_to",
    ];
    let report = Report::new(columns, rows, |it| {
        [
            json!(it.name),
            json!(it.messages),
            json!(it.bytes),
            json!(it.in_flight),
            json!(it.consumers),
            json!(it.oldest_age_ms),
            json!(it.enqueued),
            json!(it.dequeued),
            json!(it.last_acknowledged_ms),
            json!(it.full),
            json!(it.paused),
            json!(it.moved_to),
        ]
    });
    report.json_only(&["last_acknowledged_ms"])
}

pub fn topics(rows: Vec<Topic>) -> Report {
    Report::new(["name", "global", "subscriptions", "messages", "routers"], rows, |it| {
        [json!(it.name), json!(it.global), json!(it.subscriptions), json!(it.messages), json!(it.routers)]
    })
}

pub fn subscriptions(rows: Vec<SubscriptionSummary>) -> Report {
    let columns = [
        "id",
        "topic",
        "name",
        "client_id",
        "selector",
        "durable",
        "shared",
        "consumers",
        "unattended_ms",
        "messages",
        "bytes",
        "in_flight",
        "oldest_age_ms",
        "enqueued",
        "dequeued",
        "last_acknowledged_ms",
        "slow",
        "paused",
    ];
    let report = Report::new(columns, rows, |it| {
        [
            json!(it.id),
            json!(it.pattern),
            json!(it.name),
            json!(it.client_id),
            json!(it.selector),
            json!(it.durable),
            json!(it.shared),
            json!(it.consumers),
            json!(it.unattended_ms),
            json!(it.messages),
            json!(it.bytes),
            json!(it.in_flight),
            json!(it.oldest_age_ms),
            json!(it.enqueued),
            json!(it.dequeued),
            json!(it.last_acknowledged_ms),
            json!(it.slow),
            json!(it.paused),
        ]
    });
    report.json_only(&["id", "bytes", "enqueued", "dequeued", "last_acknowledged_ms"])
}

pub fn consumers(rows: Vec<Consumer>) -> Report {
    let columns =
        ["address", "subscription", "selector", "client_id", "connection", "browser", "credit", "in_flight"];
    Report::new(columns, rows, |it| {
        [
            json!(it.address),
            json!(it.subscription),
            json!(it.selector),
            json!(it.client_id),
            json!(it.connection),
            json!(it.browser),
            json!(it.credit),
            json!(it.in_flight),
        ]
    })
}

pub fn connections(rows: Vec<Connection>) -> Report {
    Report::new(["id", "protocol", "peer", "user", "client_id", "tls", "since_ms"], rows, |it| {
        [
            json!(it.id),
            json!(it.protocol),
            json!(it.peer),
            json!(it.user),
            json!(it.client_id),
            json!(it.tls),
            json!(it.since_ms),
        ]
    })
}
