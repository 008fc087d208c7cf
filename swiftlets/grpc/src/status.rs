//! The gRPC status for each way in which a call can fail.

use apus_kernel::services::{Refusal, StoreError};
use apus_message::Address;
use tonic::{Code, Status};

pub fn refused(refusal: Refusal) -> Status {
    let code = match &refusal {
        Refusal::InvalidName(_) | Refusal::Malformed(_) => Code::InvalidArgument,
        Refusal::UnknownDestination { .. } | Refusal::UnknownRouter(_) | Refusal::UnknownSubscription(_) => {
            Code::NotFound
        }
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
    Status::new(code, refusal.to_string())
}

/// Never a refusal: what was not synced in time may still be on disk.
pub fn not_synced(error: StoreError) -> Status {
    Status::unavailable(error.to_string())
}

pub fn stopping() -> Status {
    Status::unavailable("the router is stopping")
}

pub fn not_opened() -> Status {
    Status::invalid_argument("a call begins with `open`, and has it only once")
}

pub fn unknown_request() -> Status {
    Status::unimplemented("the request is empty, or of a kind that this release of the router does not know")
}

pub fn parse_address(text: &str) -> Result<Address, Status> {
    text.parse().map_err(|error| refused(Refusal::InvalidName(error)))
}
