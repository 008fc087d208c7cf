//! One `Send` call. It reads on only once its batch is taken, so a full queue reaches the client as
//! HTTP/2 back pressure.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};

use apus_kernel::services::{Commit, Origin, Position, Sender, WhenFull};
use apus_message::{Address, Message, Timestamp};
use apus_proto::client::{
    Blocked, Confirmed, OpenSender, SendRequest, SendResponse, SenderOpened, send_request, send_response,
};
use futures_util::StreamExt;
use tonic::{Status, Streaming};

use crate::caller::Caller;
use crate::client_ids::HeldId;
use crate::mapping::Mapper;
use crate::messaging::Shared;
use crate::responses::{self, ResponseStream, Responses};
use crate::resumable::Token;
use crate::status;

const BATCH_MESSAGES: usize = 1024;
const BATCH_BYTES: u64 = 256 * 1024;

struct SendCall {
    requests: Streaming<SendRequest>,
    address: Address,
    sender: Box<dyn Sender>,
    shared: Arc<Shared>,
    mapper: Mapper,
    _client_id: Option<HeldId>,
    token: Option<Token>,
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

pub async fn open(
    shared: &Arc<Shared>,
    caller: &Caller,
    mapper: Mapper,
    open: OpenSender,
    requests: Streaming<SendRequest>,
) -> Result<ResponseStream<SendResponse>, Status> {
    let address = status::parse_address(&open.address)?;
    let sender = caller.destinations().sender(&address, Origin::Local, WhenFull::Wait);
    let mut sender = caller.opened("producer", &address, sender)?;
    let (token, client_id) = shared.identify(caller, open.resumable, &open.client_id).await?;
    client_id.iter().for_each(|id| sender.set_client_id(id.as_str()));

    let opened = send_response::Kind::Opened(SenderOpened {
        max_message_bytes: shared.max_message_size.0,
        earlier_messages: token.as_ref().map_or(0, Token::count),
    });
    let (responses, stream) = responses::channel(Some(SendResponse { kind: Some(opened) }));
    let replaced = token.as_ref().map(Token::replaced).unwrap_or_default();
    let call = SendCall {
        requests,
        address,
        sender,
        shared: shared.clone(),
        mapper,
        _client_id: client_id,
        token,
        batch: VecDeque::new(),
        taken: 0,
        unsynced: VecDeque::new(),
        confirmed: 0,
        reported: 0,
        blocked: None,
        blocked_at: None,
        ending: None,
    };
    shared.spawn_until(replaced, call.run(responses));
    Ok(stream)
}

impl SendCall {
    async fn run(mut self, responses: Responses<SendResponse>) {
        let stopping = self.shared.context.stopping().clone();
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
        let ending = self.ending.take().expect("the call is done");
        drop(self);
        responses::end(responses, ending).await;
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
            match request.map_or(Ok(None), |request| self.decode(request, now)) {
                Ok(Some(message)) => {
                    bytes += message.size();
                    self.batch.push_back(message);
                }
                Ok(None) => self.ending = Some(Ok(())),
                Err(status) => self.ending = Some(Err(status)),
            }
        }
        self.ending.is_some() || !self.batch.is_empty()
    }

    /// `None` if the client has finished.
    fn decode(
        &mut self,
        request: Result<SendRequest, Status>,
        now: Timestamp,
    ) -> Result<Option<Message>, Status> {
        let request = request.map_err(|status| status::unreadable(status, self.shared.max_message_size))?;
        match request.kind.ok_or_else(status::unknown_request)? {
            send_request::Kind::Message(message) => self.mapper.hold(message, &self.address, now).map(Some),
            send_request::Kind::Finish(_) => {
                self.token.take().into_iter().for_each(Token::forget);
                Ok(None)
            }
            send_request::Kind::Open(_) => Err(status::not_opened()),
        }
    }

    fn offer_batch(&mut self, cx: &mut Context<'_>) -> bool {
        let mut count_in = |taken: usize, commit: &mut Commit| {
            if let Some(token) = &mut self.token {
                commit.push(token.record(taken as u64));
                token.advance(taken as u64);
            }
        };
        match self.sender.poll_send_with(cx, &mut self.batch, &mut count_in) {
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
            match self.shared.store.poll_durable(cx, position) {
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
