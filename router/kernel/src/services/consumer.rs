//! A consumer's handle on a queue or a subscription.

use std::any::Any;
use std::task::{Context, Poll};

use apus_message::{Message, Selector};

use crate::services::{Destination, Origin, Position, Principal, Refusal};
use crate::{ConnectionId, DropReason};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delivery {
    /// Names the message when it is settled.
    pub number: Position,
    pub message: Message,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Consumed.
    Accepted,
    /// Never handed to the application: back to its place in the queue, as it was.
    Released,
    /// Back to its place with a higher delivery count, after a pause from the third time on.
    /// To `dlq` at `max-deliveries`.
    Failed,
    /// The consumer has gone without a word. All come back marked as redelivered, but only the one that
    /// it took first has `Failed`: the others were most likely just prefetched.
    Abandoned,
    /// To `dlq` with this reason, or discarded if it has expired.
    Rejected(String),
    /// Discarded and counted.
    Dropped(DropReason),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Taken {
    /// At least one delivery was appended. Poll again for more.
    Some,
    /// The credit is used up or the queue has nothing more, on disk either. A drain ends here.
    /// The task is woken when a message arrives.
    Nothing,
    /// The queue has been deleted.
    Closed,
    /// The subscriber has fallen too far behind, and its topic's policy is to disconnect it.
    Evicted,
    /// The router or broker that has the queue has turned the consumer down.
    Refused(Refusal),
}

/// How a subscription is found again. One without a name ends with its consumer.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SubscriptionName {
    /// `None` for a shared subscription of clients that have no id of their own.
    pub client_id: Option<String>,
    pub name: String,
    /// A durable and a non-durable subscription of one name have nothing to do with each other.
    pub durable: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ConsumerOptions {
    pub selector: Option<Selector>,
    /// For a queue: deliver copies and remove nothing. Settling does nothing then.
    pub browse: bool,
    /// Names the consumer in the log, and is what `no_local` goes by.
    pub client_id: Option<String>,
    /// For a topic: leave out what is sent under the same client id.
    pub no_local: bool,
    /// For a topic.
    pub subscription: Option<SubscriptionName>,
    /// Whether several consumers may take turns on the named subscription.
    pub shared: bool,
    /// A consumer on another router reaches only the global queues of this one.
    pub origin: Origin,
    /// Whose subscription it is. `Destinations` sets it.
    pub owner: Principal,
    /// Absent unless it is a client's of this router.
    pub connection: Option<ConnectionId>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConsumerStatus {
    pub destination: Destination,
    pub options: ConsumerOptions,
    /// How many more messages it has asked for.
    pub credit: u64,
    /// Taken, and neither settled nor given to a transaction.
    pub in_flight: u64,
}

/// Deliveries that a transaction has taken over from their consumer, which may close meanwhile.
/// Dropping it settles them as `Failed`.
pub trait Held: Any + Send {
    /// How many count towards the transaction's limit.
    fn count(&self) -> usize;

    /// Settles them once `position` is synced. A transaction calls this for another router's deliveries,
    /// which cannot be part of its commit.
    fn settle_after(self: Box<Self>, position: Position, outcome: Outcome);

    /// Settles them as `Abandoned`.
    fn abandon(self: Box<Self>);
}

/// Dropping it settles whatever it has taken and not settled as `Abandoned`.
pub trait Consumer: Send {
    /// Sets how many more deliveries `poll_take` may return. It starts at zero.
    fn set_credit(&mut self, credit: u32);

    /// Appends deliveries, about 256 KiB at most. `Pending` means that some are on their way: they
    /// are being synced or read from disk.
    fn poll_take(&mut self, cx: &mut Context<'_>, deliveries: &mut Vec<Delivery>) -> Poll<Taken>;

    /// Settles deliveries; numbers that it does not hold are ignored. The outcome is permanent once
    /// the returned position is synced, except that a rejected message is moved shortly afterwards.
    fn settle(&mut self, numbers: &[Position], outcome: Outcome) -> Position;

    /// Gives deliveries up, for `Transaction::settle`.
    fn hold(&mut self, numbers: &[Position]) -> Box<dyn Held>;
}

impl dyn Consumer {
    /// Waits for deliveries, for a consumer that never drains. False once there will be no more.
    pub async fn take(&mut self, deliveries: &mut Vec<Delivery>) -> bool {
        std::future::poll_fn(|cx| match self.poll_take(cx, deliveries) {
            Poll::Ready(Taken::Nothing) => Poll::Pending,
            taken => taken.map(|taken| taken == Taken::Some),
        })
        .await
    }
}
