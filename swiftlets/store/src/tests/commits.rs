//! Commits of many changes.

use std::task::{Context, Waker};

use apus_kernel::services::{Change, Position, Store};
use fastrand::Rng;

use super::{SimDisk, TINY, durable, enqueuing, message, open};

#[test]
fn unwritten_messages_take_their_numbers_wherever_they_stand() {
    let disk = SimDisk::default();
    let mut running = open(&disk).unwrap();
    let commit = [(&[][..], "a"), (&[1], "b"), (&[], "c"), (&[1], "d"), (&[], "e")];
    assert_eq!(
        running.store.commit(commit.map(|(queues, body)| enqueuing(queues, body)).into()),
        Position(5)
    );
    assert_eq!(running.enqueue(&[], "f"), Position(6));
    running.settle();
    assert_eq!([running.store.written(), running.store.durable()], [Position(4); 2]);

    let stored = [(Position(2), message("b")), (Position(4), message("d"))];
    assert_eq!(running.messages(1), stored);
    disk.cut_power(&mut Rng::with_seed(0));
    assert_eq!(open(&disk).unwrap().messages(1), stored);
}

#[test]
fn unwritten_messages_cannot_pile_up_behind_a_stalled_writer() {
    let running = open(&SimDisk::default()).unwrap();
    let is_admitted = || running.store.poll_admit(&mut Context::from_waker(Waker::noop())).is_ready();
    let room = TINY.backlog_bytes().div_ceil(size_of::<Change>());
    (0..room).for_each(|_| _ = running.enqueue(&[], "alone, it leaves nothing behind"));
    for _ in 0..room {
        assert!(is_admitted());
        running.store.commit(vec![enqueuing(&[], "x"), Change::Delete { key: "token".into() }]);
    }
    assert!(!is_admitted());
}

#[test]
fn a_vigil_sees_all_work_but_removals_that_nobody_waits_for() {
    let mut running = open(&SimDisk::default()).unwrap();
    let (store, large) = (running.store.clone(), message(vec![0; 2 * TINY.slice_bytes]));
    let remove = || store.commit(vec![Change::Remove { from: durable(1), numbers: vec![Position(1)] }]);
    let urgent_work: [&dyn Fn(); 4] = [
        &|| _ = store.commit(vec![enqueuing(&[1], "x")]),
        &|| _ = store.poll_durable(&mut Context::from_waker(Waker::noop()), remove()),
        &|| _ = store.stage(&large),
        &|| _ = store.backup(),
    ];
    for (place, bring) in urgent_work.into_iter().enumerate() {
        remove();
        assert!(!store.inbox.is_urgent(), "before {place}");
        bring();
        assert!(store.inbox.is_urgent(), "after {place}");
        running.settle();
    }
}

#[test]
fn a_removal_may_name_messages_in_any_order_twice_or_in_vain() {
    for seed in 0..50 {
        let (disk, mut random) = (SimDisk::default(), Rng::with_seed(seed));
        let mut running = open(&disk).unwrap();
        let numbers = (0..5 * TINY.page_entries).map(|_| running.enqueue(&[random.u64(1..3)], "x"));
        let last = numbers.last().unwrap();
        running.settle();
        let mut expected = running.messages(1);
        let mut numbers: Vec<_> =
            (0..random.usize(..200)).map(|_| Position(random.u64(..last.0 + 5))).collect();
        if random.bool() {
            numbers.sort();
        }
        let released = expected.extract_if(.., |(number, _)| numbers.contains(number)).count();
        running.store.commit(vec![Change::Remove { from: durable(1), numbers }]);
        running.settle();

        assert_eq!(running.messages(1), expected, "seed {seed}");
        let index = running.store.index.lock();
        assert_eq!((index.released_bytes, index.resident), (released as u64, last.0 as usize - released));
    }
}
