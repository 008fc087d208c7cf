//! The list of consumers. It counts at their handles, so it also has browsers and those of remote queues.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use apus_kernel::services::{
    Consumer, ConsumerOptions, ConsumerStatus, Delivery, Destination, Held, LOOKUP_TOPIC, Outcome, Position,
    Taken,
};
use parking_lot::Mutex;

/// Only its consumer writes the counts.
struct Entry {
    destination: Destination,
    options: ConsumerOptions,
    credit: AtomicU64,
    in_flight: AtomicU64,
}

#[derive(Default)]
struct Entries {
    last: u64,
    by_age: BTreeMap<u64, Arc<Entry>>,
}

#[derive(Clone, Default)]
pub(crate) struct Roster(Arc<Mutex<Entries>>);

impl Roster {
    pub fn enlist(
        &self,
        consumer: Box<dyn Consumer>,
        destination: Destination,
        mut options: ConsumerOptions,
    ) -> Box<dyn Consumer> {
        if let Destination::Topic { topic, .. } = &destination {
            if topic.as_str() == LOOKUP_TOPIC {
                return consumer;
            }
            options.browse = false;
        }
        let entry = Arc::new(Entry { destination, options, credit: 0.into(), in_flight: 0.into() });
        let Entries { last, by_age } = &mut *self.0.lock();
        *last += 1;
        by_age.insert(*last, entry.clone());
        Box::new(Listed { consumer, roster: self.clone(), key: *last, entry })
    }

    pub fn status(&self) -> Vec<ConsumerStatus> {
        let entries: Vec<_> = self.0.lock().by_age.values().cloned().collect();
        let status = |entry: Arc<Entry>| ConsumerStatus {
            destination: entry.destination.clone(),
            options: entry.options.clone(),
            credit: entry.credit.load(Relaxed),
            in_flight: if entry.options.browse { 0 } else { entry.in_flight.load(Relaxed) },
        };
        entries.into_iter().map(status).collect()
    }
}

struct Listed {
    consumer: Box<dyn Consumer>,
    roster: Roster,
    key: u64,
    entry: Arc<Entry>,
}

fn add(count: &AtomicU64, change: i64) {
    count.store(count.load(Relaxed).saturating_add_signed(change), Relaxed);
}

impl Consumer for Listed {
    fn set_credit(&mut self, credit: u32) {
        self.entry.credit.store(credit.into(), Relaxed);
        self.consumer.set_credit(credit);
    }

    fn poll_take(&mut self, cx: &mut Context<'_>, deliveries: &mut Vec<Delivery>) -> Poll<Taken> {
        let before = deliveries.len();
        let taken = self.consumer.poll_take(cx, deliveries);
        let count = (deliveries.len() - before) as i64;
        add(&self.entry.credit, -count);
        add(&self.entry.in_flight, count);
        taken
    }

    fn settle(&mut self, numbers: &[Position], outcome: Outcome) -> Position {
        add(&self.entry.in_flight, -(numbers.len() as i64));
        self.consumer.settle(numbers, outcome)
    }

    fn hold(&mut self, numbers: &[Position]) -> Box<dyn Held> {
        add(&self.entry.in_flight, -(numbers.len() as i64));
        self.consumer.hold(numbers)
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        self.roster.0.lock().by_age.remove(&self.key);
    }
}
