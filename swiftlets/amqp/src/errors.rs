//! The AMQP errors that stand for the router's refusals.

use apus_amqp::{Error, condition};
use apus_kernel::services::{Refusal, StoreError};
use apus_message::ContentError;

pub fn refused(refusal: impl Into<Refusal>) -> Error {
    let refusal = refusal.into();
    let condition = match refusal {
        // JMS clients turn this condition, and no other, into an InvalidDestinationException.
        Refusal::InvalidName(_)
        | Refusal::UnknownDestination { .. }
        | Refusal::UnknownRouter(_)
        | Refusal::UnknownSubscription(_) => condition::NOT_FOUND,
        Refusal::QueueFull { .. } | Refusal::LimitReached(_) | Refusal::Store(StoreError::Full) => {
            condition::RESOURCE_LIMIT_EXCEEDED
        }
        Refusal::TooLarge { .. } => condition::MESSAGE_SIZE_EXCEEDED,
        Refusal::Malformed(_) => condition::INVALID_FIELD,
        Refusal::Unreachable(_) => condition::PRECONDITION_FAILED,
        Refusal::Unauthenticated(_) | Refusal::NotPermitted(_) => condition::UNAUTHORIZED_ACCESS,
        Refusal::InUse(_) => condition::RESOURCE_LOCKED,
        Refusal::Unsupported(_) => condition::NOT_IMPLEMENTED,
        Refusal::Store(StoreError::Failed(_) | StoreError::Closed) => condition::INTERNAL_ERROR,
    };
    Error::new(condition, refusal)
}

/// Whether rejecting the message is not enough, as its sender has broken the link's rules.
pub fn ends_link(error: &Error) -> bool {
    error.condition == condition::TRANSFER_LIMIT_EXCEEDED
}

pub fn link_ended() -> Error {
    Error::new(condition::ILLEGAL_STATE, "the router had closed a link that a message was on")
}

pub fn undecodable(error: ContentError) -> Error {
    Error::new(condition::DECODE_ERROR, error)
}

pub fn unsupported(feature: &str) -> Error {
    refused(Refusal::Unsupported(feature.into()))
}
