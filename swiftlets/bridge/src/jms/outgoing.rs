//! A message as the connector needs it: the headers of JMS, and values of no other types than Java's.

use apus_amqp::codec::Encode;
use apus_message::{Body, Content, Message, MessageId, Value};

use super::protocol::{map, optional};
use super::{
    BODY_KINDS, ID_PROPERTY, REPLY_TO_ANNOTATION, SERIALIZED_OBJECT, TIMESTAMP_PROPERTY, TYPE_ANNOTATION, ids,
};

const MAX_PRIORITY: u8 = 9;

/// The error says why JMS cannot carry the message.
pub fn encode(message: &Message) -> Result<Value, String> {
    let mut content = message.content().map_err(|error| error.to_string())?;
    let (kind, body) = body(&mut content)?;
    let reply_kind =
        if matches!(annotation(&content, REPLY_TO_ANNOTATION), Some(1 | 3)) { "topic" } else { "queue" };
    let (envelope, headers) = (&message.envelope, &content.properties);
    let fields = map([
        ("kind", kind.into()),
        ("body", body),
        ("properties", properties(&content)?),
        ("correlation-id", optional(headers.correlation_id.as_ref().map(ids::correlation_id_text))),
        ("type", optional(headers.subject.as_deref())),
        ("reply-to", optional(headers.reply_to.as_ref().map(|address| format!("{reply_kind}:{address}")))),
        ("persistent", envelope.persistent.into()),
        ("priority", Value::Int(envelope.priority.min(MAX_PRIORITY).into())),
        ("expiration", Value::Long(envelope.expires_at.map_or(0, |time| time.0.try_into().unwrap_or(0)))),
    ]);
    let mut encoded = Vec::new();
    fields.encode(&mut encoded);
    Ok(Value::Binary(encoded.into()))
}

fn annotation(content: &Content, name: &str) -> Option<i64> {
    content.annotations.iter().find(|(key, _)| key == name)?.1.as_i64()
}

fn properties(content: &Content) -> Result<Value, String> {
    let headers = &content.properties;
    let from_headers = [
        (ID_PROPERTY, optional(headers.message_id.as_ref().map(ids::message_id_text))),
        (TIMESTAMP_PROPERTY, optional(headers.creation_time.and_then(|time| i64::try_from(time.0).ok()))),
        ("JMSXGroupID", optional(headers.group_id.as_deref())),
        ("JMSXGroupSeq", optional(headers.group_sequence.map(u32::cast_signed))),
    ];
    let mut properties: Vec<_> =
        from_headers.into_iter().filter(|(_, value)| *value != Value::Null).collect();
    for (name, value) in &content.application_properties {
        let value = match value {
            Value::Char(character) => Ok(character.to_string().into()),
            value => java_value(value.clone()),
        };
        properties.push((name, value.map_err(|cause| format!("its property `{name}` {cause}"))?));
    }
    Ok(map(properties))
}

/// Where a JMS client has named the kind, that counts. Else the body and its content type tell.
fn body(content: &mut Content) -> Result<(&'static str, Value), String> {
    let named =
        annotation(content, TYPE_ANNOTATION).and_then(|code| BODY_KINDS.get(usize::try_from(code).ok()?));
    let named = named.copied();
    let media_type = content.properties.content_type.as_deref().unwrap_or_default().to_lowercase();
    let (kind, value) = match std::mem::take(&mut content.body) {
        Body::Empty => (named.unwrap_or("none"), Value::Null),
        Body::Text(text) if named == Some("object") => ("object", text.into()),
        Body::Text(text) => ("text", text.into()),
        Body::Bytes(bytes) if media_type == SERIALIZED_OBJECT => ("object", Value::Binary(bytes)),
        Body::Bytes(bytes) => match str::from_utf8(&bytes) {
            Ok(text) if named.map_or(is_textual(&media_type), |kind| kind == "text") => ("text", text.into()),
            _ => ("bytes", Value::Binary(bytes)),
        },
        Body::Value(Value::Map(entries)) if entries.iter().all(|(key, _)| key.as_str().is_some()) => {
            ("map", Value::Map(entries))
        }
        Body::Sequence(items) | Body::Value(Value::List(items)) => ("stream", Value::List(items)),
        Body::Value(value) => ("object", value),
    };
    Ok((kind, java_value(value).map_err(|cause| format!("its body {cause}"))?))
}

fn is_textual(media_type: &str) -> bool {
    let essence = media_type.split(';').next().unwrap_or_default().trim();
    essence.starts_with("text/")
        || ["/json", "+json", "/xml", "+xml"].iter().any(|end| essence.ends_with(end))
}

/// Gives what Java has no type for the next wider one.
fn java_value(value: Value) -> Result<Value, String> {
    Ok(match value {
        Value::Ubyte(number) => Value::Short(number.into()),
        Value::Ushort(number) => Value::Int(number.into()),
        Value::Uint(number) => Value::Long(number.into()),
        Value::Ulong(number) => {
            Value::Long(number.try_into().map_err(|_| format!("holds {number}, which is too large for JMS"))?)
        }
        Value::Timestamp(millis) => Value::Long(millis),
        Value::Uuid(uuid) => MessageId::Uuid(uuid).to_string().into(),
        Value::Symbol(text) => text.into(),
        Value::Char(character) if character.len_utf16() > 1 => character.to_string().into(),
        Value::List(items) | Value::Array(items) => {
            Value::List(items.into_iter().map(java_value).collect::<Result<_, _>>()?)
        }
        Value::Map(entries) => {
            let entries = entries.into_iter().map(|(key, value)| Ok((java_value(key)?, java_value(value)?)));
            Value::Map(entries.collect::<Result<_, String>>()?)
        }
        Value::Decimal32(_) | Value::Decimal64(_) | Value::Decimal128(_) | Value::Described(..) => {
            return Err("holds a decimal or a described value, for which JMS has no type".into());
        }
        value => value,
    })
}
