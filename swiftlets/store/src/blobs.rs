//! Reads blobs back and checks them. Neighbours in the log are fetched with one system call.

use std::ops::Range;

use prost::Message;

use crate::disk::{Disk, DiskFile};
use crate::error::{JournalError, Result};
use crate::frame::Location;
use crate::records::{Entry, Extent, PageEntries, SavedPage, blob_bytes};
use crate::runs::{Run, unfolded};
use crate::segments::segment_name;

/// Reading across a gap of this size is cheaper than another call.
const MAX_GAP_BYTES: u32 = 16 << 10;
const MAX_WINDOW_BYTES: u32 = 1 << 20;

pub(crate) fn damaged(disk: &dyn Disk, at: Location, what: &'static str) -> JournalError {
    JournalError::Damaged { path: disk.path(&segment_name(at.segment)), offset: at.offset, what }
}

pub(crate) struct BlobReader<'a> {
    disk: &'a dyn Disk,
    file: Option<(u64, Box<dyn DiskFile>)>,
    /// Which part of the open file `bytes` holds.
    window: Range<u32>,
    bytes: Vec<u8>,
}

impl<'a> BlobReader<'a> {
    pub fn new(disk: &'a dyn Disk) -> Self {
        Self { disk, file: None, window: 0..0, bytes: Vec::new() }
    }

    /// An extent's bytes as they are. `upcoming` says which will be asked for next.
    pub fn unchecked<'e>(
        &mut self,
        extent: &Extent,
        upcoming: impl Iterator<Item = &'e Extent>,
    ) -> Result<&[u8]> {
        if self.file.as_ref().is_none_or(|(segment, _)| *segment != extent.segment) {
            self.window = 0..0;
            self.file = Some((extent.segment, self.disk.open(&segment_name(extent.segment))?));
        }
        let (start, mut end) = (extent.offset, extent.offset + extent.length);
        if start < self.window.start || end > self.window.end {
            for next in upcoming {
                let is_near =
                    next.segment == extent.segment && (end..end + MAX_GAP_BYTES).contains(&next.offset);
                if !is_near || end - start >= MAX_WINDOW_BYTES {
                    break;
                }
                end = next.offset + next.length;
            }
            self.window = 0..0;
            self.bytes.resize((end - start) as usize, 0);
            self.file.as_ref().expect("opened above").1.read_at(&mut self.bytes, start.into())?;
            self.window = start..end;
        }
        Ok(&self.bytes[(start - self.window.start) as usize..][..extent.length as usize])
    }

    pub fn blob<'e>(
        &mut self,
        extents: &'e [Extent],
        upcoming: impl Iterator<Item = &'e Extent> + Clone,
    ) -> Result<Vec<u8>> {
        let mut blob = Vec::with_capacity(blob_bytes(extents) as usize);
        for (index, extent) in extents.iter().enumerate() {
            let bytes = self.unchecked(extent, extents[index + 1..].iter().chain(upcoming.clone()))?;
            if crc32fast::hash(bytes) != extent.crc {
                return Err(self.damaged(extent, "a checksum does not match"));
            }
            blob.extend_from_slice(bytes);
        }
        Ok(blob)
    }

    pub fn page(&mut self, saved: &SavedPage) -> Result<Vec<Entry>> {
        let entries = self.as_stored(saved)?;
        if entries.iter().all(|entry| entry.followers.is_empty()) {
            return Ok(entries);
        }
        Ok(unfolded(Vec::from_iter(entries.into_iter().map(Run::stored_as)).iter()))
    }

    pub fn runs(&mut self, saved: &SavedPage) -> Result<Vec<Run>> {
        Ok(self.as_stored(saved)?.into_iter().map(Run::stored_as).collect())
    }

    fn as_stored(&mut self, saved: &SavedPage) -> Result<Vec<Entry>> {
        let page = PageEntries::decode(self.blob(&saved.entries, [].iter())?.as_slice());
        let entries = page.ok().map(|page| page.entries).filter(|entries| saved.describes(entries));
        entries.ok_or_else(|| self.damaged(&saved.entries[0], "an index page cannot be decoded"))
    }

    fn damaged(&self, extent: &Extent, what: &'static str) -> JournalError {
        damaged(self.disk, Location { segment: extent.segment, offset: extent.offset }, what)
    }
}
