//! Changes one section of a message and leaves the bytes of the others alone.

use std::ops::Range;

use apus_amqp::codec::{self, DecodeError, Decoder, Encode, Value};

use crate::Message;
use crate::properties::EXPIRY_FIELD;
use crate::section::{APPLICATION_PROPERTIES, DATA, PROPERTIES, Section, Sections};

impl Message {
    /// Adds or replaces application properties. If the message is too malformed for that, its bytes
    /// become the body of one that has these properties, so that nothing is lost.
    pub fn with_properties(&self, properties: &[(&str, Value)]) -> Message {
        self.try_with_properties(properties).unwrap_or_else(|_| self.wrapped(properties))
    }

    /// Removes these application properties, if any of them is there as a string.
    pub fn without_properties(&self, names: &[&str]) -> Message {
        let has_any = names.iter().any(|name| self.text_property(name).is_some());
        let section = Sections::of(&self.sections).get(APPLICATION_PROPERTIES).filter(|_| has_any);
        let cleared = section.and_then(|section| {
            let rest = merged(section.entries().ok()?, &[], names).ok()?;
            Some(self.replacing(section.range, &rest))
        });
        cleared.unwrap_or_else(|| self.clone())
    }

    /// An application property that is a string, read in place.
    pub fn text_property(&self, name: &str) -> Option<&str> {
        let mut entries = Sections::of(&self.sections).get(APPLICATION_PROPERTIES)?.entries().ok()?;
        while !entries.item().ok()?.is_str(name) {
            entries.item().ok()?;
        }
        entries.item().ok()?.str().ok()
    }

    pub(crate) fn wrapped(&self, properties: &[(&str, Value)]) -> Message {
        let mut sections = merged(Decoder::new(&[]), properties, &[]).expect("there are no old entries");
        self.sections[..].encode(codec::described(&mut sections, DATA));
        Message { envelope: self.envelope.clone(), sections: sections.into_boxed_slice().into() }
    }

    /// Clears the expiry, in the envelope and in the properties.
    pub fn without_expiry(&self) -> Message {
        // A consumer could not read the expiry from malformed properties either.
        let cleared = Sections::of(&self.sections).get(PROPERTIES).and_then(|properties| {
            let section = cleared_of_expiry(&properties).ok().flatten()?;
            Some(self.replacing(properties.range, &section))
        });
        let mut message = cleared.unwrap_or_else(|| self.clone());
        message.envelope.expires_at = None;
        message
    }

    fn try_with_properties(&self, properties: &[(&str, Value)]) -> Result<Message, DecodeError> {
        let (mut range, mut old) = (0..0, Decoder::new(&[]));
        for section in Sections::of(&self.sections) {
            let section = section?;
            if section.code < APPLICATION_PROPERTIES {
                range = section.range.end..section.range.end;
            } else if section.code == APPLICATION_PROPERTIES {
                (old, range) = (section.entries()?, section.range);
            }
        }
        Ok(self.replacing(range, &merged(old, properties, &[])?))
    }

    pub(crate) fn replacing(&self, range: Range<usize>, section: &[u8]) -> Message {
        let sections = [&self.sections[..range.start], section, &self.sections[range.end..]].concat();
        Message { envelope: self.envelope.clone(), sections: sections.into() }
    }
}

fn merged(mut old: Decoder<'_>, new: &[(&str, Value)], removed: &[&str]) -> Result<Vec<u8>, DecodeError> {
    let mut section = Vec::new();
    let mut map = codec::map(codec::described(&mut section, APPLICATION_PROPERTIES));
    while !old.is_empty() {
        let key = old.clone().item()?;
        let entry = [old.encoded_item()?, old.encoded_item()?];
        if !new.iter().map(|(name, _)| name).chain(removed).any(|name| key.is_str(name)) {
            entry.into_iter().for_each(|part| map.element().extend_from_slice(part));
        }
    }
    new.iter().fold(map, |map, (name, value)| map.field(name).field(value)).finish();
    Ok(section)
}

/// `None` if there is no expiry to clear.
fn cleared_of_expiry(properties: &Section<'_>) -> Result<Option<Vec<u8>>, DecodeError> {
    let mut fields = properties.value.list()?;
    fields.skip(EXPIRY_FIELD)?;
    fields.field(Ok)?.map(|_| with_field(properties.value.list()?, EXPIRY_FIELD, &Value::Null)).transpose()
}

/// The properties section that has these fields, with one replaced.
pub(crate) fn with_field(
    mut fields: Decoder<'_>,
    index: usize,
    value: &Value,
) -> Result<Vec<u8>, DecodeError> {
    let mut section = Vec::new();
    let mut list = codec::list(codec::described(&mut section, PROPERTIES));
    for place in 0.. {
        let old = (!fields.is_empty()).then(|| fields.encoded_item()).transpose()?;
        match old {
            _ if place == index => value.encode(list.element()),
            Some(old) => list.element().extend_from_slice(old),
            None if place < index => Value::Null.encode(list.element()),
            None => break,
        }
    }
    list.finish();
    Ok(section)
}
