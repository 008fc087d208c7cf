//! What a router knows of its way to another, and of where that way is broken.

use apus_message::{RouterName, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trail {
    /// Messages for it are accepted.
    pub is_known: bool,
    /// The routers on the way, ending with it. Empty while it is away.
    pub path: Vec<RouterName>,
    /// The latest path, likewise. Empty if it has never been seen.
    pub last_path: Vec<RouterName>,
    /// That of its static route.
    pub via: Option<RouterName>,
    /// While it is away: what keeps this router from using a route that a neighbour offers.
    pub barrier: Option<Barrier>,
    pub outage: Outage,
}

/// A setting of this router that stops a route on the link to a neighbour.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Barrier {
    pub neighbour: RouterName,
    pub key: BarrierKey,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BarrierKey {
    Accept,
    Announce,
    MaxHops,
    SpeaksFor,
}

/// What has become of the links to a neighbour since this router started.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outage {
    /// The end of the last link that was up.
    pub end: Option<LinkFailure>,
    /// The latest attempt since then that got as far as the two names.
    pub attempt: Option<LinkFailure>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LinkFailure {
    pub at: Timestamp,
    pub dialled_here: bool,
    pub error: String,
}
