//! What `apus show` lists of links, interest and routes.

use apus_client::admin::{Interest, Link, Router};
use serde_json::json;

use crate::commands::report::Report;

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

pub fn routes(rows: Vec<Router>) -> Report {
    Report::new(["router", "reachable", "next_hop", "path", "cost", "static"], rows, |it| {
        [
            json!(it.name),
            json!(it.reachable),
            json!(it.path.first()),
            json!(it.path),
            json!(it.cost),
            json!(it.has_static_route),
        ]
    })
}
