//! Consuming, with credit that is topped up as the application receives, across reconnects.

use std::num::NonZeroU32;
use std::time::Duration;

use apus_proto::client::consume_request::Kind;
use apus_proto::client::{
    self as proto, CloseConsumer, ConsumeRequest, ConsumeResponse, Credit, Message, OpenConsumer, Settle,
    Subscription, Temporary, TransactSettle, consume_response,
};
use futures_util::FutureExt;
use tokio::sync::mpsc;
use tonic::{Code, Streaming};

use crate::connection::{self, Connection};
use crate::outage::{DEFAULT_PATIENCE, Outage};
use crate::{Client, Error, Notice};

#[derive(Clone, Debug)]
pub struct ConsumerOptions {
    /// How many messages the router may send ahead of the application.
    pub prefetch: NonZeroU32,
    /// The application wants no more than this many, so no more are taken from the queue.
    pub limit: Option<u64>,
    /// How long to try to get a lost router back.
    pub reconnect_for: Duration,
    /// A JMS message selector.
    pub selector: Option<String>,
    /// For a topic. One that is not shared needs `Client::with_client_id`.
    pub subscription: Option<Subscription>,
    /// For a topic: leave out what is sent under the same client id.
    pub no_local: bool,
    /// Deliver the headers as properties too, under their JMS names.
    pub headers_as_properties: bool,
}

impl Default for ConsumerOptions {
    fn default() -> Self {
        Self {
            prefetch: const { NonZeroU32::new(1000).unwrap() },
            limit: None,
            reconnect_for: DEFAULT_PATIENCE,
            selector: None,
            subscription: None,
            no_local: false,
            headers_as_properties: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Delivery {
    /// Counts the consumer's deliveries, from 1.
    pub id: u64,
    pub message: Message,
    /// 1 the first time.
    pub delivery_count: u32,
}

impl Delivery {
    pub fn is_redelivered(&self) -> bool {
        self.delivery_count > 1
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Consumed.
    Accepted,
    /// Back to its place in the queue, as it was.
    Released,
    /// Back to its place, marked as redelivered.
    Failed,
    /// To `dlq`, with this reason.
    Rejected(String),
}

struct Call {
    router: Connection,
    consumer_id: String,
    /// Of a temporary destination.
    address: String,
    /// Bounded by the deliveries that there are to settle.
    requests: mpsc::UnboundedSender<ConsumeRequest>,
    responses: Streaming<ConsumeResponse>,
    /// The deliveries of earlier calls. The router counts each call's from 1.
    earlier: u64,
    credit: u64,
}

impl Call {
    async fn open(client: &Client, open: &OpenConsumer, earlier: u64) -> Result<Self, Error> {
        client
            .failing_over(|router| async move {
                let (requests, stream) =
                    connection::requests(ConsumeRequest { kind: Some(Kind::Open(open.clone())) });
                let mut responses = router.answer(router.messaging().consume(stream).await)?;
                let Some(consume_response::Kind::Opened(opened)) = router.next(&mut responses).await?.kind
                else {
                    return Err(router.not_opened());
                };
                let (consumer_id, address) = (opened.consumer_id, opened.address);
                Ok(Self { router, consumer_id, address, requests, responses, earlier, credit: 0 })
            })
            .await
    }

    fn request(&self, kind: Kind) {
        // If the call has ended, its responses say why.
        let _ = self.requests.send(ConsumeRequest { kind: Some(kind) });
    }
}

/// Dropping it without `close` marks all that the router has sent, and that is not settled, as redelivered.
pub struct Consumer {
    client: Client,
    address: String,
    open: OpenConsumer,
    options: ConsumerOptions,
    received: u64,
    call: Result<Call, Outage>,
}

impl Consumer {
    pub(crate) async fn open(
        client: &Client,
        address: &str,
        temporary: Temporary,
        mut options: ConsumerOptions,
    ) -> Result<Self, Error> {
        let open = OpenConsumer {
            address: address.into(),
            selector: options.selector.take().unwrap_or_default(),
            client_id: client.client_id.clone(),
            subscription: options.subscription.take(),
            no_local: options.no_local,
            temporary: temporary.into(),
            headers_as_properties: options.headers_as_properties,
        };
        let call = Call::open(client, &open, 0).await?;
        let address = if temporary == Temporary::Unspecified {
            address.into()
        } else {
            // The destination ends with the call, and another would have another address.
            options.reconnect_for = Duration::ZERO;
            call.address.clone()
        };
        Ok(Self { client: client.clone(), address, open, options, received: 0, call: Ok(call) })
    }

    /// What it consumes from. For a temporary destination, that is what to give as `reply_to`.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Changes `ConsumerOptions::limit`, which counts from the first delivery. Credit that the router has
    /// already is not taken back.
    pub fn set_limit(&mut self, limit: Option<u64>) {
        self.options.limit = limit;
    }

    /// The next message. It waits for ever once the `limit` is reached. Cancel-safe.
    pub async fn receive(&mut self) -> Result<Delivery, Error> {
        loop {
            if let Some(delivery) = self.read().await {
                return Ok(delivery);
            }
            self.reconnect().await?;
        }
    }

    /// The next message, if it is here already. Errors are left to `receive` and `close`.
    pub fn try_receive(&mut self) -> Option<Delivery> {
        self.read().now_or_never().flatten()
    }

    /// Does not wait: `close` does. Deliveries from before a reconnect are ignored, as they come again.
    pub fn settle(&mut self, ids: impl IntoIterator<Item = u64>, outcome: Outcome) {
        let Ok(call) = &self.call else { return };
        let delivery_ids: Vec<_> =
            ids.into_iter().filter(|&id| id > call.earlier).map(|id| id - call.earlier).collect();
        let (outcome, reason) = match outcome {
            Outcome::Accepted => (proto::Outcome::Accepted, String::new()),
            Outcome::Released => (proto::Outcome::Released, String::new()),
            Outcome::Failed => (proto::Outcome::Failed, String::new()),
            Outcome::Rejected(reason) => (proto::Outcome::Rejected, reason),
        };
        if !delivery_ids.is_empty() {
            call.request(Kind::Settle(Settle { delivery_ids, outcome: outcome.into(), reason }));
        }
    }

    /// Returns once the settlements are on the router's disk. Messages that were sent ahead go back as
    /// they were; those that were received and not settled are marked as redelivered.
    pub async fn close(self) -> Result<(), Error> {
        let mut call = self.call.map_err(|lost| lost.cause)?;
        call.request(Kind::Close(CloseConsumer { last_seen_id: self.received - call.earlier }));
        drop(call.requests);
        call.router.end(&mut call.responses).await
    }

    /// `None` without any ids. Fails if one is from before a reconnect.
    pub(crate) fn for_transaction(
        &self,
        ids: impl IntoIterator<Item = u64>,
    ) -> Result<Option<(&Connection, TransactSettle)>, Error> {
        let mut ids = ids.into_iter().peekable();
        if ids.peek().is_none() {
            return Ok(None);
        }
        let reason = || "the consumer has lost its connection, so its messages are delivered again".into();
        let stale = || Error::Refused { code: Code::Aborted, reason: reason() };
        let call = self.call.as_ref().map_err(|_| stale())?;
        let in_call = |id: u64| id.checked_sub(call.earlier).filter(|&id| id > 0).ok_or_else(stale);
        let delivery_ids = ids.map(in_call).collect::<Result<_, _>>()?;
        Ok(Some((&call.router, TransactSettle { consumer_id: call.consumer_id.clone(), delivery_ids })))
    }

    /// `None` if the call is lost.
    async fn read(&mut self) -> Option<Delivery> {
        let call = self.call.as_mut().ok()?;
        let left = self.options.limit.map_or(u64::MAX, |limit| limit.saturating_sub(self.received));
        let wanted = left.min(self.options.prefetch.get().into());
        if call.credit < wanted && call.credit <= wanted / 2 {
            let messages = u32::try_from(wanted - call.credit).expect("no more than the prefetch");
            call.request(Kind::Credit(Credit { messages, drain: false }));
            call.credit = wanted;
        }
        let cause = loop {
            match call.router.next(&mut call.responses).await {
                Ok(ConsumeResponse { kind: Some(consume_response::Kind::Delivery(delivery)) }) => {
                    call.credit = call.credit.saturating_sub(1);
                    self.received += 1;
                    let message = delivery.message.unwrap_or_default();
                    return Some(Delivery {
                        id: self.received,
                        message,
                        delivery_count: delivery.delivery_count,
                    });
                }
                Ok(_) => {}
                Err(cause) => break cause,
            }
        };
        self.call = Err(Outage::new(cause));
        None
    }

    async fn reconnect(&mut self) -> Result<(), Error> {
        let Err(outage) = &mut self.call else { return Ok(()) };
        let again = || Call::open(&self.client, &self.open, self.received);
        self.call = Ok(outage.overcome(&self.client, self.options.reconnect_for, again).await?);
        (self.client.notify)(Notice::Reconnected);
        Ok(())
    }
}
