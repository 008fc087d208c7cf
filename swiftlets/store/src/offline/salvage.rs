//! Writes what is whole as a new journal. Messages keep their numbers, by which other routers know them.

use std::collections::HashMap;
use std::collections::hash_map::Entry::{Occupied, Vacant};
use std::sync::Arc;

use apus_kernel::BoxError;

use super::{Examination, NewDataDir, pages};
use crate::blobs::BlobReader;
use crate::disk::{Directory, Disk};
use crate::error::Result;
use crate::frame::Location;
use crate::identity;
use crate::log::Log;
use crate::records::{Checkpoint, Keyed, Record, placement};
use crate::segments::Segments;
use crate::settings::{Geometry, StoreSettings};
use crate::shelf::Page;

impl Examination {
    pub fn salvage(&self, target: NewDataDir) -> std::result::Result<(), BoxError> {
        let (directory, lock) = Directory::lock(target.unfinished())?;
        self.copy_to(Arc::new(directory), (&StoreSettings::default()).into())?;
        drop(lock);
        target.finish()
    }

    pub(crate) fn copy_to(&self, disk: Arc<dyn Disk>, geometry: Geometry) -> Result<()> {
        let mut segments = Segments::list(disk.clone(), geometry.segment_bytes)?;
        let (file, salt) = (segments.begin(1)?, identity::Salt::random());
        let mut log = Log::resume(segments, geometry, salt, file, Location { segment: 1, offset: 0 })?;

        // By old segment and offset, so that a body in several queues stays one body.
        let mut copies = HashMap::new();
        let (mut blobs, mut saved) = (BlobReader::new(&*self.disk), Vec::new());
        let is_kept = |shelf| self.queues.contains_key(&placement(shelf).queue);
        for ((shelf, first), page) in self.index.pages().filter(|((shelf, _), _)| is_kept(*shelf)) {
            let (entries, mut whole) = (pages::entries(page, &mut blobs)?, Vec::new());
            for (place, entry) in entries.iter().enumerate() {
                if pages::fault_in(entry, &entries[place + 1..], &mut blobs)?.is_some() {
                    continue;
                }
                let mut entry = entry.clone();
                for extent in &mut entry.body {
                    *extent = match copies.entry((extent.segment, extent.offset)) {
                        Occupied(copy) => *copy.get(),
                        Vacant(place) => {
                            *place.insert(log.append_extent(blobs.unchecked(extent, [].iter())?, extent.crc)?)
                        }
                    };
                }
                whole.push(entry);
            }
            if !whole.is_empty() {
                saved.push(Page::of(whole).save(shelf, first, &mut log)?);
            }
        }
        let records =
            self.records.iter().map(|(key, value)| Keyed { key: key.clone(), value: value.clone() });
        let checkpoint =
            Checkpoint { position: self.index.position, pages: saved, records: records.collect() };
        log.append_record(&Record::Checkpoint(checkpoint))?;
        log.seal()?;
        log.sync()?;
        // Last, since no router starts from segments without it.
        identity::write(&*disk, identity::FILE, &self.router, salt)
    }
}
