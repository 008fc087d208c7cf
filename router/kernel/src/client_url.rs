//! A URL that the router hands to JMS clients.

use std::net::IpAddr;

use apus_message::schema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// `amqp://HOST[:PORT]`, or with `amqps`, `amqpws` or `amqpwss`. Whoever asks gets it, so it holds no
/// credentials, and its host is one that clients can dial.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(transform = schema::text("client URL", r"amqp(?:ws)?s?://[^@,()\s]+"))]
pub struct ClientUrl(String);

impl ClientUrl {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for ClientUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        const FORM: &str = "a client URL is `amqp://HOST:PORT` or `amqps://HOST:PORT`";
        if text.contains('@') || text.to_ascii_lowercase().contains("password") {
            return Err("this URL is handed to whoever asks, so it may hold no credentials");
        }
        let uri: http::Uri = text.parse().map_err(|_| FORM)?;
        let host = uri.host().filter(|host| {
            !host.is_empty() && matches!(uri.scheme_str(), Some("amqp" | "amqps" | "amqpws" | "amqpwss"))
        });
        if text.contains([',', '(', ')']) {
            return Err("write one URL here; a connection factory's `failover` takes a list");
        }
        match host.ok_or(FORM)?.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) if address.is_unspecified() => Err("clients cannot dial this address; name the host"),
            _ => Ok(Self(text)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_clients_can_dial_and_may_see_is_advertised() {
        for url in ["amqp://mq.example.org", "amqps://[::1]:5671?transport.verifyHost=false"] {
            assert_eq!(ClientUrl::try_from(url.to_owned()).unwrap().as_str(), url);
        }
        for url in [
            "amqp://0.0.0.0:5672",
            "amqp://[::]",
            "mq:5672",
            "http://mq",
            "amqp://u:p@mq",
            "amqp://mq?jms.password=p",
            "amqp://a,b",
        ] {
            assert!(ClientUrl::try_from(url.to_owned()).is_err(), "{url}");
        }
    }
}
