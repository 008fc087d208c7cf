//! One `Transact` call: transactions, one after the other.

use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use apus_kernel::services::{Destinations, Outcome, Refusal, StoreError, Transaction};
use apus_message::Timestamp;
use apus_proto::client::transact_request::Kind as Request;
use apus_proto::client::transact_response::Kind as Response;
use apus_proto::client::{
    Blocked, Committed, OpenTransactions, RolledBack, TransactRequest, TransactResponse, TransactSend,
    TransactionsOpened,
};
use tokio::time::Instant;
use tonic::{Status, Streaming};

use crate::caller::Caller;
use crate::client_ids::HeldId;
use crate::mapping::Mapper;
use crate::messaging::Shared;
use crate::responses::{self, ResponseStream, Responses};
use crate::resumable::Token;
use crate::status;

/// A commit that waits for room is tried again after a pause that grows from the one to the other.
const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

struct TransactCall {
    shared: Arc<Shared>,
    destinations: Arc<dyn Destinations>,
    mapper: Mapper,
    responses: Responses<TransactResponse>,
    transaction: Box<dyn Transaction>,
    sends: u32,
    /// The first thing that has gone wrong with this transaction, which its commit reports.
    failure: Option<RolledBack>,
    client_id: Option<HeldId>,
    token: Option<Token>,
}

pub async fn open(
    shared: &Arc<Shared>,
    caller: &Caller,
    mapper: Mapper,
    first: TransactRequest,
    requests: Streaming<TransactRequest>,
) -> Result<ResponseStream<TransactResponse>, Status> {
    let (open, first) = match first.kind {
        Some(Request::Open(open)) => (open, None),
        kind => (OpenTransactions::default(), Some(TransactRequest { kind })),
    };
    let (token, client_id) = shared.identify(caller, open.resumable, &open.client_id).await?;
    let opened = Response::Opened(TransactionsOpened {
        max_message_bytes: shared.max_message_size.0,
        earlier_commits: token.as_ref().map_or(0, Token::count),
    });
    let (responses, stream) =
        responses::channel(first.is_none().then_some(TransactResponse { kind: Some(opened) }));
    let replaced = token.as_ref().map(Token::replaced).unwrap_or_default();
    let transaction = caller.destinations().transaction(client_id.as_ref().map(HeldId::as_str));
    let call = TransactCall {
        shared: shared.clone(),
        destinations: caller.destinations(),
        mapper,
        responses,
        transaction,
        sends: 0,
        failure: None,
        client_id,
        token,
    };
    shared.spawn_until(replaced, call.run(first, requests));
    Ok(stream)
}

fn rolled_back(status: &Status) -> RolledBack {
    RolledBack { code: status.code().into(), reason: status.message().into(), ..RolledBack::default() }
}

impl TransactCall {
    async fn run(mut self, first: Option<TransactRequest>, requests: Streaming<TransactRequest>) {
        let ending = self.serve(first, requests).await;
        self.transaction.abandon();
        drop((self.client_id, self.token));
        responses::end(self.responses, ending).await;
    }

    async fn serve(
        &mut self,
        mut first: Option<TransactRequest>,
        mut requests: Streaming<TransactRequest>,
    ) -> Result<(), Status> {
        loop {
            let request = match first.take() {
                Some(request) => Some(request),
                None => tokio::select! {
                    biased;
                    () = self.shared.context.stopping().cancelled() => return Err(status::stopping()),
                    () = self.responses.closed() => None,
                    request = requests.message() => {
                        request.map_err(|status| status::unreadable(status, self.shared.max_message_size))?
                    }
                },
            };
            let Some(request) = request else { return Ok(()) };
            match request.kind.ok_or_else(status::unknown_request)? {
                Request::Send(_) if self.failure.is_some() => {}
                Request::Send(send) => {
                    let refused_send = Some(self.sends);
                    self.failure = self
                        .send(send)
                        .err()
                        .map(|status| RolledBack { refused_send, ..rolled_back(&status) });
                    self.sends += 1;
                }
                Request::Settle(settle) if settle.delivery_ids.is_empty() => {}
                Request::Settle(settle) => {
                    match self.shared.consumers.hold(&settle.consumer_id, settle.delivery_ids).await {
                        Ok(deliveries) => self.transaction.settle(deliveries, Outcome::Accepted),
                        Err(status) => _ = self.failure.get_or_insert_with(|| rolled_back(&status)),
                    }
                }
                Request::Commit(commit) => {
                    let outcome = self.commit(Duration::from_millis(commit.wait_ms.into())).await?;
                    self.conclude(outcome).await;
                }
                Request::Rollback(_) => self.conclude(Response::RolledBack(RolledBack::default())).await,
                Request::Finish(_) => {
                    self.token.take().into_iter().for_each(Token::forget);
                    return Ok(());
                }
                Request::Open(_) => return Err(status::not_opened()),
            }
            tokio::task::coop::consume_budget().await;
        }
    }

    fn send(&mut self, send: TransactSend) -> Result<(), Status> {
        let address = status::parse_address(&send.address)?;
        let message = self.mapper.hold(send.message.unwrap_or_default(), &address, Timestamp::now())?;
        self.transaction.send(&address, message).map_err(status::refused)
    }

    /// An error leaves the outcome in doubt.
    async fn commit(&mut self, wait: Duration) -> Result<Response, Status> {
        if let Some(failure) = self.failure.take() {
            return Ok(Response::RolledBack(failure));
        }
        self.token.iter().for_each(|token| self.transaction.include(token.record(1)));
        let (deadline, mut pause) = (Instant::now() + wait, FIRST_PAUSE);
        let position = loop {
            let refusal = match poll_fn(|cx| self.transaction.poll_commit(cx)).await {
                Ok(position) => break position,
                Err(refusal) => refusal,
            };
            let full = matches!(refusal, Refusal::QueueFull { .. } | Refusal::Store(StoreError::Full));
            if !full || Instant::now() >= deadline {
                return Ok(Response::RolledBack(RolledBack {
                    full,
                    ..rolled_back(&status::refused(refusal))
                }));
            }
            if pause == FIRST_PAUSE {
                self.respond(Response::Blocked(Blocked { reason: refusal.to_string() })).await;
            }
            tokio::select! {
                biased;
                () = self.shared.context.stopping().cancelled() => return Err(status::stopping()),
                () = self.responses.closed() => return Err(Status::cancelled("the client has left")),
                () = tokio::time::sleep_until(deadline.min(Instant::now() + pause)) => {}
            }
            pause = LONGEST_PAUSE.min(pause * 2);
        };
        self.token.iter_mut().for_each(|token| token.advance(1));
        self.shared.store.synced(position).await.map_err(status::not_synced)?;
        Ok(Response::Committed(Committed {}))
    }

    /// Begins the next transaction, which rolls this one back unless it is committed.
    async fn conclude(&mut self, outcome: Response) {
        self.transaction = self.destinations.transaction(self.client_id.as_ref().map(HeldId::as_str));
        (self.sends, self.failure) = (0, None);
        self.respond(outcome).await;
    }

    async fn respond(&mut self, response: Response) {
        // If the client has left, the call ends at its next turn.
        let _ = self.responses.send(vec![Ok(TransactResponse { kind: Some(response) })]).await;
    }
}
