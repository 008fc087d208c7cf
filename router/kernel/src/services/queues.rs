//! The queue manager, which owns the send path, and the hooks by which other swiftlets extend it.

use std::num::{NonZeroU32, NonZeroU64};
use std::sync::Arc;
use std::time::Duration;

use apus_message::{Address, Kind, Message, QueueName, RouterName, Selector, Timestamp, TopicPattern};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::Size;
use crate::services::{
    Bridges, Consumer, ConsumerOptions, ConsumerStatus, Destinations, Holdups, Origin, Position, Principal,
    QueueId, Refusal, RemoteQueues, Sender, Topics, Transaction, WhenFull,
};

/// The topic on which routers ask each other for names. It always exists, and is global.
pub const LOOKUP_TOPIC: &str = "swiftmq.jndi";

/// What an address means once aliases are followed and the kind is decided.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    Queue(QueueName),
    RemoteQueue(QueueName, RouterName),
    Topic { topic: TopicPattern, global: bool },
}

impl Destination {
    pub fn address(&self) -> Address {
        match self {
            Self::Queue(name) => Address::queue(name, None),
            Self::RemoteQueue(name, router) => Address::queue(name, Some(router)),
            Self::Topic { topic, .. } => Address::topic(topic),
        }
    }
}

/// How many aliases one name may lead through.
pub const MAX_ALIAS_DEPTH: usize = 8;

pub trait Aliases: Send + Sync {
    /// The end of the alias chain that starts at this name, if it is an alias.
    fn follow(&self, address: &Address) -> Option<Address>;
}

/// Why a queue that does not exist would be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Creation {
    /// An entry with wildcards matches it.
    ByEntry,
    /// `auto-create` is on.
    Automatic,
}

#[derive(Clone, Copy, Debug)]
pub struct Expansion<'a> {
    pub destination: &'a Destination,
    pub persistent: bool,
    pub origin: Origin,
    pub client_id: Option<&'a str>,
}

/// A queue that gets a copy of each message, or of those that its selector takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub queue: QueueId,
    pub selector: Option<Selector>,
}

impl From<QueueId> for Target {
    fn from(queue: QueueId) -> Self {
        Self { queue, selector: None }
    }
}

pub trait Expander: Send + Sync {
    /// Appends the internal queues that get a copy. Senders keep the answer until
    /// `Queues::invalidate` is called or one of the queues is deleted.
    fn expand(&self, expansion: Expansion<'_>, targets: &mut Vec<Target>) -> Result<(), Refusal>;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    pub max_messages: Option<NonZeroU64>,
    pub max_bytes: Option<Size>,
}

/// What becomes of messages that cannot be consumed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeadLettering {
    pub max_deliveries: Option<NonZeroU32>,
    /// `dlq` stands in if there is none, or if it refuses.
    pub queue: Option<Address>,
    pub expired: bool,
}

impl DeadLettering {
    pub const DEFAULT_MAX_DELIVERIES: u32 = 10;

    /// From the settings `max-deliveries`, where zero means no limit, `dead-letter-queue` and
    /// `dead-letter-expired`.
    pub fn new(max_deliveries: Option<u32>, queue: Option<Address>, expired: Option<bool>) -> Self {
        let max_deliveries = NonZeroU32::new(max_deliveries.unwrap_or(Self::DEFAULT_MAX_DELIVERIES));
        let queue = queue.map(|address| address.or_kind(Some(Kind::Queue)));
        Self { max_deliveries, queue, expired: expired.unwrap_or(false) }
    }
}

/// What a subscription does at its limits. Whatever gets past them pushes the oldest message out: to
/// the dead-letter queue if both are durable, else into the drop counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SlowSubscriber {
    /// Publishers on this router wait, and their transactions fail. Those on other routers never wait;
    /// their messages push the oldest out.
    Block,
    /// Its oldest message makes way for each new one.
    #[default]
    DropOldest,
    /// Its consumers are detached. A durable subscription stays, and then behaves as under `drop-oldest`.
    Disconnect,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SubscriptionRules {
    pub limits: Limits,
    pub slow_subscriber: SlowSubscriber,
    pub dead_lettering: DeadLettering,
}

/// The queues that swiftlets keep for their own use. They have no address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InternalQueue {
    /// Messages for another router. It is found again after a restart under its `key`, and nothing in
    /// it expires, since a message that may have been sent is the target's to expire.
    Lane { key: String },
    /// Messages for another broker, likewise found again under its `key`. They expire, wait for their
    /// delivery time, and go to `dlq` when they are rejected, as in any queue.
    Outbox { key: String },
    /// `label` names it in the log. With a `definition` it is durable, and found again by that.
    Subscription { label: String, rules: SubscriptionRules, definition: Option<Bytes> },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QueueDepth {
    /// All that it holds, delivered or not.
    pub messages: u64,
    pub bytes: u64,
    /// Delivered and not yet settled.
    pub in_flight: u64,
    pub consumers: u64,
    /// No message that it holds has a lower number.
    pub oldest: Option<Position>,
    /// A subscription has reached its limits, and has not caught up half way since.
    pub slow: bool,
    /// How long its oldest message has been in it, as of the last write.
    pub oldest_age: Option<Duration>,
    /// How many messages have entered it, and left it in any way, since the router started.
    pub enqueued: u64,
    pub dequeued: u64,
    /// When a message was last accepted, if one has been since the router started.
    pub last_acknowledged: Option<Timestamp>,
    pub paused: bool,
    /// At least so many wait for their delivery time or their next try. Only those count that have been
    /// read for a consumer.
    pub delayed: u64,
    /// On their way to the dead-letter queue.
    pub doomed: u64,
}

impl QueueDepth {
    pub fn oldest_age_ms(&self) -> Option<u64> {
        self.oldest_age.map(|age| age.as_millis() as u64)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueStatus {
    pub name: QueueName,
    pub depth: QueueDepth,
    pub full: bool,
    /// It has been relocated. What it still holds is on its way there.
    pub moved_to: Option<RouterName>,
}

/// It is deleted, with its messages, when this is dropped.
pub trait TemporaryDestination: Send + Sync {
    /// Its address on any router: `tmp$EPOCH.N@ROUTER`.
    fn address(&self) -> &Address;

    /// Nobody but its owner can consume from it.
    fn consumer(&self, options: &ConsumerOptions) -> Result<Box<dyn Consumer>, Refusal>;
}

/// Why a message is in `dlq`, and where it came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeadLetter {
    pub reason: String,
    /// The router that sent it here, or this one if it was taken from a queue.
    pub origin: RouterName,
    pub destination: String,
    /// The queue that it leaves. A publication is replayed to that subscription or lane alone.
    pub holder: Option<QueueId>,
}

pub trait Queues: Send + Sync {
    fn acting_for(&self, principal: &Principal) -> Arc<dyn Destinations>;

    /// This and the next three are those of `Destinations`, with the router's own rights.
    fn sender(&self, address: &Address, origin: Origin, full: WhenFull) -> Result<Box<dyn Sender>, Refusal> {
        self.acting_for(&Principal::default()).sender(address, origin, full)
    }

    fn transaction(&self, client_id: Option<&str>) -> Box<dyn Transaction> {
        self.acting_for(&Principal::default()).transaction(client_id)
    }

    fn consumer(&self, address: &Address, options: &ConsumerOptions) -> Result<Box<dyn Consumer>, Refusal> {
        self.acting_for(&Principal::default()).consumer(address, options)
    }

    fn create_temporary(&self, kind: Kind) -> Result<Box<dyn TemporaryDestination>, Refusal> {
        self.acting_for(&Principal::default()).create_temporary(kind)
    }

    /// A transaction for messages that change places. They keep their delivery counts, and neither
    /// duplicate detection, bridges, `max-message-size` nor a lane's limits apply. A commit that finds a
    /// queue or the disk full may be polled again later.
    fn moving_transaction(&self) -> Box<dyn Transaction>;

    /// Makes a queue such as `sys$jndi`, to which clients send and from which only the caller consumes.
    fn serve(&self, name: QueueName, limits: Limits) -> Box<dyn Consumer>;

    /// A sender to `dlq` that waits for room and takes any size. Pass messages through `dead_letter`.
    fn dead_letter_sender(&self) -> Box<dyn Sender>;

    /// The message as `dlq` holds it: with the reason among its properties, and never expiring.
    fn dead_letter(&self, message: &Message, why: &DeadLetter) -> Message;

    fn creates_on_first_use(&self, name: &QueueName) -> Option<Creation>;

    /// The queues that have an address, by name.
    fn status(&self) -> Vec<QueueStatus>;

    /// The consumers and browsers that `Destinations` has made, oldest first.
    fn consumers(&self) -> Vec<ConsumerStatus>;

    fn create_internal(&self, queue: InternalQueue) -> Result<QueueId, Refusal>;

    /// The lanes that exist, with their keys.
    fn lanes(&self) -> Vec<(String, QueueId)>;

    /// The outboxes that exist, with their keys.
    fn outboxes(&self) -> Vec<(String, QueueId)>;

    /// For a lane or an outbox, which has none until this is called. Senders wait at its limits.
    fn set_limits(&self, queue: QueueId, limits: Limits);

    /// The durable subscriptions that exist, with their definitions.
    fn subscriptions(&self) -> Vec<(Bytes, QueueId)>;

    /// A recovered subscription has no limits until this is called.
    fn set_rules(&self, subscription: QueueId, rules: SubscriptionRules);

    fn consume_internal(&self, queue: QueueId) -> Option<Box<dyn Consumer>>;

    fn browse_internal(&self, queue: QueueId, selector: Option<Selector>) -> Option<Box<dyn Consumer>>;

    fn depth(&self, queue: QueueId) -> Option<QueueDepth>;

    fn holdups(&self, queue: QueueId) -> Option<Holdups>;

    /// The queue that has this name on this router.
    fn find(&self, name: &str) -> Option<QueueId>;

    /// Where a send to the address would go. It makes no queue, but names one that the send would make.
    fn meaning(&self, address: &Address, origin: Origin) -> Result<Destination, Refusal>;

    /// Deletes an internal queue and counts its messages as dropped.
    fn delete(&self, queue: QueueId);

    /// Like `delete`, but counts them as purged, and returns their number.
    fn purge_and_delete(&self, queue: QueueId) -> u64;

    /// Deletes an internal queue unless it holds a message, and says whether it is gone.
    fn delete_if_empty(&self, queue: QueueId) -> bool;

    fn set_aliases(&self, aliases: Arc<dyn Aliases>);

    fn set_topics(&self, topics: Arc<dyn Topics>);

    fn set_bridges(&self, bridges: Arc<dyn Bridges>);

    fn set_remote_queues(&self, remote: Arc<dyn RemoteQueues>);

    fn add_expander(&self, expander: Arc<dyn Expander>);

    /// Makes every sender resolve its address again before its next message.
    fn invalidate(&self);
}
