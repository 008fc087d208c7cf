//! Competing consumers. Messages are dealt to them in turn, as far as their credit goes; each then
//! takes its share once it is synced, and settles it.

use std::collections::{BTreeMap, VecDeque};
use std::task::{Poll, Waker};

use apus_kernel::DropReason;
use apus_kernel::services::{Change, Delivery, Outcome, Position, Taken};
use apus_message::Timestamp;

use super::offer::{LEAD, Offer};
use super::{Effects, QueueState, Slot, Storage};

/// What is dealt to a consumer ahead of its taking it, and so all that a stuck one can keep from others.
const SHARE_BYTES: u64 = 256 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SeatId(u64);

#[derive(Default)]
pub(super) struct Seat {
    credit: u32,
    share: VecDeque<Slot>,
    share_memory: u64,
    taken: BTreeMap<Position, Slot>,
    in_turn: bool,
    waker: Option<Waker>,
}

impl Seat {
    fn is_hungry(&self) -> bool {
        self.share.len() < self.credit as usize && self.share_memory < SHARE_BYTES
    }

    pub fn oldest(&self) -> Option<Position> {
        self.share.iter().map(|slot| slot.number).chain(self.taken.keys().next().copied()).min()
    }

    pub fn in_flight(&self) -> u64 {
        self.taken.len() as u64
    }

    pub fn wake(&mut self, at: Position, effects: &mut Effects) {
        effects.wakes.extend(self.waker.take().map(|waker| (at, waker)));
    }
}

/// What must be synced before a message is handed out.
fn visible_at(slot: &Slot, offer: &Offer) -> Position {
    if slot.storage == Storage::Durable { slot.number.max(offer.covers(slot.number)) } else { Position(0) }
}

impl QueueState {
    pub fn attach(&mut self) -> SeatId {
        self.next_seat.0 += 1;
        self.seats.insert(self.next_seat, Seat::default());
        self.next_seat
    }

    pub fn detach(&mut self, id: SeatId, effects: &mut Effects) {
        let Some(seat) = self.seats.get(&id) else { return };
        let unsettled: Vec<Position> = seat.taken.keys().copied().collect();
        self.set_credit(id, 0);
        self.settle(id, &unsettled, &Outcome::Failed, effects);
        self.seats.remove(&id);
        self.hungry.retain(|other| *other != id);
        if self.seats.is_empty() {
            self.backlog.unload();
            effects.offer = self.offer.withdraw();
        }
    }

    pub fn set_credit(&mut self, id: SeatId, credit: u32) {
        if let Some(seat) = self.seats.get_mut(&id) {
            seat.credit = credit;
            self.trim_share(id, credit as usize);
        }
    }

    /// Returns all but the first `keep` of a seat's share to the backlog, and gives the seat its turn.
    fn trim_share(&mut self, id: SeatId, keep: usize) {
        let Some(seat) = self.seats.get_mut(&id) else { return };
        for slot in seat.share.drain(keep.min(seat.share.len())..).rev() {
            seat.share_memory -= slot.memory();
            self.backlog.put_back(slot);
        }
        if seat.is_hungry() && !seat.in_turn {
            seat.in_turn = true;
            self.hungry.push_back(id);
        }
    }

    /// Deals out what can be. The driver calls this after every change.
    pub fn dispatch(&mut self, now: Timestamp, effects: &mut Effects) {
        let (mut highest, mut expired) = (None, 0);
        while let Some(&id) = self.hungry.front() {
            if !self.seats[&id].is_hungry() {
                self.hungry.pop_front();
                self.seats.entry(id).and_modify(|seat| seat.in_turn = false);
                continue;
            }
            let Some(slot) = self.backlog.pop() else { break };
            if !self.policy.in_transit
                && slot.message.as_ref().is_some_and(|held| held.envelope.is_expired(now))
            {
                self.remove(&slot, effects);
                expired += 1;
                continue;
            }
            let seat = self.seats.get_mut(&id).expect("seats in turn exist");
            let is_durable = slot.storage == Storage::Durable;
            highest = highest.max(is_durable.then_some(slot.number));
            seat.wake(if is_durable { slot.number } else { Position(0) }, effects);
            seat.share_memory += slot.memory();
            seat.share.push_back(slot);
            self.hungry.rotate_left(1);
        }
        if expired > 0 {
            effects.drops.push((DropReason::Expired, expired));
        }
        if let Some(highest) = highest.filter(|_| !self.policy.in_transit) {
            let ahead = |distance| self.backlog.number_ahead(distance).unwrap_or(highest).max(highest);
            effects.offer = self.offer.renew(ahead(LEAD), ahead(2 * LEAD));
        }
        if self.backlog.is_empty() {
            for id in self.expectant.drain(..) {
                if let Some(seat) = self.seats.get_mut(&id).filter(|seat| seat.share.is_empty()) {
                    seat.wake(Position(0), effects);
                }
            }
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
        let Some(seat) = self.seats.get_mut(&id).filter(|_| !self.deleted) else {
            return Poll::Ready(Taken::Closed);
        };
        let before = deliveries.len();
        while let Some(mut slot) = seat.share.pop_front_if(|slot| visible_at(slot, &self.offer) <= synced) {
            seat.share_memory -= slot.memory();
            seat.credit -= 1;
            let mut message = slot.unload().expect("only loaded messages are dealt");
            message.envelope.delivery_count = slot.delivery_count;
            deliveries.push(Delivery { number: slot.number, message });
            seat.taken.insert(slot.number, slot);
        }
        if deliveries.len() > before {
            self.trim_share(id, usize::MAX);
            return Poll::Ready(Taken::Some);
        }
        if let Some(next) = seat.share.front() {
            effects.wakes.push((visible_at(next, &self.offer), waker.clone()));
            return Poll::Pending;
        }
        seat.waker = Some(waker.clone());
        if seat.credit == 0 || self.backlog.is_empty() {
            return Poll::Ready(Taken::Nothing);
        }
        if !self.expectant.contains(&id) {
            self.expectant.push(id);
        }
        Poll::Pending
    }

    pub fn settle(&mut self, id: SeatId, numbers: &[Position], outcome: &Outcome, effects: &mut Effects) {
        let Some(seat) = self.seats.get_mut(&id) else { return };
        let mut slots: Vec<Slot> = numbers.iter().filter_map(|number| seat.taken.remove(number)).collect();
        match outcome {
            Outcome::Accepted => slots.iter().for_each(|slot| self.remove(slot, effects)),
            Outcome::Dropped(reason) => {
                slots.iter().for_each(|slot| self.remove(slot, effects));
                effects.drops.push((*reason, slots.len() as u64));
            }
            Outcome::Rejected(reason) => {
                for mut slot in slots {
                    // Should the router stop before the move, the message must not come back as new.
                    self.count_failure(&mut slot, effects);
                    self.doomed.push_back((slot, reason.clone()));
                }
            }
            Outcome::Released | Outcome::Failed => {
                if *outcome == Outcome::Failed && !self.policy.in_transit {
                    slots.iter_mut().for_each(|slot| self.count_failure(slot, effects));
                    let limit = self.policy.max_deliveries.map_or(u32::MAX, Into::into);
                    let spent = slots.extract_if(.., |slot| slot.delivery_count >= limit);
                    let reason = format!("delivery failed as often as `max-deliveries` allows ({limit})");
                    self.doomed.extend(spent.map(|slot| (slot, reason.clone())));
                }
                // Its share is younger than these, and must not overtake them.
                self.trim_share(id, 0);
                slots.into_iter().rev().for_each(|slot| self.backlog.put_back(slot));
            }
        }
    }

    fn count_failure(&self, slot: &mut Slot, effects: &mut Effects) {
        slot.delivery_count = slot.delivery_count.saturating_add(1);
        if slot.storage == Storage::Durable {
            let of = self.placement(slot.storage).expect("durable messages are placed");
            effects.changes.push(Change::SetDeliveryCount {
                of,
                number: slot.number,
                count: slot.delivery_count,
            });
        }
    }
}
