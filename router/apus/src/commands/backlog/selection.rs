//! The options that name a queue or a subscription, and some of its messages.

use std::fmt;
use std::num::NonZeroU64;

use apus_client::Client;
use apus_client::admin::{self, selection};
use apus_message::{Address, Kind, QueueName};

use crate::commands::Outcome;
use crate::commands::connect::Manage;

#[derive(clap::Args)]
pub struct Source {
    /// A queue; as `NAME@ROUTER`, one of another router
    #[arg(value_parser = parse_queue)]
    queue: Option<Address>,
    /// A durable or shared subscription, in place of a queue
    #[arg(long, value_name = "NAME", conflicts_with = "queue")]
    subscription: Option<String>,
    /// Whose subscription, if several have that name; "" for the one without a client id
    #[arg(long, value_name = "ID", requires = "subscription", conflicts_with = "queue")]
    client_id: Option<String>,
    #[command(flatten)]
    connect: Manage,
}

fn parse_queue(text: &str) -> Result<Address, String> {
    let address = text.parse::<Address>().map_err(|error| error.to_string())?;
    if address.kind == Some(Kind::Topic) {
        return Err("a topic holds no messages; name one of its subscriptions with --subscription".into());
    }
    address.name.parse::<QueueName>().map(|_| address).map_err(|error| error.to_string())
}

impl Source {
    /// The client manages the router that has it.
    pub async fn resolve(&self) -> Outcome<(Client, selection::Source)> {
        let queue = self.queue.as_ref();
        let client = self.connect.client_for(queue.and_then(|queue| queue.router.as_ref()))?;
        let Some(name) = &self.subscription else {
            let name = queue.map_or(QueueName::DEAD_LETTER, |queue| &queue.name);
            return Ok((client, selection::Source::Queue(name.into())));
        };
        let mut named = client.subscriptions().await?;
        named.retain(|it| {
            it.name.as_ref() == Some(name) && self.client_id.iter().all(|id| id == it.client_id())
        });
        // A durable and a non-durable one may have the same name and client id.
        named.sort_by_key(|it| (it.client_id.clone(), !it.durable));
        named.dedup_by(|one, other| one.client_id == other.client_id);
        match &named[..] {
            [] => {
                Err(format!("there is no {self}; `apus show subscriptions` lists those that you may see")
                    .into())
            }
            [only] => Ok((client, selection::Source::Subscription(only.id))),
            several => {
                let ids: Vec<_> = several.iter().take(10).map(|it| format!("{:?}", it.client_id())).collect();
                Err(format!("several clients have a {self}; choose with --client-id: {}", ids.join(", "))
                    .into())
            }
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.subscription, &self.client_id, &self.queue) {
            (Some(name), Some(client_id), _) => write!(out, "subscription {name:?} of client {client_id:?}"),
            (Some(name), None, _) => write!(out, "subscription {name:?}"),
            (None, _, Some(queue)) => write!(out, "queue {}", queue.without_kind()),
            (None, _, None) => write!(out, "queue {}", QueueName::DEAD_LETTER),
        }
    }
}

#[derive(clap::Args)]
pub struct Selection {
    /// Only the messages that match this JMS selector
    #[arg(long, allow_hyphen_values = true, value_parser = parse_selector)]
    selector: Option<String>,
    /// Only the messages with these numbers, as `apus peek` shows them
    #[arg(long = "number", value_name = "N,...", value_delimiter = ',')]
    numbers: Vec<u64>,
    /// Only the first so many
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroU64>,
    #[command(flatten)]
    pub source: Source,
}

/// An unset variable in a script must not turn a purge of some messages into one of all.
fn parse_selector(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("the selector is empty; leave --selector out to take every message"),
        _ => Ok(text.into()),
    }
}

impl Selection {
    pub async fn resolve(&self) -> Outcome<(Client, Option<admin::Selection>)> {
        let (client, source) = self.source.resolve().await?;
        let selection = admin::Selection {
            source: Some(source),
            selector: self.selector.clone().unwrap_or_default(),
            numbers: self.numbers.clone(),
            limit: self.limit.map(NonZeroU64::get),
        };
        Ok((client, Some(selection)))
    }
}
