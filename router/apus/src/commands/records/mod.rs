//! Between streams of bytes and messages, for the commands that work in pipes.

mod cutter;
mod delimiter;
mod input;
mod json;
mod json_value;
mod render;
mod rfh2;
mod shape;
mod source;

use apus_kernel::Span;
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

pub use self::cutter::Position;
pub use self::input::Input;
pub use self::render::{Format, Renderer, unwrap_rfh2};
pub use self::source::{Record, Source};

pub fn parse_duration(text: &str) -> Result<std::time::Duration, Error> {
    Span::deserialize(StrDeserializer::new(text)).map(|span| span.0)
}
