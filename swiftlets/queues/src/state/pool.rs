//! The messages of a queue that memory knows of, and for each priority the stretch of numbers in
//! which there may be others, on disk only.

use std::ops::RangeInclusive;

use apus_amqp::AscendingMap;
use apus_kernel::services::Position;
use apus_message::{Handling, Message, Timestamp};

pub(crate) const PRIORITIES: usize = 10;
/// Group ids are hashed into this many, which bounds what a queue remembers of them.
const GROUPS: u64 = 4096;

/// What a message costs in memory, its bookkeeping included.
pub(crate) fn cost(size: u64) -> u64 {
    cost_of_many(1, size)
}

/// `size` is that of all together.
pub(crate) fn cost_of_many(messages: u64, size: u64) -> u64 {
    size + 256 * messages
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    Memory,
    /// On disk to spare memory, and gone after a restart.
    Spilled,
    Durable,
}

/// What decides when, and to whom, a message is dealt. Its times are no `Option`s, which keeps a `Slot` small.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Terms {
    pub priority: u8,
    pub group: Option<u16>,
    /// Zero if it is not scheduled.
    pub deliver_at: Timestamp,
    expires_at: Timestamp,
}

const NEVER: Timestamp = Timestamp(u64::MAX);

impl Terms {
    pub fn of(message: &Message, handling: &Handling<'_>) -> Self {
        Self {
            priority: message.envelope.priority.min(PRIORITIES as u8 - 1),
            group: handling.group.map(|group| (xxhash_rust::xxh3::xxh3_64(group.as_bytes()) % GROUPS) as u16),
            deliver_at: handling.deliver_at.unwrap_or_default(),
            expires_at: message.envelope.expires_at.unwrap_or(NEVER),
        }
    }

    pub fn plain(priority: u8) -> Self {
        Self { priority, group: None, deliver_at: Timestamp(0), expires_at: NEVER }
    }

    pub fn without_expiry(self) -> Self {
        Self { expires_at: NEVER, ..self }
    }

    pub fn expires_at(&self) -> Option<Timestamp> {
        (self.expires_at != NEVER).then_some(self.expires_at)
    }

    pub fn is_expired(&self, now: Timestamp) -> bool {
        self.expires_at <= now
    }
}

#[derive(Debug)]
pub(crate) struct Slot {
    pub size: u64,
    pub storage: Storage,
    pub terms: Terms,
    pub delivery_count: u32,
    pub failures: u32,
    /// Not set for what has been read from disk.
    pub entered_at: Timestamp,
    /// Waiting for a consumer: not dealt, delayed or doomed.
    pub free: bool,
    /// Absent if it has to be read from disk before it is delivered.
    message: Option<Message>,
}

impl Slot {
    pub fn new(message: Message, terms: Terms, storage: Storage) -> Self {
        let (size, delivery_count) = (message.size(), message.envelope.delivery_count);
        Self { delivery_count, message: Some(message), ..Self::unread(size, terms, storage) }
    }

    pub fn unread(size: u64, terms: Terms, storage: Storage) -> Self {
        let entered_at = Timestamp::default();
        Self { size, storage, terms, delivery_count: 0, failures: 0, entered_at, free: false, message: None }
    }

    /// Selectors see the count too.
    pub fn set_delivery_count(&mut self, count: u32) {
        self.delivery_count = count;
        self.message.iter_mut().for_each(|message| message.envelope.delivery_count = count);
    }

    pub fn message(&self) -> Option<&Message> {
        self.message.as_ref()
    }

    pub fn into_message(self) -> Option<Message> {
        self.message
    }

    fn memory(&self) -> u64 {
        if self.message.is_some() { cost(self.size) } else { 0 }
    }
}

pub(crate) struct Removed {
    pub size: u64,
    pub priority: u8,
    pub storage: Storage,
}

#[derive(Clone, Default)]
pub(crate) struct Level {
    /// The highest number that a message of this priority has had.
    pub last: Position,
    pub paged: Option<RangeInclusive<Position>>,
    /// The highest number of a stored message that has been removed or had a delivery counted.
    pub last_changed: Position,
}

#[derive(Default)]
pub(crate) struct Pool {
    slots: AscendingMap<Position, Slot>,
    pub levels: [Level; PRIORITIES],
    pub memory: u64,
    /// The part of `memory` that is nowhere else.
    pub unstored_memory: u64,
}

impl Pool {
    pub fn get(&self, number: Position) -> Option<&Slot> {
        self.slots.get(number)
    }

    /// For a message that something else in the queue refers to.
    pub fn slot(&mut self, number: Position) -> &mut Slot {
        self.slots.get_mut(number).expect("a claimed message has a slot")
    }

    pub fn range(
        &self,
        numbers: impl std::ops::RangeBounds<Position>,
    ) -> impl Iterator<Item = (Position, &Slot)> {
        self.slots.range(numbers)
    }

    pub fn oldest(&self) -> Option<Position> {
        let paged = self.levels.iter().filter_map(|level| Some(*level.paged.as_ref()?.start()));
        paged.chain(self.slots.first().map(|(number, _)| number)).min()
    }

    pub fn insert(&mut self, number: Position, slot: Slot) {
        self.memory += slot.memory();
        self.unstored_memory += if slot.storage == Storage::Memory { slot.memory() } else { 0 };
        self.slots.insert(number, slot);
    }

    /// Returns no more than is needed, since moving a whole slot takes longer than all else here.
    pub fn remove(&mut self, number: Position) -> Removed {
        let slot = self.slots.remove(number).expect("a claimed message has a slot");
        self.memory -= slot.memory();
        self.unstored_memory -= if slot.storage == Storage::Memory { slot.memory() } else { 0 };
        Removed { size: slot.size, priority: slot.terms.priority, storage: slot.storage }
    }

    /// Notes that the journal is told of a change to a message.
    pub fn note_change(&mut self, number: Position, priority: u8, storage: Storage) {
        if storage != Storage::Memory {
            let level = &mut self.levels[usize::from(priority)];
            level.last_changed = level.last_changed.max(number);
        }
    }

    /// Notes that a message is on disk only.
    pub fn page_out(&mut self, priority: u8, number: Position) {
        let paged = &mut self.levels[usize::from(priority)].paged;
        *paged = Some(
            paged.take().map_or(number..=number, |old| number.min(*old.start())..=number.max(*old.end())),
        );
    }

    /// Leaves a stored message to the disk alone.
    pub fn evict(&mut self, number: Position) {
        let priority = self.remove(number).priority;
        self.page_out(priority, number);
    }

    /// Hands the message out, keeping it only if the disk could not give it back.
    pub fn unload(&mut self, number: Position) -> Option<Message> {
        let slot = self.slots.get_mut(number)?;
        if slot.storage == Storage::Memory {
            return slot.message.clone();
        }
        self.memory -= slot.memory();
        slot.message.take()
    }

    /// Gives a free message its body back.
    pub fn reload(&mut self, number: Position, mut message: Message) {
        if let Some(slot) = self.slots.get_mut(number).filter(|slot| slot.free && slot.message.is_none()) {
            message.envelope.delivery_count = slot.delivery_count;
            slot.message = Some(message);
            self.memory += slot.memory();
        }
    }
}
