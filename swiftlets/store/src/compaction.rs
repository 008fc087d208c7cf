//! Copies the last live bodies of old segments forward, so that one waiting queue cannot pin the disk.
//!
//! The copies need no record. The next checkpoint refers to them, and until it is synced the old
//! segments stay.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::blobs::BlobReader;
use crate::disk::Disk;
use crate::error::Result;
use crate::index::Index;
use crate::log::Log;
use crate::records::{Extent, SavedPage};

/// This much dead space is left alone. It is usually the head of a backlog, about to go by itself.
const TOLERATED_SEGMENTS: u64 = 2;

pub(crate) struct Compaction {
    victims: BTreeSet<u64>,
    /// The shelf and first number of each page that refers to a victim.
    pages: std::vec::IntoIter<(u64, u64)>,
    /// By old segment and offset, so that a body in several queues stays one body.
    copies: HashMap<(u64, u32), Extent>,
}

impl Compaction {
    /// Picks the emptiest segments once most of the old ones' space is dead, or the disk is full.
    pub fn plan(
        live_bytes: &BTreeMap<u64, u64>,
        pages: &[SavedPage],
        segment_bytes: u64,
        disk_full: bool,
    ) -> Option<Self> {
        let live: u64 = live_bytes.values().sum();
        let dead = (live_bytes.len() as u64 * segment_bytes).saturating_sub(live);
        if !disk_full && dead <= live.max(TOLERATED_SEGMENTS * segment_bytes) {
            return None;
        }
        let mut emptiest_first: Vec<_> =
            live_bytes.iter().map(|(&segment, &bytes)| (bytes, segment)).collect();
        emptiest_first.sort_unstable();
        let mut budget = segment_bytes / 2;
        let affordable = emptiest_first.into_iter().map_while(|(bytes, segment)| {
            budget = budget.checked_sub(bytes)?;
            Some(segment)
        });
        let victims: BTreeSet<u64> = affordable.collect();
        let affected = pages.iter().filter(|page| page.usage().any(|usage| victims.contains(&usage.segment)));
        let pages: Vec<_> = affected.map(|page| (page.shelf, page.first)).collect();
        (!victims.is_empty()).then(|| Self { victims, pages: pages.into_iter(), copies: HashMap::new() })
    }

    /// Moves about `slice_bytes`, and says whether more is left.
    pub fn advance(
        &mut self,
        index: &mut Index,
        log: &mut Log,
        disk: &dyn Disk,
        slice_bytes: usize,
    ) -> Result<bool> {
        /// Opening a page is work too, even if few of its bodies move.
        const ENTRY_BYTES: usize = 64;
        let (mut blobs, mut moved) = (BlobReader::new(disk), 0);
        while moved < slice_bytes {
            let Some((shelf, first)) = self.pages.next() else { break };
            let Some(page) = index.shelves.get_mut(&shelf).and_then(|shelf| shelf.0.get_mut(&first)) else {
                continue;
            };
            // An open page is written anew by the next checkpoint, which moves the page itself.
            let entries = page.open(disk, &mut index.resident)?;
            moved += entries.len() * ENTRY_BYTES;
            let extents = entries.iter_mut().flat_map(|entry| &mut entry.body);
            for extent in extents.filter(|extent| self.victims.contains(&extent.segment)) {
                let old = (extent.segment, extent.offset);
                *extent = match self.copies.get(&old) {
                    Some(copy) => *copy,
                    None => {
                        moved += extent.length as usize;
                        // With its old checksum, so that damage stays known as such.
                        log.append_extent(blobs.unchecked(extent, [].iter())?, extent.crc)?
                    }
                };
                self.copies.insert(old, *extent);
            }
        }
        log.flush()?;
        Ok(self.pages.len() > 0)
    }
}
