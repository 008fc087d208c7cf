//! Messages, addresses and topic patterns. Nothing here does I/O.

mod address;
mod message;
mod name;
mod pattern;

pub use address::{Address, Kind};
pub use message::{Envelope, Message, Timestamp};
pub use name::{MAX_NAME_BYTES, NameError, QueueName, RouterName};
pub use pattern::TopicPattern;
