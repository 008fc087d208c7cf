//! Configured connection factories, and the Qpid JMS URI that each becomes.

use std::collections::BTreeMap;

use apus_kernel::ClientUrl;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

/// Every router with an AMQP listener has these. The first is what configured ones build on.
pub(crate) const STANDARD_FACTORIES: [&str; 3] =
    ["ConnectionFactory", "QueueConnectionFactory", "TopicConnectionFactory"];
const MAX_URI_BYTES: usize = 2000;

/// These become [one Qpid JMS URI](jndi.md#connection-factories) of up to 2,000 bytes.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(remote = "Self", default, deny_unknown_fields, rename_all = "kebab-case")]
#[schemars(rename = "FactorySettings")]
pub struct FactorySettings {
    /// The client id of the connections that it makes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_id: Option<String>,
    /// Where clients connect. The default is `amqp.advertise`, else the AMQP listener.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<ClientUrl>,
    /// What clients try after `url`. With an empty list they reconnect to that one; without the key they do
    /// not reconnect.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failover: Option<Vec<ClientUrl>>,
    /// Qpid JMS's own options, such as `jms.prefetchPolicy.all`. Passwords are refused, and `failover.*`
    /// needs `failover`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub options: BTreeMap<String, String>,
}

impl FactorySettings {
    /// `None` if it has no URL and the router no AMQP listener.
    pub(crate) fn uri(&self, listener: Option<&str>) -> Option<String> {
        let mut uri = self.url.as_ref().map(ClientUrl::as_str).or(listener)?.to_owned();
        if let Some(others) = &self.failover {
            let all: Vec<&str> =
                [uri.as_str()].into_iter().chain(others.iter().map(ClientUrl::as_str)).collect();
            uri = format!("failover:({})", all.join(","));
        }
        let client_id = self.client_id.iter().map(|client_id| ("jms.clientID", client_id));
        for (key, value) in client_id.chain(self.options.iter().map(|(key, value)| (key.as_str(), value))) {
            let is_for_each_host =
                uri.starts_with("failover:") && !key.starts_with("jms.") && !key.starts_with("failover.");
            let separator =
                if uri.rsplit(')').next().is_some_and(|outer| outer.contains('?')) { '&' } else { '?' };
            let nested = if is_for_each_host { "failover.nested." } else { "" };
            uri = format!("{uri}{separator}{nested}{key}={}", utf8_percent_encode(value, NON_ALPHANUMERIC));
        }
        Some(uri)
    }

    fn check(&self) -> Result<(), String> {
        for key in self.options.keys() {
            if !key.contains('.')
                || !key.chars().all(|character| character.is_ascii_alphanumeric() || character == '.')
            {
                return Err(format!(
                    "{key:?} is no option of Qpid JMS; those look like `jms.prefetchPolicy.all`"
                ));
            }
            if key.to_ascii_lowercase().contains("password") {
                return Err(format!(
                    "`{key}` would be handed to whoever looks the factory up; set it in the application"
                ));
            }
            if key.starts_with("failover.") && self.failover.is_none() {
                return Err(format!("`{key}` needs a `failover` list, which may be empty"));
            }
        }
        match self.uri(Some("")).unwrap_or_default().len() {
            ..=MAX_URI_BYTES => Ok(()),
            _ => Err(format!("the factory's URI would be longer than {MAX_URI_BYTES} bytes")),
        }
    }
}

impl<'de> Deserialize<'de> for FactorySettings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let settings = FactorySettings::deserialize(deserializer)?;
        settings.check().map(|()| settings).map_err(serde::de::Error::custom)
    }
}

impl Serialize for FactorySettings {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        FactorySettings::serialize(self, serializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_options(options: &[(&str, &str)]) -> FactorySettings {
        FactorySettings {
            options: options.iter().map(|&(key, value)| (key.into(), value.into())).collect(),
            ..FactorySettings::default()
        }
    }

    #[test]
    fn options_are_escaped_and_under_failover_reach_each_host() {
        let mut factory = with_options(&[("amqp.idleTimeout", "9"), ("jms.prefetchPolicy.all", "1")]);
        factory.client_id = Some("a&b c".into());
        assert_eq!(factory.uri(None), None);
        assert_eq!(
            factory.uri(Some("amqp://a")).unwrap(),
            "amqp://a?jms.clientID=a%26b%20c&amqp.idleTimeout=9&jms.prefetchPolicy.all=1"
        );

        factory.failover = Some(vec!["amqp://b:1?amqp.vhost=x".to_owned().try_into().unwrap()]);
        assert_eq!(
            factory.uri(Some("amqp://a")).unwrap(),
            "failover:(amqp://a,amqp://b:1?amqp.vhost=x)?jms.clientID=a%26b%20c&failover.nested.amqp.idleTimeout=9&jms.prefetchPolicy.all=1"
        );
    }

    #[test]
    fn passwords_and_options_that_cannot_work_are_refused() {
        for key in
            ["jms.password", "transport.keyStorePassword", "prefetch", "jms.a&jms.b", "failover.randomize"]
        {
            assert!(with_options(&[(key, "x")]).check().unwrap_err().contains(key));
        }
    }
}
