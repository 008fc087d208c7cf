//! The gRPC status for each way in which a call can fail.

use apus_kernel::Size;
use apus_kernel::services::{AdminError, Refusal, StoreError, Taken};
use apus_message::{Address, Selector};
use tonic::{Code, Status};

const EVICTED: &str = "this subscriber fell too far behind, and its topic has `slow-subscriber: disconnect`";

pub fn refused(refusal: Refusal) -> Status {
    AdminError::from(refusal).into()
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

pub fn parse_selector(text: &str) -> Result<Option<Selector>, Status> {
    Selector::parse(text).map_err(|error| Status::invalid_argument(error.to_string()))
}

/// Names the setting behind tonic's limit on the size of a request.
pub fn unreadable(status: Status, max_message_size: Size) -> Status {
    match status.code() {
        Code::OutOfRange => {
            Status::out_of_range(format!("a message is larger than `max-message-size` ({max_message_size})"))
        }
        _ => status,
    }
}

/// Whether there are deliveries, or why there will be no more.
pub fn has_deliveries(taken: Taken) -> Result<bool, Status> {
    match taken {
        Taken::Some => Ok(true),
        Taken::Nothing => Ok(false),
        Taken::Closed => Err(Status::not_found("the queue has been deleted")),
        Taken::Evicted => Err(Status::resource_exhausted(EVICTED)),
        Taken::Refused(refusal) => Err(refused(refusal)),
    }
}
