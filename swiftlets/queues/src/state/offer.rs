//! How a queue knows after a crash which messages a consumer may have seen.
//!
//! While it has consumers, it keeps a number on disk that runs a little ahead of what it hands out.
//! Recovery marks everything up to that number as redelivered. So a repeat is always marked, at the
//! price of marking some that were not delivered, and no delivery waits for a sync of its own.

use std::collections::VecDeque;

use apus_kernel::services::{Position, StoredQueue};

/// The offer is renewed when it is less than this many messages ahead, to twice as many.
pub(crate) const LEAD: usize = 512;

/// What a recovered offer covers. It ran ahead of the journal, into numbers that new messages will get.
pub(crate) fn in_doubt(stored: &[StoredQueue], offered: Position) -> Position {
    let affected = stored.iter().filter(|level| *level.numbers.start() <= offered);
    affected.map(|level| offered.min(*level.numbers.end())).max().unwrap_or_default()
}

struct Noted {
    through: Position,
    /// The commit that holds it.
    at: Position,
}

#[derive(Default)]
pub(crate) struct Offer {
    /// What the last run left. It holds until those messages are gone.
    pub in_doubt: Position,
    through: Position,
    /// The last renewal that is known to be synced, and all since. Other queues' traffic moves the numbers on too,
    /// so each message of a quiet queue may bring one, and it must not wait for those of later messages.
    renewals: VecDeque<Noted>,
}

impl Offer {
    pub fn recovered(in_doubt: Position) -> Self {
        Self { in_doubt, ..Self::default() }
    }

    /// The number to store, if the one stored does not reach well past what was just `dealt`.
    pub fn renew(&mut self, dealt: Position, later: impl FnOnce() -> Position) -> Option<Position> {
        if dealt.0 + LEAD as u64 <= self.through.0 {
            return None;
        }
        self.through = Position(later().0 + 2 * LEAD as u64);
        Some(self.through.max(self.in_doubt))
    }

    /// With the last consumer gone, delivery counts tell the truth again.
    pub fn withdraw(&mut self) -> Option<Position> {
        let had_offered = self.through > Position(0);
        *self = Self::recovered(self.in_doubt);
        had_offered.then_some(self.in_doubt)
    }

    pub fn committed(&mut self, at: Position, synced: Position) {
        // A consumer may never take what it is dealt.
        self.note_synced(synced);
        if self.through > Position(0) {
            self.renewals.push_back(Noted { through: self.through, at });
        }
    }

    pub fn note_synced(&mut self, synced: Position) {
        while self.renewals.get(1).is_some_and(|next| next.at <= synced) {
            self.renewals.pop_front();
        }
    }

    /// What has yet to be synced before this durable message may be handed out: itself, or the offer that covers it.
    #[inline]
    pub fn awaited(&self, number: Position, synced: Position) -> Option<Position> {
        // Only a queue in transit has none, and it offers nothing.
        let covering = self.renewals.iter().find(|renewal| number <= renewal.through);
        Some(covering.map_or(number, |renewal| renewal.at.max(number))).filter(|at| *at > synced)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn synced_renewals_are_forgotten_although_nothing_is_taken() {
        let mut offer = Offer::default();
        for dealt in (1..=100).map(|round| Position(round * 10_000)) {
            offer.renew(dealt, || dealt).expect("the last does not reach so far");
            let (at, synced) = (Position(dealt.0 + 1), dealt);
            offer.committed(at, synced);
            assert_eq!(offer.awaited(dealt, synced), Some(at));
            assert_eq!(offer.awaited(dealt, at), None);
        }
        assert_eq!(offer.renewals.len(), 2);
    }
}
