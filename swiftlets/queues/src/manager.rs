//! Which queues exist: recovering, configuring, creating and deleting them.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use apus_kernel::facts::QueueDeclared;
use apus_kernel::services::{
    Aliases, Expander, Limits, Position, QueueId, Refusal, Store, StoredQueue, Topics,
};
use apus_kernel::{BoxError, Context, RouterSettings, Settings};
use apus_message::QueueName;
use dashmap::DashMap;
use parking_lot::{Mutex, RwLock};

use crate::catalog;
use crate::queue::{Locked, Queue, Role};
use crate::settings::{QueueSettings, QueuesSettings};
use crate::state::{Policy, QueueState};

/// How much of a consumed queue's head, and of its tail, stays in memory.
const WINDOW_BYTES: u64 = 4 << 20;
/// Clients cannot make more queues than this, of all kinds together.
const MAX_QUEUES: usize = 100_000;

#[derive(Clone, Default)]
pub(crate) struct Hooks {
    pub aliases: Option<Arc<dyn Aliases>>,
    pub topics: Option<Arc<dyn Topics>>,
    pub expanders: Vec<Arc<dyn Expander>>,
}

pub(crate) struct Manager {
    pub this: Weak<Manager>,
    pub context: Context,
    pub store: Arc<dyn Store>,
    pub router: RwLock<RouterSettings>,
    pub hooks: RwLock<Hooks>,
    /// Moves whenever an address may have come to mean something else.
    pub generation: AtomicU64,
    pub by_id: DashMap<QueueId, Arc<Queue>>,
    pub by_name: DashMap<QueueName, Arc<Queue>>,
    /// The queues that the configuration has made. Its lock also keeps two callers from making one name.
    configured: Mutex<BTreeSet<QueueName>>,
    last_id: AtomicU64,
}

impl Policy {
    pub const LANE: Policy = Policy {
        limits: Limits { max_messages: None, max_bytes: None },
        max_deliveries: None,
        global: true,
        durable: true,
        in_transit: true,
        drops_when_full: false,
    };

    fn named(name: &QueueName, settings: &QueueSettings, router: &RouterSettings) -> Self {
        Self {
            limits: Limits { max_messages: settings.max_messages, max_bytes: settings.max_bytes },
            max_deliveries: settings.max_deliveries.filter(|_| name.as_str() != QueueName::DEAD_LETTER),
            global: settings.global.unwrap_or(router.global),
            durable: true,
            ..Self::default()
        }
    }
}

impl Manager {
    pub fn recover(context: &Context, settings: &Settings) -> Result<Arc<Self>, BoxError> {
        let manager = Arc::new_cyclic(|this| Self {
            this: this.clone(),
            context: context.clone(),
            store: context.service(),
            router: RwLock::new(settings.router.clone()),
            hooks: RwLock::default(),
            generation: AtomicU64::new(0),
            by_id: DashMap::new(),
            by_name: DashMap::new(),
            configured: Mutex::default(),
            last_id: AtomicU64::new(0),
        });
        let stored: HashMap<_, _> =
            manager.store.queues().into_iter().map(|queue| (queue.id, queue)).collect();
        for catalog::Recovered { id, role, configured, offered } in catalog::recover(&*manager.store)? {
            // The offer ran ahead of the journal, into numbers that new messages will get.
            let held = stored.get(&id).filter(|held| *held.numbers.start() <= offered);
            let in_doubt = held.map_or(Position(0), |held| offered.min(*held.numbers.end()));
            if in_doubt != offered {
                manager.store.commit(vec![catalog::offer(id, in_doubt)]);
            }
            let policy = match &role {
                Role::Named(name) => Policy::named(name, &QueueSettings::default(), &settings.router),
                _ => Policy::LANE,
            };
            let queue = manager.register(id, role, policy, stored.get(&id), in_doubt);
            manager.configured.lock().extend(queue.name().filter(|_| configured).cloned());
            manager.last_id.fetch_max(id.0, Ordering::Relaxed);
        }
        manager.configure(settings);
        Ok(manager)
    }

    /// Brings the named queues in line with the configuration. No message is ever deleted by this.
    pub fn configure(&self, settings: &Settings) {
        *self.router.write() = settings.router.clone();
        let listed = settings.section::<QueuesSettings>().0.into_iter();
        let mut wanted: HashMap<QueueName, _> = listed.map(|(name, queue)| (name.0, queue)).collect();
        wanted.entry(QueueName::DEAD_LETTER.parse().expect("it is a valid name")).or_default();

        let mut configured = self.configured.lock();
        for name in wanted.keys().filter(|name| configured.insert((*name).clone())) {
            if let Some(auto_created) = self.named(name.as_str()) {
                self.store.commit(Vec::from_iter(catalog::define(auto_created.id, &auto_created.role, true)));
            } else {
                self.create(
                    Role::Named(name.clone()),
                    Policy::named(name, &wanted[name], &settings.router),
                    true,
                );
            }
        }
        for queue in self.all() {
            let Role::Named(name) = &queue.role else { continue };
            if configured.contains(name) && !wanted.contains_key(name) {
                if self.remove(&queue, true) {
                    configured.remove(name);
                    continue;
                }
                tracing::warn!(
                    "queue `{name}` is no longer configured, but is kept because it holds messages"
                );
            }
            let policy =
                Policy::named(name, &wanted.get(name).cloned().unwrap_or_default(), &settings.router);
            queue.update(|state, effects| {
                state.policy = policy;
                state.wake_senders(effects);
            });
            self.context.bus().publish(QueueDeclared { name: name.clone(), global: policy.global });
        }
        self.generation.fetch_add(1, Ordering::Release);
    }

    pub fn all(&self) -> Vec<Arc<Queue>> {
        self.by_id.iter().map(|queue| queue.clone()).collect()
    }

    pub fn get(&self, id: QueueId) -> Option<Arc<Queue>> {
        self.by_id.get(&id).map(|queue| queue.clone())
    }

    pub fn named(&self, name: &str) -> Option<Arc<Queue>> {
        self.by_name.get(name).map(|queue| queue.clone())
    }

    pub fn check_queue_count(&self) -> Result<(), Refusal> {
        if self.by_id.len() < MAX_QUEUES {
            return Ok(());
        }
        Err(Refusal::NotPermitted(format!("the router has reached its limit of {MAX_QUEUES} queues")))
    }

    pub fn auto_create(&self, name: &QueueName) -> Result<(), Refusal> {
        let _one_at_a_time = self.configured.lock();
        if self.named(name.as_str()).is_none() {
            self.check_queue_count()?;
            let policy = Policy::named(name, &QueueSettings::default(), &self.router.read());
            self.create(Role::Named(name.clone()), policy, false);
            self.context.bus().publish(QueueDeclared { name: name.clone(), global: policy.global });
            // An address without a kind may have meant a topic until now.
            self.generation.fetch_add(1, Ordering::Release);
        }
        Ok(())
    }

    pub fn next_id(&self) -> QueueId {
        QueueId(self.last_id.fetch_add(1, Ordering::Relaxed) + 1)
    }

    /// The definition is committed before anyone can see the queue, and so before any of its messages.
    pub fn create(&self, role: Role, policy: Policy, configured: bool) -> Arc<Queue> {
        let id = self.next_id();
        if let Some(definition) = catalog::define(id, &role, configured) {
            self.store.commit(vec![definition]);
        }
        self.register(id, role, policy, None, Position(0))
    }

    fn register(
        &self,
        id: QueueId,
        role: Role,
        policy: Policy,
        stored: Option<&StoredQueue>,
        in_doubt: Position,
    ) -> Arc<Queue> {
        let state = QueueState::new(id, policy, WINDOW_BYTES, stored, in_doubt);
        let queue = Arc::new(Queue {
            id,
            role,
            context: self.context.clone(),
            store: self.store.clone(),
            manager: self.this.clone(),
            locked: Mutex::new(Locked { state, paging: false, burying: false }),
        });
        self.by_id.insert(id, queue.clone());
        if let Some(name) = queue.name() {
            self.by_name.insert(name.clone(), queue.clone());
        }
        queue
    }

    /// Says whether the queue is gone. It leaves the maps under its lock, so that a sender that finds it
    /// deleted cannot resolve to it again.
    pub fn remove(&self, queue: &Arc<Queue>, only_if_empty: bool) -> bool {
        let (gone, _) = queue.update(|state, effects| {
            if state.deleted || (only_if_empty && state.depth().messages > 0) {
                return state.deleted;
            }
            if state.policy.durable {
                effects.changes.extend(catalog::undefine(queue.id));
            }
            state.delete(effects);
            self.by_id.remove(&queue.id);
            if let Some(name) = queue.name() {
                self.by_name.remove(name);
                self.context.bus().retract::<QueueDeclared>(name.as_str());
            }
            true
        });
        gone
    }
}
