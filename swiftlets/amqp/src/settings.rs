//! The `amqp` section of the configuration.

use std::net::SocketAddr;

use apus_kernel::schema::ListenAddress;
use apus_kernel::{ClientUrl, Span};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct AmqpSettings {
    /// The port for JMS and other AMQP 1.0 clients. Without it the port stays closed.
    #[schemars(with = "Option<ListenAddress>")]
    pub listen: Option<SocketAddr>,
    /// Whether the port speaks only [TLS](security.md#tls), with the certificate of the `tls` section.
    pub tls: bool,
    /// The URL in this router's connection factories. Without it they name `listen`, or the machine's host
    /// name if that is `0.0.0.0` or `[::]`.
    pub advertise: Option<ClientUrl>,
    /// A client that is silent for this long is disconnected.
    pub idle_timeout: Span,
}

impl Default for AmqpSettings {
    fn default() -> Self {
        Self { listen: None, tls: false, advertise: None, idle_timeout: Span::seconds(60) }
    }
}

impl AmqpSettings {
    pub(crate) fn factory_url(&self, bound: SocketAddr) -> String {
        let scheme = if self.tls { "amqps" } else { "amqp" };
        match &self.advertise {
            Some(url) => url.as_str().into(),
            None if bound.ip().is_unspecified() => {
                format!(
                    "{scheme}://{}:{}",
                    rustix::system::uname().nodename().to_string_lossy(),
                    bound.port()
                )
            }
            None => format!("{scheme}://{bound}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn factories_name_an_address_that_clients_can_dial() {
        let url = |settings: &AmqpSettings, bound: &str| settings.factory_url(bound.parse().unwrap());
        let mut settings = AmqpSettings::default();
        assert_eq!(url(&settings, "[::1]:5672"), "amqp://[::1]:5672");

        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        assert_eq!(url(&settings, "0.0.0.0:5673"), format!("amqp://{host}:5673"));

        settings.advertise = "amqp://mq.example.org".to_owned().try_into().ok();
        assert_eq!(url(&settings, "0.0.0.0:5673"), "amqp://mq.example.org");
    }
}
