use rustix::process::Signal;
use serde_json::json;

use super::{KEYS, call, drain, feed, objects, router};
use crate::harness::{Ended, Router, eventually, numbers};

#[track_caller]
fn tie(router: &Router, verb: &str, topic: &str, queue: &str) -> Ended {
    call(router, &format!("subscription {verb} --client-id c --name n --topic {topic} --queue {queue}"))
}

#[test]
fn a_registration_is_checked_replaced_and_ended_and_outlasts_crashes() {
    let mut router = router();
    assert_eq!(tie(&router, "check", "sales.eu", "orders").succeeds(), "0\n");
    tie(&router, "register", "sales.eu", "orders").succeeds();
    tie(&router, "register", "topic:sales.eu", "queue:orders").succeeds();
    router.process.signal(Signal::KILL);
    router.restart();
    for (topic, queue, result) in [
        ("sales.eu", "orders", "1\n"),
        ("sales.eu", "orders@hq", "1\n"),
        ("sales.us", "orders", "-1\n"),
        ("sales.eu", "audit", "-1\n"),
    ] {
        assert_eq!(tie(&router, "check", topic, queue).succeeds(), result, "{topic} and {queue}");
    }
    call(&router, "send sales.eu one").succeeds();
    call(&router, "send sales.us two").succeeds();

    tie(&router, "register", "sales.*", "audit").succeeds();
    call(&router, "send sales.eu three").succeeds();
    call(&router, "send sales.eu.fr four").succeeds();
    call(&router, "subscription deregister --client-id c --name n").succeeds();
    router.process.signal(Signal::KILL);
    router.restart();
    call(&router, "send sales.eu five").succeeds();
    assert_eq!(tie(&router, "check", "sales.*", "audit").succeeds(), "0\n");
    assert_eq!((drain(&router, "orders"), drain(&router, "audit")), ("one\n".into(), "three\n".into()));

    call(&router, "subscription deregister --client-id c --name n").fails(1, &["`n`"]);
    tie(&router, "register", "sales.eu", "nowhere").fails(1, &["`nowhere`"]);
    tie(&router, "register", "nothing", "orders").fails(1, &["`nothing`"]);
    tie(&router, "register", "sales.eu", "sys$publish").fails(1, &["no ordinary queue"]);
}

#[test]
fn a_registration_takes_what_another_router_publishes_even_while_it_is_away() {
    let (hq, mut shop) = Router::linked(KEYS, KEYS);
    tie(&shop, "register", "sales.>", "orders").succeeds();
    eventually("the interest to arrive", || {
        call(&hq, "send sales.eu probe").succeeds();
        shop.queue("orders")["messages"] != 0
    });
    shop.process.signal(Signal::KILL);
    feed(&hq, "send sales.eu", numbers(1..=30)).succeeds();
    call(&hq, "send sys$publish 31 --property topic=sales.us").succeeds();
    shop.restart();
    eventually("the backlog", || call(&shop, "browse orders").succeeds().ends_with("31\n"));
    assert_eq!(drain(&shop, "orders").replace("probe\n", ""), numbers(1..=31));

    call(&hq, "send sys$publish@shop remote --property topic=sales.us").succeeds();
    assert_eq!(call(&shop, "receive orders --count 1").succeeds(), "remote\n");
}

#[test]
fn what_a_full_or_removed_queue_cannot_take_goes_to_dlq() {
    let mut router = router();
    tie(&router, "register", "sales.eu", "tiny").succeeds();
    feed(&router, "send sales.eu --idle-timeout 60s", numbers(1..=5)).succeeds();
    assert_eq!(call(&router, "receive dlq --count 3").succeeds(), numbers(3..=5));
    assert_eq!(drain(&router, "tiny"), numbers(1..=2));

    router.reload("topics: { sales.>: {} }");
    eventually("the queue to go", || router.queue("tiny").is_null());
    call(&router, "send sales.eu lost").succeeds();
    router.process.signal(Signal::KILL);
    router.restart();
    call(&router, "send sales.eu later").succeeds();
    let letters = objects(&call(&router, "receive dlq --count 2 --json").succeeds());
    assert_eq!((&letters[0]["body"], &letters[1]["body"]), (&json!("lost"), &json!("later")));
    assert!(letters[0]["properties"].to_string().contains("tiny"), "{}", letters[0]);
}

#[test]
fn sys_publish_publishes_each_message_on_its_own_topic_and_refuses_the_unclear() {
    let router = router();
    tie(&router, "register", "sales.*", "orders").succeeds();
    let topics = ["sales.eu", "sales.eu", "sales.us", "unknown", "sales.*", "sales.eu"];
    let line = |topic| format!("{}\n", json!({ "body": topic, "properties": { "topic": topic } }));
    for options in ["--batch 25", "--batch 0", "--rfh2", "--rfh2 --batch 0 --byte-order little-endian"] {
        feed(&router, &format!("send sys$publish --json {options}"), topics.map(line).concat() + "{}")
            .fails(1, &["line 4: ", "`unknown`", "line 5: ", "wildcard", "line 7: ", "4 confirmed"]);
        let published = objects(&call(&router, "receive orders --json --count 4").succeeds());
        for (message, topic) in published.iter().zip(["sales.eu", "sales.eu", "sales.us", "sales.eu"]) {
            assert_eq!(
                (&message["body"], &message["destination"]),
                (&json!(topic), &json!(format!("topic:{topic}")))
            );
        }
    }
}

#[test]
fn an_rfh2_header_is_written_and_read_and_its_faults_are_logged() {
    let router = router();
    tie(&router, "register", "sales.eu", "orders").succeeds();
    let sent = call(&router, "send topic:sales.eu tea --rfh2 --property shop=soho --property 1st=x");
    assert!(sent.stderr.contains("\"1st\" is left out"), "{sent:?}");
    let raw = call(&router, "browse orders").succeeds();
    assert!(
        raw.starts_with("RFH ")
            && raw.contains("<Topic>sales/eu</Topic>")
            && raw.contains("<shop>soho</shop>")
    );
    feed(&router, "send orders --bytes", "RFH \0\0\0\x02 cut short").succeeds();
    call(&router, "send orders plain").succeeds();

    let received = call(&router, "receive orders --rfh2 --json --count 3");
    assert!(received.stderr.contains("malformed"), "{received:?}");
    let messages = objects(&received.succeeds());
    assert_eq!(messages[0]["properties"], json!({ "shop": "soho", "1st": "x", "topic": "sales.eu" }));
    assert_eq!((&messages[0]["body"], &messages[2]["body"]), (&json!("tea"), &json!("plain")));
    assert_eq!(messages[1]["body_type"], "bytes");
}

#[test]
fn ultra_messagings_mark_of_text_travels_inside_an_rfh2_header() {
    let router = router();
    call(&router, "send orders tea --rfh2 --property LBMMessageType=0").succeeds();
    let messages = objects(&call(&router, "receive orders --rfh2 --json --count 1").succeeds());
    assert_eq!(messages[0]["body"], "tea");
    assert_eq!(messages[0]["properties"], json!({ "LBMMessageType": "0" }));
}

#[test]
fn headers_that_are_given_as_properties_reach_the_rfh2_header() {
    let router = router();
    call(&router, "send orders tea --rfh2 --property JMSXGroupSeq=3 --property JMSReplyToName=sales.eu")
        .succeeds();
    let raw = call(&router, "browse orders").succeeds();
    assert!(raw.contains("<Seq>3</Seq>") && raw.contains("<Rto>topic://sales/eu</Rto>"), "{raw:?}");
}
