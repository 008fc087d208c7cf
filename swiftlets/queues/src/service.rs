//! The `Queues` service.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use apus_kernel::services::{
    Aliases, Consumer, DeadLetter, Destination, Expander, InternalQueue, Limits, Origin, QueueDepth, QueueId,
    QueueStatus, Queues, Refusal, Sender, TemporaryQueue, Topics, WhenFull,
};
use apus_message::{Address, Kind, Message, QueueName};

use crate::consumer::QueueConsumer;
use crate::manager::Manager;
use crate::queue::{Queue, Role};
use crate::sender::QueueSender;
use crate::state::Policy;

struct Temporary {
    manager: Arc<Manager>,
    queue: Arc<Queue>,
    address: Address,
}

impl TemporaryQueue for Temporary {
    fn address(&self) -> &Address {
        &self.address
    }

    fn consumer(&self) -> Result<Box<dyn Consumer>, Refusal> {
        Ok(QueueConsumer::attach(self.queue.clone()))
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        self.manager.remove(&self.queue, false);
    }
}

impl Manager {
    fn shared(&self) -> Arc<Self> {
        self.this.upgrade().expect("it is being called")
    }

    fn create_private(&self, name: QueueName, limits: Limits) -> Arc<Queue> {
        self.create(Role::Private(name), Policy { limits, global: true, ..Policy::default() }, false)
    }
}

impl Queues for Manager {
    fn sender(&self, address: &Address, origin: Origin, full: WhenFull) -> Result<Box<dyn Sender>, Refusal> {
        let max_size = Some(self.router.read().max_message_size);
        let mut sender = QueueSender::new(self.shared(), address.clone(), origin, full, max_size);
        sender.check()?;
        Ok(Box::new(sender))
    }

    fn consumer(&self, address: &Address) -> Result<Box<dyn Consumer>, Refusal> {
        match self.resolve(address, Origin::Local)? {
            Destination::Queue(name) => match self.named(name.as_str()) {
                Some(queue) if matches!(queue.role, Role::Named(_)) => Ok(QueueConsumer::attach(queue)),
                Some(_) => Err(Refusal::NotPermitted(format!("only its owner may consume from `{name}`"))),
                None => Err(self.unknown(Some(Kind::Queue), name.into())),
            },
            Destination::RemoteQueue(name, router) => Err(Refusal::Unsupported(format!(
                "consuming `{name}@{router}` while connected to `{}` rather than `{router}`",
                self.context.router()
            ))),
            Destination::Topic { topic, .. } => {
                self.check_queue_count()?;
                let topics = self.hooks.read().topics.clone();
                topics.ok_or_else(|| self.unknown(Some(Kind::Topic), topic.to_string()))?.subscribe(&topic)
            }
        }
    }

    fn create_temporary(&self) -> Result<Box<dyn TemporaryQueue>, Refusal> {
        self.check_queue_count()?;
        let name: QueueName =
            format!("{}{}.{}", QueueName::TEMPORARY_PREFIX, self.context.epoch(), self.next_id().0)
                .parse()?;
        let address = Address::queue(&name, Some(self.context.router()));
        Ok(Box::new(Temporary {
            manager: self.shared(),
            queue: self.create_private(name, Limits::default()),
            address,
        }))
    }

    fn serve(&self, name: QueueName, limits: Limits) -> Box<dyn Consumer> {
        QueueConsumer::attach(self.create_private(name, limits))
    }

    fn dead_letter_sender(&self) -> Box<dyn Sender> {
        let router = Some(self.context.router().clone());
        let address = Address { kind: Some(Kind::Queue), name: QueueName::DEAD_LETTER.into(), router };
        Box::new(QueueSender::new(self.shared(), address, Origin::Local, WhenFull::Wait, None))
    }

    fn dead_letter(&self, message: &Message, why: &DeadLetter) -> Message {
        message.without_expiry().with_properties(&[
            ("ApusDeadLetterReason", why.reason.as_str().into()),
            ("ApusOriginRouter", why.origin.as_str().into()),
            ("ApusOriginalDestination", why.destination.as_str().into()),
        ])
    }

    fn status(&self) -> Vec<QueueStatus> {
        let status_of = |queue: Arc<Queue>| {
            let state = &queue.locked.lock().state;
            Some(QueueStatus { name: queue.name()?.clone(), depth: state.depth(), full: state.is_full() })
        };
        let mut status: Vec<_> = self.all().into_iter().filter_map(status_of).collect();
        status.sort_by(|one, other| one.name.cmp(&other.name));
        status
    }

    fn create_internal(&self, queue: InternalQueue) -> QueueId {
        let (role, policy) = match queue {
            InternalQueue::Lane { key } => (Role::Lane(key), Policy::LANE),
            InternalQueue::Subscription { pattern, limits } => {
                (Role::Subscription(pattern), Policy { limits, drops_when_full: true, ..Policy::default() })
            }
        };
        self.create(role, policy, false).id
    }

    fn lanes(&self) -> Vec<(String, QueueId)> {
        let lanes = self.all().into_iter().filter(|queue| matches!(queue.role, Role::Lane(_)));
        lanes.map(|lane| (lane.label().into(), lane.id)).collect()
    }

    fn consume_internal(&self, queue: QueueId) -> Option<Box<dyn Consumer>> {
        self.get(queue).map(QueueConsumer::attach)
    }

    fn depth(&self, queue: QueueId) -> Option<QueueDepth> {
        Some(self.get(queue)?.locked.lock().state.depth())
    }

    fn delete(&self, queue: QueueId) {
        if let Some(queue) = self.get(queue) {
            self.remove(&queue, false);
        }
    }

    fn delete_if_empty(&self, queue: QueueId) -> bool {
        self.get(queue).is_none_or(|queue| self.remove(&queue, true))
    }

    fn set_aliases(&self, aliases: Arc<dyn Aliases>) {
        self.hooks.write().aliases = Some(aliases);
    }

    fn set_topics(&self, topics: Arc<dyn Topics>) {
        self.hooks.write().topics = Some(topics);
    }

    fn add_expander(&self, expander: Arc<dyn Expander>) {
        self.hooks.write().expanders.push(expander);
    }

    fn invalidate(&self) {
        self.generation.fetch_add(1, Ordering::Release);
    }
}
