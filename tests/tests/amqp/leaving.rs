//! What becomes of the messages that a consumer holds when it goes.

use apus_amqp::{Attach, Error, LinkId, Terminus};

use crate::peer::{FAILED, Peer, counted, text};
use crate::router::Router;

fn filled() -> Router {
    let router = Router::start("queues: { orders: { max-deliveries: 2 } }");
    Peer::connect(&router).fill("orders", ["a", "b", "c"].map(text));
    router
}

/// With the default outcome that Qpid JMS names.
fn consumer(peer: &mut Peer) -> LinkId {
    peer.attach(Attach::receiver("", Terminus { default_outcome: Some(FAILED), ..Terminus::at("orders") }))
        .unwrap()
}

#[test]
fn a_lost_consumer_marks_all_and_counts_against_the_oldest() {
    for connect in [Peer::connect, Peer::qpid_jms] {
        let router = filled();
        let mut first = connect(&router);
        let link = consumer(&mut first);
        first.drain(link);
        drop(first);

        let mut second = connect(&router);
        let link = consumer(&mut second);
        second.wire.engine.set_credit(link, 3, false);
        assert_eq!(counted(&[(); 3].map(|()| second.receive())), [("a", 1), ("b", 1), ("c", 1)]);
        second.wire.engine.detach(link, true, Some(Error::new("shop:crash", "")));
        second.detached(link);

        let link = consumer(&mut second);
        assert_eq!(counted(&second.drain(link)), [("b", 2), ("c", 2)]);
        second.receiver("dlq", 1);
        assert_eq!(second.receive().text(), "a");
    }
}

#[test]
fn the_prefetch_of_qpid_jms_survives_any_number_of_clean_closes_unmarked() {
    let router = filled();
    for round in 0..30 {
        let mut peer = Peer::qpid_jms(&router);
        let link = consumer(&mut peer);
        assert_eq!(counted(&peer.drain(link)), [("a", 0), ("b", 0), ("c", 0)]);
        match round % 3 {
            0 => _ = peer.detach(link),
            1 => peer.end(),
            _ => _ = peer.close(),
        }
    }
}

#[test]
fn what_qpid_jms_fails_as_it_closes_comes_back_redelivered_and_in_order() {
    let router = filled();
    let mut peer = Peer::qpid_jms(&router);
    let link = consumer(&mut peer);
    for seen in &peer.drain(link)[..2] {
        peer.wire.engine.settle(seen.receipt.unwrap(), FAILED);
    }
    peer.close();
    let mut peer = Peer::connect(&router);
    let link = consumer(&mut peer);
    assert_eq!(counted(&peer.drain(link)), [("a", 1), ("b", 1), ("c", 0)]);
}

#[test]
fn another_client_may_have_seen_what_it_leaves_on_a_clean_close() {
    let router = filled();
    let mut peer = Peer::connect(&router);
    for count in 0..2 {
        let link = peer.receiver("orders", 0);
        assert_eq!(counted(&peer.drain(link)), [("a", count), ("b", count), ("c", count)]);
        peer.detach(link);
    }
}
