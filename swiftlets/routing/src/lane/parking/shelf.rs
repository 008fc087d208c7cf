//! A parked lane on disk: a record, and in the journal its batches with their labels. The labels are kept
//! apart, so that a start need not read the batches.

use apus_kernel::BoxError;
use apus_kernel::services::{Change, Commit, Placement, Position, QueueId, Read, ReadError, Store};
use apus_message::{Envelope, Message};
use apus_proto::route::{Batch, Mark};
use prost::Message as _;

use super::Key;
use super::lane::Label;

pub(in crate::lane) const RECORDS: &str = "routing/parked/";
/// Far above the ids that the queue manager gives out.
pub(in crate::lane) const FIRST_QUEUE: u64 = 1 << 56;
/// The two priorities of a shelf's queue. A label's number is that of its batch and one.
const BATCHES: u8 = 0;
const LABELS: u8 = 1;
const READ_BYTES: u64 = 512 << 10;

#[derive(Clone, PartialEq, prost::Message)]
pub(super) struct Record {
    #[prost(uint64, tag = 1)]
    pub shelf: u64,
    #[prost(string, repeated, tag = 2)]
    pub passed: Vec<String>,
    #[prost(message, repeated, tag = 3)]
    pub acknowledged: Vec<Mark>,
    #[prost(message, repeated, tag = 4)]
    pub beyond: Vec<Mark>,
}

impl Record {
    pub fn all(store: &dyn Store) -> Result<Vec<(Key, Self)>, BoxError> {
        let parse = |(key, value): (String, bytes::Bytes)| {
            let mut names = key.splitn(3, '/');
            let mut name = || names.next().ok_or("a parked lane's key lacks a name");
            let (target, origin, queue) = (name()?.parse()?, name()?.parse()?, name()?.into());
            Ok((Key { target, origin, queue }, Self::decode(value)?))
        };
        store.records(RECORDS).into_iter().map(parse).collect()
    }

    pub fn change(Key { target, origin, queue }: &Key, record: Option<&Self>) -> Change {
        let key = format!("{RECORDS}{target}/{origin}/{queue}");
        match record {
            Some(record) => Change::Put { key, value: record.encode_to_vec().into() },
            None => Change::Delete { key },
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Shelf(pub u64);

impl Shelf {
    fn placement(self, priority: u8) -> Placement {
        Placement { queue: QueueId(FIRST_QUEUE + self.0), priority, durable: true }
    }

    /// Ends `commit` with the batch, and returns its number and the position to await.
    pub fn put(
        self,
        store: &dyn Store,
        mut commit: Commit,
        batch: &Batch,
        label: Label,
    ) -> (Position, Position) {
        commit.extend([(BATCHES, batch.encode_to_vec()), (LABELS, label.encode_to_vec())].map(
            |(priority, bytes)| Change::Enqueue {
                burst: Message { envelope: Envelope::persistent(), sections: bytes.into() }.into(),
                staged: None,
                placements: [self.placement(priority)].into(),
                at: Default::default(),
            },
        ));
        let last = store.commit(commit);
        (Position(last.0 - 1), last)
    }

    pub fn remove(self, numbers: Vec<Position>) -> [Change; 2] {
        let labels = numbers.iter().map(|number| Position(number.0 + 1)).collect();
        [(BATCHES, numbers), (LABELS, labels)]
            .map(|(priority, numbers)| Change::Remove { from: self.placement(priority), numbers })
    }

    pub fn clear(self) -> Change {
        Change::Clear(self.placement(BATCHES).queue)
    }

    /// Blocks on the disk. What is damaged comes as `None`.
    fn read<T: prost::Message + Default>(
        self,
        store: &dyn Store,
        priority: u8,
        from: Position,
    ) -> Result<Vec<(Position, Option<T>)>, ReadError> {
        let (queue, numbers) = (self.placement(priority).queue, from..=Position(u64::MAX));
        let stored =
            store.read(&Read { queue, priority, numbers, max_bytes: READ_BYTES, expired_by: None })?;
        let decode = |message: Message| T::decode(message.sections).ok();
        Ok(stored.into_iter().map(|stored| (stored.number, stored.message.ok().and_then(decode))).collect())
    }

    pub fn batches(self, store: &dyn Store, from: Position) -> Vec<(Position, Option<Batch>)> {
        self.read(store, BATCHES, from).unwrap_or_default()
    }

    /// Each with the number of its batch. `None` if any cannot be read.
    pub fn labels(self, store: &dyn Store) -> Option<Vec<(Position, Label)>> {
        let (mut labels, mut from) = (Vec::new(), Position(0));
        loop {
            let page = self.read(store, LABELS, from).ok()?;
            let Some((last, _)) = page.last() else { return Some(labels) };
            from = Position(last.0 + 1);
            for (number, label) in page {
                labels.push((Position(number.0 - 1), label?));
            }
        }
    }
}
