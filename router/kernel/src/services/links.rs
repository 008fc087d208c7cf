//! What operators see of live links, and of the topic interest that has come over them.

use apus_message::{RouterName, TopicPattern};

/// One direction of a link since it came up, after compression.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub bytes: u64,
    /// The part that carries no messages: routes, heartbeats and receipts.
    pub control_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LinkStatus {
    pub peer: RouterName,
    pub dialled_here: bool,
    /// The label that the dialling side has for it.
    pub connector: String,
    pub cost: u32,
    pub version: u32,
    /// The codec.
    pub compression: Option<&'static str>,
    /// Bytes a second.
    pub max_bandwidth: Option<u64>,
    pub sent: Traffic,
    pub received: Traffic,
    /// Packets that a route filter has stopped.
    pub filtered: u64,
    /// Above zero if the peer's clock is ahead.
    pub clock_skew_ms: Option<i64>,
}

/// Something that this router publishes to another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InterestStatus {
    pub router: RouterName,
    pub pattern: TopicPattern,
    pub selector: Option<String>,
    pub durable: bool,
    /// Configured here, rather than announced.
    pub is_static: bool,
    /// What the links on the way demand besides, each of the topics that match its pattern.
    pub link_selectors: Vec<(TopicPattern, String)>,
}
