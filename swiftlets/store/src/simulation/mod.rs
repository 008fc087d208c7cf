//! The journal on a disk in memory, with its writer as a task rather than a thread, so that a run
//! repeats. Only tests turn on the feature that builds this.

mod disk;
pub mod forgery;

use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use apus_kernel::services::{Position, Read, Store};
use apus_kernel::{BoxError, Context, DropReason, ServiceId, Settings, Swiftlet};
use apus_message::{Message, RouterName};
use async_trait::async_trait;

use crate::error::Result;
use crate::inbox::Hand;
use crate::recovery;
use crate::settings::Geometry;
use crate::writer::{RESTOCK_INTERVAL, Writer};
pub use disk::SimDisk;

/// So small that a few dozen messages bring new segments, checkpoints and compaction about.
const GEOMETRY: Geometry = Geometry {
    segment_bytes: 16 << 10,
    extent_bytes: 2 << 10,
    slice_bytes: 4 << 10,
    page_entries: 8,
    resident_entries: 24,
    reserve_bytes: 0,
    slow_sync: Duration::ZERO,
};

/// Stands in for `StoreSwiftlet`. Stopping it is like killing the process: nothing more is written.
pub struct SimulatedStore {
    pub disk: SimDisk,
    /// How long the next sync takes.
    pub sync_time: fn() -> Duration,
}

#[async_trait]
impl Swiftlet for SimulatedStore {
    fn name(&self) -> &'static str {
        "store"
    }

    fn gives(&self) -> Vec<ServiceId> {
        vec![ServiceId::of::<dyn Store>()]
    }

    async fn start(&mut self, context: &Context, _: &Settings) -> std::result::Result<(), BoxError> {
        let recovered = recovery::open(Arc::new(self.disk.clone()), context.router(), GEOMETRY)?;
        context.drops().add(DropReason::NonPersistentAtRestart, recovered.discarded);
        context.provide::<dyn Store>(recovered.writer.journal().clone());
        let (router, sync_time) = (context.clone(), self.sync_time);
        context.spawn(async move {
            if let Err(error) = write(recovered.writer, sync_time).await {
                router.fail(format!("the journal has failed: {error}"));
            }
        });
        Ok(())
    }
}

async fn write(mut writer: Writer, sync_time: fn() -> Duration) -> Result<()> {
    let journal = writer.journal().clone();
    loop {
        // What is committed during the sync has to wait for the next one, which may begin before this ends.
        let mut rounds = vec![writer.begin_round(Hand::Chief)?];
        tokio::time::sleep(sync_time()).await;
        if journal.inbox.needs(Hand::Deputy) {
            rounds.push(writer.begin_round(Hand::Deputy)?);
        }
        let mut is_busy = false;
        for (place, round) in rounds.into_iter().enumerate() {
            if place > 0 {
                tokio::time::sleep(sync_time()).await;
            }
            is_busy |= writer.end_round(round.sync(&journal)?)?;
        }
        if !is_busy {
            let arrival = poll_fn(|cx| journal.inbox.poll_work(cx));
            if writer.is_disk_full() {
                let _ = tokio::time::timeout(RESTOCK_INTERVAL, arrival).await;
            } else {
                arrival.await;
            }
        }
    }
}

impl SimDisk {
    /// The messages that a router would find if it started from this disk.
    pub fn messages(&self, router: &RouterName) -> std::result::Result<Vec<Message>, BoxError> {
        let writer = recovery::open(Arc::new(self.copy()), router, GEOMETRY)?.writer;
        let (store, mut messages) = (writer.journal(), Vec::new());
        for queue in store.queues() {
            let (mut next, last) = queue.numbers.into_inner();
            while next <= last {
                let (priority, numbers) = (queue.priority, next..=last);
                let read = Read { queue: queue.id, priority, numbers, max_bytes: 1 << 20, expired_by: None };
                let stored = store.read(&read)?;
                next = Position(stored.last().map_or(last, |stored| stored.number).0 + 1);
                for stored in stored {
                    messages.push(stored.message?);
                }
            }
        }
        Ok(messages)
    }
}
