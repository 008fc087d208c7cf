//! The heart of the send path, for plain sends and transactions alike: lock every queue concerned, see
//! what fits, take journal positions, enqueue. So queue order is journal order.

mod loan;
mod reserve;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::task::Waker;

use apus_kernel::services::{
    Accepted, Change, Commit, Origin, Outcome, Placements, Position, QueueId, Refusal, StagedBody,
};
use apus_kernel::{DropReason, Space};
use apus_message::{Message, Timestamp};
use parking_lot::MutexGuard;

use crate::consumer::HeldDeliveries;
use crate::duplicates::{Duplicates, History};
use crate::manager::Manager;
use crate::queue::{Locked, Queue};
use crate::route::{Branch, Errand, Overflow, Route};
use crate::state::{Effects, Growth, Storage, Terms};
use loan::Loan;

/// A message under one number. What a sender has sent is followed by the copies that it gives rise to.
struct Outgoing<'a> {
    message: Loan<'a>,
    staged: Option<Arc<dyn StagedBody>>,
    terms: Terms,
    /// The place in the plan of what was sent: its own, unless it is a copy.
    original: usize,
    history: Option<(History, u128)>,
    /// Another broker delivers it for the first time, so it is no repeat whatever its id.
    is_fresh: bool,
    overflow: Option<Arc<Overflow>>,
    /// Its part of `Plan::places`.
    places: Range<usize>,
    /// How it is counted if no queue gets it.
    unwanted: Option<DropReason>,
    is_duplicate: bool,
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
}

/// A locked queue, and what this commit does to it.
struct Party<'a> {
    locked: MutexGuard<'a, Locked>,
    growth: Growth,
    unstored_memory: u64,
    effects: Effects,
}

impl<'a> Plan<'a> {
    pub fn new(origin: Origin, errand: Errand) -> Self {
        let (queues, by_id, outgoing, places) = Default::default();
        Self { origin, errand, disk_full: false, queues, by_id, outgoing, places }
    }

    pub fn expect(&mut self, messages: usize) {
        self.outgoing.reserve(messages);
        self.places.reserve(messages);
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

    /// A message that `commit` accepts may be left without its body. Any other stays as it is.
    pub fn add(&mut self, route: &Route, message: &'a mut Message, staged: Option<Arc<dyn StagedBody>>) {
        // What has been delivered somewhere and is sent on is no resend, even if it has been here before.
        let is_original = message.envelope.delivery_count == 0;
        let is_foreign = self.origin == Origin::Foreign;
        let mut message = Loan::Lent(message);
        if !route.keeps_delivery_count && !is_original {
            message.to_mut().envelope.delivery_count = 0;
        }
        if let Some(witness) = &route.witness {
            message = Loan::own(witness.sign(message.clone()));
        }
        let handling = message.handling();
        let history = route.destination.filter(|_| is_original || is_foreign).zip(handling.message_id).map(
            |(destination, id)| {
                // What comes back from another broker is no resend of what a client has sent there.
                (History { destination, stored: false }, destination.fingerprint(id) ^ u128::from(is_foreign))
            },
        );
        let (terms, original) = (Terms::of(&message, &handling), self.outgoing.len());
        if route.is_plain() {
            self.add_branch(&route.branches[0], message, staged, terms, original);
        } else {
            self.add_with_copies(route, message, staged, terms);
        }
        self.outgoing[original].history = history;
        self.outgoing[original].is_fresh = is_foreign && is_original;
    }

    fn add_with_copies(
        &mut self,
        route: &Route,
        message: Loan<'a>,
        staged: Option<Arc<dyn StagedBody>>,
        terms: Terms,
    ) {
        let (copies, original) = (route.copies(&message), self.outgoing.len());
        let registered = route.branches[1..].iter().map(|branch| (branch, message.envelope.bridged));
        let others: Vec<_> = registered
            .chain(copies.map(|branch| (branch, true)))
            .map(|(branch, bridged)| {
                let mut copy = message.clone();
                copy.envelope.bridged = bridged;
                (branch, Loan::own(copy))
            })
            .collect();
        let is_taken = !others.is_empty();
        for (branch, message) in [(&route.branches[0], message)].into_iter().chain(others) {
            self.add_branch(branch, message, staged.clone(), terms, original);
        }
        if is_taken {
            self.outgoing[original].unwanted = None;
        }
    }

    fn add_branch(
        &mut self,
        branch: &Branch,
        mut message: Loan<'a>,
        staged: Option<Arc<dyn StagedBody>>,
        terms: Terms,
        original: usize,
    ) {
        if !branch.keeps_topic && message.envelope.topic != branch.topic {
            message.to_mut().envelope.topic.clone_from(&branch.topic);
        }
        let start = self.places.len();
        branch.targets.visit(&message, |queue| {
            let index = self.enrol(queue);
            self.places.push((index, Storage::Memory));
        });
        if let Some(overflow) = &branch.overflow {
            self.enrol(&overflow.dlq);
        }
        self.outgoing.push(Outgoing {
            message,
            staged,
            terms,
            original,
            history: None,
            is_fresh: false,
            overflow: branch.overflow.clone(),
            places: start..self.places.len(),
            unwanted: Some(DropReason::NoSubscriber),
            is_duplicate: false,
        });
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

        let (mut commit, stored_bytes) = self.enqueues(&parties, now);
        let enqueues = commit.len();
        if let Some(duplicates) = &mut duplicates {
            self.remember(duplicates, &mut commit);
        }
        for (held, outcome) in settlements {
            held.queue.trace(format_args!("settled {} by a commit: {outcome:?}", held.numbers.len()));
            let Party { locked, effects, .. } = &mut parties[self.by_id[&held.queue.id]];
            locked.state.settle_held(&std::mem::take(&mut held.numbers), outcome, effects);
            commit.append(&mut effects.changes);
        }
        let count = self.originals().count();
        companion(count, &mut commit);
        let confirms = commit.iter().rposition(|change| match change {
            Change::Enqueue { placements, .. } => placements.iter().any(|placement| placement.durable),
            _ => true,
        });
        let length = commit.len() as u64;
        let first = manager.store.commit(commit).0 + 1 - length;
        let confirm_at = match confirms {
            _ if enqueues < self.outgoing.len() => manager.store.written(),
            Some(index) => Position(first + index as u64),
            None => Position(0),
        };
        drop(duplicates);

        let drops = manager.context.drops();
        drops.add(
            DropReason::Duplicate,
            self.originals().filter(|outgoing| outgoing.is_duplicate).count() as u64,
        );
        let traced = manager.context.tracer().is_on(Space::Queue).then(|| self.totals(queues.len()));
        // Filling one queue after the other is kinder to the processor's cache than going round them.
        let room = |party: &Party<'_>| Vec::with_capacity(party.growth.messages.try_into().unwrap_or(0));
        let mut arrivals: Vec<_> = parties.iter().map(room).collect();
        let fresh = self.outgoing.iter().enumerate().filter(|(_, outgoing)| !outgoing.is_duplicate);
        for (number, (place, outgoing)) in (first..).zip(fresh) {
            if let Some(reason) = outgoing.unwanted.filter(|_| outgoing.places.is_empty()) {
                drops.add(reason, 1);
            }
            for &(index, storage) in &self.places[outgoing.places.clone()] {
                arrivals[index].push((Position(number), place, storage));
            }
        }
        for (Party { locked, effects, .. }, arrivals) in parties.iter_mut().zip(arrivals) {
            for (number, place, storage) in arrivals {
                let Outgoing { message, terms, places, .. } = &mut self.outgoing[place];
                let message =
                    if places.len() == 1 { Cow::Owned(message.take()) } else { Cow::Borrowed(&**message) };
                locked.state.enqueue(number, message, *terms, storage, effects);
            }
        }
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
                totals[index] = (totals[index].0 + 1, totals[index].1 + outgoing.message.size());
            }
        }
        totals
    }

    /// With the size of the bodies that they write.
    fn enqueues(&mut self, parties: &[Party<'_>], at: Timestamp) -> (Commit, u64) {
        let mut stored_bytes = 0;
        let enqueue = |outgoing: &mut Outgoing<'_>| {
            let placement = |&(index, storage): &(usize, Storage)| {
                let state = &parties[index].locked.state;
                state.placement(state.terms_here(outgoing.terms).priority, storage)
            };
            let placements: Placements = match &self.places[outgoing.places.clone()] {
                [only] => placement(only).map(|only| [only].into()).unwrap_or_default(),
                places => places.iter().filter_map(placement).collect(),
            };
            stored_bytes += if placements.is_empty() { 0 } else { outgoing.message.size() };
            Change::Enqueue {
                message: Message::clone(&outgoing.message),
                staged: outgoing.staged.take(),
                placements,
                at,
            }
        };
        // One more is usual: a lane's mark, or the ids to remember.
        let mut commit = Commit::with_capacity(self.outgoing.len() + 1);
        commit.extend(self.outgoing.iter_mut().filter(|outgoing| !outgoing.is_duplicate).map(enqueue));
        (commit, stored_bytes)
    }

    fn remember(&self, duplicates: &mut Duplicates, commit: &mut Commit) {
        let mut new: Vec<(History, u128)> =
            self.outgoing.iter().filter_map(|outgoing| outgoing.history).collect();
        new.sort_by_key(|(history, _)| *history);
        for alike in new.chunk_by(|one, other| one.0 == other.0) {
            duplicates.remember(alike[0].0, alike.iter().map(|(_, fingerprint)| *fingerprint), commit);
        }
        duplicates.trim(commit);
    }
}
