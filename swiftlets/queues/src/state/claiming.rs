//! An operator's hand in the queue: pausing it, and taking messages out wherever they stand.
//!
//! A search reads the disk in the pager's place, so the queue notes what goes meanwhile just as it does
//! during a load. What it claims is held like a transaction's deliveries.

use std::collections::HashSet;

use apus_kernel::services::{Change, Placement, Position, StoredMessage};
use apus_message::{Message, Timestamp};

use super::pool::{Slot, Storage, Terms};
use super::{Effects, QueueState};

/// A message that a search has come upon.
pub(crate) struct Found {
    pub number: Position,
    /// Absent if it is damaged.
    pub message: Option<Message>,
    priority: u8,
    storage: Storage,
    size: u64,
    failures: u32,
}

impl Found {
    pub fn stored(priority: u8, stored: StoredMessage) -> Self {
        let StoredMessage { number, durable, size, failures, message } = stored;
        let storage = if durable { Storage::Durable } else { Storage::Spilled };
        Self { number, message: message.ok(), priority, storage, size, failures }
    }

    pub fn unstored(priority: u8, number: Position, message: Message) -> Self {
        let size = message.size();
        Self { number, message: Some(message), priority, storage: Storage::Memory, size, failures: 0 }
    }

    fn slot(&self) -> Slot {
        let mut slot = match &self.message {
            Some(message) => {
                Slot::new(message.clone(), Terms::of(message, &message.handling()), self.storage)
            }
            None => Slot::unread(self.size, Terms::plain(self.priority), self.storage),
        };
        slot.failures = self.failures;
        slot
    }
}

pub(crate) struct Claim {
    pub number: Position,
    pub message: Option<Message>,
    placement: Option<Placement>,
    /// The end of the pause that it was in after a failed delivery.
    backs_off_until: Option<Timestamp>,
}

impl Claim {
    /// Adds its removal to a commit.
    pub fn remove_in(&self, commit: &mut Vec<Change>) {
        let Some(placement) = self.placement else { return };
        match commit.last_mut() {
            Some(Change::Remove { from, numbers }) if *from == placement => numbers.push(self.number),
            _ => commit.push(Change::Remove { from: placement, numbers: vec![self.number] }),
        }
    }
}

impl QueueState {
    /// Consumers keep what they have taken, and get nothing more.
    pub fn set_paused(&mut self, paused: bool, effects: &mut Effects) {
        self.paused = paused;
        self.set_policy(self.policy.clone(), effects);
        self.recall_shares();
    }

    pub fn is_paused(&self) -> bool {
        self.paused
    }

    /// No load may be under way, or begin before `claim` or `end_search`.
    pub fn begin_search(&mut self) {
        self.unfold();
        self.gone_during_load = (!self.deleted).then(HashSet::new);
    }

    pub fn end_search(&mut self) {
        self.gone_during_load = None;
    }

    /// Claims up to `limit` of what the search has found, and counts those that it passes over because
    /// something else has them. Each claim ends with `settle_held`, `moved` or `unclaim`.
    pub fn claim(&mut self, found: Vec<Found>, limit: usize) -> (Vec<Claim>, u64) {
        let (mut claims, mut busy) = (Vec::new(), 0);
        let Some(gone) = self.gone_during_load.take().filter(|_| !found.is_empty()) else {
            return (claims, 0);
        };
        self.recall_shares();
        let waiting = self.timers.waiting_among(found[0].number..=found[found.len() - 1].number);
        for found in found.into_iter().filter(|found| !gone.contains(&found.number)) {
            let number = found.number;
            if claims.len() == limit {
                break;
            }
            let due = waiting.get(&number).copied();
            let is_open = match self.pool.get(number) {
                Some(slot) => slot.free || due.is_some(),
                None => self.readmit(number, found.slot()),
            };
            if !is_open {
                busy += 1;
                continue;
            }
            let (slot, mut message) = (self.pool.slot(number), found.message);
            slot.free = false;
            message.iter_mut().for_each(|message| message.envelope.delivery_count = slot.delivery_count);
            let backs_off_until = due.filter(|&due| self.timers.cancel(due, number));
            let placement = self.placement(found.priority, found.storage);
            claims.push(Claim { number, message, placement, backs_off_until });
        }
        self.in_transactions += claims.len() as u64;
        (claims, busy)
    }

    /// They have been enqueued elsewhere, in a commit that also removed them here.
    pub fn moved(&mut self, numbers: &[Position], effects: &mut Effects) {
        if !self.deleted {
            self.in_transactions -= numbers.len() as u64;
            numbers.iter().for_each(|&number| _ = self.uncount(number, effects));
        }
    }

    pub fn unclaim(&mut self, claims: &[Claim], effects: &mut Effects) {
        if self.deleted {
            return;
        }
        self.in_transactions -= claims.len() as u64;
        for &Claim { number, backs_off_until, .. } in claims {
            match backs_off_until {
                Some(until) => self.back_off(number, until),
                None => self.free_when_due(number, effects),
            }
        }
        self.recall_shares();
    }
}
