//! The admin API's objects as entries of the configuration. Each is read by the types and passes the checks
//! that a file's does, but its text is taken as it is, and merging it reads no file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::rc::Rc;

use serde::Deserialize;
use serde_json::Value;

use super::error::Problem;
use super::keys::Keys;
use super::kinds::ObjectKind;
use super::tree::{Node, Shape, Source};
use super::{Config, checks, secured, yaml};

const MAX_NAME_BYTES: usize = 512;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectId {
    pub kind: String,
    pub name: String,
}

impl std::fmt::Display for ObjectId {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(&format!("{} `{}`", self.kind, self.name))
    }
}

/// An object that is valid by itself.
pub struct Entry {
    pub kind: &'static ObjectKind,
    /// Its name is spelled as the settings print it.
    pub id: ObjectId,
    /// With defaults filled in, and no secret.
    pub shown: Value,
    keys: Keys,
}

fn api_source(text: &str) -> Rc<Source> {
    Rc::new(Source::new("the value".into(), text, Path::new("")))
}

fn node(value: &Value, source: &Rc<Source>) -> Node {
    let shape = match value {
        Value::Null => Shape::Empty,
        Value::String(text) => Shape::Text(text.clone()),
        Value::Bool(_) | Value::Number(_) => Shape::Text(value.to_string()),
        Value::Array(elements) => Shape::List(elements.iter().map(|element| node(element, source)).collect()),
        Value::Object(keys) => {
            Shape::Map(keys.iter().map(|(key, value)| (key.clone(), node(value, source))).collect())
        }
    };
    Node { source: source.clone(), shape, written: None }
}

fn value(node: Node) -> Value {
    match node.shape {
        Shape::Empty => Value::Null,
        Shape::Text(text) => text.into(),
        Shape::List(elements) => elements.into_iter().map(value).collect(),
        Shape::Map(entries) => entries.into_iter().map(|(key, node)| (key, value(node))).collect(),
    }
}

/// A YAML value in JSON, with each scalar as the text that was written.
pub fn value_from_yaml(text: &str) -> Result<Value, String> {
    yaml::parse(&api_source(text)).map(value).map_err(|error| error.message)
}

fn explain(problem: Problem, root: &Node) -> String {
    problem.locate(root).message
}

impl Entry {
    pub fn read(kind: &str, name: &str, settings: &Value) -> Result<Self, String> {
        let kind = ObjectKind::named(kind)?;
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) || name.contains(char::is_control) {
            return Err(format!(
                "an object's name has 1 to {MAX_NAME_BYTES} bytes, and no control character"
            ));
        }
        let root = node(&kind.document(name, settings.clone())?, &api_source(""));
        let keys = Keys::deserialize(&root).map_err(|problem| explain(problem, &root))?;
        let (name, shown) =
            kind.entries(&super::reload::tree(&keys)).pop().expect("it has just been put there");
        check_reach(kind, settings, &shown)?;
        Ok(Self { kind, id: ObjectId { kind: kind.name.into(), name }, shown: hidden(shown), keys })
    }
}

/// Managing a router gives no power over the machine that it runs on.
fn check_reach(kind: &ObjectKind, given: &Value, typed: &Value) -> Result<(), String> {
    if typed["driver"] == "jms" {
        return Err(
            "the `jms` driver runs a program and loads classes, so only the configuration file can have it"
                .into(),
        );
    }
    let mut given = given.as_object().into_iter().flat_map(|keys| keys.keys());
    match given.find(|key| kind.open_keys.is_some_and(|open| !open.contains(&key.as_str()))) {
        Some(key) => Err(format!(
            "`{key}` concerns the files or programs of the router's machine, so only the configuration file can have it"
        )),
        None => Ok(()),
    }
}

/// Secrets hide themselves once they are typed. This also covers what is not, and the text in which Java
/// programs are given theirs.
pub fn hidden(settings: Value) -> Value {
    const KEYS: [&str; 5] = ["password", "password-hash", "jndi-properties", "jndi-url", "java-options"];
    let hide = |(key, value): (String, Value)| {
        let value = if KEYS.contains(&key.as_str()) { "(hidden)".into() } else { hidden(value) };
        (key, value)
    };
    match settings {
        Value::Object(keys) => keys.into_iter().map(hide).collect(),
        other => other,
    }
}

/// A file's configuration with the objects that fit it.
pub struct Merged {
    pub config: Config,
    /// The others, each with the reason.
    pub set_aside: BTreeMap<ObjectId, String>,
}

impl Config {
    /// Its entries of every kind, without their secrets.
    pub(crate) fn objects(&self) -> Vec<(ObjectId, Value)> {
        let tree = super::reload::tree(&self.keys);
        let of_kind = |kind: &'static ObjectKind| {
            let object = |(name, settings)| (ObjectId { kind: kind.name.into(), name }, hidden(settings));
            kind.entries(&tree).into_iter().map(object)
        };
        ObjectKind::ALL.iter().flat_map(of_kind).collect()
    }

    pub(crate) fn object_ids(&self) -> BTreeSet<ObjectId> {
        self.objects().into_iter().map(|(id, _)| id).collect()
    }

    pub(crate) fn merge<'a>(&self, entries: impl IntoIterator<Item = &'a Entry>) -> Merged {
        let mut merged = Merged { config: self.clone(), set_aside: BTreeMap::new() };
        let mut entries: Vec<_> = entries.into_iter().collect();
        if entries.is_empty() {
            return merged;
        }
        entries.sort_by_key(|entry| {
            (ObjectKind::ALL.iter().position(|kind| kind.name == entry.kind.name), &entry.id)
        });
        let own = self.object_ids();
        entries.retain(|entry| {
            let problem = if own.contains(&entry.id) {
                "the configuration file has one of that name"
            } else if entry.kind.confers_rights() && !self.keys.auth.is_enforced() {
                "this router has no logins; turn them on with an `auth` section in its file, and a restart"
            } else {
                return true;
            };
            merged.set_aside.insert(entry.id.clone(), problem.into());
            false
        });
        merged.admit(&entries);
        merged
    }
}

impl Merged {
    /// Halves what does not pass until the culprits stand alone.
    fn admit(&mut self, entries: &[&Entry]) {
        let (mut keys, root) = (self.config.keys.clone(), node(&Value::Null, &api_source("")));
        entries.iter().for_each(|entry| (entry.kind.adopt)(&mut keys, entry.keys.clone()));
        match (secured::read_secrets(&mut keys, &root).and_then(|()| checks::check(&keys)), entries) {
            (Ok(()), _) | (_, []) => self.config.keys = keys,
            (Err(problem), [culprit]) => {
                _ = self.set_aside.insert(culprit.id.clone(), explain(problem, &root))
            }
            (Err(_), _) => entries.chunks(entries.len().div_ceil(2)).for_each(|half| self.admit(half)),
        }
    }
}
