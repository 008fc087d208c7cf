//! `apus browse`.

use std::io::{self, IsTerminal};
use std::num::NonZeroU64;

use apus_message::Address;

use super::connect::Connect;
use super::records::Format;
use super::{Outcome, output};

#[derive(clap::Args)]
pub struct Arguments {
    /// A queue (orders, orders@hq) or an alias
    address: Address,
    /// Stop after this many messages
    #[arg(long, value_name = "N")]
    count: Option<NonZeroU64>,
    /// Print only the messages that match this JMS selector
    #[arg(long, allow_hyphen_values = true)]
    selector: Option<String>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    connect: Connect,
}

pub async fn execute(arguments: Arguments) -> Outcome {
    let (client, address) = (arguments.connect.client()?, arguments.address.to_string());
    let mut browser = client.browse(&address, arguments.selector.as_deref()).await?;
    let renderer = arguments.format.renderer(io::stdout().is_terminal());
    for _ in 0..arguments.count.map_or(u64::MAX, NonZeroU64::get) {
        let Some(message) = browser.next().await? else { break };
        output::record(&renderer.record(message))?;
    }
    Ok(())
}
