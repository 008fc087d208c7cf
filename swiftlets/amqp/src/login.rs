//! Finds out who a client is, and holds its places under that user's limits.

use std::collections::BTreeMap;
use std::pin::Pin;

use apus_amqp::{Credentials, LinkId, Open};
use apus_kernel::Secret;
use apus_kernel::services::{Login, Place, Principal, Refusal, Resource};
use tokio::sync::watch;

use crate::client::{Client, Errand};
use crate::errors::refused;
use crate::farewell::Farewell;

pub type Verdict = Pin<Box<dyn Future<Output = Result<Principal, Refusal>> + Send>>;

pub struct User {
    pub certified_names: Vec<String>,
    /// The connection's task watches this too, to end a login that is revoked.
    pub principal: watch::Sender<Option<Principal>>,
    connection: Option<Place>,
    sessions: Vec<Place>,
    pub links: BTreeMap<LinkId, Place>,
}

impl User {
    pub fn new(certified_names: Vec<String>) -> Self {
        let (principal, connection, sessions, links) = Default::default();
        Self { certified_names, principal, connection, sessions, links }
    }

    pub fn is_known(&self) -> bool {
        self.principal.borrow().is_some()
    }

    pub fn reserve(&self, resource: Resource) -> Result<Place, Refusal> {
        self.principal.borrow().as_ref().expect("a connection opens after its login").reserve(resource)
    }

    pub fn admit(&mut self) -> Result<(), Refusal> {
        self.reserve(Resource::Connection).map(|place| self.connection = Some(place))
    }

    /// Before the client hears that it has closed, since it may connect again at once.
    pub fn leave(&mut self) {
        (self.connection, self.sessions) = Default::default();
    }
}

impl Client {
    /// `open` is there if the client has skipped SASL.
    pub fn log_in(&mut self, credentials: Credentials, open: Option<Box<Open>>) {
        let password = match credentials {
            Credentials::Plain { user, password } => Some((user, Secret(password))),
            Credentials::Anonymous => None,
        };
        let login = Login {
            listener: "amqp",
            peer: self.peer,
            password,
            certified_names: self.user.certified_names.clone(),
        };
        let access = self.shared.access.clone();
        self.errand = Some(Errand::Login(Box::pin(async move { access.log_in(login).await }), open));
    }

    pub fn finish_login(&mut self, verdict: Result<Principal, Refusal>, open: Option<Box<Open>>) {
        if let Ok(principal) = &verdict {
            self.destinations = self.shared.queues.acting_for(principal);
            self.inlets.set_destinations(self.destinations.clone());
            self.listed.set_user(principal);
            self.user.principal.send_replace(Some(principal.clone()));
        }
        match (open, verdict) {
            (None, verdict) => self.engine.authenticate(verdict.is_ok()),
            (Some(open), Ok(_)) => self.on_open(&open),
            (Some(_), Err(refusal)) => self.refuse_open(refused(refusal)),
        }
    }

    /// The engine answers a begin by itself, so one too many closes the connection.
    pub fn count_sessions(&mut self) {
        self.user.sessions.truncate(self.engine.sessions());
        while self.user.sessions.len() < self.engine.sessions()
            && self.farewells.is_empty()
            && !self.engine.is_closed()
        {
            match self.user.reserve(Resource::Session) {
                Ok(place) => self.user.sessions.push(place),
                Err(refusal) => {
                    tracing::warn!("amqp: closed the connection of {}: {refusal}", self.peer);
                    self.farewells.push_back(Farewell::Hangup(Some(refused(refusal))));
                }
            }
        }
    }
}
