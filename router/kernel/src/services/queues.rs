//! The queue manager, which owns the send path, and the hooks by which other swiftlets extend it.

use std::num::NonZeroU64;
use std::sync::Arc;

use apus_message::{Address, Message, QueueName, RouterName, TopicPattern};

use crate::Size;
use crate::services::{Consumer, Origin, Position, QueueId, Refusal, Sender, WhenFull};

/// The topic on which routers ask each other for names. It always exists, and is global.
pub const LOOKUP_TOPIC: &str = "swiftmq.jndi";

/// What an address means once aliases are followed and the kind is decided.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    Queue(QueueName),
    RemoteQueue(QueueName, RouterName),
    Topic { topic: TopicPattern, global: bool },
}

pub trait Aliases: Send + Sync {
    /// The end of the alias chain that starts at `name`, if it is an alias.
    fn follow(&self, name: &str) -> Option<Address>;
}

pub trait Topics: Send + Sync {
    /// Whether the configuration names a topic that `pattern` matches.
    fn is_declared(&self, pattern: &TopicPattern) -> bool;

    /// Whether matching messages may cross links.
    fn is_global(&self, pattern: &TopicPattern) -> bool;

    /// A non-durable subscription, which gets every message published after this returns.
    fn subscribe(&self, pattern: &TopicPattern) -> Result<Box<dyn Consumer>, Refusal>;
}

#[derive(Clone, Copy, Debug)]
pub struct Expansion<'a> {
    pub destination: &'a Destination,
    pub persistent: bool,
    pub origin: Origin,
}

pub trait Expander: Send + Sync {
    /// Appends the internal queues that get a copy. Senders keep the answer until
    /// `Queues::invalidate` is called or one of the queues is deleted.
    fn expand(&self, expansion: Expansion<'_>, targets: &mut Vec<QueueId>) -> Result<(), Refusal>;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    pub max_messages: Option<NonZeroU64>,
    pub max_bytes: Option<Size>,
}

/// The queues that swiftlets keep for their own use. They have no address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InternalQueue {
    /// Messages for another router. It is found again after a restart under its `key`, and nothing in
    /// it expires, since a message that may have been sent is the target's to expire.
    Lane { key: String },
    /// Ends with the router, and drops what exceeds its limits, so that publishers never wait.
    Subscription { pattern: TopicPattern, limits: Limits },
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
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueStatus {
    pub name: QueueName,
    pub depth: QueueDepth,
    pub full: bool,
}

/// The queue is deleted, with its messages, when this is dropped.
pub trait TemporaryQueue: Send + Sync {
    /// Its address on any router: `tmp$EPOCH.N@ROUTER`.
    fn address(&self) -> &Address;

    /// Nobody but its owner can consume from it.
    fn consumer(&self) -> Result<Box<dyn Consumer>, Refusal>;
}

/// Why a message is in `dlq`, and where it came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeadLetter {
    pub reason: String,
    /// The router that sent it here, or this one if it was taken from a queue.
    pub origin: RouterName,
    pub destination: String,
}

pub trait Queues: Send + Sync {
    fn sender(&self, address: &Address, origin: Origin, full: WhenFull) -> Result<Box<dyn Sender>, Refusal>;

    /// Consumes from a queue of this router, or subscribes to a topic.
    fn consumer(&self, address: &Address) -> Result<Box<dyn Consumer>, Refusal>;

    fn create_temporary(&self) -> Result<Box<dyn TemporaryQueue>, Refusal>;

    /// Makes a queue such as `sys$jndi`, to which clients send and from which only the caller consumes.
    fn serve(&self, name: QueueName, limits: Limits) -> Box<dyn Consumer>;

    /// A sender to `dlq` that waits for room and takes any size. Pass messages through `dead_letter`.
    fn dead_letter_sender(&self) -> Box<dyn Sender>;

    /// The message as `dlq` holds it: with the reason among its properties, and never expiring.
    fn dead_letter(&self, message: &Message, why: &DeadLetter) -> Message;

    /// The queues that have an address, by name.
    fn status(&self) -> Vec<QueueStatus>;

    fn create_internal(&self, queue: InternalQueue) -> QueueId;

    /// The lanes that exist, with their keys.
    fn lanes(&self) -> Vec<(String, QueueId)>;

    fn consume_internal(&self, queue: QueueId) -> Option<Box<dyn Consumer>>;

    fn depth(&self, queue: QueueId) -> Option<QueueDepth>;

    /// Deletes an internal queue and counts its messages as dropped.
    fn delete(&self, queue: QueueId);

    /// Deletes an internal queue unless it holds a message, and says whether it is gone.
    fn delete_if_empty(&self, queue: QueueId) -> bool;

    fn set_aliases(&self, aliases: Arc<dyn Aliases>);

    fn set_topics(&self, topics: Arc<dyn Topics>);

    fn add_expander(&self, expander: Arc<dyn Expander>);

    /// Makes every sender resolve its address again before its next message.
    fn invalidate(&self);
}
