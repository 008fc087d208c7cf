//! The hook by which bridges extend the send path and stand in for other brokers' destinations.

use std::time::Duration;

use apus_message::{Address, Selector, Timestamp};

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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BridgeState {
    /// Its first attempt is under way.
    #[default]
    Connecting,
    Running,
    /// Some or all of it does not work.
    Degraded,
    /// It is deleted, but its subscription on the other broker is not yet.
    Unsubscribing,
    /// It is deleted, and has left messages in its outbox.
    Removed,
}

impl BridgeState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Connecting => "connecting",
            Self::Running => "running",
            Self::Degraded => "degraded",
            Self::Unsubscribing => "unsubscribing",
            Self::Removed => "removed",
        }
    }
}

/// The fields are those of the admin API's `Bridge`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BridgeStatus {
    pub name: String,
    pub mode: &'static str,
    pub local: Option<String>,
    pub other: Option<String>,
    pub driver: Option<&'static str>,
    pub state: BridgeState,
    pub cause: Option<String>,
    pub waiting: Option<u64>,
    pub sent: Option<u64>,
    pub fetched: Option<u64>,
    pub oldest_age: Option<Duration>,
    pub last_acknowledged: Option<Timestamp>,
}

pub trait BridgeReports: Send + Sync {
    /// The local bridges in the order of the configuration, then the foreign ones by name.
    fn status(&self) -> Vec<BridgeStatus>;

    /// Where the local bridges put copies of what is sent to a destination.
    fn copies(&self, source: &Destination) -> Vec<BridgeTarget>;
}
