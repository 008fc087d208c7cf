//! Consumers: attaching, credit, and taking what has been dealt once it is synced.

use std::collections::VecDeque;
use std::task::{Poll, Waker};

use apus_amqp::AscendingMap;
use apus_kernel::services::{Delivery, Outcome, Position, Taken};
use apus_message::Selector;

use super::pool::{Storage, cost};
use super::view::View;
use super::{ConsumerMode, Effects, QueueState, ViewId};

/// What is dealt to a consumer ahead of its taking it, and so all that a stuck one can keep from others. It
/// bounds one take too.
pub(super) const SHARE_BYTES: u64 = 256 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SeatId(u64);

#[derive(Default)]
pub(super) struct Seat {
    pub view: ViewId,
    credit: u32,
    /// The messages of its groups are here whatever its credit.
    pub share: VecDeque<Position>,
    pub share_cost: u64,
    /// Each with its place in the order of taking.
    pub taken: AscendingMap<Position, u64>,
    takes: u64,
    pub in_turn: bool,
    /// It keeps its place in line while it is without credit, as a polling consumer often is.
    pub last_deal: u64,
    pub evicted: bool,
    /// Its loss has been counted against a message already.
    pub excused: bool,
    waker: Option<Waker>,
}

impl Seat {
    pub fn is_hungry(&self, share_bytes: u64) -> bool {
        self.share.len() < self.credit as usize && self.share_cost < share_bytes && !self.evicted
    }

    /// What its share leaves of its credit.
    pub fn spare_credit(&self) -> usize {
        (self.credit as usize).saturating_sub(self.share.len())
    }

    #[inline]
    pub fn note_taken(&mut self, number: Position) {
        self.takes += 1;
        self.taken.insert(number, self.takes);
    }

    pub fn wake(&mut self, at: Position, effects: &mut Effects) {
        effects.wakes.extend(self.waker.take().map(|waker| (at, waker)));
    }
}

impl QueueState {
    /// A sole consumer keeps nothing from others, and dealing it a whole sync's messages at once is quicker.
    pub(super) fn share_bytes(&self) -> u64 {
        if self.seats.len() == 1 { SHARE_BYTES.max(self.read_ahead / 2) } else { SHARE_BYTES }
    }

    /// `None` if the queue is exclusive and has its consumer.
    pub fn attach(&mut self, selector: Option<Selector>) -> Option<SeatId> {
        if self.policy.consumer_mode == ConsumerMode::Exclusive && !self.seats.is_empty() {
            return None;
        }
        Some(self.add_seat(selector))
    }

    pub(super) fn add_seat(&mut self, selector: Option<Selector>) -> SeatId {
        self.unfold();
        if self.seats.len() == 1 && self.seats.values().any(|sole| sole.share_cost > SHARE_BYTES) {
            self.recall_shares();
        }
        let view = self.view_of(selector);
        self.views.get_mut(&view).expect("it was just made").seats += 1;
        self.last_seat.0 += 1;
        self.seats.insert(self.last_seat, Seat { view, ..Seat::default() });
        self.last_seat
    }

    pub(super) fn view_of(&mut self, selector: Option<Selector>) -> ViewId {
        self.views.iter().find(|(_, view)| view.selector == selector).map(|(&id, _)| id).unwrap_or_else(
            || {
                self.last_view.0 += 1;
                self.views.insert(self.last_view, View::new(selector));
                self.last_view
            },
        )
    }

    pub fn detach(&mut self, id: SeatId, effects: &mut Effects) {
        self.unfold();
        let Some(seat) = self.seats.get(&id) else { return };
        let unsettled: Vec<Position> = seat.taken.keys().collect();
        self.settle(id, &unsettled, &Outcome::Abandoned, effects);
        self.recall_share(id, 0);
        let seat = self.seats.remove(&id).expect("it was there above");
        let view = self.views.get_mut(&seat.view).expect("a seat has its view");
        view.seats -= 1;
        view.hungry.retain(|(_, other)| *other != id);
        view.group_owners.retain(|_, owner| *owner != id);
        if let Some(&successor) = self.seats.keys().next() {
            self.give_turn(successor);
        }
    }

    pub fn set_credit(&mut self, id: SeatId, credit: u32) {
        self.unfold_beyond(credit as usize);
        let Some(seat) = self.seats.get_mut(&id) else { return };
        if credit < std::mem::replace(&mut seat.credit, credit) {
            self.recall_share(id, credit as usize);
        }
        self.give_turn(id);
    }

    /// Frees all of a seat's share but the first `keep`.
    pub(super) fn recall_share(&mut self, id: SeatId, keep: usize) {
        let Some(seat) = self.seats.get_mut(&id) else { return };
        let recalled = seat.share.split_off(keep.min(seat.share.len()));
        seat.share_cost -= recalled.iter().map(|&number| cost(self.pool.slot(number).size)).sum::<u64>();
        recalled.into_iter().for_each(|number| self.free(number));
        self.give_turn(id);
    }

    pub(super) fn recall_shares(&mut self) {
        self.unfold();
        let dealt_to = self.seats.iter().filter(|(_, seat)| !seat.share.is_empty()).map(|(&id, _)| id);
        Vec::from_iter(dealt_to).into_iter().for_each(|id| self.recall_share(id, 0));
    }

    pub(super) fn stands_by(&self, id: SeatId) -> bool {
        match self.mover {
            Some(mover) => id != mover,
            None if self.paused => true,
            None => {
                self.policy.consumer_mode != ConsumerMode::Shared && self.seats.keys().next() != Some(&id)
            }
        }
    }

    pub(super) fn give_turn(&mut self, id: SeatId) {
        let (stands_by, share_bytes) = (self.stands_by(id), self.share_bytes());
        if let Some(seat) =
            self.seats.get_mut(&id).filter(|seat| seat.is_hungry(share_bytes) && !seat.in_turn && !stands_by)
        {
            seat.in_turn = true;
            let hungry = &mut self.views.get_mut(&seat.view).expect("a seat has its view").hungry;
            let turn = (seat.last_deal, id);
            hungry.insert(hungry.partition_point(|other| *other < turn), turn);
        }
    }

    pub fn take(
        &mut self,
        id: SeatId,
        synced: Position,
        waker: &Waker,
        deliveries: &mut Vec<Delivery>,
        effects: &mut Effects,
    ) -> Poll<Taken> {
        let share_bytes = self.share_bytes();
        let Some(seat) = self.seats.get_mut(&id).filter(|_| !self.deleted) else {
            return Poll::Ready(Taken::Closed);
        };
        if seat.evicted {
            return Poll::Ready(Taken::Evicted);
        }
        self.offer.note_synced(synced);
        let (mut bytes, mut expired, mut syncing) = (0, Vec::new(), None);
        while let Some(&number) = seat.share.front().filter(|_| seat.credit > 0 && bytes < SHARE_BYTES) {
            let slot = self.pool.slot(number);
            syncing = self.offer.awaited(number, synced).filter(|_| slot.storage == Storage::Durable);
            if syncing.is_some() {
                break;
            }
            seat.share.pop_front();
            seat.share_cost -= cost(slot.size);
            if slot.terms.is_expired(effects.now) {
                expired.push(number);
                continue;
            }
            bytes += cost(slot.size);
            seat.credit -= 1;
            seat.note_taken(number);
            deliveries.push(Delivery {
                number,
                message: self.pool.unload(number).expect("only loaded messages are dealt"),
            });
        }
        if seat.share.is_empty() {
            let before = deliveries.len();
            syncing = self.express.take(&self.offer, synced, &mut bytes, deliveries);
            seat.credit -= (deliveries.len() - before) as u32;
        }
        let view = self.views.get_mut(&seat.view).expect("a seat has its view");
        let taken = if bytes > 0 {
            Poll::Ready(Taken::Some)
        } else if let Some(at) = syncing.or((!expired.is_empty()).then_some(Position(0))) {
            effects.wakes.push((at, waker.clone()));
            Poll::Pending
        } else {
            seat.waker = Some(waker.clone());
            let is_expectant = seat.in_turn && seat.is_hungry(share_bytes) && view.awaits_disk;
            if is_expectant && !view.expectant.contains(&id) {
                view.expectant.push(id);
            }
            if is_expectant { Poll::Pending } else { Poll::Ready(Taken::Nothing) }
        };
        expired.into_iter().for_each(|number| self.expire(number, effects));
        self.give_turn(id);
        taken
    }
}
