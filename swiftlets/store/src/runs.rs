//! Messages that follow each other in one queue, in number and in the log, and are otherwise alike. A busy producer's
//! are, and most of them are consumed before anything asks about them one by one.

use std::collections::VecDeque;

use apus_message::Envelope;

use crate::plausible::may_lead;
use crate::records::{Enqueue, Entry, Extent, Group, Operation, OperationKind};
use crate::resident::{Extents, Resident};

/// One of `Entry::followers`.
#[derive(Clone, Copy)]
pub(crate) struct Follower(pub u64);

impl Follower {
    fn of(body: Extent) -> Self {
        Self(u64::from(body.crc) << 32 | u64::from(body.length))
    }

    pub fn length(self) -> u32 {
        self.0 as u32
    }

    fn after(self, before: Extent) -> Extent {
        let offset = before.offset + before.length;
        Extent { segment: before.segment, offset, length: self.length(), crc: (self.0 >> 32) as u32 }
    }
}

#[derive(Clone)]
pub(crate) struct Run {
    /// It has one extent if it has followers.
    pub first: Resident,
    pub followers: VecDeque<Follower>,
    /// Where the last body ends.
    end: u32,
}

impl Run {
    pub fn of(first: Resident) -> Self {
        let end = first.body.last().map_or(0, |extent| extent.offset + extent.length);
        Self { first, followers: VecDeque::new(), end }
    }

    /// The entry has to be plausible.
    pub fn stored_as(mut entry: Entry) -> Self {
        let followers: VecDeque<_> = std::mem::take(&mut entry.followers).into_iter().map(Follower).collect();
        let first = Self::of(entry.into());
        Self { end: first.end + followers.iter().map(|it| it.length()).sum::<u32>(), followers, ..first }
    }

    pub fn to_stored(&self) -> Entry {
        Entry {
            followers: self.followers.iter().map(|follower| follower.0).collect(),
            ..(&self.first).into()
        }
    }

    pub fn messages(&self) -> usize {
        1 + self.followers.len()
    }

    pub fn last(&self) -> u64 {
        self.first.number + self.followers.len() as u64
    }

    pub fn last_body(&self) -> Extents {
        let after = |before: Extent| self.followers.iter().fold(before, |before, next| next.after(before));
        self.first.body.iter().copied().map(after).collect()
    }

    /// Adds a message if it fits on, and says whether it does.
    #[inline]
    pub fn extend(&mut self, number: u64, body: Extent, envelope: &Envelope, enqueued_at: u64) -> bool {
        let fits = may_lead(self.messages(), &self.first.body, envelope.topic.as_deref())
            && (self.last() + 1, self.first.body[0].segment, self.end) == (number, body.segment, body.offset)
            && (&self.first.envelope, self.first.enqueued_at) == (envelope, enqueued_at);
        if fits {
            self.push(body);
        }
        fits
    }

    #[inline]
    fn push(&mut self, body: Extent) {
        if self.followers.len() == self.followers.capacity() {
            // Each allocation costs as much as dozens of messages.
            self.followers.reserve(7 * self.followers.len());
        }
        self.followers.push_back(Follower::of(body));
        self.end += body.length;
    }

    /// At least one has to stay. Returns the size of those that go.
    fn drop_first(&mut self, messages: usize) -> u64 {
        let Some(body) = self.first.body.first_mut() else { return 0 };
        let start = body.offset;
        *body = self.followers.drain(..messages).fold(*body, |before, next| next.after(before));
        self.first.number += messages as u64;
        (body.offset - start).into()
    }

    /// Keeps so many, which is at least one, and returns the others if there are any.
    pub fn split_off(&mut self, messages: usize) -> Option<Self> {
        if messages >= self.messages() {
            return None;
        }
        let mut rest = self.clone();
        rest.drop_first(messages);
        self.followers.truncate(messages - 1);
        self.end = rest.first.body[0].offset;
        Some(rest)
    }

    /// All bodies together. Their checksums are of no use.
    pub fn stretches(&self) -> impl Iterator<Item = Extent> {
        let whole = |&extent: &Extent| match self.followers.is_empty() {
            true => extent,
            false => Extent { length: self.end - extent.offset, ..extent },
        };
        self.first.body.iter().map(whole)
    }

    pub fn entries(&self) -> impl Iterator<Item = Resident> {
        let mut followers = self.followers.iter();
        std::iter::successors(Some(self.first.clone()), move |before| {
            let body = [followers.next()?.after(before.body[0])].into();
            Some(Resident { number: before.number + 1, body, envelope: before.envelope.clone(), ..*before })
        })
    }
}

pub(crate) fn unfolded<'a>(runs: impl Iterator<Item = &'a Run> + Clone) -> Vec<Entry> {
    let mut entries = Vec::with_capacity(runs.clone().map(Run::messages).sum());
    runs.flat_map(Run::entries).for_each(|entry| entries.push((&entry).into()));
    entries
}

impl Group {
    /// The same changes, with an `Enqueue` for each message.
    pub fn unfolded(self) -> Self {
        let mut operations = Vec::new();
        for operation in self.operations {
            let Some(OperationKind::Enqueue(Enqueue { entry, shelves })) = operation.kind else {
                operations.push(operation);
                continue;
            };
            let enqueue = |entry: Resident| Enqueue { entry: (&entry).into(), shelves: shelves.clone() };
            let operation = |entry| Operation { kind: Some(OperationKind::Enqueue(enqueue(entry))) };
            operations.extend(Run::stored_as(entry).entries().map(operation));
        }
        Self { operations, ..self }
    }
}

/// An index page that shares no entry with another.
pub(crate) struct Runs {
    runs: VecDeque<Run>,
    messages: usize,
}

impl Runs {
    pub fn of(runs: Vec<Run>) -> Box<Self> {
        Box::new(Self { messages: runs.iter().map(Run::messages).sum(), runs: runs.into() })
    }

    pub fn messages(&self) -> usize {
        self.messages
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Run> + Clone {
        self.runs.iter()
    }

    pub fn push(&mut self, run: Run) {
        self.messages += run.messages();
        self.runs.push_back(run);
    }

    /// Removes the first message for as long as it is the first of `numbers`. Returns how many, and their size.
    pub fn remove_in_order(&mut self, numbers: &[u64]) -> (usize, u64) {
        let (before, mut bytes) = (self.messages, 0);
        while let Some(run) = self.runs.front_mut() {
            let pairs = numbers[before - self.messages..].iter().zip(run.first.number..=run.last());
            let count = pairs.take_while(|(number, next)| *number == next).count();
            self.messages -= count;
            if count < run.messages() {
                bytes += run.drop_first(count);
                break;
            }
            bytes += run.stretches().map(|stretch| u64::from(stretch.length)).sum::<u64>();
            self.runs.pop_front();
        }
        (before - self.messages, bytes)
    }
}
