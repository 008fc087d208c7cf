//! One client's side of the router: turns its connection's events into kernel calls.

use std::borrow::Cow;
use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Instant;

use apus_amqp::{Attach, Connection, Credentials, Error, Event, LinkId, Open, Receipt, Value, condition};
use apus_kernel::services::{Destinations, Identity, Position, StoreError, TemporaryDestination};
use apus_kernel::{Charge, ClientId, ListedConnection};
use apus_message::{ContentError, Message, Timestamp};
use bytes::Bytes;

use crate::Shared;
use crate::batch::Arrival;
use crate::coordinator::{Commit, Coordinators};
use crate::errors::{ends_link, link_ended, refused, undecodable, unsupported};
use crate::farewell::Farewell;
use crate::inlet::Inlets;
use crate::ledger::Ledger;
use crate::login::{User, Verdict};
use crate::outlet::Outlets;
use crate::subscriptions::DurableLink;
use crate::transactions::Transactions;

/// How a connection asks to have its container id to itself, as JMS has its client id.
const SOLE_CONNECTION: &str = "sole-connection-for-container";
const CAPABILITIES: [&str; 4] = ["ANONYMOUS-RELAY", "DELAYED_DELIVERY", "SHARED-SUBS", SOLE_CONNECTION];

/// A request that waits for the journal, or for a password to be checked. Later frames wait behind it.
pub enum Errand {
    Attach { link: LinkId, answer: Box<Attach>, at: Position },
    Commit(Commit),
    Login(Verdict, Option<Box<Open>>),
}

pub struct Client {
    pub shared: Arc<Shared>,
    pub peer: SocketAddr,
    pub listed: ListedConnection,
    pub user: User,
    pub destinations: Arc<dyn Destinations>,
    pub engine: Connection,
    pub ledger: Ledger,
    pub inlets: Inlets,
    pub outlets: Outlets,
    /// Each lives as long as the link that asked for it.
    pub temporaries: BTreeMap<LinkId, Box<dyn TemporaryDestination>>,
    pub durable_links: BTreeMap<LinkId, DurableLink>,
    pub coordinators: Coordinators,
    pub transactions: Transactions,
    pub container_id: String,
    pub id: Option<ClientId>,
    pub is_qpid_jms: bool,
    /// We have closed first, so the client's close is a mere answer and says nothing of what it has seen.
    pub has_hung_up: bool,
    pub errand: Option<Errand>,
    pub farewells: VecDeque<Farewell>,
    /// Its unfinished messages, and those that the send path has not taken yet.
    memory: Charge,
}

impl Client {
    pub fn new(shared: Arc<Shared>, peer: SocketAddr, user: User, now: Instant) -> Self {
        let mut engine = Connection::server(shared.limits.clone(), now);
        if !user.certified_names.is_empty() && shared.access.is_enforced() {
            engine.offer_external();
        }
        let nobody = shared.queues.acting_for(&shared.access.principal(Identity::User(String::new())));
        Self {
            peer,
            listed: shared.context.clients().add("amqp", peer, shared.tls, shared.context.now()),
            user,
            destinations: nobody.clone(),
            engine,
            ledger: Ledger::new(shared.context.clone()),
            inlets: Inlets::new(nobody),
            outlets: Outlets::default(),
            temporaries: BTreeMap::new(),
            durable_links: BTreeMap::new(),
            coordinators: Coordinators::default(),
            transactions: Transactions::default(),
            container_id: String::new(),
            id: None,
            is_qpid_jms: false,
            has_hung_up: false,
            errand: None,
            farewells: VecDeque::new(),
            memory: shared.context.memory().hold(),
            shared,
        }
    }

    /// Whether the client must wait for our disk. A full queue never makes it wait.
    pub fn is_paused(&self) -> bool {
        !self.engine.is_closed()
            && (self.errand.is_some() || !self.farewells.is_empty() || !self.inlets.takes_more())
    }

    /// Acts on the frames in `input`, and leaves those that must wait. Call `poll` afterwards.
    /// Messages stay in `slab`, if `input` is part of one.
    pub fn read(&mut self, cx: &mut Context<'_>, input: &mut &[u8], slab: Option<&Bytes>) {
        let now = Timestamp::now();
        self.engine.allow_unfinished(self.memory.allowance().saturating_sub(self.inlets.waiting_bytes()));
        loop {
            let event =
                if self.is_paused() { self.engine.read(&mut &[][..]) } else { self.engine.read(input) };
            self.count_memory();
            let Some(event) = event else { break };
            let link = if let Event::Message { link, .. } = event { Some(link) } else { None };
            self.on_event(cx, event, slab, now);
            if let Some(link) = link.filter(|_| !self.is_paused()) {
                self.read_following(link, input, slab, now);
            }
        }
        self.outlets.settle_run(&mut self.engine, &mut self.ledger);
        self.count_sessions();
    }

    /// Spares the messages that follow one on its link all that has just been looked up for it.
    fn read_following(&mut self, link: LinkId, input: &mut &[u8], slab: Option<&Bytes>, now: Timestamp) {
        let Some(mut inlet) = self.inlets.flowing(link) else { return };
        let Some(mut following) = self.engine.following(link, input) else { return };
        let pushed = following.try_for_each(|(receipt, payload)| {
            let message = decode(payload.into(), slab, now).map_err(|error| (receipt, error))?;
            inlet.push(Arrival { link, receipt, message });
            Ok(())
        });
        if let Err((receipt, error)) = pushed {
            self.refuse_message(link, receipt, undecodable(error));
        }
    }

    fn count_memory(&mut self) {
        self.memory.set(self.engine.unfinished_bytes() + self.inlets.waiting_bytes());
    }

    /// Moves messages and answers along, and says whether there may be more to do at once.
    pub fn poll(&mut self, cx: &mut Context<'_>) -> bool {
        self.try_poll(cx).unwrap_or_else(|error| {
            self.farewells.clear();
            self.errand = None;
            self.engine.close(Some(refused(error)));
            false
        })
    }

    fn try_poll(&mut self, cx: &mut Context<'_>) -> Result<bool, StoreError> {
        let was_paused = self.is_paused();
        self.inlets.poll(cx, &self.coordinators, &mut self.engine, &mut self.ledger);
        self.count_memory();
        _ = self.poll_errand(cx)?;
        _ = self.ledger.poll_owed(cx, &mut self.engine, &*self.shared.store)?;
        let mut progress = false;
        if self.farewells.is_empty() && !self.engine.is_closed() {
            progress = self.outlets.poll(cx, &mut self.engine, &mut self.ledger);
        }
        if let Some(&link) = self.ledger.faults.keys().next().filter(|_| self.farewells.is_empty()) {
            self.farewells.push_back(Farewell::Fault(link));
        }
        if !self.farewells.is_empty() && self.errand.is_none() {
            progress |= self.poll_farewell(cx)? == Poll::Ready(());
        }
        Ok(progress || (was_paused && !self.is_paused()))
    }

    fn poll_errand(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), StoreError>> {
        let result = match &mut self.errand {
            None => return Poll::Ready(Ok(())),
            Some(Errand::Login(verdict, open)) => {
                let (verdict, open) = (ready!(verdict.as_mut().poll(cx)), open.take());
                self.errand = None;
                self.finish_login(verdict, open);
                return Poll::Ready(Ok(()));
            }
            Some(Errand::Attach { at, .. }) => {
                Ok(ready!(self.shared.store.poll_durable(cx, *at)).map(|()| *at)?)
            }
            // A commit must not overtake what was sent before it, outside the transaction.
            Some(Errand::Commit(_)) if self.inlets.is_stalled() => return Poll::Pending,
            Some(Errand::Commit(commit)) => ready!(commit.poll(cx)),
        };
        match self.errand.take().expect("it was just polled") {
            Errand::Attach { link, answer, .. } => self.engine.accept(link, *answer),
            Errand::Commit(commit) => self.finish_commit(commit, result),
            Errand::Login(..) => unreachable!("it has ended above"),
        }
        Poll::Ready(Ok(()))
    }

    fn on_event(&mut self, cx: &mut Context<'_>, event: Event<'_>, slab: Option<&Bytes>, now: Timestamp) {
        match event {
            Event::Message { link, receipt, payload, .. } if self.coordinators.has(link) => {
                self.on_control(link, receipt, payload.as_deref().map_err(Error::clone));
            }
            Event::Message { link, receipt, transaction, payload } => {
                let message = payload.and_then(|payload| decode(payload, slab, now).map_err(undecodable));
                match transaction {
                    Some(id) => self.on_transactional_message(id, link, receipt, message),
                    None => self.on_message(cx, link, receipt, message),
                }
            }
            Event::Missed { settled, transaction } => {
                if let Some(id) = transaction {
                    self.transactions.fail(id, &link_ended());
                }
                if settled {
                    self.ledger.count_refused();
                }
            }
            Event::Outcome { link, deliveries, outcome, transaction: Some(id) } => {
                self.on_transactional_outcome(id, link, &deliveries, outcome);
            }
            Event::Outcome { link, deliveries, outcome, transaction: None } => {
                self.outlets.on_outcome(link, &deliveries, outcome, &mut self.engine, &mut self.ledger)
            }
            Event::Authenticate(credentials) => self.log_in(credentials, None),
            Event::Open(open) if self.user.is_known() => self.on_open(&open),
            Event::Open(open) => self.log_in(Credentials::Anonymous, Some(open)),
            Event::Attach { link, attach } => self.on_attach(link, *attach),
            Event::Attached { .. } => {}
            Event::Flow { link, transaction: Some(_) } => {
                self.ledger.fault(link, unsupported("acquiring messages in a transaction"));
            }
            Event::Flow { link, transaction: None } => {
                if let Err(error) = self.wake_subscription(link) {
                    self.ledger.fault(link, error);
                }
            }
            Event::Detach { link, closed, error } => {
                self.trace(None, format_args!("detached {link:?}"));
                self.farewells.push_back(Farewell::Link { link, closed, clean: error.is_none() });
            }
            Event::End { session, mut links, error } => {
                links.sort_unstable();
                self.farewells.push_back(Farewell::Session { session, links, clean: error.is_none() });
            }
            Event::Close { error } => {
                if let Some(error) = &error {
                    tracing::info!("amqp: {} closed its connection: {:?}", self.peer, error.to_string());
                }
                self.farewells.push_back(Farewell::Connection { clean: error.is_none() });
            }
            Event::Failed(error) => {
                self.trace(None, format_args!("failed: {}", error.description));
                tracing::warn!("amqp: closed the connection of {}: {}", self.peer, error.description);
                self.farewells.push_back(Farewell::Hangup(None));
            }
        }
    }

    pub fn on_open(&mut self, open: &Open) {
        if let Err(refusal) = self.user.admit() {
            return self.refuse_open(refused(refusal));
        }
        let sole = open.desired_capabilities.iter().any(|capability| capability == SOLE_CONNECTION);
        self.id = self.shared.context.client_ids().claim(&open.container_id, sole);
        self.container_id.clone_from(&open.container_id);
        self.listed.set_client_id(&open.container_id);
        self.inlets.set_client_id(&open.container_id);
        self.is_qpid_jms =
            open.properties.iter().any(|(key, value)| key == "product" && value.as_str() == Some("QpidJMS"));
        if self.id.is_some() {
            self.trace(None, format_args!("opened its connection"));
            return self.engine.open(self.answer_to_open());
        }
        let problem = format!(
            "the client id {:?} is in use; close its connection or choose another",
            open.container_id
        );
        let info = vec![("invalid-field".into(), Value::symbol("container-id"))];
        self.refuse_open(Error { info, ..Error::new(condition::INVALID_FIELD, problem) });
    }

    fn answer_to_open(&self) -> Open {
        Open {
            container_id: self.shared.context.router().to_string(),
            offered_capabilities: CAPABILITIES.map(String::from).into(),
            properties: vec![
                ("product".into(), "Apus".into()),
                ("version".into(), env!("CARGO_PKG_VERSION").into()),
            ],
            ..Open::default()
        }
    }

    pub fn refuse_open(&mut self, error: Error) {
        self.trace(None, format_args!("was refused: {}", error.description));
        tracing::warn!("amqp: refused {}: {}", self.peer, error.description);
        let mut answer = self.answer_to_open();
        answer.properties.push(("amqp:connection-establishment-failed".into(), true.into()));
        self.engine.open(answer);
        self.engine.close(Some(error));
    }

    fn on_message(
        &mut self,
        cx: &mut Context<'_>,
        link: LinkId,
        receipt: Option<Receipt>,
        message: Result<Message, Error>,
    ) {
        let arrival = message.and_then(|message| {
            if self.inlets.holds_back(link) {
                self.memory.try_set(self.memory.bytes() + message.size()).map_err(refused)?;
            }
            Ok(Arrival { link, receipt, message })
        });
        if let Err(error) =
            arrival.and_then(|arrival| self.inlets.push(cx, arrival, &mut self.engine, &mut self.ledger))
        {
            self.refuse_message(link, receipt, error);
        }
    }

    pub fn refuse_message(&mut self, link: LinkId, receipt: Option<Receipt>, error: Error) {
        self.trace(None, format_args!("was refused a message on {link:?}: {}", error.description));
        match receipt {
            Some(_) if ends_link(&error) => self.ledger.fault(link, error),
            _ => self.ledger.refuse(&mut self.engine, link, receipt, error),
        }
    }
}

#[inline(always)]
fn decode(payload: Cow<'_, [u8]>, slab: Option<&Bytes>, now: Timestamp) -> Result<Message, ContentError> {
    match (payload, slab) {
        (Cow::Borrowed(payload), Some(slab)) => Message::from_slab(slab, payload, now),
        (payload, _) => Message::from_payload(payload, now),
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // The last write may have completed messages that were sent settled. After a panic the engine
        // is not to be trusted, and a second one here would end the process.
        if !std::thread::panicking() {
            self.read(&mut Context::from_waker(Waker::noop()), &mut &[][..], None);
        }
        self.errand = None;
        self.transactions.remove(|_| true, &mut self.engine);
        self.outlets.remove(|_| true, false, &mut self.engine, &mut self.ledger);
    }
}
