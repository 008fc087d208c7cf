//! The heart of the send path, for plain sends and transactions alike: lock every queue concerned, see
//! what fits, take journal positions, enqueue. So queue order is journal order.

use std::ops::Range;
use std::sync::{Arc, LazyLock};
use std::task::Waker;

use apus_kernel::services::{Accepted, Change, Commit, Origin, Outcome, Position, Refusal, StagedBody};
use apus_kernel::{DropReason, Space};
use apus_message::{Message, Selector, Timestamp};
use parking_lot::MutexGuard;

use crate::consumer::HeldDeliveries;
use crate::duplicates::{Duplicates, History};
use crate::manager::Manager;
use crate::queue::{Locked, Queue};
use crate::route::Route;
use crate::service::REASON_PROPERTY;
use crate::state::{Effects, Growth, Storage, Terms, cost};

struct Outgoing {
    message: Message,
    staged: Option<Arc<dyn StagedBody>>,
    terms: Terms,
    history: Option<(History, u128)>,
    /// Its part of `Plan::copies`.
    copies: Range<usize>,
    is_duplicate: bool,
}

/// Whether a commit may leave messages for later.
#[derive(Clone, Copy)]
pub(crate) enum Extent<'a> {
    /// As many as fit. If that is none, the waker is woken when there is room.
    Prefix(Option<&'a Waker>),
    Whole,
}

pub(crate) enum Obstacle {
    /// A target has been deleted: resolve again.
    Stale,
    Full(Refusal),
    DiskFull,
}

/// All that can be worked out without a lock, selectors included.
pub(crate) struct Plan {
    origin: Origin,
    /// Only what can stay in memory is taken then. Consumers need lookups to drain the disk.
    pub disk_full: bool,
    /// In the order of their ids, in which they are locked.
    queues: Vec<Arc<Queue>>,
    outgoing: Vec<Outgoing>,
    /// Indexes into `queues`, each with the storage chosen there.
    copies: Vec<(usize, Storage)>,
}

/// A locked queue, and what this commit does to it.
struct Party<'a> {
    locked: MutexGuard<'a, Locked>,
    growth: Growth,
    unstored_memory: u64,
    effects: Effects,
}

/// A selector reads no further than the properties, which matters under the locks.
fn is_dead_letter(message: &Message) -> bool {
    static HAS_REASON: LazyLock<Option<Selector>> =
        LazyLock::new(|| Selector::parse(&format!("{REASON_PROPERTY} IS NOT NULL")).expect("it is valid"));
    HAS_REASON.iter().any(|selector| selector.matches(message))
}

impl Plan {
    pub fn new(origin: Origin, queues: impl Iterator<Item = Arc<Queue>>) -> Self {
        let mut queues: Vec<_> = queues.collect();
        queues.sort_by_key(|queue| queue.id);
        queues.dedup_by_key(|queue| queue.id);
        Self { origin, disk_full: false, queues, outgoing: Vec::new(), copies: Vec::new() }
    }

    fn index_of(queues: &[Arc<Queue>], queue: &Queue) -> usize {
        queues.binary_search_by_key(&queue.id, |listed| listed.id).expect("the plan was made with this queue")
    }

    pub fn add(&mut self, route: &Route, mut message: Message, staged: Option<Arc<dyn StagedBody>>) {
        // What has been delivered somewhere and is sent on is no resend, even if it has been here before.
        let is_original = std::mem::take(&mut message.envelope.delivery_count) == 0;
        message.envelope.topic.clone_from(&route.topic);
        let start = self.copies.len();
        let takers = route
            .targets
            .iter()
            .filter(|(_, selector)| selector.iter().all(|selector| selector.matches(&message)));
        self.copies.extend(takers.map(|(queue, _)| (Self::index_of(&self.queues, queue), Storage::Memory)));
        let handling = message.handling();
        let history =
            route.destination.filter(|_| is_original).zip(handling.message_id).map(|(destination, id)| {
                (History { destination, stored: message.envelope.persistent }, destination.fingerprint(id))
            });
        let terms = Terms::of(&message, &handling);
        self.outgoing.push(Outgoing {
            message,
            staged,
            terms,
            history,
            copies: start..self.copies.len(),
            is_duplicate: false,
        });
    }

    pub fn commit(
        mut self,
        manager: &Manager,
        extent: Extent<'_>,
        settlements: &mut [(HeldDeliveries, Outcome)],
        companion: &mut dyn FnMut(usize, &mut Commit),
    ) -> Result<Accepted, Obstacle> {
        let (queues, now) = (std::mem::take(&mut self.queues), Timestamp::now());
        let join = |locked| Party {
            locked,
            growth: Growth::default(),
            unstored_memory: 0,
            effects: Effects::at(now),
        };
        let mut parties: Vec<Party<'_>> = queues.iter().map(|queue| join(queue.locked.lock())).collect();
        if self.copies.iter().any(|&(index, _)| parties[index].locked.state.deleted) {
            return Err(Obstacle::Stale);
        }
        for (held, _) in settlements.iter().filter(|(_, outcome)| *outcome == Outcome::Accepted) {
            let party = &mut parties[Self::index_of(&queues, &held.queue)];
            party.growth.messages -= held.numbers.len() as i64;
            party.growth.bytes -= party.locked.state.size_of(&held.numbers) as i64;
        }
        // Held until the commit is made, so that a resend can never be confirmed ahead of its original.
        let mut duplicates = self
            .outgoing
            .iter()
            .any(|outgoing| outgoing.history.is_some())
            .then(|| manager.duplicates.lock());
        self.reserve(&queues, &mut parties, duplicates.as_deref_mut(), extent)?;

        let mut commit = self.enqueues(&parties);
        let enqueues = commit.len();
        if let Some(duplicates) = &mut duplicates {
            self.remember(duplicates, &mut commit);
        }
        for (held, outcome) in settlements {
            held.queue.trace(format_args!("settled {} by a commit: {outcome:?}", held.numbers.len()));
            let Party { locked, effects, .. } = &mut parties[Self::index_of(&queues, &held.queue)];
            locked.state.settle_held(&std::mem::take(&mut held.numbers), outcome, effects);
            commit.append(&mut effects.changes);
        }
        companion(self.outgoing.len(), &mut commit);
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
        drops.add(DropReason::Duplicate, (self.outgoing.len() - enqueues) as u64);
        for (number, outgoing) in
            (first..).zip(self.outgoing.iter().filter(|outgoing| !outgoing.is_duplicate))
        {
            if outgoing.copies.is_empty() {
                drops.add(DropReason::NoSubscriber, 1);
            }
            for &(index, storage) in &self.copies[outgoing.copies.clone()] {
                let Party { locked, effects, .. } = &mut parties[index];
                locked.state.enqueue(Position(number), &outgoing.message, outgoing.terms, storage, effects);
            }
        }
        for (queue, party) in queues.iter().zip(parties) {
            queue.finish(party.locked, party.effects);
        }
        if manager.context.tracer().is_on(Space::Queue) {
            self.trace_enqueues(&queues);
        }
        Ok(Accepted { count: self.outgoing.len(), confirm_at })
    }

    fn trace_enqueues(&self, queues: &[Arc<Queue>]) {
        let mut totals = vec![(0, 0); queues.len()];
        for outgoing in self.outgoing.iter().filter(|outgoing| !outgoing.is_duplicate) {
            for &(index, _) in &self.copies[outgoing.copies.clone()] {
                totals[index] = (totals[index].0 + 1, totals[index].1 + outgoing.message.size());
            }
        }
        for (queue, (messages, bytes)) in queues.iter().zip(totals).filter(|(_, total)| total.0 > 0) {
            queue.trace(format_args!("enqueued {messages}, of {bytes} bytes"));
        }
    }

    /// Cuts the plan down to what fits, marks its duplicates, and chooses where each copy is kept.
    fn reserve(
        &mut self,
        queues: &[Arc<Queue>],
        parties: &mut [Party<'_>],
        mut duplicates: Option<&mut Duplicates>,
        extent: Extent<'_>,
    ) -> Result<(), Obstacle> {
        let mut first_misfit = None;
        'messages: for (place, outgoing) in self.outgoing.iter_mut().enumerate() {
            if let Some((duplicates, (_, fingerprint))) = duplicates.as_deref_mut().zip(outgoing.history)
                && !duplicates.claim(fingerprint)
            {
                outgoing.history = None;
                // An operator who sends a dead letter back to its queue means it.
                outgoing.is_duplicate = !is_dead_letter(&outgoing.message);
                if outgoing.is_duplicate {
                    continue;
                }
            }
            let (size, mut is_durable) = (outgoing.message.size(), false);
            for (index, storage) in &mut self.copies[outgoing.copies.clone()] {
                let Party { locked, growth, unstored_memory, .. } = &mut parties[*index];
                *growth = Growth { messages: growth.messages + 1, bytes: growth.bytes + size as i64 };
                if locked.state.holds_back(self.origin)
                    && let Some(limit) = locked.state.broken_limit(*growth)
                {
                    first_misfit = Some((place, Some((*index, limit))));
                    break 'messages;
                }
                *storage = locked.state.storage_for(
                    outgoing.message.envelope.persistent,
                    outgoing.terms,
                    *unstored_memory + cost(size),
                    self.disk_full,
                );
                if self.disk_full && *storage != Storage::Memory {
                    first_misfit = Some((place, None));
                    break 'messages;
                }
                *unstored_memory += if *storage == Storage::Memory { cost(size) } else { 0 };
                is_durable |= *storage == Storage::Durable;
            }
            if let Some((history, _)) = &mut outgoing.history {
                history.stored = is_durable;
            }
        }

        let Some((place, full_queue)) = first_misfit else { return Ok(()) };
        let kept = if matches!(extent, Extent::Whole) { 0 } else { place };
        if let Some(duplicates) = duplicates {
            let claimed = self.outgoing[kept..=place].iter().filter_map(|outgoing| outgoing.history);
            claimed.for_each(|(_, fingerprint)| duplicates.retract(fingerprint));
        }
        self.outgoing.truncate(kept);
        if kept > 0 {
            return Ok(());
        }
        let (index, limit) = full_queue.ok_or(Obstacle::DiskFull)?;
        if let Extent::Prefix(Some(waker)) = extent {
            queues[index].wait_for_room(&mut parties[index].locked, waker);
        }
        Err(Obstacle::Full(Refusal::QueueFull { queue: queues[index].label().into(), limit }))
    }

    fn enqueues(&mut self, parties: &[Party<'_>]) -> Commit {
        let enqueue = |outgoing: &mut Outgoing| {
            let placement = |&(index, storage): &(usize, Storage)| {
                let state = &parties[index].locked.state;
                state.placement(state.terms_here(outgoing.terms).priority, storage)
            };
            let placements = self.copies[outgoing.copies.clone()].iter().filter_map(placement).collect();
            Change::Enqueue { message: outgoing.message.clone(), staged: outgoing.staged.take(), placements }
        };
        self.outgoing.iter_mut().filter(|outgoing| !outgoing.is_duplicate).map(enqueue).collect()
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
