//! Deliveries, outcomes, drains, subscriptions and temporary queues.

use apus_amqp::{Attach, Error, Limits, Open, Outcome, SenderSettleMode, Terminus, condition};

use crate::peer::{FAILED, Peer, bytes, text};
use crate::router::Router;

fn dynamic() -> Terminus {
    Terminus { dynamic: true, ..Terminus::default() }
}

#[test]
fn only_a_failure_counts_as_a_delivery() {
    let router = Router::with_orders();
    let mut peer = Peer::connect(&router);
    peer.fill("orders", [text("again")]);
    peer.receiver("orders", 10);
    let untouched = Outcome::Modified { failed: false, undeliverable_here: false };
    for (count, outcome) in
        [(0, Outcome::Released), (0, untouched), (0, FAILED), (1, FAILED), (2, Outcome::Accepted)]
    {
        let received = peer.receive();
        assert_eq!(received.delivery_count, count);
        peer.settle(&received, outcome);
    }
    peer.close();
    assert_eq!(router.depth("orders"), 0);
}

#[test]
fn rejected_and_undeliverable_messages_go_to_dlq_with_the_reason() {
    let router = Router::with_orders();
    let mut peer = Peer::connect(&router);
    peer.receiver("orders", 10);
    peer.receiver("dlq", 10);
    for (outcome, reason) in [
        (Outcome::Rejected(Some(Error::new("shop:price", "no such price").into())), "no such price"),
        (Outcome::Modified { failed: true, undeliverable_here: true }, "undeliverable"),
    ] {
        peer.fill("orders", [text("bad")]);
        let received = peer.receive();
        peer.settle(&received, outcome);
        let dead = peer.receive();
        assert!(dead.content.property("ApusDeadLetterReason").unwrap().as_str().unwrap().contains(reason));
    }
}

#[test]
fn what_a_link_leaves_unsettled_gets_the_default_outcome_of_its_source() {
    let router = Router::with_orders();
    Peer::connect(&router).fill("orders", [text("left")]);
    for (default_outcome, count) in [(Some(Outcome::Released), 0), (Some(FAILED), 0), (None, 1), (None, 2)] {
        let mut peer = Peer::connect(&router);
        let link = peer
            .attach(Attach::receiver("", Terminus { default_outcome, ..Terminus::at("orders") }))
            .unwrap();
        peer.wire.engine.set_credit(link, 1, false);
        assert_eq!(peer.receive().delivery_count, count);
    }
}

#[test]
fn deliveries_that_were_never_written_come_back_unmarked() {
    let router = Router::with_orders();
    let mut peer = Peer::connect(&router);
    peer.fill("orders", (0..10).map(text));

    // Its session takes two frames, and it never says that it has got them.
    let narrow = Limits { session_window: 2, ..Limits::default() };
    let mut stuck = Peer::connect_with(&router, narrow, Open::default());
    stuck.receiver("orders", 10);
    stuck.wire.flush().unwrap();
    stuck.wait(|stuck| stuck.heard.messages.len() == 2);
    drop(stuck);

    peer.receiver("orders", 10);
    let counts: Vec<_> =
        (0..10).map(|_| peer.receive()).map(|got| (got.text().to_owned(), got.delivery_count)).collect();
    assert_eq!(counts, (0..10).map(|index| (index.to_string(), u32::from(index < 2))).collect::<Vec<_>>());
}

#[test]
fn a_consumer_that_does_not_read_leaves_the_queue_to_others() {
    let router = Router::with_orders();
    let mut peer = Peer::connect(&router);
    let mut stuck = Peer::connect(&router);
    stuck.receiver("orders", 1_000_000);
    stuck.round_trip();
    peer.fill("orders", (0..1000).map(|_| bytes(60_000)));
    let link = peer.receiver("orders", 0);
    // The stuck one has what the sockets hold, which is a few megabytes.
    assert!(peer.drain(link).len() > 500);
}

#[test]
fn a_drain_brings_what_is_paged_out_and_ends_at_once_on_an_empty_queue() {
    let mut router = Router::with_orders();
    Peer::connect(&router).fill("orders", (0..3000).map(|index| text(format!("{index:01000}"))));
    router.restart();
    let mut peer = Peer::connect(&router);
    let link = peer.receiver("orders", 0);
    let numbers: Vec<u32> =
        peer.drain(link).iter().map(|received| received.text().parse().unwrap()).collect();
    assert_eq!(numbers, (0..3000).collect::<Vec<_>>());
    assert_eq!(peer.drain(link).len(), 0);
}

#[test]
fn messages_delivered_settled_are_consumed() {
    let router = Router::with_orders();
    let mut peer = Peer::connect(&router);
    peer.fill("orders", [text("small"), bytes(1 << 20)]);
    let attach = Attach {
        sender_settle_mode: SenderSettleMode::Settled,
        ..Attach::receiver("", Terminus::at("orders"))
    };
    let link = peer.attach(attach).unwrap();
    assert_eq!(peer.drain(link).iter().map(|received| received.receipt).collect::<Vec<_>>(), [None, None]);
    peer.close();
    assert_eq!(router.synced_messages(), 0);
}

#[test]
fn a_message_too_large_for_its_consumer_stays_in_the_queue() {
    let router = Router::with_orders();
    let mut peer = Peer::connect(&router);
    peer.fill("orders", [bytes(2000)]);
    let mut small =
        Peer::connect_with(&router, Limits { max_message_bytes: 1000, ..Limits::default() }, Open::default());
    let link = small.receiver("orders", 1);
    assert_eq!(small.detached(link).unwrap().condition, condition::MESSAGE_SIZE_EXCEEDED);
    peer.receiver("orders", 1);
    assert_eq!(peer.receive().delivery_count, 0);
}

#[test]
fn each_subscriber_gets_what_is_published_after_it_attached() {
    let router = Router::start("topics: { sales.>: {} }");
    let mut publisher = Peer::connect(&router);
    publisher.fill("sales.eu", [text("before")]);
    let mut subscribers = ["sales.eu", "sales.*"].map(|pattern| {
        let mut subscriber = Peer::connect(&router);
        subscriber.receiver(pattern, 10);
        subscriber
    });
    publisher.fill("sales.eu", [text("after")]);
    subscribers.iter_mut().for_each(|subscriber| assert_eq!(subscriber.receive().text(), "after"));
}

#[test]
fn a_temporary_queue_serves_its_owner_alone_and_ends_with_its_link() {
    let router = Router::with_orders();
    let (mut owner, mut other) = (Peer::connect(&router), Peer::connect(&router));
    let creator = owner.attach(Attach::sender("", dynamic())).unwrap();
    let address = owner.heard.attached[&creator].target.clone().unwrap().address.unwrap();
    assert!(address.starts_with("tmp$") && address.ends_with("@hq"), "{address}");

    let refusal = other.attach(Attach::receiver("", Terminus::at(&address))).unwrap_err();
    assert_eq!(refusal.condition, condition::UNAUTHORIZED_ACCESS);
    other.fill(&address, [text("reply")]);
    let consumer = owner.receiver(&address, 1);
    assert_eq!(owner.receive().text(), "reply");

    owner.detach(creator);
    assert_eq!(owner.detached(consumer).unwrap().condition, condition::RESOURCE_DELETED);
    assert_eq!(
        other.attach(Attach::sender("", Terminus::at(&address))).unwrap_err().condition,
        condition::NOT_FOUND
    );
}

#[test]
fn a_dynamic_source_is_a_temporary_queue_that_ends_with_the_connection() {
    let router = Router::with_orders();
    let (mut owner, mut other) = (Peer::connect(&router), Peer::connect(&router));
    let link = owner.attach(Attach::receiver("", dynamic())).unwrap();
    let address = owner.heard.attached[&link].source.clone().unwrap().address.unwrap();
    other.fill(&address, [text("reply")]);
    assert_eq!(owner.drain(link)[0].text(), "reply");
    owner.close();
    assert_eq!(
        other.attach(Attach::sender("", Terminus::at(&address))).unwrap_err().condition,
        condition::NOT_FOUND
    );
}
