//! What an operator does with the messages that a queue or a subscription holds.

use std::collections::BTreeSet;

use apus_message::{Address, QueueName, RouterName, Selector};
use async_trait::async_trait;

use crate::services::{Delivery, Position, Principal, QueueId, Refusal};

/// The properties that a dead letter gains.
pub mod dead_letter {
    pub const REASON: &str = "ApusDeadLetterReason";
    pub const ORIGIN: &str = "ApusOriginRouter";
    pub const DESTINATION: &str = "ApusOriginalDestination";
    /// For a publication: which of its topic's subscribers have missed it.
    pub const SUBSCRIBERS: &str = "ApusOriginalSubscribers";
    pub const ALL: [&str; 4] = [REASON, ORIGIN, DESTINATION, SUBSCRIBERS];
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Queue(QueueName),
    Subscription(QueueId),
}

/// Some of the messages that are there when a call begins, by priority and then oldest first. Delayed
/// ones are among them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    pub source: Source,
    pub selector: Option<Selector>,
    /// Unless it is empty, only these.
    pub numbers: BTreeSet<Position>,
    pub limit: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Disposal {
    Purge,
    Move(Address),
    /// From a durable subscription to the one of the same name, client id and topic on that router.
    HandOver(RouterName),
    /// Each dead letter to where it was.
    Replay,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Disposed {
    pub messages: u64,
    /// How many of the selected messages stay, and the first few different reasons.
    pub kept: u64,
    pub reasons: Vec<String>,
    /// For the last of the reasons. `kept` leaves out the messages that it had not come to.
    pub stopped: bool,
}

/// Those that take a user check the grants for each destination.
#[async_trait]
pub trait Backlogs: Send + Sync {
    /// Goes on until `visit` returns false. It also shows what consumers have and have not settled.
    async fn browse(
        &self,
        user: &Principal,
        selection: &Selection,
        visit: &mut (dyn FnMut(Delivery) -> bool + Send),
    ) -> Result<(), Refusal>;

    /// Returns once the change is permanent. If it is dropped earlier, each message is here or there.
    async fn dispose(
        &self,
        user: &Principal,
        selection: &Selection,
        disposal: Disposal,
    ) -> Result<Disposed, Refusal>;

    /// Returns once the change is permanent.
    async fn set_paused(&self, user: &Principal, source: &Source, paused: bool) -> Result<(), Refusal>;

    /// Deletes a queue that has no entry of its own, and with `force` one that holds messages. Returns how
    /// many it held, once that is permanent.
    async fn delete_queue(&self, name: &QueueName, force: bool) -> Result<u64, Refusal>;
}
