//! What holds for every record and page that a router writes. A checksum only shows that bytes are as
//! they were written, by whatever wrote them. The index and its readers rely on these, without checking again.

use apus_kernel::RouterSettings;

use crate::records::{Checkpoint, Entry, Extent, Group, OperationKind, Record, SavedPage, placement};
use crate::runs::Run;
use crate::settings::{MAX_EXTENT_BYTES, MAX_SEGMENT_BYTES};

/// Far beyond any router's life, and far from overflowing.
pub(crate) const MAX_NUMBER: u64 = 1 << 62;
const MAX_QUEUE: u64 = 1 << 57;
const MAX_PAGE_ENTRIES: u64 = 1 << 16;
const MAX_PAGE_BYTES: u64 = MAX_PAGE_ENTRIES * RouterSettings::MESSAGE_SIZE_CEILING.0;

impl Record {
    pub fn is_plausible(&self) -> bool {
        match self {
            Self::Group(group) => group.is_plausible(),
            Self::Checkpoint(checkpoint) => checkpoint.is_plausible(),
            Self::Spilled(spilled) => fit_segments(&spilled.record),
        }
    }
}

impl Group {
    /// Whether it can come after the change with this number.
    pub fn follows(&self, position: u64) -> bool {
        self.entries().next().map_or(self.position, |first| first.number) > position
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> + Clone {
        self.operations.iter().filter_map(|operation| match &operation.kind {
            Some(OperationKind::Enqueue(enqueue)) => Some(&enqueue.entry),
            _ => None,
        })
    }

    fn is_plausible(&self) -> bool {
        let has_places = |kind: &OperationKind| match kind {
            OperationKind::Enqueue(enqueue) => enqueue.shelves.iter().copied().all(is_shelf),
            OperationKind::Clear(queue) => *queue < MAX_QUEUE,
            _ => true,
        };
        self.position < MAX_NUMBER
            && ascend_to(self.entries(), self.position)
            && self.operations.iter().filter_map(|operation| operation.kind.as_ref()).all(has_places)
    }
}

impl Checkpoint {
    fn is_plausible(&self) -> bool {
        self.position < MAX_NUMBER
            && self.pages.iter().all(|page| page.last <= self.position && page.is_plausible())
            && self.pages.is_sorted_by(|one, next| (one.shelf, one.last) < (next.shelf, next.first))
    }
}

impl SavedPage {
    pub fn describes(&self, runs: &[Run]) -> bool {
        runs.iter().map(|run| run.messages() as u64).sum::<u64>() == self.messages
            && runs.iter().all(|run| self.first <= run.first.number && run.last() <= self.last)
            && runs.is_sorted_by(|one, next| one.last() < next.first.number)
    }

    fn is_plausible(&self) -> bool {
        is_shelf(self.shelf)
            && self.first <= self.last
            && (1..=MAX_PAGE_ENTRIES).contains(&self.messages)
            && self.bodies.iter().map(|usage| u128::from(usage.bytes)).sum::<u128>() <= MAX_PAGE_BYTES.into()
            && !self.entries.is_empty()
            && fit_segments(&self.entries)
    }
}

fn ascend_to<'a>(entries: impl Iterator<Item = &'a Entry> + Clone, last: u64) -> bool {
    entries.clone().all(|entry| entry.number <= last && fit_segments(&entry.body))
        && entries.is_sorted_by(|one, next| one.number < next.number)
}

fn is_shelf(shelf: u64) -> bool {
    placement(shelf).queue.0 < MAX_QUEUE
}

pub(crate) fn fit_segments(extents: &[Extent]) -> bool {
    extents.iter().all(|extent| extent.offset < MAX_SEGMENT_BYTES && extent.length <= MAX_EXTENT_BYTES)
}
