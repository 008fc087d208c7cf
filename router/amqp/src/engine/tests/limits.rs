//! What happens past each limit.

use super::*;
use crate::protocol::Transfer;

fn conditions(side: &mut Side) -> Vec<Option<String>> {
    side.messages().into_iter().map(|(_, payload)| payload.err().map(|error| error.condition)).collect()
}

#[test]
fn an_oversized_frame_is_refused_by_its_header() {
    let mut pair = Pair::new(Limits::default());
    pair.server.feed(&[0x7f, 0, 0, 0, 2, 0, 0, 0]);
    pair.run();
    assert_eq!(
        pair.client.error().description,
        "a frame of 2130706432 bytes is larger than the limit of 65536"
    );
}

#[test]
fn a_frame_that_the_peer_could_not_take_closes_the_connection_but_a_long_error_is_cut() {
    let mut pair = Pair::new(Limits { max_frame_bytes: 512, ..Limits::default() });
    let link = pair.link(0);
    pair.client.engine.detach(link, true, Some(Error::new(condition::NOT_FOUND, "ü".repeat(600))));
    pair.run();
    assert!(pair.server.error().description.starts_with("üüü"));

    pair.client.engine.attach(SessionId(0), Attach::sender(&"n".repeat(600), Terminus::at("q"))).unwrap();
    pair.run();
    assert_eq!(pair.server.error().condition, condition::FRAME_SIZE_TOO_SMALL);
}

#[test]
fn one_session_too_many_closes_the_connection() {
    let mut pair = Pair::new(Limits { max_sessions: 1, ..Limits::default() });
    assert_eq!(pair.client.engine.begin().unwrap_err().condition, condition::RESOURCE_LIMIT_EXCEEDED);

    pair.client.engine.peer_channel_max = 1;
    pair.client.engine.begin().unwrap();
    pair.run();
    assert!(pair.client.error().description.starts_with("a connection may have 1 sessions"));
}

#[test]
fn links_past_the_limit_are_refused_and_refusals_cannot_pile_up() {
    let mut pair = Pair::new(Limits { max_links: 2, ..Limits::default() });
    (0..3).for_each(|_| _ = pair.link(0));
    assert!(pair.client.error().description.starts_with("a connection may have 2 links"));
    pair.link(0);
    assert!(!pair.server.engine.is_closed());
    pair.link(0);
    assert!(pair.server.engine.is_closed());
}

#[test]
fn an_oversized_message_is_discarded_and_its_link_lives_on() {
    let mut pair = Pair::new(Limits { max_message_bytes: 100_000, ..Limits::default() });
    let link = pair.link(3);
    [100_001, 900_000, 100_000].into_iter().for_each(|size| pair.send(link, 0, vec![0; size]));
    pair.run();
    let too_large = Some(condition::MESSAGE_SIZE_EXCEEDED.to_owned());
    assert_eq!(conditions(&mut pair.server), [too_large.clone(), too_large, None]);
    assert_eq!(pair.server.engine.unfinished_bytes, 0);
}

#[test]
fn unfinished_messages_share_one_limit() {
    let mut pair = Pair::new(Limits { max_unfinished_bytes: 1 << 20, ..Limits::default() });
    for link in [pair.link(1), pair.link(1)] {
        pair.send(link, 0, vec![0; 900_000]);
    }
    pair.run();
    let mut conditions = conditions(&mut pair.server);
    conditions.sort();
    assert_eq!(conditions, [None, Some(condition::RESOURCE_LIMIT_EXCEEDED.to_owned())]);
}

#[test]
fn a_message_without_credit_or_in_another_format_is_an_error() {
    let mut pair = Pair::new(Limits::default());
    pair.link(1);
    for (id, message_format) in [(0, 0x8001_3700), (1, 0)] {
        pair.client
            .engine
            .output
            .frame(0, Transfer { delivery_id: Some(id), message_format, ..Transfer::default() });
    }
    pair.run();
    let expected = [condition::NOT_IMPLEMENTED, condition::TRANSFER_LIMIT_EXCEEDED];
    assert_eq!(conditions(&mut pair.server), expected.map(|condition| Some(condition.to_owned())));
}

#[test]
fn a_transfer_on_an_unknown_handle_closes_the_connection() {
    let mut pair = Pair::new(Limits::default());
    pair.client.engine.output.frame(0, Transfer { handle: 5, ..Transfer::default() });
    pair.run();
    assert_eq!(pair.client.error().condition, condition::UNATTACHED_HANDLE);
}
