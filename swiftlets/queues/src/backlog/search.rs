//! Goes through what a queue held when the search began, a read at a time.

use std::sync::Arc;

use apus_kernel::services::{Position, Refusal, Selection, StoreError, StoredMessage};
use tokio::sync::MutexGuard;

use crate::chores;
use crate::queue::Queue;
use crate::state::{Claim, Found, PRIORITIES};

pub(super) struct Search {
    queue: Arc<Queue>,
    selection: Arc<Selection>,
    /// The priorities that are left, each with its last number. The highest is at the end.
    levels: Vec<(u8, Position)>,
    /// Where it goes on in that one.
    next: Position,
}

/// Keeps the pager and other searches from reading.
struct Turn<'a> {
    queue: &'a Arc<Queue>,
    _reading: MutexGuard<'a, ()>,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.queue.update(|state, _| state.end_search());
    }
}

impl Search {
    pub fn new(queue: Arc<Queue>, selection: &Selection) -> Self {
        let levels = {
            let state = &queue.locked.lock().state;
            (0..PRIORITIES as u8).map(|priority| (priority, state.last_number(priority))).collect()
        };
        Self { queue, selection: Arc::new(selection.clone()), levels, next: Position(1) }
    }

    /// The next read's part of the selection, which may be empty. `None` at the end.
    pub async fn next_page(&mut self) -> Result<Option<Vec<Found>>, Refusal> {
        let Some((priority, from, last)) = self.next_stretch() else { return Ok(None) };
        let (queue, selection) = (self.queue.clone(), self.selection.clone());
        let sift = move |stored: Vec<StoredMessage>| {
            let through = stored.last().map_or(last, |last| last.number);
            let unstored: Vec<_> = queue.locked.lock().state.unstored(priority, from..=through).collect();
            let unstored =
                unstored.into_iter().map(|(number, message)| Found::unstored(priority, number, message));
            let stored = stored.into_iter().map(|stored| Found::stored(priority, stored));
            let Selection { selector, numbers, .. } = &*selection;
            let is_selected = |found: &Found| {
                let matches = match &found.message {
                    Some(message) => selector.iter().all(|selector| selector.matches(message)),
                    None => selector.is_none(),
                };
                matches && (numbers.is_empty() || numbers.contains(&found.number))
            };
            let mut found: Vec<_> = stored.chain(unstored).filter(is_selected).collect();
            found.sort_by_key(|found| found.number);
            (through, found)
        };
        let read = chores::read(&self.queue, self.queue.store.written(), (priority, from..=last), None, sift);
        let (through, found) = read.await.ok_or(StoreError::Closed)?;
        self.next = Position(through.0 + 1);
        Ok(Some(found))
    }

    /// Like `next_page`, but with up to `limit` claimed, and the count of those that could not be.
    pub async fn next_claims(&mut self, limit: u64) -> Result<Option<(Vec<Claim>, u64)>, Refusal> {
        let queue = self.queue.clone();
        let _turn = Turn { _reading: queue.reading.lock().await, queue: &queue };
        queue.locked.lock().state.begin_search();
        let found = self.next_page().await?;
        let limit = limit.try_into().unwrap_or(usize::MAX);
        Ok(found.map(|found| queue.update(|state, _| state.claim(found, limit)).0))
    }

    fn next_stretch(&mut self) -> Option<(u8, Position, Position)> {
        loop {
            let (&(priority, last), numbers) = (self.levels.last()?, &self.selection.numbers);
            let from = if numbers.is_empty() { Some(&self.next) } else { numbers.range(self.next..).next() };
            if let Some(&from) = from.filter(|from| **from <= last) {
                return Some((priority, from, numbers.last().map_or(last, |&highest| highest.min(last))));
            }
            self.levels.pop();
            self.next = Position(1);
        }
    }
}
