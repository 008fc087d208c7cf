use std::pin::pin;
use std::task::{Context, Waker};
use std::time::Duration;

use apus_kernel::services::{ConsumerOptions, Refusal, WhenFull};
use apus_message::{Envelope, Timestamp};

use crate::router::*;

#[tokio::test]
async fn a_wildcard_entry_permits_queues_and_hands_its_settings_down_key_by_key() {
    let keys = r#"queues:
      "orders.>": { max-messages: 1, consumer-mode: exclusive }
      "orders.eu.*": { max-messages: 2 }
      orders.eu.de: { consumer-mode: shared }"#;
    let router = Router::start(keys).await;
    for (queue, limit, is_shared) in
        [("orders.us", 1, false), ("orders.eu.fr", 2, false), ("orders.eu.de", 2, true)]
    {
        assert!(matches!(router.try_send(queue, ["a"; 3].map(text)).await, Err(Refusal::QueueFull { .. })));
        assert_eq!(router.depth(queue), limit);
        let _first = router.inbox(queue);
        assert_eq!(router.try_inbox(queue, &ConsumerOptions::default()).is_ok(), is_shared);
    }
    assert!(matches!(router.try_send("orders", [text("a")]).await, Err(Refusal::UnknownDestination { .. })));
    let router = router.restart().await;
    assert!(router.depth("orders.us") == 1 && router.is_full("orders.us"));
}

#[tokio::test]
async fn dlq_inherits_nothing() {
    let router = Router::start(r#"queues: { ">": { max-messages: 1 } }"#).await;
    router.send("dlq", 1..=3).await;
    assert_eq!(router.depth("dlq"), 3);
}

#[tokio::test]
async fn an_exclusive_queue_has_one_consumer_at_a_time_and_any_number_of_browsers() {
    let router = Router::start("queues: { orders: { consumer-mode: exclusive } }").await;
    router.send("orders", [1]).await;
    let first = router.inbox("orders");
    assert!(matches!(router.try_inbox("orders", &ConsumerOptions::default()), Err(Refusal::InUse(_))));
    let browse = ConsumerOptions { browse: true, ..ConsumerOptions::default() };
    assert_eq!(router.inbox_with("orders", &browse).drain().await, ["1"]);
    drop(first);
    assert_eq!(router.inbox("orders").drain().await, ["1"]);
}

#[tokio::test]
async fn the_standby_takes_over_where_the_active_consumer_left_off() {
    let router = Router::start("queues: { orders: { consumer-mode: active-standby } }").await;
    let [mut active, mut standby] = [(); 2].map(|()| router.inbox("orders"));
    router.send("orders", 1..=3).await;
    assert_eq!(standby.drain().await, NOTHING);
    assert_eq!(active.receive(1).await, ["1"]);
    active.take(1).await;
    let (taken, ()) = tokio::join!(biased; standby.take(2), async { drop(active) });
    assert_eq!(bodies(&taken), ["2", "3"]);
    assert_eq!([0, 1].map(|place| taken[place].message.envelope.delivery_count), [1, 0]);
}

#[tokio::test]
async fn browsers_and_selectors_see_the_whole_of_a_paged_queue() {
    const COUNT: i32 = 1200;
    let router = Router::start("queues: { orders: {} }").await;
    // With a consumer attached, the first non-persistent messages are in memory only.
    let mut inbox = router.inbox("orders");
    let letter = |number: i32| {
        let envelope = Envelope {
            persistent: number % 3 > 0,
            priority: 4 + (number % 2) as u8,
            ..Envelope::persistent()
        };
        content(&format!("{number:<16384}")).with_property("number", number).into_message(envelope)
    };
    router.try_send("orders", (0..COUNT).map(letter)).await.unwrap();
    let read =
        |bodies: Vec<String>| Vec::from_iter(bodies.iter().map(|body| body.trim().parse::<i32>().unwrap()));
    let by_priority = Vec::from_iter((1..COUNT).step_by(2).chain((0..COUNT).step_by(2)));

    let browse =
        |selector| router.inbox_with("orders", &ConsumerOptions { browse: true, ..selecting(selector) });
    assert_eq!(read(browse("").drain().await), by_priority);
    assert_eq!(read(browse("number = 0 OR number > 1197").drain().await), [1199, 0, 1198]);
    assert_eq!(read(router.inbox_with("orders", &selecting("number = 1198")).drain().await), [1198]);
    assert_eq!(read(inbox.drain().await), by_priority[..by_priority.len() - 1]);
    assert_eq!(router.depth("orders"), 0);
}

#[tokio::test]
async fn a_delay_holds_across_a_restart_and_holds_up_nothing_else() {
    let router = Router::start("queues: { orders: {} }").await;
    let (due, mut delayed) = (Timestamp::now().after(Duration::from_millis(500)), content("delayed"));
    delayed.annotations.push(("x-opt-delivery-time".into(), (due.0 as i64).into()));
    router.try_send("orders", [delayed.into_message(Envelope::persistent()), text("prompt")]).await.unwrap();
    let router = router.restart().await;
    let mut inbox = router.inbox("orders");
    let first = inbox.receive(1).await;
    assert!(first == ["prompt"] || Timestamp::now() >= due);
    assert_ne!(inbox.receive(1).await, first);
    assert!(Timestamp::now() >= due);
}

#[tokio::test]
async fn a_selector_sees_the_delivery_count_of_a_message_in_memory() {
    let router = Router::start("queues: { orders: {} }").await;
    let mut first = router.inbox("orders");
    router.try_send("orders", [content("a").into_message(Envelope::non_persistent())]).await.unwrap();
    let mut retries = router.inbox_with("orders", &selecting("JMSXDeliveryCount > 1"));
    assert_eq!(retries.drain().await, NOTHING);
    first.take(1).await;
    drop(first);
    assert_eq!(retries.drain().await, ["a"]);
}

#[tokio::test]
async fn a_sender_that_gives_up_waiting_leaves_nothing_behind() {
    let router = Router::start("queues: { orders: { max-bytes: 1KiB } }").await;
    let (message, mut sender) = (text(&"x".repeat(600)), router.sender("orders", WhenFull::Wait));
    sender.send(message.clone()).await.unwrap();
    assert!(pin!(sender.send(message)).poll(&mut Context::from_waker(Waker::noop())).is_pending());
    assert!(router.is_full("orders"));
    drop(sender);
    assert!(!router.is_full("orders"));
}

#[tokio::test]
async fn what_a_full_queue_does_not_take_of_a_batch_stays_as_it_was() {
    let router = Router::start("queues: { orders: { max-messages: 2 } }").await;
    let mut messages = ["1", "2", "3", "4"].map(text);
    messages[3].envelope.delivery_count = 1;
    let (mut sender, mut batch) = (router.sender("orders", WhenFull::Wait), messages.clone().into());
    let cx = &mut Context::from_waker(Waker::noop());
    assert!(sender.poll_send(cx, &mut batch).is_ready());
    assert!(sender.poll_send(cx, &mut batch).is_pending());
    assert_eq!(batch, messages[2..].to_vec());
    assert_eq!(router.inbox("orders").receive(2).await, ["1", "2"]);
}
