//! What a connection tells its owner.

use std::borrow::Cow;

use crate::protocol::{Attach, Credentials, Error, Open, Outcome, Role, TransactionId};

/// Valid until both sides have ended the session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SessionId(pub(super) u16);

/// Never reused on a connection. Calls that name a link that has ended do nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct LinkId(pub(super) u64);

/// A delivery for which the peer awaits a call of `settle`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Receipt {
    pub(super) link: LinkId,
    pub(super) delivery_id: u32,
    pub(super) role: Role,
    /// False for a receiver that settles second.
    pub(super) settles: bool,
}

#[derive(Debug, PartialEq)]
pub enum Event<'a> {
    /// A client has named itself. Call `authenticate` before reading on. A client that skips SASL goes
    /// straight to `Open`.
    Authenticate(Credentials),
    /// The peer's open. A server calls `open` before reading on.
    Open(Box<Open>),
    /// The peer asks for a link. Call `accept` or `refuse` before reading on.
    Attach { link: LinkId, attach: Box<Attach> },
    /// The answer to our `attach`. If it lacks our terminus, a `Detach` with the reason follows.
    Attached { link: LinkId, attach: Box<Attach> },
    /// The peer has stated a link's credit. With a transaction, it wants to acquire messages in that.
    Flow { link: LinkId, transaction: Option<TransactionId> },
    /// A whole message, or why it was discarded. It has no receipt if the sender has settled it.
    Message {
        link: LinkId,
        receipt: Option<Receipt>,
        transaction: Option<TransactionId>,
        payload: Result<Cow<'a, [u8]>, Error>,
    },
    /// A message has crossed our detach of its link, and its sender awaits no answer or has a transaction.
    /// Or a transaction has given an outcome to a delivery that we have taken back.
    Missed { settled: bool, transaction: Option<TransactionId> },
    /// The end of the messages that were passed to `send` with these tokens. One that was sent settled is
    /// `Accepted` once it is written, and one whose credit was withdrawn in time is `Released`.
    Outcome {
        link: LinkId,
        /// Each token with a receipt, unless the peer has settled it.
        deliveries: Vec<(u64, Option<Receipt>)>,
        outcome: Option<Outcome>,
        transaction: Option<TransactionId>,
    },
    /// Call `detach`, unless this is the answer to it.
    Detach { link: LinkId, closed: bool, error: Option<Error> },
    /// Call `end`, unless this is the answer to it. The session's links end with it.
    End { session: SessionId, links: Vec<LinkId>, error: Option<Error> },
    /// Call `close`, unless this is the answer to it.
    Close { error: Option<Error> },
    /// The engine has closed the connection. Write what is left of the output, and hang up.
    Failed(Error),
}
