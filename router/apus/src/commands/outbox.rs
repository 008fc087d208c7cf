//! `apus outbox`, and what `apus show` lists of parked lanes.

use apus_client::{ClearOutboxResponse, Outbox, ParkedLane};
use apus_message::{QueueName, RouterName};
use serde_json::json;

use super::connect::Manage;
use super::report::Report;
use super::{Outcome, output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the messages that wait for a router, oldest first in each lane
    Browse {
        #[command(flatten)]
        scope: Scope,
        /// List no more than this many
        #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=10_000))]
        limit: u32,
        /// Print a JSON array of objects instead of a table
        #[arg(long)]
        json: bool,
    },
    /// Discard the messages that wait for a router, and count them as purged
    Purge {
        #[command(flatten)]
        scope: Scope,
        /// Also those that may have been sent, and so may arrive nonetheless
        #[arg(long)]
        force: bool,
    },
    /// Send the messages that wait for a router to the same queues on another
    Redirect {
        #[command(flatten)]
        scope: Scope,
        /// The router that is to get them, which may be the one that holds them
        #[arg(long, value_name = "ROUTER")]
        to: RouterName,
        /// Also those that may have been sent, and so may arrive at both
        #[arg(long)]
        force: bool,
    },
}

#[derive(clap::Args)]
pub struct Scope {
    /// The router for which the messages wait
    router: RouterName,
    /// Only those for this queue
    #[arg(long, value_name = "NAME")]
    queue: Option<QueueName>,
    /// Only those that were published to topics
    #[arg(long, conflicts_with = "queue")]
    topics: bool,
    #[command(flatten)]
    connect: Manage,
}

impl Scope {
    fn outbox(&self) -> Outbox {
        Outbox {
            router: self.router.to_string(),
            queue: self.queue.clone().map(String::from),
            topics: self.topics,
        }
    }
}

pub async fn execute(command: Command) -> Outcome {
    match command {
        Command::Browse { scope, limit, json } => browse(&scope, limit, json).await,
        Command::Purge { scope, force } => {
            let cleared = scope.connect.client()?.purge_outbox(scope.outbox(), force).await?;
            output::note(format!("purged {} messages for router {}", cleared.messages, scope.router));
            name_what_is_left(&scope, &cleared)
        }
        Command::Redirect { scope, to, force } => {
            let cleared = scope.connect.client()?.redirect_outbox(scope.outbox(), to.as_str(), force).await?;
            output::note(format!(
                "redirected {} messages from router {} to {to}",
                cleared.messages, scope.router
            ));
            name_what_is_left(&scope, &cleared)
        }
    }
}

async fn browse(scope: &Scope, limit: u32, json: bool) -> Outcome {
    let found = scope.connect.client()?.browse_outbox(scope.outbox(), limit).await?;
    let columns =
        ["queue", "topic", "persistent", "bytes", "in_doubt", "expiration_ms", "message_id", "text"];
    let report = Report::new(columns, found.messages, |it| {
        [
            json!(it.queue),
            json!(it.topic),
            json!(it.persistent),
            json!(it.bytes),
            json!(it.in_doubt),
            json!(it.expiration_ms),
            json!(it.message_id),
            json!(it.text),
        ]
    });
    report.print(json)?;
    if found.has_more {
        output::note(format!("more than {limit} messages wait; raise `--limit`, or choose with `--queue`"));
    }
    Ok(())
}

fn name_what_is_left(Scope { router, .. }: &Scope, cleared: &ClearOutboxResponse) -> Outcome {
    let in_doubt = format!(
        "{} messages stay, since they may have been sent to `{router}` already; add `--force` to take them too",
        cleared.in_doubt
    );
    let bound = format!(
        "{} messages stay, since they are for the subscribers or temporary queues of `{router}`; \
         `apus outbox purge` discards them",
        cleared.bound
    );
    let left =
        [(cleared.in_doubt, in_doubt), (cleared.bound, bound)].into_iter().filter(|(count, _)| *count > 0);
    let left: Vec<_> = left.map(|(_, why)| why).collect();
    if left.is_empty() { Ok(()) } else { Err(left.join(". ").into()) }
}

pub fn parked(lanes: Vec<ParkedLane>) -> Report {
    Report::new(["origin", "target", "queue", "messages", "bytes", "waiting_for"], lanes, |it| {
        [
            json!(it.origin),
            json!(it.target),
            json!(it.queue),
            json!(it.messages),
            json!(it.bytes),
            json!(it.waiting_for),
        ]
    })
}
