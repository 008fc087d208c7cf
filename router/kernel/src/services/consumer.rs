//! A consumer's handle on a queue or a subscription.

use std::task::{Context, Poll};

use apus_message::Message;

use crate::DropReason;
use crate::services::Position;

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
    /// Back to its place with a higher delivery count, or to `dlq` at `max-deliveries`.
    Failed,
    /// To `dlq` with this reason, or discarded if it has expired.
    Rejected(String),
    /// Discarded and counted.
    Dropped(DropReason),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Taken {
    /// At least one delivery was appended. Poll again for more.
    Some,
    /// The credit is used up or the queue has nothing more, on disk either. A drain ends here.
    /// The task is woken when a message arrives.
    Nothing,
    /// The queue has been deleted.
    Closed,
}

/// Dropping it settles whatever it has taken and not settled as `Failed`.
pub trait Consumer: Send {
    /// Sets how many more deliveries `poll_take` may return. It starts at zero.
    fn set_credit(&mut self, credit: u32);

    /// Appends deliveries, about 256 KiB at most. `Pending` means that some are on their way: they
    /// are being synced or read from disk.
    fn poll_take(&mut self, cx: &mut Context<'_>, deliveries: &mut Vec<Delivery>) -> Poll<Taken>;

    /// Settles deliveries; numbers that it does not hold are ignored. The outcome is permanent once
    /// the returned position is synced, except that a rejected message is moved shortly afterwards.
    fn settle(&mut self, numbers: &[Position], outcome: Outcome) -> Position;
}
