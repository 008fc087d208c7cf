use std::fs;
use std::process::{Command, Stdio};

use serde_json::json;

use super::{KEYS, call, drain, feed, objects, router, words};
use crate::harness::{Process, Router, input, numbers, run};

#[test]
fn a_file_is_appended_to_and_a_torn_line_in_it_is_ended_first() {
    let (router, directory) = (router(), tempfile::tempdir().unwrap());
    router.send_lines("orders", numbers(1..=4)).succeeds();
    let receive =
        || run(router.command(&words("receive orders --count 2 --file out")).current_dir(&directory));
    let path = directory.path().join("out");
    assert_eq!(receive().succeeds(), "");
    fs::write(&path, fs::read_to_string(&path).unwrap() + "torn").unwrap();
    receive().succeeds();
    assert_eq!(fs::read_to_string(&path).unwrap(), "1\n2\ntorn\n3\n4\n");
}

#[test]
fn a_file_that_fills_up_holds_whole_records_and_the_queue_holds_the_rest() {
    let (router, file) = (router(), tempfile::NamedTempFile::new().unwrap());
    router.send_lines("orders", numbers(1000..=1999)).succeeds();
    call(&router, "receive orders --file /dev/full")
        .fails(1, &["/dev/full", "No space left", "stays in its queue"]);
    call(&router, "receive orders --file /no/such/file").fails(1, &["cannot write to /no/such/file"]);

    let script = r#"trap '' XFSZ; ulimit -f 2; exec "$0" receive orders --url "$1" --file "$2""#;
    let mut limited = Command::new("sh");
    limited.args(["-c", script, env!("CARGO_BIN_EXE_apus"), &router.url("grpc")]).arg(file.path());
    run(limited.stdin(Stdio::null())).fails(1, &["File too large"]);
    let written = fs::read_to_string(&file).unwrap();
    assert!(!written.is_empty() && written + &drain(&router, "orders") == numbers(1000..=1999));
}

#[test]
fn a_selector_takes_some_and_browsing_takes_none() {
    let router = router();
    let lines: String = (1..=6)
        .map(|n| format!("{}\n", json!({ "body": n.to_string(), "properties": { "n": n } })))
        .collect();
    feed(&router, "send orders --json", lines).succeeds();
    assert_eq!(call(&router, "browse orders --selector n>2 --count 2").succeeds(), "3\n4\n");
    assert_eq!(call(&router, "receive orders --selector Root.MQRFH2.usr.n>4 --count 2").succeeds(), "5\n6\n");
    assert_eq!(call(&router, "browse orders").succeeds(), numbers(1..=4));
    call(&router, "receive orders --selector n>").fails(1, &["selector", "position 3"]);
    call(&router, "browse topic:sales.eu").fails(1, &["sales.eu"]);
}

#[test]
fn browsing_a_topic_makes_no_queue_of_its_name() {
    let router = Router::start("hq", &format!("auto-create: true\n{KEYS}"));
    call(&router, "browse sales.eu").fails(1, &["only a queue can be browsed"]);
    assert!(!call(&router, "show queues").succeeds().contains("sales.eu"));
}

#[test]
fn a_durable_subscription_collects_between_runs_until_it_is_unsubscribed() {
    let router = router();
    let receive = |options| call(&router, &format!("receive sales.* --durable report {options}")).succeeds();
    assert_eq!(receive("--idle-timeout 10ms"), "");
    router.send_lines("topic:sales.eu", numbers(1..=3)).succeeds();
    assert_eq!(receive("--count 1"), "1\n");
    assert_eq!(receive("--count 1 --client-id report"), "2\n");
    call(&router, "subscription unsubscribe --name report").succeeds();
    call(&router, "subscription unsubscribe --name report").fails(1, &["report"]);
}

#[test]
fn messages_move_whole_to_another_destination_and_back() {
    let router = router();
    feed(&router, "send orders --property shop=soho", numbers(1..=300)).succeeds();
    let before = call(&router, "browse orders --json").succeeds();
    assert_eq!(call(&router, "receive orders --to audit --count 300").succeeds(), "");
    call(&router, "receive audit --to orders --count 300").succeeds();
    assert!(call(&router, "browse orders --json").succeeds() == before);

    call(&router, "receive orders --to nowhere").fails(1, &["`nowhere`"]);
    call(&router, "receive orders --to queue:orders").fails(1, &["for ever"]);
    call(&router, "receive orders --to sys$publish").fails(1, &["`topic`", "stays in its queue"]);
    assert!(call(&router, "browse orders --json").succeeds() == before);
}

#[test]
fn a_queue_of_another_router_is_sent_to_browsed_and_received_from() {
    let (hq, shop) = Router::linked(KEYS, "queues: { local: {} }");
    shop.send_lines("orders@hq", numbers(1..=30)).succeeds();
    assert_eq!(call(&shop, "receive orders@hq --count 10").succeeds(), numbers(1..=10));
    call(&shop, "receive orders@hq --count 19 --to local").succeeds();
    assert_eq!(drain(&shop, "local"), numbers(11..=29));
    assert_eq!(call(&shop, "browse orders@hq").succeeds(), "30\n");
    assert_eq!(drain(&hq, "orders"), "30\n");
}

#[test]
fn each_request_gets_its_reply_from_a_service_on_another_router() {
    let (hq, shop) = Router::linked(KEYS, "");
    let mut requester =
        Process::start(shop.command(&words("request orders@hq --timeout 90s")).stdin(input("a\nb\n")));
    for _ in 0..2 {
        let request = objects(&call(&hq, "receive orders --json --count 1").succeeds()).remove(0);
        let body = request["body"].as_str().unwrap().to_uppercase();
        let reply = json!({ "body": body, "correlation_id": request["message_id"] }).to_string();
        feed(&hq, &format!("send {} --json", request["reply_to"].as_str().unwrap()), reply).succeeds();
    }
    assert_eq!(requester.wait().succeeds(), "A\nB\n");
    call(&hq, "request audit tea --json --timeout 100ms").fails(1, &["no reply", "audit"]);
}
