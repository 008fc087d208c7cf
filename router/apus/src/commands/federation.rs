//! What `apus show` lists of links, interest and subscriptions.

use apus_client::{Interest, Link, SubscriptionSummary};
use serde_json::json;

use super::report::Report;

pub fn links(rows: Vec<Link>) -> Report {
    let columns = [
        "peer",
        "direction",
        "connector",
        "cost",
        "version",
        "compression",
        "max_bandwidth",
        "sent",
        "received",
        "control_sent",
        "control_received",
        "filtered",
        "skew_ms",
    ];
    Report::new(columns, rows, |it| {
        [
            json!(it.peer),
            json!(if it.dialled_here { "dialled" } else { "accepted" }),
            json!(it.connector),
            json!(it.cost),
            json!(it.version),
            json!(it.compression),
            json!(it.max_bandwidth),
            json!(it.bytes_sent),
            json!(it.bytes_received),
            json!(it.control_bytes_sent),
            json!(it.control_bytes_received),
            json!(it.filtered),
            json!(it.clock_skew_ms),
        ]
    })
}

pub fn interest(rows: Vec<Interest>) -> Report {
    let columns = ["router", "topic", "selector", "durable", "static", "link_selectors"];
    Report::new(columns, rows, |it| {
        [
            json!(it.router),
            json!(it.pattern),
            json!(it.selector),
            json!(it.durable),
            json!(it.is_static),
            json!(it.link_selectors),
        ]
    })
}

pub fn subscriptions(rows: Vec<SubscriptionSummary>) -> Report {
    let columns = [
        "topic",
        "name",
        "client_id",
        "selector",
        "durable",
        "shared",
        "consumers",
        "messages",
        "bytes",
        "in_flight",
        "slow",
    ];
    Report::new(columns, rows, |it| {
        [
            json!(it.pattern),
            json!(it.name),
            json!(it.client_id),
            json!(it.selector),
            json!(it.durable),
            json!(it.shared),
            json!(it.consumers),
            json!(it.messages),
            json!(it.bytes),
            json!(it.in_flight),
            json!(it.slow),
        ]
    })
}
