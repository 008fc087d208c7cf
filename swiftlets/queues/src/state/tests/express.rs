//! What has to end the short way, in cases that random commands seldom reach.

use std::task::Waker;

use apus_kernel::services::{Outcome, Position, SlowSubscriber};
use apus_message::Timestamp;

use super::numbers;
use super::rig::{Letter, Rig, WINDOW};
use crate::state::offer::LEAD;
use crate::state::seat::SHARE_BYTES;
use crate::state::{Policy, SeatId};

fn with_consumer(policy: Policy, credit: u32) -> (Rig, SeatId) {
    let mut rig = Rig::with_window(Policy { durable: true, ..policy }, 16 * WINDOW);
    let seat = rig.attach(None).unwrap();
    rig.step(|state, _| state.set_credit(seat, credit));
    (rig, seat)
}

fn send_express(rig: &mut Rig, count: u64) -> Vec<Position> {
    let sent = rig.send_burst(Letter::default(), count);
    assert_eq!(rig.state.express.oldest(), Some(sent[0]));
    sent
}

#[test]
fn a_burst_does_not_overtake_what_was_dealt_before_it_when_an_earlier_message_is_rejected() {
    let (mut rig, seat) = with_consumer(Policy::default(), 9);
    let transient = Letter { transient: true, ..Letter::default() };
    let rejected = rig.send(transient);
    assert_eq!(numbers(&rig.take(seat, Waker::noop()).1), [rejected]);
    let mut sent = vec![rig.send(transient)];
    sent.extend(send_express(&mut rig, 3));
    rig.settle(seat, &[rejected], Outcome::Rejected("no".into()));
    assert_eq!(numbers(&rig.drain(seat, 9)), sent);
}

#[test]
fn a_burst_without_credit_goes_to_a_consumer_that_joins() {
    let (mut rig, _) = with_consumer(Policy::default(), 2);
    let sent = send_express(&mut rig, 5);
    let joiner = rig.attach(None).unwrap();
    assert_eq!(numbers(&rig.drain(joiner, 9)), sent[2..]);
}

#[test]
fn a_burst_waits_behind_an_older_message_that_falls_due() {
    let (mut rig, seat) = with_consumer(Policy::default(), 0);
    let mut sent = vec![rig.send(Letter { deliver_at: Some(Timestamp(rig.now.0 + 5)), ..Letter::default() })];
    sent.extend(send_express(&mut rig, 3));
    rig.pass(5);
    assert_eq!(numbers(&rig.drain(seat, 9)), sent);
}

#[test]
fn a_burst_waits_behind_delayed_messages_that_are_found_on_disk_again() {
    let (mut rig, seat) = with_consumer(Policy::default(), 0);
    let (soon, late) = (Timestamp(rig.now.0 + 5), Timestamp(rig.now.0 + 9));
    let tracked = rig.state.max_set_aside() / 4 * 3;
    let early = rig.send_burst(Letter { deliver_at: Some(soon), ..Letter::default() }, tracked as u64);
    let mut sent = Vec::new();
    while !rig.state.timers.has_shed() {
        sent.push(rig.send(Letter { deliver_at: Some(late), ..Letter::default() }));
        rig.catch_up();
    }
    rig.pass(5);
    assert_eq!(numbers(&rig.drain(seat, 999)), early);
    sent.extend(send_express(&mut rig, 3));
    rig.step(|state, _| state.set_credit(seat, 0));
    rig.now = late;
    assert_eq!(numbers(&rig.drain(seat, 999)), sent);
}

#[test]
fn a_paused_queue_gives_nothing_of_a_burst() {
    let (mut rig, seat) = with_consumer(Policy::default(), 9);
    let sent = send_express(&mut rig, 3);
    rig.step(|state, effects| state.set_paused(true, effects));
    assert_eq!(rig.drain(seat, 9), []);
    rig.step(|state, effects| state.set_paused(false, effects));
    assert_eq!(numbers(&rig.drain(seat, 9)), sent);
}

#[test]
fn a_subscription_that_overflows_pushes_the_oldest_of_a_burst_out() {
    let mut policy = Policy { slow_subscriber: Some(SlowSubscriber::DropOldest), ..Policy::default() };
    policy.limits.max_messages = 4.try_into().ok();
    let (mut rig, seat) = with_consumer(policy, 0);
    let mut sent = send_express(&mut rig, 3);
    sent.extend(rig.send_burst(Letter::default(), 3));
    assert_eq!(Vec::from_iter(std::iter::from_fn(|| rig.bury())), sent[..2]);
    assert_eq!(numbers(&rig.drain(seat, 9)), sent[2..]);
}

#[test]
fn a_burst_that_waits_for_credit_does_not_count_as_passed_over() {
    let (mut rig, _) = with_consumer(Policy::default(), 2);
    send_express(&mut rig, 5);
    assert_eq!(rig.state.holdups().passed_over, 0);
}

#[test]
fn a_producer_that_never_pauses_does_not_keep_synced_messages_from_a_consumer_with_much_credit() {
    const BURST: u64 = 4 * LEAD as u64;
    let mut rig = Rig::with_window(Policy { durable: true, ..Policy::default() }, 16 * SHARE_BYTES);
    let seat = rig.attach(None).unwrap();
    rig.step(|state, _| state.set_credit(seat, u32::MAX));
    let first = send_express(&mut rig, BURST)[0];
    (0..3).for_each(|_| _ = rig.send_burst(Letter::default(), BURST));
    rig.sync(usize::MAX);
    (0..4).for_each(|_| _ = rig.send_burst(Letter::default(), BURST));
    assert_eq!(rig.state.express.oldest(), Some(first));
    assert_eq!(numbers(&rig.take(seat, Waker::noop()).1).first(), Some(&first));
}

#[test]
fn bursts_are_dealt_only_a_share_ahead_however_much_credit_there_is() {
    const BURST: u64 = 4 * LEAD as u64;
    let mut rig = Rig::with_window(Policy { durable: true, ..Policy::default() }, 16 * SHARE_BYTES);
    let seat = rig.attach(None).unwrap();
    rig.step(|state, _| state.set_credit(seat, u32::MAX));
    let sent: Vec<_> = (0..8).flat_map(|_| rig.send_burst(Letter::default(), BURST)).collect();
    assert_eq!(rig.state.express.memory, rig.state.memory());
    assert!(rig.store.latest.offer < sent[7 * BURST as usize], "a crash would mark them all as redelivered");
    assert_eq!(numbers(&rig.drain(seat, u32::MAX)), sent);
}

#[test]
fn a_burst_that_is_partly_taken_keeps_its_order_once_memory_is_short() {
    let mut rig = Rig::with_window(Policy { durable: true, ..Policy::default() }, 16 * SHARE_BYTES);
    let seat = rig.attach(None).unwrap();
    let sent = send_express(&mut rig, 5000);
    let mut taken = numbers(&rig.drain(seat, 7));
    rig.step(|state, _| state.set_credit(seat, 100));
    rig.step(|state, _| state.set_frugal(true));
    assert_eq!(rig.state.express.oldest(), None);
    taken.extend(numbers(&rig.drain(seat, u32::MAX)));
    assert_eq!(taken, sent);
    rig.settle(seat, &taken, Outcome::Accepted);
    rig.catch_up();
    assert_eq!((rig.store.synced.entries.len(), rig.state.memory()), (0, 0));
}

#[test]
fn bursts_are_left_to_the_disk_once_memory_is_short() {
    let mut rig = Rig::with_window(Policy { durable: true, ..Policy::default() }, 16 * SHARE_BYTES);
    let seat = rig.attach(None).unwrap();
    let sent = send_express(&mut rig, 5000);
    rig.step(|state, _| state.set_frugal(true));
    assert!(rig.state.memory() < SHARE_BYTES, "{}", rig.state.memory());
    assert_eq!(numbers(&rig.drain(seat, u32::MAX)), sent);
}
