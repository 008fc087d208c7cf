//! The `auth` section.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use apus_kernel::services::{Identity, Resource, Right};
use apus_kernel::{Glob, Secret};
use apus_message::{QueueName, RouterName};
use serde::{Deserialize, Serialize};

use crate::grant::Grant;
use crate::password::check_hash;

const MAX_USER_NAME_BYTES: usize = 128;
/// Whoever is dialled gets a proof of it, and can then try guesses at leisure.
const MIN_SECRET_CHARS: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct AuthSettings {
    /// Listeners may bind addresses other than loopback, though clients need not log in.
    pub allow_anonymous: bool,
    /// The user that a client without credentials is taken for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub anonymous_user: Option<String>,
    pub users: BTreeMap<String, User>,
    pub groups: BTreeMap<String, Group>,
    /// Other routers, by name or pattern. The exact name wins, and then the longest pattern.
    pub routers: BTreeMap<Glob, Peer>,
    /// For each user whose own entry does not say.
    pub limits: Limits,
}

/// Without a password, a user logs in by certificate only.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct User {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password: Option<Secret>,
    #[serde(skip_serializing)]
    pub password_file: Option<PathBuf>,
    /// What `apus passwd` prints.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password_hash: Option<Secret>,
    pub groups: Vec<String>,
    pub limits: Limits,
}

/// Without a secret, a neighbour proves its name by certificate only.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Peer {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<Secret>,
    #[serde(skip_serializing)]
    pub secret_file: Option<PathBuf>,
    pub groups: Vec<String>,
    /// The routers besides itself for which it may announce routes and pass packets on.
    pub speaks_for: Vec<Glob>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Group {
    send: Vec<Grant>,
    receive: Vec<Grant>,
    browse: Vec<Grant>,
    durable: Vec<Grant>,
    create: Vec<Grant>,
    lookup: Vec<Grant>,
    monitor: Vec<Grant>,
    administer: Vec<Grant>,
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

/// How many one user may have at a time, over all protocols.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Limits {
    #[serde(skip_serializing_if = "Option::is_none")]
    connections: Option<NonZeroU32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sessions: Option<NonZeroU32>,
    /// Producers and consumers.
    #[serde(skip_serializing_if = "Option::is_none")]
    links: Option<NonZeroU32>,
    #[serde(skip_serializing_if = "Option::is_none")]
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
            Resource::Connection => ("connections", 20_000, |limits| limits.connections),
            Resource::Session => ("sessions", 50_000, |limits| limits.sessions),
            Resource::Link => ("links", 50_000, |limits| limits.links),
            Resource::Temporary => ("temporary-destinations", 20_000, |limits| limits.temporary_destinations),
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
