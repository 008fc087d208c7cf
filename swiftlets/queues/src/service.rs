//! The `Queues` service.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use apus_kernel::facts::TemporaryDeclared;
use apus_kernel::services::{
    Aliases, Consumer, ConsumerOptions, Creation, DeadLetter, Destination, Expander, InternalQueue, Limits,
    Origin, QueueDepth, QueueId, QueueStatus, Queues, Refusal, Sender, SubscriptionRules,
    TemporaryDestination, Topics, Transaction, WhenFull,
};
use apus_message::{Address, Kind, Message, QueueName};
use bytes::Bytes;

use crate::consumer;
use crate::manager::Manager;
use crate::queue::{Queue, Role};
use crate::sender::QueueSender;
use crate::state::Policy;
use crate::transaction::LocalTransaction;

pub(crate) const REASON_PROPERTY: &str = "ApusDeadLetterReason";

struct Temporary {
    manager: Arc<Manager>,
    queue: Arc<Queue>,
    address: Address,
}

impl TemporaryDestination for Temporary {
    fn address(&self) -> &Address {
        &self.address
    }

    fn consumer(&self, options: &ConsumerOptions) -> Result<Box<dyn Consumer>, Refusal> {
        consumer::attach(self.queue.clone(), options)
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        self.manager.context.bus().retract::<TemporaryDeclared>(&self.address.name);
        self.manager.remove(&self.queue, false);
    }
}

impl Manager {
    fn shared(&self) -> Arc<Self> {
        self.this.upgrade().expect("it is being called")
    }

    fn create_private(&self, name: QueueName, limits: Limits) -> Arc<Queue> {
        self.create(Role::Private(name), Policy::private(limits), false)
    }

    fn topics(&self) -> Result<Arc<dyn Topics>, Refusal> {
        self.hooks
            .read()
            .topics
            .clone()
            .ok_or_else(|| Refusal::Unsupported("a topic without the topic manager".into()))
    }
}

impl Queues for Manager {
    fn sender(&self, address: &Address, origin: Origin, full: WhenFull) -> Result<Box<dyn Sender>, Refusal> {
        Ok(Box::new(QueueSender::new(self.shared(), address.clone(), origin, full)?))
    }

    fn transaction(&self, client_id: Option<&str>) -> Box<dyn Transaction> {
        Box::new(LocalTransaction::new(self.shared(), client_id))
    }

    fn consumer(&self, address: &Address, options: &ConsumerOptions) -> Result<Box<dyn Consumer>, Refusal> {
        match self.resolve(address, Origin::Local)? {
            Destination::Queue(name) => match self.named(name.as_str()) {
                Some(queue) if matches!(queue.role, Role::Named(_)) => consumer::attach(queue, options),
                Some(_) => Err(Refusal::NotPermitted(format!("only its owner may consume from `{name}`"))),
                None => Err(self.unknown(Some(Kind::Queue), name.into())),
            },
            Destination::RemoteQueue(name, router) => Err(Refusal::Unsupported(format!(
                "consuming `{name}@{router}` while connected to `{}` rather than `{router}`",
                self.context.router()
            ))),
            Destination::Topic { topic, .. } if QueueName::is_reserved(topic.as_str()) => {
                Err(Refusal::NotPermitted(format!("only its owner may consume from `{topic}`")))
            }
            Destination::Topic { topic, .. } => self.topics()?.subscribe(&topic, options),
        }
    }

    fn create_temporary(&self, kind: Kind) -> Result<Box<dyn TemporaryDestination>, Refusal> {
        self.check_queue_count()?;
        let name = format!("{}{}.{}", QueueName::TEMPORARY_PREFIX, self.context.epoch(), self.next_id().0);
        self.context.bus().publish(TemporaryDeclared { name: name.clone(), kind });
        if kind == Kind::Topic {
            return Ok(self.topics()?.create_temporary(name.parse()?));
        }
        let name: QueueName = name.parse()?;
        let address = Address::queue(&name, Some(self.context.router()));
        Ok(Box::new(Temporary {
            manager: self.shared(),
            queue: self.create_private(name, Limits::default()),
            address,
        }))
    }

    fn serve(&self, name: QueueName, limits: Limits) -> Box<dyn Consumer> {
        consumer::attach(self.create_private(name, limits), &ConsumerOptions::default())
            .expect("it is not exclusive")
    }

    fn dead_letter_sender(&self) -> Box<dyn Sender> {
        Box::new(QueueSender::for_dead_letters(self.shared(), None))
    }

    fn dead_letter(&self, message: &Message, why: &DeadLetter) -> Message {
        message.without_expiry().with_properties(&[
            (REASON_PROPERTY, why.reason.as_str().into()),
            ("ApusOriginRouter", why.origin.as_str().into()),
            ("ApusOriginalDestination", why.destination.as_str().into()),
        ])
    }

    fn creates_on_first_use(&self, name: &QueueName) -> Option<Creation> {
        let by_entry = self.is_permitted(name).then_some(Creation::ByEntry);
        by_entry
            .or(self.router.read().auto_create.then_some(Creation::Automatic))
            .filter(|_| !QueueName::is_reserved(name.as_str()))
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

    fn create_internal(&self, queue: InternalQueue) -> Result<QueueId, Refusal> {
        self.check_queue_count()?;
        let (policy, role) = match queue {
            InternalQueue::Lane { key } => (Policy::lane(), Role::Lane(key)),
            InternalQueue::Subscription { label, rules, definition } => {
                (Policy::subscription(rules, definition.is_some()), Role::Subscription { label, definition })
            }
        };
        Ok(self.create(role, policy, false).id)
    }

    fn subscriptions(&self) -> Vec<(Bytes, QueueId)> {
        let durable = |queue: Arc<Queue>| match &queue.role {
            Role::Subscription { definition, .. } => Some((definition.clone()?, queue.id)),
            _ => None,
        };
        self.all().into_iter().filter_map(durable).collect()
    }

    fn set_rules(&self, subscription: QueueId, rules: SubscriptionRules) {
        if let Some(queue) = self.get(subscription) {
            queue.update(|state, effects| {
                state.set_policy(Policy::subscription(rules, state.policy.durable), effects)
            });
        }
    }

    fn lanes(&self) -> Vec<(String, QueueId)> {
        let lanes = self.all().into_iter().filter(|queue| matches!(queue.role, Role::Lane(_)));
        lanes.map(|lane| (lane.label().into(), lane.id)).collect()
    }

    fn consume_internal(&self, queue: QueueId) -> Option<Box<dyn Consumer>> {
        consumer::attach(self.get(queue)?, &ConsumerOptions::default()).ok()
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
