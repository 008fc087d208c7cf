//! All that writes to the log. Each round commits whatever has arrived since the last, syncs it, and then spends a
//! bounded slice on large bodies and on housekeeping. Another round may begin during the sync.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use apus_kernel::Bus;
use apus_kernel::facts::Trouble;
use apus_kernel::services::{Change, Position, StoreError};

use crate::backup;
use crate::blobs::damaged;
use crate::checkpoint::Checkpointer;
use crate::draft::Draft;
use crate::error::Result;
use crate::inbox::Hand;
use crate::journal::Journal;
use crate::log::Log;
use crate::plausible::MAX_NUMBER;
use crate::records::{Keyed, OperationKind, Remove, SetDeliveryCount, shelf_id};
use crate::resident::Resident;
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

    #[cfg(test)]
    pub fn bytes_written(&self) -> u64 {
        self.log.bytes_written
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
        let commit = match work.changes.is_empty() {
            true => None,
            false => Some((work.last, self.commit(work.changes, work.last)?)),
        };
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

    fn commit(&mut self, changes: Vec<(Position, Change)>, last: Position) -> Result<PendingSync> {
        if last.0 >= MAX_NUMBER {
            // Recovery would refuse this commit, so it must not be confirmed.
            return Err(damaged(&*self.journal.disk, self.log.end(), "its commits have run out of numbers"));
        }
        let mut draft =
            Draft::new(last.0, changes.iter().map(|(_, change)| change.positions() as usize).sum());
        let mut last_body = None;
        for (first, change) in &changes {
            self.draft(first.0, change, &mut draft, &mut last_body)?;
        }
        self.log.append_encoded(draft.to_record())?;
        draft.apply(&mut self.journal.index.lock(), &*self.journal.disk)?;
        self.log.begin_sync()
    }

    /// Adds a change, after writing the bodies that it refers to. A bridge's copies follow their original, and
    /// share its body: `last_body` is that of the draft's last entry.
    fn draft<'a>(
        &mut self,
        number: u64,
        change: &'a Change,
        draft: &mut Draft,
        last_body: &mut Option<&'a [u8]>,
    ) -> Result<()> {
        let operation = match change {
            Change::Enqueue { burst, staged, placements, at } => {
                let staged =
                    staged.as_deref().and_then(|staged| (staged as &dyn Any).downcast_ref::<Staged>());
                for (number, sections) in (number..).zip(&*burst.bodies) {
                    let is_this_body = |body: &[u8]| std::ptr::eq(body, &**sections);
                    let is_copy = last_body.replace(sections).is_some_and(is_this_body);
                    let original = is_copy.then(|| draft.last_body()).flatten();
                    let body = match (original, staged.filter(|staged| is_this_body(&staged.body))) {
                        (Some(original), _) => original,
                        (_, Some(staged)) => staged.finish(&mut self.log)?.into(),
                        (_, None) => self.log.append_blob(sections)?,
                    };
                    if let ([placement], &[extent]) = (&placements[..], &body[..])
                        && let Some(run) = draft.open_run(shelf_id(*placement))
                        && run.extend(number, extent, &burst.envelope, at.0)
                    {
                        continue;
                    }
                    let envelope = burst.envelope.clone();
                    let entry = Resident { number, body, envelope, failures: 0, enqueued_at: at.0 };
                    draft.enqueue(entry, placements.iter().copied().map(shelf_id));
                }
                return Ok(());
            }
            Change::Remove { from, numbers } => {
                let numbers = numbers.iter().map(|number| number.0).collect();
                OperationKind::Remove(Remove { shelf: shelf_id(*from), numbers })
            }
            &Change::SetDeliveryCount { of, number, count, failures } => {
                OperationKind::SetDeliveryCount(SetDeliveryCount {
                    shelf: shelf_id(of),
                    number: number.0,
                    failures,
                    count,
                })
            }
            Change::Clear(queue) => OperationKind::Clear(queue.0),
            Change::Put { key, value } => {
                OperationKind::Put(Keyed { key: key.clone(), value: value.clone() })
            }
            Change::Delete { key } => OperationKind::Delete(key.clone()),
        };
        draft.add(operation);
        Ok(())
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
