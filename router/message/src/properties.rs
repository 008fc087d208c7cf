//! The standard properties of an AMQP message.

use std::fmt;

use apus_amqp::codec::{self, DecodeError, Encode, Item, Symbol, Time, Value};
use bytes::Bytes;

use crate::Timestamp;
use crate::section::PROPERTIES;

/// Where fields stand in the properties list.
pub const TO_FIELD: usize = 2;
pub const EXPIRY_FIELD: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum MessageId {
    Ulong(u64),
    Uuid([u8; 16]),
    Binary(Bytes),
    String(String),
}

impl MessageId {
    fn decode(item: Item<'_>) -> Result<Self, DecodeError> {
        match item.to_value()? {
            Value::Ulong(number) => Ok(Self::Ulong(number)),
            Value::Uuid(uuid) => Ok(Self::Uuid(uuid)),
            Value::Binary(bytes) => Ok(Self::Binary(bytes)),
            Value::String(text) => Ok(Self::String(text)),
            _ => Err(DecodeError::Invalid("a message id must be a ulong, a uuid, binary data or a string")),
        }
    }
}

impl Encode for MessageId {
    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Ulong(number) => number.encode(out),
            Self::Uuid(uuid) => Value::Uuid(*uuid).encode(out),
            Self::Binary(bytes) => bytes[..].encode(out),
            Self::String(text) => text.encode(out),
        }
    }
}

impl MessageId {
    /// Begins the text of an id whose type is spelled out.
    pub const TYPED: &str = "ID:AMQP_";

    /// As JMS clients write it, so that its type can be told from its text.
    pub fn into_text(self) -> String {
        const MARKS: [&str; 5] = ["ULONG:", "UUID:", "BINARY:", "STRING:", "NO_PREFIX:"];
        let typed = Self::TYPED;
        let is_marked = |text: &str| {
            text.strip_prefix(typed).is_some_and(|rest| MARKS.iter().any(|mark| rest.starts_with(mark)))
        };
        match self {
            Self::Ulong(_) => format!("{typed}ULONG:{self}"),
            Self::Uuid(_) => format!("{typed}UUID:{self}"),
            Self::Binary(bytes) => format!("{typed}BINARY:{bytes:X}"),
            Self::String(text) if is_marked(&text) => format!("{typed}STRING:{text}"),
            Self::String(text) => text,
        }
    }
}

impl fmt::Display for MessageId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ulong(number) => number.fmt(formatter),
            Self::Uuid(uuid) => uuid.iter().enumerate().try_for_each(|(index, byte)| {
                let dash = if matches!(index, 4 | 6 | 8 | 10) { "-" } else { "" };
                write!(formatter, "{dash}{byte:02x}")
            }),
            Self::Binary(bytes) => write!(formatter, "{bytes:x}"),
            Self::String(text) => text.fmt(formatter),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Properties {
    pub message_id: Option<MessageId>,
    pub user_id: Option<Bytes>,
    pub to: Option<String>,
    pub subject: Option<String>,
    pub reply_to: Option<String>,
    pub correlation_id: Option<MessageId>,
    pub content_type: Option<String>,
    pub content_encoding: Option<String>,
    pub absolute_expiry_time: Option<Timestamp>,
    pub creation_time: Option<Timestamp>,
    pub group_id: Option<String>,
    pub group_sequence: Option<u32>,
    pub reply_to_group_id: Option<String>,
}

impl Properties {
    pub(crate) fn decode(list: Item<'_>) -> Result<Self, DecodeError> {
        let text = |item: Item<'_>| item.str().map(String::from);
        let mut fields = list.list()?;
        Ok(Self {
            message_id: fields.field(MessageId::decode)?,
            user_id: fields.field(Item::binary)?.map(Bytes::copy_from_slice),
            to: fields.field(text)?,
            subject: fields.field(text)?,
            reply_to: fields.field(text)?,
            correlation_id: fields.field(MessageId::decode)?,
            content_type: fields.field(text)?,
            content_encoding: fields.field(text)?,
            absolute_expiry_time: fields.field(decode_time)?.flatten(),
            creation_time: fields.field(decode_time)?.flatten(),
            group_id: fields.field(text)?,
            group_sequence: fields.field(Item::unsigned)?,
            reply_to_group_id: fields.field(text)?,
        })
    }

    pub(crate) fn encode_section(&self, out: &mut Vec<u8>) {
        let time = |time: Timestamp| Time(time.0.try_into().unwrap_or(i64::MAX));
        codec::list(codec::described(out, PROPERTIES))
            .optional(self.message_id.as_ref())
            .optional(self.user_id.as_deref())
            .optional(self.to.as_ref())
            .optional(self.subject.as_ref())
            .optional(self.reply_to.as_ref())
            .optional(self.correlation_id.as_ref())
            .optional(self.content_type.as_deref().map(Symbol))
            .optional(self.content_encoding.as_deref().map(Symbol))
            .optional(self.absolute_expiry_time.map(time))
            .optional(self.creation_time.map(time))
            .optional(self.group_id.as_ref())
            .optional(self.group_sequence)
            .optional(self.reply_to_group_id.as_ref())
            .finish();
    }
}

/// Clients write zero for a time that is not set.
pub fn decode_time(item: Item<'_>) -> Result<Option<Timestamp>, DecodeError> {
    let millis = item.signed()?;
    Ok((millis != 0).then(|| Timestamp(millis.try_into().unwrap_or(0))))
}
