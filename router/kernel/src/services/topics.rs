//! The topic manager. Clients subscribe through `Queues::consumer`, which resolves the address first.

use std::time::Duration;

use apus_message::{Address, Selector, TopicPattern};

use crate::services::{
    Consumer, ConsumerOptions, Position, Principal, QueueDepth, QueueId, Refusal, SubscriptionName,
    TemporaryDestination,
};

/// What a subscription is for. A consumer that asks for something else replaces it, if it is idle.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interest {
    pub pattern: TopicPattern,
    pub selector: Option<Selector>,
    pub no_local: Option<String>,
    pub shared: bool,
}

/// A subscription whose messages go to an ordinary queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RegisteredSubscription {
    pub pattern: TopicPattern,
    pub queue: Address,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SubscriptionStatus {
    pub id: QueueId,
    pub name: Option<SubscriptionName>,
    pub client_id: Option<String>,
    pub interest: Interest,
    pub depth: QueueDepth,
    /// How long it has had no consumer, counting from the router's start at most.
    pub unattended: Option<Duration>,
}

pub trait Topics: Send + Sync {
    /// Whether the configuration permits a topic that `pattern` matches, or it is a temporary topic.
    fn is_declared(&self, pattern: &TopicPattern) -> bool;

    /// The entries of the configuration.
    fn declared(&self) -> Vec<TopicPattern>;

    /// Ends the subscriptions that `pattern` covers and no entry permits, and returns how many messages they
    /// held. That has to be none without `force`. Permanent once `Store::written` is synced.
    fn delete(&self, pattern: &TopicPattern, force: bool) -> Result<u64, Refusal>;

    /// Whether matching messages may be published to other routers.
    fn is_global(&self, pattern: &TopicPattern) -> bool;

    /// The subscription gets every message published after this returns.
    fn subscribe(
        &self,
        pattern: &TopicPattern,
        options: &ConsumerOptions,
    ) -> Result<Box<dyn Consumer>, Refusal>;

    /// Makes the topic with this name, which the caller has made unique.
    fn create_temporary(&self, name: TopicPattern) -> Box<dyn TemporaryDestination>;

    fn find(&self, subscription: &SubscriptionName) -> Option<Interest>;

    /// Whether it exists, and is this user's or nobody's that this user may have.
    fn is_open_to(&self, subscription: &SubscriptionName, user: &Principal) -> bool;

    /// Oldest first, and without the router's own subscription to lookups.
    fn subscriptions(&self) -> Vec<SubscriptionStatus>;

    /// Deletes a durable subscription that has no consumer. Permanent once the position is synced.
    fn unsubscribe(&self, subscription: &SubscriptionName) -> Result<Position, Refusal>;

    /// Replaces whatever is registered under this client id and name. Permanent once the position is synced.
    fn register(
        &self,
        client_id: &str,
        name: &str,
        subscription: RegisteredSubscription,
    ) -> Result<Position, Refusal>;

    fn deregister(&self, client_id: &str, name: &str) -> Result<Position, Refusal>;

    fn registered(&self, client_id: &str, name: &str) -> Option<RegisteredSubscription>;

    /// The queue of each registered subscription that matches the topic.
    fn registered_queues(&self, topic: &TopicPattern) -> Vec<Address>;
}
