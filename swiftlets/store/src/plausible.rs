//! What holds for every record and page that a router writes. A checksum only shows that bytes are as
//! they were written, by whatever wrote them. The index and its readers rely on these, without checking again.

use apus_kernel::RouterSettings;

use crate::records::{
    Checkpoint, Enqueue, Entry, Extent, Group, OperationKind, Record, SavedPage, placement,
};
use crate::runs::Follower;
use crate::settings::{MAX_EXTENT_BYTES, MAX_SEGMENT_BYTES};

/// Far beyond any router's life, and far from overflowing.
pub(crate) const MAX_NUMBER: u64 = 1 << 62;
const MAX_QUEUE: u64 = 1 << 57;
/// These two bound what a few stored bytes unfold to.
const MAX_FOLLOWERS: usize = 1023;
const MAX_LEADING_TOPIC_BYTES: usize = 1024;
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
            OperationKind::Enqueue(Enqueue { entry, shelves }) => {
                shelves.iter().copied().all(is_shelf) && (entry.followers.is_empty() || shelves.len() == 1)
            }
            OperationKind::Clear(queue) => *queue < MAX_QUEUE,
            _ => true,
        };
        self.position < MAX_NUMBER
            && ascend_within(self.entries(), 0, self.position)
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
    pub fn describes(&self, entries: &[Entry]) -> bool {
        entries.iter().map(|entry| 1 + entry.followers.len() as u64).sum::<u64>() == self.messages
            && ascend_within(entries.iter(), self.first, self.last)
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

impl Entry {
    fn is_plausible(&self) -> bool {
        let lengths = || self.followers.iter().map(|&follower| Follower(follower).length());
        let followers_fit = || {
            let start = u64::from(self.body[0].offset) + u64::from(self.body[0].length);
            lengths().all(|length| length <= MAX_EXTENT_BYTES)
                && start + lengths().map(u64::from).sum::<u64>() <= MAX_SEGMENT_BYTES.into()
        };
        fit_segments(&self.body)
            && (self.followers.is_empty()
                || (may_lead(self.followers.len(), &self.body, self.topic.as_deref()) && followers_fit()))
    }
}

/// Whether an entry with this body and topic may have so many followers.
#[inline]
pub(crate) fn may_lead(followers: usize, body: &[Extent], topic: Option<&str>) -> bool {
    followers <= MAX_FOLLOWERS
        && body.len() == 1
        && topic.is_none_or(|topic| topic.len() <= MAX_LEADING_TOPIC_BYTES)
}

fn ascend_within<'a>(entries: impl Iterator<Item = &'a Entry> + Clone, first: u64, last: u64) -> bool {
    entries.clone().all(|entry| first <= entry.number && entry.last() <= last && entry.is_plausible())
        && entries.is_sorted_by(|one, next| one.last() < next.number)
}

fn is_shelf(shelf: u64) -> bool {
    placement(shelf).queue.0 < MAX_QUEUE
}

fn fit_segments(extents: &[Extent]) -> bool {
    extents.iter().all(|extent| extent.offset < MAX_SEGMENT_BYTES && extent.length <= MAX_EXTENT_BYTES)
}
