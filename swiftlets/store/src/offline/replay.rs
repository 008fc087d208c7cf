//! Builds the index from the last checkpoint that can be read and the commits that can be read after it.

use std::collections::BTreeMap;

use apus_kernel::services::QueueId;

use super::frames::{Found, LogFiles};
use super::{Damage, LostCommits, QueueFindings, pages};
use crate::blobs::damaged;
use crate::error::Result;
use crate::frame::Location;
use crate::index::Index;
use crate::records::{Checkpoint, placement};
use crate::segments::segment_name;

const PAGE_ENTRIES: usize = 512;

pub(super) struct Replayed {
    pub index: Index,
    pub damage: Vec<Damage>,
    pub lost_commits: Vec<LostCommits>,
    /// So far, only what damaged index pages have cost.
    pub queues: BTreeMap<QueueId, QueueFindings>,
}

pub(super) fn replay(log: &LogFiles<'_>) -> Result<Replayed> {
    let mut damage = Vec::new();
    let (checkpoint, newest_first) = read_backwards(log, &mut damage)?;
    let mut index = Index::from_checkpoint(checkpoint, PAGE_ENTRIES);
    index.discard_transient();
    let mut rebuilt = pages::rebuild_damaged(&mut index, log, &mut damage)?;

    let (mut lost_commits, mut hole) = (Vec::new(), None);
    let lost = |at: Location, after, most_changes| LostCommits {
        file: segment_name(at.segment),
        offset: at.offset,
        after,
        most_changes,
    };
    for found in newest_first.into_iter().rev() {
        match found {
            Found::Hole(at) => _ = hole.get_or_insert(at),
            Found::Group(at, group) if !group.follows(index.position) => {
                damage.push(Damage::at(at, "a commit is out of order"));
                lost_commits.push(lost(at, index.position, Some(group.operations.len() as u64)));
            }
            Found::Group(_, group) => {
                // Each change takes a number, so a hole between neighbouring numbers held none.
                let missing = group.position.saturating_sub(index.position + group.operations.len() as u64);
                let hole = hole.take().filter(|_| missing > 0);
                lost_commits.extend(hole.map(|at| lost(at, index.position, Some(missing))));
                rebuilt.iter_mut().for_each(|page| page.follow(&group));
                index.apply(group, log.disk)?;
            }
            Found::Checkpoint(_) => unreachable!("the search ends at the first"),
        }
    }
    lost_commits.extend(hole.map(|at| lost(at, index.position, None)));
    index.discard_transient();

    let mut queues = BTreeMap::<_, QueueFindings>::new();
    for page in rebuilt {
        let found = queues.entry(placement(page.shelf).queue).or_default();
        found.lost += page.lost();
        found.repeated += page.repeated();
    }
    Ok(Replayed { index, damage, lost_commits, queues })
}

/// The last checkpoint, or an empty one, and what follows it. Older segments are only checked.
fn read_backwards(log: &LogFiles<'_>, damage: &mut Vec<Damage>) -> Result<(Checkpoint, Vec<Found>)> {
    let (mut checkpoint, mut newest_first) = (None, Vec::new());
    // The oldest segment so far that is part of the log.
    let mut later: Option<u64> = None;
    for &segment in log.segments.iter().rev() {
        let reading = log.read(segment, later.is_none())?;
        if later.is_none() && !reading.has_frames {
            continue;
        }
        let next = Location { segment: segment + 1, offset: 0 };
        let goes_on = later.is_some() || reading.ends_segment;
        if checkpoint.is_none() && goes_on && !log.segments.contains(&next.segment) {
            damage.push(Damage::at(next, "the file is missing"));
            newest_first.push(Found::Hole(next));
        }
        later = Some(segment);
        damage.extend(reading.damage);
        for found in reading.found.into_iter().rev() {
            match found {
                _ if checkpoint.is_some() => break,
                Found::Checkpoint(last) => checkpoint = Some(last),
                found => newest_first.push(found),
            }
        }
    }
    let first = Location { segment: later.or(log.segments.last().copied()).unwrap_or(1), offset: 0 };
    if later.is_none() {
        return Err(damaged(log.disk, first, "the log is missing, or is not this directory's"));
    }
    if checkpoint.is_none() {
        damage.push(Damage::at(first, "no checkpoint is left"));
        newest_first.push(Found::Hole(first));
    }
    Ok((checkpoint.unwrap_or_default(), newest_first))
}
