//! `apus bench`: a load of numbered messages, over gRPC or to any broker that speaks AMQP 1.0.

mod amqp;
mod grpc;
mod load;
mod pace;
mod stamp;

use std::num::{NonZeroU16, NonZeroU32, NonZeroU64};
use std::time::Duration;

use apus_kernel::Size;
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};
use serde_json::{Value, json};

use self::load::Measured;
use super::Outcome;
use super::connect::Connect;
use super::records::parse_duration;
use super::report::Report;

const EXAMPLES: &str = "\
Examples:
  apus bench orders
  apus bench orders@hq --from orders --at http://hq:4001
  apus bench topic:sales --subscribers 100
  apus bench /queues/orders --amqp rabbit:5672 --rate 10000";

const MAX_BODY: Size = Size::mebibytes(64);
/// Each takes four bytes until the end.
const MAX_LATENCIES: u64 = 100_000_000;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// An empty queue, or a topic, that nobody else uses
    address: String,
    /// Speak AMQP 1.0 to this broker, without TLS, in place of gRPC to --url
    #[arg(long, value_name = "HOST:PORT")]
    amqp: Option<String>,
    // clap would print the placeholder itself as a line break.
    /// Consume from this address instead. An `n` in braces stands for each subscriber's number, from 0
    #[arg(long, value_name = "ADDRESS")]
    from: Option<String>,
    /// Consume at another router or broker: a URL, or with --amqp its HOST:PORT
    #[arg(long, value_name = "WHERE")]
    at: Option<String>,
    /// Send for this long
    #[arg(long, value_parser = parse_duration, default_value = "10s")]
    duration: Duration,
    /// Send this many, however long it takes
    #[arg(long, value_name = "N", conflicts_with = "duration")]
    messages: Option<NonZeroU64>,
    /// Of each body
    #[arg(long, default_value = "1KiB", value_parser = parse_size)]
    size: usize,
    /// The messages that each producer may have unconfirmed; 1 is synchronous
    #[arg(long, value_name = "N", default_value = "1000", value_parser = clap::value_parser!(u32).range(1..=4096))]
    window: u32,
    /// Each has a connection of its own
    #[arg(long, value_name = "N", default_value = "1")]
    producers: NonZeroU16,
    /// So many durable subscribers each get every message, in place of one consumer of a queue
    #[arg(long, value_name = "N", conflicts_with = "only")]
    subscribers: Option<NonZeroU16>,
    /// Send so many a second in all, and measure each one's latency from when it was due
    #[arg(long, value_name = "N", conflicts_with = "only")]
    rate: Option<NonZeroU32>,
    /// Send messages that are not persistent
    #[arg(long)]
    non_persistent: bool,
    /// Build a backlog, or drain one that was built with the same options
    #[arg(long, requires = "messages")]
    only: Option<Half>,
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connect: Connect,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Half {
    Send,
    Receive,
}

fn parse_size(text: &str) -> Result<usize, String> {
    let size = Size::deserialize(StrDeserializer::<Error>::new(text)).map_err(|error| error.to_string())?;
    if !(stamp::BYTES as u64..=MAX_BODY.0).contains(&size.0) {
        return Err(format!("a body has from {}B to {MAX_BODY}", stamp::BYTES));
    }
    Ok(size.0 as usize)
}

impl Arguments {
    fn consumers(&self) -> u16 {
        match self.only {
            Some(Half::Send) => 0,
            _ => self.subscribers.map_or(1, NonZeroU16::get),
        }
    }

    /// The address of a consumer, and the name of the durable subscription that it has to make there.
    fn source(&self, consumer: u16) -> (String, Option<String>) {
        let address = self.from.as_ref().unwrap_or(&self.address);
        let subscribes = self.subscribers.is_some() && !address.contains("{n}");
        (address.replace("{n}", &consumer.to_string()), subscribes.then(|| format!("apus-bench-{consumer}")))
    }

    fn check(&self) -> Outcome {
        let Some(rate) = self.rate else { return Ok(()) };
        let by_time = (self.duration.as_secs_f64() * f64::from(rate.get())) as u64;
        let messages = self.messages.map_or(by_time, NonZeroU64::get);
        if messages.saturating_mul(self.consumers().into()) > MAX_LATENCIES {
            return Err(
                format!("--rate measures {MAX_LATENCIES} deliveries at most; make the run shorter").into()
            );
        }
        Ok(())
    }
}

pub async fn execute(arguments: Arguments) -> Outcome {
    arguments.check()?;
    let json = arguments.json;
    // One thread, since it may share the cores with what it measures.
    let measure = move || {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            match &arguments.amqp {
                Some(broker) => load::run(&amqp::Broker::new(broker, &arguments)?, &arguments).await,
                None => load::run(&grpc::Router::new(&arguments)?, &arguments).await,
            }
        })
    };
    report(tokio::task::spawn_blocking(measure).await??).print(json)
}

fn report(measured: Measured) -> Report {
    let columns = ["sent", "received", "seconds", "per_second", "p50_us", "p99_us", "p999_us", "max_us"];
    let has_latencies = !measured.latencies_us.is_empty();
    let report = Report::new(columns, vec![measured], |mut it| {
        it.latencies_us.sort_unstable();
        let latency = |thousandths: usize| -> Value {
            let rank = (it.latencies_us.len() * thousandths).div_ceil(1000);
            it.latencies_us.get(rank.saturating_sub(1)).copied().into()
        };
        let seconds = it.elapsed.as_secs_f64();
        [
            json!(it.sent),
            json!(it.received),
            json!((seconds * 1000.0).round() / 1000.0),
            json!((it.sent.max(it.received) as f64 / seconds) as u64),
            latency(500),
            latency(990),
            latency(999),
            latency(1000),
        ]
    });
    report.json_only(if has_latencies { &[] } else { &["p50_us", "p99_us", "p999_us", "max_us"] })
}
