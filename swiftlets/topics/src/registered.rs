//! Registered subscriptions: each ties a topic to an ordinary queue, until it is deregistered.

use std::collections::BTreeMap;

use apus_kernel::facts::InterestChanged;
use apus_kernel::services::{
    Change, Commit, ConsumerOptions, Origin, Queues, Refusal, RegisteredSubscription, Store, WhenFull,
};
use apus_kernel::{BoxError, Bus};
use apus_message::{Address, Kind, QueueName, TopicPattern};
use prost::Message;

use crate::settings::Entries;

const RECORDS: &str = "topics/registered/";
/// Each is tried against every topic that a sender resolves.
const MAX_REGISTERED: usize = 10_000;

#[derive(Clone, PartialEq, Message)]
struct Record {
    #[prost(string, tag = 1)]
    pattern: String,
    #[prost(string, tag = 2)]
    queue: String,
}

/// The length keeps two pairs from sharing a key.
fn key(client_id: &str, name: &str) -> String {
    format!("{}/{client_id}/{name}", client_id.len())
}

/// Refuses what a subscriber to the topic or a sender to the queue would be refused. Returns the queue's
/// address with its kind.
pub(crate) fn check(queues: &dyn Queues, subscription: &RegisteredSubscription) -> Result<Address, Refusal> {
    let queue = subscription.queue.clone().or_kind(Some(Kind::Queue));
    if queue.kind != Some(Kind::Queue) || QueueName::is_reserved(&queue.name) {
        return Err(Refusal::NotPermitted(format!("`{queue}` is no ordinary queue")));
    }
    queues.consumer(&Address::topic(&subscription.pattern), &ConsumerOptions::default())?;
    queues.sender(&queue, Origin::Local, WhenFull::Refuse).map(|_| queue)
}

#[derive(Default)]
pub(crate) struct Registered(BTreeMap<String, RegisteredSubscription>);

impl Registered {
    pub fn recover(store: &dyn Store) -> Result<Self, BoxError> {
        let recover = |(key, value)| {
            let Record { pattern, queue } = Record::decode(value)?;
            Ok((key, RegisteredSubscription { pattern: pattern.parse()?, queue: queue.parse()? }))
        };
        store.records(RECORDS).into_iter().map(recover).collect::<Result<_, _>>().map(Self)
    }

    pub fn get(&self, client_id: &str, name: &str) -> Option<&RegisteredSubscription> {
        self.0.get(&key(client_id, name))
    }

    pub fn insert(
        &mut self,
        client_id: &str,
        name: &str,
        new: RegisteredSubscription,
    ) -> Result<Commit, Refusal> {
        let key = key(client_id, name);
        match self.0.get(&key) {
            Some(old) if *old == new => return Ok(Commit::new()),
            None if self.0.len() >= MAX_REGISTERED => {
                return Err(Refusal::LimitReached(format!(
                    "the router has reached its limit of {MAX_REGISTERED} registered subscriptions"
                )));
            }
            _ => {}
        }
        let record = Record { pattern: new.pattern.to_string(), queue: new.queue.to_string() };
        let change = Change::Put { key: format!("{RECORDS}{key}"), value: record.encode_to_vec().into() };
        self.0.insert(key, new);
        Ok(vec![change])
    }

    pub fn remove(&mut self, bus: &Bus, client_id: &str, name: &str) -> Option<Change> {
        let (key, _) = self.0.remove_entry(&key(client_id, name))?;
        let key = format!("{RECORDS}{key}");
        bus.retract::<InterestChanged>(&key);
        Some(Change::Delete { key })
    }

    pub fn remove_where(&mut self, bus: &Bus, is_over: impl Fn(&TopicPattern) -> bool) -> Commit {
        let over = self.0.extract_if(.., |_, subscription| is_over(&subscription.pattern));
        let keys = over.map(|(key, _)| format!("{RECORDS}{key}"));
        keys.inspect(|key| bus.retract::<InterestChanged>(key)).map(|key| Change::Delete { key }).collect()
    }

    pub fn announce(&self, bus: &Bus, entries: &Entries) {
        for (key, RegisteredSubscription { pattern, .. }) in &self.0 {
            let id = format!("{RECORDS}{key}");
            match entries.is_global(pattern) {
                true => bus.publish(InterestChanged {
                    id,
                    pattern: pattern.clone(),
                    selector: None,
                    durable: true,
                }),
                false => bus.retract::<InterestChanged>(&id),
            }
        }
    }

    pub fn queues(&self, topic: &TopicPattern) -> Vec<Address> {
        let matching = self.0.values().filter(|subscription| subscription.pattern.overlaps(topic));
        matching.map(|subscription| subscription.queue.clone()).collect()
    }
}
