//! The one thread that writes. Each round syncs whatever arrived during the last,
//! then spends a bounded slice on large bodies and on housekeeping.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use apus_kernel::Bus;
use apus_kernel::facts::Trouble;
use apus_kernel::services::{Change, Position, StoreError};
use bytes::Bytes;

use crate::blobs::damaged;
use crate::checkpoint::Checkpointer;
use crate::error::{JournalError, Result};
use crate::journal::{Journal, Work};
use crate::log::Log;
use crate::plausible::MAX_NUMBER;
use crate::records::{
    Enqueue, Entry, Group, Keyed, Operation, OperationKind, Remove, SetDeliveryCount, shelf_id,
};
use crate::staging::{Staged, Staging};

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
    bus: Bus,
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

    /// Works until the journal is closed. After an error nothing more is written: a failed sync may
    /// have dropped any earlier write, and only recovery can tell which.
    pub fn run(mut self) -> Result<()> {
        let result = catch_unwind(AssertUnwindSafe(|| self.work_until_closed()))
            .unwrap_or(Err(JournalError::Panicked));
        let cause = result
            .as_ref()
            .map_or_else(|error| StoreError::Failed(error.to_string()), |()| StoreError::Closed);
        self.journal.end(cause);
        self.staging.give_up();
        result
    }

    fn work_until_closed(&mut self) -> Result<()> {
        loop {
            self.journal.linger();
            if !self.round()? && !self.journal.wait_for_work(self.is_disk_full().then_some(RESTOCK_INTERVAL))
            {
                return self.log.sync();
            }
        }
    }

    /// Returns whether there was anything to do.
    pub fn round(&mut self) -> Result<bool> {
        self.perform(self.journal.take_work())
    }

    pub fn perform(&mut self, work: Work) -> Result<bool> {
        self.staging.add(work.bodies);
        let mut busy = !work.changes.is_empty();
        if busy {
            self.commit(work.changes)?;
        }
        for request in &work.backups {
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

    fn commit(&mut self, changes: Vec<(Position, Change)>) -> Result<()> {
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
        self.log.sync()?;
        self.journal.index.lock().apply(group, &*self.journal.disk)?;
        self.journal.publish(position);
        Ok(())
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
                OperationKind::Enqueue(Enqueue {
                    entry,
                    shelves: placements.into_iter().map(shelf_id).collect(),
                })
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
        if disk_full != self.disk_full {
            self.disk_full = disk_full;
            self.journal.set_full(disk_full);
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
