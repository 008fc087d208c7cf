//! A byte that seeds the owner's choices, then all that the peer writes.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use apus_amqp::codec::{Decoder, Descriptor};
use apus_amqp::{
    Attach, Connection, Credentials, Error, Event, Limits, LinkId, Open, Outcome, Role, Terminus,
    TransactionId, Value, condition,
};
use fastrand::Rng;

const MAX_FRAME_BYTES: usize = 1024;
const MAX_MESSAGE_BYTES: usize = 1500;
const MAX_UNFINISHED_BYTES: u64 = 2000;
const MAX_SESSIONS: u16 = 3;
const CLOSE: Descriptor<'_> = Descriptor::Code(0x18);

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Client,
    Server,
}

/// What clients and what servers write when two owners talk to each other.
pub fn seeds() -> [Vec<Vec<u8>>; 2] {
    let mut seeds = [Vec::new(), Vec::new()];
    for choices in 0..12 {
        let mut owners = [Side::Client, Side::Server].map(|side| Owner::new(side, choices));
        let mut passed = [0; 2];
        for turn in 0..30 {
            let (from, to) = (turn % 2, 1 - turn % 2);
            owners[from].write();
            let bytes = owners[from].written[passed[from]..].to_vec();
            passed[from] += bytes.len();
            owners[to].feed(&bytes);
        }
        for (seeds, owner) in seeds.iter_mut().zip(owners) {
            seeds.push([vec![choices], owner.written].concat());
        }
    }
    seeds
}

pub fn check(side: Side, input: &[u8]) -> bool {
    let Some((&choices, input)) = input.split_first() else { return false };
    let mut owner = Owner::new(side, choices);
    for chunk in input.chunks(usize::from(choices) * 4 + 23) {
        owner.feed(chunk);
        // The socket takes a part of the output only.
        let taken = owner.engine.output();
        let taken = &taken[..taken.len().min(usize::from(choices) * 16 + 200)];
        owner.written.extend(taken);
        let length = taken.len();
        owner.engine.advance(length);
        owner.now += Duration::from_millis(choices.into());
        owner.engine.heard(owner.now);
        owner.engine.tick(owner.now);
    }
    owner.write();
    owner.feed(&[]);
    owner.abandon(|_| true);
    assert!(owner.tokens.is_empty(), "messages {:?} were neither settled nor given back", owner.tokens);
    owner.engine.close(None);
    owner.write();
    check_output(&owner.written);
    owner.had_link
}

/// Only whole frames that decode and fit, and none after a close.
fn check_output(mut output: &[u8]) {
    while let Some(&start) = output.first_chunk() {
        if &start == b"AMQP" {
            output = &output[8..];
            continue;
        }
        let frame = output.split_off(..u32::from_be_bytes(start) as usize).expect("a whole frame");
        assert!((8..=MAX_FRAME_BYTES).contains(&frame.len()), "a frame of {} bytes", frame.len());
        if frame.len() > 8 {
            let (kind, fields) = Decoder::new(&frame[8..]).item().and_then(|it| it.described()).unwrap();
            fields.list().expect("a performative is a list");
            assert!(kind != CLOSE || output.is_empty(), "something follows the close");
        }
    }
    assert!(output.is_empty());
}

/// Uses an engine as a listener or a bridge does, with choices at random.
struct Owner {
    engine: Connection,
    side: Side,
    rng: Rng,
    now: Instant,
    unread: Vec<u8>,
    written: Vec<u8>,
    senders: BTreeSet<LinkId>,
    had_link: bool,
    /// The messages that the engine has yet to account for.
    tokens: BTreeSet<u64>,
    next_token: u64,
}

impl Owner {
    fn new(side: Side, choices: u8) -> Self {
        let limits = Limits {
            max_frame_bytes: MAX_FRAME_BYTES as u32,
            max_sessions: MAX_SESSIONS,
            max_links: 4,
            max_message_bytes: MAX_MESSAGE_BYTES as u64,
            max_unfinished_bytes: MAX_UNFINISHED_BYTES,
            session_window: 8,
            ..Limits::default()
        };
        let plain = Credentials::Plain { user: "till".into(), password: "secret".into() };
        let login = [None, Some(Credentials::Anonymous), Some(plain)][usize::from(choices) % 3].clone();
        let now = Instant::now();
        let mut engine = match side {
            Side::Client => Connection::client(limits, login, Open::default(), now),
            Side::Server => Connection::server(limits, now),
        };
        if choices % 2 == 1 {
            engine.offer_external();
            engine.prefer_external();
        }
        Self {
            engine,
            side,
            rng: Rng::with_seed(choices.into()),
            now,
            unread: Vec::new(),
            written: Vec::new(),
            senders: BTreeSet::new(),
            had_link: false,
            tokens: BTreeSet::new(),
            next_token: 0,
        }
    }

    fn write(&mut self) {
        while let bytes @ [_, ..] = self.engine.output() {
            self.written.extend(bytes);
            let length = bytes.len();
            self.engine.advance(length);
        }
    }

    fn feed(&mut self, bytes: &[u8]) {
        let input = [&self.unread, bytes].concat();
        let mut rest = &input[..];
        while let Some(event) = self.engine.read(&mut rest) {
            self.answer(event);
            assert!(self.engine.unfinished_bytes() <= MAX_UNFINISHED_BYTES);
            assert!(self.engine.sessions() <= MAX_SESSIONS.into());
        }
        assert!(rest.len() < MAX_FRAME_BYTES || self.engine.is_closed(), "a whole frame is left unread");
        self.unread = if self.engine.is_closed() { Vec::new() } else { rest.to_vec() };
    }

    fn answer(&mut self, event: Event<'_>) {
        match event {
            Event::Authenticate(_) => self.engine.authenticate(self.rng.u8(..16) > 0),
            Event::Open(_) if self.side == Side::Server => self.engine.open(Open::default()),
            Event::Open(_) => self.ask_for_links(),
            Event::Attach { link, attach } if self.rng.u8(..8) == 0 => {
                self.engine.refuse(link, *attach, Error::new(condition::NOT_FOUND, "no such queue"));
            }
            Event::Attach { link, attach } => {
                let role = attach.role;
                self.engine.accept(link, attach.mirrored());
                self.start(link, role);
            }
            Event::Attached { link, attach } => self.start(link, attach.role),
            Event::Flow { link, transaction } => {
                self.engine.enlist(link, transaction);
                self.send(link);
            }
            Event::Message { link, receipt, transaction, payload } => {
                assert!(payload.is_err() || payload.is_ok_and(|bytes| bytes.len() <= MAX_MESSAGE_BYTES));
                let outcome = self.outcome();
                match (receipt, transaction.or((self.rng.u8(..8) == 0).then_some(TransactionId(1)))) {
                    (Some(receipt), Some(transaction)) => {
                        self.engine.settle_in(transaction, receipt, outcome)
                    }
                    (Some(receipt), None) => self.engine.settle(receipt, outcome),
                    (None, _) => {}
                }
                self.go_on(link);
            }
            Event::Outcome { deliveries, .. } => {
                for (token, receipt) in deliveries {
                    assert!(self.tokens.remove(&token), "message {token} has ended twice");
                    receipt.into_iter().for_each(|receipt| self.engine.settle(receipt, Outcome::Accepted));
                }
            }
            Event::Detach { link, closed, .. } => {
                self.abandon(|other| other == link);
                self.engine.detach(link, closed, None);
            }
            Event::End { session, links, .. } => {
                self.abandon(|link| links.contains(&link));
                self.engine.end(session, None);
            }
            Event::Close { .. } => self.engine.close(None),
            Event::Missed { .. } | Event::Failed(_) => {}
        }
    }

    fn ask_for_links(&mut self) {
        let selector = Value::described(Value::symbol("apache.org:selector-filter:string"), "a = 1".into());
        let source = Terminus {
            filters: vec![("jms-selector".into(), selector)],
            default_outcome: Some(Outcome::Released),
            capabilities: vec!["queue".into()],
            ..Terminus::at("orders")
        };
        let target = Terminus { coordinator: self.rng.bool(), ..Terminus::at("orders") };
        let receiver = Attach { receiver_settles_second: self.rng.bool(), ..Attach::receiver("in", source) };
        for attach in [Attach::sender("out", target), receiver] {
            _ = self.engine.begin().and_then(|session| self.engine.attach(session, attach));
        }
    }

    fn start(&mut self, link: LinkId, peer: Role) {
        self.had_link = true;
        match peer {
            Role::Sender => self.engine.set_credit(link, self.rng.u32(1..4), false),
            Role::Receiver => _ = self.senders.insert(link),
        }
    }

    fn send(&mut self, link: LinkId) {
        for _ in 0..3 {
            if self.senders.contains(&link) && self.engine.status(link).credit > 0 {
                let body = vec![0; if self.rng.u8(..8) == 0 { self.rng.usize(900..1600) } else { 3 }];
                self.next_token += 1;
                self.tokens.insert(self.next_token);
                self.engine.send(link, self.next_token, self.rng.u8(..4) == 0, b"head", &body.into());
            }
        }
        self.engine.finish_drain(link);
    }

    fn outcome(&mut self) -> Outcome {
        match self.rng.u8(..8) {
            0 => Outcome::Released,
            1 => Outcome::Modified { failed: true, undeliverable_here: false },
            2 => Outcome::Rejected(Some(Error::new(condition::NOT_FOUND, "gone").into())),
            3 => Outcome::Declared(TransactionId(1)),
            _ => Outcome::Accepted,
        }
    }

    fn go_on(&mut self, link: LinkId) {
        match (self.rng.u8(..16), self.engine.session_of(link)) {
            (0, _) => self.engine.detach(link, true, Some(Error::new(condition::NOT_FOUND, "gone"))),
            (1, Some(session)) => {
                let of_session = |link: &LinkId| self.engine.session_of(*link) == Some(session);
                let ending: Vec<_> = self.senders.iter().copied().filter(of_session).collect();
                self.abandon(|link| ending.contains(&link));
                self.engine.end(session, None);
            }
            (2, _) => self.engine.echo(link),
            (3..8, _) => self.engine.set_credit(link, self.rng.u32(..4), self.rng.bool()),
            _ => {}
        }
    }

    fn abandon(&mut self, ends: impl Fn(LinkId) -> bool) {
        for tokens in self.engine.abandon(ends).into_values() {
            for token in tokens.written.into_iter().chain(tokens.unwritten) {
                assert!(self.tokens.remove(&token), "message {token} has ended twice");
            }
        }
    }
}
