//! A message taken apart, for the few places that write or read one rather than pass it on.

use apus_amqp::codec::{self, DecodeError, Decoder, Encode, Symbol, Value};
use bytes::Bytes;

use crate::section::{
    APPLICATION_PROPERTIES, DATA, MESSAGE_ANNOTATIONS, PROPERTIES, SEQUENCE, Section, Sections, VALUE,
};
use crate::{ContentError, Envelope, Message, Properties};

/// Tells a JMS client which kind of message to make.
const JMS_TYPE: &str = "x-opt-jms-msg-type";

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Body {
    #[default]
    Empty,
    Text(String),
    Bytes(Bytes),
    /// Null, a string and binary data are read back as `Empty`, `Text` and `Bytes`.
    Value(Value),
    Sequence(Vec<Value>),
}

impl Body {
    fn jms_type(&self) -> i8 {
        match self {
            Self::Empty | Self::Value(Value::Null) => 0,
            Self::Value(Value::Map(_)) => 2,
            Self::Bytes(_) | Self::Value(Value::Binary(_)) => 3,
            Self::Sequence(_) => 4,
            Self::Text(_) | Self::Value(Value::String(_)) => 5,
            Self::Value(_) => 1,
        }
    }

    fn encode_section(&self, out: &mut Vec<u8>) {
        match self {
            Self::Empty => Value::Null.encode(codec::described(out, VALUE)),
            Self::Text(text) => text.encode(codec::described(out, VALUE)),
            Self::Bytes(bytes) => bytes[..].encode(codec::described(out, DATA)),
            Self::Value(value) => value.encode(codec::described(out, VALUE)),
            Self::Sequence(values) => values[..].encode(codec::described(out, SEQUENCE)),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Content {
    pub annotations: Vec<(String, Value)>,
    pub properties: Properties,
    pub application_properties: Vec<(String, Value)>,
    pub body: Body,
}

impl Content {
    /// An application property.
    pub fn property(&self, name: &str) -> Option<&Value> {
        self.application_properties.iter().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    /// Adds or replaces an application property.
    pub fn with_property(mut self, name: &str, value: impl Into<Value>) -> Self {
        match self.application_properties.iter_mut().find(|(key, _)| key == name) {
            Some((_, old)) => *old = value.into(),
            None => self.application_properties.push((name.into(), value.into())),
        }
        self
    }

    /// Encodes the content, with the envelope's expiry and, unless it has one, the JMS message type.
    pub fn into_message(mut self, envelope: Envelope) -> Message {
        if !self.annotations.iter().any(|(key, _)| key == JMS_TYPE) {
            self.annotations.push((JMS_TYPE.into(), Value::Byte(self.body.jms_type())));
        }
        self.properties.absolute_expiry_time = envelope.expires_at;

        let mut out = Vec::new();
        let map = codec::map(codec::described(&mut out, MESSAGE_ANNOTATIONS));
        self.annotations.iter().fold(map, |map, (key, value)| map.field(Symbol(key)).field(value)).finish();
        if self.properties != Properties::default() {
            self.properties.encode_section(&mut out);
        }
        if !self.application_properties.is_empty() {
            let map = codec::map(codec::described(&mut out, APPLICATION_PROPERTIES));
            let entries = self.application_properties.iter();
            entries.fold(map, |map, (key, value)| map.field(key).field(value)).finish();
        }
        self.body.encode_section(&mut out);
        Message { envelope, sections: out.into_boxed_slice().into() }
    }
}

impl Message {
    /// Decodes everything but the footer. A body of several sections is joined.
    pub fn content(&self) -> Result<Content, ContentError> {
        let mut content = Content::default();
        let mut data: Option<Vec<u8>> = None;
        let mut sequence: Option<Vec<u8>> = None;
        for section in Sections::of(&self.sections) {
            let section = section?;
            match section.code {
                MESSAGE_ANNOTATIONS => content.annotations = named_values(&section)?,
                PROPERTIES => content.properties = Properties::decode(section.value)?,
                APPLICATION_PROPERTIES => content.application_properties = named_values(&section)?,
                DATA => data.get_or_insert_default().extend_from_slice(section.value.binary()?),
                SEQUENCE => sequence.get_or_insert_default().extend_from_slice(section.value.list()?.rest()),
                VALUE => {
                    content.body = match section.value.to_value()? {
                        Value::Null => Body::Empty,
                        Value::String(text) => Body::Text(text),
                        Value::Binary(bytes) => Body::Bytes(bytes),
                        value => Body::Value(value),
                    }
                }
                _ => {}
            }
        }
        let sequence = sequence.map(|elements| decode_sequence(Decoder::new(&elements))).transpose()?;
        let joined = data.map(|data| Body::Bytes(data.into())).or(sequence.map(Body::Sequence));
        Ok(Content { body: joined.unwrap_or(content.body), ..content })
    }
}

/// Decodes the elements of all sequence sections as one list, so that one limit covers them all.
fn decode_sequence(mut elements: Decoder<'_>) -> Result<Vec<Value>, DecodeError> {
    let mut joined = Vec::new();
    let mut list = codec::list(&mut joined);
    while !elements.is_empty() {
        list.element().extend_from_slice(elements.encoded_item()?);
    }
    list.finish();
    let Value::List(values) = Value::decode(&joined)? else { unreachable!("a list was encoded") };
    Ok(values)
}

/// Annotations may also have numeric keys, which AMQP reserves for itself. Those are left out.
fn named_values(section: &Section<'_>) -> Result<Vec<(String, Value)>, DecodeError> {
    match section.value.to_value()? {
        Value::Null => Ok(Vec::new()),
        Value::Map(entries) => {
            Ok(entries.into_iter().filter_map(|(key, value)| Some((key.as_str()?.into(), value))).collect())
        }
        _ => Err(DecodeError::Invalid("annotations or application properties are not a map")),
    }
}
