//! Foreign bridges through outages, reloads and restarts.

use apus_kernel::services::{Outcome, Refusal};
use apus_message::{Body, Content};

use super::*;

fn large(bytes: usize) -> Message {
    Content { body: Body::Bytes(vec![7; bytes].into()), ..Content::default() }
        .into_message(Envelope::persistent())
}

#[tokio::test]
async fn sends_and_requests_wait_out_an_outage_within_the_queues_limits() {
    let (broker, gate) = broker().await;
    gate.shut();
    let keys = foreign(&[gate.bridge("near", "queue:far", "")]) + "queues: { near: { max-messages: 3 } }";
    let hq = Router::start(&keys).await;
    until_state(&hq, BridgeState::Degraded, "cannot connect to 127.0.0.1").await;
    assert!(matches!(hq.try_send("near", (0..4).map(numbered)).await, Err(Refusal::QueueFull { .. })));
    let hq = hq.restart().await;
    let mut inbox = hq.inbox("near");
    assert_eq!((inbox.drain().await.len(), bridges(&hq)[0].waiting), (0, Some(3)));
    let (received, ()) = tokio::join!(inbox.receive(3), async { gate.open(&broker) });
    assert_eq!(received, strings(0..3));
    until_state(&hq, BridgeState::Running, "").await;
}

#[tokio::test]
async fn cuts_and_restarts_mid_flow_lose_and_repeat_nothing() {
    let (broker, gate) = broker().await;
    let mut hq = bridged(&gate, "queue:far", "").await;
    let mut received = Vec::new();
    for round in 0..6 {
        hq.send("near", round * 300..(round + 1) * 300).await;
        let mut inbox = hq.inbox("near");
        received.extend(inbox.receive(50).await);
        let (more, ()) = tokio::join!(inbox.receive(100), async { gate.open(&broker) });
        received.extend(more);
        drop(inbox);
        hq = if round % 2 == 0 { hq.restart().await } else { hq };
    }
    let mut inbox = hq.inbox("near");
    received.extend(inbox.receive(900).await);
    received.sort_by_key(|body| body.parse::<i32>().unwrap());
    assert_eq!((received, inbox.drain().await), (strings(0..1800), Vec::new()));
}

#[tokio::test]
async fn a_deleted_foreign_queue_degrades_the_bridge_until_it_is_back() {
    let (mut broker, gate) = broker().await;
    let hq = bridged(&gate, "queue:far", "").await;
    let mut inbox = hq.inbox("near");
    assert_eq!(inbox.drain().await, NOTHING);
    broker.reload(BROKER);
    hq.send("near", ["meanwhile"]).await;
    until_state(&hq, BridgeState::Degraded, "`far`").await;
    broker.reload(&broker.keys.clone());
    assert_eq!(inbox.receive(1).await, ["meanwhile"]);
    until_state(&hq, BridgeState::Running, "").await;
}

#[tokio::test]
async fn a_message_that_either_side_cannot_take_holds_up_no_other() {
    let keys = "max-message-size: 64KiB\nqueues: { far: {} }";
    let small = Router::start(&format!("{BROKER}{keys}")).await;
    let gate = Gate::to(&small).await;
    let hq = bridged(&gate, "queue:far", "").await;
    hq.try_send("near", [large(100_000), text("behind")]).await.unwrap();
    assert_eq!(small.inbox("far").receive(1).await, ["behind"]);
    let letter = hq.inbox("dlq").take(1).await[0].message.content().unwrap();
    assert!(
        letter.property("ApusDeadLetterReason").unwrap().as_str().unwrap().contains("queue:far at amqp://")
    );

    let broker = Router::start(&format!("{BROKER}queues: {{ far: {{ max-deliveries: 2 }} }}")).await;
    broker.try_send("far", [large(100_000), text("behind")]).await.unwrap();
    let gate = Gate::to(&broker).await;
    let hq = Router::start(&(foreign(&[gate.bridge("near", "queue:far", "")]) + keys)).await;
    let mut inbox = hq.inbox("near");
    assert_eq!(inbox.receive(1).await, ["behind"]);
    tokio::select! {
        _ = inbox.take(1) => panic!("it is too large"),
        () = until(|| broker.depth("dlq") == 1) => {}
    }
}

#[tokio::test]
async fn a_local_rollback_stays_local() {
    let (broker, gate) = broker().await;
    broker.send("far", ["poison"]).await;
    let keys = foreign(&[gate.bridge("near", "queue:far", "")]) + "queues: { near: { max-deliveries: 2 } }";
    let hq = Router::start(&keys).await;
    let mut inbox = hq.inbox("near");
    inbox.settle_next(Outcome::Failed).await;
    inbox.settle_next(Outcome::Failed).await;
    assert_eq!(hq.inbox("dlq").receive(1).await, ["poison"]);
    until(|| broker.depth("far") + broker.depth("dlq") == 0).await;
}

#[tokio::test]
async fn a_bridge_that_is_deleted_while_both_sides_are_down_still_unsubscribes_and_keeps_its_outbox() {
    let (broker, gate) = broker().await;
    let mut hq = bridged(&gate, "topic:news", "").await;
    until_state(&hq, BridgeState::Running, "").await;
    assert!(!is_subscribed(&broker, "near@hq"));
    assert_eq!(hq.inbox("near").drain().await, NOTHING);
    broker.send("topic:news", ["while nobody asks"]).await;
    assert_eq!(hq.inbox("near").receive(1).await, ["while nobody asks"]);

    gate.shut();
    hq.send("near", ["kept"]).await;
    let keys = std::mem::take(&mut hq.keys);
    let mut hq = hq.restart().await;
    until_state(&hq, BridgeState::Unsubscribing, "cannot connect").await;
    gate.open(&broker);
    until(|| bridges(&hq).len() == 1).await;
    assert!(!is_subscribed(&broker, "near@hq"));
    assert_eq!((bridges(&hq)[0].state, bridges(&hq)[0].waiting), (BridgeState::Removed, Some(1)));

    let mut subscriber = broker.inbox("topic:news");
    hq.reload(&keys);
    assert_eq!(subscriber.receive(1).await, ["kept"]);
    until(|| bridges(&hq)[0].waiting == Some(0)).await;
    hq.reload("");
    until(|| bridges(&hq).is_empty() && hq.queues.outboxes().is_empty()).await;
}

#[tokio::test]
async fn the_selector_changes_only_with_a_new_bridge() {
    let (broker, gate) = broker().await;
    broker.try_send("far", (0..4).map(numbered)).await.unwrap();
    let mut hq = bridged(&gate, "queue:far", "selector: 'n = 1'").await;
    hq.keys = foreign(&[gate.bridge("near", "queue:far", "selector: 'n = 2'")]);
    let mut hq = hq.restart().await;
    until_state(&hq, BridgeState::Degraded, "fixed at creation").await;
    assert_eq!(hq.inbox("near").drain().await, ["1"]);
    hq.reload("");
    hq.reload(&hq.keys.clone());
    assert_eq!(hq.inbox("near").receive(1).await, ["2"]);
    until_state(&hq, BridgeState::Running, "").await;
}
