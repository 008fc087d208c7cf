//! `apus peek`, `purge`, `move`, `replay`, `pause` and `resume`.

mod peek;
mod selection;

use apus_client::admin::{
    ChangedMessages, MoveMessagesRequest, PauseQueueRequest, PurgeMessagesRequest, ReplayMessagesRequest,
    selection::Source as Chosen,
};
use apus_message::{Address, RouterName};
use clap::ArgGroup;
use serde_json::json;

use self::selection::{Selection, Source};
use super::{Outcome, output};

fn source_is_required() -> ArgGroup {
    ArgGroup::new("source").args(["queue", "subscription"]).required(true)
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the messages of a queue or a subscription with their numbers, delayed ones too
    #[command(group = source_is_required())]
    Peek(peek::Arguments),
    /// Discard the messages of a queue or a subscription, and count them as purged
    #[command(group = source_is_required())]
    Purge(Change),
    /// Move the messages of a queue or a subscription to another destination
    #[command(group = source_is_required())]
    Move {
        /// Any address that one can send to
        #[arg(long, value_name = "ADDRESS", required_unless_present = "to_router")]
        to: Option<Address>,
        /// To the durable subscription of the same name, client id and topic on this other router
        #[arg(long, value_name = "ROUTER", conflicts_with_all = ["to", "queue"])]
        to_router: Option<RouterName>,
        #[command(flatten)]
        change: Change,
    },
    /// Send dead letters back to where they were, from `dlq` unless another queue is named
    Replay(Change),
    /// Make a queue or a subscription hold its messages back, until it is resumed
    #[command(group = source_is_required())]
    Pause(Source),
    /// Let a paused queue or subscription deliver again
    #[command(group = source_is_required())]
    Resume(Source),
}

#[derive(clap::Args)]
pub struct Change {
    /// Print the counts and reasons as a JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: Selection,
}

pub async fn execute(command: Command) -> Outcome {
    match command {
        Command::Peek(arguments) => peek::execute(arguments).await,
        Command::Purge(change) => {
            let (client, selection) = change.selection.resolve().await?;
            change.report("purged", &client.admin(PurgeMessagesRequest { selection }).await?)
        }
        Command::Move { to, to_router, change } => {
            let (client, selection) = change.selection.resolve().await?;
            let (to, to_router) = (to.map(String::from).unwrap_or_default(), to_router.map(String::from));
            change.report("moved", &client.admin(MoveMessagesRequest { selection, to, to_router }).await?)
        }
        Command::Replay(change) => {
            let (client, selection) = change.selection.resolve().await?;
            change.report("replayed", &client.admin(ReplayMessagesRequest { selection }).await?)
        }
        Command::Pause(source) => set_paused(&source, true).await,
        Command::Resume(source) => set_paused(&source, false).await,
    }
}

fn messages(count: u64) -> String {
    format!("{count} message{}", if count == 1 { "" } else { "s" })
}

impl Change {
    /// Fails if any of the selected messages stays.
    fn report(&self, done: &str, changed: &ChangedMessages) -> Outcome {
        let ChangedMessages { messages: count, kept, reasons, stopped } = changed;
        if self.json {
            output::result(
                json!({ "messages": count, "kept": kept, "reasons": reasons, "stopped": stopped }),
            )?;
        }
        output::note(format!("{done} {} from {}", messages(*count), self.selection.source));
        let Some((last, others)) = reasons.split_last() else { return Ok(()) };
        if *stopped {
            others.iter().for_each(output::note);
            return Err(format!("stopped, and left the rest where it was: {last}").into());
        }
        reasons.iter().for_each(output::note);
        Err(format!("left {} of those selected", messages(*kept)).into())
    }
}

async fn set_paused(source: &Source, paused: bool) -> Outcome {
    let (client, chosen) = source.resolve().await?;
    let request = match chosen {
        Chosen::Queue(name) => PauseQueueRequest { name, paused, subscription: None },
        Chosen::Subscription(id) => PauseQueueRequest { name: String::new(), paused, subscription: Some(id) },
    };
    client.admin(request).await?;
    output::note(match paused {
        true => format!("{source} is paused: it takes messages, and delivers none until `apus resume`"),
        false => format!("{source} delivers again"),
    });
    Ok(())
}
