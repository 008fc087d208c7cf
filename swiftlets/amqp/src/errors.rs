//! The AMQP errors that stand for the router's refusals.

use apus_amqp::{Error, condition};
use apus_kernel::services::{Refusal, StoreError};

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
        Refusal::NotPermitted(_) => condition::UNAUTHORIZED_ACCESS,
        Refusal::InUse(_) => "amqp:resource-locked",
        Refusal::Unsupported(_) => condition::NOT_IMPLEMENTED,
        Refusal::Store(StoreError::Failed(_) | StoreError::Closed) => condition::INTERNAL_ERROR,
    };
    Error::new(condition, refusal)
}

pub fn unsupported(feature: &str) -> Error {
    refused(Refusal::Unsupported(feature.into()))
}
