//! The records of the store format, as protocol buffers. Tags are never reused or renumbered.

use apus_kernel::services::{Placement, QueueId};
use apus_message::{Envelope, Timestamp};
use bytes::Bytes;
use prost::{Message, Oneof};

/// A run of bytes in one segment.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub(crate) struct Extent {
    #[prost(uint64, tag = 1)]
    pub segment: u64,
    #[prost(uint32, tag = 2)]
    pub offset: u32,
    #[prost(uint32, tag = 3)]
    pub length: u32,
    #[prost(fixed32, tag = 4)]
    pub crc: u32,
}

pub(crate) fn blob_bytes(extents: &[Extent]) -> u64 {
    extents.iter().map(|extent| u64::from(extent.length)).sum()
}

/// A message in a queue's index. The envelope is here, so that it is known without reading the body.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Entry {
    #[prost(uint64, tag = 1)]
    pub number: u64,
    #[prost(message, repeated, tag = 2)]
    pub body: Vec<Extent>,
    #[prost(bool, tag = 3)]
    pub persistent: bool,
    #[prost(uint32, tag = 4)]
    pub priority: u32,
    #[prost(uint64, optional, tag = 5)]
    pub expires_at: Option<u64>,
    #[prost(uint32, tag = 6)]
    pub delivery_count: u32,
    #[prost(string, optional, tag = 7)]
    pub topic: Option<String>,
    #[prost(uint32, tag = 8)]
    pub failures: u32,
    #[prost(bool, tag = 9)]
    pub bridged: bool,
    /// Zero in what earlier releases have written.
    #[prost(uint64, tag = 10)]
    pub enqueued_at: u64,
    /// Messages that are like this one, each with the next number and its body right behind the last. The low half of
    /// each is its body's length, and the high half the checksum.
    #[prost(fixed64, repeated, tag = 11)]
    pub followers: Vec<u64>,
}

impl Entry {
    pub fn envelope(&self) -> Envelope {
        Envelope {
            persistent: self.persistent,
            priority: self.priority as u8,
            expires_at: self.expires_at.map(Timestamp),
            delivery_count: self.delivery_count,
            topic: self.topic.as_deref().map(Into::into),
            bridged: self.bridged,
        }
    }

    /// The number of its last follower, or its own.
    pub fn last(&self) -> u64 {
        self.number.saturating_add(self.followers.len() as u64)
    }

    pub fn size(&self) -> u64 {
        blob_bytes(&self.body)
    }
}

/// A queue has two shelves for each priority, one of them durable, so that recovery can drop the
/// other whole.
pub(crate) fn shelf_id(placement: Placement) -> u64 {
    placement.queue.0 << 5 | u64::from(placement.priority) << 1 | u64::from(placement.durable)
}

pub(crate) fn shelves_of(queue: QueueId) -> std::ops::Range<u64> {
    queue.0 << 5..(queue.0 + 1) << 5
}

pub(crate) fn placement(shelf: u64) -> Placement {
    Placement { queue: QueueId(shelf >> 5), priority: (shelf >> 1 & 0xf) as u8, durable: shelf & 1 == 1 }
}

#[derive(Clone, PartialEq, Message)]
struct AnyRecord {
    #[prost(oneof = "Record", tags = "1, 2, 3")]
    record: Option<Record>,
}

impl Record {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.encode(&mut bytes);
        bytes
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        AnyRecord::decode(bytes).ok()?.record.filter(Self::is_plausible)
    }
}

#[derive(Clone, PartialEq, Oneof)]
pub(crate) enum Record {
    #[prost(message, tag = 1)]
    Group(Group),
    #[prost(message, tag = 2)]
    Checkpoint(Checkpoint),
    /// A record too large for a frame, written as a blob just before.
    #[prost(message, tag = 3)]
    Spilled(Spilled),
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Spilled {
    #[prost(message, repeated, tag = 1)]
    pub record: Vec<Extent>,
}

/// The commits that shared one sync.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Group {
    #[prost(uint64, tag = 1)]
    pub position: u64,
    #[prost(message, repeated, tag = 2)]
    pub operations: Vec<Operation>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Operation {
    #[prost(oneof = "OperationKind", tags = "1, 2, 3, 4, 5, 6")]
    pub kind: Option<OperationKind>,
}

#[derive(Clone, PartialEq, Oneof)]
pub(crate) enum OperationKind {
    #[prost(message, tag = 1)]
    Enqueue(Enqueue),
    #[prost(message, tag = 2)]
    Remove(Remove),
    #[prost(message, tag = 3)]
    SetDeliveryCount(SetDeliveryCount),
    /// Empties all shelves of a queue.
    #[prost(uint64, tag = 4)]
    Clear(u64),
    #[prost(message, tag = 5)]
    Put(Keyed),
    #[prost(string, tag = 6)]
    Delete(String),
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Enqueue {
    #[prost(message, required, tag = 1)]
    pub entry: Entry,
    #[prost(uint64, repeated, tag = 2)]
    pub shelves: Vec<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Remove {
    #[prost(uint64, tag = 1)]
    pub shelf: u64,
    #[prost(uint64, repeated, tag = 2)]
    pub numbers: Vec<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct SetDeliveryCount {
    #[prost(uint64, tag = 1)]
    pub shelf: u64,
    #[prost(uint64, tag = 2)]
    pub number: u64,
    #[prost(uint32, tag = 3)]
    pub count: u32,
    #[prost(uint32, tag = 4)]
    pub failures: u32,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Keyed {
    #[prost(string, tag = 1)]
    pub key: String,
    #[prost(bytes = "bytes", tag = 2)]
    pub value: Bytes,
}

/// The whole index: where its pages are, and the keyed records.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Checkpoint {
    #[prost(uint64, tag = 1)]
    pub position: u64,
    #[prost(message, repeated, tag = 2)]
    pub pages: Vec<SavedPage>,
    #[prost(message, repeated, tag = 3)]
    pub records: Vec<Keyed>,
}

/// All that is kept in memory of an index page that is on disk.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct SavedPage {
    #[prost(uint64, tag = 1)]
    pub shelf: u64,
    /// The numbers of its entries lie from `first` to `last`.
    #[prost(uint64, tag = 2)]
    pub first: u64,
    #[prost(uint64, tag = 3)]
    pub last: u64,
    #[prost(uint64, tag = 4)]
    pub messages: u64,
    /// A `PageEntries` blob.
    #[prost(message, repeated, tag = 5)]
    pub entries: Vec<Extent>,
    /// The bytes that its bodies take in each segment.
    #[prost(message, repeated, tag = 6)]
    pub bodies: Vec<Usage>,
    #[prost(uint64, optional, tag = 7)]
    pub earliest_expiry: Option<u64>,
    /// That of its first entry.
    #[prost(uint64, tag = 8)]
    pub enqueued_at: u64,
}

impl SavedPage {
    pub fn body_bytes(&self) -> u64 {
        self.bodies.iter().map(|usage| usage.bytes).sum()
    }
}

#[derive(Clone, Copy, PartialEq, Message)]
pub(crate) struct Usage {
    #[prost(uint64, tag = 1)]
    pub segment: u64,
    #[prost(uint64, tag = 2)]
    pub bytes: u64,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct PageEntries {
    #[prost(message, repeated, tag = 1)]
    pub entries: Vec<Entry>,
}
