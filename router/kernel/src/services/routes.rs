//! What operators see of, and do to, the router network.

use apus_message::RouterName;

use crate::services::{InterestStatus, LinkStatus, Outboxes, Position};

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

    /// Stops accepting messages for a router that is gone, and drops what is parked for or from it.
    /// Permanent once the position is synced.
    fn forget(&self, router: &RouterName) -> Result<Position, ForgetError>;
}
