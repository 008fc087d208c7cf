//! Why a call failed, told apart by what the caller can do about it.

use std::error::Error as _;

use tonic::{Code, Status};

use crate::RouterUrl;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("cannot reach a router at {url}: {cause}; check the URL, and that the router runs")]
    Unreachable { url: String, cause: String },
    #[error(
        "{url} does not answer as a router's gRPC listener ({cause}); \
         use the port of `grpc.listen`, not that of `amqp.listen` or `routing.listen`, \
         and https if `grpc.tls` is set"
    )]
    NoListener { url: String, cause: String },
    /// The router turned the request down, and did nothing.
    #[error("{reason}")]
    Refused { code: Code, reason: String },
    /// The request was not answered in time. It may still be.
    #[error("{reason}")]
    NoReply { reason: String },
    /// What was under way may or may not have been done.
    #[error("lost the router at {url}: {cause}")]
    Interrupted { url: String, cause: String },
}

impl Error {
    /// For a call that the router has already answered once.
    pub(crate) fn in_call(url: &RouterUrl, status: &Status) -> Self {
        use Code::{AlreadyExists, DataLoss, FailedPrecondition, InvalidArgument, NotFound, OutOfRange};
        use Code::{PermissionDenied, ResourceExhausted, Unauthenticated, Unimplemented};
        // A status with a source stands for a transport error, and was never sent by the router.
        match status.code() {
            code @ (InvalidArgument | NotFound | PermissionDenied | Unauthenticated | ResourceExhausted
            | FailedPrecondition | OutOfRange | Unimplemented | DataLoss | AlreadyExists)
                if status.source().is_none() =>
            {
                Self::Refused { code, reason: status.message().into() }
            }
            Code::DeadlineExceeded if status.source().is_none() => {
                Self::NoReply { reason: status.message().into() }
            }
            _ => Self::interrupted(url, root_cause(status)),
        }
    }

    pub(crate) fn at_start(url: &RouterUrl, status: &Status) -> Self {
        let mut causes = std::iter::successors(status.source(), |&cause| cause.source());
        if causes.any(|cause| cause.is::<tonic::ConnectError>()) {
            Self::Unreachable { url: url.to_string(), cause: root_cause(status) }
        } else if status.source().is_some() {
            Self::NoListener { url: url.to_string(), cause: root_cause(status) }
        } else if status.code() == Code::Unimplemented && status.message().is_empty() {
            Self::NoListener { url: url.to_string(), cause: "it serves another API".into() }
        } else {
            Self::in_call(url, status)
        }
    }

    pub(crate) fn interrupted(url: &RouterUrl, cause: impl Into<String>) -> Self {
        Self::Interrupted { url: url.to_string(), cause: cause.into() }
    }

    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Refused { .. })
    }
}

/// The outer layers say no more than "transport error".
fn root_cause(status: &Status) -> String {
    let root = std::iter::successors(status.source(), |&cause| cause.source()).last();
    root.map_or_else(|| status.message().into(), ToString::to_string)
}
