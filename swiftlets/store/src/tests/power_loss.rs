//! Random commits against a model, with the machine stopping at any disk operation, recovery included.

use std::collections::BTreeMap;
use std::sync::Arc;

use apus_kernel::services::{Change, Commit, Placement, Position, QueueId, StagedBody, Store};
use apus_message::{Burst, Message, Timestamp};
use bytes::Bytes;
use fastrand::Rng;

use super::{Running, SimDisk, durable, enqueuing, message, open};
use crate::error::Result as JournalResult;
use crate::inbox::Hand;
use crate::writer::{Synced, Written};

const QUEUES: u64 = 4;

/// What must be there after a restart.
#[derive(Clone, Debug, Default, PartialEq)]
struct Model {
    messages: BTreeMap<(u64, Position), Message>,
    records: BTreeMap<String, Bytes>,
}

impl Model {
    fn of(running: &Running) -> Self {
        let of_queue =
            |queue| running.messages(queue).into_iter().map(move |(n, message)| ((queue, n), message));
        let messages: BTreeMap<_, _> = (0..QUEUES).flat_map(of_queue).collect();
        let summaries = running.store.queues();
        assert_eq!(summaries.iter().map(|queue| queue.messages).sum::<u64>(), messages.len() as u64);
        assert_eq!(
            summaries.iter().map(|queue| queue.bytes).sum::<u64>(),
            messages.values().map(Message::size).sum::<u64>()
        );
        Self { messages, records: running.store.records("").into_iter().collect() }
    }

    fn apply(&mut self, position: Position, change: &Change) {
        match change {
            Change::Enqueue { burst, placements, .. } => {
                for placement in placements.iter().filter(|placement| placement.durable) {
                    let keys = (position.0..).map(|number| (placement.queue.0, Position(number)));
                    self.messages.extend(keys.zip(burst.messages()));
                }
            }
            Change::Remove { from, numbers } => {
                numbers.iter().for_each(|&number| drop(self.messages.remove(&(from.queue.0, number))));
            }
            Change::SetDeliveryCount { of, number, count, .. } => {
                if let Some(message) = self.messages.get_mut(&(of.queue.0, *number)) {
                    message.envelope.delivery_count = *count;
                }
            }
            Change::Clear(cleared) => self.messages.retain(|(queue, _), _| *queue != cleared.0),
            Change::Put { key, value } => drop(self.records.insert(key.clone(), value.clone())),
            Change::Delete { key } => drop(self.records.remove(key)),
        }
    }
}

fn random_message(random: &mut Rng, most_bytes: usize) -> Message {
    let mut body = vec![0; random.usize(..most_bytes)];
    random.fill(&mut body);
    let mut message = message(body);
    message.envelope.priority = random.u8(..10);
    message.envelope.expires_at = random.bool().then(|| Timestamp(random.u64(..)));
    message.envelope.topic = random.bool().then(|| "sales.eu".into());
    message
}

type Staged = Vec<(Message, Option<Arc<dyn StagedBody>>)>;

fn random_change(random: &mut Rng, model: &Model, staged: &mut Staged) -> Change {
    // Queue 0 is rarely consumed, so that its messages have to be copied forward.
    let queue = if random.u8(..12) == 0 { 0 } else { random.u64(1..QUEUES) };
    let held = model.messages.range((queue, Position(0))..(queue + 1, Position(0)));
    let held: Vec<Position> = held.map(|(&(_, number), _)| number).collect();
    match (random.u8(..100), random.choice(&held)) {
        (0, _) if queue != 0 => Change::Clear(QueueId(queue)),
        (1..6, _) => {
            Change::Put { key: format!("k{}", random.u8(..9)), value: random_message(random, 400).sections }
        }
        (6..8, _) => Change::Delete { key: format!("k{}", random.u8(..9)) },
        (8..13, Some(&number)) => {
            Change::SetDeliveryCount { of: durable(queue), number, count: random.u32(..9), failures: 1 }
        }
        (13..40, Some(_)) if queue != 0 => Change::Remove {
            from: durable(queue),
            numbers: held.into_iter().filter(|_| random.bool()).collect(),
        },
        _ => {
            let large = if random.u8(..8) == 0 { staged.pop() } else { None };
            let (message, staged) = large.unwrap_or_else(|| (random_message(random, 700), None));
            let mut placements = vec![Placement { durable: random.u8(..10) != 0, ..durable(queue) }];
            placements.extend((random.u8(..5) == 0).then(|| durable((queue + 1) % QUEUES)));
            let followers = if staged.is_none() && random.u8(..4) == 0 { random.usize(..5) } else { 0 };
            let followers = (0..followers).map(|_| random_message(random, 300).sections);
            let bodies = std::iter::once(message.sections).chain(followers).collect();
            let burst = Burst { envelope: message.envelope, bodies };
            Change::Enqueue { burst, staged, placements: placements.into(), at: Default::default() }
        }
    }
}

/// Where one of the journal's threads is in its round.
#[derive(Default)]
enum Stage {
    #[default]
    Idle,
    Written(Written),
    Synced(Synced),
}

/// Takes a round's worth of steps, each by either thread.
fn interleave(running: &mut Running, stages: &mut [Stage; 2], random: &mut Rng) -> JournalResult<()> {
    for _ in 0..3 {
        let place = random.usize(..2);
        stages[place] = match std::mem::take(&mut stages[place]) {
            Stage::Idle => Stage::Written(running.writer.begin_round([Hand::Chief, Hand::Deputy][place])?),
            Stage::Written(round) => Stage::Synced(round.sync(&running.store)?),
            Stage::Synced(round) => running.writer.end_round(round).map(|_| Stage::Idle)?,
        };
    }
    Ok(())
}

/// Works until the disk stops. Returns the states in which the journal may come back: that of the
/// last confirmed commit, or of a later one.
fn work(mut running: Running, mut model: Model, random: &mut Rng) -> Vec<Model> {
    let mut position = running.store.durable();
    let mut states = vec![(position, model.clone())];
    let (mut staged, mut stages) = (Staged::new(), Default::default());
    loop {
        if random.u8(..20) == 0 {
            let message = random_message(random, 40_000);
            staged.push((message.clone(), running.store.stage(&message)));
        }
        for _ in 0..random.u8(..3) {
            let size = if random.u8(..40) == 0 { 60 } else { random.usize(1..5) };
            let mut commit: Commit = (0..size).map(|_| random_change(random, &model, &mut staged)).collect();
            if random.u8(..10) == 0 {
                let queue = random.u64(..QUEUES);
                commit.extend((0..random.u8(..20)).map(|place| enqueuing(&[queue], [place; 9])));
            }
            for change in &commit {
                model.apply(Position(position.0 + 1), change);
                position.0 += change.positions();
            }
            assert_eq!(running.store.commit(commit), position);
            states.push((position, model.clone()));
        }
        let stopped = interleave(&mut running, &mut stages, random).is_err();
        states.retain(|(position, _)| *position >= running.store.durable());
        if stopped {
            return states.into_iter().map(|(_, model)| model).collect();
        }
    }
}

fn survives(seed: u64, disk: &SimDisk) -> Result<(), String> {
    let random = &mut Rng::with_seed(seed);
    let mut allowed = vec![Model::default()];
    for life in 0..10 {
        let most_operations = if random.u8(..3) == 0 { 25 } else { 400 };
        disk.state().fuse = Some(random.usize(..most_operations));
        match open(disk) {
            Ok(running) => {
                let found = Model::of(&running);
                if !allowed.contains(&found) {
                    return Err(format!("life {life} began with a state that was never committed last"));
                }
                allowed = work(running, found, random);
            }
            Err(_) if disk.state().fuse == Some(0) => {}
            Err(error) => return Err(format!("life {life}: {error}")),
        }
        // Otherwise only the process died, and unsynced writes stay at risk through the next life.
        if random.u8(..4) != 0 {
            disk.cut_power(random);
        }
    }
    Ok(())
}

#[test]
fn every_confirmed_commit_survives_power_loss_and_none_comes_back_in_part() {
    let seeds = std::env::var("APUS_SEEDS").map_or(200, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        assert_eq!(survives(seed, &SimDisk::default()), Ok(()), "seed {seed}");
    }
}

#[test]
fn the_power_loss_test_notices_a_missing_sync() {
    for seed in 0..5 {
        let disk = SimDisk::default();
        open(&disk).unwrap();
        disk.state().lying = true;
        assert!(survives(seed, &disk).is_err(), "seed {seed}");
    }
}

#[test]
fn nothing_is_confirmed_after_a_failed_sync() {
    let disk = SimDisk::default();
    let running = open(&disk).unwrap();
    let unconfirmed = running.enqueue(&[1], "order");
    disk.state().fuse = Some(1);
    assert!(crate::crew::run(running.writer).is_err());

    disk.state().fuse = None;
    let cx = &mut std::task::Context::from_waker(std::task::Waker::noop());
    assert!(running.store.durable() < unconfirmed);
    assert!(matches!(running.store.poll_durable(cx, unconfirmed), std::task::Poll::Ready(Err(_))));
    assert!(matches!(running.store.poll_admit(cx), std::task::Poll::Ready(Err(_))));
}

#[test]
fn what_recovery_finds_in_the_cache_after_a_failed_sync_reaches_the_disk() {
    let disk = SimDisk::default();
    let mut running = open(&disk).unwrap();
    running.enqueue(&[1], "in doubt");
    disk.state().fuse = Some(1);
    assert!(running.writer.round().is_err());
    disk.state().fuse = None;
    disk.forget_dirty_pages();

    let mut running = open(&disk).unwrap();
    running.enqueue(&[1], "confirmed");
    running.settle();
    disk.cut_power(&mut Rng::with_seed(0));
    assert_eq!(open(&disk).unwrap().bodies(1), [&b"in doubt"[..], b"confirmed"]);
}
