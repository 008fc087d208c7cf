//! `apus show`.

mod destinations;
mod federation;
mod network;

use apus_client::Client;
use apus_client::admin::{ListConnectionsRequest, ListConsumersRequest, ListTopicsRequest};
use serde_json::json;

use super::connect::Manage;
use super::report::Report;
use super::{Outcome, objects, outbox};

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
    /// Its topics, and who wants them
    Topics,
    /// Its consumers and browsers, and how much each has asked for and holds
    Consumers,
    /// Its clients' connections
    Connections,
    /// The path to each other router
    Routes,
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
    /// The entries of its configuration, and whether each is the file's or the API's
    Objects,
    /// The trace spaces, and which of them are on
    Traces,
}

pub async fn execute(Arguments { subject, json, connect }: Arguments) -> Outcome {
    fetch(&connect.client()?, subject, json).await?.print(json)
}

async fn fetch(client: &Client, subject: Subject, json: bool) -> Outcome<Report> {
    Ok(match subject {
        Subject::Queues => destinations::queues(client.queues().await?),
        Subject::Topics => destinations::topics(client.admin(ListTopicsRequest {}).await?.topics),
        Subject::Consumers => destinations::consumers(client.admin(ListConsumersRequest {}).await?.consumers),
        Subject::Connections => {
            destinations::connections(client.admin(ListConnectionsRequest {}).await?.connections)
        }
        Subject::Routes => federation::routes(client.routers().await?),
        Subject::Routers => network::routers(client).await?,
        Subject::Connectors => network::connectors(client).await?,
        Subject::Links => federation::links(client.links().await?),
        Subject::Interest => federation::interest(client.interest().await?),
        Subject::Subscriptions => destinations::subscriptions(client.subscriptions().await?),
        Subject::Lanes => network::lanes(client).await?,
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
        Subject::Bridges => network::bridges(client).await?,
        Subject::Objects => objects::report(client, json).await?,
        Subject::Traces => {
            let columns = ["space", "on", "filter", "set_by"];
            Report::new(columns, client.traces().await?, |it| {
                [json!(it.space), json!(it.filter.is_some()), json!(it.filter), json!(it.set_by)]
            })
        }
    })
}
