//! The client role against the server role, joined by buffers instead of a socket.

mod following;
mod garbage;
mod handshake;
mod limits;
mod traffic;

use std::borrow::Cow;
use std::time::Instant;

use bytes::Bytes;

use super::*;
use crate::protocol::{Attach, Credentials, Outcome, Terminus};

type Payload = Result<Vec<u8>, Error>;

/// One connection, with the events that the test has not looked at.
struct Side {
    engine: Connection,
    input: Vec<u8>,
    events: Vec<Event<'static>>,
}

impl Side {
    fn new(engine: Connection) -> Self {
        Self { engine, input: Vec::new(), events: Vec::new() }
    }

    /// Agrees to whatever needs an answer before reading on, and keeps the other events.
    fn feed(&mut self, bytes: &[u8]) {
        self.input.extend_from_slice(bytes);
        let mut rest = &self.input[..];
        while let Some(event) = self.engine.read(&mut rest) {
            match event {
                Event::Authenticate(credentials) => self.engine.authenticate(credentials != plain("wrong")),
                Event::Open(_) => self.engine.open(Open::default()),
                Event::Attach { link, attach } => self.engine.accept(link, attach.mirrored()),
                Event::Attached { .. } | Event::Flow { .. } => {}
                Event::Message { link, receipt, transaction, payload } => {
                    let payload = payload.map(|payload| Cow::Owned(payload.into_owned()));
                    self.events.push(Event::Message { link, receipt, transaction, payload });
                }
                Event::Outcome { link, deliveries, outcome, transaction } => {
                    self.events.push(Event::Outcome { link, deliveries, outcome, transaction });
                }
                Event::Detach { link, closed, error } => {
                    self.events.push(Event::Detach { link, closed, error })
                }
                Event::End { session, links, error } => {
                    self.events.push(Event::End { session, links, error })
                }
                Event::Close { error } => self.events.push(Event::Close { error }),
                Event::Missed { settled, transaction } => {
                    self.events.push(Event::Missed { settled, transaction })
                }
                Event::Failed(error) => self.events.push(Event::Failed(error)),
            }
        }
        self.input = rest.to_vec();
    }

    fn written(&mut self) -> Vec<u8> {
        let bytes = self.engine.output().to_vec();
        self.engine.advance(bytes.len());
        bytes
    }

    fn messages(&mut self) -> Vec<(Option<Receipt>, Payload)> {
        let message = |event| match event {
            Event::Message { receipt, payload, .. } => (receipt, payload.map(Cow::into_owned)),
            other => panic!("expected a message, but got {other:?}"),
        };
        self.events.drain(..).map(message).collect()
    }

    fn outcomes(&mut self) -> Vec<(u64, Option<Outcome>)> {
        let outcome = |event| match event {
            Event::Outcome { deliveries, outcome, .. } => {
                deliveries.into_iter().map(move |(token, _)| (token, outcome.clone()))
            }
            other => panic!("expected an outcome, but got {other:?}"),
        };
        self.events.drain(..).flat_map(outcome).collect()
    }

    /// The error with which the connection or a link has just ended.
    fn error(&self) -> &Error {
        match self.events.last() {
            Some(
                Event::Failed(error)
                | Event::Close { error: Some(error) }
                | Event::Detach { error: Some(error), .. },
            ) => error,
            other => panic!("expected an error, but got {other:?}"),
        }
    }
}

fn plain(password: &str) -> Credentials {
    Credentials::Plain { user: "till".into(), password: password.into() }
}

struct Pair {
    client: Side,
    server: Side,
    /// All that the client and the server have written.
    transcripts: [Vec<u8>; 2],
}

impl Pair {
    fn connect(server: Limits, credentials: Option<Credentials>, now: Instant) -> Self {
        let client = Side::new(Connection::client(Limits::default(), credentials, Open::default(), now));
        let mut pair =
            Self { client, server: Side::new(Connection::server(server, now)), transcripts: <_>::default() };
        pair.run();
        pair
    }

    /// A connection with one session, whose serial numbers wrap at once.
    fn new(server: Limits) -> Self {
        let mut pair = Self::connect(server, Some(plain("secret")), Instant::now());
        pair.client.engine.first_serial = u32::MAX - 1;
        pair.client.engine.begin().unwrap();
        pair.run();
        pair
    }

    /// A link on which the client sends. Both sides have the same id for it.
    fn link(&mut self, credit: u32) -> LinkId {
        self.link_with(credit, Attach::sender(&self.client.engine.next_link.0.to_string(), Terminus::at("q")))
    }

    fn link_with(&mut self, credit: u32, attach: Attach) -> LinkId {
        let attach = Attach { initial_delivery_count: u32::MAX - 2, ..attach };
        let link = self.client.engine.attach(SessionId(0), attach).unwrap();
        self.run();
        self.server.engine.set_credit(link, credit, false);
        self.run();
        link
    }

    fn send(&mut self, link: LinkId, token: u64, body: impl Into<Bytes>) {
        self.client.engine.send(link, token, false, &[], &body.into());
    }

    /// Passes the output of each side to the other once, and says whether there was any.
    fn step(&mut self) -> bool {
        let up = self.client.written();
        self.server.feed(&up);
        let down = self.server.written();
        self.client.feed(&down);
        self.transcripts[0].extend(&up);
        self.transcripts[1].extend(&down);
        !up.is_empty() || !down.is_empty()
    }

    fn run(&mut self) {
        while self.step() {}
    }
}
