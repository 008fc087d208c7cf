//! `apus request`. It sends one request at a time, so the replies are in the order of the input.

use std::io::{self, IsTerminal};
use std::time::Duration;

use apus_message::Address;

use super::connect::Connect;
use super::records::{Format, Input, Source, parse_duration};
use super::send::is_about_the_record;
use super::{Outcome, output};

#[derive(clap::Args)]
#[command(mut_arg("json", |json| json.help("Print replies as JSON Lines, and read the input so; BODY stays text")))]
#[command(mut_arg("rfh2", |rfh2| rfh2.help("Put IBM MQ's RFH2 header on requests, and take it off replies")))]
pub struct Arguments {
    /// The queue, topic or alias at which the service listens
    address: Address,
    #[command(flatten)]
    input: Input,
    /// How long to wait for each reply
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "30s")]
    timeout: Duration,
    #[command(flatten)]
    connect: Connect,
}

pub async fn execute(arguments: Arguments) -> Outcome {
    let Arguments { address: to, input, timeout, connect } = arguments;
    let (client, address) = (connect.client()?, to.to_string());
    let format = Format::lines(input.shape.json, input.shape.rfh2);
    let renderer = format.renderer(io::stdout().is_terminal());
    let max_message_bytes = client.sender(&address).await?.max_message_bytes();
    let mut source = Source::open(input, &to, max_message_bytes, Duration::MAX);
    while let Some(record) = source.next().await {
        match client.request(&address, record.message, timeout).await {
            Ok(reply) => output::record(&renderer.record(reply))?,
            Err(refusal) if is_about_the_record(&refusal, &to) => source.skip(record.position, refusal),
            Err(error) => return Err(format!("{}: {error}", record.position).into()),
        }
    }
    source.finish()
}
