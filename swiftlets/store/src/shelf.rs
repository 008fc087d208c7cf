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
use crate::runs::{Run, Runs, unfolded};

/// Never empty.
pub(crate) enum Page {
    /// Written or read back, and changed only by messages that joined at its end or left at its start.
    Folded(Box<Runs>),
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
            Page::Folded(runs) => PageCopy::Entries(unfolded(runs.iter())),
            Page::Changed(entries) => PageCopy::Entries(unshared(entries)),
            Page::Saved(saved) => PageCopy::Saved(SavedPage::clone(saved)),
        }
    }

    pub fn messages(&self) -> u64 {
        match self {
            Page::Folded(runs) => runs.messages() as u64,
            Page::Changed(entries) => entries.len() as u64,
            Page::Saved(saved) => saved.messages,
        }
    }

    pub fn bytes(&self) -> u64 {
        match self {
            Page::Folded(runs) => runs.iter().flat_map(Run::stretches).map(|it| u64::from(it.length)).sum(),
            Page::Changed(entries) => entries.iter().map(|entry| entry.size()).sum(),
            Page::Saved(saved) => saved.body_bytes(),
        }
    }

    pub fn last(&self) -> u64 {
        match self {
            Page::Folded(runs) => runs.iter().next_back().expect("pages are never empty").last(),
            Page::Changed(entries) => entries.back().expect("pages are never empty").number,
            Page::Saved(saved) => saved.last,
        }
    }

    /// What keeps segments alive on its behalf, its own blob included.
    pub fn usage(&self) -> Vec<Usage> {
        match self {
            Page::Folded(runs) => usage_of(runs.iter().flat_map(Run::stretches)),
            Page::Changed(entries) => usage_of(entries.iter().flat_map(|entry| &entry.body).copied()),
            Page::Saved(saved) => [usage_of(saved.entries.iter().copied()), saved.bodies.clone()].concat(),
        }
    }

    pub fn earliest_expiry(&self) -> Option<u64> {
        match self {
            Page::Folded(runs) => runs.iter().filter_map(|run| Some(run.first.envelope.expires_at?.0)).min(),
            Page::Changed(entries) => {
                entries.iter().filter_map(|entry| Some(entry.envelope.expires_at?.0)).min()
            }
            Page::Saved(saved) => saved.earliest_expiry,
        }
    }

    /// That of its first entry.
    pub fn enqueued_at(&self) -> u64 {
        match self {
            Page::Folded(runs) => runs.iter().next().expect("pages are never empty").first.enqueued_at,
            Page::Changed(entries) => entries.front().expect("pages are never empty").enqueued_at,
            Page::Saved(saved) => saved.enqueued_at,
        }
    }

    /// `resident` grows by as many entries as had to be read.
    fn load(&mut self, disk: &dyn Disk, resident: &mut usize) -> Result<()> {
        if let Page::Saved(saved) = self {
            *self = Page::Folded(Runs::of(BlobReader::new(disk).runs(saved)?));
            *resident += self.messages() as usize;
        }
        Ok(())
    }

    /// The entries, to be changed one by one.
    pub fn open(&mut self, disk: &dyn Disk, resident: &mut usize) -> Result<&mut VecDeque<Arc<Resident>>> {
        self.load(disk, resident)?;
        if let Page::Folded(runs) = self {
            *self = Page::Changed(runs.iter().flat_map(Run::entries).map(Arc::new).collect());
        }
        let Page::Changed(entries) = self else { unreachable!("it was just opened") };
        Ok(entries)
    }

    /// Writes the page if it has changed, which frees its memory.
    pub fn save(&mut self, shelf: u64, first: u64, log: &mut Log) -> Result<SavedPage> {
        let (last, messages, earliest_expiry) = (self.last(), self.messages(), self.earliest_expiry());
        let page = match self {
            Page::Folded(runs) => PageEntries { entries: runs.iter().map(Run::to_stored).collect() },
            Page::Changed(entries) => PageEntries { entries: unshared(entries) },
            Page::Saved(saved) => return Ok(SavedPage::clone(saved)),
        };
        let (bodies, enqueued_at) = (self.usage(), self.enqueued_at());
        let entries = log.append_blob(&page.encode_to_vec())?.into_vec();
        let saved = SavedPage { shelf, first, last, messages, entries, bodies, earliest_expiry, enqueued_at };
        *self = Page::Saved(Box::new(saved.clone()));
        Ok(saved)
    }

    fn has_room(&self, page_entries: usize) -> bool {
        // Reading a page back to add to it pays only if it would otherwise stay tiny.
        let limit = if matches!(self, Page::Saved(_)) { page_entries / 8 } else { page_entries };
        (self.messages() as usize) < limit
    }

    /// Returns the size of the bodies that no other shelf holds. The page may be left empty.
    fn remove(&mut self, numbers: &[u64], disk: &dyn Disk, resident: &mut usize) -> Result<u64> {
        self.load(disk, resident)?;
        let (in_order, mut released_bytes) = match self {
            Page::Folded(runs) => runs.remove_in_order(numbers),
            _ => (0, 0),
        };
        *resident -= in_order;
        if in_order < numbers.len() {
            let entries = self.open(disk, resident)?;
            for entry in numbers[in_order..].iter().filter_map(|&it| entries.remove(index_of(entries, it)?)) {
                *resident -= 1;
                released_bytes += if Arc::strong_count(&entry) == 1 { entry.size() } else { 0 };
            }
        }
        Ok(released_bytes)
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
        *resident += 1;
        match self.0.values_mut().next_back().filter(|page| page.has_room(page_entries)) {
            Some(page) => page.open(disk, resident)?.push_back(entry),
            None => drop(self.0.insert(entry.number, Page::Changed([entry].into()))),
        }
        Ok(())
    }

    /// Does what `push` would for each message.
    pub fn push_run(
        &mut self,
        run: Run,
        page_entries: usize,
        disk: &dyn Disk,
        resident: &mut usize,
    ) -> Result<()> {
        *resident += run.messages();
        let mut rest = Some(run);
        while let Some(mut run) = rest {
            let mut last = self.0.values_mut().next_back().filter(|page| page.has_room(page_entries));
            rest = run.split_off(page_entries - last.as_ref().map_or(0, |page| page.messages() as usize));
            last.as_mut().map(|page| page.load(disk, resident)).transpose()?;
            match last {
                Some(Page::Folded(runs)) => runs.push(run),
                Some(page) => page.open(disk, resident)?.extend(run.entries().map(Arc::new)),
                None => drop(self.0.insert(run.first.number, Page::Folded(Runs::of(vec![run])))),
            }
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
            released_bytes += page.remove(here, disk, resident)?;
            if page.messages() == 0 {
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

fn usage_of(extents: impl Iterator<Item = Extent>) -> Vec<Usage> {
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
