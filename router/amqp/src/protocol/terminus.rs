//! The two ends of a link.

use super::{
    Fields, Outcome, State, composite, decode_fields, decode_symbols, descriptor, encode_fields,
    encode_symbols, start_composite, text,
};
use crate::codec::{Compound, DecodeError, Item, Symbol};

/// A source or a target.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Terminus {
    pub address: Option<String>,
    /// 0 for nothing, 1 for the configuration, 2 for unsettled state too.
    pub durable: u32,
    pub expiry_policy: Option<String>,
    pub dynamic: bool,
    pub capabilities: Vec<String>,
    /// Sources only.
    pub distribution_mode: Option<String>,
    /// Sources only.
    pub filters: Fields,
    /// Sources only: what becomes of deliveries that end without an outcome.
    pub default_outcome: Option<Outcome>,
    /// Sources only.
    pub outcomes: Vec<String>,
    /// Targets only: the link leads to the transaction coordinator, which has capabilities alone.
    pub coordinator: bool,
}

impl Terminus {
    pub fn at(address: &str) -> Self {
        Self { address: Some(address.into()), ..Self::default() }
    }

    pub fn has(&self, capability: &str) -> bool {
        self.capabilities.iter().any(|own| own == capability)
    }

    pub(super) fn decode(item: Item<'_>) -> Result<Self, DecodeError> {
        let (code, mut fields) = composite(item)?;
        let mut terminus = Self::default();
        match code {
            descriptor::COORDINATOR => terminus.coordinator = true,
            descriptor::SOURCE | descriptor::TARGET => {
                terminus.address = fields.field(text)?;
                terminus.durable = fields.field(Item::unsigned)?.unwrap_or(0);
                terminus.expiry_policy = fields.field(text)?;
                fields.skip(1)?;
                terminus.dynamic = fields.flag()?;
                fields.skip(1)?;
            }
            _ => return Err(DecodeError::Invalid("expected a source or a target")),
        }
        if code == descriptor::SOURCE {
            terminus.distribution_mode = fields.field(text)?;
            terminus.filters = decode_fields(&mut fields)?;
            terminus.default_outcome = fields.field(State::decode)?.and_then(|state| state.outcome);
            terminus.outcomes = decode_symbols(&mut fields)?;
        }
        terminus.capabilities = decode_symbols(&mut fields)?;
        Ok(terminus)
    }

    pub(super) fn encode_source(&self, out: &mut Vec<u8>) {
        self.node(out, descriptor::SOURCE)
            .optional(self.distribution_mode.as_deref().map(Symbol))
            .optional(encode_fields(&self.filters))
            .optional(self.default_outcome.as_ref())
            .optional(encode_symbols(&self.outcomes))
            .optional(encode_symbols(&self.capabilities))
            .finish();
    }

    pub(super) fn encode_target(&self, out: &mut Vec<u8>) {
        let fields = match self.coordinator {
            true => start_composite(out, descriptor::COORDINATOR),
            false => self.node(out, descriptor::TARGET),
        };
        fields.optional(encode_symbols(&self.capabilities)).finish();
    }

    fn node<'a>(&self, out: &'a mut Vec<u8>, descriptor: u64) -> Compound<'a> {
        start_composite(out, descriptor)
            .optional(self.address.as_ref())
            .optional((self.durable > 0).then_some(self.durable))
            .optional(self.expiry_policy.as_deref().map(Symbol))
            .skip(1)
            .flag(self.dynamic)
            .skip(1)
    }
}
