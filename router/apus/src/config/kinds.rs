//! The kinds of entry that the admin API can add to a configuration, and where each has its place.

use serde_json::{Value, json};

use super::keys::Keys;

pub struct ObjectKind {
    pub name: &'static str,
    /// The keys that lead to its entries.
    pub path: &'static [&'static str],
    /// Moves the entries of this kind over.
    pub(super) adopt: fn(&mut Keys, Keys),
    /// For a kind of which some keys name files or programs: the others. A new key is closed until it is listed.
    pub(super) open_keys: Option<&'static [&'static str]>,
}

impl ObjectKind {
    /// In the order of merging, in which none needs one of a later kind.
    pub const ALL: &[Self] =
        &[
            Self::new("queue", &["queues"], |keys, more| keys.queues.0.extend(more.queues.0)),
            Self::new("topic", &["topics"], |keys, more| keys.topics.0.extend(more.topics.0)),
            Self::new("route", &["routing", "connectors"], |keys, more| {
                keys.routing.connectors.extend(more.routing.connectors)
            }),
            Self::new("static-route", &["routing", "static-routes"], |keys, more| {
                keys.routing.static_routes.extend(more.routing.static_routes)
            }),
            Self::new("bridge", &["bridges", "local"], |keys, more| {
                keys.bridges.local.extend(more.bridges.local)
            }),
            Self::new("foreign-bridge", &["bridges", "foreign"], |keys, more| {
                keys.bridges.foreign.extend(more.bridges.foreign)
            })
            .only(&[
                "kind",
                "local-name",
                "mode",
                "driver",
                "reconnect",
                "timeout",
                "selector",
                "user-name",
                "password",
                "client-id",
                "url",
                "destination",
                "profile",
                "virtual-host",
            ]),
            Self::new("alias", &["jndi", "aliases"], |keys, more| {
                keys.jndi.aliases.extend(more.jndi.aliases)
            }),
            Self::new("remote-queue", &["jndi", "remote-queues"], |keys, more| {
                keys.jndi.remote_queues.extend(more.jndi.remote_queues)
            }),
            Self::new("connection-factory", &["jndi", "connection-factories"], |keys, more| {
                keys.jndi.connection_factories.extend(more.jndi.connection_factories)
            }),
            Self::new("replication", &["jndi", "replications"], |keys, more| {
                keys.jndi.replications.extend(more.jndi.replications)
            })
            .only(&[
                "enabled",
                "url",
                "bind-dn",
                "password",
                "destination-context",
                "name-prefix",
                "keepalive-interval",
                "keepalive-lookup-name",
                "start-tls",
                "timeout",
                "omit-java-factory",
            ]),
            Self::new("group", &["auth", "groups"], |keys, more| keys.auth.groups.extend(more.auth.groups)),
            Self::new("user", &["auth", "users"], |keys, more| keys.auth.users.extend(more.auth.users))
                .only(&["password", "password-hash", "groups", "limits"]),
        ];

    const fn new(name: &'static str, path: &'static [&'static str], adopt: fn(&mut Keys, Keys)) -> Self {
        Self { name, path, adopt, open_keys: None }
    }

    const fn only(self, open_keys: &'static [&'static str]) -> Self {
        Self { open_keys: Some(open_keys), ..self }
    }

    pub fn named(name: &str) -> Result<&'static Self, String> {
        Self::ALL.iter().find(|kind| kind.name == name).ok_or_else(|| {
            let kinds: Vec<_> = Self::ALL.iter().map(|kind| kind.name).collect();
            format!(
                "{:?} is no kind of object in this version; use one of {}",
                format!("{name:.64}"),
                kinds.join(", ")
            )
        })
    }

    /// Whether it says who may do what.
    pub fn confers_rights(&self) -> bool {
        self.path[0] == "auth"
    }

    /// A whole configuration that has only this entry.
    pub(super) fn document(&self, name: &str, mut settings: Value) -> Result<Value, String> {
        let entries = match (self.name, &mut settings) {
            ("bridge", Value::Object(keys)) if !keys.contains_key("source") => {
                keys.insert("source".into(), name.into());
                json!([settings])
            }
            ("bridge", _) => {
                return Err("a bridge's name is its `source`, and its settings are its `targets`".into());
            }
            ("remote-queue", Value::Object(keys)) if keys.is_empty() => json!([name]),
            ("remote-queue", _) => {
                return Err("a remote queue has a name, `QUEUE@ROUTER`, and no settings".into());
            }
            _ => json!({ name: settings }),
        };
        let mut document = self.path.iter().rfold(entries, |inner, key| json!({ *key: inner }));
        document["router"] = "any".into();
        Ok(document)
    }

    /// Its entries in a configuration's tree, by name.
    pub(super) fn entries(&self, tree: &Value) -> Vec<(String, Value)> {
        let listed = |element: &Value| match element.clone() {
            Value::String(name) => Some((name, json!({}))),
            Value::Object(mut keys) => Some((keys.remove("source")?.as_str()?.into(), keys.into())),
            _ => None,
        };
        match self.path.iter().fold(tree, |tree, key| &tree[key]) {
            Value::Object(entries) => entries.clone().into_iter().collect(),
            Value::Array(elements) => elements.iter().filter_map(listed).collect(),
            _ => Vec::new(),
        }
    }
}
