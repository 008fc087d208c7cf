//! What operators see of JNDI.

use async_trait::async_trait;

/// A name, as one router has it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Registration {
    pub name: String,
    /// The router that has it.
    pub router: String,
    /// `queue`, `topic` or `connection-factory`; `alias` if only a lookup can tell what it leads to.
    pub kind: String,
    /// As a lookup gives it. For the kind `alias`, the name that it stands for.
    pub address: String,
    /// `own`, `alias`, `shared-alias`, `remote-queue` or `binding`.
    pub source: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listing {
    /// By name, then router. Each queue and factory is also known as `name@router`, which is not listed.
    pub names: Vec<Registration>,
    /// The known routers that were away, or did not answer in time.
    pub missing: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReplicationStatus {
    pub name: String,
    /// The directory's URL or the file's path.
    pub target: String,
    /// `disabled`, `connecting`, `up` or `down`.
    pub state: &'static str,
    /// How many of this router's entries are there.
    pub entries: u64,
    /// It stays after the replication is up again.
    pub last_error: Option<String>,
    /// The names that could not be written, each with the reason.
    pub clashes: Vec<String>,
}

#[async_trait]
pub trait Naming: Send + Sync {
    /// This router's names, with the shared aliases that it stores under the routers that define them.
    /// With `network`, also those of every reachable router.
    async fn list(&self, network: bool) -> Listing;

    fn replications(&self) -> Vec<ReplicationStatus>;
}
