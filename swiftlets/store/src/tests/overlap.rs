//! Rounds that overlap, as those of the journal's threads do.

use std::task::{Context, Poll, Waker};
use std::time::Duration;

use apus_kernel::services::Store;
use fastrand::Rng;

use super::{SimDisk, TINY, enqueuing, open};
use crate::crew;
use crate::inbox::{Hand, Inbox};
use crate::settings::Geometry;

#[test]
fn a_message_is_not_read_before_its_sync() {
    let mut running = open(&SimDisk::default()).unwrap();
    running.enqueue(&[1], "first");
    let first = running.writer.begin_round(Hand::Chief).unwrap();
    running.enqueue(&[1], "second");
    let second = running.writer.begin_round(Hand::Deputy).unwrap();
    assert!(running.bodies(1).is_empty());

    let _ = first.sync(&running.store).unwrap();
    assert_eq!(running.bodies(1), [b"first"]);
    let _ = second.sync(&running.store).unwrap();
    assert_eq!(running.bodies(1), [&b"first"[..], b"second"]);
}

#[test]
fn the_durable_position_stays_when_an_earlier_round_ends_later() {
    let mut running = open(&SimDisk::default()).unwrap();
    running.enqueue(&[1], "first");
    let first = running.writer.begin_round(Hand::Chief).unwrap();
    let last = running.enqueue(&[1], "second");
    let second = running.writer.begin_round(Hand::Deputy).unwrap();
    for round in [second, first] {
        let _ = round.sync(&running.store).unwrap();
        assert_eq!(running.store.durable(), last);
    }
}

#[test]
fn a_sync_does_not_count_after_an_earlier_one_has_failed() {
    let disk = SimDisk::default();
    let mut running = open(&disk).unwrap();
    let lost = running.enqueue(&[1], "first");
    let first = running.writer.begin_round(Hand::Chief).unwrap();
    running.enqueue(&[1], "second");
    let second = running.writer.begin_round(Hand::Deputy).unwrap();

    disk.state().fuse = Some(0);
    assert!(first.sync(&running.store).is_err());
    disk.state().fuse = None;
    disk.forget_dirty_pages();
    assert!(second.sync(&running.store).is_err());
    running.enqueue(&[1], "third");
    assert!(running.writer.round().is_err());
    assert!(running.store.durable() < lost);
}

#[test]
fn without_a_descriptor_to_spare_a_sync_begins_after_the_earlier_have_ended() {
    let disk = SimDisk::default();
    let mut running = open(&disk).unwrap();
    disk.state().is_out_of_descriptors = true;
    running.enqueue(&[1], "first");
    let _first = running.writer.begin_round(Hand::Chief).unwrap();
    running.enqueue(&[1], "second");
    let _second = running.writer.begin_round(Hand::Deputy).unwrap();

    disk.forget_dirty_pages();
    disk.cut_power(&mut Rng::with_seed(0));
    assert_eq!(open(&disk).unwrap().bodies(1).first().unwrap(), b"first");
}

#[test]
fn of_the_threads_that_one_surplus_wakes_only_the_first_is_needed() {
    let inbox = Inbox::new(TINY, 0);
    let gather = |bytes| inbox.commit(vec![enqueuing(&[1], vec![0; bytes])]);
    let needed = || [Hand::Chief, Hand::Deputy].map(|hand| inbox.needs(hand));
    gather(1);
    inbox.take_work(Hand::Chief);
    gather(TINY.surplus_bytes());
    assert!(inbox.wait_for_surplus());
    assert_eq!(needed(), [true, true]);

    inbox.take_work(Hand::Deputy);
    gather(1);
    assert_eq!(needed(), [false, false]);
    inbox.report_back();
    assert_eq!(needed(), [true, false]);
}

#[test]
fn syncs_overlap_only_while_the_disk_is_slow() {
    let slow_sync = Duration::from_millis(1);
    let inbox = Inbox::new(Geometry { slow_sync, ..TINY }, 0);
    inbox.commit(vec![enqueuing(&[1], vec![0; TINY.surplus_bytes()])]);
    let overlaps_after = |syncs, time| {
        (0..syncs).for_each(|_| inbox.note_sync(time));
        inbox.needs(Hand::Deputy)
    };
    assert!(!overlaps_after(20, slow_sync / 2));
    assert!(!overlaps_after(1, 100 * slow_sync), "one stall");
    assert!(overlaps_after(20, 2 * slow_sync));
    assert!(!overlaps_after(20, slow_sync / 2));
}

/// Sends with several unconfirmed, so that all threads work, until the journal fails or all are confirmed.
/// Returns how many are.
fn send_through_threads(disk: &SimDisk, bodies: &[Vec<u8>], fuse: Option<usize>) -> usize {
    let running = open(disk).unwrap();
    disk.state().fuse = fuse;
    let (journal, store) = (running.store.clone(), &*running.store as &dyn Store);
    let threads = std::thread::spawn(move || crew::run(running.writer));
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let mut numbers = Vec::new();
    for body in bodies {
        numbers.push(store.commit(vec![enqueuing(&[1], body.clone())]));
        let oldest_unconfirmed = numbers[numbers.len().saturating_sub(8)];
        if runtime.block_on(store.synced(oldest_unconfirmed)).is_err() {
            break;
        }
    }
    journal.inbox.close();
    assert_eq!(threads.join().unwrap().is_err(), fuse.is_some());
    disk.state().fuse = None;
    let cx = &mut Context::from_waker(Waker::noop());
    let outcomes: Vec<_> = numbers.iter().map(|&number| store.poll_durable(cx, number)).collect();
    assert!(outcomes.iter().all(Poll::is_ready), "a sender would wait for ever");
    outcomes.iter().take_while(|outcome| **outcome == Poll::Ready(Ok(()))).count()
}

#[test]
fn what_the_threads_confirm_survives_wherever_the_disk_stops() {
    let bodies: Vec<_> = (0..=u8::MAX).map(|number| vec![number; 2 * TINY.surplus_bytes()]).collect();
    for fuse in (0..60).map(Some).chain([None]) {
        let disk = SimDisk::default();
        let confirmed = send_through_threads(&disk, &bodies, fuse);
        assert_eq!(confirmed == bodies.len(), fuse.is_none());

        disk.cut_power(&mut Rng::with_seed(fuse.unwrap_or_default() as u64));
        let found = open(&disk).unwrap().bodies(1);
        assert!(found.len() >= confirmed && bodies.starts_with(&found), "fuse {fuse:?}");
    }
}
