//! The `amqp` driver: the router's own AMQP 1.0 engine in its client role.

mod client;
mod dialect;
mod links;
mod management;
mod producer;
mod receiver;
mod wire;

use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use apus_amqp::{Credentials, Error, Event, Limits, Open, condition};
use apus_kernel::{TlsMaterial, TlsSettings};
use async_trait::async_trait;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use self::client::Client;
use self::dialect::Dialect;
use self::wire::{Stream, Wire};
use crate::driver::{Connection, Driver, Failure, Identity};
use crate::{AmqpSettings, Profile};

/// The descriptor of a message's header.
const HEADER: u64 = 0x70;
/// A broker sets this property in its open if a close with the reason follows.
const REFUSED: &str = "amqp:connection-establishment-failed";

pub struct AmqpDriver {
    settings: AmqpSettings,
    identity: Identity,
    timeout: Duration,
}

fn failure(error: Option<Error>, otherwise: &str) -> Failure {
    let is_denied = error.as_ref().is_some_and(|error| error.condition == condition::UNAUTHORIZED_ACCESS);
    Failure { cause: error.map_or_else(|| otherwise.into(), |error| error.to_string()), is_denied }
}

impl AmqpDriver {
    pub fn new(settings: AmqpSettings, identity: Identity, timeout: Duration) -> Self {
        Self { settings, identity, timeout }
    }

    async fn dial(&self) -> Result<Box<dyn Stream>, String> {
        let address = (self.settings.host.as_str(), self.settings.port);
        let socket = TcpStream::connect(address).await.map_err(|error| error.to_string())?;
        socket.set_nodelay(true).map_err(|error| error.to_string())?;
        Ok(match self.settings.is_encrypted {
            true => Box::new(self.secure(socket).await?),
            false => Box::new(socket),
        })
    }

    /// The files are read for each connection, so a renewed one needs no reload.
    async fn secure(&self, socket: TcpStream) -> Result<TlsStream<TcpStream>, String> {
        let (cert, key) = self.settings.certificate.clone().unzip();
        let files = TlsSettings { ca: self.settings.ca.clone(), cert, key, ..TlsSettings::default() };
        let load =
            move || TlsMaterial::load(&files).map_err(|(key, cause)| format!("`{key}`: {cause}"))?.client();
        let config = tokio::task::spawn_blocking(load).await.map_err(|error| error.to_string())??;
        let name =
            self.settings.host.clone().try_into().map_err(|error| format!("the host in `url`: {error}"))?;
        TlsConnector::from(Arc::new(config)).connect(name, socket).await.map_err(|error| {
            format!("TLS failed: {error}; check `ca`, and that the certificate names the host in `url`")
        })
    }

    fn engine(&self) -> apus_amqp::Connection {
        let AmqpSettings { host, credentials, certificate, client_id, virtual_host, profile, .. } =
            &self.settings;
        let credentials = match credentials.clone() {
            Some((user, password)) => Credentials::Plain { user, password: password.0 },
            None => Credentials::Anonymous,
        };
        let prefix = if *profile == Some(Profile::Rabbitmq) { "vhost:" } else { "" };
        let open = Open {
            container_id: client_id.clone().unwrap_or_else(|| self.identity.subscription.clone()),
            hostname: Some(
                virtual_host.as_ref().map_or_else(|| host.clone(), |name| format!("{prefix}{name}")),
            ),
            properties: vec![("product".into(), "Apus".into())],
            ..Open::default()
        };
        let max_message_bytes = self.identity.max_message_size.0;
        let limits = Limits {
            max_message_bytes,
            max_unfinished_bytes: Limits::default().max_unfinished_bytes.max(max_message_bytes),
            // The bridge's own limit on connecting comes first, and says more.
            handshake_timeout: 2 * self.timeout,
            idle_timeout: self.timeout,
            ..Limits::default()
        };
        let now = tokio::time::Instant::now().into_std();
        let mut engine = apus_amqp::Connection::client(limits, Some(credentials), open, now);
        if certificate.is_some() {
            engine.prefer_external();
        }
        engine
    }

    async fn log_in(&self) -> Result<Client, Failure> {
        let mut wire = Wire::new(self.dial().await.map_err(Failure::new)?, self.engine());
        let mut opened = None;
        while opened.is_none() {
            let mut on_event = |_: &mut apus_amqp::Connection, event: Event<'_>| match event {
                Event::Open(open) if open.properties.iter().all(|(key, _)| key != REFUSED) => {
                    opened = Some(open)
                }
                _ => {}
            };
            poll_fn(|cx| wire.poll_exchange(cx, &mut on_event)).await?;
        }
        let dialect = Dialect::new(&self.settings, &self.identity, &opened.unwrap_or_default());
        if dialect.profile == Profile::Rabbitmq
            && self.settings.virtual_host.is_some()
            && self.settings.profile.is_none()
        {
            return Err(Failure::new("it is RabbitMQ, whose `virtual-host` needs `profile: rabbitmq`"));
        }
        Ok(Client::new(wire, dialect))
    }
}

#[async_trait]
impl Driver for AmqpDriver {
    async fn connect(&self) -> Result<Box<dyn Connection>, Failure> {
        let AmqpSettings { host, port, .. } = &self.settings;
        match self.log_in().await {
            Ok(client) => Ok(Box::new(client)),
            Err(failure) => {
                let advice = if failure.is_denied { "; check `user-name` and `password`" } else { "" };
                Err(Failure {
                    cause: format!("cannot connect to {host}:{port}: {failure}{advice}"),
                    ..failure
                })
            }
        }
    }
}
