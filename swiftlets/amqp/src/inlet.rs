//! The links on which a client produces, and the credit that they get.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Context, Poll};

use apus_amqp::{Connection, Error, LinkId, condition};
use apus_kernel::Size;
use apus_kernel::services::{Destinations, Refusal, Sender, WhenFull};
use apus_message::{Address, Message};

use crate::batch::{Arrival, Batch};
use crate::coordinator::Coordinators;
use crate::errors::{link_ended, refused};
use crate::ledger::Ledger;
use crate::relay::{self, Relay};
use crate::senders::Senders;

/// A link gets credit for about this many bytes, going by the size of its recent messages, so that what
/// is under way when its queue fills up can be held back rather than rejected.
const CREDIT_BYTES: u64 = 16 << 20;
const MAX_CREDIT: u64 = 2048;
const MIN_CREDIT: u64 = 2;
/// What a link gets before the size of its messages is known.
const FIRST_CREDIT: u64 = 100;

/// Once a connection holds back this much for full queues, it rejects further messages for them.
const MAX_HELD_BACK: Size = Size::mebibytes(64);
/// While this much waits for the journal, the socket is not read.
const MAX_STALLED_BYTES: u64 = 8 << 20;

/// The way from one link to one destination.
struct Pipe {
    address: Address,
    sender: Box<dyn Sender>,
    batch: Batch,
    /// Set while the batch waits for a full queue.
    blocked_by: Option<Refusal>,
}

struct Inlet {
    /// `None` for a link of the anonymous relay.
    pipe: Option<Pipe>,
    /// Jumps to the size of a large message, and decays with smaller ones.
    recent_bytes: Option<u64>,
    /// Whether its latest message was part of a transaction.
    transacted: bool,
}

pub struct Flowing<'a> {
    batch: &'a mut Batch,
    recent_bytes: &'a mut Option<u64>,
}

pub struct Inlets {
    senders: Senders,
    links: BTreeMap<LinkId, Inlet>,
    relay: Relay,
    /// The link of the latest message. Its batch is flushed before another link's begins.
    current: Option<LinkId>,
    held_back_bytes: u64,
    stalled_bytes: u64,
}

impl Inlets {
    pub fn new(destinations: Arc<dyn Destinations>) -> Self {
        let (links, relay) = Default::default();
        let senders = Senders { destinations, client_id: String::new() };
        Self { senders, links, relay, current: None, held_back_bytes: 0, stalled_bytes: 0 }
    }

    pub fn set_destinations(&mut self, destinations: Arc<dyn Destinations>) {
        self.senders.destinations = destinations;
    }

    pub fn set_client_id(&mut self, client_id: &str) {
        self.senders.client_id = client_id.into();
    }

    pub fn add(&mut self, link: LinkId, address: Option<Address>) -> Result<(), Refusal> {
        let pipe = address.map(|address| {
            let sender = self.senders.to(&address, WhenFull::Wait);
            sender.map(|sender| Pipe { address, sender, batch: Batch::default(), blocked_by: None })
        });
        self.links.insert(link, Inlet { pipe: pipe.transpose()?, recent_bytes: None, transacted: false });
        Ok(())
    }

    /// Ends links, and refuses what they still hold back.
    pub fn remove(&mut self, ends: impl Fn(LinkId) -> bool, engine: &mut Connection, ledger: &mut Ledger) {
        for (_, inlet) in self.links.extract_if(.., |link, _| ends(*link)) {
            if let Some(Pipe { mut batch, blocked_by: Some(refusal), .. }) = inlet.pipe {
                self.held_back_bytes -= batch.bytes();
                batch.refuse_all(engine, ledger, &refused(refusal));
            }
        }
    }

    /// Whether any message waits for the journal, rather than for a full queue.
    pub fn is_stalled(&self) -> bool {
        self.stalled_bytes > 0
    }

    pub fn waiting_bytes(&self) -> u64 {
        self.held_back_bytes + self.stalled_bytes
    }

    /// Whether the link's messages wait for a full queue.
    pub fn holds_back(&self, link: LinkId) -> bool {
        self.held_back_bytes > 0
            && self
                .links
                .get(&link)
                .and_then(|inlet| inlet.pipe.as_ref())
                .is_some_and(|pipe| pipe.blocked_by.is_some())
    }

    pub fn takes_more(&self) -> bool {
        self.stalled_bytes < MAX_STALLED_BYTES
    }

    pub fn push(
        &mut self,
        cx: &mut Context<'_>,
        arrival: Arrival,
        engine: &mut Connection,
        ledger: &mut Ledger,
    ) -> Result<(), Error> {
        if let Some(previous) = self.current.replace(arrival.link).filter(|link| *link != arrival.link) {
            self.flush(cx, previous, engine, ledger);
        }
        let Some(inlet) = self.links.get_mut(&arrival.link) else { return Ok(()) };
        let bytes = arrival.bytes();
        inlet.note(bytes, false);
        let Some(pipe) = &mut inlet.pipe else { return self.relay.push(arrival) };
        match &pipe.blocked_by {
            Some(refusal) if self.held_back_bytes >= MAX_HELD_BACK.0 => {
                return Err(cannot_hold_back(refusal));
            }
            Some(_) => self.held_back_bytes += bytes,
            None => {}
        }
        pipe.batch.push(arrival);
        Ok(())
    }

    /// The link, if the latest message was its own, and it is neither transacted nor held back.
    pub fn flowing(&mut self, link: LinkId) -> Option<Flowing<'_>> {
        let inlet =
            self.links.get_mut(&link).filter(|inlet| self.current == Some(link) && !inlet.transacted)?;
        let pipe = inlet.pipe.as_mut().filter(|pipe| pipe.blocked_by.is_none())?;
        Some(Flowing { batch: &mut pipe.batch, recent_bytes: &mut inlet.recent_bytes })
    }

    /// Notes a message that goes into a transaction instead, and returns its destination.
    pub fn enlist(&mut self, link: LinkId, message: &Message) -> Result<Cow<'_, Address>, Error> {
        let inlet = self.links.get_mut(&link).ok_or_else(link_ended)?;
        inlet.note(message.size().max(1), true);
        match &inlet.pipe {
            Some(pipe) => Ok(Cow::Borrowed(&pipe.address)),
            None => relay::address_of(message).map(Cow::Owned),
        }
    }

    /// Hands waiting messages to the send path, and tops up the credit of links that have none waiting.
    pub fn poll(
        &mut self,
        cx: &mut Context<'_>,
        coordinators: &Coordinators,
        engine: &mut Connection,
        ledger: &mut Ledger,
    ) {
        _ = self.relay.poll_flush(cx, &self.senders, engine, ledger);
        self.stalled_bytes = self.relay.bytes();
        for (&link, inlet) in &mut self.links {
            if let Some(pipe) = &mut inlet.pipe {
                pipe.flush(cx, link, &self.senders, &mut self.held_back_bytes, engine, ledger);
                if pipe.blocked_by.is_none() {
                    self.stalled_bytes += pipe.batch.bytes();
                }
            }
            if !ledger.faults.contains_key(&link) {
                inlet.grant_credit(cx, link, coordinators, engine);
            }
        }
    }

    fn flush(&mut self, cx: &mut Context<'_>, link: LinkId, engine: &mut Connection, ledger: &mut Ledger) {
        match self.links.get_mut(&link).and_then(|inlet| inlet.pipe.as_mut()) {
            Some(pipe) => pipe.flush(cx, link, &self.senders, &mut self.held_back_bytes, engine, ledger),
            None => _ = self.relay.poll_flush(cx, &self.senders, engine, ledger),
        }
    }
}

impl Pipe {
    fn flush(
        &mut self,
        cx: &mut Context<'_>,
        link: LinkId,
        senders: &Senders,
        held_back_bytes: &mut u64,
        engine: &mut Connection,
        ledger: &mut Ledger,
    ) {
        let was_blocked = self.blocked_by.take().is_some();
        if was_blocked {
            *held_back_bytes -= self.batch.bytes();
        }
        if self.batch.poll_flush(cx, self.sender.as_mut(), engine, ledger).is_ready() {
            return;
        }
        let Some(refusal) = self.sender.blocked_by() else { return };
        if was_blocked || *held_back_bytes < MAX_HELD_BACK.0 {
            *held_back_bytes += self.batch.bytes();
            self.blocked_by = Some(refusal);
            return;
        }
        self.batch.refuse_all(engine, ledger, &cannot_hold_back(&refusal));
        // The old sender expects to be offered the same message again.
        match senders.to(&self.address, WhenFull::Wait) {
            Ok(sender) => self.sender = sender,
            Err(refusal) => ledger.fault(link, refused(refusal)),
        }
    }
}

impl Flowing<'_> {
    #[inline(always)]
    pub fn push(&mut self, arrival: Arrival) {
        note_size(self.recent_bytes, arrival.bytes());
        self.batch.push(arrival);
    }
}

fn note_size(recent_bytes: &mut Option<u64>, bytes: u64) {
    *recent_bytes = Some(recent_bytes.map_or(0, |recent| recent - recent / 16).max(bytes));
}

impl Inlet {
    fn note(&mut self, bytes: u64, transacted: bool) {
        note_size(&mut self.recent_bytes, bytes);
        self.transacted = transacted;
    }

    fn grant_credit(
        &mut self,
        cx: &mut Context<'_>,
        link: LinkId,
        coordinators: &Coordinators,
        engine: &mut Connection,
    ) {
        let by_size = |bytes| u64::clamp(CREDIT_BYTES / bytes, MIN_CREDIT, MAX_CREDIT);
        let mut wanted = self.recent_bytes.map_or(FIRST_CREDIT, by_size);
        let credit = u64::from(engine.status(link).credit);
        if credit > wanted / 2 {
            return;
        }
        if let Some(pipe) = &mut self.pipe {
            if !pipe.batch.is_empty() {
                return;
            }
            // A transaction that waited for room would keep what it has consumed from everyone else.
            // So its producer keeps its credit, and a full queue fails the commit.
            if !self.transacted && !coordinators.share_session_with(link, engine) {
                let Poll::Ready(room) = pipe.sender.poll_room(cx) else { return };
                wanted = wanted.min(room.max(1));
            }
        }
        if credit <= wanted / 2 {
            engine.set_credit(link, wanted as u32, false);
        }
    }
}

fn cannot_hold_back(refusal: &Refusal) -> Error {
    let problem = format!("{refusal}; this connection already holds back {MAX_HELD_BACK} for full queues");
    Error::new(condition::RESOURCE_LIMIT_EXCEEDED, problem)
}
