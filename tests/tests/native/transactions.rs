use std::time::Duration;

use apus_client::{Code, CommitError, ConsumerOptions, Error, Message, Notice, Outcome, Transaction, text};

use crate::site::{body, eventually, in_time};
use crate::{browse, hq, hq_and_shop, next, send};

#[tokio::test]
async fn acknowledgements_and_sends_take_effect_together() {
    let hq = hq().await;
    hq.send("orders", ["tea", "milk"]).await;
    let mut consumer = hq.client.consumer("orders", ConsumerOptions::default()).await.unwrap();
    let (mut subscriber, mut transaction) = (hq.inbox("topic:sales.eu").await, Transaction::default());
    for address in ["audit", "topic:sales.eu"] {
        let delivery = next(&mut consumer).await;
        transaction.acknowledge(&consumer, [delivery.id]);
        transaction.send(address, delivery.message);
    }

    hq.client.transactor().await.unwrap().commit(&transaction).await.unwrap();

    consumer.close().await.unwrap();
    assert_eq!(hq.depth("orders").await, 0);
    assert_eq!(browse(&hq.client, "audit", None).await, ["tea"]);
    subscriber.expect(["milk"]).await;
}

#[tokio::test]
async fn a_refused_send_is_named_and_rolls_everything_back() {
    let hq = hq().await;
    hq.send("orders", ["tea"]).await;
    let mut consumer = hq.client.consumer("orders", ConsumerOptions::default()).await.unwrap();
    let (mut transactor, mut transaction) = (hq.client.transactor().await.unwrap(), Transaction::default());
    transaction.send("audit", text("good"));
    transaction.send("audit", Message { priority: Some(10), ..text("bad") });
    transaction.send("nowhere", text("lost"));
    let mut with_acknowledgement = transaction.clone();
    let delivery = next(&mut consumer).await;
    with_acknowledgement.acknowledge(&consumer, [delivery.id]);

    assert!(matches!(
        transactor.commit(&with_acknowledgement).await,
        Err(CommitError::Refused { send: Some(1), .. })
    ));
    assert_eq!((next(&mut consumer).await.delivery_count, hq.depth("audit").await), (2, 0));

    for expected in [Code::InvalidArgument, Code::NotFound] {
        let failure = transactor.commit(&transaction).await.unwrap_err();
        let CommitError::Refused { cause: Error::Refused { code, .. }, send: Some(1) } = failure else {
            panic!("{failure:?}")
        };
        assert_eq!(code, expected);
        transaction.remove_send(1);
    }
    transactor.commit(&transaction).await.unwrap();
    assert_eq!(browse(&hq.client, "audit", None).await, ["good"]);
}

#[tokio::test]
async fn a_delivery_that_is_settled_already_fails_the_commit() {
    let hq = hq().await;
    hq.send("orders", ["tea"]).await;
    let mut consumer = hq.client.consumer("orders", ConsumerOptions::default()).await.unwrap();
    let (mut transactor, mut transaction) = (hq.client.transactor().await.unwrap(), Transaction::default());
    let delivery = next(&mut consumer).await;
    transaction.acknowledge(&consumer, [delivery.id]);
    transaction.send("audit", text("once"));

    transactor.commit(&transaction).await.unwrap();

    assert!(matches!(transactor.commit(&transaction).await, Err(CommitError::Redelivered(_))));
    assert_eq!(hq.depth("audit").await, 1);
}

#[tokio::test]
async fn a_commit_to_a_full_queue_is_refused_or_waits_as_it_is_told() {
    let hq = hq().await;
    hq.send("tiny", ["a", "b"]).await;
    let (notices, mut noticed) = tokio::sync::mpsc::unbounded_channel();
    let client = hq.client.clone().on_notice(move |notice| _ = notices.send(notice));
    let (mut transactor, mut transaction) = (client.transactor().await.unwrap(), Transaction::default());
    transaction.send("tiny", Message { message_id: Some("c".into()), ..text("c") });
    assert!(matches!(transactor.commit(&transaction).await, Err(CommitError::Full(_))));

    transaction.wait_for_room(Duration::from_secs(600));
    let committing = tokio::spawn(async move { transactor.commit(&transaction).await });
    assert!(matches!(in_time("a notice", noticed.recv()).await, Some(Notice::Blocked(_))));

    hq.inbox("tiny").await.expect(["a", "b", "c"]).await;
    in_time("the commit", committing).await.unwrap().unwrap();
}

#[tokio::test]
async fn another_routers_queue_is_browsed_and_consumed_in_a_transaction() {
    let (hq, shop) = hq_and_shop("queues: { copies: {} }").await;
    hq.send("orders", ["tea", "milk"]).await;
    assert_eq!(browse(&shop.client, "orders@hq", None).await, ["tea", "milk"]);

    let options = ConsumerOptions { limit: Some(1), ..ConsumerOptions::default() };
    let (mut consumer, mut transaction) =
        (shop.client.consumer("orders@hq", options).await.unwrap(), Transaction::default());
    let delivery = next(&mut consumer).await;
    transaction.acknowledge(&consumer, [delivery.id]);
    transaction.send("copies", delivery.message);
    shop.client.transactor().await.unwrap().commit(&transaction).await.unwrap();

    eventually("the acknowledgement", async || (hq.depth("orders").await == 1).then_some(())).await;
    assert_eq!(browse(&shop.client, "copies", None).await, ["tea"]);
    let missing =
        async { shop.client.consumer("nowhere@hq", ConsumerOptions::default()).await?.receive().await };
    crate::assert_refused(in_time("the refusal", missing).await, Code::NotFound, "nowhere");
}

#[tokio::test]
async fn a_received_message_that_is_sent_on_is_no_resend() {
    let hq = hq().await;
    let original = Message { message_id: Some("order-17".into()), ..text("tea") };
    send(&hq.client, "orders", [original.clone(), original]).await;
    assert_eq!(hq.depth("orders").await, 1);

    let mut consumer = hq.client.consumer("orders", ConsumerOptions::default()).await.unwrap();
    let delivery = next(&mut consumer).await;
    consumer.settle([delivery.id], Outcome::Accepted);
    send(&hq.client, "orders", [delivery.message]).await;

    let again = next(&mut consumer).await;
    assert_eq!(
        (again.message.message_id(), body(&again.message), again.delivery_count),
        ("order-17", "tea", 1)
    );
}
