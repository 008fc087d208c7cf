//! Queues on other routers: consuming from them, and moving queues there.

use apus_message::{QueueName, RouterName};
use async_trait::async_trait;

use crate::services::{Consumer, ConsumerOptions, Position, Refusal};

/// The numbers of other routers' deliveries start here, so that one consumer can hold both kinds.
pub const FIRST_REMOTE_NUMBER: Position = Position(1 << 63);

/// What the queue manager needs of routing.
#[async_trait]
pub trait RemoteQueues: Send + Sync {
    /// It waits for a path, and carries on by another when that breaks.
    fn consumer(
        &self,
        queue: &QueueName,
        router: &RouterName,
        options: &ConsumerOptions,
    ) -> Result<Box<dyn Consumer>, Refusal>;

    /// Calls `Relocation::adopt` on that router.
    async fn ask_to_adopt(
        &self,
        queue: &QueueName,
        router: &RouterName,
        settings: String,
    ) -> Result<(), Refusal>;
}

#[async_trait]
pub trait Relocation: Send + Sync {
    /// Returns once the forwarding address is permanent, with the number of messages that are to follow.
    async fn relocate(&self, queue: &QueueName, to: &RouterName) -> Result<u64, Refusal>;

    /// Makes this router the queue's home, for good once this returns.
    async fn adopt(&self, queue: &QueueName, settings: &str) -> Result<(), Refusal>;
}
