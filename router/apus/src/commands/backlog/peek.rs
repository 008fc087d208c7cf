//! `apus peek`.

use apus_client::admin::{BrowseMessagesRequest, MessageView};
use serde_json::json;

use super::selection::Selection;
use crate::commands::report::Report;
use crate::commands::{Outcome, output};

const TABLE_BODY_CHARS: usize = 40;

#[derive(clap::Args)]
#[group(id = "peek")]
pub struct Arguments {
    /// Pass over so many of the selected messages
    #[arg(long, value_name = "N", default_value_t = 0)]
    skip: u64,
    /// Print a JSON array of objects, with headers and properties, instead of a table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: Selection,
}

pub async fn execute(Arguments { skip, json, selection }: Arguments) -> Outcome {
    let (client, selection) = selection.resolve().await?;
    let page = client.admin(BrowseMessagesRequest { selection, skip }).await?;
    let next = skip + page.messages.len() as u64;
    if json { objects(page.messages) } else { table(page.messages) }.print(json)?;
    if page.has_more {
        output::note(format!("there are more; go on with `--skip {next}`"));
    }
    Ok(())
}

fn objects(messages: Vec<MessageView>) -> Report {
    let columns = [
        "number",
        "bytes",
        "headers",
        "properties",
        "body_type",
        "body",
        "body_is_cut",
        "dead_reason",
        "dead_origin",
        "dead_destination",
    ];
    Report::new(columns, messages, |it| {
        [
            json!(it.number),
            json!(it.bytes),
            json!(it.headers),
            json!(it.properties),
            json!(it.body_type),
            json!(it.body),
            json!(it.body_is_cut),
            json!(it.dead_reason),
            json!(it.dead_origin),
            json!(it.dead_destination),
        ]
    })
}

fn table(messages: Vec<MessageView>) -> Report {
    let has_dead_letters = messages.iter().any(|it| it.dead_reason.is_some());
    let report =
        Report::new(["number", "sent", "bytes", "type", "body", "was_for", "reason"], messages, |it| {
            let more = if it.body.chars().count() > TABLE_BODY_CHARS { "..." } else { "" };
            [
                json!(it.number),
                json!(it.headers.get("JMSTimestamp")),
                json!(it.bytes),
                json!(it.body_type),
                json!(format!("{:.TABLE_BODY_CHARS$}{more}", it.body)),
                json!(it.dead_destination),
                json!(it.dead_reason),
            ]
        });
    report.json_only(if has_dead_letters { &[] } else { &["was_for", "reason"] })
}
