//! Appends frames to the last segment, and moves on to the next when it is full.
//!
//! A segment is synced before the next one is written, so only the last can have a torn tail.

use std::sync::Arc;

use crc32fast::Hasher;

use crate::disk::DiskFile;
use crate::error::Result;
use crate::frame::{HEADER_BYTES, Header, Location};
use crate::identity::Salt;
use crate::records::{Extent, Record, Spilled};
use crate::resident::Extents;
use crate::segments::Segments;
use crate::settings::Geometry;
use crate::syncs::{PendingSync, Syncs};

/// From this size on, joining a blob's checksum to its frame's is quicker than reading the blob again.
const JOINED_CRC_BYTES: usize = if cfg!(test) { 512 } else { 8 << 10 };

/// This much of a frame is still in the processor's cache when it is checksummed.
const MAX_UNSUMMED_BYTES: usize = 256 << 10;

pub(crate) struct Log {
    pub segments: Segments,
    geometry: Geometry,
    salt: Salt,
    file: Arc<dyn DiskFile>,
    capacity: usize,
    /// Where the frame in `frame` will go.
    end: Location,
    syncs: Syncs,
    /// Room for a header, then the blobs gathered so far.
    frame: Vec<u8>,
    /// The checksum of what follows the header in `frame`, as far as `crc_through`.
    crc: Hasher,
    crc_through: usize,
    /// Whether the last frame vouches for all before it.
    sealed: bool,
    pub bytes_written: u64,
}

impl Log {
    /// `file` is the last segment, synced up to `end`.
    pub fn resume(
        segments: Segments,
        geometry: Geometry,
        salt: Salt,
        file: Box<dyn DiskFile>,
        end: Location,
    ) -> Result<Self> {
        let (capacity, frame) = (file.size()? as usize, vec![0; HEADER_BYTES]);
        Ok(Self {
            segments,
            geometry,
            salt,
            file: file.into(),
            capacity,
            end,
            syncs: Syncs::new(end),
            frame,
            crc: Hasher::new(),
            crc_through: HEADER_BYTES,
            sealed: true,
            bytes_written: 0,
        })
    }

    pub fn segment(&self) -> u64 {
        self.end.segment
    }

    /// Where the next frame goes.
    pub fn end(&self) -> Location {
        self.end
    }

    /// The extents can be read once the log is flushed.
    #[inline(always)]
    pub fn append_blob(&mut self, blob: &[u8]) -> Result<Extents> {
        if (1..=self.geometry.extent_bytes).contains(&blob.len()) {
            return Ok([self.append_piece(blob)?].into());
        }
        blob.chunks(self.geometry.extent_bytes).map(|piece| self.append_piece(piece)).collect()
    }

    #[inline(always)]
    fn append_piece(&mut self, piece: &[u8]) -> Result<Extent> {
        let extent = self.append_extent(piece, 0)?;
        let (start, mut crc) = (self.frame.len() - piece.len(), Hasher::new());
        crc.update(piece);
        if piece.len() >= JOINED_CRC_BYTES {
            self.crc.update(&self.frame[self.crc_through..start]);
            self.crc.combine(&crc);
            self.crc_through = self.frame.len();
        }
        Ok(Extent { crc: crc.finalize(), ..extent })
    }

    #[inline(always)]
    pub fn append_extent(&mut self, bytes: &[u8], crc: u32) -> Result<Extent> {
        let (gathered, unsummed) = (self.frame.len(), self.frame.len() - self.crc_through);
        if gathered >= self.geometry.slice_bytes || unsummed >= MAX_UNSUMMED_BYTES {
            self.flush()?;
        }
        self.make_room(bytes.len())?;
        let offset = self.end.offset + self.frame.len() as u32;
        self.frame.extend_from_slice(bytes);
        Ok(Extent { segment: self.end.segment, offset, length: bytes.len() as u32, crc })
    }

    /// Writes the record, with the blobs before it.
    pub fn append_record(&mut self, record: &Record) -> Result<()> {
        self.append_encoded(record.to_bytes())
    }

    pub fn append_encoded(&mut self, mut record: Vec<u8>) -> Result<()> {
        while record.len() > self.geometry.extent_bytes {
            let spilled = Spilled { record: self.append_blob(&record)?.into_vec() };
            record = Record::Spilled(spilled).to_bytes();
        }
        self.make_room(record.len())?;
        self.frame.extend_from_slice(&record);
        self.write_frame(record.len(), false)
    }

    pub fn flush(&mut self) -> Result<()> {
        if self.frame.len() > HEADER_BYTES { self.write_frame(0, false) } else { Ok(()) }
    }

    pub fn sync(&mut self) -> Result<()> {
        self.begin_sync()?.finish()
    }

    pub fn begin_sync(&mut self) -> Result<PendingSync> {
        self.flush()?;
        self.syncs.begin(self.end, &self.file)
    }

    /// Writes an empty frame that notes the last sync. Without it, damage to the last commits before
    /// a quiet spell would look like a torn tail, and they would be cut off without a word.
    pub fn seal(&mut self) -> Result<()> {
        if !self.sealed {
            self.sync()?;
            self.make_room(0)?;
            self.write_frame(0, false)?;
            self.sealed = true;
        }
        Ok(())
    }

    /// Always leaves room for the frame that ends the segment.
    fn make_room(&mut self, bytes: usize) -> Result<()> {
        let fits = self.end.offset as usize + self.frame.len() + bytes + HEADER_BYTES <= self.capacity;
        if fits { Ok(()) } else { self.begin_segment() }
    }

    #[cold]
    fn begin_segment(&mut self) -> Result<()> {
        self.flush()?;
        let next = Location { segment: self.end.segment + 1, offset: 0 };
        let file = self.segments.begin(next.segment)?;
        self.write_frame(0, true)?;
        self.sync()?;
        self.capacity = file.size()? as usize;
        (self.file, self.end, self.syncs) = (file.into(), next, Syncs::new(next));
        Ok(())
    }

    fn write_frame(&mut self, record_bytes: usize, ends_segment: bool) -> Result<()> {
        self.crc.update(&self.frame[std::mem::replace(&mut self.crc_through, HEADER_BYTES)..]);
        let (header, payload) = self.frame.split_at_mut(HEADER_BYTES);
        let fields = Header {
            ends_segment,
            blob_bytes: (payload.len() - record_bytes) as u32,
            record_bytes: record_bytes as u32,
            synced: self.syncs.synced()?,
            payload_crc: std::mem::take(&mut self.crc).finalize(),
        };
        header.copy_from_slice(&fields.encode(self.salt, self.end));
        self.file.write_at(&self.frame, self.end.offset.into())?;
        self.end.offset += self.frame.len() as u32;
        self.bytes_written += self.frame.len() as u64;
        self.frame.truncate(HEADER_BYTES);
        self.sealed = false;
        Ok(())
    }
}
