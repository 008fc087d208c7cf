//! Checks index pages and bodies. A damaged page is rebuilt from the commits that are still in the log.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use super::Damage;
use super::frames::{Found, LogFiles};
use crate::blobs::BlobReader;
use crate::error::{JournalError, Result};
use crate::frame::Location;
use crate::index::Index;
use crate::records::{Entry, Extent, Group, OperationKind, placement};
use crate::shelf::{Page, PageCopy};

pub(super) fn entries(page: &Page, blobs: &mut BlobReader<'_>) -> Result<Vec<Entry>> {
    match page.copy() {
        PageCopy::Entries(entries) => Ok(entries),
        PageCopy::Saved(saved) => blobs.page(&saved),
    }
}

/// What is wrong with a message's body, if anything. `upcoming` are those that are asked about next.
pub(super) fn fault_in(
    entry: &Entry,
    upcoming: &[Entry],
    blobs: &mut BlobReader<'_>,
) -> Result<Option<Damage>> {
    fault_in_blob(&entry.body, upcoming, blobs, "a message's body is damaged")
}

fn fault_in_blob(
    extents: &[Extent],
    upcoming: &[Entry],
    blobs: &mut BlobReader<'_>,
    what: &'static str,
) -> Result<Option<Damage>> {
    for (place, extent) in extents.iter().enumerate() {
        let at = Location { segment: extent.segment, offset: extent.offset };
        let upcoming = extents[place + 1..].iter().chain(upcoming.iter().flat_map(|entry| &entry.body));
        match blobs.unchecked(extent, upcoming) {
            Ok(bytes) if crc32fast::hash(bytes) == extent.crc => {}
            Ok(_) => return Ok(Some(Damage::at(at, what))),
            Err(JournalError::Io { cause, .. }) if cause.kind() == std::io::ErrorKind::NotFound => {
                return Ok(Some(Damage::at(Location { offset: 0, ..at }, "the file is missing")));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(None)
}

/// A damaged page: how many messages it should hold, and which have been found for it.
pub(super) struct Rebuilt {
    pub shelf: u64,
    numbers: RangeInclusive<u64>,
    expected: u64,
    found: BTreeSet<u64>,
}

impl Rebuilt {
    /// Takes note of a commit after the checkpoint, since what was consumed then is not lost.
    pub fn follow(&mut self, group: &Group) {
        for operation in group.operations.iter().filter_map(|operation| operation.kind.as_ref()) {
            match operation {
                OperationKind::Remove(remove) if remove.shelf == self.shelf => {
                    for number in remove.numbers.iter().filter(|number| self.numbers.contains(number)) {
                        self.expected = self.expected.saturating_sub(1);
                        self.found.remove(number);
                    }
                }
                OperationKind::Clear(queue) if *queue == placement(self.shelf).queue.0 => {
                    (self.expected, self.found) = Default::default();
                }
                _ => {}
            }
        }
    }

    pub fn lost(&self) -> u64 {
        self.expected.saturating_sub(self.found.len() as u64)
    }

    pub fn repeated(&self) -> u64 {
        (self.found.len() as u64).saturating_sub(self.expected)
    }
}

/// `index` is a checkpoint's. Afterwards all its pages can be read.
pub(super) fn rebuild_damaged(
    index: &mut Index,
    log: &LogFiles<'_>,
    damage: &mut Vec<Damage>,
) -> Result<Vec<Rebuilt>> {
    let (mut blobs, mut pages) = (BlobReader::new(log.disk), BTreeMap::new());
    for ((shelf, first), page) in index.pages() {
        if let Page::Saved(saved) = page
            && let Some(fault) = fault_in_blob(&saved.entries, &[], &mut blobs, "an index page is damaged")?
        {
            damage.push(fault);
            let (numbers, expected) = (first..=saved.last, saved.messages);
            pages.insert((shelf, first), Rebuilt { shelf, numbers, expected, found: BTreeSet::new() });
        }
    }
    if pages.is_empty() {
        return Ok(Vec::new());
    }
    let is_wanted = |shelf, number| {
        let around = pages.range((shelf, 0)..=(shelf, number)).next_back();
        around.is_some_and(|(_, page)| page.numbers.contains(&number))
    };
    let candidates = enqueued_and_not_removed(log, index.position, is_wanted)?;
    for (&(shelf, first), page) in &mut pages {
        let mut whole = Vec::new();
        for (_, entry) in candidates.range((shelf, first)..=(shelf, *page.numbers.end())) {
            if fault_in(entry, &[], &mut blobs)?.is_none() {
                page.found.insert(entry.number);
                whole.push(entry.clone());
            }
        }
        let shelf = &mut index.shelves.get_mut(&shelf).expect("the page was found there").0;
        shelf.remove(&first);
        index.resident += whole.len();
        shelf.extend((!whole.is_empty()).then(|| (first, Page::of(whole))));
    }
    Ok(pages.into_values().collect())
}

/// By shelf and number, as far as the commits up to `position` are still there to tell.
fn enqueued_and_not_removed(
    log: &LogFiles<'_>,
    position: u64,
    is_wanted: impl Fn(u64, u64) -> bool,
) -> Result<BTreeMap<(u64, u64), Entry>> {
    let mut entries = BTreeMap::new();
    for &segment in log.segments {
        let groups = log.read(segment, false)?.found.into_iter().filter_map(|found| match found {
            Found::Group(_, group) if group.position <= position => Some(group),
            _ => None,
        });
        for operation in groups.flat_map(|group| group.operations).filter_map(|operation| operation.kind) {
            match operation {
                OperationKind::Enqueue(enqueue) => {
                    let number = enqueue.entry.number;
                    let shelves = enqueue.shelves.iter().filter(|&&shelf| is_wanted(shelf, number));
                    entries.extend(shelves.map(|&shelf| ((shelf, number), enqueue.entry.clone())));
                }
                OperationKind::Remove(remove) => {
                    remove.numbers.iter().for_each(|&number| drop(entries.remove(&(remove.shelf, number))));
                }
                OperationKind::SetDeliveryCount(set) => {
                    if let Some(entry) = entries.get_mut(&(set.shelf, set.number)) {
                        (entry.delivery_count, entry.failures) = (set.count, set.failures);
                    }
                }
                OperationKind::Clear(_) | OperationKind::Put(_) | OperationKind::Delete(_) => {}
            }
        }
    }
    Ok(entries)
}
