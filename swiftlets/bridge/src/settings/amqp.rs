//! The settings of the `amqp` driver.

use std::path::PathBuf;

use apus_message::Kind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::{Host, Url};

use super::foreign::required;
use super::{ForeignBridge, Secret};

/// The dialect of the other broker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Profile {
    /// The AMQP JMS mapping, as Qpid JMS speaks it.
    Standard,
    /// IBM MQ's AMQP channel.
    IbmMq,
    /// RabbitMQ 4.
    Rabbitmq,
}

#[derive(Clone, Debug, PartialEq)]
pub struct AmqpSettings {
    pub host: String,
    pub port: u16,
    pub is_encrypted: bool,
    pub ca: Option<PathBuf>,
    /// The files of the client certificate and of its key.
    pub certificate: Option<(PathBuf, PathBuf)>,
    pub credentials: Option<(String, Secret)>,
    pub client_id: Option<String>,
    pub virtual_host: Option<String>,
    pub profile: Option<Profile>,
    pub kind: Kind,
    /// The destination's name on the other broker.
    pub name: String,
}

impl AmqpSettings {
    pub(super) fn of(keys: &ForeignBridge) -> Result<Self, String> {
        let (host, port, is_encrypted) = parse_url(required("amqp", "url", keys.url.as_ref())?)?;
        let destination = required("amqp", "destination", keys.destination.as_ref())?;
        let (kind, name) = match destination.split_once(':') {
            Some(("queue", name)) if !name.trim().is_empty() => (Kind::Queue, name.into()),
            Some(("topic", name)) if !name.trim().is_empty() => (Kind::Topic, name.into()),
            _ => return Err(format!("`destination` is {destination:?}; write `queue:NAME` or `topic:NAME`")),
        };
        let certificate = match (&keys.cert, &keys.key) {
            (Some(cert), Some(key)) => Some((cert.0.clone(), key.0.clone())),
            (None, None) => None,
            _ => return Err("`cert` and `key` go together; give both".into()),
        };
        if !is_encrypted && (keys.ca.is_some() || certificate.is_some()) {
            return Err("`ca`, `cert` and `key` have no effect without TLS; use an amqps:// URL".into());
        }
        if keys.profile == Some(Profile::Rabbitmq) && !keys.selector.is_blank() {
            return Err("RabbitMQ's queues have no selectors; remove `selector`".into());
        }
        let password = || keys.password.clone().unwrap_or(Secret(String::new()));
        Ok(Self {
            host,
            port,
            is_encrypted,
            ca: keys.ca.clone().map(|path| path.0),
            certificate,
            credentials: keys.user_name.clone().map(|user| (user, password())),
            client_id: keys.client_id.clone(),
            virtual_host: keys.virtual_host.clone(),
            profile: keys.profile,
            kind,
            name,
        })
    }
}

/// The errors do not repeat the URL, which may hold a password.
fn parse_url(text: &str) -> Result<(String, u16, bool), String> {
    const FORM: &str = "write it as amqp://HOST[:PORT], or with amqps://";
    let url = Url::parse(text).map_err(|error| format!("`url` cannot be read ({error}); {FORM}"))?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err("`url` holds credentials; give them as `user-name` and `password`".into());
    }
    let is_bare = matches!(url.path(), "" | "/") && url.query().or(url.fragment()).is_none();
    let (host, is_encrypted) = match (url.host(), url.scheme()) {
        (Some(host), scheme @ ("amqp" | "amqps")) if is_bare => (host, scheme == "amqps"),
        _ => return Err(format!("`url` is not that of an AMQP broker; {FORM}")),
    };
    let host = if let Host::Ipv6(address) = host { address.to_string() } else { host.to_string() };
    Ok((host, url.port().unwrap_or(if is_encrypted { 5671 } else { 5672 }), is_encrypted))
}
