//! The subscriptions, by queue, by name and by pattern. Finding those of a topic costs its depth.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use apus_kernel::services::{
    Interest, LOOKUP_TOPIC, Principal, QueueId, Queues, Right, SubscriptionName, SubscriptionStatus, Target,
};
use apus_message::{Address, PatternMap, QueueName, Timestamp, TopicPattern};

pub(crate) struct Subscription {
    pub name: Option<SubscriptionName>,
    pub client_id: Option<String>,
    pub interest: Interest,
    pub owner: Principal,
    pub consumers: usize,
    /// When a consumer last left, if one has since the router started.
    pub left_at: Option<Timestamp>,
}

impl Subscription {
    /// One from before there were users holds all its topics' messages, and an administrator may clear up.
    pub fn is_open_to(&self, user: &Principal) -> bool {
        let topics = Address::topic(&self.interest.pattern);
        user.identity().is_none()
            || self.owner == *user
            || (user.permits(Right::Receive, &topics)
                && (self.owner.identity().is_none() || user.permits(Right::Administer, &topics)))
    }

    fn may_have(&self, topic: &Address) -> bool {
        let is_durable = self.name.as_ref().is_some_and(|name| name.durable);
        self.owner.permits(Right::Receive, topic)
            && (!is_durable || self.owner.permits(Right::Durable, topic))
    }
}

#[derive(Default)]
pub(crate) struct Registry {
    pub by_queue: BTreeMap<QueueId, Subscription>,
    by_name: BTreeMap<SubscriptionName, QueueId>,
    pub by_pattern: PatternMap<BTreeSet<QueueId>>,
}

impl Registry {
    pub fn named(&self, name: &SubscriptionName) -> Option<(QueueId, &Subscription)> {
        self.by_name.get(name).map(|queue| (*queue, &self.by_queue[queue]))
    }

    pub fn insert(
        &mut self,
        queue: QueueId,
        name: Option<SubscriptionName>,
        client_id: Option<String>,
        interest: Interest,
        owner: Principal,
    ) {
        match self.by_pattern.get_mut(&interest.pattern) {
            Some(queues) => queues.extend([queue]),
            None => drop(self.by_pattern.insert(&interest.pattern, [queue].into())),
        }
        self.by_name.extend(name.clone().map(|name| (name, queue)));
        self.by_queue
            .insert(queue, Subscription { name, client_id, interest, owner, consumers: 0, left_at: None });
    }

    /// Returns the pattern that it had.
    pub fn remove(&mut self, queue: QueueId) -> Option<TopicPattern> {
        let Subscription { name, interest, .. } = self.by_queue.remove(&queue)?;
        if let Some(name) = name {
            self.by_name.remove(&name);
        }
        let queues = self.by_pattern.get_mut(&interest.pattern)?;
        queues.remove(&queue);
        if queues.is_empty() {
            self.by_pattern.remove(&interest.pattern);
        }
        Some(interest.pattern)
    }

    pub fn status(&self, queues: &dyn Queues, started: Timestamp, now: Timestamp) -> Vec<SubscriptionStatus> {
        let listed = self.by_queue.iter().filter(|(_, it)| it.interest.pattern.as_str() != LOOKUP_TOPIC);
        let status = |(&id, subscription): (&QueueId, &Subscription)| {
            let Subscription { name, client_id, interest, consumers, left_at, .. } = subscription;
            let alone = Duration::from_millis(now.0.saturating_sub(left_at.unwrap_or(started).0));
            let unattended = (*consumers == 0).then_some(alone);
            let (name, client_id, interest) = (name.clone(), client_id.clone(), interest.clone());
            Some(SubscriptionStatus { id, name, client_id, interest, depth: queues.depth(id)?, unattended })
        };
        listed.filter_map(status).collect()
    }

    pub fn targets(&self, topic: &TopicPattern, client_id: Option<&str>) -> impl Iterator<Item = Target> {
        // Lookups and temporary topics are not what a wildcard asks for.
        let is_private = topic.as_str() == LOOKUP_TOPIC || QueueName::is_reserved(topic.as_str());
        let patterns = self
            .by_pattern
            .covering(topic)
            .into_iter()
            .filter(move |(pattern, _)| !is_private || *pattern == topic);
        let address = Address::topic(topic);
        patterns.flat_map(|(_, queues)| queues).filter_map(move |&queue| {
            let subscription = &self.by_queue[&queue];
            let Interest { selector, no_local, .. } = &subscription.interest;
            ((is_private || subscription.may_have(&address))
                && (no_local.is_none() || no_local.as_deref() != client_id))
                .then(|| Target { queue, selector: selector.clone() })
        })
    }
}
