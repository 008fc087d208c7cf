//! The `queues` section.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use apus_kernel::Size;
use apus_kernel::services::DeadLettering;
use apus_message::{Address, PatternMap, QueueName, TopicPattern, schema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An entry with wildcards lets matching queues be made on first use, and hands its settings down.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct QueuesSettings(pub BTreeMap<QueuePattern, QueueSettings>);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ConsumerMode {
    /// Consumers take turns.
    #[default]
    Shared,
    /// A second consumer is refused.
    Exclusive,
    /// The one that has been attached longest gets everything, and the others wait for it to go.
    ActiveStandby,
}

/// A key that is left out comes from the most specific [wildcard entry](configuration.md#wildcards) that
/// has it. `dlq` inherits nothing, and the three keys about dead letters do not apply to it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct QueueSettings {
    /// Messages held, delivered or not, before producers wait and transactions fail. Without it there is no
    /// limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_messages: Option<NonZeroU64>,
    /// Bytes held before producers wait and transactions fail. A single message larger than this is
    /// refused. Without it there is no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_bytes: Option<Size>,
    /// Failed deliveries after which a message is [dead-lettered](configuration.md#dead-letters). `0` means
    /// no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = DeadLettering::DEFAULT_MAX_DELIVERIES))]
    pub max_deliveries: Option<u32>,
    /// Where dead letters go; `name@router` works too. If it refuses one, `dlq` gets it. While it is full,
    /// they stay where they were.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = QueueName::DEAD_LETTER))]
    pub dead_letter_queue: Option<Address>,
    /// Whether expired messages are dead-lettered rather than counted and dropped.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = false))]
    pub dead_letter_expired: Option<bool>,
    /// How its consumers share the messages.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("default" = ConsumerMode::default()))]
    pub consumer_mode: Option<ConsumerMode>,
    /// Whether other routers may send to it. The default is the top-level `global`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub global: Option<bool>,
}

impl QueueSettings {
    /// Each key from the most specific entry that has it. `None` if no entry matches the queue.
    pub(crate) fn inherited(entries: &PatternMap<QueueSettings>, name: &QueueName) -> Option<Self> {
        let matching = entries.covering(&name.as_str().parse().ok()?).into_iter();
        matching.map(|(_, settings)| settings.clone()).reduce(Self::or)
    }

    pub(crate) fn or(self, fallback: Self) -> Self {
        Self {
            max_messages: self.max_messages.or(fallback.max_messages),
            max_bytes: self.max_bytes.or(fallback.max_bytes),
            max_deliveries: self.max_deliveries.or(fallback.max_deliveries),
            dead_letter_queue: self.dead_letter_queue.or(fallback.dead_letter_queue),
            dead_letter_expired: self.dead_letter_expired.or(fallback.dead_letter_expired),
            consumer_mode: self.consumer_mode.or(fallback.consumer_mode),
            global: self.global.or(fallback.global),
        }
    }
}

/// A queue's name, or one with wildcards as in a topic pattern. Names that begin with `sys$` or `tmp$` are
/// the router's own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "TopicPattern", into = "TopicPattern")]
#[schemars(transform = schema::name("queue pattern", format!(r"(?!sys\$|tmp\$){}", schema::wildcards())))]
pub struct QueuePattern(pub TopicPattern);

impl TryFrom<TopicPattern> for QueuePattern {
    type Error = String;

    fn try_from(pattern: TopicPattern) -> Result<Self, String> {
        if QueueName::is_reserved(pattern.as_str()) {
            return Err(format!("`{pattern}`: names that begin with `sys$` or `tmp$` are the router's own"));
        }
        Ok(Self(pattern))
    }
}

impl From<QueuePattern> for TopicPattern {
    fn from(pattern: QueuePattern) -> Self {
        pattern.0
    }
}
