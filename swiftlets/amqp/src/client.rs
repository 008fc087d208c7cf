//! One client's side of the router: turns its connection's events into kernel calls.

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use apus_amqp::{Connection, Error, Event, LinkId, Open, Receipt, Value, condition};
use apus_kernel::services::{Position, StoreError, TemporaryDestination};
use apus_message::{Message, Timestamp};

use crate::Shared;
use crate::batch::Arrival;
use crate::client_ids::{ClientId, SOLE_CONNECTION};
use crate::errors::{refused, unsupported};
use crate::farewell::Farewell;
use crate::inlet::Inlets;
use crate::ledger::Ledger;
use crate::outlet::Outlets;

pub struct Client {
    pub shared: Arc<Shared>,
    pub peer: SocketAddr,
    pub engine: Connection,
    pub ledger: Ledger,
    pub inlets: Inlets,
    pub outlets: Outlets,
    /// Each lives as long as the link that asked for it.
    pub temporaries: BTreeMap<LinkId, Box<dyn TemporaryDestination>>,
    pub id: Option<ClientId>,
    pub farewells: VecDeque<Farewell>,
}

impl Client {
    pub fn new(shared: Arc<Shared>, peer: SocketAddr, now: Instant) -> Self {
        Self {
            peer,
            engine: Connection::server(shared.limits.clone(), now),
            ledger: Ledger::default(),
            inlets: Inlets::new(shared.queues.clone()),
            outlets: Outlets::default(),
            temporaries: BTreeMap::new(),
            id: None,
            farewells: VecDeque::new(),
            shared,
        }
    }

    /// Whether the client must wait for our disk. A full queue never makes it wait.
    pub fn is_paused(&self) -> bool {
        !self.engine.is_closed() && (!self.farewells.is_empty() || !self.inlets.takes_more())
    }

    /// Acts on the frames in `input`, and leaves those that must wait. Call `poll` afterwards.
    pub fn read(&mut self, cx: &mut Context<'_>, input: &mut &[u8]) {
        let now = Timestamp::now();
        loop {
            let event =
                if self.is_paused() { self.engine.read(&mut &[][..]) } else { self.engine.read(input) };
            let Some(event) = event else { break };
            self.on_event(cx, event, now);
        }
        self.outlets.settle_run(&mut self.engine, &mut self.ledger);
    }

    /// Moves messages and answers along, and says whether there may be more to do at once.
    pub fn poll(&mut self, cx: &mut Context<'_>) -> bool {
        self.try_poll(cx).unwrap_or_else(|error| {
            self.farewells.clear();
            self.engine.close(Some(refused(error)));
            false
        })
    }

    fn try_poll(&mut self, cx: &mut Context<'_>) -> Result<bool, StoreError> {
        let was_paused = self.is_paused();
        self.inlets.poll(cx, &mut self.engine, &mut self.ledger);
        _ = self.ledger.poll_owed(cx, &mut self.engine, &*self.shared.store)?;
        let mut progress = false;
        if self.farewells.is_empty() && self.ledger.faults.is_empty() && !self.engine.is_closed() {
            progress = self.outlets.poll(cx, &mut self.engine, &mut self.ledger);
        }
        if let Some(&link) = self.ledger.faults.keys().next().filter(|_| self.farewells.is_empty()) {
            self.farewells.push_back(Farewell::Link { link, closed: true });
        }
        if !self.farewells.is_empty() {
            progress |= self.poll_farewell(cx)? == Poll::Ready(());
        }
        Ok(progress || (was_paused && !self.is_paused()))
    }

    fn on_event(&mut self, cx: &mut Context<'_>, event: Event<'_>, now: Timestamp) {
        match event {
            Event::Message { link, receipt, payload } => {
                if let Err(error) =
                    payload.and_then(|payload| self.on_message(cx, link, receipt, payload, now))
                {
                    let ends_link = error.condition == condition::TRANSFER_LIMIT_EXCEEDED;
                    self.ledger.refuse(&mut self.engine, link, receipt.filter(|_| !ends_link), error);
                }
            }
            Event::Outcome { link, token, outcome, receipt } => {
                let delivery = (Position(token), receipt);
                self.outlets.on_outcome(link, delivery, outcome, &mut self.engine, &mut self.ledger);
            }
            // The router has no users, so any credentials will do.
            Event::Authenticate(_) => self.engine.authenticate(true),
            Event::Open(open) => self.on_open(&open),
            Event::Attach { link, attach } => self.on_attach(link, *attach),
            Event::Attached { .. } | Event::Flow { .. } => {}
            Event::Detach { link, closed, .. } => self.farewells.push_back(Farewell::Link { link, closed }),
            Event::End { session, mut links, .. } => {
                links.sort_unstable();
                self.farewells.push_back(Farewell::Session { session, links });
            }
            Event::Close { error } => {
                if let Some(error) = error {
                    tracing::info!("amqp: {} closed its connection: {:?}", self.peer, error.to_string());
                }
                self.farewells.push_back(Farewell::Connection);
            }
            Event::Failed(error) => {
                tracing::warn!("amqp: closed the connection of {}: {}", self.peer, error.description);
                self.farewells.push_back(Farewell::Hangup(None));
            }
        }
    }

    fn on_open(&mut self, open: &Open) {
        let sole = open.desired_capabilities.iter().any(|capability| capability == SOLE_CONNECTION);
        self.id = self.shared.client_ids.claim(&open.container_id, sole);
        let mut answer = Open {
            container_id: self.shared.context.router().to_string(),
            offered_capabilities: vec!["ANONYMOUS-RELAY".into(), SOLE_CONNECTION.into()],
            properties: vec![
                ("product".into(), "Apus".into()),
                ("version".into(), env!("CARGO_PKG_VERSION").into()),
            ],
            ..Open::default()
        };
        if self.id.is_some() {
            return self.engine.open(answer);
        }
        let problem = format!(
            "the client id {:?} is in use; close its connection or choose another",
            open.container_id
        );
        tracing::warn!("amqp: refused {}: {problem}", self.peer);
        answer.properties.push(("amqp:connection-establishment-failed".into(), true.into()));
        self.engine.open(answer);
        let info = vec![("invalid-field".into(), Value::symbol("container-id"))];
        self.engine.close(Some(Error { info, ..Error::new(condition::INVALID_FIELD, problem) }));
    }

    fn on_message(
        &mut self,
        cx: &mut Context<'_>,
        link: LinkId,
        receipt: Option<Receipt>,
        payload: Cow<'_, [u8]>,
        now: Timestamp,
    ) -> Result<(), Error> {
        let message = Message::from_payload(payload, now)
            .map_err(|error| Error::new(condition::DECODE_ERROR, error))?;
        if message.delivery_time().is_some_and(|time| time > now) {
            return Err(unsupported("a delivery delay"));
        }
        self.inlets.push(cx, Arrival { link, receipt, message }, &mut self.engine, &mut self.ledger)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // The last write may have completed messages that were sent settled.
        self.read(&mut Context::from_waker(Waker::noop()), &mut &[][..]);
        self.outlets.remove(|_| true, &mut self.engine, &mut self.ledger);
    }
}
