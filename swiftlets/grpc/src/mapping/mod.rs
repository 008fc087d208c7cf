//! The one mapping between the client API's message and the AMQP message that the router holds. It is
//! the one that Qpid JMS uses, so that both kinds of client see the same.

mod body;
mod headers;
mod ids;
#[cfg(test)]
mod tests;
mod trace_context;
mod value;

use std::sync::Arc;

use apus_message::{
    Address, Content, Envelope, Kind, Message, MessageId, Properties, QueueName, Timestamp, Value,
};
use apus_proto::client::{self as proto, DeliveryMode, message};
use tonic::Status;

pub use self::body::MessageType;
pub use self::headers::take_from_properties;
pub use self::ids::{IdSequence, from_text as parse_id};

const DESTINATION_KIND: &str = "x-opt-jms-dest";
const REPLY_TO_KIND: &str = "x-opt-jms-reply-to";
const DELIVERY_TIME: &str = "x-opt-delivery-time";
const MAX_PRIORITY: u8 = 9;
const MAX_PROPERTIES: usize = 4096;

/// Adds to a reply address what the router knows of it.
pub type CompleteAddress = Arc<dyn Fn(Address) -> Address + Send + Sync>;

/// Maps the messages that one call sends.
pub struct Mapper {
    pub ids: IdSequence,
    default_type: MessageType,
    complete_reply_to: CompleteAddress,
}

impl Mapper {
    pub fn new(default_type: MessageType, complete_reply_to: CompleteAddress) -> Self {
        Self { ids: IdSequence::default(), default_type, complete_reply_to }
    }

    /// The message as the router holds it.
    pub fn hold(
        &mut self,
        mut sent: proto::Message,
        to: &Address,
        now: Timestamp,
    ) -> Result<Message, Status> {
        if sent.properties.len() > MAX_PROPERTIES {
            return Err(Status::invalid_argument(format!(
                "a message may have {MAX_PROPERTIES} properties at most"
            )));
        }
        take_from_properties(&mut sent)?;
        let envelope = envelope(&sent)?;
        let (body, jms_type) = body::from_client(&mut sent, self.default_type)?;
        let reply_to =
            sent.reply_to.as_deref().map(parse_reply_to).transpose()?.map(&*self.complete_reply_to);
        if sent.content_type.as_ref().is_some_and(|name| !name.is_ascii()) {
            return Err(Status::invalid_argument("`content_type` may hold ASCII only"));
        }

        let delivery_time = sent.delivery_time_ms.filter(|&time| time > 0);
        let annotations = [
            (DESTINATION_KIND, jms_kind(to)),
            (REPLY_TO_KIND, reply_to.as_ref().and_then(jms_kind)),
            (DELIVERY_TIME, delivery_time.map(|time| Value::Long(time.try_into().unwrap_or(i64::MAX)))),
            (body::JMS_TYPE, jms_type.map(Value::Byte)),
        ];
        let content = Content {
            annotations: annotations
                .into_iter()
                .filter_map(|(key, value)| Some((key.into(), value?)))
                .collect(),
            properties: Properties {
                message_id: Some(parse_id(sent.message_id.unwrap_or_else(|| self.ids.next()))),
                correlation_id: sent.correlation_id.map(parse_id),
                user_id: sent.user_id.map(Into::into),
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
                .map(value::property)
                .collect::<Result<_, _>>()?,
            body,
        };
        Ok(content.into_message(envelope))
    }
}

pub fn parse_reply_to(text: &str) -> Result<Address, Status> {
    text.parse().map_err(|error| Status::invalid_argument(format!("`reply_to`: {error}")))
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
        delivery_count: sent.delivery_count.min(1),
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

/// Never fails: what cannot be taken apart is handed over as it is encoded.
pub fn to_client(held: &Message, headers_as_properties: bool) -> proto::Message {
    let encoded = || message::Body::Amqp(held.sections.clone());
    let (content, undecoded) =
        held.content().map_or_else(|_| (Content::default(), Some(encoded())), |content| (content, None));
    let Content { annotations, properties, mut application_properties, body } = content;
    trace_context::add_to_properties(&annotations, &mut application_properties);
    let annotation = |key: &str| annotations.iter().find(|(name, _)| name == key).map(|(_, value)| value);
    let number = |key: &str| annotation(key).and_then(value::as_number);
    // Only topics are spelled out, since an address without a kind is tried as a queue first. One that
    // names its router needs no kind.
    let address = |key: &str, address: Option<String>| {
        let needs_kind = |address: &str| number(key) == Some(1) && !address.contains('@');
        address.map(|address| if needs_kind(&address) { format!("topic:{address}") } else { address })
    };
    let mode = if held.envelope.persistent { DeliveryMode::Persistent } else { DeliveryMode::NonPersistent };
    let topic = held.envelope.topic.as_ref().map(|topic| format!("topic:{topic}"));
    let content_type = properties.content_type.as_deref();
    let body = undecoded.or_else(|| body::to_client(body, number(body::JMS_TYPE), content_type, encoded));
    let mut message = proto::Message {
        message_id: properties.message_id.map(MessageId::into_text),
        correlation_id: properties.correlation_id.map(MessageId::into_text),
        destination: topic.or_else(|| address(DESTINATION_KIND, properties.to)),
        reply_to: address(REPLY_TO_KIND, properties.reply_to),
        r#type: properties.subject,
        timestamp_ms: properties.creation_time.map(|time| time.0),
        expiration_ms: held.envelope.expires_at.map(|time| time.0),
        delivery_time_ms: number(DELIVERY_TIME).and_then(|time| time.try_into().ok()),
        priority: Some(held.envelope.priority.min(MAX_PRIORITY).into()),
        delivery_mode: mode.into(),
        delivery_count: held.envelope.delivery_count.saturating_add(1),
        user_id: properties
            .user_id
            .filter(|user| !user.is_empty())
            .map(|user| String::from_utf8_lossy(&user).into()),
        content_type: properties.content_type,
        group_id: properties.group_id,
        group_sequence: properties.group_sequence,
        properties: application_properties
            .into_iter()
            .map(|(name, held)| (name, value::to_client(held)))
            .collect(),
        body,
    };
    if headers_as_properties {
        headers::add_to_properties(&mut message, matches!(number(REPLY_TO_KIND), Some(1 | 3)));
    }
    message
}
