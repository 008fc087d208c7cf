//! A swiftlet's view of its router.

use std::any::Any;
use std::collections::HashMap;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};

use apus_message::{RouterName, Timestamp};
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::kernel::Started;
use crate::listener::ConnectionLimit;
use crate::{Bus, ClientIds, Clients, Drops, Host, LimitSettings, Memory, ServiceId, Settings, Tls, Tracer};

/// One run of a router. It is random, so nothing numbered under it repeats even after a restore.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Epoch(pub u64);

impl fmt::Display for Epoch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

struct Router {
    name: RouterName,
    epoch: Epoch,
    started_at: Timestamp,
    host: Arc<dyn Host>,
    bus: Bus,
    limits: LimitSettings,
    memory: Memory,
    drops: Drops,
    client_ids: ClientIds,
    clients: Clients,
    tracer: Tracer,
    tls: Tls,
    services: Mutex<HashMap<ServiceId, Box<dyn Any + Send>>>,
    started: Weak<Started>,
    failure: watch::Sender<Option<String>>,
    connections: ConnectionLimit,
}

/// Each swiftlet has its own, which owns the swiftlet's tasks. Clones share them.
#[derive(Clone)]
pub struct Context {
    router: Arc<Router>,
    tasks: TaskTracker,
    stopping: CancellationToken,
}

impl Context {
    pub(crate) fn new(
        name: RouterName,
        limits: LimitSettings,
        host: Arc<dyn Host>,
        started: Weak<Started>,
    ) -> Self {
        let bus = Bus::default();
        Self::within(Arc::new(Router {
            name,
            epoch: host.new_epoch(),
            started_at: host.now(),
            host,
            limits,
            memory: Memory::new(limits.memory, bus.clone()),
            bus,
            drops: Drops::default(),
            client_ids: ClientIds::default(),
            clients: Clients::default(),
            tracer: Tracer::default(),
            tls: Tls::default(),
            services: Mutex::default(),
            started,
            failure: watch::Sender::default(),
            connections: ConnectionLimit::of_this_process(),
        }))
    }

    fn within(router: Arc<Router>) -> Self {
        Self { router, tasks: TaskTracker::new(), stopping: CancellationToken::new() }
    }

    pub(crate) fn for_swiftlet(&self) -> Self {
        Self::within(self.router.clone())
    }

    pub fn router(&self) -> &RouterName {
        &self.router.name
    }

    pub fn epoch(&self) -> Epoch {
        self.router.epoch
    }

    pub fn started_at(&self) -> Timestamp {
        self.router.started_at
    }

    /// The wall clock.
    pub fn now(&self) -> Timestamp {
        self.router.host.now()
    }

    pub fn bus(&self) -> &Bus {
        &self.router.bus
    }

    pub fn limits(&self) -> &LimitSettings {
        &self.router.limits
    }

    pub fn memory(&self) -> &Memory {
        &self.router.memory
    }

    pub fn drops(&self) -> &Drops {
        &self.router.drops
    }

    pub fn client_ids(&self) -> &ClientIds {
        &self.router.client_ids
    }

    pub fn clients(&self) -> &Clients {
        &self.router.clients
    }

    pub fn tracer(&self) -> &Tracer {
        &self.router.tracer
    }

    pub fn tls(&self) -> &Tls {
        &self.router.tls
    }

    pub(crate) fn connections(&self) -> &ConnectionLimit {
        &self.router.connections
    }

    pub fn provide<S: ?Sized + Send + Sync + 'static>(&self, service: Arc<S>) {
        self.router.services.lock().insert(ServiceId::of::<S>(), Box::new(service));
    }

    /// # Panics
    /// If the swiftlet has not listed the service under `needs`.
    pub fn service<S: ?Sized + Send + Sync + 'static>(&self) -> Arc<S> {
        let id = ServiceId::of::<S>();
        let service = self.router.services.lock().get(&id).and_then(|any| any.downcast_ref().cloned());
        service.unwrap_or_else(|| panic!("{} is used but not listed under `needs`", id.name))
    }

    /// Hands new settings to every swiftlet, unless the router is stopping. The caller has validated them, and
    /// checked that only reloadable keys differ. No swiftlet may call it from its `open` or `reload`.
    pub fn reload(&self, settings: &Settings) {
        let Some(started) = self.router.started.upgrade() else { return };
        let (mut started, mut amended) = (started.lock(), None);
        self.tls().set(settings.section());
        for (swiftlet, context) in started.iter_mut() {
            swiftlet.reload(context, amended.as_ref().unwrap_or(settings));
            amended = swiftlet.amended_settings().or(amended);
        }
    }

    /// Runs a task until it ends or the swiftlet stops, which drops it wherever it waits. A panic in it
    /// stops the router, which is better than a lane or a queue that stands still without a word.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let context = self.clone();
        self.spawn_graceful(async move {
            if let Some(Err(_)) =
                context.stopping.run_until_cancelled(AssertUnwindSafe(task).catch_unwind()).await
            {
                context.fail("one of the router's tasks has panicked".into());
            }
        });
    }

    /// Runs a task that watches `stopping` itself, to take leave of its peer. Shutdown awaits it.
    /// A panic ends only this task.
    pub fn spawn_graceful(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.router.host.spawn(Box::pin(self.tasks.track_future(task)));
    }

    /// Runs work that may wait for a disk. `None` if it has panicked.
    pub async fn blocking<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        let (done, result) = oneshot::channel();
        self.router.host.spawn_blocking(Box::new(move || drop(done.send(work()))));
        result.await.ok()
    }

    pub fn stopping(&self) -> &CancellationToken {
        &self.stopping
    }

    /// Reports that the router cannot keep its promises any more and must stop.
    pub fn fail(&self, cause: String) {
        self.router.failure.send_modify(|failure| {
            failure.get_or_insert(cause);
        });
    }

    pub(crate) async fn failure(&self) -> String {
        let mut failure = self.router.failure.subscribe();
        let cause = failure.wait_for(Option::is_some).await.expect("this context holds the sender");
        cause.clone().unwrap_or_default()
    }

    pub(crate) async fn end_tasks(&self) {
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    /// Services hold contexts, so they must be let go for either to be freed.
    pub(crate) fn release_services(&self) {
        let services = std::mem::take(&mut *self.router.services.lock());
        drop(services);
    }
}
