//! One queue as a state machine. It touches neither disk nor clock: calls and the time go in, and
//! `Effects` come out for the driver to perform.
//!
//! A message that it counts is on disk only, goes express, or has a slot in the pool. A slot is free, or claimed by
//! exactly one of: a consumer's seat, a transaction, an operator, a timer, the way to the dead-letter queue.

mod claiming;
mod dealing;
mod express;
mod holdups;
mod moving;
mod offer;
mod paging;
mod pool;
mod room;
mod seat;
mod settling;
#[cfg(test)]
mod tests;
mod timers;
mod view;

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::task::Waker;

use apus_kernel::DropReason;
use apus_kernel::services::{
    Change, Commit, DeadLettering, Limits, Placement, Position, QueueDepth, QueueId, SlowSubscriber,
    StoredQueue,
};
use apus_message::{Burst, Message, Timestamp};

use crate::settings::ConsumerMode;
pub(crate) use claiming::{Claim, Found};
use express::Express;
use offer::Offer;
pub(crate) use offer::in_doubt;
pub(crate) use paging::Purpose;
use pool::{Level, Pool, Slot};
pub(crate) use pool::{PRIORITIES, Storage, Terms, cost, cost_of_many};
pub(crate) use room::Growth;
use seat::Seat;
pub(crate) use seat::SeatId;
pub(crate) use settling::Doomed;
use timers::Timers;
use view::View;

const FRUGAL_READ_AHEAD_BYTES: u64 = 32 << 10;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Policy {
    pub limits: Limits,
    pub dead_lettering: DeadLettering,
    pub consumer_mode: ConsumerMode,
    /// Set for a subscription.
    pub slow_subscriber: Option<SlowSubscriber>,
    pub global: bool,
    /// Persistent messages outlive the router.
    pub durable: bool,
    /// A lane: strictly first in, first out, and nothing in it expires or counts as redelivered.
    pub in_transit: bool,
    /// `dlq`: there is nowhere further to send a message, so a rejected one stays.
    pub is_last_resort: bool,
}

/// The time of a step, and what comes of it.
#[derive(Default)]
pub(crate) struct Effects {
    pub now: Timestamp,
    pub changes: Commit,
    /// A new number for the queue's offer record; zero deletes it. Report the commit with `offered`.
    pub offer: Option<Position>,
    /// Each is to be woken once its position is synced.
    pub wakes: Vec<(Position, Waker)>,
    pub drops: Vec<(DropReason, u64)>,
    /// A subscription has reached its limit.
    pub fell_behind: bool,
}

impl Effects {
    pub fn at(now: Timestamp) -> Self {
        Self { now, ..Self::default() }
    }

    /// It is called for each message, and nearly always for nobody.
    #[inline]
    fn wake_now(&mut self, wakers: &mut Vec<Waker>) {
        if !wakers.is_empty() {
            self.wakes.extend(wakers.drain(..).map(|waker| (Position(0), waker)));
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ViewId(u64);

#[derive(Default)]
pub(crate) struct QueueState {
    id: u64,
    pub policy: Policy,
    /// How much memory a view may fill ahead of its consumers.
    window: u64,
    /// The window, or less while memory is short.
    read_ahead: u64,
    messages: u64,
    bytes: u64,
    enqueued: u64,
    dequeued: u64,
    last_acknowledged: Option<Timestamp>,
    paused: bool,
    pool: Pool,
    express: Express,
    grown_since_shedding: u64,
    /// Present while a read is under way.
    gone_during_load: Option<HashSet<Position>>,
    views: BTreeMap<ViewId, View>,
    first_view: ViewId,
    last_view: ViewId,
    seats: BTreeMap<SeatId, Seat>,
    last_seat: SeatId,
    mover: Option<SeatId>,
    in_transactions: u64,
    timers: Timers,
    /// On their way to the dead-letter queue, each with the reason.
    doomed: VecDeque<(Position, String)>,
    offer: Offer,
    overflowing: bool,
    /// The least that it has held, in messages and in bytes, since its limits last changed.
    spared: (u64, u64),
    waiting_for_room: Vec<Waker>,
    browsers: Vec<Waker>,
    pub deleted: bool,
}

impl QueueState {
    pub fn new(id: QueueId, policy: Policy, window: u64, stored: &[StoredQueue], in_doubt: Position) -> Self {
        let mut state = Self {
            id: id.0,
            policy,
            window,
            read_ahead: window,
            offer: Offer::recovered(in_doubt),
            ..Self::default()
        };
        for stored in stored {
            state.messages += stored.messages;
            state.bytes += stored.bytes;
            state.pool.levels[usize::from(stored.priority)] = Level {
                last: *stored.numbers.end(),
                paged: Some(stored.numbers.clone()),
                ..Level::default()
            };
        }
        state
    }

    pub fn set_policy(&mut self, policy: Policy, effects: &mut Effects) {
        self.unfold();
        if policy.limits != self.policy.limits {
            self.spared = (self.messages, self.bytes);
        }
        self.policy = policy;
        self.wake_senders(effects);
        // Who stands by may have changed.
        for view in self.views.values_mut() {
            view.hungry.clear();
            view.group_owners.retain(|_, _| self.policy.consumer_mode == ConsumerMode::Shared);
        }
        self.seats.values_mut().for_each(|seat| seat.in_turn = false);
        Vec::from_iter(self.seats.keys().copied()).into_iter().for_each(|id| self.give_turn(id));
    }

    /// A frugal queue keeps as little in memory as lets its consumers go on.
    pub fn set_frugal(&mut self, is_frugal: bool) {
        self.read_ahead = if is_frugal { self.window.min(FRUGAL_READ_AHEAD_BYTES) } else { self.window };
    }

    pub fn memory(&self) -> u64 {
        self.pool.memory + self.express.memory
    }

    /// But for the age, which the journal knows of most messages.
    pub fn depth(&self) -> QueueDepth {
        QueueDepth {
            messages: self.messages,
            bytes: self.bytes,
            in_flight: self.seats.values().map(|seat| seat.taken.len() as u64).sum::<u64>()
                + self.express.in_flight
                + self.in_transactions,
            consumers: self.seats.len() as u64,
            oldest: self.pool.oldest().or(self.express.oldest()),
            slow: self.overflowing && self.is_over_half_full(),
            oldest_age: None,
            enqueued: self.enqueued,
            dequeued: self.dequeued,
            last_acknowledged: self.last_acknowledged,
            paused: self.paused,
            delayed: self.timers.waiting() as u64,
            doomed: self.doomed.len() as u64,
        }
    }

    /// When the first message in memory came, unless the journal has it and so knows better.
    pub fn unstored_since(&self) -> Option<Timestamp> {
        let (_, first) = self.pool.range(..).next()?;
        (first.storage == Storage::Memory).then_some(first.entered_at)
    }

    /// A message's terms as far as they apply in this queue.
    pub fn terms_here(&self, terms: Terms) -> Terms {
        if self.policy.in_transit { Terms::plain(0) } else { terms }
    }

    /// Where a new message is to be kept. `memory` is its cost with that of others not yet enqueued.
    pub fn storage_for(&self, persistent: bool, terms: Terms, memory: u64, disk_full: bool) -> Storage {
        if persistent && self.policy.durable {
            return Storage::Durable;
        }
        let fits = self.pool.unstored_memory + memory < self.read_ahead
            && self.terms_here(terms).deliver_at == Timestamp(0);
        if fits && (disk_full || !self.seats.is_empty()) { Storage::Memory } else { Storage::Spilled }
    }

    pub fn placement(&self, priority: u8, storage: Storage) -> Option<Placement> {
        (storage != Storage::Memory).then_some(Placement {
            queue: QueueId(self.id),
            priority,
            durable: storage == Storage::Durable,
        })
    }

    /// Takes messages that have just been given their numbers. Call `dispatch` after the last of a commit.
    pub fn enqueue(
        &mut self,
        first: Position,
        burst: &Burst,
        terms: Terms,
        storage: Storage,
        effects: &mut Effects,
    ) {
        let (terms, size) = (self.terms_here(terms), burst.size());
        if !(storage == Storage::Durable && self.enqueue_express(first, burst, size, terms)) {
            self.unfold();
            for (number, sections) in (first.0..).map(Position).zip(&*burst.bodies) {
                if storage == Storage::Memory || self.pool.memory < self.memory_limit() {
                    let message = Message { envelope: burst.envelope.clone(), sections: sections.clone() };
                    self.admit(number, Slot::new(message, terms, storage), effects);
                } else {
                    self.pool.page_out(terms.priority, number);
                    self.timers.note_expiry(terms.expires_at());
                }
            }
        }
        self.messages += burst.count();
        self.enqueued += burst.count();
        self.bytes += size;
        self.pool.levels[usize::from(terms.priority)].last = Position(first.0 + burst.count() - 1);
        self.wake_browsers(effects);
    }

    #[inline]
    fn admit(&mut self, number: Position, mut slot: Slot, effects: &Effects) {
        let (size, terms, is_due) = (slot.size, slot.terms, self.is_due(slot.terms, effects.now));
        (slot.entered_at, slot.free) = (effects.now, is_due);
        self.pool.insert(number, slot);
        // No view has to be shown it, since it is ahead of them all.
        if is_due { self.note_freed(size, terms) } else { self.delay(number, terms.deliver_at) }
    }

    pub fn wake_on_enqueue(&mut self, waker: &Waker) {
        if !self.browsers.iter().any(|browser| browser.will_wake(waker)) {
            self.browsers.push(waker.clone());
        }
    }

    #[inline]
    pub fn wake_browsers(&mut self, effects: &mut Effects) {
        effects.wake_now(&mut self.browsers);
    }

    pub fn offered(&mut self, at: Position, synced: Position) {
        self.offer.committed(at, synced);
    }

    /// Drops all that the queue holds, and tells whoever waits on it.
    pub fn delete(&mut self, reason: DropReason, effects: &mut Effects) {
        if self.messages > 0 {
            effects.changes.push(Change::Clear(QueueId(self.id)));
            effects.drops.push((reason, self.messages));
        }
        self.wake_senders(effects);
        self.wake_browsers(effects);
        self.seats.values_mut().for_each(|seat| seat.wake(Position(0), effects));
        *self = Self { deleted: true, ..Self::default() };
    }
}
