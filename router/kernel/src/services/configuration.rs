//! The configuration of a running router: its file, and the objects that the admin API has added.

use async_trait::async_trait;

use crate::services::{AdminError, Principal};

/// An entry of the configuration.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectStatus {
    pub kind: String,
    pub name: String,
    /// In JSON, with secrets hidden.
    pub settings: String,
    pub is_from_file: bool,
    /// Why a stored object is not in effect.
    pub problem: Option<String>,
}

/// A key that a reload changes. The values are in JSON, with secrets hidden.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyChange {
    pub key: String,
    pub old: Option<String>,
    pub new: Option<String>,
    pub note: Option<String>,
}

/// A change is carried through even if its caller stops waiting, and is permanent on return.
#[async_trait]
pub trait Configuration: Send + Sync {
    /// Those that `asker` may see.
    fn objects(&self, asker: &Principal) -> Vec<ObjectStatus>;

    /// `settings` is the entry's value, in JSON.
    async fn create(
        &self,
        asker: &Principal,
        kind: &str,
        name: &str,
        settings: &str,
    ) -> Result<(), AdminError>;

    /// Returns how many messages went with it, which takes `force`.
    async fn delete(&self, asker: &Principal, kind: &str, name: &str, force: bool)
    -> Result<u64, AdminError>;

    /// Reads the file again.
    async fn reload(&self, dry_run: bool) -> Result<Vec<KeyChange>, AdminError>;
}
