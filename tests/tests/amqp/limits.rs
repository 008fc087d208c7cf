//! The router-wide limits: each refuses clearly, and other clients carry on.

use std::time::{Duration, Instant};

use apus_amqp::{Outcome, condition};
use apus_kernel::facts::Trouble;
use apus_message::Content;

use crate::peer::{Peer, bytes, counted, rejection, text};
use crate::router::Router;

const MIB: usize = 1 << 20;
/// Large holders may have 10 MiB of this, and queues may cache 4.
const SMALL: &str = "auto-create: true\nmax-message-size: 8MiB\nlimits: { memory: 16MiB }";

fn wait_until(condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline);
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn assert_names(outcome: Outcome, key: &str) {
    let error = rejection(outcome);
    assert!(error.description.contains(key), "{error}");
}

#[test]
fn with_memory_short_large_sends_are_refused_while_small_ones_and_consumers_go_on() {
    let router = Router::start(SMALL);
    let (mut hoarder, mut other) = (Peer::connect(&router), Peer::connect(&router));
    other.fill("backlog", [bytes(6 * MIB)]);
    let (coordinator, link) = (hoarder.coordinator(), hoarder.sender("orders"));
    let hoard = hoarder.declare(coordinator);
    for _ in 0..19 {
        let token = hoarder.send_in(hoard, link, false, bytes(MIB / 2));
        assert_eq!(hoarder.outcome(token), Outcome::Accepted);
    }
    let troubles = || router.context().bus().all::<Trouble>();
    assert!(troubles()[0].cause.contains("`limits.memory` (16MiB)"));

    let (control, orders) = (other.coordinator(), other.sender("orders"));
    let large = other.send(orders, bytes(4 * MIB));
    let error = rejection(other.outcome(large));
    assert_eq!(error.condition, condition::RESOURCE_LIMIT_EXCEEDED);
    assert!(error.description.contains("short of memory"), "{error}");
    let id = other.declare(control);
    (0..100).for_each(|_| _ = other.send_in(id, orders, true, bytes(30_000)));
    assert_names(other.discharge(control, id, false), "`limits.memory`");

    let id = other.declare(control);
    other.receiver("backlog", 1);
    let received = other.receive();
    other.wire.engine.settle_in(id, received.receipt.unwrap(), Outcome::Accepted);
    other.send_in(id, orders, false, text("small"));
    assert_eq!(other.discharge(control, id, false), Outcome::Accepted);
    assert_eq!((router.depth("backlog"), router.depth("orders")), (0, 1));

    drop(hoarder);
    wait_until(|| troubles().is_empty());
    other.fill("orders", [bytes(4 * MIB)]);
    wait_until(|| router.context().memory().held_bytes() == 0);
}

#[test]
fn queues_keep_to_their_part_of_the_memory_and_lose_nothing_for_it() {
    let router = Router::start(SMALL);
    let memory = router.context().memory();
    let mut peer = Peer::connect(&router);
    // Each would keep 2 MB ready for its consumer.
    let content = |number: usize| text(format!("{number:020000}"));
    let mut links = Vec::new();
    for queue in 0..12 {
        links.push(peer.receiver(&format!("q{queue}"), 0));
        peer.fill(&format!("q{queue}"), (0..100).map(content));
        assert!(memory.cached_bytes() < 8 << 20, "{}", memory.cached_bytes());
    }
    assert!(memory.is_cache_full());
    for link in links.into_iter().rev() {
        peer.wire.engine.set_credit(link, 100, false);
        for number in 0..100 {
            let received = peer.receive();
            assert_eq!(received.text().parse(), Ok(number));
            peer.wire.engine.settle(received.receipt.unwrap(), Outcome::Accepted);
        }
    }
    peer.close();
    wait_until(|| memory.cached_bytes() == 0);
}

#[test]
fn an_old_transaction_gives_back_what_it_consumed_and_cannot_commit_but_an_unused_one_can() {
    let router = Router::start("queues: { in: {}, out: {} }\nlimits: { transaction-age: 1s }");
    let (mut peer, mut other) = (Peer::connect(&router), Peer::connect(&router));
    peer.fill("in", [text("order")]);
    let (coordinator, out) = (peer.coordinator(), peer.sender("out"));
    let (unused, old) = (peer.declare(coordinator), peer.declare(coordinator));
    peer.receiver("in", 1);
    let received = peer.receive();
    peer.wire.engine.settle_in(old, received.receipt.unwrap(), Outcome::Accepted);
    peer.send_in(old, out, true, text("never"));
    peer.round_trip();

    other.receiver("in", 1);
    assert_eq!(counted(&[other.receive()]), [("order", 1)]);
    assert_eq!(router.context().memory().held_bytes(), 0);
    assert_names(peer.discharge(coordinator, old, false), "`limits.transaction-age` (1s)");
    assert_eq!(peer.discharge(coordinator, unused, false), Outcome::Accepted);
    assert_eq!((router.depth("in"), router.depth("out")), (1, 0));
}

#[test]
fn headers_beyond_their_limit_are_refused_in_and_outside_a_transaction() {
    let router = Router::start("queues: { orders: {} }\nlimits: { header-size: 4KiB }");
    let mut peer = Peer::connect(&router);
    let (coordinator, link) = (peer.coordinator(), peer.sender("orders"));
    let headed = |length| {
        let mut content: Content = bytes(10_000);
        content.properties.subject = Some("x".repeat(length));
        content
    };
    let tokens = [4000, 4100, 10].map(|length| peer.send(link, headed(length)));
    let [first, second, third] = tokens.map(|token| peer.outcome(token));
    assert_eq!((first, third), (Outcome::Accepted, Outcome::Accepted));
    assert_names(second, "`limits.header-size` (4KiB)");

    let id = peer.declare(coordinator);
    peer.send_in(id, link, true, headed(4100));
    assert_names(peer.discharge(coordinator, id, false), "`limits.header-size`");
    assert_eq!(router.depth("orders"), 2);
}
