//! Single behaviours here; `random` checks all of them together against a model.

mod express;
mod model;
mod random;
mod rig;
mod store;

use std::task::Waker;

use apus_kernel::services::{DeadLettering, Delivery, Outcome, Position};
use apus_message::Timestamp;

use super::offer::LEAD;
use super::seat::SHARE_BYTES;
use super::{Policy, SeatId, cost};
use rig::{Letter, Rig};

/// Far more slots than the rig's window allows for, and far fewer than the tests' backlogs.
const FEW: usize = 60;

fn queue(max_deliveries: u32) -> Rig {
    let dead_lettering = DeadLettering::new(Some(max_deliveries), None, Some(true));
    Rig::new(Policy { durable: true, dead_lettering, ..Policy::default() })
}

fn fill(rig: &mut Rig, count: usize, letter: Letter) -> Vec<Position> {
    (0..count).map(|_| rig.send(letter)).collect()
}

fn numbers(deliveries: &[Delivery]) -> Vec<Position> {
    deliveries.iter().map(|delivery| delivery.number).collect()
}

/// Settles all that is available, ten at a time, and returns it.
fn consume(rig: &mut Rig, seat: SeatId, outcome: &Outcome) -> Vec<Position> {
    let batch = || {
        let taken = numbers(&rig.drain(seat, 10));
        rig.settle(seat, &taken, outcome.clone());
        Some(taken).filter(|taken| !taken.is_empty())
    };
    std::iter::from_fn(batch).flatten().collect()
}

#[test]
fn a_selector_reads_each_paged_message_once_however_many_new_ones_arrive() {
    let rig = &mut queue(0);
    let backlog = fill(rig, 200, Letter::default());
    let wanted = rig.send(Letter { colour: 1, ..Letter::default() });
    let seat = rig.attach(Some(1)).unwrap();
    assert_eq!(consume(rig, seat, &Outcome::Accepted), [wanted]);
    for _ in 0..100 {
        fill(rig, 10, Letter::default());
        let wanted = rig.send(Letter { colour: 1, ..Letter::default() });
        assert_eq!(consume(rig, seat, &Outcome::Accepted), [wanted]);
    }
    assert!(backlog.iter().all(|number| rig.reads.contains_key(number)));
    assert!(rig.reads.values().all(|&reads| reads == 1));
    assert!(rig.slots() < FEW);
}

#[test]
fn a_backlog_is_read_while_newer_messages_wait_for_their_sync() {
    let rig = &mut queue(0);
    let mut all = fill(rig, 20, Letter::default());
    rig.catch_up();
    let synced = rig.store.durable;
    all.extend(fill(rig, 20, Letter::default()));
    let seat = rig.attach(None).unwrap();
    while rig.page() {}
    assert!(rig.reads.contains_key(&all[0]));
    assert_eq!(rig.store.durable, synced);
    assert_eq!(consume(rig, seat, &Outcome::Accepted), all);
}

#[test]
fn a_quiet_queue_beside_a_busy_one_delivers_each_message_as_soon_as_it_is_synced() {
    for (group, goes_express) in [(None, true), (Some(1), false)] {
        let rig = &mut Rig::with_window(Policy { durable: true, ..Policy::default() }, SHARE_BYTES);
        let seat = rig.attach(None).unwrap();
        rig.step(|state, _| state.set_credit(seat, 1000));
        let send_among_others = |_| {
            rig.store.position += 2 * LEAD as u64;
            rig.send(Letter { group, ..Letter::default() })
        };
        let sent = [(); 8].map(send_among_others);
        assert_eq!(rig.state.express.oldest().is_some(), goes_express);
        for number in sent {
            rig.sync(1);
            assert_eq!(
                (rig.store.durable, rig.take(seat, Waker::noop()).1),
                (number, vec![]),
                "it is not offered"
            );
            rig.sync(1);
            assert_eq!(numbers(&rig.take(seat, Waker::noop()).1), [number]);
        }
    }
}

#[test]
fn a_read_does_not_bring_back_a_message_whose_removal_waits_for_its_sync() {
    let rig = &mut queue(0);
    let (first, other) = (rig.send(Letter { colour: 1, ..Letter::default() }), rig.send(Letter::default()));
    let last = rig.send(Letter { colour: 1, ..Letter::default() });
    let seat = rig.attach(Some(1)).unwrap();
    assert_eq!(numbers(&rig.drain(seat, 2)), [first, last]);
    rig.settle(seat, &[first, last], Outcome::Accepted);
    let seat = rig.attach(None).unwrap();
    assert_eq!(numbers(&rig.drain(seat, 3)), [other]);
}

#[test]
fn a_failing_message_comes_three_times_at_once_and_then_ever_more_slowly() {
    let rig = &mut queue(11);
    let (number, seat) = (rig.send(Letter::default()), rig.attach(None).unwrap());
    for (count, seconds) in (0..).zip([0, 0, 0, 1, 2, 4, 8, 16, 32, 60, 60]) {
        if seconds > 0 {
            rig.pass(seconds * 1000 - 1);
            assert_eq!(rig.drain(seat, 1), []);
            rig.pass(1);
        }
        assert_eq!(rig.drain(seat, 1)[0].message.envelope.delivery_count, count);
        rig.settle(seat, &[number], Outcome::Failed);
    }
    assert_eq!(rig.bury(), Some(number));
}

#[test]
fn a_lost_consumer_marks_all_that_it_held_and_counts_only_against_the_oldest() {
    let rig = &mut queue(2);
    let sent = fill(rig, 50, Letter::default());
    for crashes in 0..20 {
        let seat = rig.attach(None).unwrap();
        let taken = rig.drain(seat, 50);
        assert_eq!(numbers(&taken), sent[crashes / 2..]);
        assert!(taken.iter().all(|delivery| delivery.message.envelope.delivery_count == crashes as u32));
        rig.step(|state, effects| state.detach(seat, effects));
    }
    assert_eq!(Vec::from_iter(std::iter::from_fn(|| rig.bury())), sent[..10]);
}

#[test]
fn a_consumer_keeps_its_turn_while_it_is_without_credit() {
    let rig = &mut queue(0);
    let [steady, polling] = [(); 2].map(|()| rig.attach(None).unwrap());
    rig.step(|state, _| state.set_credit(steady, 10));
    rig.step(|state, _| state.set_credit(polling, 10));
    let first = rig.send(Letter::default());
    rig.step(|state, _| state.set_credit(polling, 0));
    rig.step(|state, _| state.set_credit(polling, 10));
    let second = rig.send(Letter::default());
    assert_eq!([steady, polling].map(|seat| numbers(&rig.drain(seat, 10))), [[first], [second]]);
}

#[test]
fn credit_that_is_taken_back_does_not_let_a_group_overtake() {
    let rig = &mut queue(0);
    let seat = rig.attach(None).unwrap();
    rig.step(|state, _| state.set_credit(seat, 2));
    let sent = [None, Some(1)].map(|group| rig.send(Letter { group, ..Letter::default() }));
    rig.step(|state, _| state.set_credit(seat, 0));
    assert_eq!(numbers(&rig.drain(seat, 2)), sent);
}

#[test]
fn delayed_messages_that_fall_due_before_an_idle_consumer_do_not_pile_up_in_memory() {
    let rig = &mut queue(0);
    let (seat, mut sent) = (rig.attach(None).unwrap(), Vec::new());
    for _ in 0..500 {
        sent.push(rig.send(Letter { deliver_at: Some(Timestamp(rig.now.0 + 5)), ..Letter::default() }));
        rig.pass(10);
    }
    assert!(rig.slots() < FEW, "{}", rig.slots());
    assert_eq!(consume(rig, seat, &Outcome::Accepted), sent);
}

#[test]
fn more_delayed_messages_than_timers_all_come_on_time() {
    let rig = &mut queue(0);
    let (seat, start) = (rig.attach(None).unwrap(), rig.now.0);
    let send = |wait| rig.send(Letter { deliver_at: Some(Timestamp(start + wait)), ..Letter::default() });
    let sent: Vec<_> = (1..=200).rev().map(send).collect();
    for &number in sent.iter().rev() {
        assert!(rig.slots() < FEW);
        rig.pass(1);
        assert_eq!(consume(rig, seat, &Outcome::Accepted), [number]);
    }
}

#[test]
fn a_delayed_message_that_expires_first_leaves_then() {
    let rig = &mut queue(0);
    rig.attach(None);
    let [expires_at, deliver_at] = [5000, 500_000].map(|wait| Some(Timestamp(rig.now.0 + wait)));
    let number = rig.send(Letter { expires_at, deliver_at, ..Letter::default() });
    rig.pass(5000);
    assert_eq!(rig.bury(), Some(number));
}

#[test]
fn an_outage_cuts_no_back_off_short_and_fills_no_memory() {
    let rig = &mut queue(4);
    fill(rig, 500, Letter::default());
    for _ in 0..5 {
        let seat = rig.attach(None).unwrap();
        consume(rig, seat, &Outcome::Failed);
        rig.step(|state, effects| state.detach(seat, effects));
    }
    assert_eq!(rig.bury(), None, "no time has passed");
    assert!(rig.slots() < FEW);
}

#[test]
fn expired_messages_wait_on_disk_for_a_full_dead_letter_queue_and_hold_up_nothing() {
    let rig = &mut queue(0);
    let expires_at = Some(rig.now);
    let mut expired = fill(rig, 300, Letter { expires_at, ..Letter::default() });
    let (live, seat) = (rig.send(Letter::default()), rig.attach(None).unwrap());
    assert_eq!(consume(rig, seat, &Outcome::Accepted), [live]);
    assert!(rig.slots() < FEW, "{}", rig.slots());
    rig.pass(1000);
    while let Some(buried) = rig.bury() {
        expired.retain(|number| *number != buried);
        rig.catch_up();
    }
    assert_eq!(expired, []);
}

#[test]
fn rejections_that_a_full_dead_letter_queue_cannot_take_are_bounded() {
    let rig = &mut queue(0);
    fill(rig, 300, Letter::default());
    let (seat, rejected) = (rig.attach(None).unwrap(), Outcome::Rejected("no".into()));
    let mut buried = 0;
    while !consume(rig, seat, &rejected).is_empty() {
        assert!(rig.slots() < FEW, "{}", rig.slots());
        buried += std::iter::from_fn(|| rig.bury()).count();
    }
    assert_eq!(buried, 300);
}

#[test]
fn a_queue_without_consumers_keeps_nothing_in_memory() {
    for backlog in 1..20 {
        let rig = &mut queue(0);
        let seat = rig.attach(None).unwrap();
        fill(rig, backlog, Letter::default());
        rig.step(|state, effects| state.detach(seat, effects));
        assert_eq!(rig.slots(), 0);
    }
}

#[test]
fn a_stuck_consumer_that_was_alone_keeps_only_a_small_share_from_one_that_joins() {
    let mut rig = Rig::with_window(Policy { durable: true, ..Policy::default() }, 16 * SHARE_BYTES);
    let stuck = rig.attach(None).unwrap();
    rig.step(|state, _| state.set_credit(stuck, u32::MAX));
    let sent = fill(&mut rig, 5000, Letter::default());
    rig.state.unfold();
    assert_eq!(rig.state.seats[&stuck].share, sent);

    let joiner = rig.attach(None).unwrap();
    let taken = rig.drain(joiner, u32::MAX);
    let kept = SHARE_BYTES.div_ceil(cost(taken[0].message.size())) as usize;
    assert_eq!(numbers(&taken), sent[kept..]);
    assert_eq!(numbers(&rig.drain(stuck, u32::MAX)), sent[..kept]);
}

#[test]
fn a_sole_consumer_gets_no_larger_share_while_memory_is_short() {
    let mut rig = Rig::with_window(Policy { durable: true, ..Policy::default() }, 16 * SHARE_BYTES);
    rig.state.set_frugal(true);
    let stuck = rig.attach(None).unwrap();
    rig.step(|state, _| state.set_credit(stuck, u32::MAX));
    fill(&mut rig, 5000, Letter::default());
    rig.catch_up();
    assert_eq!(rig.state.seats[&stuck].share_cost / SHARE_BYTES, 1);
}
