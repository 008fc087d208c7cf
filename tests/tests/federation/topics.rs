use apus_kernel::DropReason;
use apus_kernel::services::{ForgetError, Topics};

use crate::net::*;

const TOPICS: &str = "topics: { sales.>: {}, news: {}, local: { global: false } }";

#[tokio::test]
async fn only_what_some_subscriber_wants_crosses_and_only_once() {
    let mut net = Net::new(TOPICS, "a-b b-c").await;
    let mut low = net.inbox_with("c", "sales.>", &selecting("n < 10"));
    let mut around = net.inbox_with("c", "sales.eu", &selecting("n BETWEEN 5 AND 14"));
    let _local = net.inbox("c", "local");
    net.expect_interest("a", "c c").await;
    net.stop("b").await;

    net.send("a", "sales.eu", numbered(0..100)).await;
    for unwanted in ["news", "local"] {
        net.send("a", unwanted, numbered(0..10)).await;
    }
    assert_eq!(net.backlog("a"), 15);

    net.start("b").await;
    low.expect(0..10).await;
    around.expect(5..15).await;
    net.handed_over("a").await;
    assert_eq!(net.context("c").drops().get(DropReason::NoSubscriber), 0);
}

#[tokio::test]
async fn every_subscriber_of_a_mesh_gets_every_message_once_and_in_order_while_links_go() {
    const ROUTERS: [&str; 5] = ["a", "b", "c", "d", "e"];
    let mut net = Net::new(TOPICS, "a-b b-c c-d d-e e-a a-c b-d b-e").await;
    let mut subscribers = ROUTERS.map(|name| net.inbox(name, "sales.>"));
    for name in ROUTERS {
        net.expect_interest(name, &ROUTERS.join(" ").replace(name, "")).await;
    }
    for (round, (from, to)) in (0..).zip([("a", "c"), ("b", "d"), ("b", "e"), ("a", "b")]) {
        for (publisher, name) in (0..).zip(ROUTERS) {
            let first = publisher * 1000 + round * 50;
            net.send(name, "sales.eu", numbered(first..first + 25)).await;
            if name == from {
                net.unlink(from, to);
            }
            net.send(name, "sales.us", numbered(first + 25..first + 50)).await;
        }
    }
    for subscriber in &mut subscribers {
        let received = subscriber.receive(1000).await;
        for publisher in 0..5 {
            let theirs = received.iter().filter(|n| *n / 1000 == publisher).map(|n| n % 1000);
            assert_eq!(Vec::from_iter(theirs), Vec::from_iter(0..200));
        }
    }
    for name in ROUTERS {
        net.handed_over(name).await;
    }
    for name in ROUTERS {
        assert_eq!(net.context(name).service::<dyn Topics>().subscriptions()[0].depth.messages, 0);
    }
}

#[tokio::test]
async fn durable_interest_holds_while_either_router_is_down_and_ends_with_its_subscription() {
    let mut net = Net::new(TOPICS, "a-b b-c").await;
    net.inbox_with("c", "sales.>", &durable("n >= 10"));
    let passing = net.inbox("c", "news");
    net.expect_interest("a", "c c").await;
    net.stop("b").await;
    net.expect_routes("a", "").await;
    drop(passing);
    net.stop("c").await;

    net.send("a", "sales.eu", numbered(0..20)).await;
    net.restart("a").await;
    net.expect_interest("a", "c").await;
    net.send("a", "sales.us", numbered((0..5).chain(20..30))).await;
    net.send("a", "news", numbered(0..5)).await;
    assert_eq!(net.backlog("a"), 20);

    net.start("c").await;
    net.start("b").await;
    net.inbox_with("c", "sales.>", &durable("n >= 10")).expect(10..30).await;
    net.context("c").service::<dyn Topics>().unsubscribe(&durable("").subscription.unwrap()).unwrap();
    net.expect_interest("a", "").await;
    net.stop("b").await;
    net.restart("a").await;
    assert_eq!(net.routes("a").interest(), []);
}

#[tokio::test]
async fn other_interest_lapses_soon_after_its_route_and_durable_interest_when_its_router_is_forgotten() {
    let mut net = Net::new(TOPICS, "a-b").await;
    let _subscribers = (net.inbox_with("b", "sales.>", &durable("")), net.inbox("b", "news"));
    net.expect_interest("a", "b b").await;
    let b = "b".parse().unwrap();
    assert!(matches!(net.routes("a").forget(&b), Err(ForgetError::Reachable(_))));
    net.unlink("a", "b");
    net.expect_interest("a", "b").await;
    assert!(net.routes("a").interest()[0].durable);

    net.routes("a").forget(&b).unwrap();
    for _ in 0..2 {
        net.send("a", "sales.eu", numbered(0..5)).await;
        assert_eq!((net.backlog("a"), net.routes("a").interest()), (0, vec![]));
        net.restart("a").await;
    }
}

#[tokio::test]
async fn a_static_subscription_covers_a_router_that_has_never_connected() {
    let mut net = Net::new(TOPICS, "a b").await;
    net.configure(
        "a",
        "static-routes: { b: { subscriptions: { sales.>: { selector: n >= 5 }, news: {} } } }",
    );
    net.send("a", "news", numbered(0..3)).await;
    net.send("a", "sales.eu", numbered(0..10)).await;
    assert_eq!(net.backlog("a"), 8);

    let mut sales = net.inbox("b", "sales.>");
    net.link("b-a");
    sales.expect(5..10).await;
    assert_eq!(net.context("b").drops().get(DropReason::NoSubscriber), 3);
    net.expect_interest("a", "b b b").await;
    net.send("a", "sales.eu", numbered([10, 1, 11])).await;
    sales.expect([10, 1, 11]).await;

    net.configure("a", "");
    net.expect_interest("a", "b").await;
}

#[tokio::test]
async fn the_selectors_of_the_links_on_the_current_path_apply_at_the_publisher() {
    let mut net = Net::new(TOPICS, "a-b b-c").await;
    net.configure("b", "links: { a: { incoming-selectors: { sales.>: n >= 10 } } }");
    net.configure("a", "links: { b: { outgoing-selectors: { sales.eu: n < 20 } } }");
    let (mut far, mut back) =
        (net.inbox_with("c", "topic:>", &durable("n <> 15")), net.inbox("a", "sales.us"));
    let has_selectors = async |net: &Net, count| {
        let selectors = || net.routes("a").interest().pop().map(|entry| entry.link_selectors.len());
        until("the selectors arrive", || selectors() == Some(count)).await;
    };
    has_selectors(&net, 2).await;

    net.send("a", "sales.eu", numbered(0..30)).await;
    net.send("a", "sales.jp", numbered([1, 40])).await;
    net.send("a", "news", numbered([2])).await;
    far.expect((10..20).filter(|n| *n != 15).chain([40, 2])).await;
    net.expect_interest("b", "a c").await;
    net.send("b", "sales.us", numbered([3])).await;
    back.expect([3]).await;
    far.expect([3]).await;

    // Those of the last path hold while there is none.
    drop(back);
    net.unlink("a", "b");
    net.restart("a").await;
    net.send("a", "sales.eu", numbered([4, 11])).await;
    net.link("a-c");
    has_selectors(&net, 0).await;
    net.send("a", "sales.eu", numbered([5])).await;
    far.expect([11, 5]).await;
}

#[tokio::test]
async fn a_wildcard_pulls_neither_lookups_nor_temporary_topics() {
    let mut net = Net::new(TOPICS, "a").await;
    net.configure("a", "static-routes: { b: { subscriptions: { \">\": {}, \"*\": {}, swiftmq.*: {} } } }");
    let temporary = net.queues("a").create_temporary(apus_message::Kind::Topic).unwrap();
    for topic in ["topic:swiftmq.jndi", &temporary.address().without_kind()] {
        net.send("a", topic, numbered([0])).await;
    }
    assert_eq!(net.backlog("a"), 0);
    net.send("a", "news", numbered([0])).await;
    assert_eq!(net.backlog("a"), 1);
}

#[tokio::test]
async fn interest_that_is_too_large_to_announce_is_widened() {
    let mut net = Net::new(TOPICS, "a b").await;
    let selector = |n| selecting(&format!("n = {n} OR padding = '{}'", "x".repeat(60_000)));
    let mut subscribers = Vec::from_iter((0..80).map(|n| net.inbox_with("b", "news", &selector(n))));
    net.link("a-b");
    until("the wider interest arrives", || net.routes("a").interest().iter().any(|it| it.selector.is_none()))
        .await;
    net.send("a", "news", numbered(0..80)).await;
    for (n, subscriber) in (0..).zip(&mut subscribers) {
        subscriber.expect([n]).await;
    }
}
