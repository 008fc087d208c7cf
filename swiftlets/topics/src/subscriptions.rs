//! Each subscription is an internal queue, which the send path adds to a matching message's targets.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::sync::{Arc, Weak};
use std::task::Poll;

use apus_kernel::facts::{InterestChanged, TopicDeclared};
use apus_kernel::services::{
    Consumer, Delivery, Destination, Expander, Expansion, InternalQueue, LOOKUP_TOPIC, Limits, Origin,
    Outcome, Position, QueueId, Queues, Refusal, Taken, Topics,
};
use apus_kernel::{Context, Settings, Size};
use apus_message::TopicPattern;
use parking_lot::RwLock;

use crate::settings::{TopicSettings, TopicsSettings};

/// A subscriber that falls further behind than this misses messages, which are counted.
const SUBSCRIPTION_LIMITS: Limits =
    Limits { max_messages: NonZeroU64::new(1_000_000), max_bytes: Some(Size::mebibytes(1024)) };

#[derive(Default)]
struct State {
    topics: TopicsSettings,
    global: bool,
    subscriptions: BTreeMap<TopicPattern, Vec<QueueId>>,
}

pub(crate) struct TopicManager {
    this: Weak<Self>,
    context: Context,
    queues: Arc<dyn Queues>,
    state: RwLock<State>,
}

impl TopicManager {
    pub fn new(context: &Context) -> Arc<Self> {
        let (context, queues) = (context.clone(), context.service());
        Arc::new_cyclic(|this| Self { this: this.clone(), context, queues, state: RwLock::default() })
    }

    pub fn configure(&self, settings: &Settings) {
        let (bus, mut state) = (self.context.bus(), self.state.write());
        let mut topics = settings.section::<TopicsSettings>();
        topics
            .0
            .insert(LOOKUP_TOPIC.parse().expect("it is a valid name"), TopicSettings { global: Some(true) });
        for gone in state.topics.0.keys().filter(|name| !topics.0.contains_key(*name)) {
            bus.retract::<TopicDeclared>(gone.as_str());
        }
        (state.topics, state.global) = (topics, settings.router.global);
        for name in state.topics.0.keys().filter(|name| !name.has_wildcard()) {
            bus.publish(TopicDeclared {
                name: name.clone(),
                global: state.topics.is_global(name, state.global),
            });
        }
        state.subscriptions.keys().for_each(|pattern| self.announce(&state, pattern));
        self.queues.invalidate();
    }

    fn announce(&self, state: &State, pattern: &TopicPattern) {
        if state.subscriptions.contains_key(pattern) && state.topics.is_global(pattern, state.global) {
            self.context.bus().publish(InterestChanged { pattern: pattern.clone() });
        } else {
            self.context.bus().retract::<InterestChanged>(pattern.as_str());
        }
    }

    fn change_subscriptions(&self, pattern: &TopicPattern, change: impl FnOnce(&mut Vec<QueueId>)) {
        let mut state = self.state.write();
        let queues = state.subscriptions.entry(pattern.clone()).or_default();
        change(queues);
        if queues.is_empty() {
            state.subscriptions.remove(pattern);
        }
        self.announce(&state, pattern);
        self.queues.invalidate();
    }
}

impl Topics for TopicManager {
    fn is_declared(&self, pattern: &TopicPattern) -> bool {
        self.state.read().topics.0.keys().any(|entry| entry.overlaps(pattern))
    }

    fn is_global(&self, pattern: &TopicPattern) -> bool {
        let state = self.state.read();
        state.topics.is_global(pattern, state.global)
    }

    fn subscribe(&self, pattern: &TopicPattern) -> Result<Box<dyn Consumer>, Refusal> {
        let queue = self.queues.create_internal(InternalQueue::Subscription {
            pattern: pattern.clone(),
            limits: SUBSCRIPTION_LIMITS,
        });
        let consumer = self.queues.consume_internal(queue).expect("nobody else knows the queue yet");
        self.change_subscriptions(pattern, |queues| queues.push(queue));
        let manager = self.this.upgrade().expect("it is being called");
        Ok(Box::new(Subscriber { manager, pattern: pattern.clone(), queue, consumer }))
    }
}

impl Expander for TopicManager {
    fn expand(&self, expansion: Expansion<'_>, targets: &mut Vec<QueueId>) -> Result<(), Refusal> {
        if let Destination::Topic { topic, global } = expansion.destination
            && (*global || expansion.origin == Origin::Local)
        {
            // Lookups are the routers' own talk: `>` does not ask for them.
            let wants = |pattern: &TopicPattern| {
                pattern == topic || (topic.as_str() != LOOKUP_TOPIC && pattern.overlaps(topic))
            };
            let state = self.state.read();
            targets.extend(
                state
                    .subscriptions
                    .iter()
                    .filter(|(pattern, _)| wants(pattern))
                    .flat_map(|(_, queues)| queues),
            );
        }
        Ok(())
    }
}

struct Subscriber {
    manager: Arc<TopicManager>,
    pattern: TopicPattern,
    queue: QueueId,
    consumer: Box<dyn Consumer>,
}

impl Consumer for Subscriber {
    fn set_credit(&mut self, credit: u32) {
        self.consumer.set_credit(credit);
    }

    fn poll_take(&mut self, cx: &mut std::task::Context<'_>, deliveries: &mut Vec<Delivery>) -> Poll<Taken> {
        self.consumer.poll_take(cx, deliveries)
    }

    fn settle(&mut self, numbers: &[Position], outcome: Outcome) -> Position {
        self.consumer.settle(numbers, outcome)
    }
}

impl Drop for Subscriber {
    fn drop(&mut self) {
        self.manager
            .change_subscriptions(&self.pattern, |queues| queues.retain(|queue| *queue != self.queue));
        self.manager.queues.delete(self.queue);
    }
}
