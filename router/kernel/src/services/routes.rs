//! What operators see of, and do to, the router network.

use std::time::Duration;

use apus_message::{RouterName, Timestamp};

use crate::services::{Barrier, InterestStatus, LinkStatus, Outboxes, Position, Trail};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RouterStatus {
    pub name: RouterName,
    /// The routers on the way, ending with this one. Empty while it is away.
    pub path: Vec<RouterName>,
    pub cost: u64,
    /// Listed under `routing.static-routes`.
    pub is_static: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConnectorStatus {
    pub name: String,
    pub url: String,
    /// The router at the other end, while the link is up.
    pub peer: Option<RouterName>,
    /// Why the link is down.
    pub error: Option<String>,
    /// Since when it has been up, or down.
    pub since: Timestamp,
    /// The router that it has last led to, since this one started.
    pub last_peer: Option<RouterName>,
}

impl ConnectorStatus {
    /// The `error` until the first attempt has ended.
    pub const CONNECTING: &str = "connecting";
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LaneStatus {
    pub target: RouterName,
    /// `None` for the lane that all topics share.
    pub queue: Option<String>,
    pub persistent: bool,
    pub messages: u64,
    pub bytes: u64,
    /// How many of them another router has parked, as far as that is known at present.
    pub parked: u64,
    /// Why it does not move, if it does not.
    pub waiting_for: Option<String>,
    pub oldest_age: Option<Duration>,
    /// When the target last acknowledged one of its messages.
    pub last_acknowledged: Option<Timestamp>,
    /// The router that answers for the target.
    pub parked_at: Option<RouterName>,
    /// Why the target, or that router, takes no more.
    pub held_back: Option<String>,
    /// While it makes senders wait: the limit, as the configuration spells it.
    pub limit: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ForgetError {
    #[error("router `{0}` is not known here")]
    Unknown(RouterName),
    #[error("router `{0}` is reachable, and would be learned again at once; remove its link first")]
    Reachable(RouterName),
    #[error("router `{0}` is listed under `routing.static-routes`; remove it there first")]
    Static(RouterName),
    #[error(
        "{messages} messages still wait for router `{router}`; let it fetch them, or use \
         `apus outbox redirect {router}` or `apus outbox purge {router}`"
    )]
    Backlog { router: RouterName, messages: u64 },
}

pub trait Routes: Outboxes {
    fn routers(&self) -> Vec<RouterStatus>;

    fn connectors(&self) -> Vec<ConnectorStatus>;

    fn links(&self) -> Vec<LinkStatus>;

    fn interest(&self) -> Vec<InterestStatus>;

    fn lanes(&self) -> Vec<LaneStatus>;

    fn trail(&self, router: &RouterName) -> Trail;

    /// What keeps this router from announcing its route to `router` in the direction of `from`.
    fn withholds(&self, router: &RouterName, from: &RouterName) -> Option<Barrier>;

    /// Stops accepting messages for a router that is gone, and drops what is parked for or from it.
    /// Permanent once the position is synced.
    fn forget(&self, router: &RouterName) -> Result<Position, ForgetError>;
}
