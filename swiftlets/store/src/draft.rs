//! The group that a round is about to write: its record, and what it will do to the index.
//!
//! Enqueues and removals are encoded here, in one pass. prost measures a value again for each level that it is nested
//! in, and a message's entry lies four deep.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use apus_message::Envelope;
use prost::encoding::{WireType, uint64};

use crate::disk::Disk;
use crate::error::Result;
use crate::index::Index;
use crate::records::{OperationKind, Remove};
use crate::resident::{Extents, Resident};
use crate::runs::{Follower, Run};

/// What a record typically takes for each.
const POSITION_BYTES: usize = 16;
const STEP_BYTES: usize = 64;

enum Step {
    /// With its one shelf.
    Own(Run, u64),
    /// With its part of `Draft::shelves`.
    Shared(Arc<Resident>, Range<usize>),
    Other(OperationKind),
}

pub(crate) struct Draft {
    position: u64,
    positions: usize,
    steps: Vec<Step>,
    shelves: Vec<u64>,
}

impl Draft {
    pub fn new(position: u64, positions: usize) -> Self {
        Self { position, positions, steps: Vec::new(), shelves: Vec::new() }
    }

    /// The run that the last message began or joined, if it is this shelf's.
    #[inline]
    pub fn open_run(&mut self, shelf: u64) -> Option<&mut Run> {
        match self.steps.last_mut()? {
            Step::Own(run, own) if *own == shelf => Some(run),
            _ => None,
        }
    }

    pub fn enqueue(&mut self, entry: Resident, shelves: impl Iterator<Item = u64>) {
        let start = self.shelves.len();
        self.shelves.extend(shelves);
        self.steps.push(match self.shelves.len() - start {
            1 => Step::Own(Run::of(entry), self.shelves.remove(start)),
            _ => Step::Shared(Arc::new(entry), start..self.shelves.len()),
        });
    }

    pub fn add(&mut self, kind: OperationKind) {
        self.steps.push(Step::Other(kind));
    }

    /// That of the last message.
    pub fn last_body(&self) -> Option<Extents> {
        self.steps.iter().rev().find_map(|step| match step {
            Step::Own(run, _) => Some(run.last_body()),
            Step::Shared(entry, _) => Some(entry.body.clone()),
            Step::Other(_) => None,
        })
    }

    /// The bytes of `Record::Group`.
    pub fn to_record(&self) -> Vec<u8> {
        let mut record = Vec::with_capacity(self.positions * POSITION_BYTES + self.steps.len() * STEP_BYTES);
        nest(1, &mut record, |out| {
            uint64::encode(1, &self.position, out);
            for step in &self.steps {
                nest(2, out, |out| match step {
                    Step::Own(run, shelf) => encode_enqueue(&run.first, &[*shelf], &run.followers, out),
                    Step::Shared(entry, at) => {
                        encode_enqueue(entry, &self.shelves[at.clone()], &[].into(), out)
                    }
                    Step::Other(OperationKind::Remove(remove)) => encode_remove(remove, out),
                    Step::Other(kind) => kind.encode(out),
                });
            }
        });
        record
    }

    pub fn apply(self, index: &mut Index, disk: &dyn Disk) -> Result<()> {
        for step in self.steps {
            match step {
                Step::Own(run, shelf) => index.enqueue_run(run, shelf, disk)?,
                Step::Shared(entry, at) => index.enqueue(entry, &self.shelves[at], disk)?,
                Step::Other(kind) => index.perform(kind, disk)?,
            }
        }
        index.position = self.position;
        Ok(())
    }
}

fn encode_enqueue(entry: &Resident, shelves: &[u64], followers: &VecDeque<Follower>, out: &mut Vec<u8>) {
    nest(1, out, |out| {
        nest(1, out, |out| {
            encode_entry(entry, out);
            if !followers.is_empty() {
                nest(11, out, |out| {
                    followers.iter().for_each(|follower| out.extend(follower.0.to_le_bytes()))
                });
            }
        });
        nest(2, out, |out| shelves.iter().for_each(|&shelf| varint(shelf, out)));
    });
}

fn encode_remove(Remove { shelf, numbers }: &Remove, out: &mut Vec<u8>) {
    nest(2, out, |out| {
        unless_zero(1, *shelf, out);
        if !numbers.is_empty() {
            nest(2, out, |out| numbers.iter().for_each(|&number| varint(number, out)));
        }
    });
}

#[inline]
fn encode_entry(entry: &Resident, out: &mut Vec<u8>) {
    // Without `..`, so that a new field cannot be forgotten.
    let &Resident { number, ref body, ref envelope, failures, enqueued_at } = entry;
    let &Envelope { persistent, priority, expires_at, delivery_count, ref topic, bridged } = envelope;
    unless_zero(1, number, out);
    for extent in body {
        nest(2, out, |out| {
            unless_zero(1, extent.segment, out);
            unless_zero(2, extent.offset.into(), out);
            unless_zero(3, extent.length.into(), out);
            if extent.crc != 0 {
                let [a, b, c, d] = extent.crc.to_le_bytes();
                out.extend_from_slice(&[key(4, WireType::ThirtyTwoBit), a, b, c, d]);
            }
        });
    }
    unless_zero(3, persistent.into(), out);
    unless_zero(4, priority.into(), out);
    expires_at.iter().for_each(|expiry| uint64::encode(5, &expiry.0, out));
    unless_zero(6, delivery_count.into(), out);
    topic.iter().for_each(|topic| nest(7, out, |out| out.extend_from_slice(topic.as_bytes())));
    unless_zero(8, failures.into(), out);
    unless_zero(9, bridged.into(), out);
    unless_zero(10, enqueued_at, out);
}

/// For tags below 16.
fn key(tag: u8, wire_type: WireType) -> u8 {
    tag << 3 | wire_type as u8
}

#[inline(always)]
fn unless_zero(tag: u8, value: u64, out: &mut Vec<u8>) {
    if value != 0 {
        out.push(key(tag, WireType::Varint));
        varint(value, out);
    }
}

/// Grows `out` once, where prost does for each byte.
#[inline(always)]
fn varint(value: u64, out: &mut Vec<u8>) {
    let last = (value | 1).ilog2() / 7;
    out.extend((0..last + 1).map(|place| (value >> (7 * place)) as u8 & 0x7f | u8::from(place < last) << 7));
}

#[inline(always)]
fn nest(tag: u8, out: &mut Vec<u8>, content: impl FnOnce(&mut Vec<u8>)) {
    out.extend_from_slice(&[key(tag, WireType::LengthDelimited), 0]);
    let start = out.len();
    content(out);
    match out.len() - start {
        length @ ..0x80 => out[start - 1] = length as u8,
        length => {
            let mut bytes = Vec::new();
            varint(length as u64, &mut bytes);
            out.splice(start - 1..start, bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::records::{Enqueue, Entry, Extent, Group, Operation, Record};

    #[test]
    fn it_writes_what_prost_does_for_every_field_and_length() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut number = || random.u64(..).checked_shr(random.u32(..70)).unwrap_or(0);
        for count in 1..400 {
            let mut extent = || Extent {
                segment: number(),
                offset: number() as u32,
                length: number() as u32,
                crc: number() as u32,
            };
            let entry = Entry {
                body: (0..count / 40).map(|_| extent()).collect(),
                number: number(),
                persistent: number() % 2 == 0,
                priority: number() as u32 % 256,
                expires_at: (count % 3 == 0).then(&mut number),
                delivery_count: number() as u32,
                topic: (count % 2 == 0).then(|| "é".repeat(count / 4)),
                failures: number() as u32,
                bridged: number() % 2 == 0,
                enqueued_at: number(),
                followers: Vec::new(),
            };
            assert_eq!(Entry::from(&Resident::from(entry.clone())), entry);
            let shelves: Vec<_> = (0..count).map(|_| number()).collect();
            let remove = OperationKind::Remove(Remove { shelf: number(), numbers: shelves[1..].into() });
            let mut draft = Draft::new(10, 2);
            draft.enqueue(entry.clone().into(), shelves.iter().copied());
            draft.add(remove.clone());

            let kinds = [OperationKind::Enqueue(Enqueue { entry, shelves }), remove];
            let operations = kinds.map(|kind| Operation { kind: Some(kind) }).into();
            let record = Record::Group(Group { position: 10, operations });
            assert_eq!(draft.to_record(), record.to_bytes(), "with {count}");
        }
    }
}
