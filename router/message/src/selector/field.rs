//! What the names in a selector stand for: the values that a Qpid JMS consumer would see.
//!
//! They are read from the encoded sections on demand. What is malformed counts as absent.

use std::borrow::Cow;
use std::cell::OnceCell;

use apus_amqp::codec::{Decoder, Item, Value};

use super::expression::{Operand, Type};
use super::number::Number;
use crate::properties::{EXPIRY_FIELD, decode_time};
use crate::section::{APPLICATION_PROPERTIES, PROPERTIES, Sections};
use crate::{Message, MessageId, Timestamp};

const MESSAGE_ID_FIELD: usize = 0;
const USER_ID_FIELD: usize = 1;
const SUBJECT_FIELD: usize = 3;
const CORRELATION_ID_FIELD: usize = 5;
const CREATION_TIME_FIELD: usize = 9;
const GROUP_ID_FIELD: usize = 10;
const GROUP_SEQUENCE_FIELD: usize = 11;

/// How IBM MQ's filters name a property.
pub const RFH2_PREFIX: &str = "Root.MQRFH2.usr.";
const MAX_JMS_PRIORITY: u8 = 9;
/// What Qpid JMS puts after `ID:` to mark an id that it has rewritten.
const ID_MARKS: [&str; 5] = ["AMQP_STRING:", "AMQP_UUID:", "AMQP_ULONG:", "AMQP_BINARY:", "AMQP_NO_PREFIX:"];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    CorrelationId,
    DeliveryCount,
    DeliveryMode,
    Expiration,
    GroupId,
    GroupSequence,
    MessageId,
    Priority,
    Redelivered,
    Timestamp,
    Type,
    UserId,
    Application(Box<str>),
}

impl Field {
    pub fn named(name: &str) -> Self {
        match name {
            "JMSCorrelationID" => Self::CorrelationId,
            "JMSDeliveryMode" => Self::DeliveryMode,
            "JMSExpiration" => Self::Expiration,
            "JMSMessageID" => Self::MessageId,
            "JMSPriority" => Self::Priority,
            "JMSRedelivered" => Self::Redelivered,
            "JMSTimestamp" => Self::Timestamp,
            "JMSType" => Self::Type,
            "JMSXDeliveryCount" => Self::DeliveryCount,
            "JMSXGroupID" => Self::GroupId,
            "JMSXGroupSeq" => Self::GroupSequence,
            "JMSXUserID" => Self::UserId,
            _ => Self::Application(name.strip_prefix(RFH2_PREFIX).unwrap_or(name).into()),
        }
    }

    pub fn known_type(&self) -> Option<Type> {
        use Field as F;
        match self {
            F::Application(_) => None,
            F::Redelivered => Some(Type::Bool),
            F::DeliveryCount | F::Expiration | F::GroupSequence | F::Priority | F::Timestamp => {
                Some(Type::Number)
            }
            F::CorrelationId | F::DeliveryMode | F::GroupId | F::MessageId | F::Type | F::UserId => {
                Some(Type::String)
            }
        }
    }
}

/// One message during one evaluation. Each section is looked for at most once.
pub struct Fields<'a> {
    message: &'a Message,
    properties: OnceCell<Option<Decoder<'a>>>,
    application_properties: OnceCell<Option<Decoder<'a>>>,
}

impl<'a> Fields<'a> {
    pub fn of(message: &'a Message) -> Self {
        Self { message, properties: OnceCell::new(), application_properties: OnceCell::new() }
    }

    pub fn get(&self, field: &Field) -> Option<Operand<'a>> {
        let envelope = &self.message.envelope;
        let int = |number| Operand::Number(Number::Int(number));
        let millis = |time: Option<Timestamp>| {
            Operand::Number(Number::Long(time.map_or(0, |time| time.0.try_into().unwrap_or(i64::MAX))))
        };
        Some(match field {
            Field::Application(name) => self.application_property(name)?,
            Field::DeliveryMode if envelope.persistent => Operand::String("PERSISTENT".into()),
            Field::DeliveryMode => Operand::String("NON_PERSISTENT".into()),
            Field::Priority => int(envelope.priority.min(MAX_JMS_PRIORITY).into()),
            Field::Redelivered => Operand::Bool(envelope.delivery_count > 0),
            Field::DeliveryCount => {
                int(envelope.delivery_count.saturating_add(1).try_into().unwrap_or(i32::MAX))
            }
            Field::Timestamp => millis(self.time(CREATION_TIME_FIELD)),
            Field::Expiration => millis(self.time(EXPIRY_FIELD).or(envelope.expires_at)),
            Field::MessageId => Operand::String(message_id(self.property(MESSAGE_ID_FIELD)?)?),
            Field::CorrelationId => Operand::String(correlation_id(self.property(CORRELATION_ID_FIELD)?)?),
            Field::Type => Operand::String(self.property(SUBJECT_FIELD)?.str().ok()?.into()),
            Field::GroupId => Operand::String(self.property(GROUP_ID_FIELD)?.str().ok()?.into()),
            Field::GroupSequence => {
                int(self.property(GROUP_SEQUENCE_FIELD)?.unsigned::<u32>().ok()?.cast_signed())
            }
            Field::UserId => {
                let user = self.property(USER_ID_FIELD)?.binary().ok().filter(|user| !user.is_empty())?;
                Operand::String(String::from_utf8_lossy(user))
            }
        })
    }

    fn property(&self, index: usize) -> Option<Item<'a>> {
        let find = || Sections::of(&self.message.sections).get(PROPERTIES)?.value.list().ok();
        let mut fields = self.properties.get_or_init(find).clone()?;
        fields.skip(index).and_then(|()| fields.field(Ok)).ok()?
    }

    fn time(&self, index: usize) -> Option<Timestamp> {
        decode_time(self.property(index)?).ok()?
    }

    fn application_property(&self, name: &str) -> Option<Operand<'a>> {
        let find = || Sections::of(&self.message.sections).get(APPLICATION_PROPERTIES)?.entries().ok();
        let mut entries = self.application_properties.get_or_init(find).clone()?;
        while !entries.item().ok()?.is_str(name) {
            entries.item().ok()?;
        }
        let format_code = *entries.rest().first()?;
        let value = entries.item().ok()?;
        // Only values of fixed width are decoded, as they need no allocation.
        match format_code >> 4 {
            0x4..=0x9 => scalar(&value.to_value().ok()?),
            _ => Some(value.str().map_or(Operand::Foreign, |text| Operand::String(text.into()))),
        }
    }
}

fn scalar(value: &Value) -> Option<Operand<'static>> {
    Some(Operand::Number(match *value {
        Value::Null => return None,
        Value::Bool(truth) => return Some(Operand::Bool(truth)),
        Value::Byte(number) => Number::Int(number.into()),
        Value::Ubyte(number) => Number::Int(number.into()),
        Value::Short(number) => Number::Int(number.into()),
        Value::Ushort(number) => Number::Int(number.into()),
        Value::Int(number) => Number::Int(number),
        Value::Uint(number) => Number::Long(number.into()),
        Value::Long(number) | Value::Timestamp(number) => Number::Long(number),
        Value::Ulong(number) => number.try_into().map_or(Number::Double(number as f64), Number::Long),
        Value::Float(number) => Number::Float(number),
        Value::Double(number) => Number::Double(number),
        _ => return Some(Operand::Foreign),
    }))
}

fn message_id(id: Item<'_>) -> Option<Cow<'_, str>> {
    match id.str() {
        Ok(text) if !text.starts_with("ID:") => Some(format!("ID:AMQP_NO_PREFIX:{text}").into()),
        _ => correlation_id(id),
    }
}

fn correlation_id(id: Item<'_>) -> Option<Cow<'_, str>> {
    if let Ok(text) = id.str() {
        let is_marked = |rest: &str| ID_MARKS.iter().any(|mark| rest.starts_with(mark));
        let looks_rewritten = text.strip_prefix("ID:").is_some_and(is_marked);
        return Some(if looks_rewritten { format!("ID:AMQP_STRING:{text}").into() } else { text.into() });
    }
    Some(Cow::Owned(match id.to_value().ok()? {
        Value::Ulong(number) => format!("ID:AMQP_ULONG:{number}"),
        Value::Uuid(uuid) => format!("ID:AMQP_UUID:{}", MessageId::Uuid(uuid)),
        Value::Binary(bytes) => format!("ID:AMQP_BINARY:{bytes:X}"),
        _ => return None,
    }))
}
