//! A client that does exactly what a test says, and notes what the router answers.

use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

use apus_amqp::{
    Attach, Error, Event, Limits, LinkId, Open, Outcome, Receipt, SessionId, Terminus, TransactionId, Value,
};
use apus_message::{Body, Content, Envelope, Message, Timestamp};
use apus_tests::wire::{PATIENCE, Wire};
use bytes::Bytes;

use crate::router::Router;

pub const FAILED: Outcome = Outcome::Modified { failed: true, undeliverable_here: false };

pub struct Received {
    pub receipt: Option<Receipt>,
    pub content: Content,
    pub delivery_count: u32,
}

#[derive(Default)]
pub struct Heard {
    pub open: Option<Open>,
    pub attached: BTreeMap<LinkId, Attach>,
    pub detached: BTreeMap<LinkId, Option<Error>>,
    pub messages: VecDeque<Received>,
    pub outcomes: BTreeMap<u64, Outcome>,
    /// The transactions that outcomes have named.
    pub transactions: BTreeMap<u64, TransactionId>,
    pub ended: bool,
    pub close: Option<Option<Error>>,
}

pub struct Peer {
    pub wire: Wire,
    pub heard: Heard,
    pub session: Option<SessionId>,
    next: u64,
}

pub fn text(body: impl ToString) -> Content {
    Content { body: Body::Text(body.to_string()), ..Content::default() }
}

pub fn bytes(length: usize) -> Content {
    Content { body: Body::Bytes(vec![7; length].into()), ..Content::default() }
}

pub fn addressed(to: &str, body: impl ToString) -> Content {
    let mut content = text(body);
    content.properties.to = Some(to.into());
    content
}

pub fn selector(text: &str) -> (String, Value) {
    ("selector".into(), Value::described(Value::Ulong(0x468c_0000_0004), text.into()))
}

pub fn texts(received: &[Received]) -> Vec<&str> {
    received.iter().map(Received::text).collect()
}

/// Each text with its delivery count.
pub fn counted(received: &[Received]) -> Vec<(&str, u32)> {
    received.iter().map(|received| (received.text(), received.delivery_count)).collect()
}

pub fn rejection(outcome: Outcome) -> Error {
    match outcome {
        Outcome::Rejected(Some(error)) => Error::clone(&error),
        other => panic!("expected a rejection, but got {other:?}"),
    }
}

impl Received {
    pub fn text(&self) -> &str {
        let Body::Text(text) = &self.content.body else { panic!("the body is no text") };
        text
    }
}

impl Peer {
    pub fn connect(router: &Router) -> Self {
        Self::connect_with(router, Limits::default(), Open::default())
    }

    pub fn named(router: &Router, client_id: &str) -> Self {
        Self::connect_with(
            router,
            Limits::default(),
            Open { container_id: client_id.into(), ..Open::default() },
        )
    }

    pub fn qpid_jms(router: &Router) -> Self {
        let properties = vec![("product".into(), "QpidJMS".into())];
        Self::connect_with(router, Limits::default(), Open { properties, ..Open::default() })
    }

    pub fn connect_with(router: &Router, limits: Limits, open: Open) -> Self {
        let wire = Wire::connect(router.address(), limits, open).unwrap();
        let mut peer = Self { wire, heard: Heard::default(), session: None, next: 0 };
        peer.wait(|peer| peer.heard.open.is_some());
        peer.session = peer.wire.engine.begin().ok();
        peer
    }

    pub fn wait(&mut self, done: impl Fn(&Self) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !done(self) {
            assert!(Instant::now() < deadline, "the router did not answer as expected");
            let heard = &mut self.heard;
            self.wire.exchange(|_, event| heard.note(event)).unwrap();
        }
    }

    pub fn attach(&mut self, attach: Attach) -> Result<LinkId, Error> {
        self.next += 1;
        let is_sender = attach.role == apus_amqp::Role::Sender;
        let attach =
            if attach.name.is_empty() { Attach { name: self.next.to_string(), ..attach } } else { attach };
        let link = self.wire.engine.attach(self.session.unwrap(), attach).unwrap();
        self.wait(|peer| peer.heard.attached.contains_key(&link));
        let answer = &self.heard.attached[&link];
        if if is_sender { &answer.target } else { &answer.source }.is_some() {
            return Ok(link);
        }
        Err(self.detached(link).expect("a refusal has a reason"))
    }

    pub fn sender(&mut self, address: &str) -> LinkId {
        self.attach(Attach::sender("", Terminus::at(address))).unwrap()
    }

    pub fn relay(&mut self) -> LinkId {
        self.attach(Attach::sender("", Terminus::default())).unwrap()
    }

    /// As the router has stated it.
    pub fn source(&self, link: LinkId) -> &Terminus {
        self.heard.attached[&link].source.as_ref().unwrap()
    }

    pub fn receiver(&mut self, address: &str, credit: u32) -> LinkId {
        let link = self.attach(Attach::receiver("", Terminus::at(address))).unwrap();
        self.wire.engine.set_credit(link, credit, false);
        link
    }

    pub fn credit(&self, link: LinkId) -> u32 {
        self.wire.engine.status(link).credit
    }

    /// Queues a persistent message once there is credit, and returns its token.
    pub fn send_as(&mut self, link: LinkId, settled: bool, content: Content) -> u64 {
        let (message, mut header) = (content.into_message(Envelope::persistent()), Vec::new());
        message.write_header(Timestamp(0), &mut header);
        self.transfer(link, settled, &header, &message.sections)
    }

    pub fn transfer(&mut self, link: LinkId, settled: bool, head: &[u8], body: &Bytes) -> u64 {
        self.wait(|peer| peer.credit(link) > 0);
        self.next += 1;
        self.wire.engine.send(link, self.next, settled, head, body);
        self.next
    }

    pub fn send(&mut self, link: LinkId, content: Content) -> u64 {
        self.send_as(link, false, content)
    }

    pub fn outcome(&mut self, token: u64) -> Outcome {
        self.wait(|peer| peer.heard.outcomes.contains_key(&token));
        self.heard.outcomes[&token].clone()
    }

    pub fn fill(&mut self, address: &str, contents: impl IntoIterator<Item = Content>) {
        let link = self.sender(address);
        let tokens: Vec<_> = contents.into_iter().map(|content| self.send(link, content)).collect();
        tokens.into_iter().for_each(|token| assert_eq!(self.outcome(token), Outcome::Accepted));
    }

    pub fn receive(&mut self) -> Received {
        self.wait(|peer| !peer.heard.messages.is_empty());
        self.heard.messages.pop_front().unwrap()
    }

    pub fn settle(&mut self, received: &Received, outcome: Outcome) {
        self.wire.engine.settle(received.receipt.unwrap(), outcome);
        self.wire.flush().unwrap();
    }

    /// All that a link has to give now.
    pub fn drain(&mut self, link: LinkId) -> Vec<Received> {
        self.wire.engine.set_credit(link, 1_000_000, true);
        self.wait(|peer| peer.credit(link) == 0);
        self.heard.messages.drain(..).collect()
    }

    /// Returns once the router has read all that was sent before.
    pub fn round_trip(&mut self) {
        let link = self.sender("dlq");
        self.detach(link);
    }

    pub fn detach(&mut self, link: LinkId) -> Option<Error> {
        self.wire.engine.detach(link, true, None);
        self.detached(link)
    }

    pub fn detached(&mut self, link: LinkId) -> Option<Error> {
        self.wait(|peer| peer.heard.detached.contains_key(&link));
        self.wire.engine.detach(link, true, None);
        self.heard.detached[&link].clone()
    }

    pub fn end(&mut self) {
        self.wire.engine.end(self.session.unwrap(), None);
        self.wait(|peer| peer.heard.ended);
    }

    pub fn close(&mut self) -> Option<Error> {
        self.wire.engine.close(None);
        self.closed()
    }

    pub fn closed(&mut self) -> Option<Error> {
        self.wait(|peer| peer.heard.close.is_some());
        self.heard.close.clone().flatten()
    }
}

impl Heard {
    fn note(&mut self, event: Event<'_>) -> std::io::Result<()> {
        match event {
            Event::Open(open) => self.open = Some(*open),
            Event::Attached { link, attach } => _ = self.attached.insert(link, *attach),
            Event::Flow { .. } => {}
            Event::Message { receipt, payload: Ok(payload), .. } => {
                let mut header = apus_amqp::codec::Decoder::new(&payload)
                    .item()
                    .unwrap()
                    .described()
                    .unwrap()
                    .1
                    .list()
                    .unwrap();
                header.skip(4).unwrap();
                let delivery_count = header.field(|count| count.unsigned()).unwrap().unwrap_or(0);
                let content = Message::from_payload(payload, Timestamp(0)).unwrap().content().unwrap();
                self.messages.push_back(Received { receipt, content, delivery_count });
            }
            Event::Outcome { deliveries, outcome: Some(outcome), transaction, .. } => {
                for (token, _) in deliveries {
                    self.outcomes.insert(token, outcome.clone());
                    self.transactions.extend(transaction.map(|id| (token, id)));
                }
            }
            Event::Detach { link, error, .. } => _ = self.detached.insert(link, error),
            Event::End { .. } => self.ended = true,
            Event::Close { error } => self.close = Some(error),
            other => return Err(std::io::Error::other(format!("did not expect {other:?}"))),
        }
        Ok(())
    }
}
