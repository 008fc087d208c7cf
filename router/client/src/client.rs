//! The connections to a list of routers.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use apus_proto::client::Temporary;
use tonic::metadata::MetadataValue;
use tonic::{Request, Response, Status};

use crate::connection::Connection;
use crate::outage::DEFAULT_PATIENCE;
use crate::{Consumer, ConsumerOptions, Error, MessageType, RouterUrl, Sender, Transactor};
use crate::{Security, SecurityError};

/// Something that the client deals with by itself, but that a person may want to know.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    /// A sender waits for room, for this reason.
    Blocked(String),
    /// A consumer, a resumable sender or a transactor has lost its router and tries to get it back.
    Reconnecting(Error),
    /// Messages whose acknowledgement was lost come again, and a subscription has missed what was
    /// published meanwhile.
    Reconnected,
    /// A sender or a transactor goes on, and has neither lost nor repeated a message.
    Resumed,
}

/// Clones share their connections, which are made when a call needs one.
#[derive(Clone)]
pub struct Client {
    pub(crate) url: RouterUrl,
    routers: Arc<[Connection]>,
    /// Calls go to this router until it fails.
    current: Arc<AtomicUsize>,
    pub(crate) client_id: String,
    pub(crate) managed_router: Option<String>,
    default_message_type: Option<MessageType>,
    pub(crate) reconnect_for: Duration,
    pub(crate) notify: Arc<dyn Fn(Notice) + Send + Sync>,
}

impl Client {
    /// # Panics
    /// Outside a Tokio runtime, and for an `https` URL if the system has no certificate authorities.
    pub fn new(url: RouterUrl) -> Self {
        Self::secured(url, &Security::default()).expect("the system has certificate authorities")
    }

    pub fn secured(url: RouterUrl, security: &Security) -> Result<Self, SecurityError> {
        Ok(Self {
            routers: url.0.iter().map(|uri| Connection::new(uri, security)).collect::<Result<_, _>>()?,
            url,
            current: Arc::default(),
            client_id: String::new(),
            managed_router: None,
            default_message_type: None,
            reconnect_for: DEFAULT_PATIENCE,
            notify: Arc::new(drop),
        })
    }

    /// As in JMS, it names durable subscriptions, and only one connection can use it at a time.
    pub fn with_client_id(self, client_id: impl Into<String>) -> Self {
        Self { client_id: client_id.into(), ..self }
    }

    /// Admin calls concern this router, which the one that is called reaches over its routes.
    pub fn managing(self, router: impl Into<String>) -> Self {
        Self { managed_router: Some(router.into()), ..self }
    }

    /// The type of `Body::Untyped`, in place of the listener's `default-message-type`.
    pub fn with_default_message_type(self, message_type: MessageType) -> Self {
        Self { default_message_type: Some(message_type), ..self }
    }

    /// How long resumable senders and transactors try to get a lost router back.
    pub fn with_reconnect_for(self, reconnect_for: Duration) -> Self {
        Self { reconnect_for, ..self }
    }

    pub fn on_notice(self, notify: impl Fn(Notice) + Send + Sync + 'static) -> Self {
        Self { notify: Arc::new(notify), ..self }
    }

    pub fn url(&self) -> &RouterUrl {
        &self.url
    }

    pub async fn sender(&self, address: &str) -> Result<Sender, Error> {
        Sender::open(self, address, false).await
    }

    /// A sender that reconnects, and then resends exactly what the router is missing. Its confirms wait
    /// for the disk even if the messages are not persistent.
    pub async fn resumable_sender(&self, address: &str) -> Result<Sender, Error> {
        Sender::open(self, address, true).await
    }

    pub async fn transactor(&self) -> Result<Transactor, Error> {
        Transactor::open(self).await
    }

    pub async fn consumer(&self, address: &str, options: ConsumerOptions) -> Result<Consumer, Error> {
        Consumer::open(self, address, Temporary::Unspecified, options).await
    }

    /// Consumes from a new destination, which ends with the consumer or its connection.
    pub async fn temporary_consumer(
        &self,
        kind: Temporary,
        options: ConsumerOptions,
    ) -> Result<Consumer, Error> {
        Consumer::open(self, "", kind, options).await
    }

    pub(crate) fn router(&self) -> &Connection {
        &self.routers[self.current.load(Ordering::Relaxed)]
    }

    /// Tries the routers in turn while they cannot be reached, and so have not seen the call. After any
    /// other failure of a router, it is the next call that goes to the next one.
    pub(crate) async fn failing_over<T, F: Future<Output = Result<T, Error>>>(
        &self,
        call: impl Fn(Connection) -> F,
    ) -> Result<T, Error> {
        let (first, count) = (self.current.load(Ordering::Relaxed), self.routers.len());
        let mut causes = Vec::new();
        for index in (first..count).chain(0..first) {
            let outcome = call(self.routers[index].clone()).await;
            if !matches!(outcome, Ok(_) | Err(Error::Refused { .. } | Error::NoReply { .. })) {
                // If this fails, another call has moved on already.
                let _ = self.current.compare_exchange(
                    index,
                    (index + 1) % count,
                    Ordering::Relaxed,
                    Ordering::Relaxed,
                );
            }
            match outcome {
                Err(Error::Unreachable { cause, .. }) => causes.push(cause),
                outcome => return outcome,
            }
        }
        causes.dedup();
        Err(Error::Unreachable { url: self.url.to_string(), cause: causes.join(", ") })
    }

    /// Makes a call that has one answer.
    pub(crate) async fn ask<R: Clone, T, F: Future<Output = Result<Response<T>, Status>>>(
        &self,
        request: R,
        call: impl Fn(Connection, R) -> F,
    ) -> Result<T, Error> {
        self.failing_over(|router| {
            let response = call(router.clone(), request.clone());
            async move { router.answer(response.await) }
        })
        .await
    }

    /// A call that carries messages.
    pub(crate) fn sending<T>(&self, body: T) -> Request<T> {
        let mut call = Request::new(body);
        if let Some(message_type) = self.default_message_type {
            call.metadata_mut()
                .insert("default-message-type", MetadataValue::from_static(message_type.as_str()));
        }
        call
    }
}
