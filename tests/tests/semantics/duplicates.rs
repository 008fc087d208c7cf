use apus_kernel::DropReason;
use apus_kernel::services::Outcome;

use crate::router::*;

const KEYS: &str = "queues: { a: {}, b: {}, small: { max-messages: 1 } }\ntopics: { news: {} }";

#[tokio::test]
async fn a_resend_to_a_queue_a_topic_or_a_remote_queue_is_harmless_across_a_restart() {
    let (hq, shop) = Router::pair(KEYS).await;
    shop.inbox_with("topic:news", &durable("all"));
    for target in ["a", "topic:news", "a@hq"] {
        shop.send(target, ["1", "1", "2"]).await;
    }
    assert_eq!(shop.drops(DropReason::Duplicate), 3);
    let shop = shop.restart().await;
    for target in ["queue:a@shop", "news", "a@hq"] {
        shop.send(target, ["1", "2", "3"]).await;
    }
    assert_eq!(shop.drops(DropReason::Duplicate), 6);
    assert_eq!(shop.inbox("a").drain().await, ["1", "2", "3"]);
    assert_eq!(shop.inbox_with("topic:news", &durable("all")).drain().await, ["1", "2", "3"]);
    assert_eq!(hq.inbox("a").receive(3).await, ["1", "2", "3"]);
}

#[tokio::test]
async fn a_message_that_is_sent_on_to_another_destination_is_no_duplicate() {
    let (hq, shop) = Router::pair(KEYS).await;
    shop.send("a", ["1"]).await;
    let taken = shop.inbox("a").take(1).await.remove(0).message;
    for target in ["b", "a@hq"] {
        shop.try_send(target, [taken.clone()]).await.unwrap();
    }
    assert_eq!(shop.inbox("b").drain().await, ["1"]);
    assert_eq!(hq.inbox("a").receive(1).await, ["1"]);
}

#[tokio::test]
async fn only_a_transaction_that_commits_uses_up_its_ids() {
    let router = Router::start(KEYS).await;
    let begin = || {
        let mut transaction = router.queues.transaction(None);
        transaction.send(&address("a"), identified("1")).unwrap();
        transaction
    };
    drop(begin());
    for _ in 0..2 {
        router.commit(begin()).await.unwrap();
        assert_eq!(router.depth("a"), 1);
    }
}

#[tokio::test]
async fn a_full_queue_confirms_a_resend_and_does_not_remember_what_it_refused() {
    let router = Router::start(KEYS).await;
    assert!(router.try_send("small", ["1", "2"].map(identified)).await.is_err());
    router.send("small", ["1"]).await;
    assert_eq!(router.inbox("small").drain().await, ["1"]);
    router.send("small", ["2"]).await;
    assert_eq!(router.inbox("small").drain().await, ["2"]);
}

#[tokio::test]
async fn a_dead_letter_can_be_sent_back() {
    let router = Router::start(KEYS).await;
    router.send("a", ["1"]).await;
    router.inbox("a").settle_next(Outcome::Rejected("no".into())).await;
    router.try_send("a", [router.inbox("dlq").take(1).await.remove(0).message]).await.unwrap();
    assert_eq!(router.inbox("a").drain().await, ["1"]);
}

#[tokio::test]
async fn a_batch_larger_than_the_window_leaves_its_newest_ids_there() {
    let router = Router::start(&format!("duplicate-window: 100\n{KEYS}")).await;
    router.send("a", 0..300).await;
    router.send("a", 250..300).await;
    assert_eq!(router.depth("a"), 300);
    router.send("a", [0]).await;
    assert_eq!(router.depth("a"), 301);
}

#[tokio::test]
async fn a_reload_turns_detection_on() {
    let mut router = Router::start(&format!("duplicate-window: 0\n{KEYS}")).await;
    for (queue, depth) in [("a", 2), ("b", 1)] {
        router.send(queue, [1]).await;
        router.send(queue, [1]).await;
        assert_eq!(router.depth(queue), depth);
        router.reload(KEYS);
    }
}
