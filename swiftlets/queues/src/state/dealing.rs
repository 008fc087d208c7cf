//! Deals messages to the consumers of each view in turn, as far as their credit goes. All messages of
//! a group go to the consumer that got its first, for as long as that consumer stays.

use apus_kernel::services::Position;

use super::offer::LEAD;
use super::pool::{PRIORITIES, Storage, Terms, cost};
use super::view::Front;
use super::{Effects, QueueState, ViewId};

impl QueueState {
    /// Does all that has become possible. The driver calls this after every change.
    pub fn dispatch(&mut self, effects: &mut Effects) {
        self.run_timers(effects);
        self.trim_overflow(effects);
        let overflowing = self.overflowing;
        let ended = self.views.extract_if(.., |_, view| view.seats == 0 && !overflowing).count();
        // What they had read ahead is spare now.
        self.grown_since_shedding += ended as u64;

        // Starting with another view each time keeps overlapping selectors fair.
        self.first_view = self.view_after(self.first_view);
        let mut id = self.first_view;
        for _ in 0..self.views.len() {
            self.deal(id, effects);
            id = self.view_after(id);
        }
        self.deal_express(effects);
        self.shed_memory();
        if self.seats.is_empty() && self.in_transactions == 0 {
            effects.offer = self.offer.withdraw().or(effects.offer);
        }
    }

    /// Failed messages that wait, for their next turn or for the dead-letter queue, have to be kept
    /// track of in memory. With too many of them, nothing is dealt that could fail as well.
    pub(super) fn is_jammed(&self) -> bool {
        self.timers.backing_off.len() + self.doomed.len() >= self.max_set_aside()
    }

    fn view_after(&self, id: ViewId) -> ViewId {
        let next = self.views.range(ViewId(id.0 + 1)..).next().or(self.views.first_key_value());
        next.map_or(id, |(&next, _)| next)
    }

    fn deal(&mut self, id: ViewId, effects: &mut Effects) {
        let (mut highest, share_bytes) = (None, self.share_bytes());
        let awaits_disk = loop {
            if self.is_jammed() {
                break false;
            }
            let view = self.views.get_mut(&id).expect("it is listed");
            let Some(&(_, next)) = view.hungry.front() else { break false };
            let in_turn = self.seats.get_mut(&next).expect("seats in turn exist");
            if !in_turn.is_hungry(share_bytes) {
                in_turn.in_turn = false;
                view.hungry.pop_front();
                continue;
            }
            let number = match view.front(self.read_ahead, &self.pool) {
                Front::Ready(number) => number,
                front => break front == Front::OnDisk,
            };
            let slot = self.pool.slot(number);
            let terms = slot.terms;
            let owner = terms.group.map_or(next, |group| *view.group_owners.entry(group).or_insert(next));
            let seat = self.seats.get_mut(&owner).expect("owners exist");
            if owner != next && seat.share_cost >= self.window {
                break false;
            }
            view.pop(terms.priority);
            slot.free = false;
            if terms.is_expired(effects.now) {
                self.expire(number, effects);
            } else if let Some(&until) = terms.group.and_then(|group| self.timers.paused_groups.get(&group)) {
                self.delay(number, until);
            } else {
                let is_durable = slot.storage == Storage::Durable;
                highest = highest.max(is_durable.then_some((number, terms.priority)));
                seat.share_cost += cost(slot.size);
                seat.share.push_back(number);
                seat.wake(if is_durable { number } else { Position(0) }, effects);
                if owner == next {
                    view.deals += 1;
                    seat.last_deal = view.deals;
                    view.hungry.pop_front();
                    view.hungry.push_back((view.deals, next));
                }
            }
        };

        let view = self.views.get_mut(&id).expect("it is listed");
        (0..PRIORITIES).for_each(|priority| view.advance(priority, self.read_ahead, &self.pool));
        view.awaits_disk = awaits_disk;
        if !awaits_disk {
            for id in view.expectant.drain(..) {
                self.seats.entry(id).and_modify(|seat| seat.wake(Position(0), effects));
            }
        }
        if let Some((highest, priority)) = highest.filter(|_| !self.policy.in_transit) {
            let later = || view.number_ahead(priority, 2 * LEAD).unwrap_or(highest).max(highest);
            effects.offer = self.offer.renew(highest, later).or(effects.offer);
        }
    }

    /// Makes a message available, to every view that has already passed it too.
    pub(super) fn free(&mut self, number: Position) {
        self.unfold();
        let slot = self.pool.slot(number);
        slot.free = true;
        self.views.values_mut().for_each(|view| view.offer(number, slot, self.read_ahead));
        let (size, terms) = (slot.size, slot.terms);
        self.note_freed(size, terms);
    }

    pub(super) fn note_freed(&mut self, size: u64, terms: Terms) {
        self.grown_since_shedding += cost(size);
        self.timers.note_expiry(terms.expires_at());
    }
}
