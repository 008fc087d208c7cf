//! `apus reload`.

use apus_client::admin::{Change, ReloadRequest};
use serde_json::json;

use super::connect::Manage;
use super::objects::embedded;
use super::report::Report;
use super::{Outcome, output};

#[derive(clap::Args)]
pub struct Arguments {
    /// Only show what would change
    #[arg(long)]
    dry_run: bool,
    /// Print a JSON array of objects instead of a table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connect: Manage,
}

pub async fn execute(Arguments { dry_run, json, connect }: Arguments) -> Outcome {
    let changes = connect.client()?.admin(ReloadRequest { dry_run }).await?.changes;
    let summary = match (dry_run, changes.is_empty()) {
        (true, true) => "a reload would change nothing",
        (true, false) => "nothing has changed yet; leave out --dry-run to apply this",
        (false, true) => "reloaded the configuration, which is as it was",
        (false, false) => "reloaded the configuration",
    };
    if json || !changes.is_empty() {
        let row =
            |it: Change| [json!(it.key), embedded(it.old, json), embedded(it.new, json), json!(it.note)];
        Report::new(["key", "old", "new", "note"], changes.into_iter().map(row).collect(), |row| row)
            .print(json)?;
    }
    output::note(summary);
    Ok(())
}
