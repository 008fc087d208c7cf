//! A journal in memory for one queue. Commits wait in a log until a test syncs them.

use std::collections::{BTreeMap, VecDeque};

use apus_kernel::services::{Change, Commit, Placement, Position, StoredMessage, StoredQueue};
use apus_message::{Message, Timestamp};

use crate::state::paging::Load;

const MESSAGES_PER_READ: usize = 3;

#[derive(Clone)]
pub struct Entry {
    pub placement: Placement,
    pub message: Message,
    pub failures: u32,
}

#[derive(Clone, Default)]
pub struct Disk {
    pub entries: BTreeMap<Position, Entry>,
    pub offer: Position,
}

impl Disk {
    fn apply(&mut self, commit: &Written) {
        self.offer = commit.offer.unwrap_or(self.offer);
        for change in &commit.changes {
            match change {
                // An enqueue has a commit to itself.
                Change::Enqueue { burst, placements, .. } => {
                    for (number, message) in (commit.first..).map(Position).zip(burst.messages()) {
                        let entry = |&placement| (number, Entry { placement, message, failures: 0 });
                        self.entries.extend(placements.first().map(entry));
                    }
                }
                Change::Remove { from, numbers } => {
                    for number in numbers {
                        assert_eq!(self.entries.remove(number).map(|entry| entry.placement), Some(*from));
                    }
                }
                Change::SetDeliveryCount { of, number, count, failures } => {
                    let entry = self.entries.get_mut(number).expect("it is stored");
                    assert_eq!(entry.placement, *of);
                    (entry.message.envelope.delivery_count, entry.failures) = (*count, *failures);
                }
                _ => unreachable!("these tests delete no queue"),
            }
        }
    }
}

struct Written {
    first: u64,
    last: Position,
    changes: Commit,
    offer: Option<Position>,
}

#[derive(Default)]
pub struct FakeStore {
    pub synced: Disk,
    /// As it will be once all is synced.
    pub latest: Disk,
    log: VecDeque<Written>,
    pub position: u64,
    pub written: Position,
    pub durable: Position,
}

impl FakeStore {
    pub fn commit(&mut self, changes: Commit, offer: Option<Position>) -> Position {
        let first = self.position + 1;
        self.position += changes.iter().map(Change::positions).sum::<u64>() + u64::from(offer.is_some());
        let is_unwritten =
            |change: &Change| matches!(change, Change::Enqueue { placements, .. } if placements.is_empty());
        if offer.is_some() || !changes.iter().all(is_unwritten) {
            self.written = Position(self.position);
            let commit = Written { first, last: self.written, changes, offer };
            self.latest.apply(&commit);
            self.log.push_back(commit);
        }
        Position(self.position)
    }

    pub fn sync(&mut self, commits: usize) {
        for commit in self.log.drain(..commits.min(self.log.len())) {
            self.synced.apply(&commit);
            self.durable = commit.last;
        }
    }

    pub fn read(&self, load: &Load, expired_by: Option<Timestamp>) -> Vec<StoredMessage> {
        let entries = self.synced.entries.range(load.numbers.clone()).filter(|(_, entry)| {
            entry.placement.priority == load.priority
                && expired_by.is_none_or(|now| entry.message.envelope.is_expired(now))
        });
        let stored = |(&number, entry): (&Position, &Entry)| StoredMessage {
            number,
            durable: entry.placement.durable,
            size: entry.message.size(),
            failures: entry.failures,
            message: Ok(entry.message.clone()),
        };
        entries.take(MESSAGES_PER_READ).map(stored).collect()
    }

    pub fn earliest_expiry(&self) -> Option<Timestamp> {
        self.synced.entries.values().filter_map(|entry| entry.message.envelope.expires_at).min()
    }

    /// Loses all that is unsynced or not durable, and says what is left.
    pub fn crash(&mut self) -> Vec<StoredQueue> {
        self.log.clear();
        self.synced.entries.retain(|_, entry| entry.placement.durable);
        (self.latest, self.position, self.written) = (self.synced.clone(), self.durable.0, self.durable);
        let mut levels = BTreeMap::new();
        for (&number, entry) in &self.synced.entries {
            let Placement { queue: id, priority, .. } = entry.placement;
            let empty = StoredQueue { id, priority, messages: 0, bytes: 0, numbers: number..=number };
            let level = levels.entry(priority).or_insert(empty);
            level.messages += 1;
            level.bytes += entry.message.size();
            level.numbers = *level.numbers.start()..=number;
        }
        levels.into_values().collect()
    }
}
