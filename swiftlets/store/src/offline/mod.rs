//! Examines a data directory that no router is using, without changing it, and copies out what is whole.
//!
//! Recovery stops at the first damage. This goes on past it, and says what each damage has cost.

mod frames;
mod pages;
mod replay;
mod salvage;
mod source;
mod target;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use apus_kernel::BoxError;
use apus_kernel::services::{Position, QueueId};
use bytes::Bytes;
use serde::Serialize;

use crate::blobs::BlobReader;
use crate::disk::Disk;
use crate::error::Result;
use crate::frame::Location;
use crate::identity;
use crate::index::Index;
use crate::records::{Entry, placement};
use crate::segments::{Segments, segment_name};
pub use target::NewDataDir;

/// A place where a file no longer holds what was synced to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Damage {
    pub file: String,
    pub offset: u32,
    pub what: &'static str,
}

/// Commits that cannot be read and that no checkpoint sums up. Each change in them was a send, an
/// acknowledgement or a record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct LostCommits {
    pub file: String,
    pub offset: u32,
    /// The number of the last change before them.
    pub after: u64,
    /// Unknown if nothing follows them.
    pub most_changes: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct QueueFindings {
    /// The persistent messages that are whole.
    pub messages: u64,
    pub bytes: u64,
    pub lost: u64,
    /// How many of `messages` had been consumed, though it is no longer known which.
    pub repeated: u64,
}

pub struct Examination {
    disk: Arc<dyn Disk>,
    index: Index,
    pub router: String,
    pub format: u32,
    pub segments: usize,
    pub damage: Vec<Damage>,
    pub lost_commits: Vec<LostCommits>,
    /// A salvage copies these queues and these records, so a caller can mend them first.
    pub queues: BTreeMap<QueueId, QueueFindings>,
    pub records: BTreeMap<String, Bytes>,
}

impl Damage {
    fn at(at: Location, what: &'static str) -> Self {
        Self { file: segment_name(at.segment), offset: at.offset, what }
    }
}

impl Examination {
    /// Reads every frame, index page and live body. No router can start there until this is dropped.
    pub fn of(data_dir: &Path) -> std::result::Result<Self, BoxError> {
        Ok(Self::of_disk(Arc::new(source::Source::lock(data_dir)?))?)
    }

    pub(crate) fn of_disk(disk: Arc<dyn Disk>) -> Result<Self> {
        let identity::Identity { format, router, salt } = identity::read_any(&*disk)?;
        let segments = Segments::list(disk.clone(), 0)?.numbers;
        let log = frames::LogFiles { disk: &*disk, salt, segments: &segments };
        let replay::Replayed { mut index, mut damage, lost_commits, mut queues } = replay::replay(&log)?;
        let mut blobs = BlobReader::new(&*disk);
        for ((shelf, _), page) in index.pages() {
            let found = queues.entry(placement(shelf).queue).or_default();
            let entries = pages::entries(page, &mut blobs)?;
            for (place, entry) in entries.iter().enumerate() {
                match pages::fault_in(entry, &entries[place + 1..], &mut blobs)? {
                    None => {
                        (found.messages, found.bytes) = (found.messages + 1, found.bytes + Entry::size(entry))
                    }
                    Some(fault) => {
                        found.lost += 1;
                        damage.push(fault);
                    }
                }
            }
        }
        damage.sort_by(|one, other| (&one.file, one.offset).cmp(&(&other.file, other.offset)));
        damage.dedup();
        let records = std::mem::take(&mut index.records);
        let segments = segments.len();
        Ok(Self { disk, index, router, format, segments, damage, lost_commits, queues, records })
    }

    /// The number of the last change that can be read.
    pub fn position(&self) -> Position {
        Position(self.index.position)
    }

    /// Whether a salvage would hold exactly what the router held.
    pub fn is_whole(&self) -> bool {
        self.lost_commits.is_empty() && self.queues.values().all(|queue| queue.lost + queue.repeated == 0)
    }
}
