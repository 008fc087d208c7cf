//! The keys `routing.parking` and `routing.outbox`.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use apus_kernel::Size;
use apus_kernel::services::Limits;
use apus_message::RouterName;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ParkingSettings {
    /// Whether messages are parked here at all. Turning it off evicts them; their origins still have them.
    pub enabled: bool,
    /// The quota, shared among the targets and then among their lanes. A batch counts 1 KiB more than its
    /// size.
    pub max_bytes: Size,
}

impl Default for ParkingSettings {
    fn default() -> Self {
        Self { enabled: true, max_bytes: Size::mebibytes(1024) }
    }
}

/// The limits hold for [each lane by itself](federation.md#outboxes). There, producers to a queue wait, and
/// the lane for topics gives up its oldest messages.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct OutboxSettings {
    /// The messages that a lane may hold. Without it there is no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_messages: Option<NonZeroU64>,
    /// The bytes that a lane may hold. Without it there is no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_bytes: Option<Size>,
    /// Other limits for the lanes to single routers.
    pub routers: BTreeMap<RouterName, OutboxLimits>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct OutboxLimits {
    /// The messages that a lane to this router may hold. The default is `routing.outbox.max-messages`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_messages: Option<NonZeroU64>,
    /// The bytes that a lane to this router may hold. The default is `routing.outbox.max-bytes`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_bytes: Option<Size>,
}

impl OutboxSettings {
    pub fn limits(&self, router: &RouterName) -> Limits {
        let own = self.routers.get(router).copied().unwrap_or_default();
        Limits {
            max_messages: own.max_messages.or(self.max_messages),
            max_bytes: own.max_bytes.or(self.max_bytes),
        }
    }
}
