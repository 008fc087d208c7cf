//! One `Send` call. It reads on only once its batch is taken, so a full queue reaches the client as
//! HTTP/2 back pressure.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};

use apus_kernel::Size;
use apus_kernel::services::{Position, Sender, Store};
use apus_message::{Address, Message, Timestamp};
use apus_proto::client::{Blocked, Confirmed, SendRequest, SendResponse, send_request, send_response};
use futures_util::StreamExt;
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status, Streaming};

use crate::message_id::IdSequence;
use crate::responses::{self, Responses};
use crate::{mapping, status};

const BATCH_MESSAGES: usize = 1024;
const BATCH_BYTES: u64 = 256 * 1024;

pub struct SendCall {
    requests: Streaming<SendRequest>,
    address: Address,
    sender: Box<dyn Sender>,
    store: Arc<dyn Store>,
    max_message_size: Size,
    ids: IdSequence,
    batch: VecDeque<Message>,
    taken: u64,
    /// For each commit: the position to wait for, and how many messages are confirmed by then.
    unsynced: VecDeque<(Position, u64)>,
    confirmed: u64,
    /// The count that the client has last been given.
    reported: u64,
    blocked: Option<String>,
    /// The client is told once for each message that has to wait.
    blocked_at: Option<u64>,
    /// How the call ends once everything before is confirmed. No request is read after it is set.
    ending: Option<Result<(), Status>>,
}

impl SendCall {
    pub fn new(
        requests: Streaming<SendRequest>,
        address: Address,
        sender: Box<dyn Sender>,
        store: Arc<dyn Store>,
        max_message_size: Size,
    ) -> Self {
        Self {
            requests,
            address,
            sender,
            store,
            max_message_size,
            ids: IdSequence::default(),
            batch: VecDeque::new(),
            taken: 0,
            unsynced: VecDeque::new(),
            confirmed: 0,
            reported: 0,
            blocked: None,
            blocked_at: None,
            ending: None,
        }
    }

    pub async fn run(mut self, responses: Responses<SendResponse>, stopping: CancellationToken) {
        let mut stopped = false;
        while self.has_news() || !self.is_done() {
            tokio::select! {
                biased;
                () = responses.closed() => return,
                () = stopping.cancelled(), if !stopped => {
                    stopped = true;
                    self.give_up(status::stopping());
                }
                // Confirms are cumulative, so they merge for as long as the client does not read.
                Ok(place) = responses.reserve(), if self.has_news() => place.send(self.news()),
                () = poll_fn(|cx| self.poll_progress(cx)) => tokio::task::coop::consume_budget().await,
            }
        }
        responses::end(responses, self.ending.expect("the call is done")).await;
    }

    fn is_done(&self) -> bool {
        self.ending.is_some() && self.batch.is_empty() && self.unsynced.is_empty()
    }

    fn has_news(&self) -> bool {
        self.confirmed > self.reported || self.blocked.is_some()
    }

    fn news(&mut self) -> responses::Batch<SendResponse> {
        let confirmed = (self.confirmed > self.reported)
            .then_some(send_response::Kind::Confirmed(Confirmed { messages: self.confirmed }));
        self.reported = self.confirmed;
        let blocked = self.blocked.take().map(|reason| send_response::Kind::Blocked(Blocked { reason }));
        confirmed.into_iter().chain(blocked).map(|kind| Ok(SendResponse { kind: Some(kind) })).collect()
    }

    fn give_up(&mut self, status: Status) {
        if !self.batch.is_empty() || self.ending.is_none() {
            self.ending = Some(Err(status));
        }
        self.batch.clear();
    }

    /// Ready if anything has changed.
    fn poll_progress(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let read = self.batch.is_empty() && self.ending.is_none() && self.read_batch(cx);
        let offered = !self.batch.is_empty() && self.offer_batch(cx);
        let confirmed = self.confirm(cx);
        if read || offered || confirmed { Poll::Ready(()) } else { Poll::Pending }
    }

    fn read_batch(&mut self, cx: &mut Context<'_>) -> bool {
        let now = Timestamp::now();
        let mut bytes = 0;
        while self.ending.is_none() && self.batch.len() < BATCH_MESSAGES && bytes < BATCH_BYTES {
            let Poll::Ready(request) = self.requests.poll_next_unpin(cx) else { break };
            match request.map(|request| self.decode(request, now)) {
                Some(Ok(message)) => {
                    bytes += message.size();
                    self.batch.push_back(message);
                }
                Some(Err(status)) => self.ending = Some(Err(status)),
                None => self.ending = Some(Ok(())),
            }
        }
        self.ending.is_some() || !self.batch.is_empty()
    }

    fn decode(&mut self, request: Result<SendRequest, Status>, now: Timestamp) -> Result<Message, Status> {
        let limit = self.max_message_size;
        let request = request.map_err(|status| match status.code() {
            Code::OutOfRange => {
                Status::out_of_range(format!("a message is larger than `max-message-size` ({limit})"))
            }
            _ => status,
        })?;
        match request.kind.ok_or_else(status::unknown_request)? {
            send_request::Kind::Message(message) => {
                mapping::from_client(message, &self.address, &mut self.ids, now)
            }
            send_request::Kind::Open(_) => Err(status::not_opened()),
        }
    }

    fn offer_batch(&mut self, cx: &mut Context<'_>) -> bool {
        match self.sender.poll_send(cx, &mut self.batch) {
            Poll::Ready(Ok(accepted)) => {
                self.taken += accepted.count as u64;
                self.blocked = None;
                match self.unsynced.back_mut() {
                    Some((position, count)) if *position >= accepted.confirm_at => *count = self.taken,
                    _ => self.unsynced.push_back((accepted.confirm_at, self.taken)),
                }
            }
            Poll::Ready(Err(refusal)) => self.give_up(status::refused(refusal)),
            Poll::Pending if self.blocked_at == Some(self.taken) => return false,
            Poll::Pending => {
                let Some(refusal) = self.sender.blocked_by() else { return false };
                self.blocked = Some(refusal.to_string());
                self.blocked_at = Some(self.taken);
            }
        }
        true
    }

    fn confirm(&mut self, cx: &mut Context<'_>) -> bool {
        let waiting = self.unsynced.len();
        while let Some(&(position, count)) = self.unsynced.front() {
            match self.store.poll_durable(cx, position) {
                Poll::Pending => break,
                Poll::Ready(Ok(())) => {
                    self.confirmed = count;
                    self.unsynced.pop_front();
                }
                Poll::Ready(Err(error)) => {
                    self.ending = Some(Err(status::not_synced(error)));
                    self.batch.clear();
                    self.unsynced.clear();
                }
            }
        }
        self.unsynced.len() < waiting
    }
}
