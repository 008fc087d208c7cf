//! What the journal holds: every queue's entries and the keyed records, as of the last write.

use std::collections::BTreeMap;
use std::sync::Arc;

use apus_kernel::services::{Placement, Position, QueueId, StoredQueue};
use bytes::Bytes;

use crate::disk::Disk;
use crate::error::Result;
use crate::log::Log;
use crate::records::{Checkpoint, Enqueue, Group, Keyed, OperationKind, Remove, placement, shelves_of};
use crate::resident::Resident;
use crate::runs::Run;
use crate::shelf::{Page, Shelf};

pub(crate) struct Index {
    pub position: u64,
    pub shelves: BTreeMap<u64, Shelf>,
    pub records: BTreeMap<String, Bytes>,
    page_entries: usize,
    /// Entries in memory.
    pub resident: usize,
    /// Body bytes let go since the last checkpoint, which is what can give their space back.
    pub released_bytes: u64,
}

impl Index {
    pub fn from_checkpoint(checkpoint: Checkpoint, page_entries: usize) -> Self {
        let mut shelves = BTreeMap::<u64, Shelf>::new();
        for page in checkpoint.pages {
            shelves.entry(page.shelf).or_default().0.insert(page.first, Page::Saved(Box::new(page)));
        }
        let records = checkpoint.records.into_iter().map(|record| (record.key, record.value)).collect();
        Self { position: checkpoint.position, shelves, records, page_entries, resident: 0, released_bytes: 0 }
    }

    /// Writes the pages that have changed, and describes the whole.
    pub fn save(&mut self, log: &mut Log) -> Result<Checkpoint> {
        self.shelves.retain(|_, shelf| !shelf.0.is_empty());
        let mut pages = Vec::new();
        for (&id, shelf) in &mut self.shelves {
            for (&first, page) in &mut shelf.0 {
                pages.push(page.save(id, first, log)?);
            }
        }
        // Readers follow the saved pages as soon as the index is unlocked.
        log.flush()?;
        (self.resident, self.released_bytes) = (0, 0);
        let records =
            self.records.iter().map(|(key, value)| Keyed { key: key.clone(), value: value.clone() });
        Ok(Checkpoint { position: self.position, pages, records: records.collect() })
    }

    pub fn apply(&mut self, group: Group, disk: &dyn Disk) -> Result<()> {
        let mut operations = group.operations.into_iter().filter_map(|operation| operation.kind);
        operations.try_for_each(|operation| self.perform(operation, disk))?;
        self.position = group.position;
        Ok(())
    }

    pub fn perform(&mut self, operation: OperationKind, disk: &dyn Disk) -> Result<()> {
        match operation {
            OperationKind::Enqueue(Enqueue { entry, shelves }) => match shelves[..] {
                [shelf] => self.enqueue_run(Run::stored_as(entry), shelf, disk)?,
                _ => self.enqueue(Arc::new(entry.into()), &shelves, disk)?,
            },
            OperationKind::Remove(Remove { shelf, numbers }) => {
                let Some(shelf) = self.shelves.get_mut(&shelf) else { return Ok(()) };
                self.released_bytes += shelf.remove(&numbers, disk, &mut self.resident)?;
            }
            OperationKind::SetDeliveryCount(set) => {
                let Some(shelf) = self.shelves.get_mut(&set.shelf) else { return Ok(()) };
                if let Some(entry) = shelf.get_mut(set.number, disk, &mut self.resident)? {
                    (entry.envelope.delivery_count, entry.failures) = (set.count, set.failures);
                }
            }
            OperationKind::Clear(queue) => {
                let shelves: Vec<u64> =
                    self.shelves.range(shelves_of(QueueId(queue))).map(|(&id, _)| id).collect();
                for shelf in shelves {
                    self.clear(shelf);
                }
            }
            OperationKind::Put(Keyed { key, value }) => drop(self.records.insert(key, value)),
            OperationKind::Delete(key) => drop(self.records.remove(&key)),
        }
        Ok(())
    }

    pub fn enqueue(&mut self, entry: Arc<Resident>, shelves: &[u64], disk: &dyn Disk) -> Result<()> {
        for (&shelf, entry) in shelves.iter().zip(std::iter::repeat_n(entry, shelves.len())) {
            self.shelves.entry(shelf).or_default().push(
                entry,
                self.page_entries,
                disk,
                &mut self.resident,
            )?;
        }
        Ok(())
    }

    pub fn enqueue_run(&mut self, run: Run, shelf: u64, disk: &dyn Disk) -> Result<()> {
        self.shelves.entry(shelf).or_default().push_run(run, self.page_entries, disk, &mut self.resident)
    }

    /// Returns how many messages the shelf held.
    fn clear(&mut self, shelf: u64) -> u64 {
        let pages = self.shelves.remove(&shelf).unwrap_or_default().0;
        self.released_bytes += pages.values().map(Page::bytes).sum::<u64>();
        pages.values().map(Page::messages).sum()
    }

    /// Drops the messages that were on disk only to spare memory, and returns how many.
    pub fn discard_transient(&mut self) -> u64 {
        let transient: Vec<u64> = self.shelves.keys().copied().filter(|&id| !placement(id).durable).collect();
        transient.into_iter().map(|shelf| self.clear(shelf)).sum()
    }

    /// Every page, with its shelf and first number.
    pub fn pages(&self) -> impl Iterator<Item = ((u64, u64), &Page)> {
        self.shelves
            .iter()
            .flat_map(|(&id, shelf)| shelf.0.iter().map(move |(&first, page)| ((id, first), page)))
    }

    pub fn earliest_expiry(&self, queue: QueueId) -> Option<u64> {
        let pages = self.shelves.range(shelves_of(queue)).flat_map(|(_, shelf)| shelf.0.values());
        pages.filter_map(Page::earliest_expiry).min()
    }

    pub fn queues(&self) -> Vec<StoredQueue> {
        let mut queues = BTreeMap::new();
        for (&shelf, pages) in &self.shelves {
            for (&first, page) in &pages.0 {
                let Placement { queue: id, priority, .. } = placement(shelf);
                let (first, last) = (Position(first), Position(page.last()));
                let empty = StoredQueue { id, priority, messages: 0, bytes: 0, numbers: first..=last };
                let queue = queues.entry((id, priority)).or_insert(empty);
                queue.messages += page.messages();
                queue.bytes += page.bytes();
                queue.numbers = first.min(*queue.numbers.start())..=last.max(*queue.numbers.end());
            }
        }
        queues.into_values().collect()
    }
}
