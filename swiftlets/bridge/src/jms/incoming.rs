//! Makes of a provider's message what Qpid JMS would have sent for it.

use apus_message::{Body, Content, Envelope, Message, Timestamp, Value};

use super::{
    BODY_KINDS, ID_PROPERTY, REPLY_TO_ANNOTATION, SERIALIZED_OBJECT, TIMESTAMP_PROPERTY, TYPE_ANNOTATION, ids,
};

pub fn decode(encoded: &[u8]) -> Result<Message, String> {
    let fields = Value::decode(encoded).map_err(|error| format!("it holds what AMQP cannot: {error}"))?;
    let mut envelope = Envelope::non_persistent();
    let mut content = Content::default();
    let (mut kind, mut body, mut properties) = (Value::Null, Value::Null, Value::Null);
    for (name, value) in named(fields) {
        let headers = &mut content.properties;
        match name.as_str() {
            "id" => headers.message_id = value.as_str().map(ids::from_text),
            "correlation-id" => headers.correlation_id = value.as_str().map(ids::from_text),
            "type" => headers.subject = value.as_str().map(Into::into),
            "timestamp" => headers.creation_time = time(&value),
            "reply-to" => set_reply_to(&mut content, &value),
            "persistent" => envelope.persistent = value == Value::Bool(true),
            "priority" => envelope.priority = number(&value).unwrap_or(Envelope::DEFAULT_PRIORITY),
            "redelivered" => envelope.delivery_count = (value == Value::Bool(true)).into(),
            "expiration" => envelope.expires_at = time(&value),
            "kind" => kind = value,
            "body" => body = value,
            "properties" => properties = value,
            _ => {}
        }
    }
    set_properties(&mut content, properties);
    set_body(&mut content, kind.as_str().unwrap_or_default(), body);
    Ok(content.into_message(envelope))
}

fn set_reply_to(content: &mut Content, address: &Value) {
    if let Some((kind, name)) = address.as_str().and_then(|address| address.split_once(':')) {
        content.properties.reply_to = Some(name.into());
        content.annotations.push((REPLY_TO_ANNOTATION.into(), Value::Byte((kind == "topic").into())));
    }
}

fn set_properties(content: &mut Content, properties: Value) {
    for (name, value) in named(properties) {
        let headers = &mut content.properties;
        match (name.as_str(), value) {
            (ID_PROPERTY, Value::String(id)) => headers.message_id = Some(ids::from_text(&id)),
            (TIMESTAMP_PROPERTY, millis @ Value::Long(_)) => headers.creation_time = time(&millis),
            ("JMSXGroupID", Value::String(group)) => headers.group_id = Some(group),
            ("JMSXGroupSeq", Value::Int(sequence)) => headers.group_sequence = Some(sequence.cast_unsigned()),
            ("JMSXUserID", Value::String(user)) => headers.user_id = Some(user.into()),
            // The two sides count independently.
            ("JMSXDeliveryCount", _) => {}
            (_, value) => content.application_properties.push((name, value)),
        }
    }
}

fn set_body(content: &mut Content, kind: &str, body: Value) {
    let code = BODY_KINDS.iter().position(|known| *known == kind).unwrap_or_default();
    content.annotations.push((TYPE_ANNOTATION.into(), Value::Byte(code as i8)));
    content.body = match body {
        Value::Binary(bytes) => {
            let media_type = if kind == "object" { SERIALIZED_OBJECT } else { "application/octet-stream" };
            content.properties.content_type = Some(media_type.into());
            Body::Bytes(bytes)
        }
        Value::List(items) => Body::Sequence(items),
        value => Body::Value(value),
    };
}

fn named(map: Value) -> impl Iterator<Item = (String, Value)> {
    let entries = if let Value::Map(entries) = map { entries } else { Vec::new() };
    entries.into_iter().filter_map(|(key, value)| Some((key.as_str()?.into(), value)))
}

fn number<T: TryFrom<i64>>(value: &Value) -> Option<T> {
    value.as_i64()?.try_into().ok()
}

/// JMS writes zero for a time that is not set.
fn time(value: &Value) -> Option<Timestamp> {
    number(value).filter(|&millis| millis > 0).map(Timestamp)
}
