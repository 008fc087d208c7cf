//! What became of a delivery.

use std::sync::Arc;

use super::{Error, TransactionId, composite, descriptor, start_composite};
use crate::codec::{DecodeError, Decoder, Encode, Item, Value};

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
    /// A coordinator's answer to a declare.
    Declared(TransactionId),
}

impl Encode for Outcome {
    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Accepted => start_composite(out, descriptor::ACCEPTED),
            Self::Rejected(error) => start_composite(out, descriptor::REJECTED).optional(error.as_deref()),
            Self::Declared(id) => start_composite(out, descriptor::DECLARED).field(id),
            Self::Released => start_composite(out, descriptor::RELEASED),
            Self::Modified { failed, undeliverable_here } => {
                start_composite(out, descriptor::MODIFIED).flag(*failed).flag(*undeliverable_here)
            }
        }
        .finish();
    }
}

impl Outcome {
    fn decode(code: u64, mut fields: Decoder<'_>) -> Result<Option<Self>, DecodeError> {
        Ok(Some(match code {
            descriptor::ACCEPTED => Self::Accepted,
            descriptor::REJECTED => Self::Rejected(fields.field(Error::decode)?.map(Arc::new)),
            descriptor::RELEASED => Self::Released,
            descriptor::MODIFIED => {
                Self::Modified { failed: fields.flag()?, undeliverable_here: fields.flag()? }
            }
            descriptor::DECLARED => Self::Declared(fields.required("txn-id", TransactionId::decode)?),
            descriptor::RECEIVED => return Ok(None),
            _ => return Err(DecodeError::Invalid("a delivery state is unknown")),
        }))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    pub outcome: Option<Outcome>,
    /// The transaction that the transfer or the outcome is part of.
    pub transaction: Option<TransactionId>,
}

impl State {
    pub(super) fn decode(item: Item<'_>) -> Result<Self, DecodeError> {
        let (code, mut fields) = composite(item)?;
        if code != descriptor::TRANSACTIONAL_STATE {
            return Ok(Self { outcome: Outcome::decode(code, fields)?, transaction: None });
        }
        let transaction = Some(fields.required("txn-id", TransactionId::decode)?);
        let outcome = fields.field(composite)?.map(|(code, fields)| Outcome::decode(code, fields));
        Ok(Self { outcome: outcome.transpose()?.flatten(), transaction })
    }

    /// `None` if there is nothing to write.
    pub(super) fn stated(&self) -> Option<&Self> {
        (self.outcome.is_some() || self.transaction.is_some()).then_some(self)
    }
}

impl Encode for State {
    fn encode(&self, out: &mut Vec<u8>) {
        match (self.transaction, &self.outcome) {
            (Some(id), outcome) => {
                start_composite(out, descriptor::TRANSACTIONAL_STATE)
                    .field(id)
                    .optional(outcome.as_ref())
                    .finish();
            }
            (None, Some(outcome)) => outcome.encode(out),
            (None, None) => Value::Null.encode(out),
        }
    }
}
