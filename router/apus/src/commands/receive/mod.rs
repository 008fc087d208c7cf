//! `apus receive`. A message is acknowledged only after the output has taken it.

mod file;
mod forward;

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use apus_client::{Consumer, ConsumerOptions, Delivery, Message, Outcome as Settlement, Subscription};
use apus_message::{Address, Kind};
use prost::Message as _;

use self::file::FileOutput;
use self::forward::Forward;
use super::Outcome;
use super::connect::Connect;
use super::records::{Format, parse_duration};
use super::signals::StopSignals;

const BATCH_BYTES: usize = 256 * 1024;
/// After a signal, how long the output has to take what it was given.
const LAST_WRITE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Arguments {
    /// A queue (orders, orders@hq), a topic or topic pattern (topic:sales.>), or an alias
    address: Address,
    /// Stop after this many messages
    #[arg(long, value_name = "N")]
    count: Option<NonZeroU64>,
    /// Stop once no message has come for this long, such as 2s
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    idle_timeout: Option<Duration>,
    /// Take only the messages that match this JMS selector
    #[arg(long, allow_hyphen_values = true)]
    selector: Option<String>,
    /// Use the durable subscription of this name, which collects messages while nothing receives
    #[arg(long, value_name = "NAME")]
    durable: Option<String>,
    /// The client id of the durable subscription; by default its name
    #[arg(long, value_name = "ID", requires = "durable")]
    client_id: Option<String>,
    /// Append to this file instead of printing, and sync it before acknowledging
    #[arg(long, value_name = "PATH")]
    file: Option<PathBuf>,
    /// Send the messages on to this destination instead of printing them
    #[arg(long, value_name = "ADDRESS", conflicts_with_all = ["file", "json", "start", "end"])]
    to: Option<Address>,
    #[command(flatten)]
    format: Format,
    /// How long to try to get a lost router back
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "30s")]
    reconnect_for: Duration,
    #[command(flatten)]
    connect: Connect,
}

enum Output<'a> {
    File(FileOutput<'a>),
    Destination(Box<Forward>),
}

impl Output<'_> {
    /// Says how many of the first messages it has taken, and why no more.
    async fn take(&mut self, messages: Vec<Message>) -> (usize, Outcome) {
        match self {
            Self::File(file) => file.take(messages).await,
            Self::Destination(forward) => forward.take(messages).await,
        }
    }
}

pub async fn execute(arguments: Arguments) -> Outcome {
    let mut client = arguments.connect.client()?.with_reconnect_for(arguments.reconnect_for);
    let mut address = arguments.address.clone();
    if let Some(name) = &arguments.durable {
        client = client.with_client_id(arguments.client_id.as_ref().unwrap_or(name));
        address = address.or_kind(Some(Kind::Topic));
    }
    let mut output = match &arguments.to {
        Some(to) if arguments.count.is_none() && forward::is_loop(&address, to) => {
            return Err(format!(
                "messages from `{address}` to `{to}` would come round for ever; add `--count`"
            )
            .into());
        }
        Some(to) => Output::Destination(Forward::open(&client, to, arguments.format.rfh2).await?.into()),
        None => Output::File(FileOutput::open(arguments.file.as_deref(), &arguments.format)?),
    };
    let options = ConsumerOptions {
        limit: arguments.count.map(NonZeroU64::get),
        selector: arguments.selector.clone(),
        subscription: arguments.durable.clone().map(|name| Subscription {
            name,
            durable: true,
            shared: false,
        }),
        reconnect_for: arguments.reconnect_for,
        ..ConsumerOptions::default()
    };
    let mut consumer = client.consumer(&address.to_string(), options).await?;
    let mut stop = StopSignals::catch()?;
    let passed = pass_on(&mut consumer, &mut output, &arguments, &mut stop).await;
    let closing = async {
        let closed = consumer.close().await.map_err(|error| error.to_string());
        if let (Output::Destination(forward), Ok(()), Ok(())) = (output, &passed, &closed) {
            forward.close().await;
        }
        closed
    };
    let closed = tokio::select! {
        closed = closing => closed,
        () = stop.next() => Err("interrupted".into()),
    };
    passed?;
    Ok(closed.map_err(|cause| format!("{cause}; the last messages may be delivered again"))?)
}

async fn pass_on(
    consumer: &mut Consumer,
    output: &mut Output<'_>,
    arguments: &Arguments,
    stop: &mut StopSignals,
) -> Outcome {
    let idle_timeout = arguments.idle_timeout.unwrap_or(Duration::MAX);
    let mut left = arguments.count.map_or(u64::MAX, NonZeroU64::get);
    let mut stopped = false;
    while left > 0 && !stopped {
        let first = tokio::select! {
            biased;
            () = stop.next() => break,
            delivery = consumer.receive() => delivery?,
            () = tokio::time::sleep(idle_timeout) => break,
        };
        let (ids, messages) = gather(consumer, first);
        let mut taking = std::pin::pin!(output.take(messages));
        let (taken, result) = tokio::select! {
            done = &mut taking => done,
            () = stop.next() => {
                stopped = true;
                let stuck = "interrupted while the output took nothing; the last messages are delivered again";
                tokio::time::timeout(LAST_WRITE, taking).await.map_err(|_| stuck)?
            }
        };
        let (done, rest) = ids.split_at(taken);
        consumer.settle(done.iter().copied(), Settlement::Accepted);
        consumer.settle(rest.iter().copied(), Settlement::Released);
        result.map_err(|cause| format!("{cause}; what was not written stays in its queue"))?;
        left = left.saturating_sub(taken as u64);
    }
    Ok(())
}

/// A delivery and those that have arrived behind it.
fn gather(consumer: &mut Consumer, first: Delivery) -> (Vec<u64>, Vec<Message>) {
    let (mut ids, mut messages, mut bytes) = (Vec::new(), Vec::new(), 0);
    let mut next = Some(first);
    while let Some(delivery) = next {
        bytes += delivery.message.encoded_len();
        ids.push(delivery.id);
        messages.push(delivery.message);
        next = if bytes < BATCH_BYTES { consumer.try_receive() } else { None };
    }
    (ids, messages)
}
