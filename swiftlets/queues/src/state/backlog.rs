//! The messages of a queue that wait for a consumer, in number order, in three stretches:
//! the head in memory, then a gap that is on disk only, then the newest in memory again.
//! The tail is what lets a consumer that has fallen behind catch up with a running producer.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use apus_kernel::services::Position;
use apus_message::Message;

/// What a message costs in memory beside its body.
const OVERHEAD_BYTES: u64 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    Memory,
    /// On disk to spare memory, and gone after a restart.
    Spilled,
    Durable,
}

#[derive(Debug)]
pub(crate) struct Slot {
    pub number: Position,
    pub size: u64,
    pub delivery_count: u32,
    pub storage: Storage,
    /// Absent if it has to be read from disk before it is delivered.
    pub message: Option<Message>,
}

pub(crate) fn cost(size: u64) -> u64 {
    size + OVERHEAD_BYTES
}

impl Slot {
    pub fn memory(&self) -> u64 {
        if self.message.is_some() { cost(self.size) } else { 0 }
    }

    /// Hands the message out, keeping it only if the disk could not give it back.
    pub fn unload(&mut self) -> Option<Message> {
        if self.storage == Storage::Memory { self.message.clone() } else { self.message.take() }
    }
}

/// A read that the backlog needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Load {
    /// The bodies of messages that have come back to the head.
    Bodies(RangeInclusive<Position>),
    Gap(RangeInclusive<Position>),
}

impl Load {
    pub fn numbers(&self) -> RangeInclusive<Position> {
        let (Load::Bodies(numbers) | Load::Gap(numbers)) = self;
        numbers.clone()
    }
}

pub(crate) struct Backlog {
    /// The most memory for the head, and again for the tail.
    pub window: u64,
    head: VecDeque<Slot>,
    head_memory: u64,
    gap: Option<RangeInclusive<Position>>,
    /// Empty unless there is a gap. All of it is on disk too, so that it can join the gap.
    tail: VecDeque<Slot>,
    tail_memory: u64,
}

impl Backlog {
    pub fn new(window: u64, on_disk: Option<RangeInclusive<Position>>) -> Self {
        Self {
            window,
            head: VecDeque::new(),
            head_memory: 0,
            gap: on_disk,
            tail: VecDeque::new(),
            tail_memory: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.head.is_empty() && self.gap.is_none()
    }

    pub fn oldest(&self) -> Option<Position> {
        self.head.front().map(|slot| slot.number).or(self.gap.as_ref().map(|gap| *gap.start()))
    }

    /// The number of the message `distance` places from the front, or of the last in the head.
    pub fn number_ahead(&self, distance: usize) -> Option<Position> {
        self.head.get(distance).or(self.head.back()).map(|slot| slot.number)
    }

    /// Whether a new message would join the head after `more` bytes of others have.
    pub fn has_room_in_head(&self, more: u64) -> bool {
        self.gap.is_none() && self.head_memory + more < self.window
    }

    /// Appends a message. Unless it is `wanted` soon, the disk alone keeps it.
    pub fn push(&mut self, slot: Slot, wanted: bool) {
        if slot.storage == Storage::Memory || (wanted && self.has_room_in_head(0)) {
            self.head_memory += slot.memory();
            return self.head.push_back(slot);
        }
        self.tail_memory += slot.memory();
        self.tail.push_back(slot);
        if !wanted || self.gap.is_none() || self.tail_memory > self.window {
            self.forget_tail();
        }
    }

    fn forget_tail(&mut self) {
        if let (Some(first), Some(last)) = (self.tail.front(), self.tail.back()) {
            self.gap = Some(self.gap.as_ref().map_or(first.number, |gap| *gap.start())..=last.number);
        }
        self.tail.clear();
        self.tail_memory = 0;
    }

    /// Frees the memory of all that the disk can give back.
    pub fn unload(&mut self) {
        self.forget_tail();
        self.tail.shrink_to_fit();
        self.head.iter_mut().for_each(|slot| drop(slot.unload()));
        self.head.shrink_to_fit();
        self.head_memory = self.head.iter().map(Slot::memory).sum();
    }

    /// The front message, if it is in memory.
    pub fn pop(&mut self) -> Option<Slot> {
        let slot = self.head.pop_front_if(|slot| slot.message.is_some())?;
        self.head_memory -= slot.memory();
        Some(slot)
    }

    /// Returns a popped message to its place.
    pub fn put_back(&mut self, slot: Slot) {
        self.head_memory += slot.memory();
        self.head.insert(self.head.partition_point(|other| other.number < slot.number), slot);
    }

    pub fn next_load(&self) -> Option<Load> {
        const MAX_RUN: usize = 1024;
        match self.head.iter().take(MAX_RUN).take_while(|slot| slot.message.is_none()).last() {
            Some(last) => Some(Load::Bodies(self.head[0].number..=last.number)),
            None => self.gap.clone().filter(|_| self.head_memory < self.window / 2).map(Load::Gap),
        }
    }

    /// Takes in a read that covered `load` up to `through`. What it did not bring is unreadable, and
    /// is passed over so that it delays only itself.
    pub fn loaded(&mut self, load: &Load, through: Position, slots: Vec<Slot>) {
        match load {
            Load::Bodies(numbers) => {
                for loaded in slots {
                    if let Ok(at) = self.head.binary_search_by_key(&loaded.number, |slot| slot.number) {
                        self.head_memory += loaded.memory() - self.head[at].memory();
                        self.head[at].message = loaded.message;
                    }
                }
                let covered = *numbers.start()..=through;
                while let Some(at) = self.first_unloaded(&covered) {
                    self.head.remove(at);
                }
            }
            Load::Gap(_) => {
                self.head_memory += slots.iter().map(Slot::memory).sum::<u64>();
                self.head.extend(slots);
                let rest = self.gap.take().map(|gap| Position(through.0 + 1)..=*gap.end());
                self.gap = rest.filter(|rest| !rest.is_empty());
                if self.gap.is_none() {
                    self.head_memory += std::mem::take(&mut self.tail_memory);
                    self.head.append(&mut self.tail);
                }
            }
        }
    }

    fn first_unloaded(&self, numbers: &RangeInclusive<Position>) -> Option<usize> {
        let mut candidates = self.head.iter().take_while(|slot| slot.number <= *numbers.end());
        candidates.position(|slot| slot.message.is_none() && numbers.contains(&slot.number))
    }
}
