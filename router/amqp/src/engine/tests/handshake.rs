//! Opening, keeping alive and closing.

use std::time::Duration;

use super::*;
use crate::protocol::{AMQP_HEADER, SASL_HEADER, Sasl};

fn server() -> Side {
    Side::new(Connection::server(Limits::default(), Instant::now()))
}

#[test]
fn a_client_gets_in_with_either_mechanism_or_without_sasl() {
    for credentials in [None, Some(Credentials::Anonymous), Some(plain("secret"))] {
        let mut pair = Pair::connect(Limits::default(), credentials, Instant::now());
        pair.client.engine.begin().unwrap();
        let link = pair.link(7);
        assert_eq!(pair.client.engine.status(link).credit, 7);
    }
}

#[test]
fn refused_credentials_end_both_sides() {
    let pair = Pair::connect(Limits::default(), Some(plain("wrong")), Instant::now());
    assert_eq!(pair.client.error().condition, condition::UNAUTHORIZED_ACCESS);
    assert_eq!(pair.server.error().condition, condition::UNAUTHORIZED_ACCESS);
}

#[test]
fn plain_without_an_initial_response_is_challenged_for_it() {
    let mut frames = Output::new();
    frames.header(SASL_HEADER);
    frames.sasl(Sasl::Init { mechanism: "PLAIN", response: None });
    frames.sasl(Sasl::Response(b"\0till\0secret"));
    assert_eq!(server().engine.read(&mut frames.bytes()), Some(Event::Authenticate(plain("secret"))));
}

#[test]
fn another_protocol_is_answered_with_our_header() {
    for greeting in [&b"GET / HTTP/1.1\r\n"[..], b"AMQP\x00\x00\x09\x01", b"\n"] {
        let mut server = server();
        server.feed(greeting);
        assert_eq!(server.written(), AMQP_HEADER);
        assert!(server.engine.is_closed());
        assert!(server.error().description.contains("expected the AMQP 1.0 protocol header"));
    }
}

#[test]
fn a_handshake_that_trickles_is_cut_off() {
    let start = Instant::now();
    let mut server = Side::new(Connection::server(Limits::default(), start));
    let deadline = server.engine.tick(start).unwrap();
    assert_eq!(deadline, start + Duration::from_secs(10));
    server.engine.heard(deadline);
    server.feed(b"AM");
    assert_eq!(server.engine.tick(deadline), None);
    server.feed(&[]);
    assert_eq!(server.error().description, "the peer has not opened the connection for 10s");
}

#[test]
fn a_client_may_take_its_time_over_the_open_but_not_over_sasl() {
    let next_day = Instant::now() + Duration::from_secs(86_400);
    let mut login = Output::new();
    login.header(SASL_HEADER);
    let mut stalled = server();
    stalled.feed(login.bytes());
    stalled.engine.tick(next_day);
    assert!(stalled.engine.is_closed());

    login.sasl(Sasl::Init { mechanism: "ANONYMOUS", response: None });
    login.header(AMQP_HEADER);
    let mut late = server();
    late.feed(login.bytes());
    assert_eq!(late.engine.tick(next_day), None);
    let mut open = Output::new();
    open.frame(0, Open::default());
    late.engine.heard(next_day);
    assert!(matches!(late.engine.read(&mut open.bytes()), Some(Event::Open(_))));
    assert_eq!(late.engine.tick(next_day), Some(next_day + Limits::default().idle_timeout));
}

#[test]
fn heartbeats_keep_an_idle_connection_and_silence_ends_it() {
    let mut now = Instant::now();
    let mut pair =
        Pair::connect(Limits { idle_timeout: Duration::from_secs(4), ..Limits::default() }, None, now);
    for _ in 0..200 {
        let due = [&mut pair.client, &mut pair.server].map(|side| side.engine.tick(now).unwrap());
        let (up, down) = (pair.client.written(), pair.server.written());
        for (side, bytes) in [(&mut pair.server, up), (&mut pair.client, down)] {
            if !bytes.is_empty() {
                side.engine.heard(now);
                side.feed(&bytes);
            }
        }
        now = due[0].min(due[1]);
    }
    assert_eq!((pair.client.events.len(), pair.server.events.len()), (0, 0));

    pair.server.engine.tick(now + Duration::from_secs(4));
    pair.run();
    assert_eq!(pair.client.error().description, "the peer has been silent for 4s");
}

#[test]
fn links_sessions_and_the_connection_end_once_both_sides_have_said_so() {
    let mut pair = Pair::new(Limits::default());
    let (first, second, session) = (pair.link(1), pair.link(1), SessionId(0));
    pair.client.engine.detach(first, true, None);
    pair.run();
    assert_eq!(pair.client.events, []);
    pair.server.engine.detach(first, true, None);
    pair.client.engine.end(session, None);
    pair.run();
    pair.server.engine.end(session, None);
    pair.run();
    pair.client.engine.close(None);
    pair.run();
    let expected = [
        Event::Detach { link: first, closed: true, error: None },
        Event::End { session, links: vec![second], error: None },
        Event::Close { error: None },
    ];
    assert_eq!(pair.server.events, expected);
    for side in [pair.client, pair.server] {
        assert_eq!((side.engine.links.len(), side.engine.sessions.len()), (0, 0));
    }
}
