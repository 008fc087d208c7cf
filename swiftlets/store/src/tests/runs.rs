//! Messages that are stored and indexed as runs behave like those that are not.

use std::collections::BTreeMap;
use std::sync::Arc;

use apus_kernel::services::{Change, Position, QueueId, Store};
use apus_message::{Message, Timestamp};
use fastrand::Rng;
use prost::Message as _;

use super::{Running, SimDisk, TINY, durable, enqueuing, message, open};
use crate::offline::Examination;
use crate::records::{Enqueue, Entry, Extent, Group, Operation, OperationKind, Record};
use crate::runs::{Run, unfolded};
use crate::segments::segment_name;

/// By queue and number, each with the time of its enqueue.
type Model = BTreeMap<(u64, Position), (Message, Timestamp)>;

/// Now and then one thing changes that has to end a run.
fn burst(running: &Running, model: &mut Model, random: &mut Rng) {
    let (mut queue, mut like, mut at) = (random.u64(1..3), message(""), Timestamp(random.u64(1..9)));
    for _ in 0..random.usize(..3 * TINY.page_entries) {
        let mut size = random.usize(1..40);
        match random.u8(..100) {
            0 => queue = 3 - queue,
            1 => at.0 += 1,
            2 => like.envelope.expires_at = Some(Timestamp(random.u64(..99))),
            3 => like.envelope.topic = Some("é".repeat(random.usize(510..514)).into()),
            4 => like.envelope.topic = None,
            5 => _ = running.enqueue(&[], "takes a number"),
            6 => size = 0,
            7 => size = TINY.extent_bytes + 1,
            _ => {}
        }
        if random.u8(..20) > 0 {
            like.sections = std::iter::repeat_with(|| random.u8(..)).take(size).collect();
        }
        let (burst, placements) = (like.clone().into(), [durable(queue)].into());
        let number = running.store.commit(vec![Change::Enqueue { burst, staged: None, placements, at }]);
        model.insert((queue, number), (like.clone(), at));
    }
}

fn consume(running: &Running, model: &mut Model, random: &mut Rng) {
    let queue = random.u64(1..3);
    let held = model.keys().filter(|key| key.0 == queue).map(|key| key.1);
    let numbers: Vec<_> = held.take(random.usize(..40)).filter(|_| random.u8(..50) > 0).collect();
    model.retain(|key, _| !numbers.contains(&key.1));
    running.store.commit(vec![Change::Remove { from: durable(queue), numbers }]);
}

fn assert_holds(running: &Running, model: &Model, seed: u64) {
    for queue in [1, 2] {
        let held = || model.iter().filter(|(key, _)| key.0 == queue);
        let expected: Vec<_> = held().map(|(key, (message, _))| (key.1, message.clone())).collect();
        assert_eq!(running.messages(queue), expected, "seed {seed}");
        let expiry = expected.iter().filter_map(|(_, message)| message.envelope.expires_at).min();
        assert_eq!(running.store.earliest_expiry(QueueId(queue)), expiry, "seed {seed}");
        assert_eq!(running.store.oldest(QueueId(queue)), held().next().map(|(_, it)| it.1), "seed {seed}");
    }
    let bytes: u64 = running.store.queues().iter().map(|queue| queue.bytes).sum();
    assert_eq!(bytes, model.values().map(|(message, _)| message.size()).sum::<u64>(), "seed {seed}");
}

#[test]
fn bursts_come_back_as_they_were_across_pages_segments_checkpoints_restarts_and_a_salvage() {
    for seed in 0..20 {
        let (disk, mut model, random) = (SimDisk::default(), Model::new(), &mut Rng::with_seed(seed));
        let mut running = open(&disk).unwrap();
        for _ in 0..80 {
            burst(&running, &mut model, random);
            consume(&running, &mut model, random);
            running.settle();
            if random.u8(..10) == 0 {
                disk.cut_power(random);
                running = open(&disk).unwrap();
            }
            assert_holds(&running, &model, seed);
            assert!(
                running
                    .store
                    .index
                    .lock()
                    .pages()
                    .all(|(_, page)| page.messages() <= TINY.page_entries as u64)
            );
        }
        let (found, salvaged) = (Examination::of_disk(Arc::new(disk)).unwrap(), SimDisk::default());
        assert!(found.damage.is_empty() && found.is_whole(), "seed {seed}");
        found.copy_to(Arc::new(salvaged.clone()), TINY).unwrap();
        assert_holds(&open(&salvaged).unwrap(), &model, seed);
    }
}

#[test]
fn a_follower_takes_eight_bytes_beside_its_body() {
    let disk = SimDisk::default();
    let mut running = open(&disk).unwrap();
    running.settle();
    let [few, more] = [30, 90].map(|count| {
        let before = running.writer.bytes_written();
        running.store.commit((0..count).map(|_| enqueuing(&[1], "body")).collect());
        running.writer.round().unwrap();
        running.writer.bytes_written() - before
    });
    assert_eq!((more - few) / 60, 8 + "body".len() as u64);
}

#[test]
fn stored_followers_keep_their_meaning() {
    let first = [0x08, 7, 0x12, 11, 0x08, 2, 0x10, 100, 0x18, 10, 0x25, 1, 0, 0, 0, 0x20, 4];
    let followers = [0x5a, 16, 20, 0, 0, 0, 2, 0, 0, 0, 30, 0, 0, 0, 3, 0, 0, 0];
    let run = Run::stored_as(Entry::decode(&[&first[..], &followers].concat()[..]).unwrap());
    let expected =
        [(7, 100, 10, 1), (8, 110, 20, 2), (9, 130, 30, 3)].map(|(number, offset, length, crc)| Entry {
            number,
            body: vec![Extent { segment: 2, offset, length, crc }],
            priority: 4,
            ..Entry::default()
        });
    assert_eq!(unfolded([run].iter()), expected);
}

#[test]
fn followers_that_no_router_writes_are_refused() {
    let is_taken = |change: fn(&mut Enqueue)| {
        let entry =
            Entry { number: 1, body: vec![Extent::default()], followers: vec![1; 1023], ..Entry::default() };
        let mut leader = Enqueue { entry, shelves: vec![41] };
        let next = Enqueue { entry: Entry { number: 2000, ..Entry::default() }, shelves: vec![41] };
        change(&mut leader);
        let operations = [leader, next].map(|it| Operation { kind: Some(OperationKind::Enqueue(it)) }).into();
        Record::from_bytes(&Record::Group(Group { position: 2000, operations }).to_bytes()).is_some()
    };
    assert!(is_taken(|_| {}) && is_taken(|it| it.entry.number = 2000 - 1024));
    assert!(!is_taken(|it| it.entry.number = 2000 - 1023));
    assert!(!is_taken(|it| it.entry.number = u64::MAX));
    assert!(!is_taken(|it| it.entry.followers.push(1)));
    assert!(!is_taken(|it| it.entry.followers[5] = u32::MAX.into()));
    assert!(!is_taken(|it| it.entry.body.clear()));
    assert!(!is_taken(|it| it.entry.body.push(Extent::default())));
    assert!(!is_taken(|it| it.entry.body[0].offset = (1 << 30) - 5));
    assert!(!is_taken(|it| it.entry.topic = Some("x".repeat(1025))));
    assert!(!is_taken(|it| it.shelves.clear()) && !is_taken(|it| it.shelves.push(65)));
}

#[test]
fn a_waiting_run_is_copied_forward_whole() {
    let mut running = open(&SimDisk::default()).unwrap();
    let bodies = Vec::from_iter((0..40).map(|place| vec![place; 1 + usize::from(place)]));
    running.store.commit(bodies.iter().map(|body| enqueuing(&[1], body.clone())).collect());
    for _ in 0..200 {
        let number = running.enqueue(&[2], [0; 1000]);
        running.remove(2, number);
        running.enqueue(&[3], "pins its segment too");
        running.settle();
    }
    assert!(running.store.disk.open(&segment_name(1)).is_err(), "nothing has been copied");
    assert_eq!(running.bodies(1), bodies);
}
