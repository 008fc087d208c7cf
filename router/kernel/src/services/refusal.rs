//! Why the router turns a client's request down. Listeners map each case to their protocol's codes.

use apus_message::{NameError, RouterName};

use crate::Size;
use crate::services::StoreError;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    InvalidName(#[from] NameError),
    #[error(
        "router `{router}` has no {kind} `{name}`; check the name, add it to the configuration, \
         or set `auto-create: true`"
    )]
    UnknownDestination { router: RouterName, kind: &'static str, name: String },
    #[error(
        "router `{0}` is not known here; check the name, link to it, or add it under \
         `routing.static-routes` to store messages until it appears"
    )]
    UnknownRouter(RouterName),
    #[error("queue `{queue}` is full ({limit}); add consumers or raise the limit")]
    QueueFull { queue: String, limit: String },
    #[error("a message of {size} bytes is larger than `max-message-size` ({limit})")]
    TooLarge { size: u64, limit: Size },
    /// Its credentials are wrong or missing.
    #[error("{0}")]
    Unauthenticated(String),
    /// The message is not what its destination asks for.
    #[error("{0}")]
    Malformed(String),
    /// The router or broker that would have to answer cannot be reached.
    #[error("{0}")]
    Unreachable(String),
    #[error("{0}")]
    NotPermitted(String),
    /// An exclusive queue or a subscription has a consumer that stands in the way.
    #[error("{0}")]
    InUse(String),
    #[error("there is no durable subscription {0:?}")]
    UnknownSubscription(String),
    #[error("{0}")]
    LimitReached(String),
    #[error("{0} is not supported")]
    Unsupported(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}
