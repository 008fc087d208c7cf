use std::pin::pin;
use std::task::{Context, Waker};

use apus_kernel::DropReason;
use apus_kernel::services::{Origin, Taken, WhenFull};

use crate::router::*;

async fn router(policy: &str) -> Router {
    Router::start(&format!(
        "topics: {{ feed.>: {{ max-messages: 3 }}, feed.a: {{ slow-subscriber: {policy} }} }}"
    ))
    .await
}

#[tokio::test]
async fn drop_oldest_counts_or_dead_letters_the_overflow_and_spares_those_that_keep_up() {
    let router = router("drop-oldest").await;
    let [mut slow, mut quick] = [(); 2].map(|()| router.inbox("feed.a"));
    router.inbox_with("feed.a", &durable("away"));
    for number in 1..=5 {
        router.send("feed.a", [number]).await;
        assert_eq!(quick.receive(1).await, [number.to_string()]);
    }
    assert_eq!(slow.drain().await, ["3", "4", "5"]);
    assert_eq!(router.drops(DropReason::SlowSubscriber), 2);
    assert_eq!(router.inbox("dlq").receive(2).await, ["1", "2"]);
    assert_eq!(router.inbox_with("feed.a", &durable("away")).drain().await, ["3", "4", "5"]);
}

#[tokio::test]
async fn block_makes_local_publishers_wait_until_the_subscriber_reads_or_leaves() {
    let router = router("block").await;
    let (mut slow, mut sender) = (router.inbox("feed.a"), router.sender("feed.a", WhenFull::Wait));
    router.send("feed.a", 1..=3).await;
    assert!(router.try_send("feed.a", [text("refused")]).await.is_err());
    let (sent, received) = tokio::join!(biased; in_time(sender.send(text("4"))), slow.receive(1));
    assert!(sent.is_ok() && received == ["1"]);
    assert_eq!(router.drops(DropReason::SlowSubscriber), 0);

    assert!(pin!(sender.send(text("5"))).poll(&mut Context::from_waker(Waker::noop())).is_pending());
    tokio::join!(biased; in_time(sender.send(text("5"))), async { drop(slow) }).0.unwrap();
}

#[tokio::test]
async fn a_routed_publisher_never_waits() {
    let router = router("block").await;
    let mut slow = router.inbox("feed.a");
    let mut routed = router.queues.sender(&address("topic:feed.a"), Origin::Routed, WhenFull::Wait).unwrap();
    for number in 1..=5 {
        assert!(routed.poll_room(&mut Context::from_waker(Waker::noop())).is_ready());
        in_time(routed.send(text(&number.to_string()))).await.unwrap();
    }
    assert_eq!(slow.drain().await, ["3", "4", "5"]);
    assert_eq!(router.drops(DropReason::SlowSubscriber), 2);
}

#[tokio::test]
async fn disconnect_evicts_the_consumer_and_a_durable_one_can_come_back() {
    let router = router("disconnect").await;
    let mut slow = router.inbox_with("feed.a", &durable("slow"));
    router.send("feed.a", 1..=3).await;
    assert_eq!(slow.poll().await, Taken::Nothing);
    router.send("feed.a", [4]).await;
    assert_eq!(slow.poll().await, Taken::Evicted);
    drop(slow);
    assert_eq!(router.inbox_with("feed.a", &durable("slow")).drain().await, ["2", "3", "4"]);
    assert_eq!(router.inbox("dlq").receive(1).await, ["1"]);
}

#[tokio::test]
async fn a_recovered_subscription_has_its_limits() {
    let router = router("block").await;
    router.inbox_with("feed.a", &durable("away"));
    router.send("feed.a", 1..=3).await;
    assert!(router.restart().await.try_send("feed.a", [text("4")]).await.is_err());
}
