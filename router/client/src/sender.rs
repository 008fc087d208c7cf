//! Sending, with a window of messages that are not confirmed yet.

use std::collections::VecDeque;

use apus_proto::client::{Message, OpenSender, SendRequest, SendResponse, send_request, send_response};
use prost::Message as _;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Streaming;

use crate::{Client, Error, Notice};

const WINDOW_MESSAGES: usize = 4096;
const WINDOW_BYTES: usize = 8 << 20;

/// The end of a sender. Messages are confirmed in order, so the counts say which is which.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause} ({confirmed} confirmed, {in_doubt} in doubt)")]
pub struct SendError {
    pub cause: Error,
    /// The router has this many of the first messages.
    pub confirmed: u64,
    /// It may have this many of the next. It has none of the rest.
    pub in_doubt: u64,
}

/// Dropping it without `finish` leaves the unconfirmed messages in doubt.
pub struct Sender {
    client: Client,
    /// The window bounds it. `None` once the last message is sent.
    requests: Option<mpsc::UnboundedSender<SendRequest>>,
    responses: Streaming<SendResponse>,
    max_message_bytes: u64,
    confirmed: u64,
    unconfirmed_sizes: VecDeque<usize>,
    unconfirmed_bytes: usize,
    failure: Option<SendError>,
}

impl Sender {
    pub(crate) async fn open(client: &Client, address: &str) -> Result<Self, Error> {
        let (requests, stream) = mpsc::unbounded_channel();
        let open = send_request::Kind::Open(OpenSender { address: address.into() });
        requests.send(SendRequest { kind: Some(open) }).expect("the receiver is still here");
        let mut responses =
            client.answer(client.messaging().send(UnboundedReceiverStream::new(stream)).await)?;
        let first = responses.message().await.map_err(|status| Error::in_call(&client.url, &status))?;
        let Some(send_response::Kind::Opened(opened)) = first.and_then(|response| response.kind) else {
            return Err(Error::interrupted(&client.url, "it did not open the sender"));
        };
        Ok(Self {
            client: client.clone(),
            requests: Some(requests),
            responses,
            max_message_bytes: opened.max_message_bytes,
            confirmed: 0,
            unconfirmed_sizes: VecDeque::new(),
            unconfirmed_bytes: 0,
            failure: None,
        })
    }

    /// The router's `max-message-size`.
    pub fn max_message_bytes(&self) -> u64 {
        self.max_message_bytes
    }

    pub fn confirmed(&self) -> u64 {
        self.confirmed
    }

    pub fn unconfirmed(&self) -> u64 {
        self.unconfirmed_sizes.len() as u64
    }

    /// Waits for room in the window, not for the confirm. If it is cancelled, the message is not sent.
    pub async fn send(&mut self, message: Message) -> Result<(), SendError> {
        while self.failure.is_some()
            || self.unconfirmed_sizes.len() >= WINDOW_MESSAGES
            || self.unconfirmed_bytes >= WINDOW_BYTES
        {
            self.read_response().await?;
        }
        let size = message.encoded_len();
        let request = SendRequest { kind: Some(send_request::Kind::Message(message)) };
        if self.requests.as_ref().is_none_or(|requests| requests.send(request).is_err()) {
            return Err(self.failure().await);
        }
        self.unconfirmed_sizes.push_back(size);
        self.unconfirmed_bytes += size;
        Ok(())
    }

    /// Waits until every message so far is confirmed. Cancel-safe.
    pub async fn flush(&mut self) -> Result<(), SendError> {
        while !self.unconfirmed_sizes.is_empty() {
            self.read_response().await?;
        }
        Ok(())
    }

    /// Waits until every message is confirmed, and returns their number.
    pub async fn finish(mut self) -> Result<u64, SendError> {
        self.requests = None;
        self.flush().await?;
        Ok(self.confirmed)
    }

    /// Takes in confirms until the sender fails, for a caller that has nothing to send. Cancel-safe.
    pub async fn failure(&mut self) -> SendError {
        loop {
            if let Err(failure) = self.read_response().await {
                return failure;
            }
        }
    }

    async fn read_response(&mut self) -> Result<(), SendError> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        let cause = match self.responses.message().await {
            Ok(Some(response)) => {
                self.take(response);
                return Ok(());
            }
            Ok(None) => Error::interrupted(&self.client.url, "it ended the call"),
            Err(status) => Error::in_call(&self.client.url, &status),
        };
        let in_doubt = if cause.is_refusal() { 0 } else { self.unconfirmed() };
        Err(self.failure.insert(SendError { cause, confirmed: self.confirmed, in_doubt }).clone())
    }

    fn take(&mut self, response: SendResponse) {
        match response.kind {
            Some(send_response::Kind::Confirmed(confirmed)) => {
                while self.confirmed < confirmed.messages
                    && let Some(size) = self.unconfirmed_sizes.pop_front()
                {
                    self.confirmed += 1;
                    self.unconfirmed_bytes -= size;
                }
            }
            Some(send_response::Kind::Blocked(blocked)) => {
                (self.client.notify)(Notice::Blocked(blocked.reason))
            }
            Some(send_response::Kind::Opened(_)) | None => {}
        }
    }
}
