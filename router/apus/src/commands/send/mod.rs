//! `apus send`. It succeeds only if every record is confirmed, and otherwise says how far it got.

mod batches;
mod streaming;
mod tally;

use std::time::Duration;

use apus_client::{Code, Error};
use apus_message::{Address, QueueName};

use self::streaming::Streaming;
use self::tally::Tally;
use super::Outcome;
use super::connect::Connect;
use super::records::{Input, Source, parse_duration};
use super::signals::StopSignals;

#[derive(clap::Args)]
#[command(mut_arg("json", |json| json.conflicts_with("body")))]
pub struct Arguments {
    /// A queue (orders, orders@hq), a topic (topic:sales.eu) or an alias
    address: Address,
    #[command(flatten)]
    input: Input,
    /// Commit after this many messages; 0 sends without waiting, and collects the confirms at the end
    #[arg(long, value_name = "N", default_value_t = 25, value_parser = clap::value_parser!(u32).range(..=100_000))]
    batch: u32,
    /// Give up once there has been no input, or no room in the queue, for this long, such as 30s
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    idle_timeout: Option<Duration>,
    /// How long to try to get a lost router back
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "30s")]
    reconnect_for: Duration,
    #[command(flatten)]
    connect: Connect,
}

pub async fn execute(arguments: Arguments) -> Outcome {
    let Arguments { address, input, batch, idle_timeout, reconnect_for, connect } = arguments;
    let (client, patience) =
        (connect.client()?.with_reconnect_for(reconnect_for), idle_timeout.unwrap_or(Duration::MAX));
    // A wrong address shows at once, and not only when the first record comes.
    let max_message_bytes = client.sender(&address.to_string()).await?.max_message_bytes();
    let mut source = Source::open(input, &address, max_message_bytes, patience);
    let mut tally = Tally::new(source.show_progress());

    let mut stop = StopSignals::catch()?;
    let sent = match batch as usize {
        0 => {
            Streaming::open(&client, &address, &mut tally)
                .await?
                .send_all(&mut source, patience, &mut stop)
                .await
        }
        size => tokio::select! {
            sent = batches::send_all(&client, &address, size, patience, &mut source, &mut tally) => sent,
            () = stop.next() => Err("interrupted".into()),
        },
    };
    sent.map_err(|cause| format!("{cause}; {tally}"))?;
    Ok(source.finish().map_err(|cause| format!("{cause}; {} confirmed", tally.confirmed()))?)
}

/// Whether the router objects to the record itself, so that the next may well be taken.
pub fn is_about_the_record(refusal: &Error, to: &Address) -> bool {
    match refusal {
        Error::Refused { code: Code::InvalidArgument | Code::OutOfRange, .. } => true,
        // There each record names its own topic.
        Error::Refused { code: Code::NotFound | Code::PermissionDenied, .. } => to.name == QueueName::PUBLISH,
        _ => false,
    }
}
