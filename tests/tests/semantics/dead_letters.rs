use std::time::Duration;

use apus_kernel::DropReason;
use apus_kernel::services::{Delivery, Outcome};
use apus_message::{Envelope, Message, Timestamp};

use crate::router::*;

fn property(delivery: &Delivery, name: &str) -> String {
    delivery.message.content().unwrap().property(name).unwrap().as_str().unwrap().into()
}

fn expiring(body: &str, at: Timestamp) -> Message {
    content(body).into_message(Envelope { expires_at: Some(at), ..Envelope::persistent() })
}

#[tokio::test]
async fn a_dead_letter_goes_to_its_queues_target_with_reason_and_origin() {
    let (hq, shop) = Router::pair(
        "queues:
          orders.>: { max-deliveries: 2 }
          orders.near: { dead-letter-queue: failed }
          orders.far: { dead-letter-queue: failed@hq }
          orders.lost: { dead-letter-queue: missing }
          failed: {}",
    )
    .await;
    for (queue, router, target, reason) in [
        ("orders.plain", &shop, "dlq", "max-deliveries"),
        ("orders.near", &shop, "failed", "max-deliveries"),
        ("orders.far", &hq, "failed", "max-deliveries"),
        ("orders.lost", &shop, "dlq", "`missing` did not take it"),
    ] {
        shop.send(queue, [queue]).await;
        for _ in 0..2 {
            shop.inbox(queue).settle_next(Outcome::Failed).await;
        }
        let mut inbox = router.inbox(target);
        let dead = inbox.take(1).await;
        inbox.0.settle(&numbers(&dead), Outcome::Accepted);
        assert_eq!([body(&dead[0]), property(&dead[0], "ApusOriginalDestination")], [queue, queue]);
        assert_eq!(property(&dead[0], "ApusOriginRouter"), "shop");
        assert!(property(&dead[0], "ApusDeadLetterReason").contains(reason));
        until(|| shop.depth(queue) == 0).await;
    }
}

#[tokio::test]
async fn with_a_full_dlq_a_message_stays_where_it_was_and_the_queue_moves_on() {
    let router = Router::start("queues: { orders: {}, dlq: { max-messages: 1 } }").await;
    router.send("dlq", ["old"]).await;
    router.send("orders", ["poison", "good"]).await;
    let mut orders = router.inbox("orders");
    orders.settle_next(Outcome::Rejected("unreadable".into())).await;
    assert_eq!(orders.drain().await, ["good"]);
    assert_eq!((router.depth("orders"), router.depth("dlq")), (1, 1));

    let mut dlq = router.inbox("dlq");
    assert_eq!(dlq.receive(1).await, ["old"]);
    assert_eq!(property(&dlq.take(1).await[0], "ApusDeadLetterReason"), "unreadable");
    drop((orders, dlq));
    let router = router.restart().await;
    assert_eq!((router.depth("orders"), router.depth("dlq")), (0, 1));
}

#[tokio::test]
async fn messages_expire_without_a_consumer() {
    let router = Router::start("queues: { plain: {}, careful: { dead-letter-expired: true } }").await;
    let soon = Timestamp::now().after(Duration::from_millis(100));
    for queue in ["plain", "careful"] {
        router.try_send(queue, [text("lasting"), expiring(queue, soon)]).await.unwrap();
    }
    let dead = router.inbox("dlq").take(1).await.remove(0);
    assert_eq!((body(&dead).as_str(), dead.message.envelope.expires_at), ("careful", None));
    until(|| router.drops(DropReason::Expired) == 1 && router.depth("careful") == 1).await;
    assert_eq!(router.depth("plain"), 1);
}

#[tokio::test]
async fn what_expires_while_the_router_is_down_is_dead_lettered_as_configured() {
    let keys =
        "queues: { orders: { dead-letter-expired: true } }\ntopics: { news: { dead-letter-expired: true } }";
    let router = Router::start(keys).await;
    (0..20).for_each(|name| drop(router.inbox_with("news", &durable(&name.to_string()))));
    let soon = Timestamp::now().after(Duration::from_millis(300));
    for target in ["orders", "news"] {
        router.try_send(target, [expiring(target, soon)]).await.unwrap();
    }
    let router = router.restart_when(|| Timestamp::now() > soon).await;
    until(|| router.depth("dlq") + router.drops(DropReason::Expired) == 21).await;
    assert_eq!(router.depth("dlq"), 21);
}
