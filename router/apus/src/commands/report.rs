//! A list that a command prints. The table and the JSON are made from the same rows.
//!
//! JSON has times in milliseconds. The table writes those of `SPANS` as `3m 20s`, and those of `INSTANTS`
//! as `3m 20s ago`.

use std::collections::BTreeMap;

use apus_message::Timestamp;
use serde_json::Value;

use super::{Outcome, output};

const SPANS: [&str; 3] = ["oldest_age_ms", "unattended_ms", "uptime_ms"];
const INSTANTS: [&str; 3] = ["since_ms", "started_ms", "last_acknowledged_ms"];

pub struct Report {
    columns: Vec<&'static str>,
    json_only: &'static [&'static str],
    rows: Vec<Vec<Value>>,
}

impl Report {
    pub fn new<T, const N: usize>(
        columns: [&'static str; N],
        items: Vec<T>,
        row: fn(T) -> [Value; N],
    ) -> Self {
        Self {
            columns: columns.into(),
            json_only: &[],
            rows: items.into_iter().map(|item| row(item).into()).collect(),
        }
    }

    /// Leaves columns out of a table that would be too wide.
    pub fn json_only(self, json_only: &'static [&'static str]) -> Self {
        Self { json_only, ..self }
    }

    pub fn print(&self, json: bool) -> Outcome {
        output::result(if json { self.to_json()? } else { self.to_table() })
    }

    fn to_json(&self) -> serde_json::Result<String> {
        let objects: Vec<BTreeMap<_, _>> =
            self.rows.iter().map(|row| self.columns.iter().zip(row).collect()).collect();
        serde_json::to_string(&objects)
    }

    fn to_table(&self) -> String {
        let mut lines = vec![String::new(); self.rows.len() + 1];
        for (index, name) in
            self.columns.iter().enumerate().filter(|(_, name)| !self.json_only.contains(name))
        {
            let values = self.rows.iter().map(|row| &row[index]);
            let is_numeric = values.clone().any(Value::is_number);
            let is_time = SPANS.contains(name) || INSTANTS.contains(name);
            let heading =
                name.strip_suffix("_ms").filter(|_| is_time).unwrap_or(name).to_uppercase().replace('_', "-");
            let cells: Vec<_> =
                std::iter::once(heading).chain(values.map(|value| cell(name, value))).collect();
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

/// In its two largest units.
pub fn age(ms: u64) -> String {
    let seconds = ms / 1000;
    let (minutes, hours, days) = (seconds / 60, seconds / 3600, seconds / 86_400);
    match seconds {
        0 => format!("{ms}ms"),
        1..60 => format!("{seconds}s"),
        60..3600 => format!("{minutes}m {}s", seconds % 60),
        3600..86_400 => format!("{hours}h {}m", minutes % 60),
        _ => format!("{days}d {}h", hours % 24),
    }
}

fn cell(column: &str, value: &Value) -> String {
    match value {
        Value::Bool(true) => "yes".into(),
        Value::Bool(false) => "no".into(),
        Value::Number(number) => match number.as_u64() {
            Some(span) if SPANS.contains(&column) => age(span),
            Some(at) if INSTANTS.contains(&column) => {
                format!("{} ago", age(Timestamp::now().0.saturating_sub(at)))
            }
            _ => number.to_string(),
        },
        Value::String(text) => output::printable(text).replace('\t', "\\t"),
        Value::Array(items) if !items.is_empty() => {
            let separator = match column {
                "path" => " > ",
                "clashes" | "link_selectors" => "; ",
                _ => ", ",
            };
            items.iter().map(|item| cell(column, item)).collect::<Vec<_>>().join(separator)
        }
        _ => "-".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::age;

    #[test]
    fn an_age_has_its_two_largest_units() {
        let ages = [999, 59_999, 200_000, 3_600_000, 90_061_000].map(age);
        assert_eq!(ages, ["999ms", "59s", "3m 20s", "1h 0m", "1d 1h"]);
    }
}
