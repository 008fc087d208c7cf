//! Turns a script into a journal whose checksums are right, whatever its records say.

use std::sync::Arc;

use prost::{Message, Oneof};

use super::{GEOMETRY, ROUTER};
use crate::disk::Disk;
use crate::error::Result;
use crate::frame::{HEADER_BYTES, Header, Location};
use crate::identity::{self, Salt};
use crate::log::Log;
use crate::records::{Checkpoint, Extent, Group, OperationKind, PageEntries, Record, Spilled};
use crate::segments::{Segments, segment_name};
use crate::simulation::SimDisk;

const SALT: Salt = Salt(7);

/// In its records, an extent of segment 0 stands for the blob whose number is its offset.
#[derive(Message)]
pub(super) struct Script {
    #[prost(message, repeated, tag = 1)]
    pub steps: Vec<Step>,
    #[prost(message, repeated, tag = 2)]
    pub harms: Vec<Harm>,
}

#[derive(Message)]
pub(super) struct Step {
    #[prost(oneof = "Write", tags = "1, 2, 3, 4, 5, 6")]
    pub write: Option<Write>,
}

#[derive(Oneof)]
pub(super) enum Write {
    #[prost(message, tag = 1)]
    Group(Group),
    #[prost(message, tag = 2)]
    Checkpoint(Checkpoint),
    #[prost(message, tag = 3)]
    Spilled(Spilled),
    /// A blob of this many bytes.
    #[prost(uint32, tag = 4)]
    Body(u32),
    #[prost(message, tag = 5)]
    Page(PageEntries),
    /// Syncs, and if true seals.
    #[prost(bool, tag = 6)]
    Sync(bool),
}

/// What happens to the journal once it is written.
#[derive(Message)]
pub(super) struct Harm {
    #[prost(uint32, tag = 1)]
    pub frame: u32,
    /// From the start of that frame.
    #[prost(uint32, tag = 2)]
    pub offset: u32,
    #[prost(oneof = "Kind", tags = "3, 4, 5, 6")]
    pub kind: Option<Kind>,
}

#[derive(Oneof)]
pub(super) enum Kind {
    #[prost(uint32, tag = 3)]
    Flip(u32),
    /// Flips bits too, and makes the frame's checksums agree.
    #[prost(uint32, tag = 4)]
    Forge(u32),
    #[prost(bool, tag = 5)]
    Truncate(bool),
    #[prost(bool, tag = 6)]
    Remove(bool),
}

impl Script {
    pub fn write(self) -> Result<SimDisk> {
        let disk = SimDisk::default();
        identity::write(&disk, identity::FILE, ROUTER, SALT)?;
        let mut segments = Segments::list(Arc::new(disk.clone()), GEOMETRY.segment_bytes)?;
        let file = segments.begin(1)?;
        let mut log = Log::resume(segments, GEOMETRY, SALT, file, Location { segment: 1, offset: 0 })?;
        let mut blobs = Vec::new();
        for write in self.steps.into_iter().filter_map(|step| step.write) {
            append(write, &mut log, &mut blobs)?;
        }
        log.flush()?;
        let frames = frames(&disk, log.segment());
        for harm in self.harms.iter().filter(|_| !frames.is_empty()) {
            harm.apply(&disk, frames[harm.frame as usize % frames.len()])?;
        }
        Ok(disk)
    }
}

fn append(write: Write, log: &mut Log, blobs: &mut Vec<Vec<Extent>>) -> Result<()> {
    let resolve = |extents: &mut Vec<Extent>| {
        let real = |extent: Extent| {
            blobs.get(extent.offset as usize).filter(|_| extent.segment == 0).cloned().unwrap_or(vec![extent])
        };
        *extents = extents.drain(..).flat_map(real).collect();
    };
    match write {
        Write::Group(mut group) => {
            for operation in &mut group.operations {
                if let Some(OperationKind::Enqueue(enqueue)) = &mut operation.kind {
                    resolve(&mut enqueue.entry.body);
                }
            }
            log.append_record(&Record::Group(group))
        }
        Write::Checkpoint(mut checkpoint) => {
            checkpoint.pages.iter_mut().for_each(|page| resolve(&mut page.entries));
            log.append_record(&Record::Checkpoint(checkpoint))
        }
        Write::Spilled(mut spilled) => {
            resolve(&mut spilled.record);
            log.append_record(&Record::Spilled(spilled))
        }
        Write::Body(bytes) => {
            let body = vec![blobs.len() as u8; bytes.min(GEOMETRY.segment_bytes) as usize];
            log.append_blob(&body).map(|extents| blobs.push(extents.into_vec()))
        }
        Write::Page(mut page) => {
            page.entries.iter_mut().for_each(|entry| resolve(&mut entry.body));
            log.append_blob(&page.encode_to_vec()).map(|extents| blobs.push(extents.into_vec()))
        }
        Write::Sync(true) => log.seal(),
        Write::Sync(false) => log.sync(),
    }
}

fn frames(disk: &SimDisk, last_segment: u64) -> Vec<Location> {
    let mut frames = Vec::new();
    for segment in 1..=last_segment {
        let mut at = Location { segment, offset: 0 };
        while let Some(header) = Header::decode(disk.state().file(&segment_name(segment)), SALT, at) {
            frames.push(at);
            at.offset += HEADER_BYTES as u32 + header.blob_bytes + header.record_bytes;
        }
    }
    frames
}

impl Harm {
    fn apply(&self, disk: &SimDisk, frame: Location) -> Result<()> {
        let name = segment_name(frame.segment);
        match self.kind {
            _ if disk.open(&name).is_err() => {}
            Some(Kind::Remove(_)) => disk.remove(&name)?,
            Some(Kind::Truncate(_)) => {
                disk.state().file(&name).truncate(frame.offset as usize + self.offset as usize)
            }
            Some(Kind::Flip(bits)) => _ = self.flip(disk.state().file(&name), frame, bits),
            Some(Kind::Forge(bits)) => _ = self.forge(disk.state().file(&name), frame, bits),
            None => {}
        }
        Ok(())
    }

    fn flip(&self, file: &mut [u8], frame: Location, bits: u32) -> Option<()> {
        file.get_mut(frame.offset as usize + self.offset as usize).map(|byte| *byte ^= bits as u8)
    }

    fn forge(&self, file: &mut [u8], frame: Location, bits: u32) -> Option<()> {
        self.flip(file, frame, bits)?;
        let (header, rest) = file.get_mut(frame.offset as usize..)?.split_at_mut_checked(HEADER_BYTES)?;
        let mut fields = Header::unchecked(header);
        let payload = rest.get(..fields.blob_bytes as usize + fields.record_bytes as usize);
        fields.payload_crc = payload.map_or(0, crc32fast::hash);
        header.copy_from_slice(&fields.encode(SALT, frame));
        Some(())
    }
}
