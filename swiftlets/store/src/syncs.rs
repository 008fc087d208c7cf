//! The syncs of the log that are under way. The next frames may be written meanwhile, and their sync begun.
//!
//! One counts only once all before it have succeeded, since a failed sync may have dropped any earlier write.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use crate::disk::DiskFile;
use crate::error::{JournalError, Result};
use crate::frame::Location;

struct FileSync {
    file: Arc<dyn DiskFile>,
    through: Location,
    outcome: OnceLock<std::result::Result<(), Arc<JournalError>>>,
}

impl FileSync {
    /// The first to ask performs it.
    fn outcome(&self) -> Result<()> {
        self.outcome.get_or_init(|| self.file.sync().map_err(Arc::new)).clone().map_err(JournalError::Shared)
    }
}

/// A sync, after those that it depends on.
#[must_use]
pub(crate) struct PendingSync(VecDeque<Arc<FileSync>>);

impl PendingSync {
    /// Needs no access to the log.
    pub fn finish(self) -> Result<()> {
        self.0.iter().rev().try_for_each(|sync| sync.outcome())
    }
}

pub(crate) struct Syncs {
    synced: Location,
    /// Oldest first. One that has failed stays.
    begun: VecDeque<Arc<FileSync>>,
}

impl Syncs {
    pub fn new(synced: Location) -> Self {
        Self { synced, begun: VecDeque::new() }
    }

    /// How far the log is known to be synced. It fails for good once a sync has.
    pub fn synced(&mut self) -> Result<Location> {
        while let Some(sync) = self.begun.front().filter(|sync| sync.outcome.get().is_some()) {
            sync.outcome()?;
            self.synced = sync.through;
            self.begun.pop_front();
        }
        Ok(self.synced)
    }

    pub fn begin(&mut self, through: Location, file: &Arc<dyn DiskFile>) -> Result<PendingSync> {
        let synced = self.synced()?;
        if self.begun.back().map_or(synced, |last| last.through) != through {
            let file = self.unshared(file)?;
            self.begun.push_back(Arc::new(FileSync { file, through, outcome: OnceLock::new() }));
        }
        Ok(PendingSync(self.begun.clone()))
    }

    /// Linux reports a failed write once to each open file. So syncs that overlap must not share one, or the
    /// later could take the earlier's error. Without a descriptor to spare, they do not overlap.
    fn unshared(&self, file: &Arc<dyn DiskFile>) -> Result<Arc<dyn DiskFile>> {
        if !self.begun.is_empty() {
            match file.reopen() {
                Some(reopened) => return Ok(reopened),
                None => PendingSync(self.begun.clone()).finish()?,
            }
        }
        Ok(file.clone())
    }
}
