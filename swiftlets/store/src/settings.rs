//! The `store` section, and the sizes that follow from it.

use std::time::Duration;

use apus_kernel::Size;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

// Readers refuse more, so these are part of the format.
pub(crate) const MAX_SEGMENT_BYTES: u32 = 1 << 30;
pub(crate) const MAX_EXTENT_BYTES: u32 = 128 << 10;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct StoreSettings {
    /// The size of each journal file, from `1MiB` to `1GiB`. An idle router keeps three or four.
    #[serde(deserialize_with = "segment_size")]
    pub segment_size: Size,
    /// Disk space that is set aside, in whole segments, so that a [full disk](reliability.md#faults) can be
    /// drained. It is at least two segments, which is also the default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reserve: Option<Size>,
}

impl Default for StoreSettings {
    fn default() -> Self {
        Self { segment_size: Size::mebibytes(32), reserve: None }
    }
}

fn segment_size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Size, D::Error> {
    let (size, least, most) =
        (Size::deserialize(deserializer)?, Size::mebibytes(1), Size(MAX_SEGMENT_BYTES.into()));
    if (least..=most).contains(&size) {
        Ok(size)
    } else {
        Err(serde::de::Error::custom(format!("{size} is not between {least} and {most}")))
    }
}

/// Tests shrink these, so that a few messages cross every boundary.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    pub segment_bytes: u32,
    /// Bodies are cut into extents of this size, so that any extent fits any segment.
    pub extent_bytes: usize,
    /// How much of a large body, or of a compaction, is written between two commits.
    pub slice_bytes: usize,
    pub page_entries: usize,
    /// With more index entries than this in memory, a checkpoint writes them out.
    pub resident_entries: usize,
    pub reserve_bytes: u64,
    /// Syncs overlap only while they take this long. Quicker ones cost the processor more than they save.
    pub slow_sync: Duration,
}

impl Geometry {
    /// Senders wait once this much is waiting for the writer. As much again may be on its way to a disk that
    /// turns out to be full, and both must fit the reserve.
    pub fn backlog_bytes(&self) -> usize {
        (8 * self.slice_bytes).min(self.segment_bytes as usize)
    }

    /// This much is worth a sync of its own while another is under way.
    pub fn surplus_bytes(&self) -> usize {
        self.slice_bytes / 16
    }
}

impl From<&StoreSettings> for Geometry {
    fn from(settings: &StoreSettings) -> Self {
        let segment_bytes = u32::try_from(settings.segment_size.0).unwrap_or(u32::MAX);
        Self {
            segment_bytes,
            extent_bytes: MAX_EXTENT_BYTES as usize,
            slice_bytes: (segment_bytes as usize / 4).min(1 << 20),
            page_entries: 512,
            resident_entries: 100_000,
            reserve_bytes: settings.reserve.map_or(0, |reserve| reserve.0),
            slow_sync: Duration::from_micros(800),
        }
    }
}
