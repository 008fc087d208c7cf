//! Opens a journal: finds the end of the log and the last checkpoint, and replays what lies between.
//!
//! Only damage past everything that a frame calls synced is a torn tail. Any other is reported by file
//! and offset, before a single byte is changed.

use std::sync::Arc;

use apus_message::RouterName;
use prost::Message;

use crate::blobs::{BlobReader, damaged};
use crate::disk::Disk;
use crate::error::Result;
use crate::frame::{HEADER_BYTES, Location};
use crate::identity::{self, Identity, Salt};
use crate::index::Index;
use crate::journal::Journal;
use crate::log::Log;
use crate::records::{Checkpoint, Record};
use crate::scan::Scan;
use crate::segments::{Segments, segment_name};
use crate::settings::Geometry;
use crate::writer::Writer;

pub(crate) struct Recovered {
    pub writer: Writer,
    /// Non-persistent messages that had been paged to disk.
    pub discarded: u64,
}

pub(crate) fn open(disk: Arc<dyn Disk>, router: &RouterName, geometry: Geometry) -> Result<Recovered> {
    let mut segments = Segments::list(disk.clone(), geometry.segment_bytes)?;
    let names = disk.list()?;
    let has = |file: &str| names.iter().any(|name| name == file);
    if !has(identity::FILE) && (has(identity::DRAFT) || segments.numbers.is_empty()) {
        let salt = identity::write_draft(&*disk, router)?;
        segments.discard_beyond(0)?;
        let file = segments.begin(1)?;
        let log = Log::resume(segments, geometry, salt, file, Location { segment: 1, offset: 0 })?;
        let index = Index::from_checkpoint(Checkpoint::default(), geometry.page_entries);
        let writer = Writer::new(Journal::new(disk.clone(), geometry, index), log, None)?;
        disk.rename(identity::DRAFT, identity::FILE)?;
        disk.sync()?;
        return Ok(Recovered { writer, discarded: 0 });
    }

    let identity @ Identity { salt, .. } = identity::read(&*disk, router)?;
    let mut last = last_written(&*disk, &segments, salt)?;
    let (written, unvouched) = (last.end, std::mem::take(&mut last.unvouched));
    let (end, strays) = end_of_log(&*disk, &last)?;
    let file = disk.open(&segment_name(end.segment))?;
    let (mut index, checkpoint_bytes) = replay(&*disk, last, salt, geometry)?;
    let discarded = index.discard_transient();

    identity::upgrade(&*disk, &identity)?;
    // Left in place, a frame beyond the tear could line up with new ones and come back to life.
    for offset in strays {
        file.write_at(&[0; HEADER_BYTES], offset.into())?;
    }
    if file.size()? < u64::from(geometry.segment_bytes) {
        file.allocate(u64::from(geometry.segment_bytes))?;
    }
    // What was just replayed may be in the page cache only. After a failed sync the kernel even takes
    // it for clean, so it is written again rather than just synced.
    let last_file = disk.open(&segment_name(written.segment))?;
    last_file.write_at(&unvouched, u64::from(written.offset) - unvouched.len() as u64)?;
    last_file.sync()?;
    file.sync()?;
    segments.discard_beyond(end.segment)?;
    let log = Log::resume(segments, geometry, salt, file, end)?;
    Ok(Recovered {
        writer: Writer::new(Journal::new(disk, geometry, index), log, Some(checkpoint_bytes))?,
        discarded,
    })
}

fn scan(disk: &dyn Disk, segment: u64, salt: Salt) -> Result<Scan> {
    Scan::of(&*disk.open(&segment_name(segment))?, segment, salt)
}

fn last_written(disk: &dyn Disk, segments: &Segments, salt: Salt) -> Result<Scan> {
    for &segment in segments.numbers.iter().rev() {
        let scan = scan(disk, segment, salt)?;
        if !scan.is_blank() {
            return Ok(scan);
        }
    }
    let segment = segments.numbers.last().copied().unwrap_or(1);
    Err(damaged(disk, Location { segment, offset: 0 }, "the log is missing, or is not this directory's"))
}

/// Where the next frame goes, and the offsets of the headers in the torn tail from there on.
fn end_of_log(disk: &dyn Disk, last: &Scan) -> Result<(Location, Vec<u32>)> {
    if last.ends_segment {
        return Ok((Location { segment: last.end.segment + 1, offset: 0 }, Vec::new()));
    }
    if last.strays.iter().any(|(_, header)| header.synced > last.end) {
        return Err(damaged(disk, last.end, "the frame that starts there was synced, and has changed since"));
    }
    Ok((last.end, last.strays.iter().map(|&(offset, _)| offset).collect()))
}

/// Returns the index, and the size of the checkpoint that it was built on.
fn replay(disk: &dyn Disk, mut segment: Scan, salt: Salt, geometry: Geometry) -> Result<(Index, u64)> {
    let mut newest_first = Vec::new();
    let checkpoint = loop {
        let Some((at, bytes)) = segment.records.pop() else {
            segment = scan(disk, segment.end.segment.saturating_sub(1), salt)?;
            if !segment.ends_segment {
                return Err(damaged(
                    disk,
                    segment.end,
                    "the segment breaks off there, though the log goes on",
                ));
            }
            continue;
        };
        let mut record = Record::from_bytes(&bytes);
        while let Some(Record::Spilled(spilled)) = record {
            record = Record::from_bytes(&BlobReader::new(disk).blob(&spilled.record, [].iter())?);
        }
        match record {
            Some(Record::Checkpoint(checkpoint)) => break checkpoint,
            Some(Record::Group(group)) => newest_first.push((at, group)),
            _ => return Err(damaged(disk, at, "a record cannot be decoded")),
        }
    };
    let checkpoint_bytes = checkpoint.encoded_len() as u64;
    let mut index = Index::from_checkpoint(checkpoint, geometry.page_entries);
    for (at, group) in newest_first.into_iter().rev() {
        if !group.follows(index.position) {
            return Err(damaged(disk, at, "a commit is out of order"));
        }
        index.apply(group, disk)?;
    }
    Ok((index, checkpoint_bytes))
}
