//! Relocation: the new home adopts a queue, and the old one keeps a forwarding address.
//!
//! Adopting comes first and ends any forwarding there. A router adopts no queue that it is just giving
//! away, so forwarding addresses never form a loop.

mod follower;
mod mover;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use apus_kernel::BoxError;
use apus_kernel::services::{
    Change, Consumer, ConsumerOptions, Destination, Expansion, Origin, Queues, Refusal, Relocation,
    RemoteQueues, Store,
};
use apus_message::{Address, Kind, QueueName, RouterName};
use async_trait::async_trait;
use dashmap::DashMap;

use crate::consumer::QueueConsumer;
use crate::manager::Manager;
use crate::queue::{Queue, Role};
use crate::settings::QueueSettings;
pub(crate) use follower::Follower;

/// The value is the new home's name.
const FORWARDS: &str = "queues/forward/";
/// The value is what the old home's configuration said of the queue, in JSON.
const ADOPTED: &str = "queues/adopted/";

pub(crate) fn recover_forwards(store: &dyn Store) -> Result<DashMap<QueueName, RouterName>, BoxError> {
    let recover = |(name, home): (String, bytes::Bytes)| Ok((name.parse()?, str::from_utf8(&home)?.parse()?));
    store.records(FORWARDS).into_iter().map(recover).collect()
}

pub(crate) fn recover_adopted(store: &dyn Store) -> Result<BTreeMap<QueueName, QueueSettings>, BoxError> {
    let recover = |(name, json): (String, bytes::Bytes)| Ok((name.parse()?, serde_json::from_slice(&json)?));
    store.records(ADOPTED).into_iter().map(recover).collect()
}

/// The queues that are being offered to other routers. Its lock orders all changes of home.
pub(crate) type Departures = parking_lot::Mutex<BTreeSet<QueueName>>;

struct Departure<'a>(&'a Departures, &'a QueueName);

impl Drop for Departure<'_> {
    fn drop(&mut self) {
        self.0.lock().remove(self.1);
    }
}

impl Manager {
    pub fn moved_to(&self, name: &str) -> Option<RouterName> {
        self.forwards.get(name).map(|home| home.clone())
    }

    fn remote_queues(&self) -> Result<Arc<dyn RemoteQueues>, Refusal> {
        let remote = self.hooks.read().remote.clone();
        remote.ok_or_else(|| Refusal::Unsupported("another router's queue without routing".into()))
    }

    pub fn remote_consumer(
        &self,
        name: &QueueName,
        home: &RouterName,
        options: &ConsumerOptions,
    ) -> Result<Box<dyn Consumer>, Refusal> {
        self.remote_queues()?.consumer(name, home, options)
    }

    /// Goes on with the moves that a stop has interrupted.
    pub fn resume_moves(&self) {
        let forwards: BTreeMap<_, _> =
            self.forwards.iter().map(|forward| (forward.key().clone(), forward.clone())).collect();
        forwards.iter().for_each(|(name, home)| self.start_mover(name, home));
    }

    fn start_mover(&self, name: &QueueName, home: &RouterName) {
        if let Some(queue) = self.named(name.as_str()) {
            let (seat, _) = queue.update(|state, effects| state.begin_move(effects));
            let to = Address::queue(name, Some(home));
            self.context.spawn(mover::run(self.shared(), QueueConsumer { queue, seat }, to));
        }
    }

    /// Says whether the queue is gone.
    fn remove_moved(&self, queue: &Arc<Queue>) -> bool {
        let _no_return_meanwhile = self.departures.lock();
        self.forwards.contains_key(queue.label()) && self.remove(queue, true)
    }

    /// Forgets the settings that a queue has brought along.
    pub fn disown(&self, name: &QueueName) {
        if self.adopted.write().remove(name).is_some() {
            self.store.commit(vec![Change::Delete { key: format!("{ADOPTED}{name}") }]);
        }
    }

    pub fn is_stand_in(&self, name: &QueueName) -> bool {
        let (destination, origin) = (&Destination::Queue(name.clone()), Origin::Local);
        self.outbox(Expansion { destination, persistent: true, origin, client_id: None }).is_some()
    }

    fn check_movable(&self, name: &QueueName) -> Result<(), Refusal> {
        let why = if name.as_str() == QueueName::DEAD_LETTER || QueueName::is_reserved(name.as_str()) {
            "is the router's own"
        } else if self.is_stand_in(name) {
            "stands for another broker's destination"
        } else if self.settings_of(name).global == Some(false) {
            "is not `global`"
        } else {
            return Ok(());
        };
        Err(Refusal::NotPermitted(format!("queue `{name}` on `{}` {why}", self.context.router())))
    }

    fn depart<'a>(&'a self, name: &'a QueueName, to: &RouterName) -> Result<Departure<'a>, Refusal> {
        self.check_movable(name)?;
        let (here, mut departures) = (self.context.router(), self.departures.lock());
        if let Some(home) = self.moved_to(name.as_str()) {
            return Err(Refusal::InUse(format!(
                "queue `{name}` has moved to `{home}`; relocate it from there"
            )));
        }
        let queue = self.named(name.as_str()).filter(|queue| matches!(queue.role, Role::Named(_)));
        let queue = queue.ok_or_else(|| self.unknown(Some(Kind::Queue), name.to_string()))?;
        self.check_reach(&queue, Origin::Routed)?;
        if queue.locked.lock().state.is_paused() {
            return Err(Refusal::InUse(format!("queue `{name}` is paused; resume it first")));
        }
        if to == here {
            return Err(Refusal::InUse(format!("queue `{name}` is on `{here}` already")));
        }
        if !departures.insert(name.clone()) {
            return Err(Refusal::InUse(format!("queue `{name}` is being relocated already")));
        }
        Ok(Departure(&self.departures, name))
    }
}

#[async_trait]
impl Relocation for Manager {
    async fn relocate(&self, name: &QueueName, to: &RouterName) -> Result<u64, Refusal> {
        let depth =
            || self.named(name.as_str()).map_or(0, |queue| queue.locked.lock().state.depth().messages);
        let backlog = if self.moved_to(name.as_str()).as_ref() == Some(to) {
            depth()
        } else {
            let _departure = self.depart(name, to)?;
            let settings = QueueSettings { global: Some(true), ..self.settings_of(name) };
            let settings = serde_json::to_string(&settings).expect("settings are plain data");
            self.remote_queues()?.ask_to_adopt(name, to, settings).await?;

            self.store.commit(vec![
                Change::Put { key: format!("{FORWARDS}{name}"), value: to.to_string().into() },
                Change::Delete { key: format!("{ADOPTED}{name}") },
            ]);
            self.adopted.write().remove(name);
            self.forwards.insert(name.clone(), to.clone());
            self.declare(name, true);
            // Counted before the mover can take any.
            let backlog = depth();
            self.start_mover(name, to);
            tracing::info!("queue `{name}` has been relocated to router `{to}`");
            backlog
        };
        self.store.synced(self.store.written()).await?;
        Ok(backlog)
    }

    async fn adopt(&self, name: &QueueName, json: &str) -> Result<(), Refusal> {
        let settings: QueueSettings = serde_json::from_str(json).map_err(|error| {
            Refusal::Unsupported(format!("on `{}`, a setting of the queue ({error})", self.context.router()))
        })?;
        self.check_movable(name)?;
        {
            let departures = self.departures.lock();
            if departures.contains(name) {
                return Err(Refusal::InUse(format!(
                    "queue `{name}` is just leaving `{}`",
                    self.context.router()
                )));
            }
            self.check_queue_count()?;
            self.adopted.write().insert(name.clone(), settings);
            self.store
                .commit(vec![Change::Put { key: format!("{ADOPTED}{name}"), value: json.to_owned().into() }]);
            // In this order a sender or a recovery always finds the queue or its forwarding address.
            self.auto_create(name)?;
            self.store.commit(vec![Change::Delete { key: format!("{FORWARDS}{name}") }]);
            self.forwards.remove(name);
            if let Some(queue) = self.named(name.as_str()) {
                let policy = self.policy_of(name);
                queue.update(|state, effects| state.end_move(policy, effects));
            }
            self.declare(name, true);
            self.invalidate();
        }
        tracing::info!("queue `{name}` has been relocated to this router");
        Ok(self.store.synced(self.store.written()).await?)
    }
}
