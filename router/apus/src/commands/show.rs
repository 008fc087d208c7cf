//! `apus show`.

use apus_client::Client;
use serde_json::json;

use super::connect::Manage;
use super::report::Report;
use super::{Outcome, federation, outbox};

#[derive(clap::Args)]
pub struct Arguments {
    subject: Subject,
    /// Print a JSON array of objects instead of a table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connect: Manage,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Subject {
    /// The queues of this router, and how much they hold
    Queues,
    /// The other routers for which it accepts messages, and the paths to them
    Routers,
    /// The links that it dials, and why any is down
    Connectors,
    /// Its live links, whichever side has dialled, and their traffic
    Links,
    /// The topics that it publishes to other routers
    Interest,
    /// The subscriptions on this router, and which of them are slow
    Subscriptions,
    /// The messages that it holds for other routers, and what they wait for
    Lanes,
    /// Other routers' messages that it has parked, and receipts that wait for them
    Parked,
    /// The messages that it has discarded since it started, by reason
    Drops,
    /// The directories and files to which it copies its JNDI names
    Replications,
    /// The bridges, and why any does not work
    Bridges,
    /// The trace spaces, and which of them are on
    Traces,
}

pub async fn execute(Arguments { subject, json, connect }: Arguments) -> Outcome {
    fetch(&connect.client()?, subject).await?.print(json)
}

async fn fetch(client: &Client, subject: Subject) -> Outcome<Report> {
    Ok(match subject {
        Subject::Queues => {
            let columns = ["name", "messages", "bytes", "in_flight", "consumers", "full", "moved_to"];
            Report::new(columns, client.queues().await?, |it| {
                [
                    json!(it.name),
                    json!(it.messages),
                    json!(it.bytes),
                    json!(it.in_flight),
                    json!(it.consumers),
                    json!(it.full),
                    json!(it.moved_to),
                ]
            })
        }
        Subject::Routers => {
            let columns = ["name", "reachable", "path", "cost", "static"];
            Report::new(columns, client.routers().await?, |it| {
                [
                    json!(it.name),
                    json!(it.reachable),
                    json!(it.path),
                    json!(it.cost),
                    json!(it.has_static_route),
                ]
            })
        }
        Subject::Connectors => {
            let columns = ["name", "url", "peer", "error"];
            Report::new(columns, client.connectors().await?, |it| {
                [json!(it.name), json!(it.url), json!(it.peer), json!(it.error)]
            })
        }
        Subject::Links => federation::links(client.links().await?),
        Subject::Interest => federation::interest(client.interest().await?),
        Subject::Subscriptions => federation::subscriptions(client.subscriptions().await?),
        Subject::Lanes => {
            let columns = ["target", "queue", "persistent", "messages", "bytes", "parked", "waiting_for"];
            Report::new(columns, client.lanes().await?, |it| {
                [
                    json!(it.target),
                    json!(it.queue),
                    json!(it.persistent),
                    json!(it.messages),
                    json!(it.bytes),
                    json!(it.parked),
                    json!(it.waiting_for),
                ]
            })
        }
        Subject::Parked => outbox::parked(client.parked().await?),
        Subject::Drops => {
            let columns = ["reason", "messages"];
            Report::new(columns, client.drops().await?, |it| [json!(it.reason), json!(it.messages)])
        }
        Subject::Replications => {
            let columns = ["name", "target", "state", "entries", "last_error", "clashes"];
            Report::new(columns, client.replications().await?, |it| {
                [
                    json!(it.name),
                    json!(it.target),
                    json!(it.state),
                    json!(it.entries),
                    json!(it.last_error),
                    json!(it.clashes),
                ]
            })
        }
        Subject::Bridges => {
            let columns =
                ["name", "mode", "local", "other", "driver", "state", "waiting", "sent", "fetched", "cause"];
            Report::new(columns, client.bridges().await?, |it| {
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
            })
        }
        Subject::Traces => {
            let columns = ["space", "on", "filter", "set_by"];
            Report::new(columns, client.traces().await?, |it| {
                [json!(it.space), json!(it.filter.is_some()), json!(it.filter), json!(it.set_by)]
            })
        }
    })
}
