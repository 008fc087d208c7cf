//! The interfaces through which swiftlets reach each other.
//!
//! Calls on the message path are polled rather than awaited: one connection task drives many senders
//! and consumers, a batch at a time, and none of them can hold up the others.

mod access;
mod backlogs;
mod bridges;
mod configuration;
mod consumer;
mod destinations;
mod holdups;
mod links;
mod management;
mod naming;
mod outboxes;
mod queues;
mod refusal;
mod relocation;
mod routes;
mod sender;
mod store;
mod topics;
mod traces;
mod trail;

pub use access::{Access, Denial, Grants, Identity, Login, PeerRules, Place, Principal, Resource, Right};
pub use backlogs::{Backlogs, Disposal, Disposed, Selection, Source, dead_letter};
pub use bridges::{AttachConsumer, BridgeReports, BridgeState, BridgeStatus, BridgeTarget, Bridges};
pub use configuration::{Configuration, KeyChange, ObjectStatus};
pub use consumer::{
    Consumer, ConsumerOptions, ConsumerStatus, Delivery, Held, Outcome, SubscriptionName, Taken,
};
pub use destinations::Destinations;
pub use holdups::Holdups;
pub use links::{InterestStatus, LinkStatus, Traffic};
pub use management::{
    AdminError, Caller, Code, MAX_ADMIN_REQUEST_BYTES, Management, Reach, Responses, RoutedCall, RoutedCalls,
};
pub use naming::{Listing, Naming, Registration, ReplicationStatus};
pub use outboxes::{Cleared, OutboxMessage, OutboxScope, Outboxes, ParkedStatus};
pub use queues::{
    Aliases, Creation, DeadLetter, DeadLettering, Destination, Expander, Expansion, InternalQueue,
    LOOKUP_TOPIC, Limits, MAX_ALIAS_DEPTH, QueueDepth, QueueStatus, Queues, SlowSubscriber,
    SubscriptionRules, Target, TemporaryDestination,
};
pub use refusal::Refusal;
pub use relocation::{FIRST_REMOTE_NUMBER, Relocation, RemoteQueues};
pub use routes::{ConnectorStatus, ForgetError, LaneStatus, RouterStatus, Routes};
pub use sender::{Accepted, Origin, Sender, Transaction, WhenFull};
pub use store::{
    Backup, BackupPiece, Change, Commit, Placement, Placements, Position, QueueId, Read, ReadError, Share,
    StagedBody, Store, StoreError, StoredMessage, StoredQueue,
};
pub use topics::{Interest, RegisteredSubscription, SubscriptionStatus, Topics};
pub use traces::{InvalidFilter, TraceStatus, Traces};
pub use trail::{Barrier, BarrierKey, LinkFailure, Outage, Trail};
