//! A list that a command prints. The table and the JSON are made from the same rows.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Outcome, output};

pub struct Report {
    columns: Vec<&'static str>,
    rows: Vec<Vec<Value>>,
}

impl Report {
    pub fn new<T, const N: usize>(
        columns: [&'static str; N],
        items: Vec<T>,
        row: fn(T) -> [Value; N],
    ) -> Self {
        Self { columns: columns.into(), rows: items.into_iter().map(|item| row(item).into()).collect() }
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
        for (index, name) in self.columns.iter().enumerate() {
            let values = self.rows.iter().map(|row| &row[index]);
            let is_numeric = values.clone().any(Value::is_number);
            let heading = name.to_uppercase().replace('_', "-");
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

fn cell(column: &str, value: &Value) -> String {
    match value {
        Value::Bool(true) => "yes".into(),
        Value::Bool(false) => "no".into(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => output::printable(text),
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
