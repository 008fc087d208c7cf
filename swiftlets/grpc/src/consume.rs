//! One `Consume` call. Settlements are read even while the client reads no deliveries.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::task::Poll;

use apus_kernel::services::{Consumer, Delivery, Outcome, Position, Store, Taken};
use apus_proto::client::{self as proto, ConsumeRequest, ConsumeResponse, consume_request, consume_response};
use futures_util::{FutureExt, StreamExt};
use tokio_util::sync::CancellationToken;
use tonic::{Status, Streaming};

use crate::responses::{self, Batch, Responses};
use crate::{mapping, status};

/// Deliveries pause while a call holds this many, whatever its credit.
const MAX_UNSETTLED: usize = 65_536;
const MAX_REASON_BYTES: usize = 1024;
const REQUESTS_PER_TURN: usize = 4096;
const EVICTED: &str = "this subscriber fell too far behind, and its topic has `slow-subscriber: disconnect`";

pub struct ConsumeCall {
    requests: Streaming<ConsumeRequest>,
    consumer: Box<dyn Consumer>,
    store: Arc<dyn Store>,
    credit: u32,
    last_id: u64,
    /// The last delivery that may have reached the application.
    last_seen_id: u64,
    unsettled: BTreeMap<u64, Position>,
    /// Gathered over a turn, so that single acknowledgements share one commit.
    accepted: Vec<Position>,
    settled_at: Position,
}

/// Breaks with the way in which the call ends.
type Step = ControlFlow<Result<(), Status>>;

impl ConsumeCall {
    pub fn new(
        requests: Streaming<ConsumeRequest>,
        consumer: Box<dyn Consumer>,
        store: Arc<dyn Store>,
    ) -> Self {
        Self {
            requests,
            consumer,
            store,
            credit: 0,
            last_id: 0,
            last_seen_id: 0,
            unsettled: BTreeMap::new(),
            accepted: Vec::new(),
            settled_at: Position::default(),
        }
    }

    pub async fn run(mut self, responses: Responses<ConsumeResponse>, stopping: CancellationToken) {
        let ending = self.serve(&responses, &stopping).await;
        let unseen = self.unsettled.split_off(&self.last_seen_id.saturating_add(1));
        let seen = std::mem::take(&mut self.unsettled);
        self.settle(&unseen.into_values().collect::<Vec<_>>(), Outcome::Released);
        self.settle(&seen.into_values().collect::<Vec<_>>(), Outcome::Abandoned);
        drop(self.consumer);
        let synced = self.store.synced(self.settled_at).await.map_err(status::not_synced);
        responses::end(responses, ending.and(synced)).await;
    }

    async fn serve(
        &mut self,
        responses: &Responses<ConsumeResponse>,
        stopping: &CancellationToken,
    ) -> Result<(), Status> {
        let mut deliveries = Vec::new();
        loop {
            let room = u32::try_from(MAX_UNSETTLED - self.unsettled.len()).expect("the limit fits");
            self.consumer.set_credit(self.credit.min(room));
            // Nothing is taken from the queue until there is a place to put it.
            let next_batch = async {
                let place = responses.reserve().await.ok()?;
                let taken = poll_fn(|cx| match self.consumer.poll_take(cx, &mut deliveries) {
                    Poll::Ready(Taken::Nothing) => Poll::Pending,
                    other => other,
                });
                Some((taken.await, place))
            };
            tokio::select! {
                biased;
                request = self.requests.next() => {
                    let step = self.handle_ready(request);
                    self.commit_accepted();
                    if let ControlFlow::Break(ending) = step {
                        return ending;
                    }
                    if stopping.is_cancelled() {
                        return Err(status::stopping());
                    }
                }
                () = stopping.cancelled() => return Err(status::stopping()),
                () = responses.closed() => return Ok(()),
                Some((taken, place)) = next_batch => match taken {
                    Taken::Closed => return Err(Status::not_found("the queue has been deleted")),
                    Taken::Evicted => return Err(Status::resource_exhausted(EVICTED)),
                    Taken::Refused(refusal) => return Err(status::refused(refusal)),
                    _ => place.send(self.hand_out(&mut deliveries)),
                },
            }
        }
    }

    /// Handles a request and those that have arrived behind it.
    fn handle_ready(&mut self, first: Option<Result<ConsumeRequest, Status>>) -> Step {
        self.handle(first)?;
        for _ in 1..REQUESTS_PER_TURN {
            let Some(request) = self.requests.next().now_or_never() else { break };
            self.handle(request)?;
        }
        Step::Continue(())
    }

    fn handle(&mut self, request: Option<Result<ConsumeRequest, Status>>) -> Step {
        let Some(request) = request else { return Step::Break(Ok(())) };
        match request.and_then(|request| request.kind.ok_or_else(status::unknown_request)) {
            Ok(consume_request::Kind::Credit(credit)) => {
                self.credit = self.credit.saturating_add(credit.messages);
                Step::Continue(())
            }
            Ok(consume_request::Kind::Settle(settle)) => match self.handle_settle(settle) {
                Ok(()) => Step::Continue(()),
                Err(status) => Step::Break(Err(status)),
            },
            Ok(consume_request::Kind::Close(close)) => {
                self.last_seen_id = close.last_seen_id;
                Step::Break(Ok(()))
            }
            Ok(consume_request::Kind::Open(_)) => Step::Break(Err(status::not_opened())),
            Err(status) => Step::Break(Err(status)),
        }
    }

    fn handle_settle(&mut self, settle: proto::Settle) -> Result<(), Status> {
        let outcome = match settle.outcome() {
            proto::Outcome::Accepted => Outcome::Accepted,
            proto::Outcome::Released => Outcome::Released,
            proto::Outcome::Failed => Outcome::Failed,
            proto::Outcome::Rejected if settle.reason.is_empty() => {
                Outcome::Rejected("rejected by a consumer".into())
            }
            proto::Outcome::Rejected => {
                Outcome::Rejected(settle.reason[..settle.reason.floor_char_boundary(MAX_REASON_BYTES)].into())
            }
            proto::Outcome::Unspecified => return Err(Status::invalid_argument("`settle` needs an outcome")),
        };
        if let Some(id) = settle.delivery_ids.iter().find(|id| !(1..=self.last_id).contains(id)) {
            return Err(Status::invalid_argument(format!("there has been no delivery {id} in this call")));
        }
        let numbers = settle.delivery_ids.iter().filter_map(|id| self.unsettled.remove(id));
        if outcome == Outcome::Accepted {
            self.accepted.extend(numbers);
        } else {
            let numbers: Vec<_> = numbers.collect();
            self.settle(&numbers, outcome);
        }
        Ok(())
    }

    fn commit_accepted(&mut self) {
        let accepted = std::mem::take(&mut self.accepted);
        self.settle(&accepted, Outcome::Accepted);
    }

    fn settle(&mut self, numbers: &[Position], outcome: Outcome) {
        if !numbers.is_empty() {
            self.settled_at = self.settled_at.max(self.consumer.settle(numbers, outcome));
        }
    }

    fn hand_out(&mut self, deliveries: &mut Vec<Delivery>) -> Batch<ConsumeResponse> {
        let respond = |Delivery { number, message }| {
            self.credit = self.credit.saturating_sub(1);
            self.last_id += 1;
            self.last_seen_id = self.last_id;
            self.unsettled.insert(self.last_id, number);
            let delivery = proto::Delivery {
                id: self.last_id,
                delivery_count: message.envelope.delivery_count.saturating_add(1),
                message: Some(mapping::to_client(&message)),
            };
            Ok(ConsumeResponse { kind: Some(consume_response::Kind::Delivery(delivery)) })
        };
        deliveries.drain(..).map(respond).collect()
    }
}
