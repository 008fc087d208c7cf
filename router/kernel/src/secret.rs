//! Passwords and the like, which never show in logs or in printed settings.

use std::fmt;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

/// Text that no log, status or error shows, and that `apus check --print` writes as `(hidden)`. It is best
/// given as `"${VARIABLE}"`.
#[derive(Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(title = "secret")]
pub struct Secret(pub String);

impl Secret {
    /// Without the byte-order mark and the line ends that editors add.
    pub fn from_text(text: &str) -> Self {
        Self(text.trim_start_matches('\u{feff}').trim_matches(['\r', '\n']).into())
    }

    pub fn read(file: &Path) -> Result<Self, String> {
        let text = std::fs::read_to_string(file)
            .map_err(|error| format!("cannot read {}: {error}", file.display()))?;
        Ok(Self::from_text(&text))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("(hidden)")
    }
}

impl Serialize for Secret {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{self:?}"))
    }
}
