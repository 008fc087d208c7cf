//! Converts between a message and the payload of an AMQP transfer.

use std::borrow::Cow;
use std::time::Duration;

use apus_amqp::codec::{self, DecodeError, Decoder, Item};
use bytes::Bytes;

use crate::properties::{EXPIRY_FIELD, TO_FIELD, decode_time};
use crate::section::{
    DATA, DELIVERY_ANNOTATIONS, HEADER, MESSAGE_ANNOTATIONS, PROPERTIES, SEQUENCE, Sections, VALUE,
};
use crate::{ContentError, Envelope, Kind, Message, Timestamp};

impl Message {
    /// Checks the structure of a producer's message, but not the inside of its body. The header goes into
    /// the envelope, and the earlier of `ttl` and `absolute-expiry-time` becomes the expiry. A header
    /// that was written for a delivery shows that the client is sending the message on: that gives a
    /// delivery count of one.
    ///
    /// An owned payload is kept rather than copied.
    pub fn from_payload(payload: Cow<'_, [u8]>, now: Timestamp) -> Result<Message, ContentError> {
        let (envelope, start) = read_envelope(&payload, now)?;
        let sections = match payload {
            // Large delivery annotations would stay allocated without counting towards the size.
            Cow::Owned(payload) if start < payload.len() / 64 => {
                Bytes::from(payload.into_boxed_slice()).slice(start..)
            }
            payload => Bytes::copy_from_slice(&payload[start..]),
        };
        Ok(Message { envelope, sections })
    }

    /// Like `from_payload`, but the message is a slice of `slab`.
    ///
    /// # Panics
    /// If `payload` is no part of `slab`.
    #[inline]
    pub fn from_slab(slab: &Bytes, payload: &[u8], now: Timestamp) -> Result<Message, ContentError> {
        let (envelope, start) = read_envelope(payload, now)?;
        Ok(Message { envelope, sections: slab.slice_ref(&payload[start..]) })
    }

    /// Appends the header that goes before `sections` when the message is delivered.
    pub fn write_header(&self, now: Timestamp, out: &mut Vec<u8>) {
        let Envelope { persistent, priority, expires_at, delivery_count, .. } = self.envelope;
        // Clients take a `ttl` of zero for none.
        let ttl = expires_at.and_then(|expiry| u32::try_from(expiry.0.saturating_sub(now.0).max(1)).ok());
        codec::list(codec::described(out, HEADER))
            .flag(persistent)
            .optional((priority != Envelope::DEFAULT_PRIORITY).then_some(priority))
            .optional(ttl)
            .flag(delivery_count == 0)
            .optional((delivery_count > 0).then_some(delivery_count))
            .finish();
    }

    /// The `to` property, read without decoding the rest.
    pub fn to(&self) -> Option<&str> {
        let mut fields = Sections::of(&self.sections).get(PROPERTIES)?.value.list().ok()?;
        fields.skip(TO_FIELD).and_then(|()| fields.field(Item::str)).ok()?
    }

    /// The kind of destination that `to` names, if a JMS client has said so.
    pub fn to_kind(&self) -> Option<Kind> {
        match self.annotation("x-opt-jms-dest")?.signed().ok()? {
            0 | 2 => Some(Kind::Queue),
            1 | 3 => Some(Kind::Topic),
            _ => None,
        }
    }

    fn annotation(&self, name: &str) -> Option<Item<'_>> {
        let mut entries = Sections::of(&self.sections).get(MESSAGE_ANNOTATIONS)?.entries().ok()?;
        loop {
            let (key, value) = (entries.item().ok()?, entries.item().ok()?);
            if key.is_str(name) {
                return Some(value);
            }
        }
    }
}

/// Also returns where the sections start that are kept.
#[inline(always)]
fn read_envelope(payload: &[u8], now: Timestamp) -> Result<(Envelope, usize), DecodeError> {
    let mut envelope = Envelope::non_persistent();
    let mut start = 0;
    for section in Sections::of(payload) {
        let section = section?;
        match section.code {
            HEADER => {
                let mut fields = section.value.list()?;
                envelope.persistent = fields.flag()?;
                envelope.priority = fields.field(Item::unsigned)?.unwrap_or(Envelope::DEFAULT_PRIORITY);
                let ttl = fields.field(Item::unsigned)?.filter(|&millis| millis > 0);
                envelope.expires_at = ttl.map(|millis| now.after(Duration::from_millis(millis)));
                let (first_acquirer, count) = (fields.flag()?, fields.field(Item::unsigned)?);
                envelope.delivery_count =
                    (first_acquirer || count.is_some_and(|count: u32| count > 0)).into();
            }
            PROPERTIES => {
                let mut fields = section.value.list()?;
                fields.skip(EXPIRY_FIELD)?;
                let absolute = fields.field(decode_time)?.flatten();
                envelope.expires_at = envelope.expires_at.into_iter().chain(absolute).min();
                count_items(fields)?;
            }
            DATA => _ = section.value.binary()?,
            SEQUENCE => _ = section.value.list()?,
            VALUE => {}
            _ if count_items(section.entries()?)?.is_multiple_of(2) => {}
            _ => return Err(DecodeError::Invalid("a map has a key without a value")),
        }
        if section.code <= DELIVERY_ANNOTATIONS {
            start = section.range.end;
        }
    }
    Ok((envelope, start))
}

fn count_items(mut items: Decoder<'_>) -> Result<usize, DecodeError> {
    let mut count = 0;
    while !items.is_empty() {
        items.item()?;
        count += 1;
    }
    Ok(count)
}
