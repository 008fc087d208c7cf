//! The `limits` section: what holds for the whole router, whatever the protocol.

use serde::{Deserialize, Serialize};

use crate::{Size, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct LimitSettings {
    /// What messages may take in memory, all together.
    pub memory: Size,
    /// A message's annotations and properties.
    pub header_size: Size,
    /// Counted from its first send or acknowledgement.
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
