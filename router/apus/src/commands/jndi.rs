//! `apus jndi`.

use serde_json::json;

use super::connect::Manage;
use super::report::Report;
use super::{Outcome, output};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the registered names, and flag those that several routers claim
    List {
        /// Also ask every other router
        #[arg(long)]
        network: bool,
        /// Print a JSON array of objects instead of a table
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        connect: Manage,
    },
}

pub async fn execute(Command::List { network, json, connect }: Command) -> Outcome {
    let listing = connect.client()?.names(network).await?;
    let columns = ["name", "type", "address", "router", "source", "conflict", "claimants"];
    let report = Report::new(columns, listing.names, |it| {
        [
            json!(it.name),
            json!(it.r#type),
            json!(it.address),
            json!(it.router),
            json!(it.source),
            json!(!it.claimants.is_empty()),
            json!(it.claimants),
        ]
    });
    report.print(json)?;
    if !listing.missing_routers.is_empty() {
        let routers = listing.missing_routers.join(", ");
        output::note(format!("the list lacks the routers that are away or did not answer: {routers}"));
    }
    Ok(())
}
