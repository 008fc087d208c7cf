//! One `Consume` call. Settlements are read even while the client reads no deliveries.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::task::Poll;

use apus_kernel::services::{Consumer, Delivery, Held, Outcome, Position, Taken};
use apus_proto::client::{
    self as proto, ConsumeRequest, ConsumeResponse, ConsumerOpened, Drained, OpenConsumer, consume_request,
    consume_response,
};
use futures_util::{FutureExt, StreamExt};
use tokio_util::sync::CancellationToken;
use tonic::{Status, Streaming};

use crate::caller::Caller;
use crate::consumers::Listing;
use crate::messaging::Shared;
use crate::responses::{self, Batch, ResponseStream, Responses};
use crate::subscriptions::{self, Source};
use crate::{mapping, status};

/// Deliveries pause while a call holds this many, whatever its credit.
const MAX_UNSETTLED: usize = 65_536;
const MAX_REASON_BYTES: usize = 1024;
const REQUESTS_PER_TURN: usize = 4096;

struct ConsumeCall {
    requests: Streaming<ConsumeRequest>,
    consumer: Box<dyn Consumer>,
    /// After the consumer, which has to go first.
    _source: Source,
    listing: Listing,
    headers_as_properties: bool,
    credit: u32,
    draining: bool,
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

pub async fn open(
    shared: &Arc<Shared>,
    caller: &Caller,
    open: OpenConsumer,
    requests: Streaming<ConsumeRequest>,
) -> Result<ResponseStream<ConsumeResponse>, Status> {
    let (consumer, source) = subscriptions::attach(shared, caller, &open).await?;
    let listing = shared.consumers.list();
    let opened = consume_response::Kind::Opened(ConsumerOpened {
        consumer_id: listing.id().into(),
        address: source.temporary_address(),
    });
    let (responses, stream) = responses::channel(Some(ConsumeResponse { kind: Some(opened) }));
    let call = ConsumeCall {
        requests,
        consumer,
        _source: source,
        listing,
        headers_as_properties: open.headers_as_properties,
        credit: 0,
        draining: false,
        last_id: 0,
        last_seen_id: 0,
        unsettled: BTreeMap::new(),
        accepted: Vec::new(),
        settled_at: Position::default(),
    };
    shared.spawn(call.run(shared.clone(), responses));
    Ok(stream)
}

impl ConsumeCall {
    async fn run(mut self, shared: Arc<Shared>, responses: Responses<ConsumeResponse>) {
        let ending = self.serve(&responses, shared.context.stopping()).await;
        let unseen = self.unsettled.split_off(&self.last_seen_id.saturating_add(1));
        let seen = std::mem::take(&mut self.unsettled);
        self.settle(&unseen.into_values().collect::<Vec<_>>(), Outcome::Released);
        self.settle(&seen.into_values().collect::<Vec<_>>(), Outcome::Abandoned);
        let settled_at = self.settled_at;
        drop(self);
        let synced = shared.store.synced(settled_at).await.map_err(status::not_synced);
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
                    Poll::Ready(Taken::Nothing) if !self.draining => Poll::Pending,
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
                Some(wish) = self.listing.wishes.recv() => {
                    // If the transaction has gone meanwhile, this drops the deliveries, which fails them.
                    let _ = wish.answer.send(self.hold(&wish.delivery_ids));
                }
                Some((taken, place)) = next_batch => match status::has_deliveries(taken)? {
                    true => place.send(self.hand_out(&mut deliveries)),
                    false => {
                        (self.credit, self.draining) = (0, false);
                        let drained = consume_response::Kind::Drained(Drained {});
                        place.send(vec![Ok(ConsumeResponse { kind: Some(drained) })]);
                    }
                },
            }
        }
    }

    /// Gives deliveries up to a transaction, all or none.
    fn hold(&mut self, ids: &[u64]) -> Result<Box<dyn Held>, Status> {
        if let Some(id) = ids.iter().find(|id| !self.unsettled.contains_key(id)) {
            return Err(Status::aborted(format!("the consumer has no unsettled delivery {id}")));
        }
        let numbers: Vec<_> = ids.iter().filter_map(|id| self.unsettled.remove(id)).collect();
        Ok(self.consumer.hold(&numbers))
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
                self.draining |= credit.drain;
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
            let message = mapping::to_client(&message, self.headers_as_properties);
            let delivery = proto::Delivery {
                id: self.last_id,
                delivery_count: message.delivery_count,
                message: Some(message),
            };
            Ok(ConsumeResponse { kind: Some(consume_response::Kind::Delivery(delivery)) })
        };
        deliveries.drain(..).map(respond).collect()
    }
}
