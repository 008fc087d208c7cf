//! The headers as properties under their JMS names, which is how Ultra Messaging's programs know them.

use apus_proto::client::property_value::Kind as Typed;
use apus_proto::client::{Message, PropertyValue};
use tonic::Status;

use super::{ids, value};

/// Moves the properties that stand for headers into their fields.
pub fn take_from_properties(message: &mut Message) -> Result<(), Status> {
    if !message.properties.keys().any(|name| name.starts_with("JMS")) {
        return Ok(());
    }
    let has_reply_to = message.properties.contains_key("JMSReplyTo");
    for (name, value) in std::mem::take(&mut message.properties) {
        let expected = |what| value::invalid("property", &name, format!("expected {what}"));
        let text = || match &value.kind {
            None => Ok(None),
            Some(Typed::String(text)) => Ok(Some(text.clone())),
            Some(_) => Err(expected("a string")),
        };
        let integer = value::integer(&value);
        let time = || {
            integer.and_then(|time| time.try_into().ok()).ok_or_else(|| expected("milliseconds since 1970"))
        };
        let count =
            || integer.and_then(|count| count.try_into().ok()).ok_or_else(|| expected("a number from 0"));
        match name.as_str() {
            "JMSMessageID" => message.message_id = text()?,
            "JMSCorrelationID" => message.correlation_id = text()?,
            "JMSType" => message.r#type = text()?,
            "JMSReplyTo" => message.reply_to = text()?,
            "JMSReplyToName" if has_reply_to => {}
            "JMSReplyToName" => message.reply_to = text()?.map(topic_address),
            "JMSTimestamp" => message.timestamp_ms = Some(time()?),
            "JMSExpiration" => message.expiration_ms = Some(time()?),
            "JMSDeliveryTime" => message.delivery_time_ms = Some(time()?),
            "JMSPriority" => message.priority = Some(count()?),
            "JMSDeliveryMode" => match integer {
                Some(mode @ (1 | 2)) => message.delivery_mode = mode as i32,
                _ => return Err(expected("1 (non-persistent) or 2 (persistent)")),
            },
            "JMSXGroupID" => message.group_id = text()?,
            // JMS has it as an int, and AMQP as the same bits without a sign.
            "JMSXGroupSeq" => match integer.and_then(|number| i32::try_from(number).ok()) {
                Some(number) => message.group_sequence = Some(number.cast_unsigned()),
                None => return Err(expected("an int")),
            },
            "JMSXUserID" => message.user_id = text()?,
            "JMSXDeliveryCount" => message.delivery_count = count()?,
            // As in JMS, sending overwrites these.
            "JMSDestination" | "JMSRedelivered" => {}
            _ => _ = message.properties.insert(name.clone(), value.clone()),
        }
    }
    Ok(())
}

fn topic_address(name: String) -> String {
    if name.contains('@') || name.starts_with("topic:") { name } else { format!("topic:{name}") }
}

pub fn add_to_properties(message: &mut Message, replies_to_topic: bool) {
    let text = |text: &Option<String>| text.clone().map(Typed::String);
    let time = |time: u64| Typed::Long(time.try_into().unwrap_or(i64::MAX));
    let reply_topic = message.reply_to.as_deref().filter(|_| replies_to_topic);
    let headers = [
        ("JMSDestination", text(&message.destination)),
        ("JMSDeliveryMode", Some(Typed::Int(message.delivery_mode))),
        ("JMSMessageID", message.message_id.as_deref().map(ids::as_jms_message_id).map(Typed::String)),
        ("JMSTimestamp", Some(time(message.timestamp_ms()))),
        ("JMSCorrelationID", text(&message.correlation_id)),
        ("JMSReplyTo", text(&message.reply_to)),
        ("JMSReplyToName", reply_topic.map(|topic| Typed::String(topic.trim_start_matches("topic:").into()))),
        ("JMSRedelivered", Some(Typed::Boolean(message.delivery_count > 1))),
        ("JMSType", text(&message.r#type)),
        ("JMSExpiration", Some(time(message.expiration_ms()))),
        ("JMSPriority", Some(Typed::Int(message.priority().cast_signed()))),
        ("JMSDeliveryTime", message.delivery_time_ms.map(time)),
        ("JMSXDeliveryCount", Some(Typed::Int(message.delivery_count.try_into().unwrap_or(i32::MAX)))),
        ("JMSXGroupID", text(&message.group_id)),
        ("JMSXGroupSeq", message.group_sequence.map(|number| Typed::Int(number.cast_signed()))),
        ("JMSXUserID", text(&message.user_id)),
    ];
    let present = headers.into_iter().filter(|(_, kind)| kind.is_some());
    message.properties.extend(present.map(|(name, kind)| (name.into(), PropertyValue { kind })));
}
