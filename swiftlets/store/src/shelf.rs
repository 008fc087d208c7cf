//! A queue's entries in order, cut into pages. A page is in memory only between a change to it and
//! the next checkpoint, so memory follows the traffic and not the backlog.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use prost::Message;

use crate::blobs::BlobReader;
use crate::disk::Disk;
use crate::error::Result;
use crate::log::Log;
use crate::records::{Entry, Extent, PageEntries, SavedPage, Usage};
use crate::resident::Resident;

/// Never empty.
pub(crate) enum Page {
    /// Only the shelves that hold a message share its entry, so the last of them knows that it is.
    Changed(VecDeque<Arc<Resident>>),
    Saved(Box<SavedPage>),
}

/// A page as it was, for reading it outside the index's lock.
pub(crate) enum PageCopy {
    Entries(Vec<Entry>),
    Saved(SavedPage),
}

fn unshared(entries: &VecDeque<Arc<Resident>>) -> Vec<Entry> {
    entries.iter().map(|entry| Entry::from(&**entry)).collect()
}

impl Page {
    pub fn of(entries: Vec<Entry>) -> Self {
        Page::Changed(entries.into_iter().map(|entry| Arc::new(entry.into())).collect())
    }

    pub fn copy(&self) -> PageCopy {
        match self {
            Page::Changed(entries) => PageCopy::Entries(unshared(entries)),
            Page::Saved(saved) => PageCopy::Saved(SavedPage::clone(saved)),
        }
    }

    pub fn messages(&self) -> u64 {
        match self {
            Page::Changed(entries) => entries.len() as u64,
            Page::Saved(saved) => saved.messages,
        }
    }

    pub fn bytes(&self) -> u64 {
        match self {
            Page::Changed(entries) => entries.iter().map(|entry| entry.size()).sum(),
            Page::Saved(saved) => saved.body_bytes(),
        }
    }

    pub fn last(&self) -> u64 {
        match self {
            Page::Changed(entries) => entries.back().expect("pages are never empty").number,
            Page::Saved(saved) => saved.last,
        }
    }

    /// What keeps segments alive on its behalf, its own blob included.
    pub fn usage(&self) -> Vec<Usage> {
        match self {
            Page::Changed(entries) => usage_of(entries.iter().flat_map(|entry| &entry.body)),
            Page::Saved(saved) => [usage_of(saved.entries.iter()), saved.bodies.clone()].concat(),
        }
    }

    pub fn earliest_expiry(&self) -> Option<u64> {
        match self {
            Page::Changed(entries) => {
                entries.iter().filter_map(|entry| Some(entry.envelope.expires_at?.0)).min()
            }
            Page::Saved(saved) => saved.earliest_expiry,
        }
    }

    /// That of its first entry.
    pub fn enqueued_at(&self) -> u64 {
        match self {
            Page::Changed(entries) => entries.front().expect("pages are never empty").enqueued_at,
            Page::Saved(saved) => saved.enqueued_at,
        }
    }

    /// The entries, to be changed. `resident` grows by as many as had to be read.
    pub fn open(&mut self, disk: &dyn Disk, resident: &mut usize) -> Result<&mut VecDeque<Arc<Resident>>> {
        if let Page::Saved(saved) = self {
            let entries = BlobReader::new(disk).page(saved)?;
            *resident += entries.len();
            *self = Page::of(entries);
        }
        match self {
            Page::Changed(entries) => Ok(entries),
            Page::Saved(_) => unreachable!("it was just read"),
        }
    }

    /// Writes the page if it has changed, which frees its memory.
    pub fn save(&mut self, shelf: u64, first: u64, log: &mut Log) -> Result<SavedPage> {
        let (last, messages, earliest_expiry) = (self.last(), self.messages(), self.earliest_expiry());
        let page = match self {
            Page::Saved(saved) => return Ok(SavedPage::clone(saved)),
            Page::Changed(entries) => PageEntries { entries: unshared(entries) },
        };
        let (bodies, enqueued_at) = (self.usage(), self.enqueued_at());
        let entries = log.append_blob(&page.encode_to_vec())?.into_vec();
        let saved = SavedPage { shelf, first, last, messages, entries, bodies, earliest_expiry, enqueued_at };
        *self = Page::Saved(Box::new(saved.clone()));
        Ok(saved)
    }
}

/// Pages by the number with which they began.
#[derive(Default)]
pub(crate) struct Shelf(pub BTreeMap<u64, Page>);

impl Shelf {
    pub fn push(
        &mut self,
        entry: Arc<Resident>,
        page_entries: usize,
        disk: &dyn Disk,
        resident: &mut usize,
    ) -> Result<()> {
        if self.0.values().next_back().is_some_and(|page| page.last() == entry.number) {
            // Its commit names this shelf twice.
            return Ok(());
        }
        let has_room = |page: &&mut Page| match page {
            Page::Changed(entries) => entries.len() < page_entries,
            // Reading a page back to add to it pays only if it would otherwise stay tiny.
            Page::Saved(saved) => (saved.messages as usize) < page_entries / 8,
        };
        *resident += 1;
        match self.0.values_mut().next_back().filter(has_room) {
            Some(page) => page.open(disk, resident)?.push_back(entry),
            None => drop(self.0.insert(entry.number, Page::Changed([entry].into()))),
        }
        Ok(())
    }

    pub fn get_mut(
        &mut self,
        number: u64,
        disk: &dyn Disk,
        resident: &mut usize,
    ) -> Result<Option<&mut Resident>> {
        let Some((_, page)) = self.0.range_mut(..=number).next_back() else { return Ok(None) };
        let entries = page.open(disk, resident)?;
        Ok(index_of(entries, number).map(|index| Arc::make_mut(&mut entries[index])))
    }

    /// Returns the size of the bodies that no other shelf holds.
    pub fn remove(&mut self, mut numbers: &[u64], disk: &dyn Disk, resident: &mut usize) -> Result<u64> {
        let mut released_bytes = 0;
        while let Some((number, later)) = numbers.split_first() {
            let found = self.0.range_mut(..=number).next_back();
            let Some((&first, page)) = found else {
                numbers = later;
                continue;
            };
            let within = first..=page.last();
            let here;
            (here, numbers) = numbers.split_at(1 + later.iter().take_while(|it| within.contains(it)).count());
            let entries = page.open(disk, resident)?;
            for entry in here.iter().filter_map(|&number| entries.remove(index_of(entries, number)?)) {
                *resident -= 1;
                released_bytes += if Arc::strong_count(&entry) == 1 { entry.size() } else { 0 };
            }
            if entries.is_empty() {
                self.0.remove(&first);
            }
        }
        Ok(released_bytes)
    }

    /// The first page that may hold `number` or a higher one.
    pub fn page_from(&self, number: u64) -> Option<&Page> {
        let around = self.0.range(..=number).next_back().filter(|(_, page)| page.last() >= number);
        around.or_else(|| self.0.range(number + 1..).next()).map(|(_, page)| page)
    }
}

fn usage_of<'a>(extents: impl Iterator<Item = &'a Extent>) -> Vec<Usage> {
    let mut bytes = BTreeMap::new();
    extents.for_each(|extent| *bytes.entry(extent.segment).or_default() += u64::from(extent.length));
    bytes.into_iter().map(|(segment, bytes)| Usage { segment, bytes }).collect()
}

fn index_of(entries: &VecDeque<Arc<Resident>>, number: u64) -> Option<usize> {
    if entries.front()?.number == number {
        return Some(0);
    }
    entries.binary_search_by_key(&number, |entry| entry.number).ok()
}
