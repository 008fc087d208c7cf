//! Bridges: copies between this network's destinations, and destinations of other brokers.

pub mod driver;
pub mod jms;
mod settings;

pub use settings::*;
