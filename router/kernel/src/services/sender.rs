//! A producer's handle on the send path.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::task::{Context, Poll};

use apus_message::{Address, Message};

use crate::services::{Change, Commit, Held, Outcome, Position, Refusal};

/// Where a sender's messages come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    /// A client or a swiftlet of this router.
    #[default]
    Local,
    /// Another broker, by way of a bridge. Like `Local`, but never diverted to that bridge's outbox.
    /// A message is dropped if its delivery count is above zero, and its id has come this way before.
    Foreign,
    /// Another router. These reach global destinations on this router only, and go no further.
    Routed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhenFull {
    Wait,
    /// For senders that serve many destinations, where waiting would block the others.
    Refuse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Accepted {
    /// How many messages were taken from the front of the batch; at least one.
    pub count: usize,
    /// They may be confirmed once the store has synced this position. It is zero if none needs that.
    pub confirm_at: Position,
}

pub trait Sender: Send {
    /// Takes as many messages from the front of a non-empty `batch` as there is room for, in one commit.
    /// `companion` is told how many, and may append changes that must be atomic with them.
    ///
    /// An error concerns the front message, which stays in `batch`. After `Pending`, the next call
    /// must have the same message in front.
    fn poll_send_with(
        &mut self,
        cx: &mut Context<'_>,
        batch: &mut VecDeque<Message>,
        companion: &mut dyn FnMut(usize, &mut Commit),
    ) -> Poll<Result<Accepted, Refusal>>;

    fn poll_send(
        &mut self,
        cx: &mut Context<'_>,
        batch: &mut VecDeque<Message>,
    ) -> Poll<Result<Accepted, Refusal>> {
        self.poll_send_with(cx, batch, &mut |_, _| {})
    }

    /// How many more messages fit under `max-messages`, as a guide for granting credit; pending while
    /// the destination is full. Nothing is reserved, so `poll_send` may still have to wait.
    fn poll_room(&mut self, cx: &mut Context<'_>) -> Poll<u64>;

    /// Names the sending client, which `no_local` subscriptions go by.
    fn set_client_id(&mut self, client_id: &str);

    /// Set while `poll_send` waits for a full queue.
    fn blocked_by(&self) -> Option<Refusal>;
}

/// Sends and settlements that take effect together or not at all. Dropping it uncommitted rolls back.
pub trait Transaction: Send {
    /// After a refusal the commit fails too, since a client may not be waiting for this answer.
    fn send(&mut self, address: &Address, message: Message) -> Result<(), Refusal>;

    /// Past the limit on a transaction's size, the commit fails.
    fn settle(&mut self, deliveries: Box<dyn Held>, outcome: Outcome);

    /// Adds a keyed record of the caller's own to the commit.
    fn include(&mut self, record: Change);

    /// Rolls back for a client that has gone, settling as `Abandoned` rather than `Failed`. Call it before
    /// that client's consumers end, so that the loss counts against one message and not two.
    fn abandon(self: Box<Self>);

    /// Gives the position at which the commit may be confirmed. It never waits for a full queue. After
    /// an error nothing has happened. If a queue or the disk was full, it may be polled again later.
    fn poll_commit(&mut self, cx: &mut Context<'_>) -> Poll<Result<Position, Refusal>>;
}

impl dyn Sender {
    /// Sends one message, and returns the position at which it may be confirmed.
    pub async fn send(&mut self, message: Message) -> Result<Position, Refusal> {
        let mut batch = VecDeque::from([message]);
        Ok(poll_fn(|cx| self.poll_send(cx, &mut batch)).await?.confirm_at)
    }
}
