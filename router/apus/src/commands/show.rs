//! `apus show`. The table and the JSON are made from the same rows.

use std::collections::BTreeMap;

use apus_client::Client;
use serde_json::{Value, json};

use super::connect::Connect;
use super::{Outcome, output};

#[derive(clap::Args)]
pub struct Arguments {
    subject: Subject,
    /// Print a JSON array of objects instead of a table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connect: Connect,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Subject {
    /// The queues of this router, and how much they hold
    Queues,
    /// The other routers for which it accepts messages, and the paths to them
    Routers,
    /// The links that it dials, and why any is down
    Connectors,
    /// The messages that it holds for other routers, and what they wait for
    Lanes,
    /// The messages that it has discarded since it started, by reason
    Drops,
}

struct Report {
    columns: Vec<&'static str>,
    rows: Vec<Vec<Value>>,
}

pub async fn execute(Arguments { subject, json, connect }: Arguments) -> Outcome {
    let report = Report::fetch(&connect.client(), subject).await?;
    output::result(if json { report.to_json()? } else { report.to_table() })
}

impl Report {
    fn new<T, const N: usize>(columns: [&'static str; N], items: Vec<T>, row: fn(T) -> [Value; N]) -> Self {
        Self { columns: columns.into(), rows: items.into_iter().map(|item| row(item).into()).collect() }
    }

    async fn fetch(client: &Client, subject: Subject) -> Outcome<Self> {
        Ok(match subject {
            Subject::Queues => {
                let columns = ["name", "messages", "bytes", "in_flight", "consumers", "full"];
                Self::new(columns, client.queues().await?, |it| {
                    [
                        json!(it.name),
                        json!(it.messages),
                        json!(it.bytes),
                        json!(it.in_flight),
                        json!(it.consumers),
                        json!(it.full),
                    ]
                })
            }
            Subject::Routers => {
                let columns = ["name", "reachable", "path", "cost", "static"];
                Self::new(columns, client.routers().await?, |it| {
                    [
                        json!(it.name),
                        json!(it.reachable),
                        json!(it.path),
                        json!(it.cost),
                        json!(it.has_static_route),
                    ]
                })
            }
            Subject::Connectors => {
                let columns = ["name", "url", "peer", "error"];
                Self::new(columns, client.connectors().await?, |it| {
                    [json!(it.name), json!(it.url), json!(it.peer), json!(it.error)]
                })
            }
            Subject::Lanes => {
                let columns = ["target", "queue", "persistent", "messages", "bytes", "waiting_for"];
                Self::new(columns, client.lanes().await?, |it| {
                    [
                        json!(it.target),
                        json!(it.queue),
                        json!(it.persistent),
                        json!(it.messages),
                        json!(it.bytes),
                        json!(it.waiting_for),
                    ]
                })
            }
            Subject::Drops => {
                let columns = ["reason", "messages"];
                Self::new(columns, client.drops().await?, |it| [json!(it.reason), json!(it.messages)])
            }
        })
    }

    fn to_json(&self) -> serde_json::Result<String> {
        let objects: Vec<BTreeMap<_, _>> =
            self.rows.iter().map(|row| self.columns.iter().zip(row).collect()).collect();
        serde_json::to_string(&objects)
    }

    fn to_table(&self) -> String {
        let mut lines = vec![String::new(); self.rows.len() + 1];
        for (index, name) in self.columns.iter().enumerate() {
            let values = self.rows.iter().map(|row| &row[index]);
            let is_numeric = values.clone().any(Value::is_number);
            let heading = name.to_uppercase().replace('_', "-");
            let cells: Vec<_> = std::iter::once(heading).chain(values.map(cell)).collect();
            let width = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or_default();
            for (line, cell) in lines.iter_mut().zip(cells) {
                let padding = " ".repeat(width - cell.chars().count());
                *line +=
                    &if is_numeric { format!("{padding}{cell}  ") } else { format!("{cell}{padding}  ") };
            }
        }
        lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n")
    }
}

fn cell(value: &Value) -> String {
    match value {
        Value::Bool(true) => "yes".into(),
        Value::Bool(false) => "no".into(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => output::printable(text),
        Value::Array(steps) if !steps.is_empty() => steps.iter().map(cell).collect::<Vec<_>>().join(" > "),
        _ => "-".into(),
    }
}
