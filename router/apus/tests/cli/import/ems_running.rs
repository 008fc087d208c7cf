//! Imported EMS servers behave as the old ones did.

use super::Imported;
use crate::harness::{apus, input, run};

fn main_file(name: &str, more: &str) -> String {
    format!("server = {name}\nlisten = tcp://localhost:0\nrouting = enabled\n{more}")
}

#[test]
fn a_pair_routes_only_what_is_global() {
    let a = Imported::ems(&[
        ("tibemsd.conf", &main_file("A", "")),
        ("queues.conf", "orders.> global\norders.in\nprivate\nheard\nback@B"),
        ("topics.conf", "news global\ngossip"),
        ("bridges.conf", "[topic:news]\nqueue=heard\n[topic:gossip]\nqueue=heard"),
    ])
    .start();
    // A is passive and has never seen B, yet stores for it.
    a.run(&["send", "back", "early"]).succeeds();

    let route =
        format!("[A]\nurl=tcp://{}\noutgoing_topic=news selector=\"rush = 'yes'\"", a.port("routing"));
    let b = Imported::ems(&[
        ("tibemsd.conf", &main_file("B", "")),
        ("queues.conf", "orders.in@A\nprivate@A\nback global"),
        ("topics.conf", "news global\ngossip global"),
        ("routes.conf", &route),
    ])
    .start();
    b.receives("back", &["early"]);

    b.run(&["send", "orders.in", "tea"]).succeeds();
    a.receives("orders.in", &["tea"]);
    a.run(&["send", "orders.in", "proxied"]).succeeds();
    b.receives("orders.in", &["proxied"]);
    a.run(&["send", "orders.dynamic", "made on first use"]).succeeds();
    a.run(&["send", "unlisted", "refused"]).fails(1, &["unlisted"]);
    b.run(&["send", "private", "not global"]).succeeds();
    a.receives("dlq", &["not global"]);

    b.shows("interest", "topic", "news");
    b.run(&["send", "topic:gossip", "global on one side", "--property", "rush=yes"]).succeeds();
    b.run(&["send", "topic:news", "not selected"]).succeeds();
    b.run(&["send", "topic:news", "urgent", "--property", "rush=yes"]).succeeds();
    b.run(&["send", "topic:news", "last", "--property", "rush=yes"]).succeeds();
    a.shows("queues", "messages", 2);
    assert_eq!(a.run(&["browse", "heard"]).succeeds(), "urgent\nlast\n");
}

#[test]
fn permissions_count_only_on_secure_destinations() {
    let hash = |password| run(apus(&["passwd"]).stdin(input(password))).succeeds();
    let imported = Imported::ems(&[
        ("tibemsd.conf", &main_file("A", "authorization = enabled")),
        ("queues.conf", ">\nopen.>\npay.> secure\npay.in"),
        ("users.conf", "ann:$2$old:\"Ann\"\nbob::\nanonymous::"),
        ("groups.conf", "clerks:\"The clerks\"\n  ann"),
        ("acl.conf", "QUEUE=pay.> GROUP=clerks PERM=send\nQUEUE=pay.in USER=bob PERM=receive,browse"),
    ]);
    imported
        .has_notes(&[("users.conf:1", "cannot log in until"), ("queues.conf:1", "would open secure ones")]);
    let router = imported
        .set(&["auth", "users", "ann", "password-hash"], hash("annann").trim())
        .set(&["auth", "users", "bob", "password"], "bobbob")
        .start();
    router.run(&["send", "open.new", "anybody"]).succeeds();
    router.run(&["send", "pay.in", "anybody"]).fails(1, &["`send` grant"]);
    router.run_as("bob", &["send", "pay.in", "bob"]).fails(1, &["`send` grant"]);
    router.run_as("ann", &["send", "pay.in", "ann"]).succeeds();
    router.run_as("ann", &["send", "pay.new", "ann"]).succeeds();
    router.run_as("ann", &["receive", "pay.in", "--count", "1"]).fails(1, &["`receive` grant"]);
    assert_eq!(router.run_as("bob", &["receive", "pay.in", "--count", "1"]).succeeds(), "ann\n");
}
