//! Recognises a client's resend by its message id and destination. No I/O.
//!
//! The window is shared by all destinations, and the one that has the most of it gives way first. So a
//! flood on one queue cannot flush out what a quiet one remembers. What is remembered of persistent
//! messages goes into the commit that accepts them.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use apus_kernel::BoxError;
use apus_kernel::services::{Change, Commit};
use bytes::{Buf, Bytes};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

pub(crate) const RECORDS: &str = "queues/seen/";
/// A record is rewritten until it holds this many, so that single sends do not make a record each.
/// It never holds more, since ids are forgotten a record at a time.
const CHUNK: usize = 32;

/// Stored, so its hash function never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct DestinationHash(u64);

impl DestinationHash {
    pub fn of(address: &str) -> Self {
        Self(xxh3_64(address.as_bytes()))
    }

    pub fn fingerprint(self, message_id: &[u8]) -> u128 {
        xxh3_128_with_seed(message_id, self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct History {
    pub destination: DestinationHash,
    pub stored: bool,
}

impl History {
    fn key(self, chunk: u64) -> String {
        format!("{RECORDS}{chunk:016x}/{:x}", self.destination.0)
    }
}

#[derive(Default)]
struct Chunks {
    chunks: VecDeque<(u64, Vec<u128>)>,
    length: usize,
}

#[derive(Default)]
pub(crate) struct Duplicates {
    pub capacity: usize,
    seen: HashSet<u128>,
    histories: HashMap<History, Chunks>,
    longest: BTreeSet<(usize, History)>,
    last_chunk: u64,
}

impl Duplicates {
    /// `records` are in key order, and so oldest first.
    pub fn recover(capacity: u32, records: Vec<(String, Bytes)>) -> Result<Self, BoxError> {
        let mut window = Self { capacity: capacity as usize, ..Self::default() };
        for (key, mut value) in records {
            let (chunk, destination) =
                key.split_once('/').ok_or("a record of message ids has no destination")?;
            let history =
                History { destination: DestinationHash(u64::from_str_radix(destination, 16)?), stored: true };
            let fingerprints: Vec<u128> = std::iter::from_fn(|| value.try_get_u128_le().ok()).collect();
            let chunk = u64::from_str_radix(chunk, 16)?;
            window.last_chunk = chunk;
            window.seen.extend(&fingerprints);
            window.change(history, |chunks| {
                chunks.length += fingerprints.len();
                chunks.chunks.push_back((chunk, fingerprints));
            });
        }
        Ok(window)
    }

    /// Says whether it is new. If so, it must next be passed to `remember` or `retract`.
    pub fn claim(&mut self, fingerprint: u128) -> bool {
        self.seen.insert(fingerprint)
    }

    pub fn retract(&mut self, fingerprint: u128) {
        self.seen.remove(&fingerprint);
    }

    pub fn remember(
        &mut self,
        history: History,
        mut fingerprints: impl ExactSizeIterator<Item = u128>,
        commit: &mut Commit,
    ) {
        while fingerprints.len() > 0 {
            self.last_chunk += 1;
            let fresh = self.last_chunk;
            self.change(history, |Chunks { chunks, length }| {
                if chunks.back().is_none_or(|(_, open)| open.len() >= CHUNK) {
                    chunks.push_back((fresh, Vec::new()));
                }
                let (chunk, open) = chunks.back_mut().expect("there is one now");
                let fitting = fingerprints.by_ref().take(CHUNK - open.len());
                *length += fitting.len();
                open.extend(fitting);
                let value = || open.iter().flat_map(|fingerprint| fingerprint.to_le_bytes()).collect();
                commit
                    .extend(history.stored.then(|| Change::Put { key: history.key(*chunk), value: value() }));
            });
        }
    }

    /// Forgets the oldest of the longest histories until the window has its size again.
    pub fn trim(&mut self, commit: &mut Commit) {
        while let Some(&(_, history)) = self.longest.last().filter(|_| self.seen.len() > self.capacity) {
            let (chunk, fingerprints) = self.change(history, |chunks| {
                let oldest = chunks.chunks.pop_front().expect("histories are never empty");
                chunks.length -= oldest.1.len();
                oldest
            });
            fingerprints.into_iter().for_each(|fingerprint| self.retract(fingerprint));
            commit.extend(history.stored.then(|| Change::Delete { key: history.key(chunk) }));
        }
    }

    fn change<R>(&mut self, history: History, change: impl FnOnce(&mut Chunks) -> R) -> R {
        let chunks = self.histories.entry(history).or_default();
        self.longest.remove(&(chunks.length, history));
        let result = change(chunks);
        if chunks.chunks.is_empty() {
            self.histories.remove(&history);
        } else {
            self.longest.insert((chunks.length, history));
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    type Records = BTreeMap<String, Bytes>;

    fn send(window: &mut Duplicates, records: &mut Records, queue: &str, id: u32) -> bool {
        let destination = DestinationHash::of(queue);
        let (fingerprint, mut commit) = (destination.fingerprint(&id.to_be_bytes()), Commit::new());
        let is_new = window.claim(fingerprint);
        if is_new {
            window.remember(History { destination, stored: true }, [fingerprint].into_iter(), &mut commit);
            window.trim(&mut commit);
        }
        for change in commit {
            match change {
                Change::Put { key, value } => records.insert(key[RECORDS.len()..].into(), value),
                Change::Delete { key } => records.remove(&key[RECORDS.len()..]),
                _ => unreachable!(),
            };
        }
        is_new
    }

    #[test]
    fn a_flood_stays_bounded_and_spares_a_quiet_destination_across_a_restart() {
        let (mut window, records) = (Duplicates::recover(1000, Vec::new()).unwrap(), &mut Records::new());
        assert!(send(&mut window, records, "quiet", 7));
        assert!((0..20_000).all(|id| send(&mut window, records, "busy", id)), "the same id elsewhere is new");
        assert!(window.seen.len() <= 1000 && records.len() <= 1000 / CHUNK + 2);

        let mut window = Duplicates::recover(1000, records.clone().into_iter().collect()).unwrap();
        assert!(!send(&mut window, records, "quiet", 7));
        assert!((19_100..20_000).all(|id| !send(&mut window, records, "busy", id)));
        assert!(send(&mut window, records, "busy", 0));
    }
}
