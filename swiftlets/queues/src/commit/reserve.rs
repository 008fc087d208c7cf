//! Under the locks: which messages of a plan fit, which are resends, and where each is kept.

use std::sync::{Arc, LazyLock};

use apus_kernel::DropReason;
use apus_kernel::services::dead_letter::REASON;
use apus_kernel::services::{DeadLetter, Queues, Refusal};
use apus_message::{Message, Selector};

use super::{Extent, Loan, Obstacle, Party, Plan};
use crate::duplicates::Duplicates;
use crate::manager::Manager;
use crate::queue::Queue;
use crate::route::Errand;
use crate::state::{Growth, Storage, cost_of_many};

enum Misfit {
    /// The queue's index in the plan, and its refusal.
    Queue(usize, Refusal),
    Disk,
    /// There is one among the messages of a burst, which has to be split.
    Resend,
}

/// A selector reads no further than the properties, which matters under the locks.
fn is_dead_letter(message: &Message) -> bool {
    static HAS_REASON: LazyLock<Option<Selector>> =
        LazyLock::new(|| Selector::parse(&format!("{REASON} IS NOT NULL")).expect("it is valid"));
    HAS_REASON.iter().any(|selector| selector.matches(message))
}

impl Plan<'_> {
    /// Cuts the plan down to what fits. A message goes with all its copies or not at all.
    pub(super) fn reserve(
        &mut self,
        manager: &Manager,
        queues: &[Arc<Queue>],
        parties: &mut [Party<'_>],
        mut duplicates: Option<&mut Duplicates>,
        extent: Extent<'_>,
    ) -> Result<(), Obstacle> {
        let first_misfit = (0..self.outgoing.len()).find_map(|place| {
            let misfit = match self.is_resend(place, duplicates.as_deref_mut()) {
                true => (self.outgoing[place].count() > 1).then_some(Misfit::Resend),
                false => self.fit_or_overflow(place, manager, queues, parties).err(),
            };
            Some((place, misfit?))
        });
        let Some((place, misfit)) = first_misfit else { return Ok(()) };
        let kept = if matches!(extent, Extent::Whole) { 0 } else { self.outgoing[place].original };
        if let Some(duplicates) = duplicates {
            self.ids_of(&self.outgoing[kept..=place]).for_each(|(_, id)| duplicates.retract(id));
        }
        if kept > 0 {
            self.outgoing.truncate(kept);
            return Ok(());
        }
        Err(match (misfit, self.outgoing[place].count()) {
            (Misfit::Resend, _) | (_, 2..) => Obstacle::Uneven,
            (Misfit::Disk, _) => Obstacle::DiskFull,
            (Misfit::Queue(index, refusal), _) => {
                if let Extent::Prefix(Some(waker)) = extent {
                    queues[index].wait_for_room(&mut parties[index].locked, waker);
                }
                Obstacle::Full(refusal)
            }
        })
    }

    /// Claims the ids of a burst, unless it holds a resend.
    fn is_resend(&mut self, place: usize, duplicates: Option<&mut Duplicates>) -> bool {
        let is_copy_of_one = self.outgoing[self.outgoing[place].original].is_duplicate;
        let outgoing = &mut self.outgoing[place];
        outgoing.is_duplicate = is_copy_of_one;
        let ids = &self.ids[outgoing.ids.clone()];
        if let Some(duplicates) = duplicates
            && let Some(known) = ids.iter().position(|&id| !duplicates.claim(id))
        {
            ids[..known].iter().for_each(|&id| duplicates.retract(id));
            outgoing.history = None;
            // A burst of several is split and planned again.
            // An operator who sends a dead letter back to its queue means it.
            outgoing.is_duplicate =
                ids.len() > 1 || (!outgoing.is_fresh && !is_dead_letter(&outgoing.message));
        }
        outgoing.is_duplicate
    }

    fn fit_or_overflow(
        &mut self,
        place: usize,
        manager: &Manager,
        queues: &[Arc<Queue>],
        parties: &mut [Party<'_>],
    ) -> Result<(), Misfit> {
        let Some(overflow) = self.outgoing[place].overflow.take() else {
            return self.fit(place, queues, parties);
        };
        let refusal = match overflow.refusal.clone() {
            Some(refusal) => refusal,
            None => match self.fit(place, queues, parties) {
                Err(Misfit::Queue(_, refusal)) => refusal,
                fitted => return fitted,
            },
        };
        let (outgoing, start) = (&mut self.outgoing[place], self.places.len());
        outgoing.unwanted = Some(DropReason::SlowSubscriber);
        if outgoing.message.envelope.persistent {
            let (origin, destination) = (manager.context.router().clone(), overflow.address.clone());
            let why = DeadLetter { reason: refusal.to_string(), origin, destination, holder: None };
            outgoing.message = Loan::own(manager.dead_letter(&outgoing.message, &why));
            (outgoing.size, outgoing.terms) = (outgoing.message.size(), outgoing.terms.without_expiry());
            self.places.push((self.by_id[&overflow.dlq.id], Storage::Memory));
        }
        outgoing.places = start..self.places.len();
        self.fit(place, queues, parties)
    }

    fn fit(&mut self, place: usize, queues: &[Arc<Queue>], parties: &mut [Party<'_>]) -> Result<(), Misfit> {
        let outgoing = &self.outgoing[place];
        let (count, size, mut is_durable) = (outgoing.count(), outgoing.size, false);
        let memory = cost_of_many(count, size);
        for (index, storage) in &mut self.places[outgoing.places.clone()] {
            let Party { locked, growth, bursts, unstored_memory, .. } = &mut parties[*index];
            let grown =
                Growth { messages: growth.messages + count as i64, bytes: growth.bytes + size as i64 };
            let is_exempt = self.errand == Errand::Move && locked.state.policy.in_transit;
            // What an operator sends must not push other messages out.
            if (locked.state.holds_back(self.origin) || self.errand == Errand::Redirect)
                && !is_exempt
                && let Some(limit) = locked.state.broken_limit(grown)
            {
                return Err(Misfit::Queue(
                    *index,
                    Refusal::QueueFull { queue: queues[*index].label().into(), limit },
                ));
            }
            (*growth, *bursts) = (grown, *bursts + 1);
            *storage = locked.state.storage_for(
                outgoing.message.envelope.persistent,
                outgoing.terms,
                *unstored_memory + memory,
                self.disk_full,
            );
            if self.disk_full && *storage != Storage::Memory {
                return Err(Misfit::Disk);
            }
            *unstored_memory += if *storage == Storage::Memory { memory } else { 0 };
            is_durable |= *storage == Storage::Durable;
        }
        let original = outgoing.original;
        if let Some(history) = &mut self.outgoing[original].history {
            history.stored |= is_durable;
        }
        Ok(())
    }
}
