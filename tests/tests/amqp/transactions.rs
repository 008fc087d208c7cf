//! Local transactions.

use apus_amqp::codec::Decoder;
use apus_amqp::{Attach, Control, Outcome, Terminus, TransactionId, Value, condition};
use apus_kernel::DropReason;
use apus_kernel::services::Routes;

use crate::peer::{FAILED, Peer, addressed, bytes, counted, rejection, text, texts};
use crate::router::Router;

const ACCEPTED_CODE: u64 = 0x24;
const MODIFIED_CODE: u64 = 0x27;
const ROLLBACK: bool = true;
const COMMIT: bool = false;

#[test]
fn a_commit_covers_a_queue_a_topic_a_remote_queue_and_an_acknowledgement_and_a_rollback_none() {
    let mut router = Router::start(
        "queues: { in: {}, out: {} }\ntopics: { sales: {} }\nrouting: { static-routes: { shop: {} } }",
    );
    let (mut peer, mut subscriber) = (Peer::connect(&router), Peer::connect(&router));
    let subscription = subscriber.receiver("sales", 0);
    peer.fill("in", [text("order")]);
    let (coordinator, out, relay) = (peer.coordinator(), peer.sender("out"), peer.relay());
    peer.receiver("in", 10);
    let state = |router: &Router| {
        let lanes = router.context().service::<dyn Routes>().lanes();
        (router.depth("in"), router.depth("out"), lanes.iter().map(|lane| lane.messages).sum::<u64>())
    };

    for (fail, count, after, published) in [(ROLLBACK, 0, (1, 0, 0), 0), (COMMIT, 1, (0, 1, 1), 1)] {
        let id = peer.declare(coordinator);
        let received = peer.receive();
        assert_eq!(received.delivery_count, count);
        peer.wire.engine.settle_in(id, received.receipt.unwrap(), Outcome::Accepted);
        for (link, content) in
            [(out, bytes(300_000)), (relay, addressed("sales", 1)), (relay, addressed("mail@shop", 2))]
        {
            let token = peer.send_in(id, link, false, content);
            assert_eq!((peer.outcome(token), peer.heard.transactions[&token]), (Outcome::Accepted, id));
        }
        assert_eq!((state(&router), subscriber.drain(subscription).len()), ((1, 0, 0), 0));
        assert_eq!(peer.discharge(coordinator, id, fail), Outcome::Accepted);
        assert_eq!((state(&router), subscriber.drain(subscription).len()), (after, published));
    }
    drop((peer, subscriber));
    router.restart();
    assert_eq!(state(&router), (0, 1, 1));
}

#[test]
fn a_commit_is_on_disk_when_it_is_confirmed_and_the_next_declare_is_answered_after_it() {
    let router = Router::with_orders();
    let mut peer = Peer::connect(&router);
    let (coordinator, link) = (peer.coordinator(), peer.sender("orders"));
    let mut id = peer.declare(coordinator);
    for count in 1..=100 {
        peer.send_in(id, link, true, text(count));
        let discharge = peer.control(coordinator, Control::Discharge { id, fail: COMMIT });
        id = peer.declare(coordinator);
        assert_eq!(peer.heard.outcomes[&discharge], Outcome::Accepted);
        assert_eq!(router.synced_messages(), count);
    }
}

#[test]
fn plain_sends_keep_their_place_around_a_commit() {
    let router = Router::with_orders();
    let mut peer = Peer::connect(&router);
    let (coordinator, plain, transacted) = (peer.coordinator(), peer.sender("orders"), peer.sender("orders"));
    for large_in_transaction in [false, true] {
        let id = peer.declare(coordinator);
        // A large body is written ahead of its commit, which the small ones could use to overtake.
        let padding = |large: bool| " ".repeat(if large { 3 << 20 } else { 0 });
        peer.send_in(id, transacted, false, text(format!("2{}", padding(large_in_transaction))));
        peer.send(plain, text(format!("1{}", padding(!large_in_transaction))));
        peer.wire.flush().unwrap();
        peer.control(coordinator, Control::Discharge { id, fail: COMMIT });
        let last = peer.send(plain, text(3));
        peer.outcome(last);
    }
    let link = peer.receiver("orders", 0);
    let received = peer.drain(link);
    assert_eq!(received.iter().map(|received| received.text().trim()).collect::<String>(), "123123");
}

#[test]
fn every_outcome_takes_effect_at_the_commit() {
    let router = Router::with_orders();
    let mut peer = Peer::connect(&router);
    peer.fill("orders", ["accepted", "released", "failed", "rejected"].map(text));
    let (coordinator, link) = (peer.coordinator(), peer.receiver("orders", 0));
    let id = peer.declare(coordinator);
    let outcomes = [Outcome::Accepted, Outcome::Released, FAILED, Outcome::Rejected(None)];
    for (received, outcome) in peer.drain(link).iter().zip(outcomes) {
        peer.wire.engine.settle_in(id, received.receipt.unwrap(), outcome);
    }
    // The transaction keeps them although their consumer goes.
    peer.detach(link);
    let link = peer.receiver("orders", 0);
    assert_eq!((peer.drain(link).len(), router.depth("dlq")), (0, 0));
    assert_eq!(peer.discharge(coordinator, id, COMMIT), Outcome::Accepted);
    assert_eq!(counted(&peer.drain(link)), [("released", 0), ("failed", 1)]);
    peer.receiver("dlq", 1);
    assert_eq!(peer.receive().text(), "rejected");
}

#[test]
fn an_outcome_that_is_left_unsettled_is_settled_with_the_discharge() {
    let router = Router::with_orders();
    let mut peer = Peer::connect(&router);
    peer.fill("orders", [text("order")]);
    let coordinator = peer.coordinator();
    let link =
        peer.attach(Attach { receiver_settles_second: true, ..Attach::receiver("", Terminus::at("orders")) });
    peer.wire.engine.set_credit(link.unwrap(), 10, false);
    for (delivery, fail, state, depth) in [(0, ROLLBACK, MODIFIED_CODE, 1), (1, COMMIT, ACCEPTED_CODE, 0)] {
        let id = peer.declare(coordinator);
        let receipt = peer.receive().receipt.unwrap();
        peer.wire.engine.settle_in(id, receipt, Outcome::Accepted);
        let token = peer.control(coordinator, Control::Discharge { id, fail });
        peer.wire.flush().unwrap();
        // The engine reports no dispositions of a sender, so this reads the first frame by hand.
        let input = peer.wire.peek().unwrap();
        let frame = Decoder::new(&input[8..]).item().unwrap().described().unwrap().1.to_value().unwrap();
        let Value::List(fields) = frame else { panic!("{frame:?}") };
        assert_eq!(fields[..4], [false.into(), Value::Uint(delivery), Value::Uint(delivery), true.into()]);
        assert!(matches!(&fields[4], Value::Described(code, _) if **code == Value::Ulong(state)));
        assert_eq!((peer.outcome(token), router.depth("orders")), (Outcome::Accepted, depth));
    }
}

#[test]
fn the_end_of_its_link_session_or_connection_rolls_a_transaction_back() {
    let router = Router::start("queues: { orders: { max-deliveries: 0 }, out: {} }");
    for ending in 0..4 {
        let (mut peer, mut other) = (Peer::connect(&router), Peer::connect(&router));
        peer.fill("orders", [text(ending)]);
        let (coordinator, out, _) = (peer.coordinator(), peer.sender("out"), peer.receiver("orders", 1));
        let id = peer.declare(coordinator);
        let receipt = peer.receive().receipt.unwrap();
        peer.wire.engine.settle_in(id, receipt, Outcome::Accepted);
        let token = peer.send_in(id, out, false, text("never"));
        peer.outcome(token);
        match ending {
            0 => _ = peer.detach(coordinator),
            1 => peer.end(),
            2 => _ = peer.close(),
            _ => drop(peer),
        }
        other.receiver("orders", 1);
        let again = other.receive();
        assert_eq!((again.delivery_count, router.depth("out")), (1, 0));
        other.settle(&again, Outcome::Accepted);
        other.close();
    }
}

#[test]
fn a_full_queue_fails_the_commit_and_leaves_only_a_plain_producer_without_credit() {
    let router = Router::start("queues: { small: { max-messages: 1 }, other: {} }");
    let mut plain = Peer::connect(&router);
    plain.fill("small", [text("fills it")]);
    let starved = plain.sender("small");
    // Qpid JMS would report the proper condition as "in doubt".
    for (mut peer, expected) in [
        (Peer::connect(&router), condition::TRANSACTION_ROLLBACK),
        (Peer::qpid_jms(&router), condition::RESOURCE_LIMIT_EXCEEDED),
    ] {
        let (coordinator, other, small) = (peer.coordinator(), peer.sender("other"), peer.sender("small"));
        let id = peer.declare(coordinator);
        peer.send_in(id, other, false, text("fits"));
        (0..300).for_each(|index| _ = peer.send_in(id, small, false, text(index)));
        let error = rejection(peer.discharge(coordinator, id, COMMIT));
        assert_eq!(error.condition, expected);
        assert!(error.description.contains("rolled back: queue `small` is full"), "{error}");
    }
    plain.round_trip();
    assert_eq!((plain.credit(starved), router.depth("small"), router.depth("other")), (0, 1, 0));
}

#[test]
fn a_refused_send_fails_the_commit_even_if_nobody_awaits_its_answer() {
    let router = Router::start("max-message-size: 1MiB\nqueues: { orders: {} }");
    let mut peer = Peer::connect(&router);
    let (coordinator, relay) = (peer.coordinator(), peer.relay());
    for settled in [false, true] {
        for (bad, reason) in
            [(addressed("nowhere", 1), "`nowhere`"), (text(1), "`to`"), (bytes(2 << 20), "larger")]
        {
            let id = peer.declare(coordinator);
            peer.send_in(id, relay, settled, addressed("orders", "good"));
            let token = peer.send_in(id, relay, settled, bad);
            let error = rejection(peer.discharge(coordinator, id, COMMIT));
            assert!(error.description.contains(reason), "{error}");
            assert!(settled || rejection(peer.outcome(token)).description.contains(reason));
        }
    }
    assert_eq!((router.depth("orders"), router.context().drops().get(DropReason::Refused)), (0, 3));
}

#[test]
fn a_send_that_is_unfinished_or_crosses_the_end_of_its_link_fails_the_commit() {
    let router = Router::with_orders();
    let mut peer = Peer::connect(&router);
    let (coordinator, link, relay) = (peer.coordinator(), peer.sender("orders"), peer.relay());

    let id = peer.declare(coordinator);
    peer.wire.engine.enlist(link, Some(id));
    peer.send(link, bytes(4 << 20));
    let error = rejection(peer.discharge(coordinator, id, COMMIT));
    assert!(error.description.contains("had not arrived in full"), "{error}");

    let id = peer.declare(coordinator);
    peer.send_as(relay, true, addressed("nowhere", "closes the link"));
    peer.wire.flush().unwrap();
    // The client's engine must not see the detach before it has sent.
    peer.wire.peek().unwrap();
    peer.send_in(id, relay, false, addressed("orders", "too late"));
    let error = rejection(peer.discharge(coordinator, id, COMMIT));
    assert!(error.description.contains("the router had closed"), "{error}");
    assert_eq!(router.depth("orders"), 0);
}

#[test]
fn an_unknown_transaction_is_refused_wherever_it_is_named() {
    let router = Router::with_orders();
    let mut peer = Peer::connect(&router);
    peer.fill("orders", [text("kept")]);
    let (coordinator, sender, receiver) =
        (peer.coordinator(), peer.sender("orders"), peer.receiver("orders", 1));
    let ended = peer.declare(coordinator);
    peer.discharge(coordinator, ended, COMMIT);
    for id in [ended, TransactionId(77)] {
        let token = peer.send_in(id, sender, false, text("lost"));
        for outcome in [
            peer.outcome(token),
            peer.discharge(coordinator, id, COMMIT),
            peer.discharge(coordinator, id, ROLLBACK),
        ] {
            assert_eq!(rejection(outcome).condition, condition::UNKNOWN_TRANSACTION);
        }
    }
    let receipt = peer.receive().receipt.unwrap();
    peer.wire.engine.settle_in(ended, receipt, Outcome::Accepted);
    assert_eq!(peer.detached(receiver).unwrap().condition, condition::UNKNOWN_TRANSACTION);
    let receiver = peer.receiver("orders", 0);
    assert_eq!(texts(&peer.drain(receiver)), ["kept"]);
}

#[test]
fn global_transactions_acquisition_and_other_messages_to_a_coordinator_are_refused() {
    let router = Router::with_orders();
    let mut peer = Peer::connect(&router);
    peer.fill("orders", [text("stays")]);
    let capabilities = vec!["amqp:distributed-transactions".into()];
    let refusal =
        peer.attach(Attach::sender("", Terminus { coordinator: true, capabilities, ..Terminus::default() }));
    let coordinator = peer.coordinator();
    let global = peer.control(coordinator, Control::Declare { global: true });
    for error in [refusal.unwrap_err(), rejection(peer.outcome(global))] {
        assert_eq!(error.to_string(), "a global (XA) transaction is not supported (amqp:not-implemented)");
    }

    let (id, link) = (peer.declare(coordinator), peer.receiver("orders", 0));
    peer.wire.engine.enlist(link, Some(id));
    peer.wire.engine.set_credit(link, 1, false);
    assert_eq!(peer.detached(link).unwrap().condition, condition::NOT_IMPLEMENTED);
    assert!(peer.heard.messages.is_empty());

    let token = peer.send(coordinator, text("commit, please"));
    assert_eq!(rejection(peer.outcome(token)).condition, condition::DECODE_ERROR);
    peer.send_as(coordinator, true, text("settled"));
    assert_eq!(peer.detached(coordinator).unwrap().condition, condition::ILLEGAL_STATE);
}

#[test]
fn open_transactions_are_limited() {
    let router = Router::with_orders();
    let mut peer = Peer::connect(&router);
    let coordinator = peer.coordinator();
    let ids: Vec<_> = (0..1024).map(|_| peer.declare(coordinator)).collect();
    let token = peer.control(coordinator, Control::Declare { global: false });
    assert_eq!(rejection(peer.outcome(token)).condition, condition::RESOURCE_LIMIT_EXCEEDED);
    peer.discharge(coordinator, ids[0], ROLLBACK);
    assert!(!ids.contains(&peer.declare(coordinator)));
}

#[test]
fn a_transaction_cannot_commit_once_its_input_has_been_taken_back() {
    let router = Router::start(
        "queues: { out: {} }\ntopics: { sales: { max-messages: 2, slow-subscriber: disconnect } }",
    );
    let mut peer = Peer::connect(&router);
    let (coordinator, out, input) = (peer.coordinator(), peer.sender("out"), peer.receiver("sales", 1));
    let id = peer.declare(coordinator);
    Peer::connect(&router).fill("sales", [text("first")]);
    peer.receive();
    Peer::connect(&router).fill("sales", (0..5).map(text));
    assert!(peer.detached(input).is_some());

    peer.send_in(id, out, true, text("result"));
    assert_ne!(peer.discharge(coordinator, id, COMMIT), Outcome::Accepted);
    assert_eq!(router.depth("out"), 0);
}
