//! One queue as a state machine. It touches neither disk nor clock: calls and the time go in, and
//! `Effects` come out for the driver to perform.
//!
//! Every message that it counts is in exactly one place: the backlog, a consumer's seat, or `doomed`.
//! Only one that the disk cannot give back is in none.

mod backlog;
mod consumers;
mod offer;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, VecDeque};
use std::num::NonZeroU32;
use std::task::Waker;

use apus_kernel::DropReason;
use apus_kernel::services::{
    Change, Commit, Limits, Placement, Position, QueueDepth, QueueId, StoredMessage, StoredQueue,
};
use apus_message::Message;

use backlog::{Backlog, cost};
pub(crate) use backlog::{Load, Slot, Storage};
use consumers::Seat;
pub(crate) use consumers::SeatId;
use offer::Offer;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Policy {
    pub limits: Limits,
    pub max_deliveries: Option<NonZeroU32>,
    pub global: bool,
    /// Persistent messages outlive the router.
    pub durable: bool,
    /// A lane: its messages are only passing through, so none expires or counts as redelivered.
    pub in_transit: bool,
    pub drops_when_full: bool,
}

#[derive(Default)]
pub(crate) struct Effects {
    pub changes: Commit,
    /// A new number for the queue's offer record; zero deletes it. Report the commit with `offered`.
    pub offer: Option<Position>,
    /// Each is to be woken once its position is synced.
    pub wakes: Vec<(Position, Waker)>,
    pub drops: Vec<(DropReason, u64)>,
}

pub(crate) struct QueueState {
    id: QueueId,
    pub policy: Policy,
    messages: u64,
    bytes: u64,
    /// The memory of messages that are not on disk, wherever they are.
    unstored_memory: u64,
    backlog: Backlog,
    seats: BTreeMap<SeatId, Seat>,
    next_seat: SeatId,
    /// The seats that can take a message, in the order of their turns.
    hungry: VecDeque<SeatId>,
    /// The seats that were told to wait for the backlog, and must hear if it runs dry.
    expectant: Vec<SeatId>,
    /// On their way to `dlq`, each with the reason.
    pub doomed: VecDeque<(Slot, String)>,
    offer: Offer,
    waiting_for_room: Vec<Waker>,
    pub deleted: bool,
}

impl QueueState {
    pub fn new(
        id: QueueId,
        policy: Policy,
        window: u64,
        stored: Option<&StoredQueue>,
        in_doubt: Position,
    ) -> Self {
        Self {
            id,
            policy,
            messages: stored.map_or(0, |stored| stored.messages),
            bytes: stored.map_or(0, |stored| stored.bytes),
            unstored_memory: 0,
            backlog: Backlog::new(window, stored.map(|stored| stored.numbers.clone())),
            seats: BTreeMap::new(),
            next_seat: SeatId::default(),
            hungry: VecDeque::new(),
            expectant: Vec::new(),
            doomed: VecDeque::new(),
            offer: Offer::recovered(in_doubt),
            waiting_for_room: Vec::new(),
            deleted: false,
        }
    }

    pub fn depth(&self) -> QueueDepth {
        let held = self
            .seats
            .values()
            .filter_map(Seat::oldest)
            .chain(self.doomed.iter().map(|(slot, _)| slot.number));
        QueueDepth {
            messages: self.messages,
            bytes: self.bytes,
            in_flight: self.seats.values().map(Seat::in_flight).sum(),
            consumers: self.seats.len() as u64,
            oldest: held.chain(self.backlog.oldest()).min(),
        }
    }

    /// How many more messages fit, if they are small enough.
    pub fn room(&self) -> u64 {
        let Limits { max_messages, max_bytes } = self.policy.limits;
        if max_bytes.is_some_and(|limit| self.bytes >= limit.0) {
            return 0;
        }
        max_messages.map_or(u64::MAX, |limit| limit.get().saturating_sub(self.messages))
    }

    /// How many of these messages fit. An empty queue takes one of any size, or it would wait for ever.
    pub fn fitting(&self, sizes: impl Iterator<Item = u64>) -> usize {
        let (limit, mut bytes) = (self.policy.limits.max_bytes.map_or(u64::MAX, |limit| limit.0), self.bytes);
        let fits = |size: &u64| {
            bytes += size;
            bytes <= limit || bytes == *size
        };
        sizes.take(self.room().try_into().unwrap_or(usize::MAX)).take_while(fits).count()
    }

    pub fn is_full(&self) -> bool {
        self.room() == 0 || !self.waiting_for_room.is_empty()
    }

    pub fn wait_for_room(&mut self, waker: &Waker) {
        if !self.waiting_for_room.iter().any(|waiting| waiting.will_wake(waker)) {
            self.waiting_for_room.push(waker.clone());
        }
    }

    pub fn wake_senders(&mut self, effects: &mut Effects) {
        effects.wakes.extend(self.waiting_for_room.drain(..).map(|waker| (Position(0), waker)));
    }

    /// Where a run of new messages of one delivery mode is to be kept.
    pub fn storage_for(&self, persistent: bool, sizes: impl Iterator<Item = u64>) -> Storage {
        if persistent && self.policy.durable {
            return Storage::Durable;
        }
        let memory: u64 = sizes.map(cost).sum();
        let fits =
            self.backlog.has_room_in_head(memory) && self.unstored_memory + memory < self.backlog.window;
        if fits && !self.seats.is_empty() { Storage::Memory } else { Storage::Spilled }
    }

    pub fn placement(&self, storage: Storage) -> Option<Placement> {
        (storage != Storage::Memory)
            .then_some(Placement { queue: self.id, durable: storage == Storage::Durable })
    }

    /// Takes a message that has just been given its number. Call `dispatch` after the last of a batch.
    pub fn enqueue(&mut self, number: Position, message: Message, storage: Storage) {
        let size = message.size();
        self.messages += 1;
        self.bytes += size;
        if storage == Storage::Memory {
            self.unstored_memory += cost(size);
        }
        let slot = Slot { number, size, delivery_count: 0, storage, message: Some(message) };
        self.backlog.push(slot, !self.seats.is_empty());
    }

    /// Stops counting a message, and has the journal forget it.
    fn remove(&mut self, slot: &Slot, effects: &mut Effects) {
        self.uncount(slot, effects);
        let Some(placement) = self.placement(slot.storage) else { return };
        match effects.changes.last_mut() {
            Some(Change::Remove { from, numbers }) if *from == placement => numbers.push(slot.number),
            _ => effects.changes.push(Change::Remove { from: placement, numbers: vec![slot.number] }),
        }
    }

    fn uncount(&mut self, slot: &Slot, effects: &mut Effects) {
        self.messages -= 1;
        self.bytes -= slot.size;
        if slot.storage == Storage::Memory {
            self.unstored_memory -= cost(slot.size);
        }
        self.wake_senders(effects);
    }

    /// The first doomed message has been moved, in a commit that also removed it here.
    pub fn buried(&mut self, effects: &mut Effects) {
        if let Some((slot, _)) = self.doomed.pop_front() {
            self.uncount(&slot, effects);
        }
    }

    pub fn discard_doomed(&mut self, reason: DropReason, effects: &mut Effects) {
        if let Some((slot, _)) = self.doomed.pop_front() {
            self.remove(&slot, effects);
            effects.drops.push((reason, 1));
        }
    }

    pub fn next_load(&self) -> Option<Load> {
        self.backlog.next_load().filter(|_| !self.seats.is_empty())
    }

    /// Takes in what the disk gave for `load`. Call `dispatch` afterwards.
    pub fn loaded(&mut self, load: &Load, stored: Vec<StoredMessage>) {
        if self.deleted {
            return;
        }
        let through = stored.last().map_or(*load.numbers().end(), |last| last.number);
        let slot = |StoredMessage { number, durable, size, message }| {
            let message = message.ok()?;
            let delivery_count = message.envelope.delivery_count.max((number <= self.offer.in_doubt).into());
            let storage = if durable { Storage::Durable } else { Storage::Spilled };
            Some(Slot { number, size, delivery_count, storage, message: Some(message) })
        };
        let slots = stored.into_iter().filter_map(slot).collect();
        self.backlog.loaded(load, through, slots);
        if self.seats.is_empty() {
            self.backlog.unload();
        }
    }

    pub fn offered(&mut self, at: Position) {
        self.offer.committed(at);
    }

    /// Drops all that the queue holds, and tells whoever waits on it.
    pub fn delete(&mut self, effects: &mut Effects) {
        if self.messages > 0 {
            effects.changes.push(Change::Clear(self.id));
            effects.drops.push((DropReason::DestinationGone, self.messages));
        }
        self.wake_senders(effects);
        self.seats.values_mut().for_each(|seat| seat.wake(Position(0), effects));
        *self = Self { deleted: true, ..Self::new(self.id, self.policy, 0, None, Position(0)) };
    }
}
