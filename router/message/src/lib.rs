//! Messages, addresses and topic patterns. Nothing here does I/O.

mod address;
mod content;
mod edit;
mod message;
mod name;
mod pattern;
mod payload;
mod properties;
mod section;

pub use address::{Address, Kind};
pub use apus_amqp::Value;
pub use content::{Body, Content};
pub use message::{Envelope, Message, Timestamp};
pub use name::{MAX_NAME_BYTES, NameError, QueueName, RouterName};
pub use pattern::TopicPattern;
pub use properties::{MessageId, Properties};
pub use section::ContentError;
