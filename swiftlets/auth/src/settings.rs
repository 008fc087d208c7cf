//! The `auth` section.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use apus_kernel::schema::ConfiguredPath;
use apus_kernel::services::{Identity, Resource, Right};
use apus_kernel::{Glob, Secret};
use apus_message::{QueueName, RouterName};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::grant::Grant;
use crate::password::check_hash;

const DEFAULT_CONNECTIONS: u32 = 20_000;
const DEFAULT_SESSIONS: u32 = 50_000;
const DEFAULT_LINKS: u32 = 50_000;
const DEFAULT_TEMPORARIES: u32 = 20_000;
const MAX_USER_NAME_BYTES: usize = 128;
/// Whoever is dialled gets a proof of it, and can then try guesses at leisure.
const MIN_SECRET_CHARS: usize = 16;

/// Once there is a user, a group or a router here, everybody must prove who they are, and whatever is not
/// granted is denied. Turning that on or off takes a restart. See [Security](security.md).
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct AuthSettings {
    /// Permits `listen` addresses other than loopback though clients need not log in. Unless there are
    /// users, whoever reaches such a port can send, receive and manage. With users it needs
    /// `anonymous-user`.
    pub allow_anonymous: bool,
    /// The user that a client without credentials is taken for. Off loopback it also takes
    /// `allow-anonymous: true`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub anonymous_user: Option<String>,
    /// Who may log in. A name has up to 128 bytes and no `@` or `:`, and does not begin with `sys$` or
    /// `tmp$`.
    pub users: BTreeMap<String, User>,
    /// Sets of grants, which users and routers list by name.
    pub groups: BTreeMap<String, Group>,
    /// The other routers that are trusted, by name or pattern. The exact name wins, and then the longest
    /// pattern. A router that is not listed has no grants.
    pub routers: BTreeMap<Glob, Peer>,
    /// What each user may have at a time, unless its own `limits` say otherwise.
    pub limits: Limits,
}

/// A user has one of the three password keys at most. With none, it logs in by certificate only.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct User {
    /// The password itself. It may not be empty.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password: Option<Secret>,
    /// A file that holds the password. Line ends around it do not count.
    #[serde(skip_serializing)]
    #[schemars(with = "Option<ConfiguredPath>")]
    pub password_file: Option<PathBuf>,
    /// An argon2 hash of the password, as `apus passwd` prints it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password_hash: Option<Secret>,
    /// The groups whose grants it has.
    pub groups: Vec<String>,
    /// Its own limits. A key that is left out comes from `auth.limits`.
    pub limits: Limits,
}

/// Without a secret, a neighbour proves its name by certificate only. See [Routers](security.md#routers).
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Peer {
    /// At least 16 characters, the same on both routers. It never travels. Give each pair its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<Secret>,
    /// A file that holds the secret, in place of `secret`.
    #[serde(skip_serializing)]
    #[schemars(with = "Option<ConfiguredPath>")]
    pub secret_file: Option<PathBuf>,
    /// The groups whose grants it has here: `send` to queues and topics, `receive` topics and consume
    /// queues, `announce` names, and with `administer` relocate a queue to here.
    pub groups: Vec<String>,
    /// The routers besides itself that it may announce routes to and pass messages on from.
    pub speaks_for: Vec<Glob>,
}

/// Each key lists the names for which it [permits something](security.md#grants).
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Group {
    /// Sending and publishing, also in transactions, by the anonymous relay and by `sys$publish`.
    send: Vec<Grant>,
    /// Consuming, browsing and subscribing.
    receive: Vec<Grant>,
    /// Browsing.
    browse: Vec<Grant>,
    /// A durable or registered subscription, together with `receive`.
    durable: Vec<Grant>,
    /// Making a queue on first use, and binding a JNDI name.
    create: Vec<Grant>,
    /// Looking a name up. None is needed for a connection factory, or for a name that leads to a
    /// destination that the user may use.
    lookup: Vec<Grant>,
    /// Seeing a queue or subscription in reports. On `>`: every other report, and `/metrics`.
    monitor: Vec<Grant>,
    /// `monitor`, and changing a destination. Relocating a queue takes the grant for both homes. On `>`:
    /// every other change, outboxes and backups.
    administer: Vec<Grant>,
    /// For a router: saying what a JNDI name means, in answers and shared aliases. Its own `name@router`
    /// needs none.
    announce: Vec<Grant>,
}

impl Group {
    /// Whoever may take messages may look at them, and whoever may change things may watch them.
    fn grants(&self, right: Right) -> impl Iterator<Item = &Grant> {
        let (own, wider): (_, &[Grant]) = match right {
            Right::Send => (&self.send, &[]),
            Right::Receive => (&self.receive, &[]),
            Right::Browse => (&self.browse, &self.receive),
            Right::Durable => (&self.durable, &[]),
            Right::Create => (&self.create, &[]),
            Right::Lookup => (&self.lookup, &[]),
            Right::Monitor => (&self.monitor, &self.administer),
            Right::Administer => (&self.administer, &[]),
            Right::Announce => (&self.announce, &[]),
        };
        own.iter().chain(wider)
    }
}

/// How many one user may have at a time, over all protocols. One more is refused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Limits {
    /// Open connections.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = DEFAULT_CONNECTIONS))]
    connections: Option<NonZeroU32>,
    /// Open sessions.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = DEFAULT_SESSIONS))]
    sessions: Option<NonZeroU32>,
    /// Producers and consumers together.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = DEFAULT_LINKS))]
    links: Option<NonZeroU32>,
    /// Temporary queues and topics together.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = DEFAULT_TEMPORARIES))]
    temporary_destinations: Option<NonZeroU32>,
}

/// The keys that lead to a value, and what is wrong with it.
type Problem = (Vec<String>, String);

fn problem(keys: &[&str], text: impl Into<String>) -> Problem {
    (keys.iter().map(|&key| key.into()).collect(), text.into())
}

impl AuthSettings {
    pub fn is_enforced(&self) -> bool {
        !(self.users.is_empty() && self.groups.is_empty() && self.routers.is_empty())
    }

    /// Whether listeners may bind addresses other than loopback.
    pub fn permits_exposure(&self) -> bool {
        self.allow_anonymous || (self.is_enforced() && self.anonymous_user.is_none())
    }

    pub(crate) fn peer(&self, router: &RouterName) -> Option<&Peer> {
        let matching = self.routers.iter().filter(|(pattern, _)| pattern.matches(router.as_str()));
        matching
            .max_by_key(|(pattern, _)| (pattern.as_str() == router.as_str(), pattern.as_str().len()))
            .map(|(_, peer)| peer)
    }

    /// `None` if it is not listed.
    fn groups_of(&self, identity: &Identity) -> Option<&[String]> {
        match identity {
            Identity::User(name) => self.users.get(name).map(|user| &*user.groups),
            Identity::Router(name) => self.peer(name).map(|peer| &*peer.groups),
        }
    }

    pub(crate) fn grants(&self, identity: &Identity, right: Right) -> impl Iterator<Item = &Grant> {
        let groups =
            self.groups_of(identity).into_iter().flatten().filter_map(|group| self.groups.get(group));
        groups.flat_map(move |group| group.grants(right))
    }

    /// With its key.
    pub(crate) fn limit(&self, identity: &Identity, resource: Resource) -> (&'static str, u32) {
        let (key, default, of): (_, _, fn(&Limits) -> _) = match resource {
            Resource::Connection => ("connections", DEFAULT_CONNECTIONS, |limits| limits.connections),
            Resource::Session => ("sessions", DEFAULT_SESSIONS, |limits| limits.sessions),
            Resource::Link => ("links", DEFAULT_LINKS, |limits| limits.links),
            Resource::Temporary => {
                ("temporary-destinations", DEFAULT_TEMPORARIES, |limits| limits.temporary_destinations)
            }
        };
        let own = match identity {
            Identity::User(name) => self.users.get(name).and_then(|user| of(&user.limits)),
            Identity::Router(_) => None,
        };
        (key, own.or(of(&self.limits)).map_or(default, NonZeroU32::get))
    }

    /// Reads the files that hold secrets, and checks what no single key can. `directory_of` says where the
    /// relative paths under some keys start.
    pub fn complete<'a>(&mut self, directory_of: impl Fn(&[&str]) -> &'a Path) -> Result<(), Problem> {
        let read =
            |keys: [&str; 3], file: &mut Option<PathBuf>, secret: &mut Option<Secret>| match file.take() {
                Some(_) if secret.is_some() => {
                    Err(problem(&keys, "the secret is also given in place; choose one"))
                }
                Some(file) => Secret::read(&directory_of(&keys).join(file))
                    .map(|read| *secret = Some(read))
                    .map_err(|error| problem(&keys, error)),
                None => Ok(()),
            };
        for (name, user) in &mut self.users {
            read(["users", name, "password-file"], &mut user.password_file, &mut user.password)?;
            user.check(name).map_err(|text| problem(&["users", name], text))?;
        }
        for (name, peer) in &mut self.routers {
            read(["routers", name.as_str(), "secret-file"], &mut peer.secret_file, &mut peer.secret)?;
            if peer.secret.as_ref().is_some_and(|secret| secret.0.chars().count() < MIN_SECRET_CHARS) {
                let text = format!(
                    "its secret needs at least {MIN_SECRET_CHARS} characters; try `openssl rand -hex 16`"
                );
                return Err(problem(&["routers", name.as_str()], text));
            }
        }
        let users = self.users.iter().map(|(name, user)| ("users", name.as_str(), &user.groups));
        let peers = self.routers.iter().map(|(name, peer)| ("routers", name.as_str(), &peer.groups));
        for (section, name, groups) in users.chain(peers) {
            if let Some(group) = groups.iter().find(|group| !self.groups.contains_key(*group)) {
                return Err(problem(
                    &[section, name, "groups"],
                    format!("there is no group {group:?} under `auth.groups`"),
                ));
            }
        }
        match &self.anonymous_user {
            Some(name) if !self.users.contains_key(name) => {
                Err(problem(&["anonymous-user"], format!("there is no user {name:?} under `auth.users`")))
            }
            None if self.allow_anonymous && self.is_enforced() => Err(problem(
                &["allow-anonymous"],
                "with users, groups or routers, `anonymous-user` must name the user whose grants anonymous clients get",
            )),
            _ => Ok(()),
        }
    }
}

impl User {
    fn check(&self, name: &str) -> Result<(), String> {
        // JMSXUserID tells another router's users by the `@`, and HTTP ends a name at the `:`.
        if !(1..=MAX_USER_NAME_BYTES).contains(&name.len())
            || name.contains(|c: char| c.is_control() || "@:".contains(c))
        {
            return Err(format!("a user's name has 1 to {MAX_USER_NAME_BYTES} bytes, and no `@` or `:`"));
        }
        if QueueName::is_reserved(name) {
            return Err("names that begin with `sys$` or `tmp$` are the router's own".into());
        }
        match (&self.password, &self.password_hash) {
            (Some(_), Some(_)) => Err("it has both a password and a `password-hash`; choose one".into()),
            (Some(password), None) if password.0.is_empty() => Err("its password is empty".into()),
            (None, Some(hash)) => check_hash(hash),
            _ => Ok(()),
        }
    }
}
