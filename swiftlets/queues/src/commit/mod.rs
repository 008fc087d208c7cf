//! The heart of the send path, for plain sends and transactions alike: lock every queue concerned, see
//! what fits, take journal positions, enqueue. So queue order is journal order.

mod expand;
mod loan;
mod reserve;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::task::Waker;

use apus_kernel::services::{
    Accepted, Change, Commit, Origin, Outcome, Placements, Position, QueueId, Refusal, StagedBody,
};
use apus_kernel::{DropReason, Space};
use apus_message::{Burst, Message, Timestamp};
use parking_lot::MutexGuard;

use crate::consumer::HeldDeliveries;
use crate::duplicates::{Duplicates, History};
use crate::manager::Manager;
use crate::queue::{Locked, Queue};
use crate::route::{Errand, Overflow};
use crate::state::{Effects, Growth, Storage, Terms};
use loan::Loan;

/// A burst, with a number for each message. What a sender has sent is followed by the copies that it gives rise to.
struct Outgoing<'a> {
    message: Loan<'a>,
    /// They take its envelope. A message with copies has none.
    followers: &'a mut [Message],
    /// Of all together.
    size: u64,
    staged: Option<Arc<dyn StagedBody>>,
    terms: Terms,
    /// The place in the plan of what was sent: its own, unless it is a copy.
    original: usize,
    history: Option<History>,
    /// Its part of `Plan::ids`. They are remembered unless it loses its history.
    ids: Range<usize>,
    /// Another broker delivers it for the first time, so it is no repeat whatever its id.
    is_fresh: bool,
    overflow: Option<Arc<Overflow>>,
    /// Its part of `Plan::places`.
    places: Range<usize>,
    /// How it is counted if no queue gets it.
    unwanted: Option<DropReason>,
    is_duplicate: bool,
}

impl Outgoing<'_> {
    fn count(&self) -> u64 {
        1 + self.followers.len() as u64
    }
}

/// Whether a commit may leave messages for later.
#[derive(Clone, Copy)]
pub(crate) enum Extent<'a> {
    /// As many as fit. If that is none, the waker is woken when there is room.
    Prefix(Option<&'a Waker>),
    Whole,
}

pub(crate) struct Committed {
    pub accepted: Accepted,
    /// What the journal has to write of it, be it persistent or spilled.
    pub stored_bytes: u64,
}

pub(crate) enum Obstacle {
    /// A target has been deleted: resolve again.
    Stale,
    /// The first burst holds a resend, or does not fit whole: add its messages one by one.
    Uneven,
    Full(Refusal),
    DiskFull,
}

/// All that can be worked out without a lock, selectors included.
pub(crate) struct Plan<'a> {
    origin: Origin,
    errand: Errand,
    /// Only what can stay in memory is taken then. Consumers need lookups to drain the disk.
    pub disk_full: bool,
    /// Only those that get something, so that a subscription costs nothing while its selector takes nothing.
    queues: Vec<Arc<Queue>>,
    /// Indexes into `queues`. They are locked in this order.
    by_id: BTreeMap<QueueId, usize>,
    outgoing: Vec<Outgoing<'a>>,
    /// Indexes into `queues`, each with the storage chosen there.
    places: Vec<(usize, Storage)>,
    /// The fingerprints of message ids.
    ids: Vec<u128>,
}

/// A locked queue, and what this commit does to it.
struct Party<'a> {
    locked: MutexGuard<'a, Locked>,
    growth: Growth,
    bursts: usize,
    unstored_memory: u64,
    effects: Effects,
}

impl<'a> Plan<'a> {
    pub fn new(origin: Origin, errand: Errand) -> Self {
        let (queues, by_id, outgoing, places, ids) = Default::default();
        Self { origin, errand, disk_full: false, queues, by_id, outgoing, places, ids }
    }

    #[inline]
    fn enrol(&mut self, queue: &Arc<Queue>) -> usize {
        if self.queues.last().is_some_and(|last| Arc::ptr_eq(last, queue)) {
            return self.queues.len() - 1;
        }
        *self.by_id.entry(queue.id).or_insert_with(|| {
            self.queues.push(queue.clone());
            self.queues.len() - 1
        })
    }

    /// What the sender has sent, without the copies.
    fn originals(&self) -> impl Iterator<Item = &Outgoing<'a>> {
        (0..)
            .zip(&self.outgoing)
            .filter(|(place, outgoing)| outgoing.original == *place)
            .map(|(_, outgoing)| outgoing)
    }

    pub fn commit(
        mut self,
        manager: &Manager,
        extent: Extent<'_>,
        settlements: &mut [(HeldDeliveries, Outcome)],
        companion: &mut dyn FnMut(usize, &mut Commit),
    ) -> Result<Committed, Obstacle> {
        settlements.iter().for_each(|(held, _)| _ = self.enrol(&held.queue));
        let (queues, now) = (std::mem::take(&mut self.queues), manager.context.now());
        let join = |locked| Party {
            locked,
            growth: Growth::default(),
            bursts: 0,
            unstored_memory: 0,
            effects: Effects::at(now),
        };
        let mut locks: Vec<_> =
            self.by_id.values().map(|&index| (index, queues[index].locked.lock())).collect();
        locks.sort_unstable_by_key(|(index, _)| *index);
        let mut parties: Vec<Party<'_>> = locks.into_iter().map(|(_, locked)| join(locked)).collect();
        let is_frugal = manager.context.memory().is_cache_full();
        parties.iter_mut().for_each(|party| party.locked.state.set_frugal(is_frugal));
        if self.places.iter().any(|&(index, _)| parties[index].locked.state.deleted) {
            return Err(Obstacle::Stale);
        }
        for (held, _) in settlements.iter().filter(|(_, outcome)| *outcome == Outcome::Accepted) {
            let party = &mut parties[self.by_id[&held.queue.id]];
            party.growth.messages -= held.numbers.len() as i64;
            party.growth.bytes -= party.locked.state.size_of(&held.numbers) as i64;
        }
        // Held until the commit is made, so that a resend can never be confirmed ahead of its original.
        let mut duplicates = self
            .outgoing
            .iter()
            .any(|outgoing| outgoing.history.is_some())
            .then(|| manager.duplicates.lock());
        self.reserve(manager, &queues, &mut parties, duplicates.as_deref_mut(), extent)?;

        let (mut commit, bursts, stored_bytes) = self.enqueues(&parties, now);
        if let Some(duplicates) = &mut duplicates {
            self.remember(duplicates, &mut commit);
        }
        for (held, outcome) in settlements {
            held.queue.trace(format_args!("settled {} by a commit: {outcome:?}", held.numbers.len()));
            let Party { locked, effects, .. } = &mut parties[self.by_id[&held.queue.id]];
            locked.state.settle_held(&std::mem::take(&mut held.numbers), outcome, effects);
            commit.append(&mut effects.changes);
        }
        let count = self.originals().map(Outgoing::count).sum::<u64>() as usize;
        companion(count, &mut commit);
        let needs_no_sync = |change: &&Change| match change {
            Change::Enqueue { placements, .. } => !placements.iter().any(|placement| placement.durable),
            _ => false,
        };
        let length: u64 = commit.iter().map(Change::positions).sum();
        let unawaited: u64 = commit.iter().rev().take_while(needs_no_sync).map(Change::positions).sum();
        let last = manager.store.commit(commit).0;
        let first = last + 1 - length;
        let confirm_at = match unawaited < length {
            _ if bursts.len() < self.outgoing.len() => manager.store.written(),
            true => Position(last - unawaited),
            false => Position(0),
        };
        drop(duplicates);

        let drops = manager.context.drops();
        drops.add(
            DropReason::Duplicate,
            self.originals().filter(|outgoing| outgoing.is_duplicate).count() as u64,
        );
        let traced = manager.context.tracer().is_on(Space::Queue).then(|| self.totals(queues.len()));
        // Filling one queue after the other is kinder to the processor's cache than going round them.
        let mut arrivals: Vec<_> = parties.iter().map(|party| Vec::with_capacity(party.bursts)).collect();
        let mut number = first;
        for (outgoing, burst) in self.outgoing.iter().filter(|outgoing| !outgoing.is_duplicate).zip(&bursts) {
            if let Some(reason) = outgoing.unwanted.filter(|_| outgoing.places.is_empty()) {
                drops.add(reason, burst.count());
            }
            for &(index, storage) in &self.places[outgoing.places.clone()] {
                arrivals[index].push((Position(number), burst, &outgoing.terms, storage));
            }
            number += burst.count();
        }
        for (Party { locked, effects, .. }, arrivals) in parties.iter_mut().zip(arrivals) {
            for (number, burst, terms, storage) in arrivals {
                locked.state.enqueue(number, burst, *terms, storage, effects);
            }
        }
        // A queue that is left alone with a burst can move its bodies.
        drop(bursts);
        for (queue, party) in queues.iter().zip(parties) {
            queue.finish(party.locked, party.effects);
        }
        for (queue, (messages, bytes)) in queues.iter().zip(traced.into_iter().flatten()) {
            if messages > 0 {
                queue.trace(format_args!("enqueued {messages}, of {bytes} bytes"));
            }
        }
        Ok(Committed { accepted: Accepted { count, confirm_at }, stored_bytes })
    }

    /// The messages and bytes for each queue.
    fn totals(&self, queues: usize) -> Vec<(u64, u64)> {
        let mut totals = vec![(0, 0); queues];
        for outgoing in self.outgoing.iter().filter(|outgoing| !outgoing.is_duplicate) {
            for &(index, _) in &self.places[outgoing.places.clone()] {
                totals[index] = (totals[index].0 + outgoing.count(), totals[index].1 + outgoing.size);
            }
        }
        totals
    }

    /// With the burst of each, and the size of the bodies that they write.
    fn enqueues(&mut self, parties: &[Party<'_>], at: Timestamp) -> (Commit, Vec<Burst>, u64) {
        let (mut bursts, mut stored_bytes) = (Vec::with_capacity(self.outgoing.len()), 0);
        let enqueue = |outgoing: &mut Outgoing<'_>| {
            let placement = |&(index, storage): &(usize, Storage)| {
                let state = &parties[index].locked.state;
                state.placement(state.terms_here(outgoing.terms).priority, storage)
            };
            let placements: Placements = match &self.places[outgoing.places.clone()] {
                [only] => placement(only).map(|only| [only].into()).unwrap_or_default(),
                places => places.iter().filter_map(placement).collect(),
            };
            stored_bytes += if placements.is_empty() { 0 } else { outgoing.size };
            let burst = outgoing.message.take(outgoing.followers);
            bursts.push(burst.clone());
            Change::Enqueue { burst, staged: outgoing.staged.take(), placements, at }
        };
        // One more is usual: a lane's mark, or the ids to remember.
        let mut commit = Commit::with_capacity(self.outgoing.len() + 1);
        commit.extend(self.outgoing.iter_mut().filter(|outgoing| !outgoing.is_duplicate).map(enqueue));
        (commit, bursts, stored_bytes)
    }

    fn ids_of(&self, outgoing: &[Outgoing<'_>]) -> impl Iterator<Item = (History, u128)> {
        let with_ids = outgoing.iter().filter_map(|it| Some((it.history?, &self.ids[it.ids.clone()])));
        with_ids.flat_map(|(history, ids)| ids.iter().map(move |&id| (history, id)))
    }

    fn remember(&self, duplicates: &mut Duplicates, commit: &mut Commit) {
        let mut new: Vec<_> = self.ids_of(&self.outgoing).collect();
        new.sort_by_key(|(history, _)| *history);
        for alike in new.chunk_by(|one, other| one.0 == other.0) {
            duplicates.remember(alike[0].0, alike.iter().map(|(_, fingerprint)| *fingerprint), commit);
        }
        duplicates.trim(commit);
    }
}
