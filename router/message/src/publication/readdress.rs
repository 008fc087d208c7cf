//! Gives a message another destination, and leaves the bytes of all else alone.

use apus_amqp::codec::{self, DecodeError, Decoder, Symbol, Value};

use crate::properties::TO_FIELD;
use crate::section::{MESSAGE_ANNOTATIONS, PROPERTIES, Sections};
use crate::{ContentError, Message, TopicPattern};

const DESTINATION_KIND: &str = "x-opt-jms-dest";
const TOPIC_KIND: Value = Value::Byte(1);

impl Message {
    /// The same with this topic as its JMSDestination.
    pub(super) fn addressed_to(&self, topic: &TopicPattern) -> Result<Message, ContentError> {
        let (mut annotations, mut fields, mut rest) = (Decoder::new(&[]), Decoder::new(&[]), 0);
        for section in Sections::of(&self.sections) {
            let section = section?;
            match section.code {
                MESSAGE_ANNOTATIONS => annotations = section.entries()?,
                PROPERTIES => fields = section.value.list()?,
                _ => break,
            }
            rest = section.range.end;
        }
        let head = head(annotations, fields, topic)?;
        Ok(Message {
            envelope: self.envelope.clone(),
            sections: [&head, &self.sections[rest..]].concat().into(),
        })
    }
}

fn head(
    mut annotations: Decoder<'_>,
    mut fields: Decoder<'_>,
    topic: &TopicPattern,
) -> Result<Vec<u8>, DecodeError> {
    let mut out = Vec::new();
    let mut map = codec::map(codec::described(&mut out, MESSAGE_ANNOTATIONS));
    while !annotations.is_empty() {
        let key = annotations.clone().item()?;
        let entry = [annotations.encoded_item()?, annotations.encoded_item()?];
        if !key.is_str(DESTINATION_KIND) {
            entry.into_iter().for_each(|part| map.element().extend_from_slice(part));
        }
    }
    map.field(Symbol(DESTINATION_KIND)).field(TOPIC_KIND).finish();

    let mut list = codec::list(codec::described(&mut out, PROPERTIES));
    for _ in 0..TO_FIELD {
        match fields.is_empty() {
            true => list = list.skip(1),
            false => list.element().extend_from_slice(fields.encoded_item()?),
        }
    }
    fields.skip(1)?;
    list = list.field(topic.as_str());
    while !fields.is_empty() {
        list.element().extend_from_slice(fields.encoded_item()?);
    }
    list.finish();
    Ok(out)
}
