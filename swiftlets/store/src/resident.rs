//! An index entry as memory holds it. Unlike the stored `Entry`, it takes one allocation.

use apus_message::Envelope;
use smallvec::SmallVec;

use crate::records::{Entry, Extent, blob_bytes};

/// Nearly every blob has one.
pub(crate) type Extents = SmallVec<[Extent; 1]>;

#[derive(Clone)]
pub(crate) struct Resident {
    pub number: u64,
    pub body: Extents,
    pub envelope: Envelope,
    pub failures: u32,
    pub enqueued_at: u64,
}

impl Resident {
    pub fn size(&self) -> u64 {
        blob_bytes(&self.body)
    }
}

impl From<Entry> for Resident {
    fn from(entry: Entry) -> Self {
        let Entry { number, failures, enqueued_at, .. } = entry;
        Self { number, body: entry.body[..].into(), envelope: entry.envelope(), failures, enqueued_at }
    }
}

impl From<&Resident> for Entry {
    fn from(resident: &Resident) -> Self {
        let &Resident { number, ref body, ref envelope, failures, enqueued_at } = resident;
        Self {
            number,
            body: body.to_vec(),
            persistent: envelope.persistent,
            priority: envelope.priority.into(),
            expires_at: envelope.expires_at.map(|expiry| expiry.0),
            delivery_count: envelope.delivery_count,
            topic: envelope.topic.as_deref().map(Into::into),
            failures,
            bridged: envelope.bridged,
            enqueued_at,
            followers: Vec::new(),
        }
    }
}
