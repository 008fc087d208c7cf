//! Messages, addresses, topic patterns and selectors. Nothing here does I/O.

mod address;
mod burst;
mod content;
mod edit;
mod handling;
mod heading;
mod message;
mod name;
mod pattern;
mod pattern_map;
mod payload;
mod properties;
mod publication;
mod rfh2;
pub mod schema;
mod section;
mod selector;
mod user_id;

pub use address::{Address, Kind};
pub use apus_amqp::Value;
pub use burst::Burst;
pub use content::{Body, Content};
pub use handling::Handling;
pub use message::{Envelope, Message, Timestamp};
pub use name::{MAX_NAME_BYTES, NameError, QueueName, RouterName};
pub use pattern::TopicPattern;
pub use pattern_map::PatternMap;
pub use properties::{MessageId, Properties};
pub use publication::PublicationError;
pub use rfh2::{ByteOrder, Converted, Payload, Rfh2, Rfh2Error};
pub use section::ContentError;
pub use selector::{Selector, SelectorError, SelectorIndex};
