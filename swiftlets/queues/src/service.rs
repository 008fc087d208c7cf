//! The `Queues` service.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use apus_kernel::DropReason;
use apus_kernel::facts::TemporaryDeclared;
use apus_kernel::services::{
    Aliases, Bridges, Consumer, ConsumerOptions, ConsumerStatus, Creation, DeadLetter, Destination,
    Destinations, Expander, Holdups, InternalQueue, Limits, Origin, Principal, QueueDepth, QueueId,
    QueueStatus, Queues, Refusal, RemoteQueues, Sender, SubscriptionRules, TemporaryDestination, Topics,
    Transaction,
};
use apus_message::{Address, Kind, Message, QueueName, Selector};
use bytes::Bytes;

use crate::browser::Browser;
use crate::consumer;
use crate::guard::Guard;
use crate::manager::Manager;
use crate::queue::{Queue, Role};
use crate::relocation::Follower;
use crate::route::Errand;
use crate::sender::QueueSender;
use crate::state::Policy;
use crate::transaction::LocalTransaction;

fn refuse_subscription(queue: &str, options: &ConsumerOptions) -> Result<(), Refusal> {
    match options.subscription {
        Some(_) => {
            Err(Refusal::NotPermitted(format!("`{queue}` is a queue, and only topics have subscriptions")))
        }
        None => Ok(()),
    }
}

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
        refuse_subscription(&self.address.name, options)?;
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
    fn create_private(&self, name: QueueName, limits: Limits) -> Arc<Queue> {
        self.create(Role::Private(name), Policy::private(limits), false)
    }

    fn attach(
        &self,
        destination: &Destination,
        options: &ConsumerOptions,
    ) -> Result<Box<dyn Consumer>, Refusal> {
        let name = destination.address().name;
        if QueueName::is_reserved(&name) {
            return Err(Refusal::NotPermitted(format!("only its owner may consume from `{name}`")));
        }
        let (name, home) = match destination {
            Destination::Topic { topic, .. } => return self.topics()?.subscribe(topic, options),
            Destination::RemoteQueue(name, home) => (name, Some(home.clone())),
            Destination::Queue(name) => (name, self.moved_to(name.as_str())),
        };
        refuse_subscription(name.as_str(), options)?;
        if let Some(home) = home {
            return self.remote_consumer(name, &home, options);
        }
        let queue =
            self.named(name.as_str()).ok_or_else(|| self.unknown(Some(Kind::Queue), name.to_string()))?;
        let here = consumer::attach(queue.clone(), options)?;
        Ok(if options.browse {
            here
        } else {
            Box::new(Follower::new(self.shared(), queue, options.clone(), here))
        })
    }

    fn keyed(&self, has_role: impl Fn(&Role) -> bool) -> Vec<(String, QueueId)> {
        let queues = self.all().into_iter().filter(|queue| has_role(&queue.role));
        queues.map(|queue| (queue.label().into(), queue.id)).collect()
    }

    pub fn topics(&self) -> Result<Arc<dyn Topics>, Refusal> {
        self.hooks
            .read()
            .topics
            .clone()
            .ok_or_else(|| Refusal::Unsupported("a topic without the topic manager".into()))
    }

    pub fn consume(
        &self,
        destination: &Destination,
        options: &ConsumerOptions,
    ) -> Result<Box<dyn Consumer>, Refusal> {
        if let Destination::Queue(name) = destination
            && let Some(queue) = self.named(name.as_str())
        {
            self.check_reach(&queue, options.origin)?;
        }
        let bridges = self.hooks.read().bridges.clone();
        match bridges.filter(|_| !matches!(destination, Destination::RemoteQueue(..))) {
            Some(bridges) => {
                bridges.consumer(destination, options, &mut |options| self.attach(destination, options))
            }
            None => self.attach(destination, options),
        }
    }

    pub fn make_temporary(&self, kind: Kind) -> Result<Box<dyn TemporaryDestination>, Refusal> {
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

    fn guard(&self, principal: Principal) -> Guard {
        Guard { manager: self.shared(), principal }
    }
}

impl Queues for Manager {
    fn acting_for(&self, principal: &Principal) -> Arc<dyn Destinations> {
        Arc::new(self.guard(principal.clone()))
    }

    fn create_temporary(&self, kind: Kind) -> Result<Box<dyn TemporaryDestination>, Refusal> {
        let temporary = self.make_temporary(kind)?;
        self.unlisted.insert(temporary.address().name.clone());
        Ok(temporary)
    }

    fn moving_transaction(&self) -> Box<dyn Transaction> {
        Box::new(LocalTransaction::new(self.guard(Principal::default()), Errand::Move, None))
    }

    fn serve(&self, name: QueueName, limits: Limits) -> Box<dyn Consumer> {
        consumer::attach(self.create_private(name, limits), &ConsumerOptions::default())
            .expect("it is not exclusive")
    }

    fn dead_letter_sender(&self) -> Box<dyn Sender> {
        Box::new(QueueSender::for_dead_letters(self.shared(), None))
    }

    fn dead_letter(&self, message: &Message, why: &DeadLetter) -> Message {
        self.mark_dead(message, why)
    }

    fn creates_on_first_use(&self, name: &QueueName) -> Option<Creation> {
        let by_entry = self.is_permitted(name).then_some(Creation::ByEntry);
        by_entry
            .or(self.router.read().auto_create.then_some(Creation::Automatic))
            .filter(|_| !QueueName::is_reserved(name.as_str()))
    }

    fn status(&self) -> Vec<QueueStatus> {
        let status_of = |queue: Arc<Queue>| {
            let name = queue.name().filter(|name| !self.unlisted.contains(name.as_str()))?.clone();
            let full = queue.locked.lock().state.is_full();
            let moved_to = self.moved_to(name.as_str());
            Some(QueueStatus { name, depth: queue.depth(), full, moved_to })
        };
        let mut status: Vec<_> = self.all().into_iter().filter_map(status_of).collect();
        status.extend(self.forwards.iter().map(|forward| QueueStatus {
            name: forward.key().clone(),
            depth: QueueDepth::default(),
            full: false,
            moved_to: Some(forward.clone()),
        }));
        status.sort_by(|one, other| one.name.cmp(&other.name));
        status.dedup_by(|one, other| one.name == other.name);
        status
    }

    fn consumers(&self) -> Vec<ConsumerStatus> {
        self.roster.status()
    }

    fn create_internal(&self, queue: InternalQueue) -> Result<QueueId, Refusal> {
        self.check_queue_count()?;
        let (policy, role) = match queue {
            InternalQueue::Lane { key } => (Policy::lane(), Role::Lane(key)),
            InternalQueue::Outbox { key } => (Policy::outbox(), Role::Outbox(key)),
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
        self.keyed(|role| matches!(role, Role::Lane(_)))
    }

    fn outboxes(&self) -> Vec<(String, QueueId)> {
        self.keyed(|role| matches!(role, Role::Outbox(_)))
    }

    fn set_limits(&self, queue: QueueId, limits: Limits) {
        if let Some(queue) = self.get(queue) {
            queue.update(|state, effects| {
                state.set_policy(Policy { limits, ..state.policy.clone() }, effects)
            });
        }
    }

    fn browse_internal(&self, queue: QueueId, selector: Option<Selector>) -> Option<Box<dyn Consumer>> {
        Some(Box::new(Browser::new(self.get(queue)?, selector)))
    }

    fn consume_internal(&self, queue: QueueId) -> Option<Box<dyn Consumer>> {
        consumer::attach(self.get(queue)?, &ConsumerOptions::default()).ok()
    }

    fn depth(&self, queue: QueueId) -> Option<QueueDepth> {
        Some(self.get(queue)?.depth())
    }

    fn holdups(&self, queue: QueueId) -> Option<Holdups> {
        Some(self.get(queue)?.locked.lock().state.holdups())
    }

    fn find(&self, name: &str) -> Option<QueueId> {
        Some(self.named(name)?.id)
    }

    fn meaning(&self, address: &Address, origin: Origin) -> Result<Destination, Refusal> {
        self.resolve_with(address, origin, |_| Ok(()))
    }

    fn delete(&self, queue: QueueId) {
        if let Some(queue) = self.get(queue) {
            self.remove(&queue, false);
        }
    }

    fn purge_and_delete(&self, queue: QueueId) -> u64 {
        self.get(queue).and_then(|queue| self.remove_as(&queue, Some(DropReason::Purged)).ok()).unwrap_or(0)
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

    fn set_bridges(&self, bridges: Arc<dyn Bridges>) {
        self.hooks.write().bridges = Some(bridges);
    }

    fn set_remote_queues(&self, remote: Arc<dyn RemoteQueues>) {
        self.hooks.write().remote = Some(remote);
    }

    fn add_expander(&self, expander: Arc<dyn Expander>) {
        self.hooks.write().expanders.push(expander);
    }

    fn invalidate(&self) {
        self.generation.fetch_add(1, Ordering::Release);
    }
}
