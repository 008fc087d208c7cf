//! `apus receive`. A message is acknowledged only after standard output has taken its line.

use std::io::{self, IsTerminal, Write};
use std::num::NonZeroU64;
use std::time::Duration;

use apus_client::{Consumer, ConsumerOptions, Delivery, Outcome as Settlement};
use apus_kernel::Span;
use apus_message::Address;
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

use super::connect::Connect;
use super::render::Format;
use super::signals::StopSignals;
use super::{Outcome, output};

const BATCH_BYTES: usize = 32 * 1024;
/// After a signal, how long a write that is under way has to finish.
const LAST_WRITE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Arguments {
    /// A queue of this router, a topic or topic pattern (topic:sales.>), or an alias
    address: Address,
    /// Stop after this many messages
    #[arg(long, value_name = "N")]
    count: Option<NonZeroU64>,
    /// Stop once no message has come for this long, such as 2s
    #[arg(long, value_name = "DURATION", value_parser = parse_span)]
    idle_timeout: Option<Span>,
    /// Print each message as a JSON object, with its headers and properties
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connect: Connect,
}

fn parse_span(text: &str) -> Result<Span, Error> {
    Span::deserialize(StrDeserializer::new(text))
}

pub async fn execute(arguments: Arguments) -> Outcome {
    let options =
        ConsumerOptions { limit: arguments.count.map(NonZeroU64::get), ..ConsumerOptions::default() };
    let mut consumer = arguments.connect.client().consumer(&arguments.address.to_string(), options).await?;
    let mut stop = StopSignals::catch()?;
    let printed = print_all(&mut consumer, &arguments, &mut stop).await;
    let closed = tokio::select! {
        closed = consumer.close() => closed.map_err(|error| error.to_string()),
        () = stop.next() => Err("interrupted".into()),
    };
    printed?;
    Ok(closed.map_err(|cause| format!("{cause}; the last messages may be delivered again"))?)
}

async fn print_all(consumer: &mut Consumer, arguments: &Arguments, stop: &mut StopSignals) -> Outcome {
    let format = match (arguments.json, io::stdout().is_terminal()) {
        (true, _) => Format::Json,
        (false, true) => Format::Terminal,
        (false, false) => Format::Body,
    };
    let idle_timeout = arguments.idle_timeout.map_or(Duration::MAX, |span| span.0);
    let mut left = arguments.count.map_or(u64::MAX, NonZeroU64::get);
    let mut stopped = false;
    while left > 0 && !stopped {
        let first = tokio::select! {
            biased;
            () = stop.next() => break,
            delivery = consumer.receive() => delivery?,
            () = tokio::time::sleep(idle_timeout) => break,
        };
        let (ids, lines) = gather(consumer, first, format);
        let mut writing = tokio::task::spawn_blocking(move || write_lines(&lines));
        let (written, result) = tokio::select! {
            done = &mut writing => done?,
            () = stop.next() => {
                stopped = true;
                let stuck = "interrupted while standard output was not read; the last messages are delivered again";
                tokio::time::timeout(LAST_WRITE, writing).await.map_err(|_| stuck)??
            }
        };
        let (done, rest) = ids.split_at(written);
        consumer.settle(done.iter().copied(), Settlement::Accepted);
        consumer.settle(rest.iter().copied(), Settlement::Released);
        result.map_err(|error| {
            format!("{}; what was not written stays in its queue", output::explain(&error))
        })?;
        left = left.saturating_sub(written as u64);
    }
    Ok(())
}

/// The ids and lines of a delivery and of those that have arrived behind it.
fn gather(consumer: &mut Consumer, first: Delivery, format: Format) -> (Vec<u64>, Vec<Vec<u8>>) {
    let (mut ids, mut lines, mut bytes) = (Vec::new(), Vec::new(), 0);
    let mut next = Some(first);
    while let Some(delivery) = next {
        let line = format.line(&delivery);
        bytes += line.len();
        ids.push(delivery.id);
        lines.push(line);
        next = if bytes < BATCH_BYTES { consumer.try_receive() } else { None };
    }
    (ids, lines)
}

/// Writes line by line, so that a failure tells exactly how many got out.
fn write_lines(lines: &[Vec<u8>]) -> (usize, io::Result<()>) {
    let mut stdout = io::stdout().lock();
    for (written, line) in lines.iter().enumerate() {
        if let Err(error) = stdout.write_all(line).and_then(|()| stdout.flush()) {
            return (written, Err(error));
        }
    }
    (lines.len(), Ok(()))
}
