//! Messages that are sent in one batch cross the send path together, and each still has its own fate.

use std::time::Duration;

use apus_kernel::DropReason;
use apus_message::{Envelope, Message, Timestamp, Value};

use crate::router::*;

const KEYS: &str = "queues: { a: {}, small: { max-messages: 5 } }\ntopics: { news: {} }";

#[tokio::test]
async fn resends_are_dropped_wherever_they_stand_and_the_ids_around_them_are_remembered() {
    let router = Router::start(KEYS).await;
    let mut inbox = router.inbox("a");
    let (mut seen, mut sent) = (Vec::new(), 0);
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..50 {
        let ids: Vec<_> = (0..random.usize(1..9)).map(|_| random.u32(..9 + 6 * round).to_string()).collect();
        // One without an id is never a resend.
        let is_anonymous = |id: &str| id.ends_with('7');
        let messages = ids.iter().map(|id| if is_anonymous(id) { text(id) } else { identified(id) });
        router.try_send("a", messages).await.unwrap();
        let before = seen.len();
        sent += ids.len();
        for id in &ids {
            if is_anonymous(id) || !seen.contains(id) {
                seen.push(id.clone());
            }
        }
        assert_eq!(inbox.drain().await, seen[before..], "of {ids:?}");
    }
    assert!(sent > seen.len() + 20);
    assert_eq!(router.drops(DropReason::Duplicate), (sent - seen.len()) as u64);
}

#[tokio::test]
async fn a_queue_takes_as_much_of_a_batch_as_fits_and_forgets_the_ids_of_the_rest() {
    let router = Router::start(KEYS).await;
    let batch = || (1..=8).map(|id| identified(&id.to_string()));
    assert!(router.try_send("small", batch()).await.is_err());
    assert_eq!(router.inbox("small").drain().await, ["1", "2", "3", "4", "5"]);
    router.try_send("small", batch()).await.unwrap();
    assert_eq!(router.inbox("small").drain().await, ["6", "7", "8"]);
    assert_eq!(router.drops(DropReason::Duplicate), 5);
}

#[tokio::test]
async fn each_message_of_a_batch_keeps_its_own_priority_expiry_and_delay() {
    let router = Router::start(KEYS).await;
    let mut inbox = router.inbox("a");
    let with = |body, envelope| Message { envelope, ..text(body) };
    let mut delayed = content("delayed");
    let due = Timestamp::now().after(Duration::from_secs(3600));
    delayed.annotations.push(("x-opt-delivery-time".into(), Value::from(due.0 as i64)));
    let batch = [
        text("1"),
        with("urgent", Envelope { priority: 9, ..Envelope::persistent() }),
        text("2"),
        with("expired", Envelope { expires_at: Some(Timestamp(1)), ..Envelope::persistent() }),
        text("3"),
        delayed.into_message(Envelope::persistent()),
        text("4"),
    ];
    router.try_send("a", batch).await.unwrap();
    assert_eq!(inbox.drain().await, ["urgent", "1", "2", "3", "4"]);
    assert_eq!(router.depth("a"), 1);
}

#[tokio::test]
async fn each_message_of_a_batch_keeps_its_own_group() {
    let router = Router::start(KEYS).await;
    let mut inboxes = [router.inbox("a"), router.inbox("a")];
    inboxes.iter_mut().for_each(|inbox| inbox.0.set_credit(9));
    let in_group = |group: &str| {
        let mut content = content(group);
        content.properties.group_id = Some(group.into());
        content.into_message(Envelope::persistent())
    };
    router.try_send("a", ["x", "x", "y", "y", "x"].map(in_group)).await.unwrap();
    assert_eq!(inboxes[0].drain().await, ["x", "x", "x"]);
    assert_eq!(inboxes[1].drain().await, ["y", "y"]);
}

#[tokio::test]
async fn subscribers_that_share_a_batch_each_get_all_of_it_and_one_for_nobody_is_counted_in_full() {
    let router = Router::start(KEYS).await;
    router.send("topic:news", 0..7).await;
    assert_eq!(router.drops(DropReason::NoSubscriber), 7);
    let [mut early, mut late] = ["early", "late"].map(|name| router.inbox_with("topic:news", &durable(name)));
    router.send("topic:news", ["a", "b", "c"]).await;
    assert_eq!(late.receive(1).await, ["a"]);
    assert_eq!(early.receive(3).await, ["a", "b", "c"]);
    let rest = late.take(2).await;
    assert_eq!(bodies(&rest), ["b", "c"]);
    assert!(rest.iter().all(|delivery| delivery.message.envelope.topic.as_deref() == Some("news")));
}
