//! Copies the last live bodies of old segments forward, so that one waiting queue cannot pin the disk.
//!
//! The copies need no record. The next checkpoint refers to them, and until it is synced the old
//! segments stay.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use crate::blobs::BlobReader;
use crate::disk::Disk;
use crate::error::Result;
use crate::index::Index;
use crate::log::Log;
use crate::records::Extent;

/// This much dead space is left alone. It is usually the head of a backlog, about to go by itself.
const TOLERATED_SEGMENTS: u64 = 2;

pub(crate) enum Budget {
    Ample,
    /// The disk is full: the copies, and the checkpoint after them, must fit in what is left.
    Reserve {
        bytes: u64,
        checkpoint_bytes: u64,
    },
}

pub(crate) struct Compaction {
    /// The copies are in this segment and later ones.
    pub first_segment: u64,
    victims: BTreeSet<u64>,
    /// The shelf and first number of each page that refers to a victim.
    pages: std::vec::IntoIter<(u64, u64)>,
    /// By old segment and offset, so that a body in several queues stays one body.
    copies: HashMap<(u64, u32), Extent>,
}

impl Compaction {
    /// Picks the emptiest segments once most of the old ones' space is dead. On a full disk it settles
    /// for any that are worth more than they cost.
    pub fn plan(live_bytes: &BTreeMap<u64, u64>, index: &Index, log: &Log, budget: Budget) -> Option<Self> {
        let segment_bytes = log.segments.segment_bytes();
        let (mut room, least_dead, least_gain) = match budget {
            Budget::Ample => {
                let live: u64 = live_bytes.values().sum();
                let dead = (live_bytes.len() as u64 * segment_bytes).saturating_sub(live);
                (dead > live.max(TOLERATED_SEGMENTS * segment_bytes)).then_some((
                    segment_bytes / 2,
                    segment_bytes / 2,
                    0,
                ))?
            }
            // A third is left for the pages that the copies change, and for acknowledgements meanwhile.
            Budget::Reserve { bytes, checkpoint_bytes } => {
                (bytes.saturating_sub(checkpoint_bytes) * 2 / 3, segment_bytes / 8, 2 * checkpoint_bytes)
            }
        };
        let mut emptiest_first: Vec<_> =
            live_bytes.iter().map(|(&segment, &bytes)| (bytes, segment)).collect();
        emptiest_first.sort_unstable();
        let (mut victims, mut gain) = (BTreeSet::new(), 0);
        for (live, segment) in emptiest_first {
            if live > room || live + least_dead > segment_bytes {
                break;
            }
            room -= live;
            gain += segment_bytes - live;
            victims.insert(segment);
        }
        (gain > least_gain).then(|| {
            let affected = index
                .pages()
                .filter(|(_, page)| page.usage().iter().any(|usage| victims.contains(&usage.segment)));
            let pages = affected.map(|(key, _)| key).collect::<Vec<_>>().into_iter();
            Self { first_segment: log.segment(), victims, pages, copies: HashMap::new() }
        })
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
            let extents = entries.iter_mut().flat_map(|entry| &mut Arc::make_mut(entry).body);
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
