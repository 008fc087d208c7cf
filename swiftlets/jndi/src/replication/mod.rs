//! Replication of this router's names into LDAP directories and properties files.
//!
//! Each replication is one task that reads the latest objects from a watch channel. Nothing waits for
//! such a task, so a target that is down or slow delays only itself.

mod connection;
mod directory;
mod dn;
mod entry;
mod file;
mod plan;
mod properties;
mod refusal;
mod report;
mod session;
mod settings;
mod uri;

use std::collections::BTreeMap;
use std::future::pending;
use std::sync::Arc;

use apus_kernel::Context;
use apus_kernel::services::ReplicationStatus;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use self::directory::Replicator;
use self::report::Report;
pub use self::settings::ReplicationSettings;
use self::settings::Target;
use crate::protocol::Binding;

/// Every name to publish. `None` means not known yet, so nothing may be removed.
pub(crate) type Objects = Option<Arc<BTreeMap<String, Binding>>>;

/// Held by a replication's task, so that its successor after a reload starts only once it has ended.
type Turn = Arc<tokio::sync::Mutex<()>>;

struct Replication {
    settings: ReplicationSettings,
    report: Arc<Report>,
    turn: Turn,
    _stop: DropGuard,
}

pub(crate) struct Replications {
    context: Context,
    objects: watch::Sender<Objects>,
    by_name: Mutex<BTreeMap<String, Replication>>,
}

impl Replications {
    pub fn new(context: &Context, objects: watch::Sender<Objects>) -> Self {
        Self { context: context.clone(), objects, by_name: Mutex::default() }
    }

    /// Those whose settings have not changed keep running. The others leave their entries where they are.
    pub fn configure(&self, wanted: &BTreeMap<String, ReplicationSettings>) {
        let mut by_name = self.by_name.lock();
        let mut before = std::mem::take(&mut *by_name);
        for (name, settings) in wanted {
            let replication = match before.remove(name) {
                Some(same) if same.settings == *settings => same,
                other => self.start(name, settings, other.map(|old| old.turn).unwrap_or_default()),
            };
            by_name.insert(name.clone(), replication);
        }
    }

    pub fn status(&self) -> Vec<ReplicationStatus> {
        self.by_name.lock().values().map(|replication| replication.report.status()).collect()
    }

    fn start(&self, name: &str, settings: &ReplicationSettings, turn: Turn) -> Replication {
        let (report, stop) = (Arc::new(Report::new(&self.context, name, settings)), CancellationToken::new());
        if settings.enabled {
            let task = replicate(settings.clone(), self.objects.subscribe(), report.clone(), turn.clone());
            self.context.spawn(until(stop.clone(), task));
        }
        Replication { settings: settings.clone(), report, turn, _stop: stop.drop_guard() }
    }
}

async fn until(stop: CancellationToken, task: impl Future<Output = ()>) {
    stop.run_until_cancelled(task).await;
}

async fn replicate(
    settings: ReplicationSettings,
    objects: watch::Receiver<Objects>,
    report: Arc<Report>,
    turn: Turn,
) {
    let (turn, interval) = (Arc::new(turn.lock_owned().await), settings.keepalive_interval.0);
    match settings.target() {
        Ok(Target::Directory(directory)) => {
            Replicator { directory: &directory, interval, objects, report: &report }.run().await;
        }
        Ok(Target::File(path)) => file::follow(&path, interval, objects, &report, &turn).await,
        Err(problem) => report.down(&problem),
    }
}

/// The latest objects, once they are known.
async fn current(objects: &mut watch::Receiver<Objects>) -> Arc<BTreeMap<String, Binding>> {
    loop {
        if let Some(known) = objects.borrow_and_update().clone() {
            return known;
        }
        changed(objects).await;
    }
}

async fn changed(objects: &mut watch::Receiver<Objects>) {
    if objects.changed().await.is_err() {
        // The router is stopping, and will drop this task.
        pending().await
    }
}

/// Keeps file I/O, and work that grows with the number of names, off the threads that carry messages.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Err(_)) => pending().await,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
    }
}
