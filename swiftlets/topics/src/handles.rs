//! What clients hold of the topic manager. Dropping a handle is how it hears that they have gone.

use std::sync::Arc;
use std::task::{Context, Poll};

use apus_kernel::services::{
    Consumer, ConsumerOptions, Delivery, Held, Outcome, Position, QueueId, Refusal, Taken,
    TemporaryDestination, Topics,
};
use apus_message::{Address, RouterName, TopicPattern};

use crate::manager::TopicManager;

struct Membership {
    manager: Arc<TopicManager>,
    queue: QueueId,
}

impl Drop for Membership {
    fn drop(&mut self) {
        self.manager.consumer_left(self.queue);
    }
}

pub(crate) struct Subscriber {
    /// First, so that its deliveries are back in the queue before another consumer can come.
    consumer: Box<dyn Consumer>,
    _membership: Membership,
}

impl Subscriber {
    pub fn new(manager: Arc<TopicManager>, queue: QueueId, consumer: Box<dyn Consumer>) -> Self {
        Self { consumer, _membership: Membership { manager, queue } }
    }
}

impl Consumer for Subscriber {
    fn set_credit(&mut self, credit: u32) {
        self.consumer.set_credit(credit);
    }

    fn poll_take(&mut self, cx: &mut Context<'_>, deliveries: &mut Vec<Delivery>) -> Poll<Taken> {
        self.consumer.poll_take(cx, deliveries)
    }

    fn settle(&mut self, numbers: &[Position], outcome: Outcome) -> Position {
        self.consumer.settle(numbers, outcome)
    }

    fn hold(&mut self, numbers: &[Position]) -> Box<dyn Held> {
        self.consumer.hold(numbers)
    }
}

pub(crate) struct TemporaryTopic {
    manager: Arc<TopicManager>,
    topic: TopicPattern,
    address: Address,
}

impl TemporaryTopic {
    pub fn new(manager: Arc<TopicManager>, topic: TopicPattern, home: RouterName) -> Self {
        Self { manager, address: Address { router: Some(home), ..Address::topic(&topic) }, topic }
    }
}

impl TemporaryDestination for TemporaryTopic {
    fn address(&self) -> &Address {
        &self.address
    }

    fn consumer(&self, options: &ConsumerOptions) -> Result<Box<dyn Consumer>, Refusal> {
        self.manager.subscribe(&self.topic, options)
    }
}

impl Drop for TemporaryTopic {
    fn drop(&mut self) {
        self.manager.delete_temporary(&self.topic);
    }
}
