//! Reads a segment's frames a window at a time, so that recovery does not take a segment's worth of memory.

use std::ops::Range;

use crate::disk::DiskFile;
use crate::error::Result;
use crate::frame::{HEADER_BYTES, Header, Location, MAGIC};
use crate::identity::Salt;

/// Small enough in tests that frames and headers lie across its edges.
const WINDOW_BYTES: usize = if cfg!(test) { 100 } else { 256 << 10 };

/// What one segment file holds.
pub(crate) struct Scan {
    /// The records of the unbroken run of frames from its start, each with its frame's location.
    pub records: Vec<(Location, Vec<u8>)>,
    /// Where that run ends.
    pub end: Location,
    pub ends_segment: bool,
    /// The end of that run, which no frame in it calls synced. They are the very bytes that were checked.
    pub unvouched: Vec<u8>,
    /// Sound headers from there on, which show that the run was cut short.
    pub strays: Vec<(u32, Header)>,
}

struct Window<'a> {
    file: &'a dyn DiskFile,
    size: usize,
    start: usize,
    bytes: Vec<u8>,
}

impl Window<'_> {
    /// Less than `wanted` only at the end of the file. It never moves back.
    fn show(&mut self, wanted: Range<usize>) -> Result<&[u8]> {
        let end = wanted.end.min(self.size);
        if end > self.start + self.bytes.len() {
            self.start = wanted.start;
            self.bytes.resize(end.max(self.start + WINDOW_BYTES).min(self.size) - self.start, 0);
            self.file.read_at(&mut self.bytes, self.start as u64)?;
        }
        Ok(&self.bytes[wanted.start - self.start..end - self.start])
    }
}

impl Scan {
    pub fn of(file: &dyn DiskFile, segment: u64, salt: Salt) -> Result<Self> {
        let mut window = Window { file, size: file.size()? as usize, start: 0, bytes: Vec::new() };
        let end = Location { segment, offset: 0 };
        let mut scan =
            Self { records: Vec::new(), end, ends_segment: false, unvouched: Vec::new(), strays: Vec::new() };
        while !scan.ends_segment && scan.read_frame(&mut window, salt)? {}
        for start in (scan.end.offset as usize..window.size).step_by(WINDOW_BYTES) {
            let bytes = window.show(start..start + WINDOW_BYTES + HEADER_BYTES)?;
            for found in memchr::memmem::find_iter(bytes, MAGIC).take_while(|&found| found < WINDOW_BYTES) {
                let offset = (start + found) as u32;
                let header = Header::decode_first(&bytes[found..], salt, Location { segment, offset });
                scan.strays.extend(header.map(|header| (offset, header)));
            }
        }
        Ok(scan)
    }

    /// Says whether a sound frame was next.
    fn read_frame(&mut self, window: &mut Window<'_>, salt: Salt) -> Result<bool> {
        let start = self.end.offset as usize;
        let header = Header::decode_first(window.show(start..start + HEADER_BYTES)?, salt, self.end);
        let Some(header) = header else { return Ok(false) };
        let end = start + HEADER_BYTES + header.blob_bytes as usize + header.record_bytes as usize;
        if end > window.size {
            return Ok(false);
        }
        let frame = window.show(start..end)?;
        let payload = &frame[HEADER_BYTES..];
        if crc32fast::hash(payload) != header.payload_crc {
            return Ok(false);
        }
        if header.record_bytes > 0 {
            self.records.push((self.end, payload[header.blob_bytes as usize..].to_vec()));
        }
        self.end.offset = end as u32;
        let earlier_unsynced = start.saturating_sub(header.synced.offset as usize);
        self.unvouched.drain(..self.unvouched.len().saturating_sub(earlier_unsynced));
        self.unvouched.extend_from_slice(frame);
        self.ends_segment = header.ends_segment;
        Ok(true)
    }

    pub fn is_blank(&self) -> bool {
        self.end.offset == 0 && self.strays.is_empty()
    }
}
