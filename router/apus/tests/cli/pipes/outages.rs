use std::io::Write;
use std::process::Stdio;

use rustix::process::Signal;

use super::{call, drain, feed, router, words};
use crate::harness::{Process, Router, eventually, input, numbers};

fn crash(router: &mut Router) {
    router.process.signal(Signal::KILL);
    router.restart();
}

#[test]
fn a_sender_loses_and_repeats_nothing_when_its_router_is_killed_in_mid_stream() {
    for batch in [25, 0] {
        let mut router = Router::start("hq", "duplicate-window: 0\nqueues: { orders: {} }");
        let arguments = format!("send orders --batch {batch} --reconnect-for 90s");
        let mut sender = Process::start(router.command(&words(&arguments)).stdin(Stdio::piped()));
        let mut stdin = sender.child.stdin.take().unwrap();
        for first in [1, 2001, 4001] {
            stdin.write_all(numbers(first..=first + 1999).as_bytes()).unwrap();
            eventually("some to arrive", || {
                router.queue("orders")["messages"].as_u64() >= Some(first.into())
            });
            crash(&mut router);
        }
        stdin.write_all(b"6001\n").unwrap();
        drop(stdin);
        sender.logs("reconnecting");
        sender.wait().succeeds();
        assert!(drain(&router, "orders") == numbers(1..=6001), "--batch {batch}");
    }
}

#[test]
fn a_sender_whose_router_stays_away_says_how_far_it_got() {
    for (batch, doubt) in [(25, "the next 1 in doubt"), (0, "the next 3 in doubt")] {
        let mut router = router();
        let arguments = format!("send tiny --batch {batch} --reconnect-for 300ms");
        let mut sender = Process::start(router.command(&words(&arguments)).stdin(input(numbers(1..=5))));
        sender.logs("waiting");
        router.process.signal(Signal::TERM);
        sender.wait().fails(1, &["2 confirmed", doubt, "the last confirmed is line 2"]);
        router.restart();
        assert_eq!(drain(&router, "tiny"), "1\n2\n");
    }
}

#[test]
fn a_failover_list_passes_over_a_router_that_is_down() {
    let (mut down, up) = (router(), router());
    down.process.signal(Signal::KILL);
    down.process.wait();
    let urls = format!("--url {},{}", down.url("grpc"), up.url("grpc"));
    feed(&down, &format!("send orders {urls}"), "tea").succeeds();
    assert_eq!(call(&down, &format!("receive orders --count 1 {urls}")).succeeds(), "tea\n");
}

#[test]
fn moving_to_a_full_queue_waits_and_loses_nothing_in_a_crash() {
    let mut router = router();
    router.send_lines("orders", numbers(1..=10)).succeeds();
    let mut mover =
        Process::start(&mut router.command(&words("receive orders --to tiny --reconnect-for 90s")));
    mover.logs("waiting: queue `tiny` is full");
    crash(&mut router);
    assert_eq!(call(&router, "receive tiny --count 10").succeeds(), numbers(1..=10));
}
