//! How a queue knows after a crash which messages a consumer may have seen.
//!
//! While it has consumers, it keeps a number on disk that runs a little ahead of what it hands out.
//! Recovery marks everything up to that number as redelivered. So a repeat is always marked, at the
//! price of marking some that were not delivered, and no delivery waits for a sync of its own.

use apus_kernel::services::{Position, StoredQueue};

/// The offer is renewed when it is less than this many messages ahead, to twice as many.
pub(crate) const LEAD: usize = 512;

/// What a recovered offer covers. It ran ahead of the journal, into numbers that new messages will get.
pub(crate) fn in_doubt(stored: &[StoredQueue], offered: Position) -> Position {
    let affected = stored.iter().filter(|level| *level.numbers.start() <= offered);
    affected.map(|level| offered.min(*level.numbers.end())).max().unwrap_or_default()
}

#[derive(Clone, Copy, Default)]
struct Noted {
    through: Position,
    /// The commit that holds it.
    at: Position,
}

#[derive(Default)]
pub(crate) struct Offer {
    /// What the last run left. It holds until those messages are gone.
    pub in_doubt: Position,
    latest: Noted,
    previous: Noted,
    /// `latest` has been renewed, and the driver has yet to say where it is committed.
    uncommitted: bool,
}

impl Offer {
    pub fn recovered(in_doubt: Position) -> Self {
        Self { in_doubt, ..Self::default() }
    }

    /// The number to store, if the one stored does not reach well past what was just `dealt`.
    pub fn renew(&mut self, dealt: Position, later: impl FnOnce() -> Position) -> Option<Position> {
        if dealt.0 + LEAD as u64 <= self.latest.through.0 {
            return None;
        }
        if !std::mem::replace(&mut self.uncommitted, true) {
            self.previous = self.latest;
        }
        self.latest.through = Position(later().0 + 2 * LEAD as u64);
        Some(self.latest.through.max(self.in_doubt))
    }

    /// With the last consumer gone, delivery counts tell the truth again.
    pub fn withdraw(&mut self) -> Option<Position> {
        let had_offered = self.latest.through > Position(0);
        *self = Self::recovered(self.in_doubt);
        had_offered.then_some(self.in_doubt)
    }

    pub fn committed(&mut self, at: Position) {
        (self.latest.at, self.uncommitted) = (at, false);
    }

    /// What must be synced before this message may be handed out.
    pub fn covers(&self, number: Position) -> Position {
        if number <= self.previous.through { self.previous.at } else { self.latest.at }
    }
}
