//! Counts of messages that were discarded, by reason, since the router started.

use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DropReason {
    Expired,
    /// Published to a topic that nobody subscribes to.
    NoSubscriber,
    /// A subscription was full, and it or the message was not durable.
    SlowSubscriber,
    /// Its temporary destination or its subscription had ended.
    DestinationGone,
    /// Non-persistent, and under way to another router when the path broke. It may have arrived.
    NonPersistentInTransit,
    /// Non-persistent, and paged to disk when the router last stopped.
    NonPersistentAtRestart,
    /// Sent again with a message id that its destination had already accepted.
    Duplicate,
    /// Refused, and sent in a way that leaves no answer to say so.
    Refused,
    /// An operator has removed it.
    Purged,
}

impl DropReason {
    pub const ALL: [DropReason; 9] = [
        Self::Expired,
        Self::NoSubscriber,
        Self::SlowSubscriber,
        Self::DestinationGone,
        Self::NonPersistentInTransit,
        Self::NonPersistentAtRestart,
        Self::Duplicate,
        Self::Refused,
        Self::Purged,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Expired => "expired",
            Self::NoSubscriber => "no-subscriber",
            Self::SlowSubscriber => "slow-subscriber",
            Self::DestinationGone => "destination-gone",
            Self::NonPersistentInTransit => "non-persistent-in-transit",
            Self::NonPersistentAtRestart => "non-persistent-at-restart",
            Self::Duplicate => "duplicate",
            Self::Refused => "refused",
            Self::Purged => "purged",
        }
    }
}

#[derive(Debug, Default)]
pub struct Drops([AtomicU64; DropReason::ALL.len()]);

impl Drops {
    pub fn add(&self, reason: DropReason, messages: u64) {
        self.0[reason as usize].fetch_add(messages, Ordering::Relaxed);
    }

    pub fn get(&self, reason: DropReason) -> u64 {
        self.0[reason as usize].load(Ordering::Relaxed)
    }
}
