use std::fs;
use std::io::{ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};

use rustix::process::Signal;
use tempfile::TempDir;

use crate::harness::{DEADLINE, Process, Router, apus, eventually, run};

#[test]
fn either_signal_stops_a_router_cleanly_whatever_its_clients_do() {
    for signal in [Signal::TERM, Signal::INT] {
        let mut router = Router::start("hq", "queues: { orders: {} }");
        let _silent = TcpStream::connect(router.address("grpc")).unwrap();
        let frozen = Process::start(&mut router.command(&["receive", "orders"]));
        eventually("the consumer", || router.queue("orders")["consumers"] == 1);
        frozen.signal(Signal::STOP);

        router.process.signal(signal);
        assert_eq!(router.process.wait().succeeds(), "");
        router.process.logs("router hq has stopped");
    }
}

#[test]
fn a_port_in_use_is_named_with_its_key() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let directory = TempDir::new().unwrap();
    let config = directory.path().join("hq.yaml");
    fs::write(&config, format!("router: hq\nstore: {{ segment-size: 1MiB }}\ngrpc: {{ listen: {address} }}"))
        .unwrap();
    run(apus(&["run", "--config"]).arg(config)).fails(1, &[&address, "`grpc.listen`"]);
}

#[test]
fn a_second_router_on_a_data_directory_is_refused_and_harms_nothing() {
    let router = Router::start("hq", "queues: { orders: {} }");
    router.run(&["send", "orders", "tea"]).succeeds();
    run(apus(&["run", "--config"]).arg(&router.config)).fails(1, &["apus-data", "another router"]);
    assert_eq!(router.run(&["receive", "orders", "--count", "1"]).succeeds(), "tea\n");
}

#[test]
fn a_reload_applies_all_or_nothing_and_disconnects_nobody() {
    let mut router = Router::start("hq", "queues: { orders: {} }");
    let mut receiver = Process::start(&mut router.command(&["receive", "orders", "--count", "1"]));
    eventually("the consumer", || router.queue("orders")["consumers"] == 1);
    let more = "queues: { orders: {}, audit: {} }\njndi: { aliases: { log: audit } }\n";

    router.reload(&format!("{more}routing: {{ idle-timeout: 3s }}\nmax-message-size: 1MiB"));
    router.process.logs("only a restart can change `max-message-size`, `routing.idle-timeout`");
    router.reload(&format!("{more}topcis: {{}}"));
    router.process.logs("keys.yaml:3: `topcis`: unknown key");
    router.run(&["send", "audit", "tea"]).fails(1, &["`audit`"]);

    router.reload(&format!("{more}routing: {{ static-routes: {{ shop: {{}} }} }}"));
    router.process.logs("reloaded the configuration");
    for address in ["log", "orders@shop", "orders"] {
        router.run(&["send", address, "tea"]).succeeds();
    }
    assert_eq!(router.queue("audit")["messages"], 1);
    let received = receiver.wait();
    assert_eq!((received.stdout.as_str(), received.stderr.as_str()), ("tea\n", ""));
}

#[test]
fn sockets_that_are_silent_or_speak_something_else_are_closed() {
    let router = Router::start("hq", "grpc: { idle-timeout: 2s }");
    let preface = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
    let garbage = [&preface[..], &[0xff; 64]].concat();
    let openings = [&b""[..], b"PRI", preface, &garbage, b"GET / HTTP/1.1\r\n\r\n", b"AMQP\0\x01\0\0"];
    let sockets = openings.map(|opening| {
        let mut socket = TcpStream::connect(router.address("grpc")).unwrap();
        socket.set_read_timeout(Some(DEADLINE)).and_then(|()| socket.write_all(opening)).unwrap();
        socket
    });
    for mut socket in sockets {
        if let Err(error) = socket.read_to_end(&mut Vec::new()) {
            assert_eq!(error.kind(), ErrorKind::ConnectionReset);
        }
    }
    assert_eq!(router.queue("dlq")["messages"], 0);
}

#[test]
fn a_frozen_consumer_is_timed_out_and_its_messages_go_to_another() {
    let router = Router::start("hq", "grpc: { idle-timeout: 4s }\nqueues: { orders: {} }");
    let mut frozen = Process::start(&mut router.command(&["receive", "orders"]));
    router.run(&["send", "orders", "first"]).succeeds();
    eventually("the first to be consumed", || router.queue("orders")["messages"] == 0);
    frozen.signal(Signal::STOP);
    router.run(&["send", "orders", "second"]).succeeds();

    eventually("the time-out", || router.queue("orders")["consumers"] == 0);
    assert_eq!(router.json(&["receive", "orders", "--count", "1"])["body"], "second");
    frozen.signal(Signal::KILL);
    assert_eq!(frozen.wait().stdout, "first\n");
}

#[test]
fn idle_connections_cannot_take_the_descriptors_that_the_journal_needs() {
    let mut router = Router::start("hq", "queues: { orders: {} }");
    router.process.signal(Signal::TERM);
    router.process.wait();
    let mut limited = std::process::Command::new("sh");
    limited.args(["-c", "ulimit -n 128 && exec \"$0\" run --config \"$1\"", env!("CARGO_BIN_EXE_apus")]);
    router.process = Process::start(limited.arg(&router.config));
    router.process.logs("is ready");

    let mut sender = router.command(&["send", "orders"]).stdin(std::process::Stdio::piped()).spawn().unwrap();
    let mut input = sender.stdin.take().unwrap();
    writeln!(input, "first").unwrap();
    eventually("the first message", || router.queue("orders")["messages"] == 1);
    let idle: Vec<_> = (0..150).map(|_| TcpStream::connect(router.address("grpc")).unwrap()).collect();
    router.process.logs("the limit of 64 connections is reached");

    // Several segments' worth, each of which has to be opened.
    (0..40).for_each(|_| writeln!(input, "{}", "x".repeat(100_000)).unwrap());
    drop(input);
    assert!(sender.wait().unwrap().success());
    drop(idle);
}
