//! Who is asking, and what they may do. Every protocol goes by these answers.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use apus_message::{Address, RouterName, TopicPattern};
use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use tokio_util::sync::CancellationToken;

use crate::Secret;
use crate::services::Refusal;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Right {
    Send,
    Receive,
    Browse,
    /// To have a durable subscription.
    Durable,
    Create,
    Lookup,
    Monitor,
    Administer,
    /// For a router: to say what a JNDI name means.
    Announce,
}

impl Right {
    /// Its key in a group.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Send => "send",
            Self::Receive => "receive",
            Self::Browse => "browse",
            Self::Durable => "durable",
            Self::Create => "create",
            Self::Lookup => "lookup",
            Self::Monitor => "monitor",
            Self::Administer => "administer",
            Self::Announce => "announce",
        }
    }
}

/// What a user may have only so many of, over all connections.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resource {
    Connection,
    Session,
    /// A producer or a consumer.
    Link,
    Temporary,
}

/// Counts against a limit until it is dropped.
pub type Place = Box<dyn Send + Sync>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Identity {
    User(String),
    Router(RouterName),
}

impl fmt::Display for Identity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User(name) => write!(formatter, "user {name:?}"),
            Self::Router(name) => write!(formatter, "router `{name}`"),
        }
    }
}

/// Answers follow the configuration as it is now.
pub trait Grants: Send + Sync {
    fn identity(&self) -> &Identity;

    /// How logs and refusals name it.
    fn describe(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.identity())
    }

    /// Whether one grant covers all that the subject matches. Without a kind, that is queues and topics.
    fn covers(&self, right: Right, subject: &Address) -> bool;

    /// Whether it has a grant on `>@*`.
    fn covers_every_router(&self, right: Right) -> bool;

    /// Whether it has the right to any topic that the pattern matches.
    fn overlaps(&self, right: Right, topics: &TopicPattern) -> bool;

    /// It has just been refused something for want of this grant.
    fn note_denial(&self, _right: Right, _subject: &Address) {}

    fn reserve(&self, resource: Resource) -> Result<Place, Refusal>;

    /// Cancelled once the credentials that were shown are no longer good.
    fn revoked(&self) -> &CancellationToken;
}

/// The default may do anything: it is the router itself, or anybody if the router has no users.
#[derive(Clone, Default)]
pub struct Principal(pub Option<Arc<dyn Grants>>);

impl Principal {
    pub fn identity(&self) -> Option<&Identity> {
        self.0.as_ref().map(|grants| grants.identity())
    }

    pub fn permits(&self, right: Right, subject: &Address) -> bool {
        self.0.iter().all(|grants| grants.covers(right, subject))
    }

    pub fn check(&self, right: Right, subject: &Address) -> Result<(), Refusal> {
        if self.permits(right, subject) { Ok(()) } else { Err(self.deny(right, subject)) }
    }

    /// For what concerns the whole router, which takes a grant on `>`.
    pub fn check_everything(&self, right: Right) -> Result<(), Refusal> {
        self.check(right, &Address { kind: None, name: ">".into(), router: None })
    }

    /// For what concerns the whole of any router, which takes a grant on `>@ROUTER`.
    pub fn check_router(&self, right: Right, router: &RouterName) -> Result<(), Refusal> {
        self.check(right, &Address { kind: None, name: ">".into(), router: Some(router.clone()) })
    }

    pub fn check_every_router(&self, right: Right) -> Result<(), Refusal> {
        if self.0.iter().all(|grants| grants.covers_every_router(right)) {
            Ok(())
        } else {
            Err(self.lacks(right, ">@*"))
        }
    }

    pub fn overlaps(&self, right: Right, topics: &TopicPattern) -> bool {
        self.0.iter().all(|grants| grants.overlaps(right, topics))
    }

    /// For a subscription, which then gets only the topics that are granted.
    pub fn check_some(&self, right: Right, topics: &TopicPattern) -> Result<(), Refusal> {
        if self.overlaps(right, topics) { Ok(()) } else { Err(self.deny(right, &Address::topic(topics))) }
    }

    fn deny(&self, right: Right, subject: &Address) -> Refusal {
        self.0.iter().for_each(|grants| grants.note_denial(right, subject));
        self.lacks(right, subject)
    }

    fn lacks(&self, right: Right, subject: impl fmt::Display) -> Refusal {
        Refusal::NotPermitted(format!("{self} has no `{}` grant for `{subject}`", right.as_str()))
    }

    pub fn reserve(&self, resource: Resource) -> Result<Place, Refusal> {
        self.0.as_ref().map_or(Ok(Box::new(())), |grants| grants.reserve(resource))
    }

    /// Ends when its connections must be closed.
    pub async fn revoked(self) {
        match &self.0 {
            Some(grants) => grants.revoked().cancelled().await,
            None => std::future::pending().await,
        }
    }
}

impl fmt::Display for Principal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Some(grants) => grants.describe(formatter),
            None => formatter.write_str("an anonymous user"),
        }
    }
}

impl fmt::Debug for Principal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.identity().fmt(formatter)
    }
}

impl PartialEq for Principal {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Principal {}

/// What a client shows. A password goes before a certificate, and with neither it is anonymous.
#[derive(Clone, Debug)]
pub struct Login {
    /// The listener's section, for the log.
    pub listener: &'static str,
    pub peer: SocketAddr,
    pub password: Option<(String, Secret)>,
    /// The names in its verified certificate.
    pub certified_names: Vec<String>,
}

impl Login {
    /// The user and password in an HTTP `Authorization` header.
    pub fn basic_credentials(header: &[u8]) -> Result<(String, Secret), Refusal> {
        let decoded = str::from_utf8(header).ok().and_then(|header| {
            let (_, encoded) =
                header.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"))?;
            let text = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
            text.split_once(':').map(|(user, password)| (user.into(), Secret(password.into())))
        });
        decoded.ok_or_else(|| {
            Refusal::Unauthenticated("`authorization` is `Basic` and the base64 of `USER:PASSWORD`".into())
        })
    }
}

/// A use of a destination that has been refused for want of a grant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Denial {
    pub identity: Identity,
    pub right: Right,
    pub subject: Address,
    pub times: u64,
    /// Of the latest.
    pub age: Duration,
}

/// What the configuration says of another router.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PeerRules {
    pub secret: Option<Secret>,
    /// The routers besides itself for which it may announce routes and pass packets on.
    pub speaks_for: Vec<crate::Glob>,
}

#[async_trait]
pub trait Access: Send + Sync {
    /// False if there are no users and no peers, so that everybody may do everything.
    fn is_enforced(&self) -> bool;

    /// Failures are logged and throttled here. Repeating a good login is cheap.
    async fn log_in(&self, login: Login) -> Result<Principal, Refusal>;

    /// By listener, since the router started.
    fn failed_logins(&self) -> Vec<(&'static str, u64)>;

    /// Those of the last hour whose grants are still missing, the latest first.
    fn denials(&self) -> Vec<Denial>;

    /// For an identity that has been proven some other way, or earlier.
    fn principal(&self, identity: Identity) -> Principal;

    /// `None` if no entry of `auth.routers` matches.
    fn peer_rules(&self, router: &RouterName) -> Option<PeerRules>;
}
