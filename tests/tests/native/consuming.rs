//! Selectors, subscriptions, client ids and browsing.

use apus_client::{
    Code, ConsumerOptions, Outcome, PropertyKind, Registration, Subscription, Temporary, text,
};

use crate::site::body;
use crate::{another_client, assert_refused, browse, hq, next, send, with};

fn subscription(name: &str, durable: bool, shared: bool) -> ConsumerOptions {
    ConsumerOptions {
        subscription: Some(Subscription { name: name.into(), durable, shared }),
        ..Default::default()
    }
}

fn selecting(selector: &str) -> ConsumerOptions {
    ConsumerOptions { selector: Some(selector.into()), ..Default::default() }
}

#[tokio::test]
async fn a_browser_ends_and_takes_nothing_and_a_selector_takes_only_its_own() {
    let hq = hq().await;
    assert!(browse(&hq.client, "orders", None).await.is_empty());
    let numbered = |number: i32| with(text(number.to_string()), "n", PropertyKind::Int(number));
    send(&hq.client, "orders", (0..2500).map(numbered)).await;

    assert_eq!(browse(&hq.client, "orders", None).await.len(), 2500);
    assert_eq!(browse(&hq.client, "orders", Some("n > 2497")).await, ["2498", "2499"]);
    let mut consumer = hq.client.consumer("orders", selecting("n = 2000")).await.unwrap();
    let delivery = next(&mut consumer).await;
    assert_eq!((body(&delivery.message), delivery.delivery_count), ("2000", 1));

    assert_refused(hq.client.consumer("orders", selecting("n >")).await, Code::InvalidArgument, "selector");
    assert_refused(hq.client.browse("topic:sales.eu", None).await, Code::InvalidArgument, "only a queue");
}

#[tokio::test]
async fn a_durable_subscription_collects_until_it_is_unsubscribed() {
    let hq = hq().await;
    let (billing, durable) =
        (another_client(&hq).with_client_id("billing"), || subscription("all", true, false));
    billing.consumer("sales.>", durable()).await.unwrap().close().await.unwrap();
    hq.send("topic:sales.eu", ["tea"]).await;

    let mut consumer = billing.consumer("sales.>", durable()).await.unwrap();
    assert_eq!(body(&next(&mut consumer).await.message), "tea");
    assert_refused(billing.unsubscribe("all").await, Code::FailedPrecondition, "has a consumer");
    consumer.close().await.unwrap();

    billing.unsubscribe("all").await.unwrap();
    assert_refused(billing.unsubscribe("all").await, Code::NotFound, "all");
    assert_refused(
        hq.client.consumer("sales.>", durable()).await,
        Code::InvalidArgument,
        "needs a client id",
    );
}

#[tokio::test]
async fn the_consumers_of_a_shared_subscription_split_its_messages() {
    let hq = hq().await;
    let one = || ConsumerOptions { limit: Some(1), ..subscription("workers", false, true) };
    let mut first = hq.client.consumer("topic:sales.eu", one()).await.unwrap();
    let mut second = another_client(&hq).consumer("topic:sales.eu", one()).await.unwrap();
    hq.send("topic:sales.eu", ["a", "b", "c"]).await;

    assert_eq!(body(&next(&mut first).await.message), "a");
    assert_eq!(body(&next(&mut second).await.message), "b");
    first.set_limit(Some(2));
    assert_eq!(body(&next(&mut first).await.message), "c");
}

#[tokio::test]
async fn a_client_id_belongs_to_one_connection_and_is_what_no_local_goes_by() {
    let hq = hq().await;
    let (till, rival) =
        (another_client(&hq).with_client_id("till"), another_client(&hq).with_client_id("till"));
    let options = ConsumerOptions { no_local: true, ..Default::default() };
    let mut consumer = till.consumer("topic:sales.eu", options).await.unwrap();
    assert_refused(rival.sender("orders").await, Code::FailedPrecondition, "\"till\" is in use");

    send(&till, "topic:sales.eu", [text("own")]).await;
    hq.send("topic:sales.eu", ["other"]).await;
    assert_eq!(body(&next(&mut consumer).await.message), "other");

    consumer.close().await.unwrap();
    send(&rival, "orders", [text("free")]).await;
    assert_refused(
        rival.with_client_id("x".repeat(256)).sender("orders").await,
        Code::InvalidArgument,
        "255 bytes",
    );
}

#[tokio::test]
async fn a_temporary_destination_ends_with_its_consumer() {
    let hq = hq().await;
    for kind in [Temporary::Queue, Temporary::Topic] {
        let mut consumer = hq.client.temporary_consumer(kind, Default::default()).await.unwrap();
        let address = consumer.address().to_owned();
        hq.send(&address, ["tea"]).await;
        let delivery = next(&mut consumer).await;
        assert_eq!(body(&delivery.message), "tea");
        assert_refused(
            hq.client.consumer(&address, Default::default()).await,
            Code::PermissionDenied,
            "owner",
        );

        consumer.settle([delivery.id], Outcome::Accepted);
        consumer.close().await.unwrap();
        assert_refused(hq.client.sender(&address).await, Code::NotFound, "tmp$");
    }
}

#[tokio::test]
async fn a_registered_subscription_feeds_its_queue_until_it_is_replaced_or_deregistered() {
    let hq = hq().await;
    let to = |queue: &str| Registration {
        client_id: "billing".into(),
        name: "eu".into(),
        topic: "topic:sales.eu".into(),
        queue: queue.into(),
    };
    let check = async |queue| {
        let answer = hq.client.check_subscription(to(queue)).await.unwrap();
        (answer.registered.map(|registered| registered.queue), answer.same)
    };
    assert_eq!(check("orders").await, (None, false));

    for (queue, body) in [("orders", "tea"), ("audit", "milk")] {
        hq.client.register_subscription(to(queue)).await.unwrap();
        hq.send("topic:sales.eu", [body]).await;
    }
    assert_eq!(check("queue:audit@hq").await, (Some("audit".into()), true));
    assert_eq!(check("orders").await, (Some("audit".into()), false));
    hq.client.deregister_subscription("billing", "eu").await.unwrap();
    hq.send("topic:sales.eu", ["unheard"]).await;

    assert_eq!(browse(&hq.client, "orders", None).await, ["tea"]);
    assert_eq!(browse(&hq.client, "audit", None).await, ["milk"]);
    assert_refused(hq.client.deregister_subscription("billing", "eu").await, Code::NotFound, "eu");
    assert_refused(hq.client.register_subscription(to("nowhere")).await, Code::NotFound, "nowhere");
}
