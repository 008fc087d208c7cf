//! The AMQP 1.0 type system.
//!
//! [`Decoder`] and [`Item`] read encoded values in place and never allocate. [`Item::to_value`] builds
//! an owned [`Value`], whose size follows the bytes that are there and never a declared length or count.

pub(crate) mod code;
mod decode;
mod encode;
mod item;
mod value;

pub use decode::{MAX_DEPTH, MAX_VALUES};
pub use encode::{Compound, Encode, Symbol, Time, described, list, map};
pub use item::{DecodeError, Decoder, Descriptor, Item};
pub use value::Value;
