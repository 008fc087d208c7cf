//! Checkpoints bound the time that recovery takes, move the index out of memory, and are the only
//! point at which segments are given up: one goes when a synced checkpoint refers to nothing in it.

use std::collections::BTreeMap;

use prost::Message;

use crate::compaction::Compaction;
use crate::error::Result;
use crate::journal::Journal;
use crate::log::Log;
use crate::records::Record;
use crate::staging::Staging;

/// Checkpoints make up at most one in this many bytes written, however large the index grows.
const BYTES_PER_CHECKPOINT_BYTE: u64 = 8;

#[derive(Default)]
pub(crate) struct Checkpointer {
    /// The log's byte count at which the next one is due.
    due_at: u64,
    compaction: Option<Compaction>,
}

impl Checkpointer {
    /// Does the next slice of housekeeping, and says whether there was any.
    pub fn maintain(
        &mut self,
        journal: &Journal,
        log: &mut Log,
        staging: &Staging,
        disk_full: bool,
    ) -> Result<bool> {
        let mut index = journal.index.lock();
        let was_compacting = self.compaction.is_some();
        if let Some(compaction) = &mut self.compaction
            && !compaction.advance(&mut index, log, &*journal.disk, journal.geometry.slice_bytes)?
        {
            self.compaction = None;
        }
        // A draining backlog writes little, so what it releases counts too.
        let worth_reclaiming = u64::from(journal.geometry.segment_bytes) / if disk_full { 16 } else { 1 };
        let is_due = log.bytes_written >= self.due_at
            || index.released_bytes >= worth_reclaiming
            || index.resident >= journal.geometry.resident_entries
            || (was_compacting && self.compaction.is_none());
        drop(index);
        if is_due {
            self.checkpoint(journal, log, staging, disk_full)?;
        }
        Ok(is_due || was_compacting)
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
        let segment_bytes = u64::from(journal.geometry.segment_bytes);

        let mut live_bytes: BTreeMap<u64, u64> =
            log.segments.numbers.range(..first_needed).map(|&segment| (segment, 0)).collect();
        for segment in staging.pinned_segments() {
            live_bytes.remove(&segment);
        }
        for usage in checkpoint.pages.iter().flat_map(|page| page.usage()) {
            live_bytes.entry(usage.segment).and_modify(|bytes| *bytes += usage.bytes);
        }
        let unused: Vec<_> =
            live_bytes.extract_if(.., |_, bytes| *bytes == 0).map(|(segment, _)| segment).collect();
        if self.compaction.is_none() && (log.segments.has_spare() || !disk_full) {
            self.compaction = Compaction::plan(&live_bytes, &checkpoint.pages, segment_bytes, disk_full);
        }

        let interval = segment_bytes.max(checkpoint.encoded_len() as u64 * BYTES_PER_CHECKPOINT_BYTE);
        log.append_record(&Record::Checkpoint(checkpoint))?;
        log.sync()?;
        self.due_at = log.bytes_written + interval;

        if !unused.is_empty() {
            // Reads that began before this checkpoint may still be in those segments; later ones cannot.
            drop(journal.segments_in_use.write());
        }
        unused.into_iter().try_for_each(|segment| log.segments.retire(segment))
    }
}
