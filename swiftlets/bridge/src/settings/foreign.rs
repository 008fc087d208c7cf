//! One entry of `bridges.foreign`.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use apus_kernel::Span;
use apus_kernel::services::{LOOKUP_TOPIC, Limits};
use apus_message::{Address, Kind, QueueName, schema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AmqpSettings, Condition, FilePath, JmsMode, JmsSettings, LocalKind, Profile, Reconnect, Secret};

const DEFAULT_TIMEOUT: Span = Span::seconds(60);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DriverName {
    /// [AMQP 1.0](bridges.md#the-amqp-driver), with no JVM.
    #[default]
    Amqp,
    /// [The provider's own Java client](jms-bridge.md).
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

/// A key for one driver is refused with the other. [Changing and
/// deleting](bridges.md#changing-and-deleting) says what a reload does to a bridge.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ForeignBridge {
    /// What the destination at this end is. The foreign one may be either.
    pub kind: LocalKind,
    /// The name of the destination at this end. The default is the bridge's name. It needs no entry under
    /// `queues` or `topics`, but may have one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local_name: Option<QueueName>,
    #[serde(skip)]
    pub local_end: LocalEnd,
    /// Which way messages go.
    pub mode: Mode,
    /// How the other broker is reached.
    pub driver: DriverName,
    /// The pauses between attempts, in stages.
    pub reconnect: Reconnect,
    /// The time for connecting, for an answer, and for a broker that falls silent.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = DEFAULT_TIMEOUT))]
    pub timeout: Option<Span>,
    /// Evaluated by the other broker on what is fetched; for `mode: out`, by this router. It is fixed when
    /// the bridge is made: to change it, delete the bridge, reload, and add it again.
    #[serde(skip_serializing_if = "Condition::is_blank")]
    pub selector: Condition,
    /// The account on the other broker.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user_name: Option<String>,
    /// The password of `user-name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password: Option<Secret>,
    /// The connection's client id, to which a durable subscription belongs. The default is `BRIDGE@ROUTER`;
    /// with `jms` and a topic, the factory's own goes first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_id: Option<String>,

    /// For `amqp`, which requires it: `amqp://HOST[:5672]`, or `amqps://HOST[:5671]` for TLS.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::text("URL", format!(r"\s*{}://.+", schema::any_case("amqps?"))))]
    pub url: Option<String>,
    /// For `amqp`, which requires it: `queue:NAME` or `topic:NAME` on the other broker.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::text("text", r"(?:queue|topic):\s*\S.*"))]
    pub destination: Option<String>,
    /// For `amqp`: the broker's dialect. The default is `standard`, or `rabbitmq` if the broker says that
    /// it is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<Profile>,
    /// For `amqp`: the broker's virtual host. For RabbitMQ it needs `profile: rabbitmq`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub virtual_host: Option<String>,
    /// For `amqp`: the certificates to trust, in PEM, in place of the system's. It is read for each
    /// connection, as are `cert` and `key`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca: Option<FilePath>,
    /// For `amqp`: a client certificate in PEM. It needs `key` and an `amqps` URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cert: Option<FilePath>,
    /// For `amqp`: the private key of `cert`, in PEM.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<FilePath>,

    /// For `jms`: the JVM. Without a directory it is looked for on the `PATH`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = "java"))]
    pub java: Option<FilePath>,
    /// For `jms`: the JVM's options, such as `-Xmx1g`. They are on its command line, so put no secret here.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub java_options: Vec<String>,
    /// For `jms`: the connector's jar. The default is the `apus-connector.jar` that is installed with the
    /// binary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connector: Option<FilePath>,
    /// For `jms`: the provider's jars, with its JMS API: `javax.jms` 1.1 or 2.0, or `jakarta.jms`. An entry
    /// is a jar, a directory, or `DIRECTORY/*` for all its jars.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub classpath: Vec<FilePath>,
    /// For `jms`: the class of the provider's initial context factory. The default comes from a
    /// `jndi.properties` on `classpath`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jndi_factory: Option<String>,
    /// For `jms`: the URL of the provider's JNDI directory. The default comes from a `jndi.properties` on
    /// `classpath`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jndi_url: Option<String>,
    /// For `jms`: more of the JNDI environment, such as `java.naming.security.credentials`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub jndi_properties: BTreeMap<String, Secret>,
    /// For `jms`, which requires it: the connection factory's name in JNDI.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connection_factory_name: Option<String>,
    /// For `jms`, which requires it: the queue's or topic's name in JNDI.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destination_name: Option<String>,
    /// For `jms`, which requires it: which of the JMS interfaces are used.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jms_mode: Option<JmsMode>,
    /// For `jms`: the classes that [object messages](jms-bridge.md#object-messages) may hold, as patterns
    /// of Java's serialization filters. With none, no object body is read.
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
        self.timeout.unwrap_or(DEFAULT_TIMEOUT).0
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
