//! What became of a delivery.

use std::sync::Arc;

use super::{Error, composite, descriptor, start_composite};
use crate::codec::{DecodeError, Encode, Item};

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Accepted,
    /// The error is shared, as one disposition may reject many deliveries.
    Rejected(Option<Arc<Error>>),
    Released,
    Modified {
        failed: bool,
        undeliverable_here: bool,
    },
}

impl Encode for Outcome {
    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Accepted => start_composite(out, descriptor::ACCEPTED),
            Self::Rejected(error) => start_composite(out, descriptor::REJECTED).optional(error.as_deref()),
            Self::Released => start_composite(out, descriptor::RELEASED),
            Self::Modified { failed, undeliverable_here } => {
                start_composite(out, descriptor::MODIFIED).flag(*failed).flag(*undeliverable_here)
            }
        }
        .finish();
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum State {
    #[default]
    Undecided,
    Decided(Outcome),
    Transactional,
}

impl State {
    pub fn outcome(&self) -> Option<&Outcome> {
        match self {
            Self::Decided(outcome) => Some(outcome),
            _ => None,
        }
    }

    pub(super) fn decode(item: Item<'_>) -> Result<Self, DecodeError> {
        let (code, mut fields) = composite(item)?;
        Ok(Self::Decided(match code {
            descriptor::ACCEPTED => Outcome::Accepted,
            descriptor::REJECTED => Outcome::Rejected(fields.field(Error::decode)?.map(Arc::new)),
            descriptor::RELEASED => Outcome::Released,
            descriptor::MODIFIED => {
                Outcome::Modified { failed: fields.flag()?, undeliverable_here: fields.flag()? }
            }
            descriptor::RECEIVED => return Ok(Self::Undecided),
            descriptor::TRANSACTIONAL_STATE => return Ok(Self::Transactional),
            _ => return Err(DecodeError::Invalid("a delivery state is unknown")),
        }))
    }
}
