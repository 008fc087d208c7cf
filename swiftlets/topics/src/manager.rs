//! Each subscription is an internal queue, which the send path adds to a matching message's targets.

use std::collections::HashSet;
use std::sync::{Arc, Weak};

use apus_kernel::facts::{InterestChanged, TemporaryDeclared, TopicDeclared};
use apus_kernel::services::{
    Access, Consumer, ConsumerOptions, Destination, Expander, Expansion, Interest, InternalQueue,
    LOOKUP_TOPIC, Origin, Position, Principal, QueueId, Queues, Refusal, RegisteredSubscription, Store,
    SubscriptionName, SubscriptionStatus, Target, TemporaryDestination, Topics,
};
use apus_kernel::{BoxError, Context, Settings};
use apus_message::{Address, MAX_NAME_BYTES, QueueName, Timestamp, TopicPattern};
use parking_lot::RwLock;

use crate::definition;
use crate::handles::{Subscriber, TemporaryTopic};
use crate::registered::{self, Registered};
use crate::registry::{Registry, Subscription};
use crate::settings::Entries;

struct State {
    entries: Entries,
    subscriptions: Registry,
    registered: Registered,
    temporary: HashSet<TopicPattern>,
}

pub(crate) struct TopicManager {
    this: Weak<Self>,
    context: Context,
    queues: Arc<dyn Queues>,
    store: Arc<dyn Store>,
    state: RwLock<State>,
    started: Timestamp,
}

/// Names a subscription in the log. Clients choose these names, so they are quoted.
fn label(name: Option<&SubscriptionName>, pattern: &TopicPattern, client_id: Option<&str>) -> String {
    let of_client = client_id.map(|client_id| format!(" of client {client_id:?}")).unwrap_or_default();
    match name {
        Some(name) => format!("subscription {:?}{of_client} to {pattern}", name.name),
        None => format!("a subscriber{of_client} to {pattern}"),
    }
}

fn in_use(name: &SubscriptionName, why: &str) -> Refusal {
    Refusal::InUse(format!("subscription {:?} {why}", name.name))
}

fn check_name(client_id: &str, name: &str) -> Result<(), Refusal> {
    if client_id.len().max(name.len()) <= MAX_NAME_BYTES {
        return Ok(());
    }
    Err(Refusal::LimitReached(format!(
        "a subscription's name and client id may each have {MAX_NAME_BYTES} bytes"
    )))
}

impl TopicManager {
    pub fn recover(context: &Context, settings: &Settings) -> Result<Arc<Self>, BoxError> {
        let (queues, store) = (context.service::<dyn Queues>(), context.service::<dyn Store>());
        let mut state = State {
            entries: Entries::new(settings),
            registered: Registered::recover(&*store)?,
            subscriptions: Default::default(),
            temporary: Default::default(),
        };
        for (definition, queue) in queues.subscriptions() {
            let (name, interest, owner) = definition::decode(definition, &*context.service::<dyn Access>())?;
            state.subscriptions.insert(queue, Some(name.clone()), name.client_id, interest, owner);
        }
        let (started, context, state) = (context.now(), context.clone(), RwLock::new(state));
        let manager =
            Arc::new_cyclic(|this| Self { this: this.clone(), context, queues, store, state, started });
        manager.configure(settings);
        Ok(manager)
    }

    pub fn configure(&self, settings: &Settings) {
        let (bus, mut state) = (self.context.bus(), self.state.write());
        let before = std::mem::replace(&mut state.entries, Entries::new(settings));
        for (gone, _) in before.map.iter().filter(|(name, _)| state.entries.map.get(name).is_none()) {
            bus.retract::<TopicDeclared>(gone.as_str());
        }
        for (name, _) in state.entries.map.iter().filter(|(name, _)| !name.has_wildcard()) {
            bus.publish(TopicDeclared { name: name.clone(), global: state.entries.is_global(name) });
        }
        state.subscriptions.by_queue.keys().for_each(|&queue| self.announce(&state, queue));
        state.registered.announce(bus, &state.entries);
        self.queues.invalidate();
    }

    /// That may dead-letter to anywhere, so it waits until every swiftlet has started.
    pub fn apply_rules(&self) {
        let state = self.state.read();
        for (&queue, subscription) in &state.subscriptions.by_queue {
            self.queues.set_rules(queue, state.entries.rules(&subscription.interest.pattern));
        }
    }

    fn announce(&self, state: &State, queue: QueueId) {
        let (id, subscription) = (format!("topics/{}", queue.0), state.subscriptions.by_queue.get(&queue));
        let is_heard_of = |pattern| state.entries.is_global(pattern) && !state.entries.is_left_over(pattern);
        match subscription.filter(|subscription| is_heard_of(&subscription.interest.pattern)) {
            Some(Subscription { name, interest, .. }) => self.context.bus().publish(InterestChanged {
                id,
                pattern: interest.pattern.clone(),
                selector: interest.selector.clone(),
                durable: name.as_ref().is_some_and(|name| name.durable),
            }),
            None => self.context.bus().retract::<InterestChanged>(&id),
        }
    }

    fn create(
        &self,
        state: &mut State,
        interest: Interest,
        options: &ConsumerOptions,
    ) -> Result<QueueId, Refusal> {
        let (name, pattern) = (options.subscription.as_ref(), interest.pattern.clone());
        let client_id = name.map_or(options.client_id.as_deref(), |name| name.client_id.as_deref());
        let queue = self.queues.create_internal(InternalQueue::Subscription {
            label: label(name, &pattern, client_id),
            rules: state.entries.rules(&pattern),
            // A temporary topic is gone after a restart, and with it every subscription.
            definition: name
                .filter(|name| name.durable && !state.temporary.contains(&pattern))
                .map(|name| definition::encode(name, &interest, &options.owner)),
        })?;
        state.subscriptions.insert(
            queue,
            name.cloned(),
            client_id.map(String::from),
            interest,
            options.owner.clone(),
        );
        self.announce(state, queue);
        self.queues.invalidate();
        Ok(queue)
    }

    fn end(&self, state: &mut State, queue: QueueId) {
        if state.subscriptions.remove(queue).is_some() {
            self.announce(state, queue);
            self.queues.invalidate();
            self.queues.delete(queue);
        }
    }

    /// The subscription that a consumer can join. One that is idle and for something else is deleted.
    fn existing(
        &self,
        state: &mut State,
        name: &SubscriptionName,
        wanted: &Interest,
        user: &Principal,
    ) -> Result<Option<QueueId>, Refusal> {
        check_name(name.client_id.as_deref().unwrap_or_default(), &name.name)?;
        let Some((queue, subscription)) = state.subscriptions.named(name) else { return Ok(None) };
        match (subscription.interest.shared, wanted.shared) {
            _ if !subscription.is_open_to(user) => Err(in_use(name, "is another user's")),
            (true, false) => Err(in_use(name, "is a shared one; unsubscribe it first")),
            (false, true) => Err(in_use(name, "is an unshared one; unsubscribe it first")),
            (false, false) if subscription.consumers > 0 => Err(in_use(name, "has a consumer already")),
            _ if subscription.interest == *wanted => Ok(Some(queue)),
            _ if subscription.consumers > 0 => {
                Err(in_use(name, "has consumers for another topic or selector"))
            }
            _ => {
                self.end(state, queue);
                Ok(None)
            }
        }
    }

    pub fn consumer_left(&self, queue: QueueId) {
        let mut state = self.state.write();
        let Some(subscription) = state.subscriptions.by_queue.get_mut(&queue) else { return };
        subscription.consumers -= 1;
        subscription.left_at = Some(self.context.now());
        if subscription.consumers == 0 && !subscription.name.as_ref().is_some_and(|name| name.durable) {
            self.end(&mut state, queue);
        }
    }

    pub fn delete_temporary(&self, topic: &TopicPattern) {
        let mut state = self.state.write();
        self.context.bus().retract::<TemporaryDeclared>(topic.as_str());
        state.temporary.remove(topic);
        for queue in state.subscriptions.by_pattern.get(topic).cloned().unwrap_or_default() {
            self.end(&mut state, queue);
        }
        self.queues.invalidate();
    }

    fn shared(&self) -> Arc<Self> {
        self.this.upgrade().expect("it is being called")
    }
}

impl Topics for TopicManager {
    fn is_declared(&self, pattern: &TopicPattern) -> bool {
        let state = self.state.read();
        match QueueName::is_reserved(pattern.as_str()) {
            true => state.temporary.contains(pattern),
            false => state.entries.map.overlaps(pattern),
        }
    }

    fn declared(&self) -> Vec<TopicPattern> {
        let state = self.state.read();
        state
            .entries
            .map
            .iter()
            .map(|(name, _)| name)
            .filter(|name| name.as_str() != LOOKUP_TOPIC)
            .cloned()
            .collect()
    }

    fn delete(&self, pattern: &TopicPattern, force: bool) -> Result<u64, Refusal> {
        let state = &mut *self.state.write();
        if let Some((entry, _)) = state.entries.map.covering(pattern).first() {
            return Err(Refusal::InUse(format!(
                "the configuration has the entry `{entry}`; remove that first"
            )));
        }
        let is_over = |topics: &TopicPattern| {
            pattern.covers(topics.as_str())
                && !state.entries.map.overlaps(topics)
                && !QueueName::is_reserved(topics.as_str())
        };
        let over = state.subscriptions.by_queue.iter().filter(|(_, it)| is_over(&it.interest.pattern));
        let over: Vec<_> = over.map(|(&queue, _)| queue).collect();
        let held: u64 = over.iter().filter_map(|&queue| self.queues.depth(queue)).map(|it| it.messages).sum();
        if held > 0 && !force {
            return Err(Refusal::InUse(format!(
                "the subscriptions to `{pattern}` hold {held} messages; move them, or add `--force`"
            )));
        }
        self.store.commit(state.registered.remove_where(self.context.bus(), is_over));
        self.queues.invalidate();
        let end = |queue| {
            let purged = self.queues.purge_and_delete(queue);
            self.end(state, queue);
            purged
        };
        Ok(over.into_iter().map(end).sum())
    }

    fn is_global(&self, pattern: &TopicPattern) -> bool {
        self.state.read().entries.is_global(pattern)
    }

    fn subscribe(
        &self,
        pattern: &TopicPattern,
        options: &ConsumerOptions,
    ) -> Result<Box<dyn Consumer>, Refusal> {
        let no_local = options.client_id.clone().filter(|_| options.no_local);
        let interest = Interest {
            pattern: pattern.clone(),
            selector: options.selector.clone(),
            no_local,
            shared: options.shared,
        };
        let state = &mut *self.state.write();
        let existing = options
            .subscription
            .as_ref()
            .map(|name| self.existing(state, name, &interest, &options.owner))
            .transpose()?;
        let queue = existing.flatten().map_or_else(|| self.create(state, interest, options), Ok)?;
        state.subscriptions.by_queue.entry(queue).and_modify(|subscription| subscription.consumers += 1);
        let consumer = self.queues.consume_internal(queue).expect("only this swiftlet deletes it");
        Ok(Box::new(Subscriber::new(self.shared(), queue, consumer)))
    }

    fn create_temporary(&self, name: TopicPattern) -> Box<dyn TemporaryDestination> {
        self.state.write().temporary.insert(name.clone());
        Box::new(TemporaryTopic::new(self.shared(), name, self.context.router().clone()))
    }

    fn find(&self, name: &SubscriptionName) -> Option<Interest> {
        Some(self.state.read().subscriptions.named(name)?.1.interest.clone())
    }

    fn is_open_to(&self, name: &SubscriptionName, user: &Principal) -> bool {
        self.state
            .read()
            .subscriptions
            .named(name)
            .is_some_and(|(_, subscription)| subscription.is_open_to(user))
    }

    fn subscriptions(&self) -> Vec<SubscriptionStatus> {
        self.state.read().subscriptions.status(&*self.queues, self.started, self.context.now())
    }

    fn unsubscribe(&self, name: &SubscriptionName) -> Result<Position, Refusal> {
        let state = &mut *self.state.write();
        let (queue, subscription) =
            state.subscriptions.named(name).ok_or_else(|| Refusal::UnknownSubscription(name.name.clone()))?;
        if subscription.consumers > 0 {
            return Err(in_use(name, "has a consumer"));
        }
        if self.queues.depth(queue).is_some_and(|depth| depth.in_flight > 0) {
            return Err(in_use(name, "has messages in an open transaction"));
        }
        self.end(state, queue);
        Ok(self.store.written())
    }

    fn register(
        &self,
        client_id: &str,
        name: &str,
        mut subscription: RegisteredSubscription,
    ) -> Result<Position, Refusal> {
        check_name(client_id, name)?;
        subscription.queue = registered::check(&*self.queues, &subscription)?;
        let state = &mut *self.state.write();
        self.store.commit(state.registered.insert(client_id, name, subscription)?);
        state.registered.announce(self.context.bus(), &state.entries);
        self.queues.invalidate();
        Ok(self.store.written())
    }

    fn deregister(&self, client_id: &str, name: &str) -> Result<Position, Refusal> {
        let state = &mut *self.state.write();
        let change = state.registered.remove(self.context.bus(), client_id, name);
        let position =
            self.store.commit(vec![change.ok_or_else(|| Refusal::UnknownSubscription(name.into()))?]);
        self.queues.invalidate();
        Ok(position)
    }

    fn registered(&self, client_id: &str, name: &str) -> Option<RegisteredSubscription> {
        self.state.read().registered.get(client_id, name).cloned()
    }

    fn registered_queues(&self, topic: &TopicPattern) -> Vec<Address> {
        self.state.read().registered.queues(topic)
    }
}

impl Expander for TopicManager {
    fn expand(&self, expansion: Expansion<'_>, targets: &mut Vec<Target>) -> Result<(), Refusal> {
        if let Destination::Topic { topic, global } = expansion.destination {
            let state = self.state.read();
            if *global || expansion.origin != Origin::Routed || state.temporary.contains(topic) {
                targets.extend(state.subscriptions.targets(topic, expansion.client_id));
            }
        }
        Ok(())
    }
}
