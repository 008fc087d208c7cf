//! A received message as one line of output.

use std::collections::BTreeMap;

use apus_client::{Body, Delivery, DeliveryMode, PropertyKind, PropertyValue};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use serde_json::{Value, json};

use super::output::printable;

#[derive(Clone, Copy)]
pub enum Format {
    /// The body as it is.
    Body,
    /// The body with its control characters escaped.
    Terminal,
    Json,
}

impl Format {
    pub fn line(self, delivery: &Delivery) -> Vec<u8> {
        let mut line = match self {
            Self::Body => body(delivery),
            Self::Terminal => printable(&String::from_utf8_lossy(&body(delivery))).into(),
            Self::Json => serde_json::to_vec(&Record::of(delivery)).expect("a record has text keys only"),
        };
        line.push(b'\n');
        line
    }
}

fn body(delivery: &Delivery) -> Vec<u8> {
    match &delivery.message.body {
        None => Vec::new(),
        Some(Body::Text(text)) => text.clone().into(),
        Some(Body::Bytes(bytes)) => bytes.to_vec(),
        Some(Body::Amqp(encoded)) => BASE64_STANDARD.encode(encoded).into(),
        Some(Body::Object(bytes) | Body::Untyped(bytes)) => bytes.to_vec(),
        Some(structured @ (Body::Map(_) | Body::Stream(_))) => typed_body(structured).1.to_string().into(),
    }
}

#[derive(Serialize)]
struct Record<'a> {
    body: Option<Value>,
    body_type: Option<&'static str>,
    properties: BTreeMap<&'a str, Value>,
    redelivered: bool,
    delivery_count: u32,
    persistent: bool,
    priority: Option<u32>,
    message_id: Option<&'a str>,
    correlation_id: Option<&'a str>,
    destination: Option<&'a str>,
    reply_to: Option<&'a str>,
    r#type: Option<&'a str>,
    timestamp_ms: Option<u64>,
    expiration_ms: Option<u64>,
    content_type: Option<&'a str>,
    group_id: Option<&'a str>,
    group_sequence: Option<u32>,
}

impl<'a> Record<'a> {
    fn of(delivery: &'a Delivery) -> Self {
        let message = &delivery.message;
        let body = message.body.as_ref().map(typed_body);
        let (body_type, body) = body.unzip();
        Self {
            body,
            body_type,
            properties: message
                .properties
                .iter()
                .map(|(name, value)| (name.as_str(), property(value)))
                .collect(),
            redelivered: delivery.is_redelivered(),
            delivery_count: delivery.delivery_count,
            persistent: message.delivery_mode() != DeliveryMode::NonPersistent,
            priority: message.priority,
            message_id: message.message_id.as_deref(),
            correlation_id: message.correlation_id.as_deref(),
            destination: message.destination.as_deref(),
            reply_to: message.reply_to.as_deref(),
            r#type: message.r#type.as_deref(),
            timestamp_ms: message.timestamp_ms,
            expiration_ms: message.expiration_ms,
            content_type: message.content_type.as_deref(),
            group_id: message.group_id.as_deref(),
            group_sequence: message.group_sequence,
        }
    }
}

fn typed_body(body: &Body) -> (&'static str, Value) {
    match body {
        Body::Text(text) => ("text", json!(text)),
        Body::Bytes(bytes) | Body::Untyped(bytes) => ("bytes", json!(BASE64_STANDARD.encode(bytes))),
        Body::Object(bytes) => ("object", json!(BASE64_STANDARD.encode(bytes))),
        Body::Amqp(encoded) => ("amqp", json!(BASE64_STANDARD.encode(encoded))),
        Body::Map(map) => ("map", map.entries.iter().map(|(name, value)| (name, property(value))).collect()),
        Body::Stream(stream) => ("stream", stream.items.iter().map(property).collect()),
    }
}

/// What JSON has no type for becomes an object that names the type.
fn property(value: &PropertyValue) -> Value {
    let Some(kind) = &value.kind else { return Value::Null };
    match kind {
        PropertyKind::String(text) | PropertyKind::Char(text) => json!(text),
        PropertyKind::Boolean(truth) => json!(truth),
        PropertyKind::Byte(number) | PropertyKind::Short(number) | PropertyKind::Int(number) => json!(number),
        PropertyKind::Long(number) => json!(number),
        PropertyKind::Float(number) if number.is_finite() => json!(number),
        PropertyKind::Double(number) if number.is_finite() => json!(number),
        PropertyKind::Float(number) => json!({ "float": number.to_string() }),
        PropertyKind::Double(number) => json!({ "double": number.to_string() }),
        PropertyKind::Binary(bytes) => json!({ "binary": BASE64_STANDARD.encode(bytes) }),
        PropertyKind::Amqp(encoded) => json!({ "amqp": BASE64_STANDARD.encode(encoded) }),
    }
}
