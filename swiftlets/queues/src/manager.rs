//! Which queues exist: recovering, configuring, creating and deleting them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use apus_kernel::facts::QueueDeclared;
use apus_kernel::services::{
    Aliases, Bridges, Expander, Position, QueueId, Refusal, RemoteQueues, Store, StoredQueue, Topics,
};
use apus_kernel::{BoxError, Context, RouterSettings, Settings};
use apus_message::{PatternMap, QueueName, RouterName};
use dashmap::{DashMap, DashSet};
use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;

use crate::aging::Ages;
use crate::catalog;
use crate::duplicates::{self, Duplicates};
use crate::queue::{Locked, Queue, Role};
use crate::relocation::{self, Departures};
use crate::roster::Roster;
use crate::settings::{QueueSettings, QueuesSettings};
use crate::state::{Effects, Policy, QueueState, in_doubt};

/// How much of a queue is read ahead for the consumers of each selector.
const WINDOW_BYTES: u64 = 4 << 20;
/// Clients cannot make more queues than this, of all kinds together.
const MAX_QUEUES: usize = 100_000;

#[derive(Clone, Default)]
pub(crate) struct Hooks {
    pub aliases: Option<Arc<dyn Aliases>>,
    pub topics: Option<Arc<dyn Topics>>,
    pub bridges: Option<Arc<dyn Bridges>>,
    pub remote: Option<Arc<dyn RemoteQueues>>,
    pub expanders: Vec<Arc<dyn Expander>>,
}

pub(crate) struct Manager {
    pub this: Weak<Manager>,
    pub context: Context,
    pub store: Arc<dyn Store>,
    pub router: RwLock<RouterSettings>,
    pub entries: RwLock<PatternMap<QueueSettings>>,
    pub duplicates: Mutex<Duplicates>,
    pub hooks: RwLock<Hooks>,
    /// Moves whenever an address may have come to mean something else.
    pub generation: AtomicU64,
    pub by_id: DashMap<QueueId, Arc<Queue>>,
    pub by_name: DashMap<QueueName, Arc<Queue>>,
    /// Where relocated queues have gone.
    pub forwards: DashMap<QueueName, RouterName>,
    /// The settings that queues have brought from other routers. The configuration goes before them.
    pub adopted: RwLock<BTreeMap<QueueName, QueueSettings>>,
    pub departures: Departures,
    pub ages: Ages,
    pub roster: Roster,
    /// The temporary queues that the router has made for itself, which operators need not see.
    pub unlisted: DashSet<String>,
    /// The queues that the configuration has made. Its lock also keeps two callers from making one name.
    pub configured: Mutex<BTreeSet<QueueName>>,
    last_id: AtomicU64,
}

impl Manager {
    pub fn recover(context: &Context, settings: &Settings) -> Result<Arc<Self>, BoxError> {
        let store = context.service::<dyn Store>();
        let mut duplicates =
            Duplicates::recover(settings.router.duplicate_window, store.records(duplicates::RECORDS))?;
        let mut beyond_window = Vec::new();
        duplicates.trim(&mut beyond_window);
        store.commit(beyond_window);
        let (forwards, adopted) =
            (relocation::recover_forwards(&*store)?, relocation::recover_adopted(&*store)?);
        let manager = Arc::new_cyclic(|this| Self {
            forwards,
            adopted: RwLock::new(adopted),
            departures: Departures::default(),
            ages: Ages::default(),
            roster: Roster::default(),
            unlisted: DashSet::new(),
            this: this.clone(),
            context: context.clone(),
            store,
            entries: RwLock::default(),
            duplicates: Mutex::new(duplicates),
            router: RwLock::new(settings.router.clone()),
            hooks: RwLock::default(),
            generation: AtomicU64::new(0),
            by_id: DashMap::new(),
            by_name: DashMap::new(),
            configured: Mutex::default(),
            last_id: AtomicU64::new(0),
        });
        let mut stored = HashMap::<_, Vec<_>>::new();
        manager.store.queues().into_iter().for_each(|level| stored.entry(level.id).or_default().push(level));
        for catalog::Recovered { id, role, configured, offered, paused } in catalog::recover(&*manager.store)?
        {
            let stored = stored.remove(&id).unwrap_or_default();
            let in_doubt = in_doubt(&stored, offered);
            if in_doubt != offered {
                manager.store.commit(vec![catalog::offer(id, in_doubt)]);
            }
            // The others get theirs from the configuration, before anything happens to them.
            let policy = match role {
                Role::Lane(_) => Policy::lane(),
                Role::Outbox(_) => Policy::outbox(),
                _ => Policy { durable: true, ..Policy::default() },
            };
            let queue = manager.register(id, role, policy, &stored, in_doubt);
            queue.locked.lock().state.note_expiry(manager.store.earliest_expiry(id));
            queue.locked.lock().state.set_paused(paused, &mut Effects::default());
            manager.configured.lock().extend(queue.name().filter(|_| configured).cloned());
            manager.last_id.fetch_max(id.0, Ordering::Relaxed);
        }
        manager.configure(settings);
        let forwarded: Vec<_> = manager.forwards.iter().map(|forward| forward.key().clone()).collect();
        forwarded.iter().for_each(|name| manager.declare(name, true));
        Ok(manager)
    }

    /// Brings the named queues in line with the configuration. No message is ever deleted by this.
    pub fn configure(&self, settings: &Settings) {
        let mut configured = self.configured.lock();
        let entries = settings.section::<QueuesSettings>().0;
        let names = entries.keys().map(|entry| entry.0.as_str()).chain([QueueName::DEAD_LETTER]);
        // An entry with wildcards is no name.
        let wanted: BTreeSet<QueueName> = names.filter_map(|name| name.parse().ok()).collect();
        *self.router.write() = settings.router.clone();
        self.duplicates.lock().capacity = settings.router.duplicate_window as usize;
        *self.entries.write() = entries.into_iter().map(|(entry, settings)| (entry.0, settings)).collect();

        let at_home = wanted.iter().filter(|name| !self.forwards.contains_key(*name));
        for name in at_home.filter(|name| configured.insert((*name).clone())) {
            if let Some(auto_created) = self.named(name.as_str()) {
                self.store.commit(Vec::from_iter(catalog::define(auto_created.id, &auto_created.role, true)));
            } else {
                self.create(Role::Named(name.clone()), self.policy_of(name), true);
            }
        }
        for queue in self.all() {
            let Role::Named(name) = &queue.role else { continue };
            let (mut policy, is_leaving) = (self.policy_of(name), self.forwards.contains_key(name));
            let is_unlisted = !is_leaving
                && configured.contains(name)
                && !wanted.contains(name)
                && !self.is_permitted(name);
            policy.global |= is_leaving;
            // Its own settings have gone with its entry, and the defaults may be laxer than those.
            if is_unlisted && !settings.router.auto_create {
                (policy.global, policy.dead_lettering.expired) = (false, true);
            }
            let global = policy.global;
            queue.locked.lock().state.policy = policy;
            if is_unlisted {
                if self.remove(&queue, true) {
                    configured.remove(name);
                    continue;
                }
                tracing::warn!(
                    "queue `{name}` is no longer configured, but is kept because it holds messages"
                );
            }
            self.declare(name, global);
        }
        self.generation.fetch_add(1, Ordering::Release);
    }

    /// Lets the named queues act on their settings. That may dead-letter to anywhere, so it waits until
    /// every swiftlet has started.
    pub fn apply_policies(&self) {
        for queue in self.all().into_iter().filter(|queue| matches!(queue.role, Role::Named(_))) {
            queue.update(|state, effects| state.set_policy(state.policy.clone(), effects));
        }
    }

    pub fn declare(&self, name: &QueueName, global: bool) {
        let moved_to = self.moved_to(name.as_str());
        self.context.bus().publish(QueueDeclared { name: name.clone(), global, moved_to });
    }

    pub fn settings_of(&self, name: &QueueName) -> QueueSettings {
        // `>` is about applications' queues. A limit on `dlq` has to be asked for by name.
        let entries = self.entries.read();
        let configured = match name.as_str() {
            QueueName::DEAD_LETTER => name.as_str().parse().ok().and_then(|name| entries.get(&name).cloned()),
            _ => QueueSettings::inherited(&entries, name),
        };
        configured.unwrap_or_default().or(self.adopted.read().get(name).cloned().unwrap_or_default())
    }

    pub fn policy_of(&self, name: &QueueName) -> Policy {
        Policy::named(name, self.settings_of(name), &self.router.read())
    }

    /// Whether an entry of the configuration matches the name, or the queue has been relocated to here.
    pub fn is_permitted(&self, name: &QueueName) -> bool {
        QueueSettings::inherited(&self.entries.read(), name).is_some()
            || self.adopted.read().contains_key(name)
    }

    pub fn shared(&self) -> Arc<Self> {
        self.this.upgrade().expect("it is being called")
    }

    /// By id, so that nothing depends on the order of a hash table.
    pub fn all(&self) -> Vec<Arc<Queue>> {
        let mut queues: Vec<_> = self.by_id.iter().map(|queue| queue.clone()).collect();
        queues.sort_unstable_by_key(|queue| queue.id);
        queues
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
        Err(Refusal::LimitReached(format!("the router has reached its limit of {MAX_QUEUES} queues")))
    }

    pub fn auto_create(&self, name: &QueueName) -> Result<(), Refusal> {
        let _one_at_a_time = self.configured.lock();
        if self.named(name.as_str()).is_none() {
            self.check_queue_count()?;
            let policy = self.policy_of(name);
            let global = policy.global;
            self.create(Role::Named(name.clone()), policy, false);
            self.declare(name, global);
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
        let queue = self.register(id, role, policy, &[], Position(0));
        queue.trace(format_args!("created"));
        queue
    }

    fn register(
        &self,
        id: QueueId,
        role: Role,
        policy: Policy,
        stored: &[StoredQueue],
        in_doubt: Position,
    ) -> Arc<Queue> {
        let state = QueueState::new(id, policy, WINDOW_BYTES, stored, in_doubt);
        let queue = Arc::new(Queue {
            id,
            role,
            context: self.context.clone(),
            store: self.store.clone(),
            manager: self.this.clone(),
            locked: Mutex::new(Locked {
                state,
                paging: false,
                burying: false,
                alarm: None,
                cached: self.context.memory().cache(),
            }),
            alarm_changed: Notify::new(),
            reading: Default::default(),
            since: self.context.now(),
        });
        self.by_id.insert(id, queue.clone());
        if let Some(name) = queue.name() {
            self.by_name.insert(name.clone(), queue.clone());
        }
        queue
    }
}
