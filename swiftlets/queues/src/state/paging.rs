//! What a queue reads from disk, one read at a time, and what it lets go of in memory.
//!
//! The driver starts a read only once the commits that concern it are synced. So the result lacks
//! nothing, and is out of date only by what the queue has noted since.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use apus_kernel::services::{Position, StoredMessage};
use apus_message::{Message, Selector, Timestamp};

use super::pool::{PRIORITIES, Slot, Storage, Terms};
use super::{Effects, QueueState, ViewId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// The bodies of messages that have come back.
    Bodies,
    Scan(ViewId, Option<Selector>),
    Sweep,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Load {
    pub purpose: Purpose,
    pub priority: u8,
    pub numbers: RangeInclusive<Position>,
}

/// The result of a load, prepared outside the queue's lock.
pub(crate) struct Loaded {
    /// The read has covered the load's numbers up to here.
    through: Position,
    slots: Vec<(Position, Slot)>,
}

impl Load {
    /// Leaves out what the selector does not take, and what is damaged: that delays only itself.
    pub fn sift(&self, stored: Vec<StoredMessage>) -> Loaded {
        let through = stored.last().map_or(*self.numbers.end(), |last| last.number);
        let is_wanted = |message: &Message| !matches!(&self.purpose, Purpose::Scan(_, Some(selector)) if !selector.matches(message));
        let slot = |StoredMessage { number, durable, failures, message, .. }| {
            let message = message.ok().filter(is_wanted)?;
            let terms = Terms::of(&message, &message.handling());
            let mut slot =
                Slot::new(message, terms, if durable { Storage::Durable } else { Storage::Spilled });
            slot.failures = failures;
            Some((number, slot))
        };
        Loaded { through, slots: stored.into_iter().filter_map(slot).collect() }
    }
}

impl QueueState {
    pub fn next_load(&self) -> Option<Load> {
        let views = self.views.range(self.first_view..).chain(self.views.range(..self.first_view));
        let in_use = |priority: &usize| self.pool.levels[*priority].last > Position(0);
        let load = |purpose, priority: usize, numbers| Load { purpose, priority: priority as u8, numbers };
        let mut cursors =
            views.flat_map(|view| (0..PRIORITIES).rev().filter(in_use).map(move |priority| (view, priority)));
        let for_consumers = cursors.find_map(|((&id, view), priority)| {
            let bodies = view
                .bodies_wanted(priority, &self.pool)
                .map(|numbers| load(Purpose::Bodies, priority, numbers));
            bodies.or_else(|| {
                let numbers = view.scan_wanted(priority, self.read_ahead, &self.pool)?;
                Some(load(Purpose::Scan(id, view.selector.clone()), priority, numbers))
            })
        });
        for_consumers.or_else(|| {
            let mut sweeps = self.timers.sweep_from.iter().enumerate().filter(|_| !self.is_clogged());
            let (priority, from) = sweeps.find_map(|(priority, from)| Some((priority, (*from)?)))?;
            Some(load(Purpose::Sweep, priority, from..=self.pool.levels[priority].last))
        })
    }

    /// Also says which position must be synced before the read, given the journal's two.
    pub fn begin_load(&mut self, synced: Position, written: Position) -> Option<(Load, Position)> {
        let load = self.next_load()?;
        self.unfold();
        self.gone_during_load = Some(HashSet::new());
        let (from, through) = load.numbers.clone().into_inner();
        let is_untouched = self.pool.levels[usize::from(load.priority)].last_changed < from;
        // With a sync before each read, a consumer would never catch up with a busy producer.
        if matches!(load.purpose, Purpose::Scan(..)) && is_untouched && from <= synced {
            return Some((Load { numbers: from..=through.min(synced), ..load }, synced));
        }
        Some((load, written))
    }

    pub fn loaded(&mut self, load: &Load, Loaded { through, slots }: Loaded, effects: &mut Effects) {
        let Some(gone) = self.gone_during_load.take() else { return };
        let (priority, from) = (usize::from(load.priority), *load.numbers.start());
        match &load.purpose {
            Purpose::Bodies => {
                for (number, message) in
                    slots.into_iter().filter_map(|(number, slot)| Some((number, slot.into_message()?)))
                {
                    self.pool.reload(number, message);
                }
                let lacks_body = |slot: &Slot| {
                    slot.free && slot.message().is_none() && slot.terms.priority == load.priority
                };
                let damaged: Vec<_> = self
                    .pool
                    .range(from..=through)
                    .filter(|(_, slot)| lacks_body(slot))
                    .map(|(number, _)| number)
                    .collect();
                damaged.into_iter().for_each(|number| self.pool.slot(number).free = false);
            }
            Purpose::Scan(id, selector)
                if self.views.get(id).is_some_and(|view| view.cursor(priority) == from) =>
            {
                let paged = &mut self.pool.levels[priority].paged;
                if let Some(all) = paged.take_if(|paged| selector.is_none() && from <= *paged.start()) {
                    *paged = Some(Position(through.0 + 1).max(*all.start())..=*all.end())
                        .filter(|rest| !rest.is_empty());
                }
                for (number, slot) in slots.into_iter().filter(|(number, _)| !gone.contains(number)) {
                    if self.readmit(number, slot) {
                        self.free_when_due(number, effects);
                    }
                }
                self.views.entry(*id).and_modify(|view| view.scan(priority, through, u64::MAX, &self.pool));
            }
            Purpose::Scan(..) => {}
            Purpose::Sweep => {
                self.timers.sweep_from[priority] =
                    (through < *load.numbers.end()).then_some(Position(through.0 + 1));
                for (number, slot) in slots.into_iter().filter(|(number, _)| !gone.contains(number)) {
                    if self.readmit(number, slot) {
                        self.expire(number, effects);
                    }
                }
            }
        }
    }

    /// Takes a message from disk into the pool, unless it is there, and says whether it did.
    pub(super) fn readmit(&mut self, number: Position, mut slot: Slot) -> bool {
        if self.pool.get(number).is_some() {
            return false;
        }
        slot.terms = self.terms_here(slot.terms);
        slot.set_delivery_count(slot.delivery_count.max((number <= self.offer.in_doubt).into()));
        self.pool.insert(number, slot);
        true
    }

    pub(super) fn free_when_due(&mut self, number: Position, effects: &Effects) {
        let terms = self.pool.slot(number).terms;
        if self.is_due(terms, effects.now) { self.free(number) } else { self.delay(number, terms.deliver_at) }
    }

    pub(super) fn is_due(&self, terms: Terms, now: Timestamp) -> bool {
        terms.deliver_at <= now || self.mover.is_some()
    }

    /// New messages stay in memory up to this: a window for each view, and one for those still ahead.
    pub(super) fn memory_limit(&self) -> u64 {
        if self.views.is_empty() { 0 } else { self.read_ahead * (self.views.len() as u64 + 1) }
    }

    /// Leaves to the disk what no view is about to deal. It runs once per window of growth.
    pub(super) fn shed_memory(&mut self) {
        // The read might bring a message back with the delivery count that it had before.
        if self.gone_during_load.is_some() {
            return;
        }
        self.shed_timers();
        if self.express.memory > self.memory_limit() {
            self.unfold();
        }
        let slack = if self.views.is_empty() { 0 } else { self.read_ahead };
        if self.grown_since_shedding <= slack {
            return;
        }
        self.grown_since_shedding = 0;
        let is_far_over = self.pool.memory > self.memory_limit() + slack;
        let is_spare = |&(number, slot): &(Position, &Slot)| {
            let priority = slot.terms.priority;
            let is_worthless = is_far_over || slot.message().is_none();
            let is_done = |view: &super::View| {
                !view.wants(priority, number) && (is_worthless || view.has_passed(priority, number))
            };
            slot.free && slot.storage != Storage::Memory && self.views.values().all(is_done)
        };
        let spare: Vec<Position> = self.pool.range(..).filter(is_spare).map(|(number, _)| number).collect();
        spare.into_iter().for_each(|number| self.pool.evict(number));
    }

    /// For a browser: the highest number of a priority so far.
    pub fn last_number(&self, priority: u8) -> Position {
        self.pool.levels[usize::from(priority)].last
    }

    /// For a browser: the messages that no read can find.
    pub fn unstored(
        &self,
        priority: u8,
        numbers: RangeInclusive<Position>,
    ) -> impl Iterator<Item = (Position, Message)> {
        let slots = self
            .pool
            .range(numbers)
            .filter(move |(_, slot)| slot.storage == Storage::Memory && slot.terms.priority == priority);
        slots.filter_map(|(number, slot)| Some((number, slot.message()?.clone())))
    }
}
