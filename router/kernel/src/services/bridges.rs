//! The hook by which bridges extend the send path and stand in for other brokers' destinations.

use apus_message::{Address, Selector};

use crate::services::{Consumer, ConsumerOptions, Destination, QueueId, Refusal};

/// Where a local bridge puts a copy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BridgeTarget {
    pub to: Address,
    pub selector: Option<Selector>,
    /// It gets only what no selector of the same bridge's other targets has taken.
    pub is_default: bool,
}

pub type AttachConsumer<'a> = &'a mut dyn FnMut(&ConsumerOptions) -> Result<Box<dyn Consumer>, Refusal>;

/// Senders keep the answers until `Queues::invalidate` is called.
pub trait Bridges: Send + Sync {
    /// The targets of each local bridge from this destination. Their copies share the original's commit.
    /// Dead letters, copies and the router's own destinations are never bridged.
    fn local_bridges(&self, source: &Destination) -> Vec<Vec<BridgeTarget>>;

    /// The `InternalQueue::Outbox` that takes the messages for this destination in its place, unless
    /// their origin is `Foreign`.
    fn outbox(&self, destination: &Destination) -> Option<QueueId>;

    /// Makes a consumer of one of this router's queues or topics. `attach` makes the ordinary one.
    fn consumer(
        &self,
        destination: &Destination,
        options: &ConsumerOptions,
        attach: AttachConsumer<'_>,
    ) -> Result<Box<dyn Consumer>, Refusal>;
}
