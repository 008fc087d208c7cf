//! The `Destinations` service: the queue manager as one user or router may use it.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll};

use apus_kernel::services::{
    Consumer, ConsumerOptions, Delivery, Destination, Destinations, Held, Interest, Origin, Outcome, Place,
    Position, Principal, Refusal, RegisteredSubscription, Resource, Right, Sender, SubscriptionName, Taken,
    TemporaryDestination, Transaction, WhenFull,
};
use apus_message::{Address, Kind, QueueName};

use crate::audience::Audience;
use crate::manager::Manager;
use crate::publish::Publisher;
use crate::rights::{check_consume, check_send};
use crate::route::Errand;
use crate::sender::QueueSender;
use crate::transaction::LocalTransaction;

#[derive(Clone)]
pub(crate) struct Guard {
    pub manager: Arc<Manager>,
    pub principal: Principal,
}

impl Guard {
    fn owned(&self, options: &ConsumerOptions) -> ConsumerOptions {
        ConsumerOptions { owner: self.principal.clone(), ..options.clone() }
    }

    /// It goes on without its maker, so every topic that it matches has to be granted.
    fn check_registered(
        &self,
        RegisteredSubscription { pattern, queue }: &RegisteredSubscription,
    ) -> Result<(), Refusal> {
        [Right::Receive, Right::Durable]
            .into_iter()
            .try_for_each(|right| self.principal.check(right, &Address::topic(pattern)))?;
        let queue = queue.clone().or_kind(Some(Kind::Queue));
        check_send(&self.principal, &self.manager.resolve_for(&self.principal, &queue, Origin::Local)?)
    }
}

impl Destinations for Guard {
    fn sender(&self, address: &Address, origin: Origin, full: WhenFull) -> Result<Box<dyn Sender>, Refusal> {
        let audience = Audience::named(&address.name).filter(|_| origin == Origin::Routed);
        if audience.is_some() || self.manager.is_publish_queue(address) {
            return Ok(Box::new(Publisher::new(self.clone(), origin, full, audience)));
        }
        Ok(Box::new(QueueSender::new(self.clone(), address.clone(), origin, full)?))
    }

    fn transaction(&self, client_id: Option<&str>) -> Box<dyn Transaction> {
        self.manager.ages.limit(LocalTransaction::new(self.clone(), Errand::Send, client_id))
    }

    fn consumer(&self, address: &Address, options: &ConsumerOptions) -> Result<Box<dyn Consumer>, Refusal> {
        let (generation, options) = (self.manager.generation.load(Ordering::Acquire), self.owned(options));
        let destination = self.manager.resolve_for(&self.principal, address, options.origin)?;
        check_consume(&self.principal, &destination, &options)?;
        let consumer = self.manager.consume(&destination, &options)?;
        let consumer = self.manager.roster.enlist(consumer, destination.clone(), options.clone());
        if self.principal.identity().is_none() {
            return Ok(consumer);
        }
        Ok(Box::new(Revocable { consumer, manager: self.manager.clone(), generation, destination, options }))
    }

    fn create_temporary(&self, kind: Kind) -> Result<Box<dyn TemporaryDestination>, Refusal> {
        let place = self.principal.reserve(Resource::Temporary)?;
        Ok(Box::new(Owned {
            temporary: self.manager.make_temporary(kind)?,
            owner: self.clone(),
            _place: place,
        }))
    }

    fn find_subscription(&self, name: &SubscriptionName) -> Option<Interest> {
        self.manager.topics().ok().filter(|topics| topics.is_open_to(name, &self.principal))?.find(name)
    }

    fn unsubscribe(&self, name: &SubscriptionName) -> Result<Position, Refusal> {
        self.find_subscription(name).ok_or_else(|| Refusal::UnknownSubscription(name.name.clone()))?;
        self.manager.topics()?.unsubscribe(name)
    }

    fn register(
        &self,
        client_id: &str,
        name: &str,
        subscription: RegisteredSubscription,
    ) -> Result<Position, Refusal> {
        self.registered(client_id, name)?;
        // Sending to those takes no grant, and a name that leads to one can be unbound and then mean a queue.
        let queue = subscription.queue.clone().or_kind(Some(Kind::Queue));
        let leads_to = match QueueName::is_reserved(&queue.name) {
            true => queue.name.clone(),
            false => self.manager.resolve_for(&self.principal, &queue, Origin::Local)?.address().name,
        };
        if QueueName::is_reserved(&leads_to) {
            return Err(Refusal::NotPermitted(format!("`{queue}` is no ordinary queue")));
        }
        self.check_registered(&subscription)?;
        self.manager.topics()?.register(client_id, name, subscription)
    }

    fn deregister(&self, client_id: &str, name: &str) -> Result<Position, Refusal> {
        self.registered(client_id, name)?;
        self.manager.topics()?.deregister(client_id, name)
    }

    /// Whoever could have made it may see it, replace it and end it. So may an administrator of its topics.
    fn registered(&self, client_id: &str, name: &str) -> Result<Option<RegisteredSubscription>, Refusal> {
        let found = self.manager.topics()?.registered(client_id, name);
        let guarded = found
            .iter()
            .filter(|found| !self.principal.permits(Right::Administer, &Address::topic(&found.pattern)));
        guarded.into_iter().try_for_each(|found| self.check_registered(found))?;
        Ok(found)
    }
}

struct Owned {
    temporary: Box<dyn TemporaryDestination>,
    owner: Guard,
    _place: Place,
}

impl TemporaryDestination for Owned {
    fn address(&self) -> &Address {
        self.temporary.address()
    }

    fn consumer(&self, options: &ConsumerOptions) -> Result<Box<dyn Consumer>, Refusal> {
        let (options, Address { kind, name, .. }) = (self.owner.owned(options), self.address());
        let destination = match kind {
            Some(Kind::Topic) => Destination::Topic { topic: name.parse()?, global: false },
            _ => Destination::Queue(name.parse()?),
        };
        Ok(self.owner.manager.roster.enlist(self.temporary.consumer(&options)?, destination, options))
    }
}

/// A consumer that takes nothing more once its grant has gone. It can still settle what it has.
struct Revocable {
    consumer: Box<dyn Consumer>,
    manager: Arc<Manager>,
    /// When the grant was last checked.
    generation: u64,
    destination: Destination,
    options: ConsumerOptions,
}

impl Consumer for Revocable {
    fn set_credit(&mut self, credit: u32) {
        self.consumer.set_credit(credit);
    }

    fn poll_take(&mut self, cx: &mut Context<'_>, deliveries: &mut Vec<Delivery>) -> Poll<Taken> {
        let generation = self.manager.generation.load(Ordering::Acquire);
        if generation != self.generation {
            if let Err(refusal) = check_consume(&self.options.owner, &self.destination, &self.options) {
                return Poll::Ready(Taken::Refused(refusal));
            }
            self.generation = generation;
        }
        self.consumer.poll_take(cx, deliveries)
    }

    fn settle(&mut self, numbers: &[Position], outcome: Outcome) -> Position {
        self.consumer.settle(numbers, outcome)
    }

    fn hold(&mut self, numbers: &[Position]) -> Box<dyn Held> {
        self.consumer.hold(numbers)
    }
}
