//! `--rfh2`: puts IBM MQ's header before a body, and takes it off again.

use apus_client::{Body, Message, PropertyKind as Kind, PropertyValue};
use apus_message::{Address, ByteOrder, Payload, Rfh2, Value};

/// Names the topic of a Publish command.
const TOPIC: &str = "topic";
/// With it, the router would take the header and the body together for text.
const LBM_MESSAGE_TYPE: &str = "LBMMessageType";

/// Makes a bytes message. Its properties stay on it too, for selectors. `topic` is where it is being sent,
/// if that is a topic. Returns what the header could not take.
pub fn wrap(message: &mut Message, topic: Option<&str>, order: ByteOrder) -> Result<Vec<String>, String> {
    let named = match message.properties.remove(TOPIC).and_then(|topic| topic.kind) {
        Some(Kind::String(topic)) => Some(topic),
        Some(_) => return Err("with `--rfh2`, the property `topic` must be a string".into()),
        None => topic.map(String::from),
    };
    let payload = match &message.body {
        None => Payload::Bytes(&[]),
        Some(Body::Text(text)) => Payload::Text(text.into()),
        Some(Body::Bytes(bytes)) => Payload::Bytes(bytes),
        Some(_) => return Err("`--rfh2` takes text and bytes bodies only".into()),
    };
    // The router turns these into headers.
    let is_header = |name: &str| name.starts_with("JMS") && !name.starts_with("JMS_");
    let properties = message.properties.iter().filter(|(name, _)| !is_header(name));
    let text = |name: &str, field: &Option<String>| match message.properties.get(name) {
        Some(PropertyValue { kind: Some(Kind::String(text)) }) => Some(text.clone()),
        _ => field.clone(),
    };
    let reply_topic = text("JMSReplyToName", &None).map(|name| {
        if name.contains('@') || name.starts_with("topic:") { name } else { format!("topic:{name}") }
    });
    let reply_to = reply_topic.or_else(|| message.reply_to.clone());
    let reply_to = text("JMSReplyTo", &reply_to).map(Address::try_from).transpose();
    let group_sequence: Option<u32> = match message.properties.get("JMSXGroupSeq").map(to_value) {
        Some(Value::String(digits)) => digits.parse().ok(),
        Some(number) => number.as_i64().and_then(|number| u32::try_from(number).ok()),
        None => message.group_sequence,
    };
    let header = Rfh2 {
        publish: named.into_iter().collect(),
        other_command: None,
        properties: properties.map(|(name, value)| (name.clone(), to_value(value))).collect(),
        jms_type: text("JMSType", &message.r#type),
        correlation_id: text("JMSCorrelationID", &message.correlation_id),
        reply_to: reply_to.map_err(|error| format!("`reply_to`: {error}"))?,
        group_id: text("JMSXGroupID", &message.group_id),
        group_sequence,
    };
    let written = header.write(&payload, order).map_err(|error| error.to_string())?;
    message.body = Some(Body::Bytes(written.result.into()));
    message.properties.remove(LBM_MESSAGE_TYPE);
    Ok(written.problems)
}

/// Leaves a message alone unless it has a sound header. Returns what could not be converted.
pub fn unwrap(message: &mut Message) -> Vec<String> {
    let body = match &message.body {
        Some(Body::Bytes(body)) if Rfh2::begins(body) => body.clone(),
        _ => return Vec::new(),
    };
    let ((header, payload), mut problems) = match Rfh2::read(&body) {
        Ok(read) => (read.result, read.problems),
        Err(error) => return vec![format!("{error}; it is left in the body")],
    };
    if let Some(command) = &header.other_command {
        return vec![format!("its RFH2 command is {command:?}, so the header is left in the body")];
    }
    if header.publish.len() > 1 {
        problems.push(format!("it names {} RFH2 topics, and `topic` has the first", header.publish.len()));
    }
    let topic = header.publish.into_iter().next().map(|topic| (TOPIC.into(), topic.into()));
    let properties = header.properties.into_iter().chain(topic);
    message.properties.extend(properties.map(|(name, value)| (name, from_value(value))));
    message.r#type = message.r#type.take().or(header.jms_type);
    message.correlation_id = message.correlation_id.take().or(header.correlation_id);
    message.reply_to = message.reply_to.take().or(header.reply_to.map(String::from));
    message.group_id = message.group_id.take().or(header.group_id);
    message.group_sequence = message.group_sequence.or(header.group_sequence);
    message.body = Some(match payload {
        Payload::Bytes(bytes) => Body::Bytes(body.slice_ref(bytes)),
        Payload::Text(text) => {
            message.content_type.take_if(|name| name == "application/octet-stream");
            Body::Text(text.into())
        }
    });
    problems
}

fn to_value(value: &PropertyValue) -> Value {
    let Some(kind) = value.kind.clone() else { return Value::Null };
    let foreign = || Value::List(Vec::new());
    match kind {
        Kind::String(text) => Value::String(text),
        Kind::Boolean(truth) => Value::Bool(truth),
        Kind::Char(text) => text.parse().map_or_else(|_| foreign(), Value::Char),
        Kind::Byte(number) => number.try_into().map_or_else(|_| foreign(), Value::Byte),
        Kind::Short(number) => number.try_into().map_or_else(|_| foreign(), Value::Short),
        Kind::Int(number) => Value::Int(number),
        Kind::Long(number) => Value::Long(number),
        Kind::Float(number) => Value::Float(number),
        Kind::Double(number) => Value::Double(number),
        Kind::Binary(bytes) => Value::Binary(bytes),
        Kind::Amqp(encoded) => Value::decode(&encoded).unwrap_or_else(|_| foreign()),
    }
}

fn from_value(value: Value) -> PropertyValue {
    let kind = match value {
        Value::String(text) => Kind::String(text),
        Value::Bool(truth) => Kind::Boolean(truth),
        Value::Char(character) => Kind::Char(character.into()),
        Value::Byte(number) => Kind::Byte(number.into()),
        Value::Short(number) => Kind::Short(number.into()),
        Value::Int(number) => Kind::Int(number),
        Value::Long(number) => Kind::Long(number),
        Value::Float(number) => Kind::Float(number),
        Value::Double(number) => Kind::Double(number),
        Value::Binary(bytes) => Kind::Binary(bytes),
        // A header has no other value than null.
        _ => return PropertyValue::default(),
    };
    PropertyValue { kind: Some(kind) }
}
