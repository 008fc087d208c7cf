//! Frames and the performatives that they carry. Fields that nothing here uses are skipped.

mod error;
mod frame;
mod outcome;
mod sasl;
mod setup;
mod terminus;
mod traffic;
mod transaction;

pub use error::{Error, condition};
pub(crate) use frame::{
    AMQP_HEADER, FRAME_HEADER_BYTES, Frame, FrameType, Performative, SASL_HEADER, write_frame,
};
pub use outcome::Outcome;
pub(crate) use outcome::State;
pub use sasl::Credentials;
pub(crate) use sasl::Sasl;
pub use setup::{Attach, Open, Role, SenderSettleMode};
pub(crate) use setup::{Begin, Detach, Ending};
pub use terminus::Terminus;
pub(crate) use traffic::{Disposition, Flow, LinkFlow, Transfer};
pub use transaction::{Control, TransactionId};

use crate::codec::{self, DecodeError, Decoder, Descriptor, Encode, Item, Symbol, Value};

macro_rules! descriptors {
    ($($constant:ident = $code:literal $name:literal,)*) => {
        pub(crate) mod descriptor {
            $(pub const $constant: u64 = $code;)*
            pub const NAMES: &[(&str, u64)] = &[$(($name, $code)),*];
        }
    };
}

descriptors! {
    OPEN = 0x10 "amqp:open:list",
    BEGIN = 0x11 "amqp:begin:list",
    ATTACH = 0x12 "amqp:attach:list",
    FLOW = 0x13 "amqp:flow:list",
    TRANSFER = 0x14 "amqp:transfer:list",
    DISPOSITION = 0x15 "amqp:disposition:list",
    DETACH = 0x16 "amqp:detach:list",
    END = 0x17 "amqp:end:list",
    CLOSE = 0x18 "amqp:close:list",
    ERROR = 0x1d "amqp:error:list",
    RECEIVED = 0x23 "amqp:received:list",
    ACCEPTED = 0x24 "amqp:accepted:list",
    REJECTED = 0x25 "amqp:rejected:list",
    RELEASED = 0x26 "amqp:released:list",
    MODIFIED = 0x27 "amqp:modified:list",
    SOURCE = 0x28 "amqp:source:list",
    TARGET = 0x29 "amqp:target:list",
    COORDINATOR = 0x30 "amqp:coordinator:list",
    DECLARE = 0x31 "amqp:declare:list",
    DISCHARGE = 0x32 "amqp:discharge:list",
    DECLARED = 0x33 "amqp:declared:list",
    TRANSACTIONAL_STATE = 0x34 "amqp:transactional-state:list",
    SASL_MECHANISMS = 0x40 "amqp:sasl-mechanisms:list",
    SASL_INIT = 0x41 "amqp:sasl-init:list",
    SASL_CHALLENGE = 0x42 "amqp:sasl-challenge:list",
    SASL_RESPONSE = 0x43 "amqp:sasl-response:list",
    SASL_OUTCOME = 0x44 "amqp:sasl-outcome:list",
    AMQP_VALUE = 0x77 "amqp:amqp-value:*",
}

/// A map with symbols for keys.
pub type Fields = Vec<(String, Value)>;

/// The descriptor and the fields of a described list.
#[inline]
fn composite(item: Item<'_>) -> Result<(u64, Decoder<'_>), DecodeError> {
    fields_of(item.described()?)
}

#[inline(always)]
fn fields_of<'a>((descriptor, list): (Descriptor<'a>, Item<'a>)) -> Result<(u64, Decoder<'a>), DecodeError> {
    let code = descriptor.code(descriptor::NAMES).ok_or(DecodeError::Invalid("a descriptor is unknown"))?;
    Ok((code, list.list()?))
}

#[inline]
fn start_composite(out: &mut Vec<u8>, descriptor: u64) -> codec::Compound<'_> {
    codec::list(codec::described(out, descriptor))
}

fn text(item: Item<'_>) -> Result<String, DecodeError> {
    item.str().map(String::from)
}

fn name_of(value: &Value) -> Result<String, DecodeError> {
    value.as_str().map(String::from).ok_or(DecodeError::Invalid("expected a symbol"))
}

/// A field that may hold one symbol or an array of them.
fn decode_symbols(fields: &mut Decoder<'_>) -> Result<Vec<String>, DecodeError> {
    match fields.field(Item::to_value)? {
        None => Ok(Vec::new()),
        Some(Value::Array(values) | Value::List(values)) => values.iter().map(name_of).collect(),
        Some(value) => Ok(vec![name_of(&value)?]),
    }
}

fn encode_symbols(symbols: &[String]) -> Option<Value> {
    (!symbols.is_empty()).then(|| Value::Array(symbols.iter().map(|name| Value::symbol(name)).collect()))
}

fn decode_fields(fields: &mut Decoder<'_>) -> Result<Fields, DecodeError> {
    match fields.field(Item::to_value)? {
        None => Ok(Vec::new()),
        Some(Value::Map(map)) => map.into_iter().map(|(key, value)| Ok((name_of(&key)?, value))).collect(),
        Some(_) => Err(DecodeError::Invalid("expected a map")),
    }
}

fn encode_fields(fields: &Fields) -> Option<impl Encode> {
    struct Map<'a>(&'a Fields);

    impl Encode for Map<'_> {
        fn encode(&self, out: &mut Vec<u8>) {
            let entries = self.0.iter();
            entries.fold(codec::map(out), |map, (key, value)| map.field(Symbol(key)).field(value)).finish();
        }
    }

    (!fields.is_empty()).then_some(Map(fields))
}
