//! Checkpoints bound the time that recovery takes, move the index out of memory, and are the only
//! point at which segments are given up: one goes when a synced checkpoint refers to nothing in it.
//!
//! On a full disk they are paid for out of the reserve, so there one is written only if it frees more
//! than it takes.

use std::collections::BTreeMap;

use prost::Message;

use crate::backup::Snapshots;
use crate::compaction::{Budget, Compaction};
use crate::error::Result;
use crate::index::Index;
use crate::journal::Journal;
use crate::log::Log;
use crate::records::Record;
use crate::staging::Staging;

/// Checkpoints make up at most one in this many bytes written, however large the index grows.
const BYTES_PER_CHECKPOINT_BYTE: u64 = 8;

pub(crate) struct Checkpointer {
    /// The log's byte count at which the next one is due.
    due_at: u64,
    /// The size of the last one.
    bytes: u64,
    compaction: Option<Compaction>,
    /// How many segments there were when it was planned.
    segments_before: Option<usize>,
    was_full: bool,
    pub snapshots: Snapshots,
}

/// The old segments: those that nothing refers to, and the live bytes of the others.
struct Survey {
    unused: Vec<u64>,
    live_bytes: BTreeMap<u64, u64>,
}

impl Checkpointer {
    /// The first checkpoint is due at once. `bytes` is the size of the one that was recovered.
    pub fn new(bytes: u64) -> Self {
        Self {
            due_at: 0,
            bytes,
            compaction: None,
            segments_before: None,
            was_full: false,
            snapshots: Snapshots::default(),
        }
    }

    /// What the reserve needs on top of its minimum, for an index of this size.
    pub fn reserve_bytes(&self) -> u64 {
        self.bytes * BYTES_PER_CHECKPOINT_BYTE
    }

    /// Does the next slice of housekeeping, and says whether there was any.
    pub fn maintain(
        &mut self,
        journal: &Journal,
        log: &mut Log,
        staging: &Staging,
        disk_full: bool,
    ) -> Result<bool> {
        let (mut index, geometry) = (journal.index.lock(), journal.geometry);
        let mut is_due = false;
        if let Some(compaction) = &mut self.compaction
            && !compaction.advance(&mut index, log, &*journal.disk, geometry.slice_bytes)?
        {
            (self.compaction, is_due) = (None, true);
        }
        let segment_bytes = u64::from(geometry.segment_bytes);
        let has_just_filled = !std::mem::replace(&mut self.was_full, disk_full) && disk_full;
        if !disk_full {
            // A draining backlog writes little, so what it releases counts too.
            is_due |= log.bytes_written >= self.due_at
                || index.released_bytes >= segment_bytes
                || index.resident >= geometry.resident_entries;
        } else if !is_due && (has_just_filled || index.released_bytes >= segment_bytes / 16) {
            index.released_bytes = 0;
            let survey = self.survey(&index, log, log.segment(), staging);
            is_due = survey.unused.len() as u64 * segment_bytes > self.bytes;
            if !is_due {
                self.plan_compaction(&survey, &index, log, true);
            }
        }
        drop(index);
        if is_due {
            self.checkpoint(journal, log, staging, disk_full)?;
        }
        Ok(is_due || self.compaction.is_some())
    }

    pub fn checkpoint(
        &mut self,
        journal: &Journal,
        log: &mut Log,
        staging: &Staging,
        disk_full: bool,
    ) -> Result<()> {
        let first_needed = log.segment();
        let checkpoint = journal.index.lock().save(log)?;
        self.bytes = checkpoint.encoded_len() as u64;
        log.append_record(&Record::Checkpoint(checkpoint))?;
        log.sync()?;
        self.due_at = log.bytes_written + u64::from(journal.geometry.segment_bytes).max(self.reserve_bytes());

        let survey = self.survey(&journal.index.lock(), log, first_needed, staging);
        if !survey.unused.is_empty() {
            // Reads that began before this checkpoint may still be in those segments; later ones cannot.
            drop(journal.segments_in_use.write());
        }
        survey.unused.iter().for_each(|&segment| self.snapshots.revoke(segment));
        survey.unused.iter().try_for_each(|&segment| log.segments.retire(segment))?;
        // A compaction that has gained nothing is not followed by another, or that might never end.
        let finished = self.segments_before.take_if(|_| self.compaction.is_none());
        if finished.is_none_or(|before| log.segments.numbers.len() < before) {
            self.plan_compaction(&survey, &journal.index.lock(), log, disk_full);
        }
        Ok(())
    }

    fn survey(&self, index: &Index, log: &Log, first_needed: u64, staging: &Staging) -> Survey {
        // A running compaction may yet hand a copy that it has made to another queue.
        let first_needed =
            self.compaction.as_ref().map_or(first_needed, |running| running.first_segment.min(first_needed));
        let mut live_bytes: BTreeMap<u64, u64> =
            log.segments.numbers.range(..first_needed).map(|&segment| (segment, 0)).collect();
        for segment in staging.pinned_segments() {
            live_bytes.remove(&segment);
        }
        // On a full disk, draining goes before backups.
        live_bytes.retain(|&segment, _| self.was_full || !self.snapshots.needs(segment));
        for usage in index.pages().flat_map(|(_, page)| page.usage()) {
            live_bytes.entry(usage.segment).and_modify(|bytes| *bytes += usage.bytes);
        }
        let unused = live_bytes.extract_if(.., |_, bytes| *bytes == 0).map(|(segment, _)| segment).collect();
        Survey { unused, live_bytes }
    }

    fn plan_compaction(&mut self, survey: &Survey, index: &Index, log: &Log, disk_full: bool) {
        let budget = match disk_full {
            true => Budget::Reserve { bytes: log.segments.spare_bytes(), checkpoint_bytes: self.bytes },
            false => Budget::Ample,
        };
        if self.compaction.is_none() {
            self.compaction = Compaction::plan(&survey.live_bytes, index, log, budget);
            self.segments_before = self.compaction.as_ref().map(|_| log.segments.numbers.len());
        }
    }
}
