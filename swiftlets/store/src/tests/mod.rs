//! The journal on a simulated disk, with its writer stepped by hand so that every run repeats.

mod commits;
mod damage;
mod offline;
mod overlap;
mod power_loss;
mod runs;
mod space;

use std::sync::Arc;
use std::time::Duration;

use apus_kernel::services::{Change, Placement, Position, QueueId, Read, Store};
use apus_message::{Envelope, Message};

use crate::error::Result;
use crate::journal::Journal;
use crate::recovery;
use crate::settings::Geometry;
use crate::simulation::SimDisk;
use crate::writer::Writer;

const TINY: Geometry = Geometry {
    segment_bytes: 16 << 10,
    extent_bytes: 1 << 10,
    slice_bytes: 2 << 10,
    page_entries: 16,
    resident_entries: 200,
    reserve_bytes: 0,
    slow_sync: Duration::ZERO,
};

struct Running {
    writer: Writer,
    store: Arc<Journal>,
}

fn open(disk: &SimDisk) -> Result<Running> {
    let writer = recovery::open(Arc::new(disk.clone()), &"hq".parse().unwrap(), TINY)?.writer;
    Ok(Running { store: writer.journal().clone(), writer })
}

fn durable(queue: u64) -> Placement {
    Placement { queue: QueueId(queue), priority: 4, durable: true }
}

fn read_from(queue: u64, from: Position, max_bytes: u64) -> Read {
    Read {
        queue: QueueId(queue),
        priority: 4,
        numbers: from..=Position(u64::MAX),
        max_bytes,
        expired_by: None,
    }
}

fn message(body: impl Into<Vec<u8>>) -> Message {
    Message { envelope: Envelope::persistent(), sections: body.into().into() }
}

fn enqueuing(queues: &[u64], body: impl Into<Vec<u8>>) -> Change {
    let placements = queues.iter().copied().map(durable).collect();
    Change::Enqueue { burst: message(body).into(), staged: None, placements, at: Default::default() }
}

impl Running {
    fn settle(&mut self) {
        assert!((0..5000).any(|_| !self.writer.round().unwrap()), "the writer never comes to rest");
    }

    fn enqueue(&self, queues: &[u64], body: impl Into<Vec<u8>>) -> Position {
        self.store.commit(vec![enqueuing(queues, body)])
    }

    fn remove(&self, queue: u64, number: Position) {
        self.store.commit(vec![Change::Remove { from: durable(queue), numbers: vec![number] }]);
    }

    /// Reads in small steps, as a queue does.
    fn messages(&self, queue: u64) -> Vec<(Position, Message)> {
        let mut messages: Vec<(Position, Message)> = Vec::new();
        loop {
            let from = Position(messages.last().map_or(0, |(number, _)| number.0 + 1));
            let read = self.store.read(&read_from(queue, from, 3000)).unwrap();
            if read.is_empty() {
                return messages;
            }
            messages.extend(read.into_iter().map(|stored| (stored.number, stored.message.unwrap())));
        }
    }

    fn bodies(&self, queue: u64) -> Vec<Vec<u8>> {
        self.messages(queue).into_iter().map(|(_, message)| message.sections.to_vec()).collect()
    }
}
