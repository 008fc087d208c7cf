//! Pages a queue's messages back in. The index is locked only to copy a page, never across a read.

use std::collections::VecDeque;

use apus_kernel::services::{Placement, Position, Read, ReadError, StoredMessage};
use apus_message::Message;
use parking_lot::Mutex;

use crate::blobs::BlobReader;
use crate::disk::Disk;
use crate::error::Result;
use crate::index::Index;
use crate::records::{Entry, shelf_id};
use crate::shelf::PageCopy;

/// What a message costs in memory beside its body, so that tiny ones are bounded too.
const OVERHEAD_BYTES: u64 = 128;

/// Walks one shelf.
struct Cursor {
    placement: Placement,
    /// The numbers that are neither passed nor in `entries`.
    from: u64,
    through: u64,
    expired_by: Option<u64>,
    entries: VecDeque<Entry>,
}

impl Cursor {
    fn peek(&mut self, index: &Mutex<Index>, blobs: &mut BlobReader<'_>) -> Result<Option<u64>> {
        while self.entries.is_empty() && self.from <= self.through {
            let shelf = shelf_id(self.placement);
            let found = index
                .lock()
                .shelves
                .get(&shelf)
                .and_then(|shelf| shelf.page_from(self.from).map(|page| (page.last(), page.copy())));
            let (last, page) = found.unzip();
            let wanted = self.from..=self.through;
            self.from = last.unwrap_or(self.through) + 1;
            let is_due = |expiry: Option<u64>| {
                self.expired_by.is_none_or(|now| expiry.is_some_and(|expiry| expiry <= now))
            };
            self.entries = match page {
                Some(PageCopy::Saved(saved)) if !is_due(saved.earliest_expiry) => continue,
                Some(PageCopy::Entries(entries)) => entries.into(),
                Some(PageCopy::Saved(saved)) => blobs.page(&saved)?.into(),
                None => break,
            };
            self.entries.retain(|entry| wanted.contains(&entry.number) && is_due(entry.expires_at));
        }
        Ok(self.entries.front().map(|entry| entry.number))
    }
}

pub(crate) fn read(
    disk: &dyn Disk,
    index: &Mutex<Index>,
    read: &Read,
    synced: Position,
) -> Result<Vec<StoredMessage>> {
    let &Read { queue, priority, ref numbers, max_bytes, expired_by } = read;
    // Fixing the end keeps a commit that lands meanwhile from showing in one shelf and not the other.
    let (from, through) = (numbers.start().0, numbers.end().0.min(synced.0));
    let mut cursors = [true, false].map(|durable| Cursor {
        placement: Placement { queue, priority, durable },
        expired_by: expired_by.map(|now| now.0),
        from,
        through,
        entries: VecDeque::new(),
    });
    let mut blobs = BlobReader::new(disk);
    let (mut chosen, mut bytes) = (Vec::new(), 0);
    while chosen.is_empty() || bytes < max_bytes {
        let next = match (cursors[0].peek(index, &mut blobs)?, cursors[1].peek(index, &mut blobs)?) {
            (None, None) => break,
            (Some(durable), Some(transient)) => &mut cursors[usize::from(transient < durable)],
            (durable, _) => &mut cursors[usize::from(durable.is_none())],
        };
        let entry = next.entries.pop_front().expect("it was just peeked at");
        bytes += entry.size() + OVERHEAD_BYTES;
        chosen.push((entry, next.placement.durable));
    }

    let read = |(at, (entry, durable)): (usize, &(Entry, bool))| {
        let upcoming = chosen[at + 1..].iter().flat_map(|(entry, _)| &entry.body);
        let message = match blobs.blob(&entry.body, upcoming) {
            Ok(sections) => Ok(Message { envelope: entry.envelope(), sections: sections.into() }),
            Err(error) if error.is_damage() => Err(ReadError(error.to_string())),
            Err(error) => return Err(error),
        };
        Ok(StoredMessage {
            number: Position(entry.number),
            durable: *durable,
            size: entry.size(),
            failures: entry.failures,
            message,
        })
    };
    chosen.iter().enumerate().map(read).collect()
}
