//! One entry of `bridges.foreign`.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use apus_kernel::Span;
use apus_kernel::services::{LOOKUP_TOPIC, Limits};
use apus_message::{Address, Kind, QueueName};
use serde::{Deserialize, Serialize};

use super::{AmqpSettings, Condition, FilePath, JmsMode, JmsSettings, LocalKind, Profile, Reconnect, Secret};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// The local name stands for the foreign destination, in both directions.
    #[default]
    StandIn,
    /// Everything at the foreign destination is brought to an ordinary one.
    In,
    /// Everything at an ordinary destination is taken to the foreign one.
    Out,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum DriverName {
    #[default]
    Amqp,
    Jms,
}

impl Mode {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::StandIn => "stand-in",
            Self::In => "in",
            Self::Out => "out",
        }
    }
}

impl DriverName {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Amqp => "amqp",
            Self::Jms => "jms",
        }
    }
}

/// What a stand-in takes over from its entries under `queues`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LocalEnd {
    /// They hold for its outbox too.
    pub limits: Limits,
    /// Only its first consumer is served.
    pub has_standby: bool,
}

/// The keys of one driver, checked and parsed.
#[derive(Clone, Debug, PartialEq)]
pub enum DriverSettings {
    Amqp(AmqpSettings),
    Jms(JmsSettings),
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ForeignBridge {
    /// What the destination at this end is.
    pub kind: LocalKind,
    /// Its name, if that is not the bridge's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local_name: Option<QueueName>,
    #[serde(skip)]
    pub local_end: LocalEnd,
    pub mode: Mode,
    pub driver: DriverName,
    pub reconnect: Reconnect,
    /// For connecting, and for a broker that falls silent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Span>,
    /// Evaluated by the other broker, or for `mode: out` by this one.
    #[serde(skip_serializing_if = "Condition::is_blank")]
    pub selector: Condition,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password: Option<Secret>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_id: Option<String>,

    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// `queue:NAME` or `topic:NAME` on the other broker.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destination: Option<String>,
    /// Without one, it is told from what the broker says of itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<Profile>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub virtual_host: Option<String>,
    /// The certificates to trust, in PEM, instead of the system's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca: Option<FilePath>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cert: Option<FilePath>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<FilePath>,

    /// The program that runs the helper.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub java: Option<FilePath>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub java_options: Vec<String>,
    /// The helper's jar, if it is not beside the binary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connector: Option<FilePath>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub classpath: Vec<FilePath>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jndi_factory: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jndi_url: Option<String>,
    /// More of the JNDI environment, which may hold credentials.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub jndi_properties: BTreeMap<String, Secret>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connection_factory_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destination_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jms_mode: Option<JmsMode>,
    /// The classes that the helper may deserialize.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allowed_classes: Vec<String>,
}

impl ForeignBridge {
    pub fn local_address(&self, bridge: &QueueName) -> Address {
        let name = self.local_name.as_ref().unwrap_or(bridge).to_string();
        Address { kind: Some(self.kind.into()), name, router: None }
    }

    /// Names the foreign destination, without the parts of a URL that may hold a secret.
    pub fn foreign_end(&self) -> String {
        let name = self.destination.as_deref().or(self.destination_name.as_deref()).unwrap_or_default();
        let Some(url) = self.url.as_ref().or(self.jndi_url.as_ref()) else { return name.into() };
        let (scheme, rest) = url.split_at(url.find("//").map_or(0, |slashes| slashes + 2));
        let place = rest.split(['?', ';']).next().filter(|_| !url.contains('@')).unwrap_or("...");
        let host = self.virtual_host.as_ref().map(|host| format!(" ({host})")).unwrap_or_default();
        format!("{name} at {scheme}{}{host}", place.trim_end_matches('/'))
    }

    /// The `jms` driver finds it out by its lookup.
    pub fn foreign_kind(&self) -> Option<Kind> {
        AmqpSettings::of(self).ok().map(|amqp| amqp.kind)
    }

    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(Span::seconds(60)).0
    }

    pub fn driver_settings(&self) -> Result<DriverSettings, String> {
        match self.driver {
            DriverName::Amqp => AmqpSettings::of(self).map(DriverSettings::Amqp),
            DriverName::Jms => JmsSettings::of(self).map(DriverSettings::Jms),
        }
    }

    /// Makes relative paths start at `base`. A `java` without a directory is looked for on the `PATH`.
    pub fn anchor_paths(&mut self, base: &Path) {
        let java = self.java.as_mut().filter(|java| java.0.components().count() > 1);
        let files = [self.ca.as_mut(), self.cert.as_mut(), self.key.as_mut(), self.connector.as_mut(), java];
        for path in files.into_iter().flatten().chain(&mut self.classpath) {
            path.0 = base.join(&path.0);
        }
    }

    pub(super) fn check(&self, name: &QueueName) -> Result<(), String> {
        let local = self.local_address(name);
        check_not_reserved(&local.name)?;
        if local.name == QueueName::DEAD_LETTER && self.mode != Mode::Out {
            return Err("`dlq` holds this router's dead letters; give the bridge another name".into());
        }
        if self.password.is_some() && self.user_name.is_none() {
            return Err("`password` needs a `user-name`".into());
        }
        self.check_keys_fit_driver()?;
        self.driver_settings().map(drop)
    }

    fn check_keys_fit_driver(&self) -> Result<(), String> {
        let (other, keys) = match self.driver {
            DriverName::Amqp => ("jms", JMS_KEYS.as_slice()),
            DriverName::Jms => ("amqp", AMQP_KEYS.as_slice()),
        };
        let given = serde_json::to_value(self).expect("settings are maps, lists and text");
        match keys.iter().find(|key| given.get(key).is_some()) {
            Some(key) => Err(format!("`{key}` belongs to `driver: {other}`; set that, or remove the key")),
            None => Ok(()),
        }
    }
}

const AMQP_KEYS: [&str; 7] = ["url", "destination", "profile", "virtual-host", "ca", "cert", "key"];
const JMS_KEYS: [&str; 11] = [
    "java",
    "java-options",
    "connector",
    "classpath",
    "jndi-factory",
    "jndi-url",
    "jndi-properties",
    "connection-factory-name",
    "destination-name",
    "jms-mode",
    "allowed-classes",
];

pub(super) fn required<T>(driver: &str, key: &str, value: Option<T>) -> Result<T, String> {
    value.ok_or_else(|| format!("`{key}` is missing, and the `{driver}` driver needs it"))
}

pub(super) fn check_not_reserved(name: &str) -> Result<(), String> {
    if QueueName::is_reserved(name) || name == LOOKUP_TOPIC {
        return Err(format!("`{name}` is the router's own, and cannot be bridged"));
    }
    Ok(())
}
