//! Between the client API's message and the AMQP message that the router holds, as JMS clients map it.

use std::fmt::Display;

use apus_amqp::codec::Encode;
use apus_message::{
    Address, Body, Content, Envelope, Kind, MAX_NAME_BYTES, Message, Properties, QueueName, Timestamp, Value,
};
use apus_proto::client::{self as proto, DeliveryMode, PropertyValue, message, property_value};
use tonic::Status;

use crate::message_id::{self, IdSequence};

const DESTINATION_KIND: &str = "x-opt-jms-dest";
const REPLY_TO_KIND: &str = "x-opt-jms-reply-to";
const MAX_PRIORITY: u8 = 9;
const MAX_PROPERTIES: usize = 4096;

pub fn from_client(
    sent: proto::Message,
    to: &Address,
    ids: &mut IdSequence,
    now: Timestamp,
) -> Result<Message, Status> {
    let envelope = envelope(&sent)?;
    let reply_to = sent.reply_to.map(Address::try_from).transpose();
    let reply_to = reply_to.map_err(|error| Status::invalid_argument(format!("`reply_to`: {error}")))?;
    if sent.content_type.as_ref().is_some_and(|name| !name.is_ascii()) {
        return Err(Status::invalid_argument("`content_type` may hold ASCII only"));
    }
    if sent.properties.len() > MAX_PROPERTIES {
        return Err(Status::invalid_argument(format!(
            "a message may have {MAX_PROPERTIES} properties at most"
        )));
    }

    let kinds = [(DESTINATION_KIND, Some(to)), (REPLY_TO_KIND, reply_to.as_ref())];
    let content = Content {
        annotations: kinds
            .into_iter()
            .filter_map(|(key, address)| Some((key.into(), jms_kind(address?)?)))
            .collect(),
        properties: Properties {
            message_id: Some(sent.message_id.map_or_else(|| ids.next(), message_id::from_text)),
            correlation_id: sent.correlation_id.map(message_id::from_text),
            to: Some(to.without_kind()),
            reply_to: reply_to.as_ref().map(Address::without_kind),
            subject: sent.r#type,
            creation_time: Some(sent.timestamp_ms.map_or(now, Timestamp)),
            content_type: sent.content_type,
            group_id: sent.group_id,
            group_sequence: sent.group_sequence,
            ..Properties::default()
        },
        application_properties: sent
            .properties
            .into_iter()
            .map(property_from_client)
            .collect::<Result<_, _>>()?,
        body: match sent.body {
            None => Body::Empty,
            Some(message::Body::Text(text)) => Body::Text(text),
            Some(message::Body::Bytes(bytes)) => Body::Bytes(bytes),
            Some(message::Body::Amqp(sections)) => {
                let content = Message { envelope: envelope.clone(), sections }.content();
                content.map_err(|error| Status::invalid_argument(format!("`amqp`: {error}")))?.body
            }
        },
    };
    Ok(content.into_message(envelope))
}

fn envelope(sent: &proto::Message) -> Result<Envelope, Status> {
    let mode = DeliveryMode::try_from(sent.delivery_mode).map_err(|_| {
        Status::invalid_argument(format!("delivery mode {} is neither 1 nor 2", sent.delivery_mode))
    })?;
    let priority = sent.priority.unwrap_or(Envelope::DEFAULT_PRIORITY.into());
    let too_high = || Status::invalid_argument(format!("priority {priority} is above {MAX_PRIORITY}"));
    Ok(Envelope {
        persistent: mode != DeliveryMode::NonPersistent,
        priority: priority
            .try_into()
            .ok()
            .filter(|&priority| priority <= MAX_PRIORITY)
            .ok_or_else(too_high)?,
        expires_at: sent.expiration_ms.filter(|&time| time > 0).map(Timestamp),
        ..Envelope::non_persistent()
    })
}

/// Without it, a JMS client assumes the kind of destination that it consumes from.
fn jms_kind(address: &Address) -> Option<Value> {
    let temporary = address.name.starts_with(QueueName::TEMPORARY_PREFIX);
    match address.kind.or(address.router.as_ref().map(|_| Kind::Queue))? {
        Kind::Queue => Some(Value::Byte(if temporary { 2 } else { 0 })),
        Kind::Topic => Some(Value::Byte(if temporary { 3 } else { 1 })),
    }
}

fn property_from_client((name, value): (String, PropertyValue)) -> Result<(String, Value), Status> {
    use property_value::Kind as Typed;
    let shown = &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
    let invalid = |problem: &dyn Display| Status::invalid_argument(format!("property {shown:?}: {problem}"));
    let value = match value.kind {
        None => Value::Null,
        Some(Typed::String(text)) => Value::String(text),
        Some(Typed::Boolean(truth)) => Value::Bool(truth),
        Some(Typed::Byte(number)) => {
            Value::Byte(number.try_into().map_err(|_| invalid(&"too large for a byte"))?)
        }
        Some(Typed::Short(number)) => {
            Value::Short(number.try_into().map_err(|_| invalid(&"too large for a short"))?)
        }
        Some(Typed::Int(number)) => Value::Int(number),
        Some(Typed::Long(number)) => Value::Long(number),
        Some(Typed::Float(number)) => Value::Float(number),
        Some(Typed::Double(number)) => Value::Double(number),
        Some(Typed::Binary(bytes)) => Value::Binary(bytes),
        Some(Typed::Amqp(encoded)) => match Value::decode(&encoded).map_err(|error| invalid(&error))? {
            Value::List(_) | Value::Map(_) | Value::Array(_) => {
                return Err(invalid(&"it must be a simple value"));
            }
            value => value,
        },
    };
    Ok((name, value))
}

/// Never fails: what cannot be taken apart is handed over as it is encoded.
pub fn to_client(held: &Message) -> proto::Message {
    let encoded = || Some(message::Body::Amqp(held.sections.clone()));
    let (content, undecoded) =
        held.content().map_or_else(|_| (Content::default(), encoded()), |content| (content, None));
    let Content { annotations, properties, application_properties, body } = content;
    // Only topics are spelled out, since an address without a kind is tried as a queue first.
    let address = |key: &str, address: Option<String>| {
        let is_topic = annotations.iter().any(|(name, kind)| name == key && kind.as_i64() == Some(1));
        address.map(|address| if is_topic { format!("topic:{address}") } else { address })
    };
    let mode = if held.envelope.persistent { DeliveryMode::Persistent } else { DeliveryMode::NonPersistent };
    let topic = held.envelope.topic.as_ref().map(|topic| format!("topic:{topic}"));
    proto::Message {
        message_id: properties.message_id.map(message_id::to_text),
        correlation_id: properties.correlation_id.map(message_id::to_text),
        destination: topic.or_else(|| address(DESTINATION_KIND, properties.to)),
        reply_to: address(REPLY_TO_KIND, properties.reply_to),
        r#type: properties.subject,
        timestamp_ms: properties.creation_time.map(|time| time.0),
        expiration_ms: held.envelope.expires_at.map(|time| time.0),
        priority: Some(held.envelope.priority.min(MAX_PRIORITY).into()),
        delivery_mode: mode.into(),
        content_type: properties.content_type,
        group_id: properties.group_id,
        group_sequence: properties.group_sequence,
        properties: application_properties
            .into_iter()
            .map(|(name, value)| (name, property_to_client(value)))
            .collect(),
        body: match body {
            Body::Empty => undecoded,
            Body::Text(text) => Some(message::Body::Text(text)),
            Body::Bytes(bytes) => Some(message::Body::Bytes(bytes)),
            Body::Value(_) | Body::Sequence(_) => encoded(),
        },
    }
}

fn property_to_client(value: Value) -> PropertyValue {
    use property_value::Kind as Typed;
    let kind = match value {
        Value::Null => None,
        Value::String(text) => Some(Typed::String(text)),
        Value::Bool(truth) => Some(Typed::Boolean(truth)),
        Value::Byte(number) => Some(Typed::Byte(number.into())),
        Value::Short(number) => Some(Typed::Short(number.into())),
        Value::Int(number) => Some(Typed::Int(number)),
        Value::Long(number) => Some(Typed::Long(number)),
        Value::Float(number) => Some(Typed::Float(number)),
        Value::Double(number) => Some(Typed::Double(number)),
        Value::Binary(bytes) => Some(Typed::Binary(bytes)),
        other => {
            let mut encoded = Vec::new();
            other.encode(&mut encoded);
            Some(Typed::Amqp(encoded.into()))
        }
    };
    PropertyValue { kind }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hold(sent: proto::Message) -> Result<Message, Status> {
        from_client(sent, &"orders@hq".parse().unwrap(), &mut IdSequence::default(), Timestamp(42))
    }

    #[test]
    fn a_bare_text_becomes_a_proper_jms_text_message() {
        let held =
            hold(proto::Message { body: Some(message::Body::Text("tea".into())), ..Default::default() })
                .unwrap();
        let content = held.content().unwrap();
        assert_eq!(held.envelope, Envelope::persistent());
        assert!(content.properties.message_id.unwrap().to_string().starts_with("ID:"));
        assert_eq!(content.properties.creation_time, Some(Timestamp(42)));
        assert!(content.annotations.contains(&("x-opt-jms-msg-type".into(), Value::Byte(5))));
        assert_eq!(held.to_kind(), Some(Kind::Queue));
    }

    #[test]
    fn other_bodies_and_property_types_pass_through_a_native_client_unchanged() {
        for body in [Body::Value(Value::Map(vec![("k".into(), 1.into())])), Body::Sequence(vec![true.into()])]
        {
            let original = Content { body, ..Content::default() }.with_property("when", Value::Timestamp(7));
            let received = to_client(&original.clone().into_message(Envelope::persistent()));
            assert!(matches!(received.body, Some(message::Body::Amqp(_))));
            let resent = hold(received).unwrap().content().unwrap();
            assert_eq!(
                (resent.body, resent.application_properties),
                (original.body, original.application_properties)
            );
        }
    }

    #[test]
    fn a_message_that_cannot_be_decoded_is_handed_over_whole() {
        let held =
            Message { envelope: Envelope::persistent(), sections: vec![0, 0x53, 0x77, 0xa1, 1, 0xff].into() };
        assert_eq!(to_client(&held).body, Some(message::Body::Amqp(held.sections)));
    }

    #[test]
    fn values_that_jms_has_no_place_for_are_refused() {
        let plain = proto::Message::default;
        let byte = PropertyValue { kind: Some(property_value::Kind::Byte(128)) };
        for (sent, named) in [
            (proto::Message { priority: Some(10), ..plain() }, "priority 10"),
            (proto::Message { delivery_mode: 3, ..plain() }, "delivery mode 3"),
            (proto::Message { reply_to: Some("a@".into()), ..plain() }, "reply_to"),
            (proto::Message { properties: [("n".into(), byte)].into(), ..plain() }, "property \"n\""),
            (proto::Message { body: Some(message::Body::Amqp(vec![1].into())), ..plain() }, "not valid AMQP"),
        ] {
            let status = hold(sent).unwrap_err();
            assert_eq!(status.code(), tonic::Code::InvalidArgument);
            assert!(status.message().contains(named), "{status}");
        }
    }
}
