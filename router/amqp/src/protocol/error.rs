//! The error that ends a link, a session or a connection, or rejects a message.

use std::fmt;

use super::{Fields, composite, decode_fields, descriptor, encode_fields, start_composite};
use crate::codec::{DecodeError, Encode, Item, Symbol};

/// A peer's text goes into logs and dead-letter reasons, so it is cut at this length.
const MAX_TEXT_BYTES: usize = 1024;

pub mod condition {
    pub const INTERNAL_ERROR: &str = "amqp:internal-error";
    pub const NOT_FOUND: &str = "amqp:not-found";
    pub const UNAUTHORIZED_ACCESS: &str = "amqp:unauthorized-access";
    pub const DECODE_ERROR: &str = "amqp:decode-error";
    pub const RESOURCE_LIMIT_EXCEEDED: &str = "amqp:resource-limit-exceeded";
    pub const INVALID_FIELD: &str = "amqp:invalid-field";
    pub const NOT_IMPLEMENTED: &str = "amqp:not-implemented";
    pub const RESOURCE_LOCKED: &str = "amqp:resource-locked";
    pub const PRECONDITION_FAILED: &str = "amqp:precondition-failed";
    pub const RESOURCE_DELETED: &str = "amqp:resource-deleted";
    pub const ILLEGAL_STATE: &str = "amqp:illegal-state";
    pub const FRAME_SIZE_TOO_SMALL: &str = "amqp:frame-size-too-small";
    pub const CONNECTION_FORCED: &str = "amqp:connection:forced";
    pub const FRAMING_ERROR: &str = "amqp:connection:framing-error";
    pub const HANDLE_IN_USE: &str = "amqp:session:handle-in-use";
    pub const UNATTACHED_HANDLE: &str = "amqp:session:unattached-handle";
    pub const TRANSFER_LIMIT_EXCEEDED: &str = "amqp:link:transfer-limit-exceeded";
    pub const MESSAGE_SIZE_EXCEEDED: &str = "amqp:link:message-size-exceeded";
    pub const UNKNOWN_TRANSACTION: &str = "amqp:transaction:unknown-id";
    pub const TRANSACTION_ROLLBACK: &str = "amqp:transaction:rollback";
}

#[derive(Clone, Debug, PartialEq)]
pub struct Error {
    pub condition: String,
    pub description: String,
    pub info: Fields,
}

impl Error {
    pub fn new(condition: &str, description: impl fmt::Display) -> Self {
        Self { condition: condition.into(), description: description.to_string(), info: Vec::new() }
    }

    pub(crate) fn cut_to(mut self, description_bytes: usize) -> Self {
        self.description.truncate(self.description.floor_char_boundary(description_bytes));
        self
    }

    pub(super) fn decode(item: Item<'_>) -> Result<Self, DecodeError> {
        let (descriptor::ERROR, mut fields) = composite(item)? else {
            return Err(DecodeError::Invalid("expected an error"));
        };
        let cut = |text: &str| text[..text.floor_char_boundary(MAX_TEXT_BYTES)].to_owned();
        Ok(Self {
            condition: cut(fields.required("condition", Item::str)?),
            description: cut(fields.field(Item::str)?.unwrap_or_default()),
            info: decode_fields(&mut fields)?,
        })
    }
}

impl Encode for Error {
    fn encode(&self, out: &mut Vec<u8>) {
        start_composite(out, descriptor::ERROR)
            .field(Symbol(&self.condition))
            .field(&self.description)
            .optional(encode_fields(&self.info))
            .finish();
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.description.as_str() {
            "" => formatter.write_str(&self.condition),
            description => write!(formatter, "{description} ({})", self.condition),
        }
    }
}

impl std::error::Error for Error {}

impl From<DecodeError> for Error {
    fn from(error: DecodeError) -> Self {
        Self::new(condition::DECODE_ERROR, format_args!("a frame is not valid AMQP 1.0: {error}"))
    }
}
