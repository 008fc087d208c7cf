//! Finds the sections of an encoded AMQP message without looking inside them.

use std::ops::Range;

use apus_amqp::codec::{DecodeError, Decoder, Item};

pub const HEADER: u64 = 0x70;
pub const DELIVERY_ANNOTATIONS: u64 = 0x71;
pub const MESSAGE_ANNOTATIONS: u64 = 0x72;
pub const PROPERTIES: u64 = 0x73;
pub const APPLICATION_PROPERTIES: u64 = 0x74;
pub const DATA: u64 = 0x75;
pub const SEQUENCE: u64 = 0x76;
pub const VALUE: u64 = 0x77;
pub const FOOTER: u64 = 0x78;

const NAMES: [(&str, u64); 9] = [
    ("amqp:header:list", HEADER),
    ("amqp:delivery-annotations:map", DELIVERY_ANNOTATIONS),
    ("amqp:message-annotations:map", MESSAGE_ANNOTATIONS),
    ("amqp:properties:list", PROPERTIES),
    ("amqp:application-properties:map", APPLICATION_PROPERTIES),
    ("amqp:data:binary", DATA),
    ("amqp:amqp-sequence:list", SEQUENCE),
    ("amqp:amqp-value:*", VALUE),
    ("amqp:footer:map", FOOTER),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the message is not valid AMQP 1.0: {0}")]
pub struct ContentError(#[from] DecodeError);

pub struct Section<'a> {
    pub code: u64,
    pub value: Item<'a>,
    /// Where it lies in the message, with its descriptor.
    pub range: Range<usize>,
}

impl<'a> Section<'a> {
    /// The keys and values of a section that is a map. Some clients send null for an empty one.
    pub fn entries(&self) -> Result<Decoder<'a>, DecodeError> {
        if self.value.is_null() { Ok(Decoder::new(&[])) } else { self.value.map() }
    }
}

/// Yields sections as long as they are in the order that AMQP prescribes.
pub struct Sections<'a> {
    decoder: Decoder<'a>,
    length: usize,
    previous: u64,
}

impl<'a> Sections<'a> {
    pub fn of(message: &'a [u8]) -> Self {
        Self { decoder: Decoder::new(message), length: message.len(), previous: 0 }
    }

    /// The first section with this code, unless the message is malformed before it.
    pub fn get(self, code: u64) -> Option<Section<'a>> {
        self.map_while(Result::ok).find(|section| section.code >= code).filter(|section| section.code == code)
    }

    #[inline(always)]
    fn read(&mut self) -> Result<Section<'a>, DecodeError> {
        let start = self.length - self.decoder.rest().len();
        let (descriptor, value) = self.decoder.described()?;
        let code = descriptor.code(&NAMES).filter(|code| (HEADER..=FOOTER).contains(code));
        let code = code.ok_or(DecodeError::Invalid("a section is of an unknown kind"))?;
        let in_order = match std::mem::replace(&mut self.previous, code) {
            previous @ (DATA | SEQUENCE) => code == previous || code == FOOTER,
            previous => code > previous,
        };
        if !in_order {
            return Err(DecodeError::Invalid("a section is repeated or out of order"));
        }
        Ok(Section { code, value, range: start..self.length - self.decoder.rest().len() })
    }
}

impl<'a> Iterator for Sections<'a> {
    type Item = Result<Section<'a>, DecodeError>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.decoder.is_empty() {
            return None;
        }
        Some(self.read().inspect_err(|_| self.decoder = Decoder::new(&[])))
    }
}
