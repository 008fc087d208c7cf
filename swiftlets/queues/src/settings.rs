//! The `queues` section.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroU64};

use apus_kernel::Size;
use apus_message::QueueName;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(transparent)]
pub struct QueuesSettings(pub BTreeMap<ConfiguredName, QueueSettings>);

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct QueueSettings {
    /// Messages held, delivered or not, before producers wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_messages: Option<NonZeroU64>,
    /// Bytes held before producers wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_bytes: Option<Size>,
    /// Failed deliveries after which a message goes to `dlq`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_deliveries: Option<NonZeroU32>,
    /// Whether other routers may send to it. The top-level `global` is the default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub global: Option<bool>,
}

/// A queue name that is not reserved for the router.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(try_from = "QueueName", into = "QueueName")]
pub struct ConfiguredName(pub QueueName);

impl TryFrom<QueueName> for ConfiguredName {
    type Error = String;

    fn try_from(name: QueueName) -> Result<Self, String> {
        if name.is_reserved() {
            return Err(format!("`{name}`: names that begin with `sys$` or `tmp$` are the router's own"));
        }
        Ok(Self(name))
    }
}

impl From<ConfiguredName> for QueueName {
    fn from(name: ConfiguredName) -> Self {
        name.0
    }
}
