//! Disk and memory follow what is held, and a full disk can be drained.

use std::task::{Context, Poll, Waker};

use apus_kernel::services::{Change, Share, Store, StoreError};

use super::{Running, SimDisk, TINY, durable, message, open};

fn segments_used(disk: &SimDisk) -> usize {
    disk.state().used_bytes() / TINY.segment_bytes as usize
}

fn admits(running: &Running) -> Poll<Result<(), StoreError>> {
    running.store.poll_admit(&mut Context::from_waker(Waker::noop()))
}

#[test]
fn a_drained_backlog_gives_its_space_back_and_never_sat_in_memory() {
    let disk = SimDisk::default();
    let mut running = open(&disk).unwrap();
    let mut numbers = Vec::new();
    for _ in 0..3000 {
        numbers.push(running.enqueue(&[1], vec![1; 200]));
        running.settle();
        assert!(running.store.index.lock().resident <= TINY.resident_entries);
    }
    assert!(segments_used(&disk) > 40);

    for number in numbers {
        running.remove(1, number);
        running.settle();
    }
    assert!(segments_used(&disk) <= 7, "{}", segments_used(&disk));
}

#[test]
fn a_waiting_queue_does_not_pin_the_segments_that_others_pass_through() {
    let disk = SimDisk::default();
    let mut running = open(&disk).unwrap();
    let mut waiting = Vec::new();
    for round in 0..2000 {
        if round % 10 == 0 {
            waiting.push(format!("waiting {round}").into_bytes());
            running.enqueue(&[1, 2], waiting.last().unwrap().clone());
        }
        running.remove(3, running.enqueue(&[3], vec![0; 1000]));
        running.writer.round().unwrap();
        assert!(segments_used(&disk) <= 11, "{} in round {round}", segments_used(&disk));
    }
    let running = open(&disk).unwrap();
    assert_eq!(running.bodies(1), waiting);
    assert_eq!(running.bodies(2), waiting);
}

#[test]
fn a_body_in_many_queues_is_written_once() {
    let disk = SimDisk::default();
    let mut running = open(&disk).unwrap();
    running.enqueue(&[1, 2, 3], "one body");
    running.settle();
    let files = disk.state().files();
    assert_eq!(files.values().flat_map(|file| memchr::memmem::find_iter(file, b"one body")).count(), 1);
    assert_eq!(running.bodies(3), [b"one body"]);
}

#[test]
fn commits_pass_a_large_body_while_it_is_written() {
    let mut running = open(&SimDisk::default()).unwrap();
    let large = message(vec![9; 100_000]);
    let staged = running.store.stage(&large).unwrap();
    let mut passed = 0;
    while staged.poll_written(&mut Context::from_waker(Waker::noop())).is_pending() {
        let small = running.enqueue(&[2], "small");
        running.writer.round().unwrap();
        assert_eq!(running.store.durable(), small);
        passed += 1;
    }
    assert_eq!(passed, 100_000_usize.div_ceil(TINY.slice_bytes));

    let placements = [durable(1)].into();
    running.store.commit(vec![Change::Enqueue {
        burst: large.clone().into(),
        staged: Some(staged),
        placements,
        at: Default::default(),
    }]);
    running.settle();
    assert_eq!(running.bodies(1), [large.sections]);
}

#[test]
fn a_full_disk_refuses_sends_survives_a_restart_and_can_be_drained() {
    let disk = SimDisk::default();
    disk.state().capacity = Some(10 * TINY.segment_bytes as usize);
    let mut running = open(&disk).unwrap();
    let mut numbers = Vec::new();
    while admits(&running) == Poll::Ready(Ok(())) {
        numbers.push(running.enqueue(&[1], vec![1; 500]));
        running.settle();
    }
    assert_eq!(admits(&running), Poll::Ready(Err(StoreError::Full)));

    let mut running = open(&disk).unwrap();
    assert_eq!(admits(&running), Poll::Ready(Err(StoreError::Full)));
    assert_eq!(running.bodies(1).len(), numbers.len());
    for number in numbers {
        running.remove(1, number);
        running.settle();
    }
    assert_eq!(admits(&running), Poll::Ready(Ok(())));
}

#[test]
fn a_full_disk_can_be_drained_although_no_segment_is_half_empty() {
    for segments in [10, 30, 100] {
        let disk = SimDisk::default();
        disk.state().capacity = Some(segments * TINY.segment_bytes as usize);
        let mut running = open(&disk).unwrap();
        let mut numbers = Vec::new();
        while admits(&running) == Poll::Ready(Ok(())) {
            numbers.push([1, 2, 2, 2].map(|queue| running.enqueue(&[queue], vec![1; 500]))[0]);
            running.settle();
        }
        for &number in &numbers {
            running.remove(1, number);
            running.settle();
        }
        assert_eq!(open(&disk).unwrap().bodies(2).len(), 3 * numbers.len());
    }
}

#[test]
fn restarting_on_a_full_disk_does_not_eat_the_reserve() {
    let disk = SimDisk::default();
    disk.state().capacity = Some(20 * TINY.segment_bytes as usize);
    let mut running = open(&disk).unwrap();
    while admits(&running) == Poll::Ready(Ok(())) {
        running.enqueue(&[1], vec![1; 500]);
        running.settle();
    }
    let before = disk.state().files();
    (0..20).for_each(|_| open(&disk).unwrap().settle());
    assert!(disk.state().files() == before);
}

#[test]
fn a_shared_body_survives_when_one_queue_lets_go_in_the_middle_of_a_compaction() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut running = open(&SimDisk::default()).unwrap();
        let (mut shared, mut filler) = (Vec::new(), Vec::new());
        for _ in 0..200 {
            shared.push(running.enqueue(&[1, 2], vec![7; 40]));
            filler.push(running.enqueue(&[3], vec![0; 1000]));
            running.settle();
        }
        filler.into_iter().for_each(|number| running.remove(3, number));
        let lets_go = random.usize(1..8);
        for round in 0..30 {
            shared.iter().filter(|_| round == lets_go).for_each(|&number| running.remove(1, number));
            (0..random.usize(1..8)).for_each(|_| running.remove(3, running.enqueue(&[3], vec![0; 1000])));
            running.writer.round().unwrap();
        }
        running.settle();
        assert_eq!(running.bodies(2), vec![vec![7; 40]; 200], "seed {seed}");
    }
}

#[test]
fn senders_that_outrun_the_disk_get_equal_shares_whoever_asks_first() {
    let mut running = open(&SimDisk::default()).unwrap();
    let mut senders: [_; 8] = std::array::from_fn(|_| (Share::default(), 0));
    for round in 0..6 {
        for (share, sent) in &mut senders {
            while running.store.poll_share(&mut Context::from_waker(Waker::noop()), share).is_ready() {
                running.enqueue(&[1], [0; 256]);
                share.bytes += 256;
                // The first round shows who the rivals are.
                *sent += u32::from(round > 0);
            }
        }
        running.writer.round().unwrap();
    }
    assert_eq!(senders.map(|(_, sent)| sent), [20; 8]);
}

#[test]
fn a_body_counts_as_released_once_however_many_queues_held_it() {
    let mut running = open(&SimDisk::default()).unwrap();
    let number = running.enqueue(&[1, 2, 3], [0; 100]);
    let released = [1, 2, 3].map(|queue| {
        running.remove(queue, number);
        running.settle();
        running.store.index.lock().released_bytes
    });
    assert_eq!(released, [0, 0, 100]);
}
