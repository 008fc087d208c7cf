//! The journal: one segmented, checksummed log per router, shared by all queues.
//!
//! Callers append commits to a buffer. The writer takes whatever has gathered there, writes it,
//! applies it to the index, syncs and publishes the durable position. Recovery applies the same records to
//! the last checkpoint, so there is one way in which the index changes.

mod backup;
mod blobs;
mod checkpoint;
mod compaction;
mod crew;
mod descriptors;
mod disk;
mod draft;
mod error;
mod frame;
mod identity;
mod inbox;
mod index;
mod journal;
mod log;
pub mod offline;
mod plausible;
mod reader;
mod records;
mod recovery;
mod resident;
mod runs;
mod scan;
mod segments;
mod settings;
mod sharing;
mod shelf;
#[cfg(any(test, feature = "simulation"))]
pub mod simulation;
mod staging;
mod syncs;
#[cfg(test)]
mod tests;
mod vigil;
mod writer;

use std::sync::Arc;
use std::thread::JoinHandle;

use apus_kernel::facts::JournalOpened;
use apus_kernel::services::Store;
use apus_kernel::{BoxError, Context, DropReason, ServiceId, Settings, Swiftlet};
use async_trait::async_trait;

use crate::disk::Directory;
use crate::journal::Journal;
pub use crate::settings::StoreSettings;

#[derive(Default)]
pub struct StoreSwiftlet {
    running: Option<(Arc<Journal>, JoinHandle<()>)>,
}

#[async_trait]
impl Swiftlet for StoreSwiftlet {
    fn name(&self) -> &'static str {
        "store"
    }

    fn gives(&self) -> Vec<ServiceId> {
        vec![ServiceId::of::<dyn Store>()]
    }

    async fn start(&mut self, context: &Context, settings: &Settings) -> Result<(), BoxError> {
        let geometry = (&settings.section::<StoreSettings>()).into();
        let router = settings.router.clone();
        let (lock, recovered) = tokio::task::spawn_blocking(move || {
            let (directory, lock) = Directory::lock(&router.data_dir)?;
            recovery::open(Arc::new(directory), &router.name, geometry).map(|recovered| (lock, recovered))
        })
        .await??;
        context.drops().add(DropReason::NonPersistentAtRestart, recovered.discarded);

        let (mut writer, router) = (recovered.writer, context.clone());
        writer.report_to(context.bus());
        let journal = writer.journal().clone();
        let thread = std::thread::Builder::new().name("journal".into()).spawn(move || {
            if let Err(error) = crew::run(writer) {
                router.fail(format!("the journal has failed, so nothing more can be confirmed: {error}"));
            }
            drop(lock);
        })?;
        let directory = settings.router.data_dir.join("journal");
        context.bus().publish(JournalOpened { router: context.router().clone(), directory });
        context.provide::<dyn Store>(journal.clone());
        self.running = Some((journal, thread));
        Ok(())
    }

    async fn stop(&mut self) {
        if let Some((journal, thread)) = self.running.take() {
            journal.inbox.close();
            // The thread reports its own failures.
            let _ = tokio::task::spawn_blocking(move || thread.join()).await;
        }
    }
}
