//! A received message as one record of output.

use apus_client::{Body, Message, PropertyKind};
use serde_json::Value;

use super::delimiter::Delimiter;
use super::{json, rfh2};
use crate::commands::output::{note, printable};

#[derive(clap::Args)]
pub struct Format {
    /// Print each message as a JSON object, with its headers and properties
    #[arg(long)]
    pub json: bool,
    /// Write these bytes before each body; \n, \r, \t, \0, \\ and \xHH are escapes
    #[arg(long, value_name = "BYTES", conflicts_with = "json", allow_hyphen_values = true)]
    start: Option<Delimiter>,
    /// Write these bytes after each body, instead of a line feed
    #[arg(long, value_name = "BYTES", conflicts_with = "json", allow_hyphen_values = true)]
    end: Option<Delimiter>,
    /// Take IBM MQ's RFH2 header off each body that has one, and make properties of it
    #[arg(long)]
    pub rfh2: bool,
}

impl Format {
    pub fn lines(json: bool, rfh2: bool) -> Self {
        Self { json, start: None, end: None, rfh2 }
    }

    pub fn is_by_line(&self) -> bool {
        self.end.is_none()
    }

    pub fn renderer(&self, for_terminal: bool) -> Renderer<'_> {
        Renderer { format: self, for_terminal }
    }
}

#[derive(Clone, Copy)]
pub struct Renderer<'a> {
    format: &'a Format,
    /// Control characters in a body are escaped.
    for_terminal: bool,
}

impl Renderer<'_> {
    /// Never fails: what cannot be converted is logged.
    pub fn record(self, mut message: Message) -> Vec<u8> {
        let Format { json, start, end, rfh2 } = self.format;
        if *rfh2 {
            unwrap_rfh2(&mut message);
        }
        let record = match (json, self.for_terminal) {
            (true, _) => {
                log_foreign_properties(&message);
                json::write(message)
            }
            (false, true) => printable(&String::from_utf8_lossy(&body(message))).into(),
            (false, false) => body(message),
        };
        let start = start.as_ref().map_or(&[][..], |start| &start.0);
        [start, &record, end.as_ref().map_or(b"\n", |end| &end.0)].concat()
    }
}

pub fn unwrap_rfh2(message: &mut Message) {
    rfh2::unwrap(message).iter().for_each(|problem| warn(message, problem));
}

fn warn(message: &Message, problem: &str) {
    note(format!(
        "warning: message {:.100}: {problem}",
        message.message_id.as_deref().unwrap_or("without id")
    ));
}

fn log_foreign_properties(message: &Message) {
    for (name, value) in &message.properties {
        if matches!(value.kind, Some(PropertyKind::Amqp(_))) {
            warn(
                message,
                &format!("property `{name:.64}` has no JMS type, and is written as AMQP encodes it"),
            );
        }
    }
}

fn body(message: Message) -> Vec<u8> {
    match message.body {
        None => Vec::new(),
        Some(Body::Bytes(bytes)) => bytes.into(),
        Some(other) => match json::body(other) {
            Value::String(text) => text.into(),
            values => values.to_string().into(),
        },
    }
}
