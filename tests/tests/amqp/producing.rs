//! Confirmations, credit, refusals and the anonymous relay.

use apus_amqp::{Outcome, condition};
use apus_kernel::DropReason;

use crate::peer::{Peer, addressed, bytes, rejection, text};
use crate::router::Router;

#[test]
fn a_message_is_on_disk_by_the_time_it_is_confirmed() {
    let router = Router::with_orders();
    let mut peer = Peer::connect(&router);
    let link = peer.sender("orders");
    for count in 1..=50 {
        let token = peer.send(link, text(count));
        assert_eq!(peer.outcome(token), Outcome::Accepted);
        assert_eq!(router.synced_messages(), count);
    }
}

#[test]
fn a_full_queue_grants_no_credit_and_holds_up_no_other_link() {
    let router = Router::start("queues: { small: { max-messages: 2 }, other: {} }");
    let mut peer = Peer::connect(&router);
    let (first, second) = (peer.sender("small"), peer.sender("small"));
    peer.wait(|peer| peer.credit(first) == 2 && peer.credit(second) == 2);
    let tokens =
        [(first, 0), (first, 1), (second, 2), (second, 3)].map(|(link, body)| peer.send(link, text(body)));
    peer.fill("other", [text("passes")]);
    assert_eq!(tokens.map(|token| peer.heard.outcomes.contains_key(&token)), [true, true, false, false]);
    assert_eq!((peer.credit(first), peer.credit(second), router.depth("small")), (0, 0, 2));

    // The consumer shares the connection, so this shows that the socket is still read.
    peer.receiver("small", 10);
    for expected in ["0", "1", "2", "3"] {
        let received = peer.receive();
        assert_eq!(received.text(), expected);
        peer.settle(&received, Outcome::Accepted);
    }
    assert_eq!(peer.outcome(tokens[3]), Outcome::Accepted);
    peer.wait(|peer| peer.credit(first) > 0 && peer.credit(second) > 0);
}

#[test]
fn what_is_held_back_for_full_queues_is_bounded_and_refused_when_its_link_ends() {
    let router = Router::start("queues: { small: { max-bytes: 1MiB } }");
    let mut peer = Peer::connect(&router);
    let (link, late) = (peer.sender("small"), peer.sender("small"));
    let tokens: Vec<_> = (0..80).map(|_| peer.send(link, bytes(1_000_000))).collect();
    let error = rejection(peer.outcome(tokens[79]));
    assert!(error.description.contains("already holds back 64MiB"), "{error}");
    assert_eq!(peer.outcome(tokens[0]), Outcome::Accepted);
    assert!(tokens[1..60].iter().all(|token| !peer.heard.outcomes.contains_key(token)));

    let token = peer.send(late, bytes(1_000_000));
    assert_eq!(rejection(peer.outcome(token)).condition, condition::RESOURCE_LIMIT_EXCEEDED);

    peer.detach(link);
    let token = peer.send_as(late, true, bytes(1_000_000));
    peer.round_trip();
    assert_eq!(peer.outcome(token), Outcome::Accepted, "it was written");
    assert!(peer.detach(late).unwrap().description.contains("queue `small` is full"));
    assert_eq!(router.depth("small"), 1);
}

#[test]
fn a_bad_message_is_rejected_alone() {
    let router = Router::start("max-message-size: 1MiB\nqueues: { orders: {} }");
    let mut peer = Peer::connect(&router);
    let link = peer.sender("orders");
    let too_large = peer.send(link, bytes(2 << 20));
    peer.wire.engine.send(link, 999, false, b"no sections", &Default::default());
    let good = peer.send(link, text("good"));

    assert_eq!(rejection(peer.outcome(too_large)).condition, condition::MESSAGE_SIZE_EXCEEDED);
    assert_eq!(rejection(peer.outcome(999)).condition, condition::DECODE_ERROR);
    assert_eq!((peer.outcome(good), router.depth("orders")), (Outcome::Accepted, 1));
}

#[test]
fn bad_messages_in_a_burst_cost_their_neighbours_nothing() {
    let router = Router::with_orders();
    let mut peer = Peer::connect(&router);
    let link = peer.sender("orders");
    let is_bad = |place: &usize| [7, 8, 30].contains(place);
    let tokens = Vec::from_iter((0..40).map(|place| match is_bad(&place) {
        true => peer.transfer(link, false, b"no sections", &Default::default()),
        false => peer.send(link, text(place)),
    }));

    peer.receiver("orders", 40);
    for (place, token) in tokens.into_iter().enumerate() {
        if is_bad(&place) {
            assert_eq!(rejection(peer.outcome(token)).condition, condition::DECODE_ERROR);
        } else {
            assert_eq!(
                (peer.outcome(token), peer.receive().text()),
                (Outcome::Accepted, &*place.to_string())
            );
        }
    }
}

#[test]
fn a_refused_message_that_was_sent_settled_closes_its_link_with_the_reason() {
    let router = Router::with_orders();
    let mut peer = Peer::connect(&router);
    let link = peer.relay();
    let before = peer.send(link, addressed("orders", "kept"));
    peer.send_as(link, true, addressed("nowhere", "refused"));
    let error = peer.detached(link).unwrap();
    assert!(error.condition == condition::NOT_FOUND && error.description.contains("`nowhere`"), "{error}");
    assert_eq!(peer.heard.outcomes[&before], Outcome::Accepted);
    assert_eq!(router.context().drops().get(DropReason::Refused), 1);
}

#[test]
fn the_relay_keeps_order_across_links_and_more_destinations_than_it_caches() {
    let router = Router::start("auto-create: true");
    let mut peer = Peer::connect(&router);
    let links = [peer.relay(), peer.relay()];
    let send = |index: usize| peer.send(links[index / 7 % 2], addressed(&format!("q{}", index % 70), index));
    for token in (0..700).map(send).collect::<Vec<_>>() {
        assert_eq!(peer.outcome(token), Outcome::Accepted);
    }
    for queue in [0, 33, 69] {
        let link = peer.receiver(&format!("q{queue}"), 0);
        let bodies: Vec<usize> =
            peer.drain(link).iter().map(|received| received.text().parse().unwrap()).collect();
        assert_eq!(bodies, (queue..700).step_by(70).collect::<Vec<_>>());
    }
}

#[test]
fn the_relay_refuses_rather_than_waits() {
    let router = Router::start("queues: { small: { max-messages: 1 }, other: {} }");
    let mut peer = Peer::connect(&router);
    let link = peer.relay();
    let contents = [addressed("small", 1), addressed("small", 2), text("no address"), addressed("other", 3)];
    let [fits, full, unaddressed, other] = contents.map(|content| peer.send(link, content));
    assert_eq!(rejection(peer.outcome(full)).condition, condition::RESOURCE_LIMIT_EXCEEDED);
    assert_eq!(rejection(peer.outcome(unaddressed)).condition, condition::INVALID_FIELD);
    assert_eq!([peer.outcome(fits), peer.outcome(other)], [Outcome::Accepted, Outcome::Accepted]);
}
