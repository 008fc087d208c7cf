//! What becomes of a message once a consumer, a transaction or the clock has had its say.

use std::time::Duration;

use apus_kernel::DropReason;
use apus_kernel::services::{Change, Outcome, Placement, Position};
use apus_message::Message;

use super::pool::{Removed, Slot, Storage};
use super::seat::SeatId;
use super::{Effects, QueueState};

const IMMEDIATE_DELIVERIES: u32 = 3;
const LONGEST_BACK_OFF: Duration = Duration::from_secs(60);

/// One second after the third failure, and twice as long after each further one.
fn back_off(failures: u32) -> Option<Duration> {
    let doublings = failures.checked_sub(IMMEDIATE_DELIVERIES)?;
    Some(LONGEST_BACK_OFF.min(Duration::from_secs(1 << doublings.min(16))))
}

/// A message on its way to the dead-letter queue.
pub(crate) struct Doomed {
    pub number: Position,
    pub placement: Option<Placement>,
    pub message: Option<Message>,
    pub reason: String,
}

impl QueueState {
    /// Takes deliveries from a seat, in the order in which it took them.
    fn reclaim(&mut self, id: SeatId, numbers: &[Position]) -> Vec<Position> {
        if self.express.oldest().is_some_and(|oldest| numbers.iter().any(|number| *number >= oldest)) {
            self.unfold();
        }
        let Some(seat) = self.seats.get_mut(&id) else { return Vec::new() };
        let mut taken = Vec::with_capacity(numbers.len());
        taken.extend(numbers.iter().filter_map(|number| Some((seat.taken.remove(*number)?, *number))));
        taken.sort_unstable();
        taken.into_iter().map(|(_, number)| number).collect()
    }

    pub fn settle(&mut self, id: SeatId, mut numbers: &[Position], outcome: &Outcome, effects: &mut Effects) {
        if let Some(oldest) = self.express.oldest()
            && *outcome == Outcome::Accepted
            && self.seats.contains_key(&id)
        {
            let (older, others) =
                numbers.split_at(numbers.iter().take_while(|number| **number < oldest).count());
            self.settle_slots(id, older, outcome, effects);
            numbers = self.accept_express(others, effects);
        }
        self.settle_slots(id, numbers, outcome, effects);
    }

    fn settle_slots(&mut self, id: SeatId, numbers: &[Position], outcome: &Outcome, effects: &mut Effects) {
        let numbers = self.reclaim(id, numbers);
        let is_excused = self.seats.get(&id).is_some_and(|seat| seat.excused);
        self.conclude(&numbers, outcome, !is_excused, effects);
    }

    /// The oldest message that a lost consumer had is in its transaction, so what is left with the
    /// consumer itself was only prefetched.
    pub fn excuse(&mut self, id: SeatId) {
        self.seats.entry(id).and_modify(|seat| seat.excused = true);
    }

    /// Hands deliveries to a transaction, which ends with `settle_held`.
    pub fn hold(&mut self, id: SeatId, numbers: &[Position]) -> Vec<Position> {
        let numbers = self.reclaim(id, numbers);
        self.in_transactions += numbers.len() as u64;
        numbers
    }

    pub fn settle_held(&mut self, numbers: &[Position], outcome: &Outcome, effects: &mut Effects) {
        if !self.deleted {
            self.in_transactions -= numbers.len() as u64;
            self.conclude(numbers, outcome, true, effects);
        }
    }

    pub fn size_of(&self, numbers: &[Position]) -> u64 {
        numbers.iter().filter_map(|&number| self.pool.get(number)).map(|slot| slot.size).sum()
    }

    fn conclude(
        &mut self,
        numbers: &[Position],
        outcome: &Outcome,
        blames_first: bool,
        effects: &mut Effects,
    ) {
        if !numbers.is_empty() && *outcome == Outcome::Accepted {
            self.last_acknowledged = Some(effects.now);
        }
        for (place, &number) in numbers.iter().enumerate() {
            match outcome {
                Outcome::Accepted => self.remove(number, if place == 0 { numbers.len() } else { 1 }, effects),
                Outcome::Dropped(reason) => self.discard(number, *reason, effects),
                Outcome::Released => self.free(number),
                _ if self.policy.in_transit => self.free(number),
                _ if self.pool.slot(number).terms.is_expired(effects.now) => self.expire(number, effects),
                Outcome::Rejected(reason) if !self.policy.is_last_resort => {
                    // Should the router stop before the move, the message must not come back as new.
                    self.count_delivery(number, true, effects);
                    self.doomed.push_back((number, reason.clone()));
                }
                Outcome::Abandoned if place > 0 || !blames_first => {
                    self.count_delivery(number, false, effects);
                    self.free(number);
                }
                Outcome::Failed | Outcome::Abandoned | Outcome::Rejected(_) => self.fail(number, effects),
            }
        }
        if !numbers.is_empty() && !matches!(outcome, Outcome::Accepted | Outcome::Dropped(_)) {
            // What has been dealt since is younger, and must not overtake what has come back.
            self.recall_shares();
        }
    }

    fn count_delivery(&mut self, number: Position, failed: bool, effects: &mut Effects) -> u32 {
        let slot = self.pool.slot(number);
        slot.set_delivery_count(slot.delivery_count.saturating_add(1));
        slot.failures = slot.failures.saturating_add(failed.into());
        let &mut Slot { delivery_count: count, failures, storage, terms, .. } = slot;
        self.pool.note_change(number, terms.priority, storage);
        let placement = self.placement(terms.priority, storage);
        effects.changes.extend(placement.map(|of| Change::SetDeliveryCount { of, number, count, failures }));
        failures
    }

    fn fail(&mut self, number: Position, effects: &mut Effects) {
        let failures = self.count_delivery(number, true, effects);
        if let Some(limit) = self.policy.dead_lettering.max_deliveries.filter(|limit| failures >= limit.get())
        {
            let reason = format!("delivery failed as often as `max-deliveries` allows ({limit})");
            return self.doomed.push_back((number, reason));
        }
        let Some(pause) = back_off(failures) else { return self.free(number) };
        let mut until = effects.now.after(pause);
        if let Some(group) = self.pool.slot(number).terms.group {
            // The rest of its group waits with it, or the group's order would be lost.
            until = *self.timers.paused_groups.entry(group).or_insert(until);
        }
        self.back_off(number, until);
    }

    pub(super) fn expire(&mut self, number: Position, effects: &mut Effects) {
        if !self.policy.dead_lettering.expired {
            self.discard(number, DropReason::Expired, effects);
        } else if self.doomed.len() >= self.max_set_aside() / 2
            && self.pool.slot(number).storage != Storage::Memory
        {
            // Rather than jam the queue, it waits on disk for a sweep.
            self.timers.note_expiry(Some(effects.now));
            self.pool.evict(number);
        } else {
            self.doom_unloaded(number, "it expired");
        }
    }

    /// Bodies wait on disk once more than a few are queued up, as they are while `dlq` is full.
    pub(super) fn doom_unloaded(&mut self, number: Position, reason: &str) {
        self.pool.slot(number).free = false;
        if self.pool.memory > 2 * self.read_ahead {
            self.pool.unload(number);
        }
        self.doomed.push_back((number, reason.into()));
    }

    pub(super) fn discard(&mut self, number: Position, reason: DropReason, effects: &mut Effects) {
        self.remove(number, 1, effects);
        match effects.drops.last_mut() {
            Some((last, messages)) if *last == reason => *messages += 1,
            _ => effects.drops.push((reason, 1)),
        }
    }

    /// Stops counting a message, and has the journal forget it. `expected` are likely to go in one change with it.
    fn remove(&mut self, number: Position, expected: usize, effects: &mut Effects) {
        let Some(placement) = self.uncount(number, effects) else { return };
        match effects.changes.last_mut() {
            Some(Change::Remove { from, numbers }) if *from == placement => numbers.push(number),
            _ => {
                let mut numbers = Vec::with_capacity(expected);
                numbers.push(number);
                effects.changes.push(Change::Remove { from: placement, numbers });
            }
        }
    }

    /// Says where the journal has it.
    pub(super) fn uncount(&mut self, number: Position, effects: &mut Effects) -> Option<Placement> {
        let Removed { size, priority, storage } = self.pool.remove(number);
        self.pool.note_change(number, priority, storage);
        self.count_out(1, size, effects);
        if let Some(gone) = &mut self.gone_during_load {
            gone.insert(number);
        }
        self.placement(priority, storage)
    }

    #[inline]
    pub(super) fn count_out(&mut self, messages: u64, bytes: u64, effects: &mut Effects) {
        self.messages -= messages;
        self.dequeued += messages;
        self.bytes -= bytes;
        if self.messages == 0 {
            self.pool.levels.iter_mut().for_each(|level| level.paged = None);
        }
        self.wake_senders(effects);
    }

    pub fn has_doomed(&self) -> bool {
        !self.doomed.is_empty()
    }

    pub fn first_doomed(&self) -> Option<Doomed> {
        let (number, reason) = self.doomed.front()?.clone();
        let slot = self.pool.get(number)?;
        Some(Doomed {
            number,
            placement: self.placement(slot.terms.priority, slot.storage),
            message: slot.message().cloned(),
            reason,
        })
    }

    /// The first doomed message has been moved, in a commit that also removed it here.
    pub fn buried(&mut self, effects: &mut Effects) {
        if let Some((number, _)) = self.doomed.pop_front() {
            self.uncount(number, effects);
        }
    }

    /// The first doomed message cannot be read. It stays counted, and on disk.
    pub fn pass_over_doomed(&mut self) {
        self.doomed.pop_front();
    }
}
