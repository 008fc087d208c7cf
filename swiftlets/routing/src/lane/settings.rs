//! The keys `routing.parking` and `routing.outbox`.

use std::collections::BTreeMap;
use std::num::NonZeroU64;

use apus_kernel::Size;
use apus_kernel::services::Limits;
use apus_message::RouterName;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ParkingSettings {
    /// Whether other routers' messages are stored here while their next hop is away.
    pub enabled: bool,
    /// For all targets together.
    pub max_bytes: Size,
}

impl Default for ParkingSettings {
    fn default() -> Self {
        Self { enabled: true, max_bytes: Size::mebibytes(1024) }
    }
}

/// The limits hold for each lane by itself, so that a full one leaves the others their room.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct OutboxSettings {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_messages: Option<NonZeroU64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_bytes: Option<Size>,
    /// What differs for single routers.
    pub routers: BTreeMap<RouterName, OutboxLimits>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct OutboxLimits {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_messages: Option<NonZeroU64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_bytes: Option<Size>,
}

impl OutboxSettings {
    pub(super) fn limits(&self, router: &RouterName) -> Limits {
        let own = self.routers.get(router).copied().unwrap_or_default();
        Limits {
            max_messages: own.max_messages.or(self.max_messages),
            max_bytes: own.max_bytes.or(self.max_bytes),
        }
    }
}
