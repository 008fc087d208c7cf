//! Sending, with a window of messages that are not confirmed yet.

use std::collections::VecDeque;

use apus_proto::client::send_request::Kind as Request;
use apus_proto::client::send_response::Kind as Response;
use apus_proto::client::{Finish, Message, OpenSender, Resumable, SendRequest, SendResponse};
use futures_util::FutureExt;
use prost::Message as _;
use tokio::sync::mpsc;
use tonic::Streaming;

use crate::connection::{self, Connection};
use crate::outage::{Outage, new_token};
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

struct Call {
    router: Connection,
    token: Option<String>,
    /// The window bounds it.
    requests: mpsc::UnboundedSender<SendRequest>,
    responses: Streaming<SendResponse>,
    max_message_bytes: u64,
    /// What earlier calls with the token have had taken, and what this one has had confirmed.
    earlier: u64,
    confirmed: u64,
}

impl Call {
    async fn open(
        client: &Client,
        router: Connection,
        address: &str,
        resumable: Option<Resumable>,
    ) -> Result<Self, Error> {
        let token = resumable.as_ref().map(|resumable| resumable.token.clone());
        let open = Request::Open(OpenSender {
            address: address.into(),
            client_id: client.client_id.clone(),
            resumable,
        });
        let (requests, stream) = connection::requests(SendRequest { kind: Some(open) });
        let mut responses = router.answer(router.messaging().send(client.sending(stream)).await)?;
        let Some(Response::Opened(opened)) = router.next(&mut responses).await?.kind else {
            return Err(router.not_opened());
        };
        let (max_message_bytes, earlier) = (opened.max_message_bytes, opened.earlier_messages);
        Ok(Self { router, token, requests, responses, max_message_bytes, earlier, confirmed: 0 })
    }

    async fn open_anywhere(client: &Client, address: &str, resumable: bool) -> Result<Self, Error> {
        client.failing_over(|router| Self::open(client, router, address, resumable.then(new_token))).await
    }

    fn request(&self, kind: Request) {
        // If the call has ended, its responses say why.
        let _ = self.requests.send(SendRequest { kind: Some(kind) });
    }
}

/// Dropping it without `finish` leaves the unconfirmed messages in doubt.
pub struct Sender {
    client: Client,
    address: String,
    call: Call,
    confirmed: u64,
    /// Their sizes, and for a sender that may have to resend them, the messages.
    unconfirmed: VecDeque<(usize, Option<Message>)>,
    unconfirmed_bytes: usize,
    outage: Option<Outage>,
    failure: Option<SendError>,
}

impl Sender {
    pub(crate) async fn open(client: &Client, address: &str, resumable: bool) -> Result<Self, Error> {
        Ok(Self {
            call: Call::open_anywhere(client, address, resumable).await?,
            client: client.clone(),
            address: address.into(),
            confirmed: 0,
            unconfirmed: VecDeque::new(),
            unconfirmed_bytes: 0,
            outage: None,
            failure: None,
        })
    }

    /// The router's `max-message-size`.
    pub fn max_message_bytes(&self) -> u64 {
        self.call.max_message_bytes
    }

    pub fn confirmed(&self) -> u64 {
        self.confirmed
    }

    pub fn unconfirmed(&self) -> u64 {
        self.unconfirmed.len() as u64
    }

    /// Waits for room in the window, not for the confirm. If it is cancelled, the message is not sent.
    pub async fn send(&mut self, message: Message) -> Result<(), SendError> {
        // A message for a call that has ended meanwhile would be in doubt for no reason.
        if self.unconfirmed.is_empty() && self.outage.is_none() {
            self.read_response().now_or_never().transpose()?;
        }
        while self.failure.is_some()
            || self.outage.is_some()
            || self.call.requests.is_closed()
            || self.unconfirmed.len() >= WINDOW_MESSAGES
            || self.unconfirmed_bytes >= WINDOW_BYTES
        {
            self.read_response().await?;
        }
        let size = message.encoded_len();
        self.unconfirmed.push_back((size, self.call.token.as_ref().map(|_| message.clone())));
        self.unconfirmed_bytes += size;
        self.call.request(Request::Message(message));
        Ok(())
    }

    /// Waits until `confirmed` has grown, for a caller that keeps a window of its own. Cancel-safe.
    pub async fn next_confirm(&mut self) -> Result<(), SendError> {
        let before = self.confirmed;
        while self.confirmed == before {
            self.read_response().await?;
        }
        Ok(())
    }

    /// Waits until every message so far is confirmed. Cancel-safe.
    pub async fn flush(&mut self) -> Result<(), SendError> {
        while !self.unconfirmed.is_empty() {
            self.read_response().await?;
        }
        Ok(())
    }

    /// Waits until every message is confirmed, and returns their number.
    pub async fn finish(mut self) -> Result<u64, SendError> {
        self.flush().await?;
        // The end of the call frees its token and client id. The messages are safe whatever happens to it.
        if self.call.token.is_some() || !self.client.client_id.is_empty() {
            self.call.request(Request::Finish(Finish {}));
            let _ = self.call.router.end(&mut self.call.responses).await;
        }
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
        if self.outage.is_some() {
            return self.resume().await.map_err(|cause| self.fail(cause, self.unconfirmed()));
        }
        match self.call.router.next(&mut self.call.responses).await.map(|response| response.kind) {
            Ok(Some(Response::Confirmed(confirmed))) => {
                self.confirm(confirmed.messages.saturating_sub(self.call.confirmed));
                self.call.confirmed = confirmed.messages;
            }
            Ok(Some(Response::Blocked(blocked))) => (self.client.notify)(Notice::Blocked(blocked.reason)),
            Ok(Some(Response::Opened(_)) | None) => {}
            Err(cause) if cause.is_refusal() => return Err(self.fail(cause, 0)),
            Err(cause) if self.call.token.is_none() => return Err(self.fail(cause, self.unconfirmed())),
            Err(cause) => self.outage = Some(Outage::new(cause)),
        }
        Ok(())
    }

    /// Only the router that was lost knows which of the unconfirmed messages it has. Without any, every
    /// router of the list will do.
    async fn resume(&mut self) -> Result<(), Error> {
        let (Some(outage), Some(token)) = (&mut self.outage, &self.call.token) else { return Ok(()) };
        let (client, address, router) = (&self.client, self.address.as_str(), &self.call.router);
        let call = if self.unconfirmed.is_empty() {
            outage
                .overcome(client, client.reconnect_for, || Call::open_anywhere(client, address, true))
                .await?
        } else {
            let same = || Some(Resumable { token: token.clone(), resume: true });
            outage
                .overcome(client, client.reconnect_for, || {
                    Call::open(client, router.clone(), address, same())
                })
                .await?
        };
        self.confirm(call.earlier.saturating_sub(self.call.earlier + self.call.confirmed));
        let missing = self.unconfirmed.iter().filter_map(|(_, message)| message.clone());
        missing.for_each(|message| call.request(Request::Message(message)));
        (self.call, self.outage) = (call, None);
        (self.client.notify)(Notice::Resumed);
        Ok(())
    }

    fn confirm(&mut self, count: u64) {
        let count = count.min(self.unconfirmed());
        self.confirmed += count;
        self.unconfirmed_bytes -=
            self.unconfirmed.drain(..count as usize).map(|(size, _)| size).sum::<usize>();
    }

    fn fail(&mut self, cause: Error, in_doubt: u64) -> SendError {
        self.failure.insert(SendError { cause, confirmed: self.confirmed, in_doubt }).clone()
    }
}
