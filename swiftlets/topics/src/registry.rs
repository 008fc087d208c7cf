//! The subscriptions, by queue, by name and by pattern. Finding those of a topic costs its depth.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use apus_kernel::services::{Interest, LOOKUP_TOPIC, QueueId, SubscriptionName, Target};
use apus_message::{PatternMap, QueueName, TopicPattern};

pub(crate) struct Subscription {
    pub name: Option<SubscriptionName>,
    pub interest: Interest,
    pub consumers: usize,
}

#[derive(Default)]
pub(crate) struct Registry {
    pub by_queue: HashMap<QueueId, Subscription>,
    by_name: BTreeMap<SubscriptionName, QueueId>,
    pub by_pattern: PatternMap<BTreeSet<QueueId>>,
}

impl Registry {
    pub fn named(&self, name: &SubscriptionName) -> Option<(QueueId, &Subscription)> {
        self.by_name.get(name).map(|queue| (*queue, &self.by_queue[queue]))
    }

    pub fn insert(&mut self, queue: QueueId, name: Option<SubscriptionName>, interest: Interest) {
        match self.by_pattern.get_mut(&interest.pattern) {
            Some(queues) => queues.extend([queue]),
            None => drop(self.by_pattern.insert(&interest.pattern, [queue].into())),
        }
        self.by_name.extend(name.clone().map(|name| (name, queue)));
        self.by_queue.insert(queue, Subscription { name, interest, consumers: 0 });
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

    pub fn targets(&self, topic: &TopicPattern, client_id: Option<&str>) -> impl Iterator<Item = Target> {
        // Lookups and temporary topics are not what a wildcard asks for.
        let is_private = topic.as_str() == LOOKUP_TOPIC || QueueName::is_reserved(topic.as_str());
        let patterns = self
            .by_pattern
            .covering(topic)
            .into_iter()
            .filter(move |(pattern, _)| !is_private || *pattern == topic);
        patterns.flat_map(|(_, queues)| queues).filter_map(move |&queue| {
            let Interest { selector, no_local, .. } = &self.by_queue[&queue].interest;
            (no_local.is_none() || no_local.as_deref() != client_id)
                .then(|| Target { queue, selector: selector.clone() })
        })
    }
}
