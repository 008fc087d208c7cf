//! `apus send`. It succeeds only if every message is confirmed, and otherwise says how many were.

use apus_client::{Body, DeliveryMode, Message, PropertyKind, PropertyValue, SendError, Sender};
use apus_kernel::BoxError;
use apus_message::Address;
use tokio::sync::mpsc;

use super::connect::Connect;
use super::lines::{Line, LineError, Lines};
use super::signals::StopSignals;
use super::{Outcome, output};

#[derive(clap::Args)]
pub struct Arguments {
    /// A queue (orders, orders@hq), a topic (topic:sales.eu) or an alias
    address: Address,
    /// The text of the one message. Without it, each line of standard input that is not empty is sent
    body: Option<String>,
    /// Do not wait for the disk; the messages are lost if a router stops
    #[arg(long)]
    non_persistent: bool,
    /// A string property for every message; may be repeated
    #[arg(long = "property", value_name = "NAME=VALUE", value_parser = parse_property)]
    properties: Vec<(String, PropertyValue)>,
    /// Send bytes messages instead of text, with each line exactly as it is
    #[arg(long)]
    bytes: bool,
    #[command(flatten)]
    connect: Connect,
}

fn parse_property(text: &str) -> Result<(String, PropertyValue), &'static str> {
    let (name, value) =
        text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected NAME=VALUE")?;
    Ok((name.into(), PropertyValue { kind: Some(PropertyKind::String(value.into())) }))
}

type Input = mpsc::Receiver<Vec<Result<Line, LineError>>>;

pub async fn execute(arguments: Arguments) -> Outcome {
    let mut sender = arguments.connect.client().sender(&arguments.address.to_string()).await?;
    let mode = if arguments.non_persistent { DeliveryMode::NonPersistent } else { DeliveryMode::Persistent };
    let properties = arguments.properties.into_iter().collect();
    let template = Message { delivery_mode: mode.into(), properties, ..Message::default() };

    let mut stop = StopSignals::catch()?;
    let sending = async {
        let Some(text) = arguments.body else {
            let input = read_standard_input(arguments.bytes, sender.max_message_bytes());
            return send_lines(&mut sender, &template, input).await;
        };
        let body = if arguments.bytes { Body::Bytes(text.into()) } else { Body::Text(text) };
        sender.send(Message { body: Some(body), ..template }).await.map_err(explain)?;
        sender.flush().await.map_err(explain)
    };
    tokio::select! {
        outcome = sending => outcome,
        () = stop.next() => Err(format!("interrupted; {}", tally(sender.confirmed(), sender.unconfirmed())).into()),
    }
}

async fn send_lines(sender: &mut Sender, template: &Message, mut input: Input) -> Outcome {
    let mut empty_lines = 0_u64;
    loop {
        let lines = tokio::select! {
            biased;
            lines = input.recv() => lines,
            failure = sender.failure() => return Err(explain(failure)),
        };
        let Some(lines) = lines else { break };
        for line in lines {
            match line {
                Ok(Line::Body(body)) => {
                    sender.send(Message { body: Some(body), ..template.clone() }).await.map_err(explain)?
                }
                Ok(Line::Empty) => empty_lines += 1,
                Err(error) => {
                    sender.flush().await.map_err(explain)?;
                    return Err(format!("{error}; {}", tally(sender.confirmed(), 0)).into());
                }
            }
        }
    }
    sender.flush().await.map_err(explain)?;
    if empty_lines > 0 {
        output::note(format!("empty lines skipped: {empty_lines}"));
    }
    Ok(())
}

/// Hands over whatever lines there are before it waits for more, so a slow source is not delayed.
fn read_standard_input(as_bytes: bool, max_bytes: u64) -> Input {
    let (batches, input) = mpsc::channel(1);
    std::thread::spawn(move || {
        let mut lines = Lines::new(std::io::stdin(), as_bytes, max_bytes);
        let mut batch = Vec::new();
        while let Some(line) = lines.read().transpose() {
            let failed = line.is_err();
            batch.push(line);
            let due = failed || !lines.has_line_ready();
            if due && (batches.blocking_send(std::mem::take(&mut batch)).is_err() || failed) {
                break;
            }
        }
    });
    input
}

fn explain(failure: SendError) -> BoxError {
    format!("{}; {}", failure.cause, tally(failure.confirmed, failure.in_doubt)).into()
}

fn tally(confirmed: u64, in_doubt: u64) -> String {
    match in_doubt {
        0 => format!("{confirmed} confirmed, and the rest not sent"),
        _ => format!("{confirmed} confirmed, the next {in_doubt} in doubt, and the rest not sent"),
    }
}
