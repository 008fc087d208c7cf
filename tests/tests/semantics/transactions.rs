use apus_kernel::services::{Outcome, Refusal, Transaction};

use crate::router::*;

const KEYS: &str = "queues: { input: {}, out: {}, small: { max-messages: 2 } }\ntopics: { news: {} }";
const TARGETS: [&str; 3] = ["out", "topic:news", "out@hq"];

/// Consumes from `input`, and sends `body` to a queue, a topic and a remote queue.
async fn work(shop: &Router, body: &str) -> Box<dyn Transaction> {
    let (mut input, mut transaction) = (shop.inbox("input"), shop.queues.transaction(None));
    let taken = input.take(1).await;
    transaction.settle(input.0.hold(&numbers(&taken)), Outcome::Accepted);
    TARGETS.iter().for_each(|target| transaction.send(&address(target), identified(body)).unwrap());
    transaction
}

async fn prepared() -> (Router, Router) {
    let (hq, shop) = Router::pair(KEYS).await;
    shop.inbox_with("topic:news", &durable("all"));
    shop.send("input", ["order"]).await;
    (hq, shop)
}

async fn expect_only(hq: &Router, shop: &Router, body: &str) {
    assert_eq!(shop.depth("input"), 0);
    assert_eq!(shop.inbox("out").drain().await, [body]);
    assert_eq!(shop.inbox_with("topic:news", &durable("all")).drain().await, [body]);
    shop.send("out@hq", ["end"]).await;
    assert_eq!(hq.inbox("out").receive(2).await, [body, "end"]);
}

#[tokio::test]
async fn a_commit_reaches_queues_topics_and_remote_queues_and_survives_a_restart() {
    let (hq, shop) = prepared().await;
    let transaction = work(&shop, "done").await;
    assert_eq!((shop.depth("input"), shop.depth("out")), (1, 0));
    assert_eq!(shop.inbox("input").drain().await, NOTHING, "the transaction holds it");
    shop.commit(transaction).await.unwrap();
    expect_only(&hq, &shop.restart().await, "done").await;
}

#[tokio::test]
async fn a_rollback_sends_nothing_and_returns_what_was_consumed() {
    let (hq, shop) = prepared().await;
    drop(work(&shop, "undone").await);
    let mut input = shop.inbox("input");
    let again = input.take(1).await;
    assert_eq!(again[0].message.envelope.delivery_count, 1);
    drop(input);
    shop.commit(work(&shop, "done").await).await.unwrap();
    expect_only(&hq, &shop, "done").await;
}

#[tokio::test]
async fn a_transaction_that_is_open_when_the_router_stops_leaves_only_a_mark() {
    let (hq, shop) = prepared().await;
    let open = work(&shop, "undone").await;
    let shop = shop.restart().await;
    drop(open);
    assert_eq!(shop.inbox("input").take(1).await[0].message.envelope.delivery_count, 1);
    shop.commit(work(&shop, "done").await).await.unwrap();
    expect_only(&hq, &shop, "done").await;
}

#[tokio::test]
async fn one_full_target_fails_the_whole_transaction_and_uses_up_no_id() {
    let (hq, shop) = prepared().await;
    shop.send("small", ["first"]).await;
    let mut transaction = work(&shop, "done").await;
    for body in ["fits", "does not"] {
        transaction.send(&address("small"), identified(body)).unwrap();
    }
    assert!(
        matches!(shop.commit(transaction).await, Err(Refusal::QueueFull { queue, .. }) if queue == "small")
    );
    assert_eq!(["input", "out", "small"].map(|queue| shop.depth(queue)), [1, 0, 1]);

    shop.commit(work(&shop, "done").await).await.unwrap();
    expect_only(&hq, &shop, "done").await;
    shop.send("small", ["fits"]).await;
    assert_eq!(shop.inbox("small").drain().await, ["first", "fits"]);
}

#[tokio::test]
async fn a_transaction_may_send_into_the_room_that_it_makes() {
    let router = Router::start(KEYS).await;
    router.send("small", ["a", "b"]).await;
    let (mut small, mut transaction) = (router.inbox("small"), router.queues.transaction(None));
    let taken = small.take(1).await;
    transaction.settle(small.0.hold(&numbers(&taken)), Outcome::Accepted);
    transaction.send(&address("small"), text("c")).unwrap();
    router.commit(transaction).await.unwrap();
    assert_eq!(small.drain().await, ["b", "c"]);
}

#[tokio::test]
async fn a_refused_send_fails_the_commit() {
    let router = Router::start(KEYS).await;
    let mut transaction = router.queues.transaction(None);
    transaction.send(&address("out"), text("a")).unwrap();
    let refusal = transaction.send(&address("nowhere"), text("b")).unwrap_err();
    assert_eq!(router.commit(transaction).await, Err(refusal));
    assert_eq!(router.depth("out"), 0);
}

#[tokio::test]
async fn a_transaction_is_bounded() {
    let router = Router::start(KEYS).await;
    let (mut transaction, out, message) = (router.queues.transaction(None), address("out"), text("a"));
    assert_eq!((0..).position(|_| transaction.send(&out, message.clone()).is_err()), Some(100_000));
    assert!(matches!(router.commit(transaction).await, Err(Refusal::LimitReached(_))));
}

#[tokio::test]
async fn a_client_lost_in_a_transaction_counts_only_against_the_oldest_message_it_had() {
    let router = Router::start("queues: { input: { max-deliveries: 1 } }").await;
    router.send("input", ["oldest", "in the transaction", "prefetched"]).await;
    let (mut input, mut transaction) = (router.inbox("input"), router.queues.transaction(None));
    let taken = input.take(3).await;
    transaction.settle(input.0.hold(&numbers(&taken[..2])), Outcome::Accepted);
    transaction.abandon();
    drop(input);

    assert_eq!(router.inbox("dlq").receive(1).await, ["oldest"]);
    let again = router.inbox("input").take(2).await;
    assert_eq!(bodies(&again), ["in the transaction", "prefetched"]);
    assert!(again.iter().all(|delivery| delivery.message.envelope.delivery_count == 1));
}
