//! All that writes to the log. Each round commits whatever has arrived since the last, syncs it, and then spends a
//! bounded slice on large bodies and on housekeeping. Another round may begin during the sync.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use apus_kernel::Bus;
use apus_kernel::facts::Trouble;
use apus_kernel::services::{Change, Position, StoreError};
use bytes::Bytes;

use crate::backup;
use crate::blobs::damaged;
use crate::checkpoint::Checkpointer;
use crate::error::Result;
use crate::inbox::Hand;
use crate::journal::Journal;
use crate::log::Log;
use crate::plausible::MAX_NUMBER;
use crate::records::{
    Enqueue, Entry, Group, Keyed, Operation, OperationKind, Remove, SetDeliveryCount, shelf_id,
};
use crate::staging::{Staged, Staging};
use crate::syncs::PendingSync;

/// How often a full disk is tried again, since nothing tells us that an operator has made room.
pub(crate) const RESTOCK_INTERVAL: Duration = Duration::from_secs(1);

const TROUBLE: &str = "disk";
const DISK_FULL: &str = "the disk is full: sends are refused until there is room, and consumers carry on";

pub(crate) struct Writer {
    journal: Arc<Journal>,
    log: Log,
    staging: Staging,
    checkpointer: Checkpointer,
    disk_full: bool,
    /// Whether one has been written since the reserve was last restocked.
    has_unchecked_commit: bool,
    bus: Bus,
}

/// A round that waits for its sync.
#[must_use]
pub(crate) struct Written {
    commit: Option<(Position, PendingSync)>,
    backups: Vec<backup::Request>,
}

#[must_use]
pub(crate) struct Synced {
    has_committed: bool,
    backups: Vec<backup::Request>,
}

impl Written {
    pub fn has_commit(&self) -> bool {
        self.commit.is_some()
    }

    pub fn sync(self, journal: &Journal) -> Result<Synced> {
        let has_committed = self.has_commit();
        if let Some((position, sync)) = self.commit {
            sync.finish()?;
            journal.publish(position);
        }
        Ok(Synced { has_committed, backups: self.backups })
    }
}

impl Writer {
    /// `recovered` is the size of the checkpoint that the index comes from, if there is one yet.
    pub fn new(journal: Journal, log: Log, recovered: Option<u64>) -> Result<Self> {
        let (staging, checkpointer) = (Staging::default(), Checkpointer::new(recovered.unwrap_or(0)));
        let mut writer = Self {
            journal: Arc::new(journal),
            log,
            staging,
            checkpointer,
            disk_full: false,
            has_unchecked_commit: false,
            bus: Bus::default(),
        };
        if recovered.is_none() {
            writer.checkpointer.checkpoint(&writer.journal, &mut writer.log, &writer.staging, false)?;
        }
        writer.restock()?;
        Ok(writer)
    }

    pub fn journal(&self) -> &Arc<Journal> {
        &self.journal
    }

    /// Tells the bus of a full disk, from now on.
    pub fn report_to(&mut self, bus: &Bus) {
        self.bus = bus.clone();
        self.report();
    }

    fn report(&self) {
        match self.disk_full {
            true => self.bus.publish(Trouble { subject: TROUBLE.into(), cause: DISK_FULL.into() }),
            false => self.bus.retract::<Trouble>(TROUBLE),
        }
    }

    pub fn is_disk_full(&self) -> bool {
        self.disk_full
    }

    pub fn sync(&mut self) -> Result<()> {
        self.log.sync()
    }

    /// Releases the senders whose bodies will never be written.
    pub fn give_up(self) {
        self.staging.give_up();
    }

    /// A whole round at once. Returns whether there was anything to do.
    #[cfg(any(test, feature = "simulation"))]
    pub fn round(&mut self) -> Result<bool> {
        let round = self.begin_round(Hand::Chief)?.sync(&self.journal)?;
        self.end_round(round)
    }

    /// Writes the commits that have arrived.
    pub fn begin_round(&mut self, hand: Hand) -> Result<Written> {
        if self.has_unchecked_commit {
            // Its round has yet to end, and the reserve covers only so much that is written unchecked.
            self.restock()?;
        }
        let work = self.journal.inbox.take_work(hand);
        self.staging.add(work.bodies);
        let commit = (!work.changes.is_empty()).then(|| self.commit(work.changes)).transpose()?;
        self.has_unchecked_commit = commit.is_some();
        Ok(Written { commit, backups: work.backups })
    }

    /// Does the housekeeping. Returns whether the round had anything to do.
    pub fn end_round(&mut self, Synced { has_committed, backups }: Synced) -> Result<bool> {
        let mut busy = has_committed;
        for request in &backups {
            self.checkpointer.snapshots.take(request, &mut self.log)?;
        }
        if self.disk_full {
            self.staging.give_up();
        } else if self.staging.advance(&mut self.log, self.journal.geometry.slice_bytes)? {
            // Left unsynced, the slices would pile up in front of someone else's commit.
            self.log.sync()?;
            busy = true;
        }
        busy |= self.checkpointer.maintain(&self.journal, &mut self.log, &self.staging, self.disk_full)?;
        if !busy {
            self.log.seal()?;
        }
        self.restock()?;
        Ok(busy)
    }

    fn commit(&mut self, changes: Vec<(Position, Change)>) -> Result<(Position, PendingSync)> {
        let mut group = Group { position: 0, operations: Vec::with_capacity(changes.len()) };
        let mut last_body = None;
        for (position, change) in changes {
            group.position = position.0;
            let kind = self.operation(position, change, &group.operations, &mut last_body)?;
            group.operations.push(Operation { kind: Some(kind) });
        }
        if group.position >= MAX_NUMBER {
            // Recovery would refuse this commit, so it must not be confirmed.
            return Err(damaged(&*self.journal.disk, self.log.end(), "its commits have run out of numbers"));
        }
        let position = Position(group.position);
        self.log.append_encoded(group.to_record())?;
        self.journal.index.lock().apply(group, &*self.journal.disk)?;
        Ok((position, self.log.begin_sync()?))
    }

    /// The record of a change, after writing the body that it refers to. A bridge's copies follow their
    /// original, and share its body: `last_body` is the latest, with its place among the `earlier` operations.
    fn operation(
        &mut self,
        position: Position,
        change: Change,
        earlier: &[Operation],
        last_body: &mut Option<(Bytes, usize)>,
    ) -> Result<OperationKind> {
        Ok(match change {
            Change::Enqueue { message, staged, placements, at } => {
                let staged =
                    staged.as_deref().and_then(|staged| (staged as &dyn Any).downcast_ref::<Staged>());
                let is_this_body = |body: &Bytes| std::ptr::eq(&**body, &*message.sections);
                let written = last_body.take().filter(|(body, _)| is_this_body(body));
                let written = written.and_then(|(_, place)| earlier[place].kind.as_ref());
                let body = match (written, staged.filter(|staged| is_this_body(&staged.body))) {
                    (Some(OperationKind::Enqueue(original)), _) => original.entry.body.clone(),
                    (_, Some(staged)) => staged.finish(&mut self.log)?,
                    (_, None) => self.log.append_blob(&message.sections)?,
                };
                *last_body = Some((message.sections, earlier.len()));
                let entry = Entry::new(position.0, &message.envelope, body, at);
                // From a slice it gets its exact size. Rounded up, it would lie among the extents, which live far
                // longer, and the holes that it leaves there make allocating several times slower.
                let shelves = placements.iter().copied().map(shelf_id).collect();
                OperationKind::Enqueue(Enqueue { entry, shelves })
            }
            Change::Remove { from, numbers } => {
                let numbers = numbers.into_iter().map(|number| number.0).collect();
                OperationKind::Remove(Remove { shelf: shelf_id(from), numbers })
            }
            Change::SetDeliveryCount { of, number, count, failures } => {
                OperationKind::SetDeliveryCount(SetDeliveryCount {
                    shelf: shelf_id(of),
                    number: number.0,
                    failures,
                    count,
                })
            }
            Change::Clear(queue) => OperationKind::Clear(queue.0),
            Change::Put { key, value } => OperationKind::Put(Keyed { key, value }),
            Change::Delete { key } => OperationKind::Delete(key),
        })
    }

    fn restock(&mut self) -> Result<()> {
        let (least, extra) = (self.journal.geometry.reserve_bytes, self.checkpointer.reserve_bytes());
        let disk_full = !self.log.segments.restock(least, extra)?;
        self.has_unchecked_commit = false;
        if disk_full != self.disk_full {
            self.disk_full = disk_full;
            self.journal.inbox.refuse(disk_full.then_some(StoreError::Full));
            self.report();
            if disk_full {
                tracing::error!("{DISK_FULL}");
            } else {
                tracing::info!("the disk has room again");
            }
        }
        Ok(())
    }
}
