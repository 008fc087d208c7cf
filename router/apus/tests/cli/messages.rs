use std::fs::File;
use std::io::Write;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Process, Router, apus, eventually, input, numbers, run};

fn router() -> Router {
    Router::start("hq", "queues: { orders: {}, tiny: { max-messages: 2 } }")
}

fn take(router: &Router, count: u32) -> String {
    router.run(&["receive", "orders", "--count", &count.to_string()]).succeeds()
}

#[test]
fn lines_arrive_in_order_and_a_count_takes_exactly_that_many() {
    let router = router();
    assert_eq!(router.send_lines("orders", numbers(1..=10_000)).succeeds(), "");
    assert_eq!(take(&router, 3), numbers(1..=3));

    let next = router.json(&["receive", "orders", "--count", "1"]);
    assert_eq!((&next["body"], &next["redelivered"]), (&json!("4"), &json!(false)));
    assert_eq!(take(&router, 9996), numbers(5..=10_000));
    assert_eq!(router.run(&["receive", "orders", "--idle-timeout", "50ms"]).succeeds(), "");
    assert_eq!(router.queue("orders")["messages"], 0);
}

#[test]
fn a_message_keeps_its_properties_and_gets_an_id_and_a_timestamp() {
    let router = router();
    router.run(&["send", "orders", "two\nlines", "--property", "a=b=c", "--non-persistent"]).succeeds();
    let message = router.json(&["receive", "orders", "--count", "1"]);
    assert_eq!(message["body"], "two\nlines");
    assert_eq!(message["properties"], json!({ "a": "b=c" }));
    assert_eq!(message["persistent"], false);
    assert!(message["message_id"].as_str().unwrap().starts_with("ID:") && message["timestamp_ms"].is_u64());
}

#[test]
fn input_means_the_same_however_it_is_saved() {
    let router = router();
    let sent = router.send_lines("orders", "\u{feff}tea\r\n\r\n café \r\nlast");
    assert_eq!((sent.code, sent.stderr.as_str()), (Some(0), "empty lines skipped: 1\n"));
    assert_eq!(take(&router, 3), "tea\n café \nlast\n");
}

#[test]
fn a_line_that_is_no_text_is_skipped_unless_bytes_are_sent() {
    let router = router();
    router.send_lines("orders", b"tea\ncaf\xe9\nmore\n").fails(1, &["line 2", "--bytes", "2 confirmed"]);
    router.send_lines("orders", b"t\0e\0a\0\n\0").fails(1, &["line 1", "UTF-16", "0 confirmed"]);
    assert_eq!(take(&router, 2), "tea\nmore\n");

    run(router.command(&["send", "orders", "--bytes"]).stdin(input(b"caf\xe9\r\n"))).succeeds();
    let message = router.json(&["receive", "orders", "--count", "1"]);
    assert_eq!((&message["body"], &message["body_type"]), (&json!("Y2Fm6Q0="), &json!("bytes")));
}

#[test]
fn a_message_above_the_limit_is_skipped() {
    let router = Router::start("hq", "max-message-size: 1KiB\nqueues: { orders: {} }");
    let line = |length| format!("small\n{}\n{}", "x".repeat(length), numbers(1..=50));
    router
        .send_lines("orders", line(1020))
        .fails(1, &["`max-message-size` (1KiB)", "line 2", "51 confirmed"]);
    router.send_lines("orders", line(5000)).fails(1, &["line 2", "`max-message-size`", "51 confirmed"]);
    router
        .run(&["send", "orders", &"x".repeat(100_000)])
        .fails(1, &["`max-message-size` (1KiB)", "0 confirmed"]);
    assert_eq!(router.queue("orders")["messages"], 102);
}

#[test]
fn a_message_larger_than_the_usual_grpc_limit_passes() {
    let router = router();
    let line = "x".repeat(6 << 20) + "\n";
    router.send_lines("orders", &line).succeeds();
    assert!(take(&router, 1) == line);
}

#[test]
fn unknown_destinations_and_routers_are_named() {
    let router = router();
    router.run(&["send", "ordres", "tea"]).fails(1, &["`ordres`", "auto-create"]);
    router.run(&["receive", "ordres"]).fails(1, &["`ordres`"]);
    router.run(&["send", "orders@nowhere", "tea"]).fails(1, &["router `nowhere` is not known"]);
}

#[test]
fn a_wrong_call_has_status_2() {
    for (arguments, phrase) in [
        (&[][..], "Usage"),
        (&["sned"], "send"),
        (&["check"], "--config"),
        (&["send", "orders@"], "empty"),
        (&["send", "orders", "--property", "a"], "NAME=VALUE"),
        (&["send", "orders", "--url", "amqp://127.0.0.1:5672"], "not AMQP"),
        (&["receive", "orders", "--idle-timeout", "5"], "with a unit"),
        (&["receive", "orders", "--count", "0"], "--count"),
        (&["show", "everything"], "queues"),
    ] {
        run(&mut apus(arguments)).fails(2, &[phrase]);
    }
}

#[test]
fn a_url_of_something_else_says_what_to_do() {
    let mut router = Router::start("hq", "amqp: { listen: 127.0.0.1:0 }\nrouting: { listen: 127.0.0.1:0 }");
    for section in ["amqp", "routing"] {
        let url = router.url(section);
        router
            .run(&["send", "orders", "tea", "--url", &url])
            .fails(1, &[&url, "use the port of `grpc.listen`"]);
    }
    router.process.signal(Signal::TERM);
    router.process.wait().succeeds();
    router.run(&["show", "queues"]).fails(1, &["cannot reach a router at", &router.url("grpc")]);
}

#[test]
fn output_that_takes_nothing_loses_nothing() {
    let router = router();
    router.send_lines("orders", numbers(1..=2000)).succeeds();
    let mut closed_pipe = std::io::pipe().unwrap().1;
    // Another test's child may hold the other end for a moment, between its fork and its exec.
    eventually("the pipe to close", || closed_pipe.write(b"x").is_err());
    let full_disk = File::options().write(true).open("/dev/full").unwrap();
    for (output, phrase) in [(Stdio::from(closed_pipe), "has closed it"), (full_disk.into(), "No space left")]
    {
        Process::start_with(&mut router.command(&["receive", "orders"]), Some(output))
            .wait()
            .fails(1, &[phrase]);
    }
    let lines = router.run(&["receive", "orders", "--count", "2000", "--json"]).succeeds();
    let messages = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    assert!(
        messages.zip(1..).all(|(message, number)| message["body"] == json!(number.to_string())
            && message["redelivered"] == false)
    );
}

#[test]
fn a_sender_says_why_it_waits_for_a_full_queue_and_then_goes_on() {
    let router = router();
    let mut sender = Process::start(router.command(&["send", "tiny"]).stdin(input(numbers(1..=20))));
    sender.logs("waiting: queue `tiny` is full");
    assert_eq!(router.run(&["receive", "tiny", "--count", "20"]).succeeds(), numbers(1..=20));
    sender.wait().succeeds();
}

#[test]
fn a_slow_source_is_passed_on_line_by_line_and_an_interrupt_ends_a_receiver_cleanly() {
    let router = router();
    let mut receiver = Process::start(&mut router.command(&["receive", "orders"]));
    let mut sender = Process::start(router.command(&["send", "orders"]).stdin(Stdio::piped()));
    sender.child.stdin.as_ref().unwrap().write_all(b"first\nsec").unwrap();
    eventually("the first line", || receiver.stdout() == "first\n");
    sender.child.stdin.take().unwrap().write_all(b"ond\n").unwrap();
    sender.wait().succeeds();
    eventually("the second line", || receiver.stdout() == "first\nsecond\n");

    receiver.signal(Signal::INT);
    receiver.wait().succeeds();
    assert_eq!(router.queue("orders")["messages"], 0);
}

#[test]
fn a_receiver_outlasts_a_crash_of_its_router() {
    let mut router = router();
    let mut receiver = Process::start(&mut router.command(&["receive", "orders", "--count", "1"]));
    eventually("the consumer", || router.queue("orders")["consumers"] == 1);
    router.process.signal(Signal::KILL);
    receiver.logs("reconnecting");
    router.restart();
    router.run(&["send", "orders", "tea"]).succeeds();
    assert_eq!(receiver.wait().succeeds(), "tea\n");
}

#[test]
fn what_a_receiver_has_printed_is_gone_even_after_a_crash() {
    let mut router = router();
    router.send_lines("orders", numbers(1..=5)).succeeds();
    assert_eq!(take(&router, 3), numbers(1..=3));
    router.process.signal(Signal::KILL);
    router.restart();
    assert_eq!(take(&router, 2), numbers(4..=5));
}
