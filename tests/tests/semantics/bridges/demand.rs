//! A stand-in fetches what its consumers ask for, and no more.

use apus_kernel::services::{ConsumerOptions, Outcome, Refusal, Taken};

use super::*;

fn browsing(selector: &str) -> ConsumerOptions {
    ConsumerOptions { browse: true, ..selecting(selector) }
}

fn consumers(broker: &Router) -> u64 {
    broker.queues.status().iter().find(|queue| queue.name.as_str() == "far").unwrap().depth.consumers
}

#[tokio::test]
async fn what_is_sent_comes_back_through_the_broker_in_all_four_combinations() {
    for (kind, destination) in
        [("queue", "queue:far"), ("queue", "topic:news"), ("topic", "queue:far"), ("topic", "topic:news")]
    {
        let (broker, gate) = broker().await;
        let hq = bridged(&gate, destination, &format!("kind: {kind}")).await;
        let mut inbox = hq.inbox("near");
        until(|| consumers(&broker) == 1 || is_subscribed(&broker, "near@hq")).await;
        hq.send("near", 0..600).await;
        assert_eq!(inbox.receive(600).await, strings(0..600), "{kind} for {destination}");
        assert_eq!(inbox.drain().await, NOTHING);
        until(|| (bridges(&hq)[0].sent, bridges(&hq)[0].fetched) == (Some(600), Some(600))).await;
    }
}

#[tokio::test]
async fn several_consumers_get_their_credit_and_the_rest_stays() {
    let (broker, gate) = broker().await;
    broker.send("far", 0..20).await;
    let hq = bridged(&gate, "queue:far", "").await;
    let (mut one, mut other) = (hq.inbox("near"), hq.inbox("near"));
    let (first, second) = tokio::join!(one.receive(3), other.receive(4));
    assert_eq!(first.len() + second.len(), 7);
    drop((one, other));
    until(|| consumers(&broker) == 0).await;
    assert_eq!((broker.depth("far"), hq.depth("near")), (13, 0));
}

#[tokio::test]
async fn a_drain_asks_the_broker_first_and_leaves_no_demand_behind() {
    let (broker, gate) = broker().await;
    let hq = bridged(&gate, "queue:far", "").await;
    let mut inbox = hq.inbox("near");
    for round in 0..20 {
        broker.send("far", [round]).await;
        assert_eq!(inbox.drain().await, [round.to_string()]);
        assert_eq!(inbox.drain().await, NOTHING);
    }
    inbox.0.set_credit(5);
    assert_eq!(inbox.poll().await, Taken::Nothing);
    drop(inbox);
    until(|| consumers(&broker) == 0).await;
    assert_eq!((broker.depth("far"), bridges(&hq)[0].fetched), (0, Some(20)));
}

#[tokio::test]
async fn what_no_selector_wants_stays_on_a_foreign_queue() {
    for kind in ["queue", "topic"] {
        let (broker, gate) = broker().await;
        broker.try_send("far", (0..10).map(numbered)).await.unwrap();
        let hq = bridged(&gate, "queue:far", &format!("kind: {kind}, selector: 'n > 2'")).await;
        assert_eq!(hq.inbox_with("near", &selecting("n < 5 OR n = 8")).drain().await, ["3", "4", "8"]);
        until(|| consumers(&broker) == 0).await;
        assert_eq!(broker.inbox("far").drain().await, strings([0, 1, 2, 5, 6, 7, 9]));
    }
}

#[tokio::test]
async fn subscribers_share_one_fetch_and_the_hungriest_sets_its_size() {
    let (broker, gate) = broker().await;
    broker.send("far", 0..10).await;
    let hq = bridged(&gate, "queue:far", "kind: topic").await;
    let (mut one, mut other) = (hq.inbox("near"), hq.inbox("near"));
    let (first, second) = tokio::join!(one.receive(2), other.receive(4));
    assert_eq!((first, second), (strings(0..2), strings(0..4)));
    assert_eq!(one.receive(2).await, strings(2..4));
    drop((one, other));
    until(|| consumers(&broker) == 0).await;
    assert_eq!(broker.depth("far"), 6);
}

#[tokio::test]
async fn a_standby_consumer_makes_no_demand() {
    let (broker, gate) = broker().await;
    broker.send("far", 0..10).await;
    let keys = foreign(&[gate.bridge("near", "queue:far", "")])
        + "queues: { near: { consumer-mode: active-standby } }";
    let hq = Router::start(&keys).await;
    let (mut active, mut standby) = (hq.inbox("near"), hq.inbox("near"));
    assert_eq!(standby.drain().await, NOTHING);
    assert_eq!(active.receive(1).await, ["0"]);
    drop(active);
    assert_eq!(standby.receive(1).await, ["1"]);
    assert_eq!(bridges(&hq)[0].fetched, Some(2));
}

#[tokio::test]
async fn a_message_that_is_sent_back_under_its_id_is_fetched_again() {
    let (broker, gate) = broker().await;
    let hq = bridged(&gate, "queue:far", "").await;
    let mut inbox = hq.inbox("near");
    for _ in 0..2 {
        let mut sent_on = identified("again");
        sent_on.envelope.delivery_count = 1;
        broker.try_send("far", [sent_on]).await.unwrap();
        inbox.settle_next(Outcome::Accepted).await;
    }
    until(|| broker.depth("far") == 0).await;
}

#[tokio::test]
async fn browsing_shows_what_is_held_here_and_then_the_foreign_queue() {
    let (broker, gate) = broker().await;
    broker.try_send("far", (0..100).map(numbered)).await.unwrap();
    let hq = bridged(&gate, "queue:far", "").await;
    hq.inbox("near").settle_next(Outcome::Released).await;
    until(|| broker.depth("far") == 99).await;
    assert_eq!(hq.inbox_with("near", &browsing("")).drain().await, strings(0..100));
    assert_eq!(hq.inbox_with("near", &browsing("n > 97")).drain().await, ["98", "99"]);
    assert_eq!(broker.depth("far"), 99);

    gate.shut();
    until_state(&hq, BridgeState::Degraded, "").await;
    let mut browser = hq.inbox_with("near", &browsing(""));
    browser.0.set_credit(1);
    assert!(matches!(browser.poll().await, Taken::Refused(Refusal::Unreachable(_))));
    assert_eq!(
        bridged(&gate, "topic:news", "").await.inbox_with("near", &browsing("")).drain().await,
        NOTHING
    );
}
