use apus_client::{Code, ConsumerOptions, Error, Outcome};
use fe2o3_amqp::sasl_profile::SaslProfile;
use fe2o3_amqp::{Connection, Receiver, Sender, Session};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{DEADLINE, Router, eventually};

fn status(router: &Router, space: &str) -> Value {
    let traces = router.json(&["show", "traces"]);
    let row = traces.as_array().unwrap().iter().find(|row| row["space"] == space).unwrap();
    json!([row["on"], row["filter"], row["set_by"]])
}

/// Waits for each event in turn, given as the start of its line and a later part.
#[track_caller]
fn traces(router: &Router, events: &[(&str, &str)]) {
    for (start, part) in events {
        eventually(&format!("{start} ... {part}"), || {
            let log = router.process.stderr();
            log.lines().filter_map(|line| line.split_once(start)).any(|(_, rest)| rest.contains(part))
        });
    }
}

#[test]
fn the_jndi_space_shows_a_lookups_way_across_routers_until_it_is_off() {
    let (hq, mut shop) = Router::linked("queues: { mailout: {}, mailin: {}, orders: {} }", "");
    hq.run(&["trace", "on", "jndi"]).succeeds();
    shop.run(&["trace", "on", "jndi", "--name", "mail*"]).succeeds();
    assert_eq!(status(&shop, "jndi"), json!([true, "mail*", "command"]));

    shop.run(&["lookup", "orders"]).succeeds();
    shop.run(&["lookup", "mailout"]).succeeds();
    let start = "trace jndi mailout: ";
    traces(&shop, &[(start, "not known here"), (start, "`hq` answers"), (start, "mailout@hq")]);
    traces(&hq, &[(start, "`shop` asks"), ("trace jndi orders: ", "`shop` asks")]);

    shop.run(&["trace", "off", "jndi"]).succeeds();
    assert_eq!(status(&shop, "jndi"), json!([false, null, "command"]));
    shop.run(&["lookup", "mailin"]).succeeds();
    shop.process.signal(Signal::TERM);
    let log = shop.process.wait().stderr;
    assert!(!log.contains("orders") && !log.contains("mailin"), "{log}");
}

#[test]
fn a_reload_overrules_a_command_only_for_the_spaces_that_it_changes() {
    let mut router = Router::start("hq", "trace: { jndi: 'mail*', routing: '*', bridge: '*' }");
    assert_eq!(status(&router, "jndi"), json!([true, "mail*", "configuration"]));
    router.run(&["trace", "off", "jndi"]).succeeds();
    router.run(&["trace", "off", "routing"]).succeeds();
    router.run(&["trace", "on", "queue"]).succeeds();

    router.reload("trace: { jndi: 'ord*', routing: '*' }");
    router.process.logs("reloaded the configuration");
    assert_eq!(
        router.run(&["show", "traces"]).succeeds(),
        "SPACE     ON   FILTER  SET-BY\n\
         jndi      yes  ord*    configuration\n\
         routing   no   -       command\n\
         queue     yes  *       command\n\
         bridge    no   -       -\n\
         protocol  no   -       -\n"
    );
    router.run(&["lookup", "orders"]).fails(1, &["404"]);
    router.process.logs("trace jndi orders: ");

    router.process.signal(Signal::TERM);
    router.restart();
    assert_eq!(status(&router, "routing"), json!([true, "*", "configuration"]));
    assert_eq!(status(&router, "queue"), json!([false, null, null]));
}

#[test]
fn events_show_whatever_the_log_level() {
    let mut router = Router::start("hq", "queues: { orders: {} }\ntrace: { queue: orders }");
    router.process.signal(Signal::TERM);
    router.restart_with_log_level("warn");
    router.run(&["send", "orders", "tea"]).succeeds();
    router.process.logs("trace queue orders: enqueued 1");
    assert!(!router.process.stderr().contains("is ready"));
}

#[tokio::test]
async fn a_wrong_space_or_filter_is_refused() {
    let router = Router::start("hq", "");
    router.run(&["trace", "on", "queues"]).fails(2, &["jndi, routing, queue, bridge, protocol"]);
    router.run(&["trace", "on", "queue", "--name", ""]).fails(1, &["1 to 1024 bytes"]);
    let refusal = router.client().set_trace("queues", None).await.unwrap_err();
    assert!(matches!(refusal, Error::Refused { code: Code::InvalidArgument, .. }), "{refusal}");
    assert_eq!(status(&router, "queue"), json!([false, null, null]));
    assert!(router.run(&["trace", "on", "bridge"]).stderr.contains("bridge is on for"));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_queue_space_follows_a_queues_life_and_shows_no_body() {
    let keys = "topics: { news: {} }\ntrace: { queue: '*' }";
    let mut router = Router::start("hq", &format!("{keys}\nqueues: {{ orders: {{}} }}"));
    router.run(&["send", "orders", "private"]).succeeds();
    let mut consumer = router.client().consumer("orders", ConsumerOptions::default()).await.unwrap();
    let delivery = consumer.receive().await.unwrap();
    consumer.settle([delivery.id], Outcome::Rejected("no stock".into()));
    consumer.close().await.unwrap();
    let _subscriber = router.client().consumer("topic:news", ConsumerOptions::default()).await.unwrap();
    router.run(&["send", "topic:news", "private"]).succeeds();
    let orders = ["created", "enqueued 1", "delivered 1", "settled 1: Rejected", "dead-lettered 1"];
    traces(&router, &orders.map(|event| ("trace queue orders: ", event)));
    traces(
        &router,
        &[("trace queue dlq: ", "enqueued 1"), ("trace queue a subscriber to news: ", "enqueued 1")],
    );

    router.reload(keys);
    router.process.logs("trace queue orders: deleted");
    assert!(!router.process.stderr().contains("private"));
}

#[test]
fn the_routing_space_shows_links_routes_and_lanes() {
    let (hq, shop) =
        Router::linked("queues: { orders: {} }\ntrace: { routing: shop }", "trace: { routing: hq }");
    shop.run(&["send", "orders@hq", "private"]).succeeds();
    let lane = "trace routing hq: lane hq/persistent/orders: ";
    traces(&shop, &["begins", "sent a batch of 1", "a receipt acknowledges 1"].map(|event| (lane, event)));
    let lane = "trace routing shop: lane shop/persistent/orders: ";
    traces(&hq, &["received a batch of 1", "sent a receipt"].map(|event| (lane, event)));

    hq.process.signal(Signal::KILL);
    let events = ["link admitted", "route is hq, at cost 1", "link ended", "route is gone", "attempt ends"];
    traces(&shop, &events.map(|event| ("trace routing hq: ", event)));
    assert!(!(shop.process.stderr() + &hq.process.stderr()).contains("private"));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_protocol_space_shows_clients_and_refusals_but_no_credentials() {
    let router = Router::start(
        "hq",
        "amqp: { listen: 127.0.0.1:0 }\nqueues: { orders: {} }\ntrace: { protocol: '*' }",
    );
    let url = format!("amqp://{}", router.address("amqp"));
    let visit = async {
        let login = SaslProfile::Plain { username: "till".into(), password: "private".into() };
        let connection = Connection::builder().container_id("till\n7").sasl_profile(login);
        let mut connection = connection.open(url.as_str()).await.unwrap();
        let mut session = Session::begin(&mut connection).await.unwrap();
        let mut sender = Sender::attach(&mut session, "out", "orders").await.unwrap();
        assert!(sender.send("private").await.unwrap().is_accepted());
        sender.close().await.unwrap();
        Receiver::attach(&mut session, "in", "nowhere").await.unwrap_err();
        connection.close().await.unwrap();
    };
    tokio::time::timeout(DEADLINE, visit).await.unwrap();
    router.run(&["send", "orders", "private"]).succeeds();
    router.run(&["receive", "nowhere"]).fails(1, &["nowhere"]);

    traces(
        &router,
        &[
            ("trace protocol 127.0.0.1:", " connected"),
            (r"trace protocol till\n7: amqp", "opened its connection"),
            ("trace protocol orders: amqp", "attached a producer"),
            (r"trace protocol till\n7: amqp", "detached"),
            ("trace protocol nowhere: amqp", "was refused a consumer"),
            (r"trace protocol till\n7: amqp", "disconnected"),
            ("trace protocol 127.0.0.1:", "calls /apus.client.v1.Messaging/Send"),
            ("trace protocol orders: grpc", "opened a producer"),
            ("trace protocol nowhere: grpc", "was refused a consumer"),
        ],
    );
    assert!(!router.process.stderr().contains("private"));
}
