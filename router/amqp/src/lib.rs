//! AMQP 1.0 codec and connection engine, without I/O.

pub mod codec;

pub use codec::{DecodeError, Value};
