//! Makes a message of a record.

use apus_client::{Body, DeliveryMode, Message, PropertyKind, PropertyValue};
use apus_message::{Address, ByteOrder, Kind};

use super::{json, rfh2};

#[derive(clap::Args)]
pub struct Shape {
    /// Records are JSON Lines with headers and properties, as `apus receive --json` prints them
    #[arg(long, conflicts_with_all = ["bytes", "start", "end", "whole"])]
    pub json: bool,
    /// Send bytes messages instead of text, with each record exactly as it is
    #[arg(long)]
    pub bytes: bool,
    /// Do not wait for the disk; the messages are lost if a router stops
    #[arg(long)]
    non_persistent: bool,
    /// A string property for every message, or a header such as JMSType; may be repeated
    #[arg(long = "property", value_name = "NAME=VALUE", value_parser = parse_property)]
    properties: Vec<(String, PropertyValue)>,
    /// Put IBM MQ's RFH2 header before each body, with the properties and a Publish command for the topic
    #[arg(long)]
    pub rfh2: bool,
    /// The byte order of the RFH2 header
    #[arg(long, value_name = "ORDER", requires = "rfh2", default_value = "big-endian")]
    byte_order: Order,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Order {
    BigEndian,
    LittleEndian,
}

fn parse_property(text: &str) -> Result<(String, PropertyValue), &'static str> {
    let (name, value) =
        text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected NAME=VALUE")?;
    Ok((name.into(), PropertyValue { kind: Some(PropertyKind::String(value.into())) }))
}

impl Shape {
    /// Also returns warnings.
    pub fn message(&self, record: Vec<u8>, to: &Address) -> Result<(Message, Vec<String>), String> {
        let with_body = |body| Message { body: Some(body), ..Message::default() };
        let mut message = match (self.json, self.bytes) {
            (true, _) => json::read(&text(record, "")?)?,
            (_, true) => with_body(Body::Bytes(record.into())),
            _ => with_body(Body::Text(text(record, ", or else send it with `--bytes`")?)),
        };
        message.properties.extend(self.properties.iter().cloned());
        if self.non_persistent {
            message.set_delivery_mode(DeliveryMode::NonPersistent);
        }
        let topic = (to.kind == Some(Kind::Topic)).then_some(to.name.as_str());
        let order = if self.byte_order == Order::BigEndian { ByteOrder::Big } else { ByteOrder::Little };
        let warnings = if self.rfh2 { rfh2::wrap(&mut message, topic, order)? } else { Vec::new() };
        Ok((message, warnings))
    }
}

fn text(record: Vec<u8>, alternative: &str) -> Result<String, String> {
    if record.contains(&0) {
        return Err(format!("it holds a zero byte; if it is UTF-16, convert it to UTF-8{alternative}"));
    }
    String::from_utf8(record).map_err(|_| format!("it is not UTF-8 text; convert it{alternative}"))
}
