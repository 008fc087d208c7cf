//! The requests of `sys$jndi`, as any client sends them.

use apus_kernel::services::{ConsumerOptions, Routes};
use apus_message::{Body, Content, Envelope, Kind, Value};

use crate::router::*;

async fn ask(router: &Router, properties: &[(&str, &str)]) -> Content {
    let replies = router.queues.create_temporary(Kind::Queue).unwrap();
    let mut request = properties
        .iter()
        .fold(Content::default(), |request, &(key, value)| request.with_property(key, value));
    request.properties.reply_to = Some(replies.address().without_kind());
    router.try_send("sys$jndi", [request.into_message(Envelope::non_persistent())]).await.unwrap();
    Inbox(replies.consumer(&ConsumerOptions::default()).unwrap()).take(1).await[0].message.content().unwrap()
}

fn status(reply: &Content) -> i64 {
    reply.property("status").unwrap().as_i64().unwrap()
}

/// `TYPE ADDRESS`, or the status.
async fn look_up(router: &Router, name: &str) -> String {
    let reply = ask(router, &[("operation", "lookup"), ("name", name)]).await;
    let text = |key| reply.property(key).and_then(Value::as_str);
    text("type")
        .zip(text("address"))
        .map_or(status(&reply).to_string(), |(kind, address)| format!("{kind} {address}"))
}

async fn rows(router: &Router, scope: &str) -> (Vec<String>, Option<Value>) {
    let reply = ask(router, &[("operation", "list"), ("scope", scope)]).await;
    let Body::Value(Value::List(rows)) = &reply.body else { panic!("{reply:?}") };
    let row = |row: &Value| match row {
        Value::List(fields) => {
            fields.iter().map(|field| field.as_str().unwrap()).collect::<Vec<_>>().join(" ")
        }
        other => panic!("{other:?}"),
    };
    (
        rows.iter().map(row).filter(|row| !row.starts_with("dlq ")).collect(),
        reply.property("missing").cloned(),
    )
}

async fn until_listed(router: &Router, expected: &[&str]) {
    in_time(async { while rows(router, "local").await.0 != expected {} }).await;
}

#[tokio::test]
async fn a_shared_alias_works_at_a_branch_that_is_cut_off_and_restarted_until_its_router_is_forgotten() {
    let (mut hq, shop) = Router::pair("").await;
    hq.reload(
        "queues: { mailout: {} }\njndi: { aliases: { mail: { to: mailout, shared: true }, own: mailout } }",
    );
    until_listed(&shop, &["mail hq queue mailout@hq shared-alias"]).await;
    hq.stop().await;

    let shop = shop.restart().await;
    assert_eq!(look_up(&shop, "mail").await, "queue mailout@hq");
    assert_eq!(look_up(&shop, "own").await, "404");
    let message = content("to whom it may concern").into_message(Envelope::non_persistent());
    shop.try_send("mail", [message]).await.unwrap();
    let routes = shop.service::<dyn Routes>();
    assert_eq!(
        routes
            .lanes()
            .iter()
            .filter(|lane| lane.queue.as_deref() == Some("mailout"))
            .map(|lane| lane.messages)
            .sum::<u64>(),
        1
    );

    routes.forget(&"hq".parse().unwrap()).unwrap();
    until_listed(&shop, &[]).await;
    assert_eq!(look_up(&shop.restart().await, "mail").await, "404");
}

#[tokio::test]
async fn a_shared_alias_follows_its_author_and_gives_way_to_a_local_name() {
    let (mut hq, shop) = Router::pair("queues: { a: {}, b: {} }").await;
    let own = ["a shop queue a@shop own", "b shop queue b@shop own"];
    let sharing = |target| {
        format!(
            "queues: {{ a: {{}} }}\njndi: {{ aliases: {{ b: {{ to: a, shared: true }}, mail: {{ to: {target}, shared: true }} }} }}"
        )
    };
    for (target, address) in [("a", "a@hq"), ("x@far", "x@far")] {
        hq.reload(&sharing(target));
        let mail = format!("mail hq queue {address} shared-alias");
        until_listed(&shop, &[own[0], "b hq queue a@hq shared-alias", own[1], &mail]).await;
        assert_eq!(look_up(&shop, "mail").await, format!("queue {address}"));
    }
    assert_eq!(look_up(&shop, "b").await, "queue b@shop");
    shop.send("b", ["stays here"]).await;
    assert_eq!(shop.depth("b"), 1);

    hq.reload("");
    until_listed(&shop, &own).await;
    assert_eq!(look_up(&shop, "mail").await, "404");
}

#[tokio::test]
async fn names_come_and_go_with_a_reload_and_an_alias_can_point_at_another_routers_factory() {
    let (mut hq, shop) =
        Router::pair("jndi: { aliases: { cf: { to: Billing@hq, type: connection-factory } } }").await;
    hq.reload(
        "topics: { news: {} }\njndi: { remote-queues: [x@far], connection-factories: { Billing: { client-id: b, \
         url: \"amqp://mq\", failover: [\"amqp://mq2\"], options: { jms.prefetchPolicy.all: 10 } } } }",
    );
    let factory =
        "connection-factory failover:(amqp://mq,amqp://mq2)?jms.clientID=b&jms.prefetchPolicy.all=10";
    for (name, expected) in
        [("cf", factory), ("Billing@hq", factory), ("news", "topic news"), ("x@far", "queue x@far")]
    {
        assert_eq!(look_up(&shop, name).await, expected);
    }
    hq.reload("");
    for name in ["cf", "Billing", "news", "x@far"] {
        assert_eq!(look_up(&shop, name).await, "404", "{name}");
    }
}

#[tokio::test]
async fn a_listing_covers_the_network_hides_what_is_not_global_and_names_who_is_missing() {
    let (hq, shop) = Router::pair("queues: { orders: {}, private: { global: false } }").await;
    let own = ["orders shop queue orders@shop own", "private shop queue private@shop own"];
    assert_eq!(rows(&shop, "local").await.0, own);
    let (names, missing) = rows(&shop, "network").await;
    assert_eq!(
        (names, missing),
        (["orders hq queue orders@hq own", own[0], own[1]].map(String::from).into(), None)
    );

    hq.stop().await;
    assert_eq!(rows(&shop, "network").await, (own.map(String::from).into(), Some("hq".into())));
}

#[tokio::test]
async fn a_temporary_destination_is_bound_from_any_router_for_as_long_as_it_exists() {
    let (hq, shop) = Router::pair("queues: { orders: {} }").await;
    let (queue, topic) = (
        hq.queues.create_temporary(Kind::Queue).unwrap(),
        shop.queues.create_temporary(Kind::Topic).unwrap(),
    );
    let (queue_address, topic_address) = (queue.address().without_kind(), topic.address().without_kind());
    let change = async |operation, name, kind, address: &str| {
        status(
            &ask(&shop, &[("operation", operation), ("name", name), ("type", kind), ("address", address)])
                .await,
        )
    };

    assert_eq!(change("bind", "replies", "queue", &queue_address).await, 200);
    assert_eq!(look_up(&shop, "replies").await, format!("queue {queue_address}"));
    assert_eq!(change("bind", "replies", "topic", &topic_address).await, 409);
    assert_eq!(change("rebind", "replies", "topic", &topic_address).await, 200);
    assert_eq!(look_up(&hq, "replies").await, format!("topic {topic_address}"));
    drop(topic);
    assert_eq!(look_up(&hq, "replies").await, "404");
    assert_eq!(change("bind", "replies", "topic", &topic_address).await, 404);

    assert_eq!(change("bind", "replies", "queue", &queue_address).await, 200);
    for _ in 0..2 {
        assert_eq!(change("unbind", "replies", "", "").await, 200);
        assert_eq!(look_up(&hq, "replies").await, "404");
    }
    assert_eq!(change("rebind", "orders", "queue", &queue_address).await, 403);
    assert_eq!(change("unbind", "orders", "", "").await, 403);
    assert_eq!(change("bind", "mail", "queue", "orders@hq").await, 400);
    assert_eq!(change("bind", "mail@hq", "queue", &queue_address).await, 400);
    assert_eq!(change("rename", "mail", "", "").await, 400);
}

#[tokio::test]
async fn a_replicated_alias_keeps_its_meaning_over_a_restart_while_the_other_router_is_away() {
    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("jndi.properties");
    let (mut hq, mut shop) = Router::pair("").await;
    hq.reload("queues: { mailout: {} }");
    let keys = |queue| {
        let replication = format!("replications: {{ copy: {{ enabled: true, file: {file:?} }} }}");
        format!("queues: {{ {queue}: {{}} }}\njndi: {{ aliases: {{ mail: mailout }}, {replication} }}")
    };
    let holds = |text| std::fs::read_to_string(&file).is_ok_and(|properties| properties.contains(text));
    shop.reload(&format!("{}{}", shop.keys, keys("before")));
    until(|| holds("mailout@hq")).await;
    hq.stop().await;

    shop.keys = keys("after");
    let _shop = shop.restart().await;
    until(|| holds("after@shop")).await;
    assert!(holds("mailout@hq"));
}

#[tokio::test]
async fn a_shared_alias_for_a_queue_not_yet_made_leads_to_its_author_and_captures_no_topic() {
    const WILDCARDS: &str = "queues: { orders.>: {} }\ntopics: { sales.>: {} }";
    let (mut hq, shop) = Router::pair(WILDCARDS).await;
    hq.reload(&format!(
        "{WILDCARDS}\njndi: {{ aliases: {{ sales.eu: {{ to: orders.in, shared: true }} }} }}"
    ));
    until_listed(&shop, &["sales.eu hq queue orders.in@hq shared-alias"]).await;

    let mut subscriber = shop.inbox("topic:sales.eu");
    shop.send("topic:sales.eu", ["news"]).await;
    shop.send("sales.eu", ["order"]).await;
    assert_eq!(subscriber.drain().await, ["news"]);
    assert_eq!(hq.inbox("orders.in").receive(1).await, ["order"]);
}

#[tokio::test]
async fn an_alias_may_name_this_routers_alias_with_the_router() {
    let keys = "queues: { real: {} }\njndi: { aliases: { first: real, second: first@hq, a: b@hq, b: a@hq } }";
    let hq = Router::start(keys).await;
    assert_eq!(look_up(&hq, "second").await, "queue real@hq");
    hq.send("second", ["order"]).await;
    assert_eq!(hq.depth("real"), 1);

    assert_eq!(look_up(&hq, "a").await, "404");
    assert!(hq.try_send("a", [text("lost")]).await.is_err());
}
