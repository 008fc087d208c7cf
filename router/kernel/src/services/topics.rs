//! The topic manager. Clients subscribe through `Queues::consumer`, which resolves the address first.

use apus_message::{Selector, TopicPattern};

use crate::services::{Consumer, ConsumerOptions, Position, Refusal, SubscriptionName, TemporaryDestination};

/// What a subscription is for. A consumer that asks for something else replaces it, if it is idle.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interest {
    pub pattern: TopicPattern,
    pub selector: Option<Selector>,
    pub no_local: Option<String>,
    pub shared: bool,
}

pub trait Topics: Send + Sync {
    /// Whether the configuration permits a topic that `pattern` matches, or it is a temporary topic.
    fn is_declared(&self, pattern: &TopicPattern) -> bool;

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

    /// Deletes a durable subscription that has no consumer. Permanent once the position is synced.
    fn unsubscribe(&self, subscription: &SubscriptionName) -> Result<Position, Refusal>;
}
