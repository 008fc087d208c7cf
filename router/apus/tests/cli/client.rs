//! What the commands do not reach of the Rust client and the gRPC API.

use apus_client::{
    Body, Client, Code, ConsumerOptions, DeliveryMode, Error, Message, Outcome, PropertyKind, PropertyValue,
    text,
};

use crate::harness::{DEADLINE, Router};

const KEYS: &str = "queues: { orders: {}, tiny: { max-messages: 1 } }\ntopics: { sales.>: {} }";

fn with_client(test: impl AsyncFnOnce(Client)) {
    let router = Router::start("hq", KEYS);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(async { tokio::time::timeout(DEADLINE, test(router.client())).await }).unwrap();
}

async fn send(client: &Client, address: &str, messages: impl IntoIterator<Item = Message>) {
    let mut sender = client.sender(address).await.unwrap();
    for message in messages {
        sender.send(message).await.unwrap();
    }
    sender.finish().await.unwrap();
}

/// The next bodies, each with its delivery count. They are left unsettled.
async fn peek(client: &Client, address: &str, count: usize) -> Vec<(Message, u32)> {
    let mut consumer = client.consumer(address, ConsumerOptions::default()).await.unwrap();
    let mut deliveries = Vec::new();
    while deliveries.len() < count {
        let delivery = consumer.receive().await.unwrap();
        deliveries
            .push((Message { body: delivery.message.body, ..Message::default() }, delivery.delivery_count));
    }
    deliveries
}

#[test]
fn every_header_and_property_type_comes_back_as_it_was_sent() {
    use PropertyKind::{Binary, Boolean, Byte, Double, Float, Int, Long, Short, String};
    let kinds =
        [String("é".into()), Boolean(true), Byte(-128), Short(300), Int(1), Long(1), Float(0.5), Double(0.1)];
    let kinds = kinds.into_iter().chain([Binary(vec![0].into())]).map(Some).chain([None]);
    let message = Message {
        message_id: Some("ID:AMQP_ULONG:7".into()),
        correlation_id: Some("order-17".into()),
        destination: Some("orders".into()),
        reply_to: Some("topic:sales.eu".into()),
        r#type: Some("order".into()),
        timestamp_ms: Some(1000),
        expiration_ms: Some(4_000_000_000_000),
        priority: Some(0),
        delivery_mode: DeliveryMode::Persistent.into(),
        content_type: Some("image/png".into()),
        group_id: Some("till".into()),
        group_sequence: Some(2),
        delivery_count: 1,
        delivery_time_ms: Some(2000),
        user_id: Some("ann".into()),
        properties: kinds
            .enumerate()
            .map(|(index, kind)| (format!("p{index}"), PropertyValue { kind }))
            .collect(),
        body: Some(Body::Bytes(vec![0, 255].into())),
    };
    with_client(async |client| {
        send(&client, "orders", [message.clone()]).await;
        let mut consumer = client.consumer("orders", ConsumerOptions::default()).await.unwrap();
        assert_eq!(consumer.receive().await.unwrap().message, message);
    });
}

#[test]
fn closing_marks_only_what_the_application_has_seen_as_redelivered() {
    with_client(async |client| {
        send(
            &client,
            "orders",
            ["accepted", "rejected", "released", "failed", "seen", "sent ahead"].map(text),
        )
        .await;
        let mut consumer = client.consumer("orders", ConsumerOptions::default()).await.unwrap();
        for _ in 0..5 {
            consumer.receive().await.unwrap();
        }
        let outcomes =
            [Outcome::Accepted, Outcome::Rejected("stale".into()), Outcome::Released, Outcome::Failed];
        (1..).zip(outcomes).for_each(|(id, outcome)| consumer.settle([id], outcome));
        consumer.close().await.unwrap();

        let left = [(text("released"), 1), (text("failed"), 2), (text("seen"), 2), (text("sent ahead"), 1)];
        assert_eq!(peek(&client, "orders", 4).await, left);
        assert_eq!(peek(&client, "dlq", 1).await[0].0, text("rejected"));
    });
}

#[test]
fn a_subscriber_gets_what_is_published_once_it_is_open() {
    with_client(async |client| {
        let mut consumer = client.consumer("topic:sales.>", ConsumerOptions::default()).await.unwrap();
        send(&client, "topic:sales.eu", [text("tea")]).await;
        assert_eq!(consumer.receive().await.unwrap().message.destination(), "topic:sales.eu");
    });
}

#[test]
fn a_refused_message_leaves_nothing_in_doubt() {
    with_client(async |client| {
        let mut sender = client.sender("orders").await.unwrap();
        sender.send(text("good")).await.unwrap();
        sender.send(Message { priority: Some(10), ..text("bad") }).await.unwrap();
        let failure = sender.finish().await.unwrap_err();
        assert!(matches!(failure.cause, Error::Refused { code: Code::InvalidArgument, .. }), "{failure}");
        assert_eq!((failure.confirmed, failure.in_doubt), (1, 0));
    });
}

#[test]
fn a_blocked_sender_holds_up_no_other_call_on_its_connection() {
    with_client(async |client| {
        let mut blocked = client.sender("tiny").await.unwrap();
        for _ in 0..100 {
            blocked.send(text("x".repeat(64 << 10))).await.unwrap();
        }
        send(&client, "orders", (0..100).map(|_| text("x".repeat(64 << 10)))).await;
        assert_eq!(peek(&client, "orders", 100).await.len(), 100);
    });
}
