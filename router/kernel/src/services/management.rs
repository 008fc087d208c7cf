//! The admin API as one service: a call by its method's name, with encoded messages. Every way in
//! goes through it, so grants are checked and the audit log is written in one place.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Weak;

use apus_message::{NameError, RouterName};
use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::BoxStream;
pub use tonic::Code;

use crate::services::{Principal, Refusal, StoreError};

pub const MAX_ADMIN_REQUEST_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct AdminError {
    pub code: Code,
    pub message: String,
}

impl AdminError {
    pub fn new(code: Code, message: impl fmt::Display) -> Self {
        Self { code, message: message.to_string() }
    }

    pub fn invalid(message: impl fmt::Display) -> Self {
        Self::new(Code::InvalidArgument, message)
    }

    pub fn not_found(message: impl fmt::Display) -> Self {
        Self::new(Code::NotFound, message)
    }

    pub fn precondition(message: impl fmt::Display) -> Self {
        Self::new(Code::FailedPrecondition, message)
    }

    pub fn stopping() -> Self {
        StoreError::Closed.into()
    }
}

impl From<Refusal> for AdminError {
    fn from(refusal: Refusal) -> Self {
        let code = match &refusal {
            Refusal::InvalidName(_) | Refusal::Malformed(_) => Code::InvalidArgument,
            Refusal::UnknownDestination { .. }
            | Refusal::UnknownRouter(_)
            | Refusal::UnknownSubscription(_) => Code::NotFound,
            Refusal::QueueFull { .. } | Refusal::LimitReached(_) | Refusal::Store(StoreError::Full) => {
                Code::ResourceExhausted
            }
            Refusal::TooLarge { .. } => Code::OutOfRange,
            Refusal::Unauthenticated(_) => Code::Unauthenticated,
            Refusal::NotPermitted(_) => Code::PermissionDenied,
            Refusal::InUse(_) | Refusal::Unreachable(_) => Code::FailedPrecondition,
            Refusal::Unsupported(_) => Code::Unimplemented,
            Refusal::Store(_) => Code::Unavailable,
        };
        Self::new(code, refusal)
    }
}

impl From<NameError> for AdminError {
    fn from(error: NameError) -> Self {
        Self::invalid(error)
    }
}

/// Never a refusal: what was not synced in time may still be on disk.
impl From<StoreError> for AdminError {
    fn from(error: StoreError) -> Self {
        Self::new(Code::Unavailable, error)
    }
}

impl From<AdminError> for tonic::Status {
    fn from(error: AdminError) -> Self {
        Self::new(error.code, error.message)
    }
}

/// A call's encoded responses. Only a stream that ends without an error is complete.
pub type Responses = BoxStream<'static, Result<Bytes, AdminError>>;

/// Who makes a call, once logged in.
#[derive(Clone, Debug)]
pub struct Caller {
    pub principal: Principal,
    /// The listener's section, for the log.
    pub listener: &'static str,
    /// The client's socket address.
    pub peer: String,
}

/// The routers on which a user holds a right to everything.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reach {
    Everywhere,
    Routers(BTreeSet<RouterName>),
}

impl Reach {
    pub fn includes(&self, router: &RouterName) -> bool {
        match self {
            Self::Everywhere => true,
            Self::Routers(routers) => routers.contains(router),
        }
    }
}

/// A call that one router makes to another for a user. It may do what both the router and the user may.
#[derive(Clone)]
pub struct RoutedCall {
    pub method: String,
    pub request: Bytes,
    /// `None` from a router that has no users.
    pub user: Option<String>,
    pub monitors: Reach,
    pub administers: Reach,
}

#[async_trait]
pub trait Management: Send + Sync {
    /// Without a `router`, the call concerns this one.
    async fn call(
        &self,
        caller: Caller,
        router: Option<RouterName>,
        method: &str,
        request: Bytes,
    ) -> Result<Responses, AdminError>;

    async fn serve(&self, from: RouterName, call: RoutedCall) -> Result<Responses, AdminError>;
}

/// Carries admin calls over the routes.
#[async_trait]
pub trait RoutedCalls: Send + Sync {
    /// Other routers' calls go to it from now on.
    fn set_management(&self, management: Weak<dyn Management>);

    async fn call(&self, router: &RouterName, call: RoutedCall) -> Result<Responses, AdminError>;

    /// One round trip, which takes no grant.
    async fn echo(&self, router: &RouterName) -> Result<(), AdminError>;
}
