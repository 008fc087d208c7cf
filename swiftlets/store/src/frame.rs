//! A frame is one write to the log: a header, then blobs (bodies and index pages), then at most one
//! record. The header's checksum covers the salt and the frame's own location, so what an earlier use
//! of a recycled file left behind is never mistaken for a frame.

use bytes::{Buf, BufMut};

use crate::identity::Salt;

pub(crate) const HEADER_BYTES: usize = 32;
pub(crate) const MAGIC: &[u8; 3] = b"APJ";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Location {
    pub segment: u64,
    pub offset: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Header {
    /// The log goes on at the start of the next segment, which exists.
    pub ends_segment: bool,
    pub blob_bytes: u32,
    pub record_bytes: u32,
    /// All before this was synced when the frame was written. Damage there is no torn tail.
    pub synced: Location,
    pub payload_crc: u32,
}

fn header_crc(fields: &[u8], salt: Salt, at: Location) -> u32 {
    let mut crc = crc32fast::Hasher::new();
    crc.update(&salt.0.to_le_bytes());
    crc.update(&at.segment.to_le_bytes());
    crc.update(&at.offset.to_le_bytes());
    crc.update(fields);
    crc.finalize()
}

impl Header {
    pub fn encode(&self, salt: Salt, at: Location) -> [u8; HEADER_BYTES] {
        let mut header = [0; HEADER_BYTES];
        let (fields, crc) = header.split_at_mut(HEADER_BYTES - 4);
        let mut rest = &mut *fields;
        rest.put_slice(MAGIC);
        rest.put_u8(self.ends_segment.into());
        rest.put_u32_le(self.blob_bytes);
        rest.put_u32_le(self.record_bytes);
        rest.put_u64_le(self.synced.segment);
        rest.put_u32_le(self.synced.offset);
        rest.put_u32_le(self.payload_crc);
        crc.copy_from_slice(&header_crc(fields, salt, at).to_le_bytes());
        header
    }

    pub fn decode(segment: &[u8], salt: Salt, at: Location) -> Option<Self> {
        Self::decode_first(segment.get(at.offset as usize..)?, salt, at)
    }

    /// `bytes` are those from `at` on.
    pub fn decode_first(bytes: &[u8], salt: Salt, at: Location) -> Option<Self> {
        let header = bytes.get(..HEADER_BYTES)?;
        let (fields, mut crc) = header.split_at(HEADER_BYTES - 4);
        let is_sound = fields.starts_with(MAGIC) && crc.get_u32_le() == header_crc(fields, salt, at);
        is_sound.then(|| Self::unchecked(header))
    }

    pub fn unchecked(header: &[u8]) -> Self {
        let mut rest = &header[MAGIC.len()..];
        Self {
            ends_segment: rest.get_u8() != 0,
            blob_bytes: rest.get_u32_le(),
            record_bytes: rest.get_u32_le(),
            synced: Location { segment: rest.get_u64_le(), offset: rest.get_u32_le() },
            payload_crc: rest.get_u32_le(),
        }
    }
}
