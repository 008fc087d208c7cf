//! What `apus show` lists of other routers and brokers, and of the messages that wait for them.

use apus_client::Client;
use serde_json::json;

use crate::commands::Outcome;
use crate::commands::report::Report;

pub async fn routers(client: &Client) -> Outcome<Report> {
    let columns = ["name", "reachable", "path", "cost", "static"];
    Ok(Report::new(columns, client.routers().await?, |it| {
        [json!(it.name), json!(it.reachable), json!(it.path), json!(it.cost), json!(it.has_static_route)]
    }))
}

pub async fn connectors(client: &Client) -> Outcome<Report> {
    let columns = ["name", "url", "peer", "error"];
    Ok(Report::new(columns, client.connectors().await?, |it| {
        [json!(it.name), json!(it.url), json!(it.peer), json!(it.error)]
    }))
}

pub async fn lanes(client: &Client) -> Outcome<Report> {
    let columns = ["target", "queue", "persistent", "messages", "bytes", "parked", "waiting_for"];
    Ok(Report::new(columns, client.lanes().await?, |it| {
        [
            json!(it.target),
            json!(it.queue),
            json!(it.persistent),
            json!(it.messages),
            json!(it.bytes),
            json!(it.parked),
            json!(it.waiting_for),
        ]
    }))
}

pub async fn bridges(client: &Client) -> Outcome<Report> {
    let columns =
        ["name", "mode", "local", "other", "driver", "state", "waiting", "sent", "fetched", "cause"];
    Ok(Report::new(columns, client.bridges().await?, |it| {
        [
            json!(it.name),
            json!(it.mode),
            json!(it.local),
            json!(it.other),
            json!(it.driver),
            json!(it.state),
            json!(it.waiting),
            json!(it.sent),
            json!(it.fetched),
            json!(it.cause),
        ]
    }))
}
