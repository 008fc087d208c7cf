//! Messages, credit, windows and outcomes.

use super::*;
use crate::codec::Encode;
use crate::protocol::Transfer;

fn pattern(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index % 251) as u8).collect()
}

#[test]
fn neighbours_are_settled_in_ranges_even_where_the_ids_wrap() {
    let mut pair = Pair::new(Limits::default());
    let link = pair.link(100);
    (0..100).for_each(|token| pair.send(link, token, vec![token as u8]));
    assert_eq!(pair.client.engine.status(link), LinkStatus { unsettled: 100, ..LinkStatus::default() });
    pair.run();
    for (index, (receipt, payload)) in pair.server.messages().into_iter().enumerate() {
        assert_eq!(payload, Ok(vec![index as u8]));
        pair.server.engine.settle(receipt.unwrap(), Outcome::Accepted);
    }
    assert!(pair.server.engine.output().len() < 64);
    pair.run();
    assert_eq!(
        pair.client.outcomes(),
        (0..100).map(|token| (token, Some(Outcome::Accepted))).collect::<Vec<_>>()
    );
    assert_eq!(pair.client.engine.status(link).unsettled, 0);
}

#[test]
fn one_disposition_may_span_the_wrap() {
    let mut pair = Pair::new(Limits::default());
    let link = pair.link(4);
    (0..4).for_each(|token| pair.send(link, token, "x"));
    let (role, state) = (crate::Role::Receiver, crate::protocol::State::default());
    let range = crate::protocol::Disposition { role, first: u32::MAX, last: 0, settled: true, state };
    pair.server.engine.output.frame(0, range);
    pair.run();
    assert_eq!(pair.client.outcomes(), [(1, None), (2, None)]);
}

#[test]
fn credit_allows_for_messages_that_are_under_way() {
    let mut pair = Pair::new(Limits::default());
    let link = pair.link(10);
    (0..6).for_each(|token| pair.send(link, token, "x"));
    pair.server.engine.set_credit(link, 8, false);
    pair.run();
    assert_eq!((pair.client.engine.status(link).credit, pair.server.engine.status(link).credit), (2, 2));
}

#[test]
fn messages_of_every_size_cross_small_frames_and_a_narrow_window() {
    let mut pair = Pair::new(Limits { max_frame_bytes: 512, session_window: 2, ..Limits::default() });
    let link = pair.link(1000);
    let sizes = || (0..3).chain(460..520).chain(930..960).chain([100_000]);
    for size in sizes() {
        pair.client.engine.send(link, 0, false, b"head", &pattern(size).into());
    }
    assert!(pair.client.engine.output().len() <= 2 * 512, "the window allows two frames");
    pair.run();
    let payloads: Vec<_> = pair.server.messages().into_iter().map(|(_, payload)| payload.unwrap()).collect();
    assert_eq!(payloads, sizes().map(|size| [b"head".to_vec(), pattern(size)].concat()).collect::<Vec<_>>());
}

#[test]
fn a_large_message_is_framed_piecemeal_and_lets_other_links_pass() {
    let mut pair = Pair::new(Limits::default());
    let (bulk, urgent) = (pair.link(1), pair.link(1));
    pair.send(bulk, 0, pattern(4 << 20));
    assert!(pair.client.engine.output().len() < 200 << 10);
    pair.send(urgent, 1, "urgent");
    (0..3).for_each(|_| _ = pair.step());
    assert_eq!(pair.server.messages()[0].1, Ok(b"urgent".to_vec()));
    pair.run();
    assert!(pair.server.messages()[0].1 == Ok(pattern(4 << 20)));
}

#[test]
fn an_aborted_message_uses_credit_and_leaves_nothing_behind() {
    let mut pair = Pair::new(Limits::default());
    let link = pair.link(2);
    let begun = Transfer { delivery_id: Some(7), more: true, ..Transfer::default() };
    let aborted = Transfer { aborted: true, ..Transfer::default() };
    let whole = Transfer { delivery_id: Some(8), ..Transfer::default() };
    for (transfer, bytes) in [(begun, b"lost"), (aborted, b"lost"), (whole, b"kept")] {
        pair.client.engine.output.frame_with(0, |out| {
            transfer.encode(out);
            out.extend(bytes);
        });
    }
    pair.run();
    assert_eq!(pair.server.messages().pop().unwrap().1, Ok(b"kept".to_vec()));
    assert_eq!((pair.server.engine.status(link).credit, pair.server.engine.unfinished_bytes), (0, 0));
}

#[test]
fn a_drain_ends_only_after_the_waiting_messages() {
    let mut pair = Pair::new(Limits::default());
    let link = pair.link(0);
    pair.server.engine.set_credit(link, 10, true);
    pair.run();
    pair.send(link, 0, pattern(1 << 20));
    pair.client.engine.finish_drain(link);
    pair.run();
    assert_eq!((pair.server.messages().len(), pair.server.engine.status(link).credit), (1, 9));

    pair.client.engine.finish_drain(link);
    pair.run();
    assert_eq!(pair.server.engine.status(link).credit, 0);
    pair.server.engine.set_credit(link, 3, false);
    pair.run();
    assert_eq!(pair.client.engine.status(link).credit, 3);
}

#[test]
fn an_echo_is_answered_with_the_state_of_the_link() {
    let mut pair = Pair::new(Limits::default());
    let link = pair.link(5);
    pair.client.engine.echo(link);
    pair.server.feed(&pair.client.written());
    assert_eq!(
        pair.client.engine.read(&mut &pair.server.written()[..]),
        Some(Event::Flow { link, transaction: None })
    );
}

#[test]
fn a_receiver_that_settles_second_leaves_the_settling_to_the_sender() {
    let mut pair = Pair::new(Limits::default());
    let link =
        pair.link_with(1, Attach { receiver_settles_second: true, ..Attach::sender("s", Terminus::at("q")) });
    pair.send(link, 5, "x");
    pair.run();
    let receipt = pair.server.messages()[0].0.unwrap();
    pair.server.engine.settle(receipt, Outcome::Released);
    pair.run();
    let [Event::Outcome { deliveries, outcome: Some(Outcome::Released), .. }] = &pair.client.events[..]
    else {
        panic!("{:?}", pair.client.events)
    };
    assert!(matches!(deliveries[..], [(5, Some(_))]), "{deliveries:?}");
}

#[test]
fn a_message_sent_settled_is_accepted_once_it_is_written() {
    let mut pair = Pair::new(Limits::default());
    let link = pair.link(1);
    pair.client.engine.send(link, 9, true, &[], &"x".into());
    pair.client.feed(&[]);
    assert_eq!(pair.client.outcomes(), []);
    pair.run();
    assert_eq!(pair.client.outcomes(), [(9, Some(Outcome::Accepted))]);
    assert_eq!(pair.server.messages(), [(None, Ok(b"x".to_vec()))]);
}

#[test]
fn waiting_messages_are_released_when_their_credit_is_withdrawn() {
    let mut pair = Pair::new(Limits::default());
    let link = pair.link(3);
    (0..3).for_each(|token| pair.send(link, token, pattern(1 << 20)));
    pair.step();
    pair.server.engine.set_credit(link, 0, false);
    pair.run();
    assert_eq!(pair.client.outcomes(), [(1, Some(Outcome::Released)), (2, Some(Outcome::Released))]);
    assert_eq!(pair.server.messages().len(), 1);
}

#[test]
fn abandoned_messages_are_told_apart_by_whether_they_were_written() {
    let mut pair = Pair::new(Limits::default());
    let (link, other) = (pair.link(4), pair.link(1));
    pair.send(link, 0, "written");
    pair.send(other, 9, "another link's");
    pair.run();
    pair.send(link, 1, "framed");
    pair.send(link, 2, pattern(1 << 20));
    pair.send(link, 3, "waiting");
    pair.client.engine.output();
    let mut abandoned = pair.client.engine.abandon(|ending| ending == link);
    abandoned.values_mut().for_each(|tokens| tokens.unwritten.sort());
    assert_eq!(abandoned, [(link, Unsettled { written: vec![0], unwritten: vec![1, 2, 3] })].into());
    assert_eq!(pair.client.engine.status(other).unsettled, 1);
}

#[test]
fn outcomes_in_runs_reach_their_own_links_across_gaps_and_the_wrap() {
    let mut pair = Pair::new(Limits::default());
    let (one, other) = (pair.link(10), pair.link(10));
    for (token, link) in (0..).zip([one, one, one, one, other, one, one, one]) {
        pair.send(link, token, "x");
    }
    pair.run();
    let mut receipts: Vec<_> =
        pair.server.messages().into_iter().map(|(receipt, _)| receipt.unwrap()).collect();
    let skipped = receipts.remove(6);
    pair.server.engine.settle_all(&[], &Outcome::Released);
    pair.server.engine.settle_all(&receipts, &Outcome::Accepted);
    pair.run();
    let ended = pair.client.events.drain(..).flat_map(|event| match event {
        Event::Outcome { link, deliveries, outcome: Some(Outcome::Accepted), .. } => {
            deliveries.into_iter().map(move |(token, _)| (token, link))
        }
        other => panic!("{other:?}"),
    });
    assert!(ended.eq([(0, one), (1, one), (2, one), (3, one), (4, other), (5, one), (7, one)]));
    assert_eq!([one, other].map(|link| pair.client.engine.status(link).unsettled), [1, 0]);

    pair.server.engine.settle_all(&[skipped], &Outcome::Released);
    pair.run();
    assert_eq!(pair.client.outcomes(), [(6, Some(Outcome::Released))]);
}
