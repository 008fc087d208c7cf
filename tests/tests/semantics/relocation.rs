//! Moving a queue to another router.

use std::time::Duration;

use apus_kernel::services::{Naming, Outcome, Refusal, Relocation};
use apus_message::{Envelope, Timestamp, Value};

use crate::router::*;

async fn relocate(from: &Router, queue: &str, to: &str) -> Result<u64, Refusal> {
    let relocation = from.service::<dyn Relocation>();
    in_time(relocation.relocate(&queue.parse().unwrap(), &to.parse().unwrap())).await
}

fn strings(numbers: std::ops::Range<u32>) -> Vec<String> {
    numbers.map(|number| number.to_string()).collect()
}

/// `shop` has the queues.
async fn shop_and_hq(queues: &str) -> (Router, Router) {
    let hq = Router::start("routing: { listen: 127.0.0.1:0 }").await;
    (hq.spoke("shop", &format!("queues: {{ {queues} }}")).await, hq)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_live_producer_and_consumer_carry_on_in_order() {
    let (shop, hq) = shop_and_hq("orders: {}").await;
    shop.send("orders", 0..3000).await;
    let mut inbox = shop.inbox("orders");
    let before = inbox.take(100).await;

    let produce = async {
        for batch in 30..60 {
            shop.send("orders", batch * 100..(batch + 1) * 100).await;
        }
    };
    let (moved, ()) = tokio::join!(relocate(&shop, "orders", "hq"), produce);
    assert!(moved.unwrap() >= 3000);

    // One transaction acknowledges on both routers.
    let (after, mut transaction) = (inbox.take(5900).await, shop.queues.transaction(None));
    let all = [before, after].concat();
    assert!(bodies(&all) == strings(0..6000));
    transaction.settle(inbox.0.hold(&numbers(&all)), Outcome::Accepted);
    shop.commit(transaction).await.unwrap();
    until(|| shop.depth("orders") == 0 && hq.depth("orders") == 0).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_forwarding_address_outlives_restarts_and_reloads_and_serves_other_routers() {
    let (shop, hq) = shop_and_hq("orders: {}").await;
    let branch = hq.spoke("branch", "").await;
    shop.send("orders", 0..5000).await;
    relocate(&shop, "orders", "hq").await.unwrap();
    let mut shop = shop.restart().await;
    shop.reload(&shop.keys.clone());
    until(|| branch.reaches("shop")).await;
    branch.send("orders@shop", 5000..5010).await;

    assert!(branch.inbox("orders@shop").receive(5010).await == strings(0..5010));
    let names = shop.service::<dyn Naming>().list(false).await.names;
    assert_eq!(names.iter().find(|name| name.name == "orders").unwrap().address, "orders@hq");
    assert_eq!(relocate(&shop, "orders", "hq").await, Ok(0), "asking again changes nothing");
}

#[tokio::test(flavor = "multi_thread")]
async fn messages_keep_their_marks_and_delays_and_the_queue_its_settings() {
    let (shop, hq) = shop_and_hq("orders: { max-deliveries: 1, max-messages: 3 }, again: {}").await;
    let mut later = content("later");
    let due = Timestamp::now().after(Duration::from_secs(3600));
    later.annotations.push(("x-opt-delivery-time".into(), Value::from(due.0 as i64)));
    shop.try_send("orders", [later.into_message(Envelope::persistent()), text("now")]).await.unwrap();
    shop.send("again", ["seen"]).await;
    shop.inbox("again").settle_next(Outcome::Failed).await;
    for queue in ["orders", "again"] {
        relocate(&shop, queue, "hq").await.unwrap();
    }
    until(|| hq.depth("orders") == 2 && hq.depth("again") == 1).await;
    let hq = hq.restart().await;

    assert_eq!(hq.inbox("again").take(1).await[0].message.envelope.delivery_count, 1);
    assert!(matches!(hq.try_send("orders", [text("3"), text("4")]).await, Err(Refusal::QueueFull { .. })));
    let mut inbox = hq.inbox("orders");
    inbox.settle_next(Outcome::Failed).await;
    assert_eq!(hq.inbox("dlq").receive(1).await, ["now"]);
    assert_eq!(inbox.drain().await, ["3"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_queue_can_come_back_while_its_consumer_stays() {
    let (shop, hq) = shop_and_hq("orders: { consumer-mode: exclusive }").await;
    let mut inbox = shop.inbox("orders");
    for (round, (from, to)) in (0..).zip([(&shop, "hq"), (&hq, "shop"), (&shop, "hq"), (&hq, "shop")]) {
        let sent = round * 500..(round + 1) * 500;
        shop.send("orders", sent.clone()).await;
        relocate(from, "orders", to).await.unwrap();
        let mut received = inbox.receive(500).await;
        received.sort_by_key(|body| body.parse::<u32>().unwrap());
        assert!(received == strings(sent), "round {round}");
    }
    until(|| shop.depth("orders") == 0 && hq.depth("orders") == 0).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn consumers_of_a_queue_that_has_come_back_do_not_need_the_router_where_it_was() {
    let (shop, hq) = shop_and_hq("orders: {}").await;
    let (mut busy, mut idle) = (shop.inbox("orders"), shop.inbox("orders"));
    relocate(&shop, "orders", "hq").await.unwrap();
    shop.send("orders", ["away"]).await;
    assert_eq!(busy.receive(1).await, ["away"]);
    until(|| hq.depth("orders") == 0).await;
    relocate(&hq, "orders", "shop").await.unwrap();
    hq.stop().await;

    for (inbox, body) in [(&mut busy, "back"), (&mut idle, "still back")] {
        shop.send("orders", [body]).await;
        assert_eq!(inbox.receive(1).await, [body]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn two_routers_cannot_forward_to_each_other() {
    let (hq, shop) = Router::pair("queues: { orders: {} }").await;
    let _either_or_none = tokio::join!(relocate(&hq, "orders", "shop"), relocate(&shop, "orders", "hq"));
    hq.send("orders", ["found"]).await;
    assert_eq!(shop.inbox("orders@hq").receive(1).await, ["found"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn what_cannot_move_is_refused_with_the_reason_and_stays() {
    let (shop, hq) = shop_and_hq("orders: {}, private: { global: false }").await;
    let _plant = hq.spoke("plant", "queues: { orders: { global: false } }").await;
    until(|| shop.reaches("plant")).await;
    for (queue, to, words) in [
        ("dlq", "hq", "the router's own"),
        ("private", "hq", "on `shop` is not `global`"),
        ("missing", "hq", "has no queue"),
        ("orders", "shop", "already"),
        ("orders", "mars", "not known here"),
        ("orders", "plant", "on `plant` is not `global`"),
    ] {
        let refusal = relocate(&shop, queue, to).await.unwrap_err().to_string();
        assert!(refusal.contains(words), "{queue} to {to}: {refusal}");
    }
    hq.stop().await;
    until(|| !shop.reaches("hq")).await;
    assert!(matches!(relocate(&shop, "orders", "hq").await, Err(Refusal::Unreachable(_))));
    shop.send("orders", ["here"]).await;
    assert_eq!(shop.inbox("orders").receive(1).await, ["here"]);
}
