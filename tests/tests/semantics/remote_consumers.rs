//! Consuming and browsing `queue@router` from another router.

use apus_kernel::services::{ConsumerOptions, Delivery, Outcome, Refusal, Taken};
use apus_message::Envelope;

use crate::router::*;

/// `shop` reaches `plant`, which has these queues, by way of `hq`.
async fn chain(queues: &str) -> (Router, Router, Router) {
    let (hq, shop) = Router::pair("").await;
    let plant = hq.spoke("plant", &format!("queues: {{ {queues} }}")).await;
    until(|| shop.reaches("plant") && plant.reaches("shop")).await;
    (shop, hq, plant)
}

fn counts(deliveries: &[Delivery]) -> Vec<u32> {
    deliveries.iter().map(|delivery| delivery.message.envelope.delivery_count).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backlog_of_many_windows_and_a_large_message_arrive_in_order() {
    let (shop, _hq, plant) = chain("orders: {}").await;
    let sent: Vec<_> =
        (0..3000).map(|n| format!("{n}{}", " ".repeat(if n == 7 { 9 << 20 } else { 4000 }))).collect();
    plant.try_send("orders", sent.iter().map(|body| text(body))).await.unwrap();

    assert!(shop.inbox("orders@plant").receive(3000).await == sent);
    until(|| plant.depth("orders") == 0).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_drain_sees_all_that_the_queue_has_and_holds_nothing_back_afterwards() {
    let (shop, _hq, plant) = chain("orders: {}").await;
    let mut far = shop.inbox("orders@plant");
    assert_eq!(far.drain().await, NOTHING);
    for round in 0..20 {
        plant.send("orders", [round]).await;
        assert_eq!(far.drain().await, [round.to_string()]);
    }
    plant.send("orders", ["near"]).await;
    let near = plant.inbox("orders").take(1).await;
    assert_eq!((bodies(&near), counts(&near)), (vec!["near".into()], vec![0]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_consumer_for_each_message_keeps_the_order_and_marks_nothing() {
    let (shop, _hq, plant) = chain("orders: { consumer-mode: exclusive }").await;
    plant.send("orders", 0..40).await;
    for expected in 0..40 {
        let (mut inbox, mut prefetched) = (shop.inbox("orders@plant"), Vec::new());
        inbox.0.set_credit(10);
        assert!(in_time(inbox.0.take(&mut prefetched)).await);
        assert_eq!((body(&prefetched[0]), counts(&prefetched)[0]), (expected.to_string(), 0));
        inbox.0.settle(&numbers(&prefetched[..1]), Outcome::Accepted);
        inbox.0.settle(&numbers(&prefetched[1..]), Outcome::Released);
    }
    until(|| plant.depth("orders") == 0).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn selectors_and_browsing_work_at_the_queue() {
    let (shop, _hq, plant) = chain("orders: {}").await;
    let sized = |size: i32| {
        content(&size.to_string()).with_property("size", size).into_message(Envelope::persistent())
    };
    plant.try_send("orders", (0..5).map(sized)).await.unwrap();

    let browse = ConsumerOptions { browse: true, ..selecting("size > 0") };
    assert_eq!(shop.inbox_with("orders@plant", &browse).drain().await, ["1", "2", "3", "4"]);
    assert_eq!(shop.inbox_with("orders@plant", &selecting("size > 2")).drain().await, ["3", "4"]);
    until(|| plant.depth("orders") == 3).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn failures_count_at_the_queue_and_come_back_ahead_of_younger_messages() {
    let (shop, _hq, plant) = chain("orders: { max-deliveries: 2 }").await;
    plant.send("orders", ["poison", "odd", "good"]).await;
    let mut inbox = shop.inbox("orders@plant");
    inbox.settle_next(Outcome::Failed).await;
    let again = inbox.take(1).await;
    assert_eq!((bodies(&again), counts(&again)), (vec!["poison".into()], vec![1]));
    inbox.0.settle(&numbers(&again), Outcome::Failed);
    inbox.settle_next(Outcome::Rejected("no such product".into())).await;

    assert_eq!(inbox.receive(1).await, ["good"]);
    assert_eq!(plant.inbox("dlq").receive(2).await, ["poison", "odd"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_transaction_settles_after_its_consumer_has_closed() {
    let (shop, _hq, plant) = chain("orders: {}, invoices: {}").await;
    plant.send("orders", ["one"]).await;
    for (commits, count) in [(false, 0), (true, 1)] {
        let (mut inbox, mut transaction) = (shop.inbox("orders@plant"), shop.queues.transaction(None));
        let taken = inbox.take(1).await;
        assert_eq!(counts(&taken), [count]);
        transaction.settle(inbox.0.hold(&numbers(&taken)), Outcome::Accepted);
        transaction.send(&address("invoices@plant"), text(&format!("try {count}"))).unwrap();
        drop(inbox);
        assert_eq!(shop.inbox("orders@plant").drain().await, NOTHING, "the transaction still has it");
        if commits {
            shop.commit(transaction).await.unwrap();
        }
    }
    assert_eq!(plant.inbox("invoices").receive(1).await, ["try 1"]);
    until(|| plant.depth("orders") == 0).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn each_delivery_counts_towards_the_bound_of_a_transaction() {
    let (shop, _hq, plant) = chain("orders: {}, invoices: {}").await;
    plant.send("orders", 0..3).await;
    let (mut inbox, mut transaction) = (shop.inbox("orders@plant"), shop.queues.transaction(None));
    let taken = inbox.take(3).await;
    transaction.settle(inbox.0.hold(&numbers(&taken)), Outcome::Accepted);
    let (invoices, message) = (address("invoices@plant"), text("a"));
    assert_eq!((0..).position(|_| transaction.send(&invoices, message.clone()).is_err()), Some(100_000 - 3));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lost_transaction_gives_its_messages_back_while_the_consumer_stays() {
    let (shop, _hq, plant) = chain("orders: {}").await;
    plant.send("orders", ["one"]).await;
    let (mut inbox, mut transaction) = (shop.inbox("orders@plant"), shop.queues.transaction(None));
    let taken = inbox.take(1).await;
    transaction.settle(inbox.0.hold(&numbers(&taken)), Outcome::Accepted);
    transaction.abandon();
    assert_eq!(counts(&inbox.take(1).await), [1]);
}

#[tokio::test(flavor = "multi_thread")]
async fn after_a_broken_path_what_was_not_acknowledged_comes_again_marked() {
    let (shop, _hq, plant) = chain("orders: { consumer-mode: exclusive }").await;
    plant.send("orders", ["done", "open"]).await;
    let mut inbox = shop.inbox("orders@plant");
    inbox.receive(1).await;
    until(|| plant.depth("orders") == 1).await;
    let stale = inbox.take(1).await;

    let plant = plant.restart_when(|| !shop.reaches("plant")).await;
    let again = inbox.take(1).await;
    assert_eq!((bodies(&again), counts(&again)), (vec!["open".into()], vec![1]));
    inbox.0.settle(&numbers(&stale), Outcome::Rejected("too late to matter".into()));
    inbox.0.settle(&numbers(&again), Outcome::Accepted);
    until(|| plant.depth("orders") == 0).await;
    assert_eq!(plant.depth("dlq"), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_consumer_whose_router_stops_gives_its_messages_back() {
    let (shop, _hq, plant) = chain("orders: {}").await;
    plant.send("orders", ["open"]).await;
    let mut inbox = shop.inbox("orders@plant");
    inbox.take(1).await;
    shop.stop().await;
    assert_eq!(counts(&plant.inbox("orders").take(1).await), [1]);
}

#[tokio::test(flavor = "multi_thread")]
async fn without_a_path_a_drain_ends_empty_and_browsing_is_refused() {
    let (shop, _hq, plant) = chain("orders: {}").await;
    plant.stop().await;
    until(|| !shop.reaches("plant")).await;

    assert_eq!(shop.inbox("orders@plant").drain().await, NOTHING);
    let browse = ConsumerOptions { browse: true, ..ConsumerOptions::default() };
    assert!(matches!(shop.try_inbox("orders@plant", &browse), Err(Refusal::Unreachable(_))));
    assert!(matches!(shop.try_inbox("orders@mars", &browse), Err(Refusal::UnknownRouter(_))));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_home_router_s_refusals_reach_the_consumer() {
    let (shop, _hq, plant) = chain("private: { global: false }, single: { consumer-mode: exclusive }").await;
    let _first = plant.inbox("single");
    for (queue, words) in
        [("missing", "has no queue"), ("private", "not `global`"), ("single", "is exclusive")]
    {
        let mut inbox = shop.inbox(&format!("{queue}@plant"));
        inbox.0.set_credit(1);
        let Taken::Refused(refusal) = inbox.poll().await else { panic!("`{queue}` was not refused") };
        assert!(refusal.to_string().contains(words), "{refusal}");
    }
    assert!(matches!(
        shop.try_inbox("sys$jndi@plant", &ConsumerOptions::default()),
        Err(Refusal::NotPermitted(_))
    ));
}
