//! How two configurations differ, and which keys a running router can take a new value for.

use std::collections::{BTreeMap, BTreeSet};

use apus_kernel::Secret;
use serde_json::{Value, json};

use super::Config;
use super::keys::Keys;
use super::kinds::ObjectKind;
use super::objects::hidden;

/// The configuration reference is made from this list too.
pub const RELOADABLE: &[&str] = &[
    "include",
    "tls",
    "auth",
    "auto-create",
    "global",
    "queues",
    "topics",
    "jndi",
    "bridges",
    "trace",
    "routing.connectors",
    "routing.links",
    "routing.outbox",
    "routing.parking",
    "routing.static-routes",
];

pub fn tree(keys: &Keys) -> Value {
    serde_json::to_value(keys).expect("settings are maps, lists and text")
}

/// A key whose value changes. One that is added or removed stands for all below it.
pub struct Difference {
    pub path: Vec<String>,
    pub old: Option<Value>,
    pub new: Option<Value>,
}

impl Difference {
    /// For what changes though it reads the same.
    fn unseen(path: &[&str], shown: Value) -> Self {
        Self {
            path: path.iter().map(|&key| key.into()).collect(),
            old: Some(shown.clone()),
            new: Some(shown),
        }
    }

    /// Outside `RELOADABLE`, so a new key needs a restart until it is listed.
    fn is_fixed(&self) -> bool {
        !(1..=self.path.len()).any(|length| RELOADABLE.contains(&self.path[..length].join(".").as_str()))
    }
}

impl Config {
    /// The keys in which `next` differs and that only a restart can change.
    pub fn needs_restart_for(&self, next: &Config) -> Vec<String> {
        // Open connections and links would go on as they were let in.
        let logins = (self.keys.auth.is_enforced() != next.keys.auth.is_enforced()).then(|| "auth".into());
        let fixed = self.differences(next).into_iter().filter(Difference::is_fixed);
        logins.into_iter().chain(fixed.map(|difference| difference.path.join("."))).collect()
    }

    /// No secret is in them.
    pub(crate) fn differences(&self, next: &Config) -> Vec<Difference> {
        let (old, new, mut found) = (tree(&self.keys), tree(&next.keys), Vec::new());
        compare(&mut Vec::new(), Some(&old), Some(&new), &mut found);
        let files =
            self.tls.differences(&next.tls).into_iter().filter(|key| old["tls"][key] == new["tls"][key]);
        found.extend(files.map(|key| Difference::unseen(&["tls", key], new["tls"][key].clone())));
        found.extend(changed_secrets(&self.keys, &next.keys));
        found.sort_by(|left, right| left.path.cmp(&right.path));
        found
    }
}

fn compare(path: &mut Vec<String>, old: Option<&Value>, new: Option<&Value>, found: &mut Vec<Difference>) {
    match (old, new) {
        _ if old == new => {}
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                path.push(key.clone());
                compare(path, old.get(key), new.get(key), found);
                path.pop();
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) if path.len() == 2 && is_list_of_objects(path) => {
            let only = |one: &[Value], other: &[Value]| {
                Vec::from_iter(one.iter().filter(|it| !other.contains(it)).cloned())
            };
            let (removed, added) = (only(old, new).into_iter(), only(new, old).into_iter());
            found.extend(removed.map(|old| Difference { path: path.clone(), old: Some(old), new: None }));
            found.extend(added.map(|new| Difference { path: path.clone(), old: None, new: Some(new) }));
        }
        _ => {
            let key = path.last().expect("the roots are maps");
            let shown = |value: Option<&Value>| value.map(|value| hidden(json!({ key: value }))[key].take());
            found.push(Difference { path: path.clone(), old: shown(old), new: shown(new) });
        }
    }
}

fn is_list_of_objects(path: &[String]) -> bool {
    ObjectKind::ALL.iter().any(|kind| kind.path == path)
}

/// The trees cannot tell one secret from another.
fn changed_secrets(old: &Keys, new: &Keys) -> Vec<Difference> {
    let mut found = Vec::new();
    let mut note = |path: [&str; 4], changed: bool| {
        found.extend(changed.then(|| Difference::unseen(&path, "(hidden)".into())));
    };
    let differ = |old: &Option<Secret>, new: &Option<Secret>| old.is_some() && new.is_some() && old != new;
    for (name, old, new) in in_both(&old.auth.users, &new.auth.users) {
        note(["auth", "users", name, "password"], differ(&old.password, &new.password));
        note(["auth", "users", name, "password-hash"], differ(&old.password_hash, &new.password_hash));
    }
    for (name, old, new) in in_both(&old.auth.routers, &new.auth.routers) {
        note(["auth", "routers", name.as_str(), "secret"], differ(&old.secret, &new.secret));
    }
    for (name, old, new) in in_both(&old.bridges.foreign, &new.bridges.foreign) {
        note(["bridges", "foreign", name.as_str(), "password"], differ(&old.password, &new.password));
        let changed = in_both(&old.jndi_properties, &new.jndi_properties).any(|(_, old, new)| old != new);
        note(["bridges", "foreign", name.as_str(), "jndi-properties"], changed);
    }
    for (name, old, new) in in_both(&old.jndi.replications, &new.jndi.replications) {
        note(["jndi", "replications", name, "password"], differ(&old.password, &new.password));
    }
    found
}

fn in_both<'a, K: Ord, V>(
    old: &'a BTreeMap<K, V>,
    new: &'a BTreeMap<K, V>,
) -> impl Iterator<Item = (&'a K, &'a V, &'a V)> {
    old.iter().filter_map(|(name, old)| Some((name, old, new.get(name)?)))
}
