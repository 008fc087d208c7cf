//! What a connection's untyped bodies are sent as.

use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MessageType {
    Text,
    Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected `text` or `bytes`")]
pub struct MessageTypeError;

impl MessageType {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Bytes => "bytes",
        }
    }
}

impl FromStr for MessageType {
    type Err = MessageTypeError;

    fn from_str(text: &str) -> Result<Self, MessageTypeError> {
        [Self::Text, Self::Bytes].into_iter().find(|kind| kind.as_str() == text).ok_or(MessageTypeError)
    }
}
