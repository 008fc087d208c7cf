//! What a queue knows of why its messages stay, beyond its depth.

use apus_message::{Address, Timestamp};

use crate::services::SlowSubscriber;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Holdups {
    /// While it is full: the limit, as the configuration spells it.
    pub limit: Option<String>,
    /// How many messages every consumer has passed over. Zero until all of them have seen the whole queue.
    pub passed_over: u64,
    /// How many wait for their delivery time, and how many for another attempt after failed ones.
    pub scheduled: u64,
    pub backing_off: u64,
    /// When the first of those is due.
    pub next_due: Option<Timestamp>,
    /// Set for a subscription.
    pub slow_subscriber: Option<SlowSubscriber>,
    /// Absent for `dlq`.
    pub dead_letter_queue: Option<Address>,
}
