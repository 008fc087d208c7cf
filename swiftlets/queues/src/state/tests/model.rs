//! What a queue promises, said with a map of messages and no thought of memory or disk.

use std::collections::BTreeMap;

use apus_kernel::services::{Delivery, Outcome, Position};
use apus_message::Timestamp;

use super::rig::Letter;
use super::store::Disk;
use crate::state::SeatId;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Place {
    #[default]
    Waiting,
    Delivered,
    Doomed,
}

#[derive(Clone, Debug, Default)]
pub struct Record {
    pub letter: Letter,
    pub place: Place,
    sent_at: Timestamp,
    backs_off_until: Timestamp,
    count: u32,
    failures: u32,
    /// The deliveries that were not released.
    seen: u32,
    /// After a crash it may be marked though it was never delivered.
    in_doubt: bool,
}

impl Record {
    pub fn is_expired(&self, now: Timestamp) -> bool {
        self.letter.expires_at.is_some_and(|expiry| expiry <= now)
    }
}

/// A consumer, as far as the order of its messages depends on it.
#[derive(Clone, Copy)]
pub struct Taker {
    pub seat: SeatId,
    pub colour: Option<i32>,
    /// What has turned up since may come after messages that were dealt against its credit.
    pub credit_since: Timestamp,
}

#[derive(Default)]
pub struct Model {
    pub held: BTreeMap<Position, Record>,
    /// A crash can bring these back.
    gone: BTreeMap<Position, Record>,
    paused_groups: BTreeMap<u8, Timestamp>,
    pub owners: BTreeMap<(Option<i32>, u8), SeatId>,
    pub max_deliveries: Option<u32>,
    pub has_lone_consumer: bool,
    pub has_one_selector: bool,
}

impl Model {
    pub fn accept(&mut self, number: Position, letter: Letter, now: Timestamp) {
        self.held.insert(number, Record { letter, sent_at: now, ..Record::default() });
    }

    pub fn remove(&mut self, number: Position) -> &Record {
        let record = self.held.remove(&number).expect("a message leaves once");
        self.gone.entry(number).insert_entry(record).into_mut()
    }

    fn due(&self, record: &Record) -> Timestamp {
        let pause = record.letter.group.and_then(|group| self.paused_groups.get(&group).copied());
        record.backs_off_until.max(pause.max(record.letter.deliver_at).unwrap_or_default())
    }

    /// The messages that could go to a consumer of this colour.
    pub fn available(
        &self,
        colour: Option<i32>,
        now: Timestamp,
    ) -> impl Iterator<Item = (&Position, &Record)> {
        self.held.iter().filter(move |(_, record)| {
            record.place == Place::Waiting
                && colour.is_none_or(|colour| colour == record.letter.colour)
                && self.due(record) <= now
                && !record.is_expired(now)
        })
    }

    pub fn deliver(&mut self, taker: Taker, delivery: &Delivery, now: Timestamp) {
        let (number, count) = (delivery.number, delivery.message.envelope.delivery_count);
        let letter = self.held.get(&number).expect("a message that has left is not delivered").letter;
        let mut is_available = false;
        for (&other, record) in self.available(taker.colour, now) {
            is_available |= other == number;
            let is_older = record.letter.priority == letter.priority && other < number;
            let is_higher = record.letter.priority > letter.priority && record.sent_at < taker.credit_since;
            if self.has_lone_consumer && self.due(record) < taker.credit_since {
                assert!(!is_older && !is_higher, "{number:?} overtakes {other:?} {record:?}");
            }
            if self.has_one_selector && letter.group.is_some() && record.letter.deliver_at.is_none() {
                assert!(
                    !is_older || record.letter.group != letter.group,
                    "{number:?} overtakes in its group"
                );
            }
        }
        let record = self.held.get_mut(&number).expect("it was there above");
        assert!(is_available, "{number:?} is early, expired, unwanted or another's at {now:?}: {record:?}");
        if let Some(group) = letter.group {
            let owner = *self.owners.entry((taker.colour, group)).or_insert(taker.seat);
            assert_eq!(owner, taker.seat, "group {group} has moved");
        }
        if std::mem::take(&mut record.in_doubt) && record.count == 0 {
            record.count = count.min(1);
        }
        assert_eq!(count, record.count, "the delivery count of {number:?}");
        assert!(record.seen == 0 || count > 0, "{number:?} is repeated without a mark");
        record.seen += 1;
        record.place = Place::Delivered;
    }

    /// `numbers` are in the order of their delivery.
    pub fn settle(&mut self, numbers: &[Position], outcome: &Outcome, now: Timestamp) {
        for (place, &number) in numbers.iter().enumerate() {
            let record = self.held.get_mut(&number).expect("it was delivered");
            record.place = Place::Waiting;
            match outcome {
                Outcome::Accepted | Outcome::Dropped(_) => drop(self.remove(number)),
                Outcome::Released => record.seen -= 1,
                _ if record.is_expired(now) => {}
                Outcome::Rejected(_) => record.place = Place::Doomed,
                Outcome::Abandoned if place > 0 => record.count += 1,
                Outcome::Failed | Outcome::Abandoned => {
                    record.count += 1;
                    record.failures += 1;
                    if self.max_deliveries.is_some_and(|limit| record.failures >= limit) {
                        record.place = Place::Doomed;
                    } else if record.failures >= 3 {
                        let mut until = Timestamp(now.0 + 60_000.min(1000 << (record.failures - 3).min(6)));
                        if let Some(group) = record.letter.group {
                            let pause = self.paused_groups.entry(group).or_default();
                            *pause = if *pause > now { *pause } else { until };
                            until = *pause;
                        }
                        record.backs_off_until = until;
                    }
                }
            }
        }
    }

    /// `durable` is the position up to which sends could be confirmed.
    pub fn recover(&mut self, disk: &Disk, durable: Position) {
        for (number, record) in self.held.range(..=durable) {
            assert!(record.letter.transient || disk.entries.contains_key(number), "{number:?} is lost");
        }
        self.gone.append(&mut self.held);
        for (number, entry) in &disk.entries {
            let Record { letter, seen, .. } = self.gone[number];
            let (count, failures) = (entry.message.envelope.delivery_count, entry.failures);
            self.held.insert(
                *number,
                Record { letter, seen, count, failures, in_doubt: true, ..Record::default() },
            );
        }
        (self.gone, self.paused_groups, self.owners) = Default::default();
    }
}
