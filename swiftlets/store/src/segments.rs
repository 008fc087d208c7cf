//! The files of the log, and the spares from which it grows.
//!
//! The spares are the reserve. Sends are refused as soon as they cannot be restocked, which leaves
//! them to acknowledgements, checkpoints and compaction, so that a full disk can still be drained.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::disk::{Disk, DiskFile};
use crate::error::Result;

const LEAST_RESERVE: usize = 2;

pub(crate) fn segment_name(segment: u64) -> String {
    format!("{segment:012}.log")
}

fn spare_name(spare: u64) -> String {
    format!("{spare}.spare")
}

pub(crate) struct Segments {
    disk: Arc<dyn Disk>,
    segment_bytes: u32,
    pub numbers: BTreeSet<u64>,
    spares: BTreeSet<u64>,
    reserve: usize,
}

impl Segments {
    /// Looks at the directory without changing it.
    pub fn list(disk: Arc<dyn Disk>, segment_bytes: u32) -> Result<Self> {
        let names = disk.list()?;
        let numbered = |suffix, name_of: fn(u64) -> String| {
            let number =
                |name: &String| name.strip_suffix(suffix)?.parse().ok().filter(|&n| name_of(n) == *name);
            names.iter().filter_map(number).collect()
        };
        let (numbers, spares) = (numbered(".log", segment_name), numbered(".spare", spare_name));
        Ok(Self { disk, segment_bytes, numbers, spares, reserve: LEAST_RESERVE })
    }

    /// Removes segments that were begun but never reached, and spares that are not whole.
    pub fn discard_beyond(&mut self, tail: u64) -> Result<()> {
        for segment in self.numbers.split_off(&(tail + 1)) {
            self.disk.remove(&segment_name(segment))?;
        }
        for spare in self.spares.clone() {
            if self.disk.open(&spare_name(spare))?.size()? != u64::from(self.segment_bytes) {
                self.disk.remove(&spare_name(spare))?;
                self.spares.remove(&spare);
            }
        }
        self.disk.sync()
    }

    fn free_spare_number(&self) -> u64 {
        (1..).find(|spare| !self.spares.contains(spare)).expect("there are few spares")
    }

    fn make_spare(&mut self) -> Result<()> {
        let spare = self.free_spare_number();
        let file = self.disk.create(&spare_name(spare))?;
        if let Err(error) = file.allocate(self.segment_bytes.into()) {
            self.disk.remove(&spare_name(spare))?;
            return Err(error);
        }
        file.sync()?;
        self.spares.insert(spare);
        Ok(())
    }

    /// Makes up the reserve, and says whether the disk had room for it.
    pub fn restock(&mut self, least_bytes: u64, extra_bytes: u64) -> Result<bool> {
        let needed = LEAST_RESERVE + (extra_bytes / self.segment_bytes()) as usize;
        self.reserve = needed.max(least_bytes.div_ceil(self.segment_bytes()) as usize);
        while self.spares.len() < self.reserve {
            match self.make_spare() {
                Err(error) if error.is_disk_full() => return Ok(false),
                made => made?,
            }
        }
        Ok(true)
    }

    pub fn segment_bytes(&self) -> u64 {
        self.segment_bytes.into()
    }

    pub fn spare_bytes(&self) -> u64 {
        self.spares.len() as u64 * self.segment_bytes()
    }

    /// Turns a spare into the given segment, durably.
    pub fn begin(&mut self, segment: u64) -> Result<Box<dyn DiskFile>> {
        if self.spares.is_empty() {
            self.make_spare()?;
        }
        let spare = self.spares.pop_first().expect("one was just made");
        self.disk.rename(&spare_name(spare), &segment_name(segment))?;
        self.disk.sync()?;
        self.numbers.insert(segment);
        self.disk.open(&segment_name(segment))
    }

    /// Gives up a segment that no synced checkpoint needs. If a crash undoes this, it is done again.
    pub fn retire(&mut self, segment: u64) -> Result<()> {
        let name = segment_name(segment);
        self.numbers.remove(&segment);
        // One more than the reserve is kept, so that steady traffic reuses files. That makes syncs
        // cheaper: they have no block allocation to record.
        if self.spares.len() > self.reserve || self.disk.open(&name)?.size()? != u64::from(self.segment_bytes)
        {
            return self.disk.remove(&name);
        }
        let spare = self.free_spare_number();
        self.spares.insert(spare);
        self.disk.rename(&name, &spare_name(spare))
    }
}
