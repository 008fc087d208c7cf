//! Consuming, with credit that is topped up as the application receives, across reconnects.

use std::num::NonZeroU32;
use std::time::Duration;

use apus_proto::client::consume_request::Kind;
use apus_proto::client::{
    self as proto, CloseConsumer, ConsumeRequest, ConsumeResponse, Credit, Message, OpenConsumer, Settle,
    consume_response,
};
use futures_util::FutureExt;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Streaming;

use crate::{Client, Error, Notice};

const RECONNECT_PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug)]
pub struct ConsumerOptions {
    /// How many messages the router may send ahead of the application.
    pub prefetch: NonZeroU32,
    /// The application wants no more than this many, so no more are taken from the queue.
    pub limit: Option<u64>,
    /// How long to try to get a lost router back.
    pub reconnect_for: Duration,
}

impl Default for ConsumerOptions {
    fn default() -> Self {
        Self {
            prefetch: const { NonZeroU32::new(1000).unwrap() },
            limit: None,
            reconnect_for: Duration::from_secs(30),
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
    /// Bounded by the deliveries that there are to settle.
    requests: mpsc::UnboundedSender<ConsumeRequest>,
    responses: Streaming<ConsumeResponse>,
    /// The deliveries of earlier calls. The router counts each call's from 1.
    earlier: u64,
    credit: u64,
}

impl Call {
    async fn open(client: &Client, address: &str, earlier: u64) -> Result<Self, Error> {
        let (requests, stream) = mpsc::unbounded_channel();
        let open = Kind::Open(OpenConsumer { address: address.into() });
        requests.send(ConsumeRequest { kind: Some(open) }).expect("the receiver is still here");
        let responses =
            client.answer(client.messaging().consume(UnboundedReceiverStream::new(stream)).await)?;
        Ok(Self { requests, responses, earlier, credit: 0 })
    }

    fn request(&self, kind: Kind) {
        // If the call has ended, its responses say why.
        let _ = self.requests.send(ConsumeRequest { kind: Some(kind) });
    }
}

struct Lost {
    cause: Error,
    since: Instant,
    announced: bool,
}

/// Dropping it without `close` marks all that the router has sent, and that is not settled, as redelivered.
pub struct Consumer {
    client: Client,
    address: String,
    options: ConsumerOptions,
    received: u64,
    call: Result<Call, Lost>,
}

impl Consumer {
    pub(crate) async fn open(
        client: &Client,
        address: &str,
        options: ConsumerOptions,
    ) -> Result<Self, Error> {
        let call = Ok(Call::open(client, address, 0).await?);
        Ok(Self { client: client.clone(), address: address.into(), options, received: 0, call })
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
        let failed = |status| Error::in_call(&self.client.url, &status);
        while call.responses.message().await.map_err(failed)?.is_some() {}
        Ok(())
    }

    /// `None` if the call is lost.
    async fn read(&mut self) -> Option<Delivery> {
        let call = self.call.as_mut().ok()?;
        let left = self.options.limit.map_or(u64::MAX, |limit| limit.saturating_sub(self.received));
        let wanted = left.min(self.options.prefetch.get().into());
        if call.credit < wanted && call.credit <= wanted / 2 {
            let messages = u32::try_from(wanted - call.credit).expect("no more than the prefetch");
            call.request(Kind::Credit(Credit { messages }));
            call.credit = wanted;
        }
        let cause = loop {
            match call.responses.message().await {
                Ok(Some(ConsumeResponse { kind: Some(consume_response::Kind::Delivery(delivery)) })) => {
                    call.credit = call.credit.saturating_sub(1);
                    self.received += 1;
                    let message = delivery.message.unwrap_or_default();
                    return Some(Delivery {
                        id: self.received,
                        message,
                        delivery_count: delivery.delivery_count,
                    });
                }
                Ok(Some(_)) => {}
                Ok(None) => break Error::interrupted(&self.client.url, "it ended the call"),
                Err(status) => break Error::in_call(&self.client.url, &status),
            }
        };
        self.call = Err(Lost { cause, since: Instant::now(), announced: false });
        None
    }

    async fn reconnect(&mut self) -> Result<(), Error> {
        while let Err(lost) = &mut self.call {
            if lost.cause.is_refusal() || lost.since.elapsed() >= self.options.reconnect_for {
                return Err(lost.cause.clone());
            }
            if !std::mem::replace(&mut lost.announced, true) {
                (self.client.notify)(Notice::Reconnecting(lost.cause.clone()));
            }
            match Call::open(&self.client, &self.address, self.received).await {
                Ok(call) => self.call = Ok(call),
                Err(cause) => {
                    lost.cause = cause;
                    tokio::time::sleep(RECONNECT_PAUSE).await;
                }
            }
        }
        (self.client.notify)(Notice::Reconnected);
        Ok(())
    }
}
