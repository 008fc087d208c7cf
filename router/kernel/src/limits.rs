//! The `limits` section: what holds for the whole router, whatever the protocol.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Size, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct LimitSettings {
    /// The [budget for messages in memory](limits.md#memory), all together. It is at least twice
    /// `max-message-size`, and is no limit on the size of the process.
    pub memory: Size,
    /// The most that a message's annotations and properties may take. A message with more is refused.
    pub header_size: Size,
    /// A transaction is rolled back this long after its first send or acknowledgement, and its commit
    /// fails.
    pub transaction_age: Span,
}

impl Default for LimitSettings {
    fn default() -> Self {
        Self {
            memory: Size::mebibytes(2048),
            header_size: Size::mebibytes(1),
            transaction_age: Span::seconds(3600),
        }
    }
}
