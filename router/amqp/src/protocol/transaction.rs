//! What a client says to a transaction coordinator.

use super::{composite, descriptor, start_composite};
use crate::codec::{self, DecodeError, Decoder, Encode, Item};

/// Eight bytes on the wire. Any other length is read as zero, which a coordinator must not hand out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct TransactionId(pub u64);

impl TransactionId {
    pub(super) fn decode(item: Item<'_>) -> Result<Self, DecodeError> {
        Ok(Self(item.binary()?.try_into().map_or(0, u64::from_be_bytes)))
    }
}

impl Encode for TransactionId {
    fn encode(&self, out: &mut Vec<u8>) {
        self.0.to_be_bytes()[..].encode(out);
    }
}

/// Encodes as a whole message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    /// A global transaction is part of a distributed one.
    Declare {
        global: bool,
    },
    Discharge {
        id: TransactionId,
        fail: bool,
    },
}

impl Control {
    pub fn from_payload(payload: &[u8]) -> Result<Self, DecodeError> {
        let mut sections = Decoder::new(payload);
        while !sections.is_empty() {
            let (section, body) = sections.item()?.described()?;
            if section.code(descriptor::NAMES) != Some(descriptor::AMQP_VALUE) {
                continue;
            }
            match composite(body)? {
                (descriptor::DECLARE, mut fields) => {
                    return Ok(Self::Declare { global: fields.field(Ok)?.is_some() });
                }
                (descriptor::DISCHARGE, mut fields) => {
                    let id = fields.required("txn-id", TransactionId::decode)?;
                    return Ok(Self::Discharge { id, fail: fields.flag()? });
                }
                _ => break,
            }
        }
        Err(DecodeError::Invalid("expected a declare or a discharge"))
    }
}

impl Encode for Control {
    fn encode(&self, out: &mut Vec<u8>) {
        let body = codec::described(out, descriptor::AMQP_VALUE);
        match *self {
            Self::Declare { global } => start_composite(body, descriptor::DECLARE).flag(global),
            Self::Discharge { id, fail } => start_composite(body, descriptor::DISCHARGE).field(id).flag(fail),
        }
        .finish();
    }
}
