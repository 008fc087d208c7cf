//! The short way to a sole consumer that keeps up. Bursts stay whole, and their messages get no slots, as long as they
//! are taken and accepted in order. Whatever would touch one of them otherwise, or end a condition below, begins with
//! `unfold`. That gives them slots, as the long way would have.
//!
//! While anything is here, the queue has one seat, whose view has no selector and nothing ready, and no read is under
//! way. These messages are durable, of one priority, and younger than all others.

use std::collections::VecDeque;
use std::sync::Arc;

use apus_kernel::services::{Change, Delivery, Position};
use apus_message::{Burst, Message};

use super::offer::{LEAD, Offer};
use super::pool::{Slot, Storage, Terms, cost, cost_of_many};
use super::seat::{SHARE_BYTES, SeatId};
use super::view::Front;
use super::{Effects, QueueState};

/// Room for this many bursts is kept while there are none.
const KEPT_CAPACITY: usize = 8;

struct Waiting {
    first: Position,
    burst: Burst,
    /// It counts until the last message is taken, since other queues may share the burst.
    memory: u64,
    /// It includes `taken`, unlike `Express::dealt`.
    dealt: usize,
    taken: usize,
}

impl Waiting {
    fn number(&self, place: usize) -> Position {
        Position(self.first.0 + place as u64)
    }
}

struct Unsettled {
    first: Position,
    sizes: VecDeque<u64>,
}

#[derive(Default)]
pub(super) struct Express {
    priority: u8,
    waiting: VecDeque<Waiting>,
    /// How many of `waiting` are dealt in full.
    dealt_bursts: usize,
    /// The messages that are dealt and not taken.
    dealt: usize,
    /// Of the bursts that are dealt at least in part.
    dealt_memory: u64,
    unsettled: VecDeque<Unsettled>,
    pub in_flight: u64,
    pub memory: u64,
}

impl Express {
    pub fn oldest(&self) -> Option<Position> {
        let waiting = || self.waiting.front().map(|first| first.number(first.taken));
        self.unsettled.front().map(|first| first.first).or_else(waiting)
    }

    fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.unsettled.is_empty()
    }

    /// The number of the message `distance` places past those that are dealt, or of the last.
    fn number_ahead(&self, mut distance: usize) -> Option<Position> {
        let mut number = None;
        for waiting in self.waiting.range(self.dealt_bursts..) {
            let count = distance.min(waiting.burst.bodies.len() - waiting.dealt);
            number = Some(waiting.number(waiting.dealt + count - 1));
            distance -= count;
            if distance == 0 {
                break;
            }
        }
        number
    }

    /// Adds to a take that has cost `bytes` so far. If it ends before an unsynced message, it says what that waits for.
    pub fn take(
        &mut self,
        offer: &Offer,
        synced: Position,
        bytes: &mut u64,
        deliveries: &mut Vec<Delivery>,
    ) -> Option<Position> {
        let mut syncing = None;
        while let Some(waiting) = self.waiting.front_mut() {
            let (first, start, mut sizes) = (waiting.number(waiting.taken), waiting.taken, Vec::new());
            for (number, body) in (first.0..).map(Position).zip(&waiting.burst.bodies[start..waiting.dealt]) {
                syncing = offer.awaited(number, synced);
                if syncing.is_some() || *bytes >= SHARE_BYTES {
                    break;
                }
                sizes.reserve(waiting.dealt - start - sizes.len());
                sizes.push(body.len() as u64);
                *bytes += cost(body.len() as u64);
            }
            if sizes.is_empty() {
                break;
            }
            waiting.taken += sizes.len();
            let (Burst { envelope, bodies }, places) = (&mut waiting.burst, start..waiting.taken);
            let delivery = |(number, sections)| Delivery {
                number: Position(number),
                message: Message { envelope: envelope.clone(), sections },
            };
            // The journal has let go by now, so unless other queues share them, the bodies move without being counted.
            match Arc::get_mut(bodies) {
                Some(own) => deliveries
                    .extend((first.0..).zip(own[places].iter_mut().map(std::mem::take)).map(delivery)),
                None => deliveries.extend((first.0..).zip(bodies[places].iter().cloned()).map(delivery)),
            }
            self.dealt -= sizes.len();
            self.in_flight += sizes.len() as u64;
            self.unsettled.push_back(Unsettled { first, sizes: sizes.into() });
            if waiting.taken == bodies.len() {
                self.memory -= waiting.memory;
                self.dealt_memory -= waiting.memory;
                self.dealt_bursts -= 1;
                self.waiting.pop_front();
            }
        }
        syncing
    }

    /// Forgets the oldest deliveries for as long as they are the first of `numbers`. Returns how many, and their size.
    fn remove_in_order(&mut self, numbers: &[Position]) -> (usize, u64) {
        let (mut removed, mut bytes) = (0, 0);
        while let Some(Unsettled { first, sizes }) = self.unsettled.front_mut() {
            let pairs = numbers[removed..].iter().take(sizes.len()).zip(first.0..);
            let count = pairs.take_while(|(number, next)| number.0 == *next).count();
            bytes += sizes.drain(..count).sum::<u64>();
            (first.0, removed) = (first.0 + count as u64, removed + count);
            if !sizes.is_empty() {
                break;
            }
            self.unsettled.pop_front();
        }
        self.in_flight -= removed as u64;
        if self.is_empty() {
            self.waiting.shrink_to(KEPT_CAPACITY);
            self.unsettled.shrink_to(KEPT_CAPACITY);
        }
        (removed, bytes)
    }
}

impl QueueState {
    /// Takes a durable burst of `size` bytes if it can go this way, and says whether it did.
    pub(super) fn enqueue_express(
        &mut self,
        first: Position,
        burst: &Burst,
        size: u64,
        terms: Terms,
    ) -> bool {
        let memory = cost_of_many(burst.count(), size);
        let fits = terms == Terms::plain(terms.priority)
            && burst.envelope.delivery_count == 0
            && self.memory() + memory <= self.memory_limit()
            && !self.is_jammed()
            && if self.express.is_empty() {
                self.is_caught_up()
            } else {
                self.express.priority == terms.priority
            };
        if fits {
            self.express.priority = terms.priority;
            self.express.memory += memory;
            self.express.waiting.push_back(Waiting {
                first,
                burst: burst.clone(),
                memory,
                dealt: 0,
                taken: 0,
            });
        }
        fits
    }

    /// Whether a sole consumer has been dealt all that there is.
    pub(super) fn is_caught_up(&mut self) -> bool {
        let is_served = |(&id, seat): (&SeatId, &super::Seat)| !seat.evicted && !self.stands_by(id);
        let is_alone = self.seats.len() == 1 && self.views.len() == 1 && self.seats.iter().all(is_served);
        is_alone
            && self.gone_during_load.is_none()
            && self.views.values_mut().all(|view| {
                view.selector.is_none() && view.front(self.read_ahead, &self.pool) == Front::Empty
            })
    }

    pub(super) fn deal_express(&mut self, effects: &mut Effects) {
        if self.express.dealt_bursts == self.express.waiting.len() || self.is_jammed() {
            return;
        }
        let share_bytes = self.share_bytes();
        let (express, seat) = (&mut self.express, self.seats.values_mut().next().expect("it has one"));
        let (credit, mut highest) = (seat.spare_credit(), None);
        while express.dealt < credit
            && let Some(waiting) = express.waiting.get_mut(express.dealt_bursts)
            // What is dealt is offered, and so marked after a crash.
            && (waiting.dealt > 0 || seat.share_cost + express.dealt_memory < share_bytes)
        {
            express.dealt_memory += if waiting.dealt == 0 { waiting.memory } else { 0 };
            seat.wake(waiting.number(waiting.dealt), effects);
            let count = (credit - express.dealt).min(waiting.burst.bodies.len() - waiting.dealt);
            waiting.dealt += count;
            express.dealt += count;
            express.dealt_bursts += usize::from(waiting.dealt == waiting.burst.bodies.len());
            highest = Some(waiting.number(waiting.dealt - 1));
        }
        if let Some(highest) = highest.filter(|_| !self.policy.in_transit) {
            let later = || express.number_ahead(2 * LEAD).unwrap_or(highest);
            effects.offer = self.offer.renew(highest, later).or(effects.offer);
        }
    }

    /// For a consumer that takes credit back.
    pub(super) fn unfold_beyond(&mut self, credit: usize) {
        if self.express.dealt > 0
            && self.seats.values().any(|seat| seat.share.len() + self.express.dealt > credit)
        {
            self.unfold();
        }
    }

    /// Removes the first of `numbers` that are the oldest deliveries here, and returns the others.
    pub(super) fn accept_express<'a>(
        &mut self,
        numbers: &'a [Position],
        effects: &mut Effects,
    ) -> &'a [Position] {
        let (count, bytes) = self.express.remove_in_order(numbers);
        let (accepted, others) = numbers.split_at(count);
        if let Some(&last) = accepted.last() {
            let (priority, storage) = (self.express.priority, Storage::Durable);
            self.pool.note_change(last, priority, storage);
            self.last_acknowledged = Some(effects.now);
            self.count_out(count as u64, bytes, effects);
            let from = self.placement(priority, storage).expect("it is stored");
            effects.changes.push(Change::Remove { from, numbers: accepted.into() });
        }
        others
    }

    #[inline]
    pub(super) fn unfold(&mut self) {
        if !self.express.is_empty() {
            self.give_slots();
        }
    }

    fn give_slots(&mut self) {
        // Emptied first, since `free` unfolds too.
        let Express { priority, waiting, unsettled, .. } = std::mem::take(&mut self.express);
        let (terms, share_bytes) = (Terms::plain(priority), self.share_bytes());
        let (seat, mut undealt) = (self.seats.values_mut().next().expect("it has one"), Vec::new());
        for Unsettled { first, sizes } in unsettled {
            for (number, size) in (first.0..).map(Position).zip(sizes) {
                self.pool.insert(number, Slot::unread(size, terms, Storage::Durable));
                seat.note_taken(number);
            }
        }
        for waiting in waiting {
            for (place, message) in waiting.burst.messages().enumerate().skip(waiting.taken) {
                let number = waiting.number(place);
                if place < waiting.dealt && seat.share_cost < share_bytes {
                    seat.share_cost += cost(message.size());
                    seat.share.push_back(number);
                } else {
                    undealt.push(number);
                }
                self.pool.insert(number, Slot::new(message, terms, Storage::Durable));
            }
        }
        undealt.into_iter().for_each(|number| self.free(number));
    }
}
