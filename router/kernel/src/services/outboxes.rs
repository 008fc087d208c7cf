//! The messages that a router holds for other routers: its own in outboxes, and others' that are parked.

use apus_message::{Message, QueueName, RouterName};
use async_trait::async_trait;

use crate::services::Refusal;

/// Another router's lane, of which something waits here.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParkedStatus {
    pub origin: RouterName,
    pub target: RouterName,
    /// `None` for the lane that all topics share.
    pub queue: Option<String>,
    pub messages: u64,
    /// What it takes of the quota.
    pub bytes: u64,
    pub waiting_for: String,
}

/// The lanes to one router, or some of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OutboxScope {
    pub router: RouterName,
    /// Only the messages for this queue.
    pub queue: Option<QueueName>,
    /// Only the publications.
    pub topics: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OutboxMessage {
    /// `None` for a publication, whose envelope names its topic.
    pub queue: Option<QueueName>,
    /// It may have been sent.
    pub in_doubt: bool,
    pub message: Message,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cleared {
    pub messages: u64,
    /// Kept, since they may have been sent.
    pub in_doubt: u64,
    /// Not redirected, since they are for the router's subscribers or temporary queues.
    pub bound: u64,
}

#[async_trait]
pub trait Outboxes: Send + Sync {
    fn parked(&self) -> Vec<ParkedStatus>;

    /// Lane by lane and oldest first, until `visit` returns false.
    async fn browse_outbox(
        &self,
        scope: &OutboxScope,
        visit: &mut (dyn FnMut(OutboxMessage) -> bool + Send),
    ) -> Result<(), Refusal>;

    /// Purges the messages, or with `to` sends them to the queues of the same names there. It takes those
    /// in doubt only with `force`, and returns once the change is permanent.
    async fn clear_outbox(
        &self,
        scope: &OutboxScope,
        to: Option<&RouterName>,
        force: bool,
    ) -> Result<Cleared, Refusal>;
}
