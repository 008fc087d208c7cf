//! A whole message as a JSON object. What `write` gives, `read` takes, and nothing is lost.

use std::collections::BTreeMap;

use apus_client::{Body, DeliveryMode, MapBody, Message, PropertyValue, StreamBody};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::json_value;

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum BodyType {
    Text,
    Bytes,
    Map,
    Stream,
    Object,
    Amqp,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
struct Record {
    body: Value,
    body_type: Option<BodyType>,
    #[serde(skip_serializing_if = "Value::is_null")]
    body_types: Value,
    properties: Value,
    property_types: Value,
    redelivered: Option<bool>,
    #[serde(deserialize_with = "whole_number")]
    delivery_count: Option<u32>,
    persistent: Option<bool>,
    #[serde(deserialize_with = "whole_number")]
    priority: Option<u32>,
    message_id: Option<String>,
    correlation_id: Option<String>,
    destination: Option<String>,
    reply_to: Option<String>,
    r#type: Option<String>,
    #[serde(deserialize_with = "whole_number")]
    timestamp_ms: Option<u64>,
    #[serde(deserialize_with = "whole_number")]
    expiration_ms: Option<u64>,
    #[serde(deserialize_with = "whole_number")]
    delivery_time_ms: Option<u64>,
    content_type: Option<String>,
    group_id: Option<String>,
    #[serde(deserialize_with = "whole_number")]
    group_sequence: Option<u32>,
    user_id: Option<String>,
}

fn whole_number<'de, D: Deserializer<'de>, T: TryFrom<i128>>(field: D) -> Result<Option<T>, D::Error> {
    let unfit =
        |value: &Value| D::Error::custom(format!("{:.40} is no whole number in range", value.to_string()));
    Option::<Value>::deserialize(field)?
        .map(|value| json_value::integer(&value).ok_or_else(|| unfit(&value)))
        .transpose()
}

pub fn write(message: Message) -> Vec<u8> {
    let persistent = Some(message.delivery_mode() != DeliveryMode::NonPersistent);
    let (body_type, body, body_types) = message.body.map(write_body).unwrap_or_default();
    let (properties, property_types) = write_map(&message.properties);
    let record = Record {
        body,
        body_type,
        body_types,
        properties,
        property_types,
        redelivered: Some(message.delivery_count > 1),
        delivery_count: Some(message.delivery_count),
        persistent,
        priority: message.priority,
        message_id: message.message_id,
        correlation_id: message.correlation_id,
        destination: message.destination,
        reply_to: message.reply_to,
        r#type: message.r#type,
        timestamp_ms: message.timestamp_ms,
        expiration_ms: message.expiration_ms,
        delivery_time_ms: message.delivery_time_ms,
        content_type: message.content_type,
        group_id: message.group_id,
        group_sequence: message.group_sequence,
        user_id: message.user_id,
    };
    serde_json::to_vec(&record).expect("a record has text keys only")
}

/// What a record has as its `body`.
pub fn body(body: Body) -> Value {
    write_body(body).1
}

/// The type, the body, and the types of its values.
fn write_body(body: Body) -> (Option<BodyType>, Value, Value) {
    let base64 = |bytes| (BASE64_STANDARD.encode(bytes).into(), Value::Null);
    let (body_type, (body, types)) = match body {
        Body::Text(text) => (BodyType::Text, (text.into(), Value::Null)),
        Body::Bytes(bytes) | Body::Untyped(bytes) => (BodyType::Bytes, base64(bytes)),
        Body::Object(bytes) => (BodyType::Object, base64(bytes)),
        Body::Amqp(bytes) => (BodyType::Amqp, base64(bytes)),
        Body::Map(map) => (BodyType::Map, write_map(&map.entries)),
        Body::Stream(stream) => {
            let (values, types): (Vec<_>, Vec<_>) = stream.items.iter().map(json_value::write).unzip();
            (BodyType::Stream, (values.into(), types.into()))
        }
    };
    (Some(body_type), body, types)
}

fn write_map(entries: &BTreeMap<String, PropertyValue>) -> (Value, Value) {
    let (mut values, mut types) = (serde_json::Map::new(), serde_json::Map::new());
    for (name, value) in entries {
        let (value, type_name) = json_value::write(value);
        values.insert(name.clone(), value);
        types.extend(type_name.map(|type_name| (name.clone(), type_name.into())));
    }
    (values.into(), types.into())
}

pub fn read(text: &str) -> Result<Message, String> {
    // Serde would take an array for the fields in their order.
    if !text.trim_start().starts_with('{') {
        return Err(r#"expected one JSON object on a line, such as {"body": "tea"}"#.into());
    }
    let record: Record = serde_json::from_str(text).map_err(|error| match error.is_eof() {
        true => "its JSON is unfinished; each object goes on one line, as `jq -c` writes it".into(),
        false => format!("{:.600}", error.to_string().replace(" at line 1 column", " at column")),
    })?;
    let mode =
        if record.persistent == Some(false) { DeliveryMode::NonPersistent } else { DeliveryMode::Persistent };
    Ok(Message {
        body: read_body(record.body_type, record.body, &record.body_types)
            .map_err(|problem| format!("`body`: {problem}"))?,
        properties: read_map(&record.properties, &record.property_types)
            .map_err(|problem| format!("`properties`: {problem}"))?,
        delivery_count: record.delivery_count.unwrap_or(0),
        delivery_mode: mode.into(),
        priority: record.priority,
        message_id: record.message_id,
        correlation_id: record.correlation_id,
        destination: None,
        reply_to: record.reply_to,
        r#type: record.r#type,
        timestamp_ms: record.timestamp_ms,
        expiration_ms: record.expiration_ms,
        delivery_time_ms: record.delivery_time_ms,
        content_type: record.content_type,
        group_id: record.group_id,
        group_sequence: record.group_sequence,
        user_id: record.user_id,
    })
}

fn read_body(body_type: Option<BodyType>, body: Value, types: &Value) -> Result<Option<Body>, String> {
    Ok(Some(match (body_type, body) {
        (_, Value::Null) => return Ok(None),
        (None | Some(BodyType::Text), Value::String(text)) => Body::Text(text),
        (None | Some(BodyType::Map), body @ Value::Object(_)) => {
            Body::Map(MapBody { entries: read_map(&body, types)? })
        }
        (None | Some(BodyType::Stream), Value::Array(values)) => {
            if !types.is_null() && types.as_array().map(Vec::len) != Some(values.len()) {
                return Err("`body_types` must be an array of the same length".into());
            }
            let item = |(index, value)| {
                read_value(value, &types[index]).map_err(|problem| format!("element {index}: {problem}"))
            };
            Body::Stream(StreamBody { items: values.iter().enumerate().map(item).collect::<Result<_, _>>()? })
        }
        (Some(BodyType::Bytes), body) => Body::Bytes(json_value::base64(&body)?),
        (Some(BodyType::Object), body) => Body::Object(json_value::base64(&body)?),
        (Some(BodyType::Amqp), body) => Body::Amqp(json_value::base64(&body)?),
        _ => return Err("text is a string, a map is an object, and a stream is an array".into()),
    }))
}

fn read_map(values: &Value, types: &Value) -> Result<BTreeMap<String, PropertyValue>, String> {
    if ![values, types].iter().all(|map| map.is_null() || map.is_object()) {
        return Err("the values, and their types, must be objects".into());
    }
    let entry = |(name, value): (&String, &Value)| {
        let value = read_value(value, &types[name]).map_err(|problem| format!("`{name:.64}`: {problem}"))?;
        Ok((name.clone(), value))
    };
    values.as_object().into_iter().flatten().map(entry).collect()
}

fn read_value(value: &Value, type_name: &Value) -> Result<PropertyValue, String> {
    match type_name {
        Value::Null | Value::String(_) => json_value::read(value, type_name.as_str()),
        _ => Err("its type must be a string".into()),
    }
}
