//! What a queue needs to know of every message beyond its envelope, read in place.

use apus_amqp::codec::{Decoder, Item};

use crate::properties::decode_time;
use crate::section::{DATA, MESSAGE_ANNOTATIONS, PROPERTIES, Section, Sections};
use crate::{Message, Timestamp};

const UUID_FORMAT_CODE: u8 = 0x98;
const FIELDS_BETWEEN_ID_AND_GROUP: usize = 9;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Handling<'a> {
    /// The bytes of a string, uuid or binary id. Numeric and empty ids are left out: clients count
    /// from zero again when they restart, so such ids cannot tell a duplicate.
    pub message_id: Option<&'a [u8]>,
    /// The group id, unless it is empty.
    pub group: Option<&'a str>,
    /// The time before which the producer does not want it delivered.
    pub deliver_at: Option<Timestamp>,
}

impl Message {
    /// The bytes before the body: annotations, properties and application properties.
    pub fn header_size(&self) -> u64 {
        let headers =
            Sections::of(&self.sections).map_while(Result::ok).take_while(|section| section.code < DATA);
        headers.last().map_or(0, |section| section.range.end as u64)
    }

    /// Allocates nothing and reads no further than the properties. What is malformed counts as absent.
    pub fn handling(&self) -> Handling<'_> {
        let mut handling = Handling::default();
        for section in Sections::of(&self.sections).map_while(Result::ok) {
            match section.code {
                MESSAGE_ANNOTATIONS => handling.deliver_at = delivery_time(&section),
                PROPERTIES => {
                    let Ok(mut fields) = section.value.list() else { break };
                    let Ok(id) = fields.encoded_item() else { break };
                    handling.message_id = id_bytes(id).filter(|id| !id.is_empty());
                    handling.group = group(fields).filter(|group| !group.is_empty());
                    break;
                }
                code if code > PROPERTIES => break,
                _ => {}
            }
        }
        handling
    }
}

fn delivery_time(annotations: &Section<'_>) -> Option<Timestamp> {
    let mut entries = annotations.entries().ok()?;
    loop {
        let (key, value) = (entries.item().ok()?, entries.item().ok()?);
        if key.is_str("x-opt-delivery-time") {
            return decode_time(value).ok()?;
        }
    }
}

fn id_bytes(encoded: &[u8]) -> Option<&[u8]> {
    if let [UUID_FORMAT_CODE, uuid @ ..] = encoded {
        return Some(uuid);
    }
    let id = Decoder::new(encoded).item().ok()?;
    id.str().map(str::as_bytes).or_else(|_| id.binary()).ok()
}

fn group(mut after_id: Decoder<'_>) -> Option<&str> {
    after_id.skip(FIELDS_BETWEEN_ID_AND_GROUP).and_then(|()| after_id.field(Item::str)).ok()?
}
