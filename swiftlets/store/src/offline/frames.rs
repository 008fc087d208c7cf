//! Reads the records of a segment, picking the thread up again after damage.

use std::collections::BTreeSet;

use super::Damage;
use crate::blobs::BlobReader;
use crate::disk::Disk;
use crate::error::Result;
use crate::frame::{HEADER_BYTES, Header, Location, MAGIC};
use crate::identity::Salt;
use crate::records::{Checkpoint, Extent, Group, OperationKind, Record};
use crate::segments::segment_name;

pub(super) struct LogFiles<'a> {
    pub disk: &'a dyn Disk,
    pub salt: Salt,
    pub segments: &'a BTreeSet<u64>,
}

pub(super) enum Found {
    Group(Location, Group),
    Checkpoint(Checkpoint),
    /// There may have been records here.
    Hole(Location),
}

#[derive(Default)]
pub(super) struct Reading {
    pub found: Vec<Found>,
    pub damage: Vec<Damage>,
    pub has_frames: bool,
    pub ends_segment: bool,
}

impl LogFiles<'_> {
    /// Only the last segment that has frames can end in a torn tail, which is no damage.
    pub fn read(&self, segment: u64, is_last: bool) -> Result<Reading> {
        let bytes = self.disk.open(&segment_name(segment))?.read_all()?;
        let location = |offset: usize| Location { segment, offset: offset as u32 };
        let sound = |offset| Some((offset, Header::decode(&bytes, self.salt, location(offset))?));
        let headers: Vec<_> = memchr::memmem::find_iter(&bytes, MAGIC).filter_map(sound).collect();
        let vouched = headers.iter().map(|(_, header)| header.synced).max();
        let mut reading = Reading { has_frames: !headers.is_empty(), ..Reading::default() };
        let mut offset = 0;
        while !reading.ends_segment {
            let at = location(offset);
            let is_tail = is_last && vouched.is_none_or(|vouched| vouched <= at);
            let next = headers.get(headers.partition_point(|(start, _)| *start < offset));
            if let Some(&(_, header)) = next.filter(|(start, _)| *start == offset) {
                let end = offset + HEADER_BYTES + header.blob_bytes as usize + header.record_bytes as usize;
                let payload = bytes.get(offset + HEADER_BYTES..end);
                if payload.is_none_or(|payload| crc32fast::hash(payload) != header.payload_crc) {
                    if is_tail {
                        break;
                    }
                    reading.damage.push(Damage::at(at, "a frame's checksum does not match"));
                }
                if header.record_bytes > 0 {
                    let found = payload.and_then(|payload| self.record(payload, &header, at));
                    reading.found.push(found.unwrap_or(Found::Hole(at)));
                }
                (offset, reading.ends_segment) = (end, header.ends_segment);
                continue;
            }
            if is_tail {
                break;
            }
            let Some(&(end, _)) = next else {
                reading.damage.push(Damage::at(at, "the segment breaks off, though the log goes on"));
                reading.found.push(Found::Hole(at));
                break;
            };
            reading.damage.push(Damage::at(at, "a frame's header is unreadable"));
            if let Some(payload) = bytes.get(offset + HEADER_BYTES..end).filter(|payload| !payload.is_empty())
            {
                let found = self.record_behind(&bytes[offset..], payload, at);
                reading.found.push(found.unwrap_or(Found::Hole(at)));
            }
            offset = end;
        }
        Ok(reading)
    }

    /// A damaged header is still good for its lengths, if the payload's checksum bears them out.
    fn record_behind(&self, frame: &[u8], payload: &[u8], at: Location) -> Option<Found> {
        let header = Header::unchecked(frame);
        let is_one_frame =
            u64::from(header.blob_bytes) + u64::from(header.record_bytes) == payload.len() as u64;
        is_one_frame.then(|| self.record(payload, &header, at))?
    }

    /// The frame's record, if it is provably as it was written.
    fn record(&self, payload: &[u8], header: &Header, at: Location) -> Option<Found> {
        let (mut record, mut extents) =
            (Record::from_bytes(&payload[header.blob_bytes as usize..])?, Vec::new());
        let found = loop {
            match record {
                Record::Spilled(spilled) => {
                    let blob = BlobReader::new(self.disk).blob(&spilled.record, [].iter()).ok()?;
                    record = Record::from_bytes(&blob)?;
                }
                Record::Checkpoint(checkpoint) => {
                    extents.extend(checkpoint.pages.iter().flat_map(|page| &page.entries));
                    break Found::Checkpoint(checkpoint);
                }
                Record::Group(group) => {
                    let group = group.unfolded();
                    for operation in &group.operations {
                        if let Some(OperationKind::Enqueue(enqueue)) = &operation.kind {
                            extents.extend(&enqueue.entry.body);
                        }
                    }
                    break Found::Group(at, group);
                }
            }
        };
        (crc_as_written(payload, header, at, extents) == header.payload_crc).then_some(found)
    }
}

/// The payload's checksum, with the record's own checksums standing in for the blobs that it names. So
/// damage to a body does not cast doubt on the record that shares its frame.
fn crc_as_written(payload: &[u8], header: &Header, at: Location, mut extents: Vec<Extent>) -> u32 {
    let (mut crc, mut done) = (crc32fast::Hasher::new(), 0);
    extents.retain(|extent| extent.segment == at.segment);
    extents.sort_by_key(|extent| extent.offset);
    for extent in extents {
        let start = (extent.offset as usize).checked_sub(at.offset as usize + HEADER_BYTES);
        let fits =
            |start: &usize| *start >= done && start + extent.length as usize <= header.blob_bytes as usize;
        if let Some(start) = start.filter(fits) {
            crc.update(&payload[done..start]);
            crc.combine(&crc32fast::Hasher::new_with_initial_len(extent.crc, extent.length.into()));
            done = start + extent.length as usize;
        }
    }
    crc.update(&payload[done..]);
    crc.finalize()
}
