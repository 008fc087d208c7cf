//! For whom a neighbour may speak. That holds as long as its link, which a change to its entry ends.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};

use apus_kernel::services::PeerRules;
use apus_message::RouterName;
use apus_proto::route::{Packet, RouteUpdate};

use crate::service::Routing;
use crate::table::MAX_ROUTERS;

pub(super) struct Trust {
    peer: RouterName,
    /// Absent if this router checks no names.
    rules: Option<PeerRules>,
    has_warned: AtomicBool,
}

impl Trust {
    pub fn new(routing: &Routing, peer: &RouterName) -> Self {
        Self {
            peer: peer.clone(),
            rules: routing.access.peer_rules(peer),
            has_warned: AtomicBool::new(false),
        }
    }

    pub fn rules(&self) -> Option<&PeerRules> {
        self.rules.as_ref()
    }

    pub async fn revised(&self, routing: &Routing) {
        _ = routing
            .reloads
            .subscribe()
            .wait_for(|()| routing.access.peer_rules(&self.peer) != self.rules)
            .await;
    }

    fn speaks_for(&self, router: &str) -> bool {
        let Some(rules) = &self.rules else { return true };
        let speaks =
            router == self.peer.as_str() || rules.speaks_for.iter().any(|pattern| pattern.matches(router));
        if !speaks && !self.has_warned.swap(true, Ordering::Relaxed) {
            let (peer, router) = (&self.peer, format!("{router:.64}"));
            tracing::warn!(
                "what router `{peer}` says for {router:?} is ignored; see `speaks-for` under `auth.routers`"
            );
        }
        speaks
    }

    pub fn believes(&self, packet: &Packet) -> bool {
        packet.passed.iter().all(|router| self.speaks_for(router))
    }

    /// A route through a router for which it may not speak counts as withdrawn, and its end is noted.
    pub fn sift(&self, mut update: RouteUpdate, noted: &mut BTreeSet<String>) -> RouteUpdate {
        for router in update.withdrawn.iter().chain(update.announced.iter().filter_map(|it| it.path.last())) {
            noted.remove(router);
        }
        let doubted =
            update.announced.extract_if(.., |route| !route.path.iter().all(|router| self.speaks_for(router)));
        for router in doubted.filter_map(|mut route| route.path.pop()) {
            if noted.len() < MAX_ROUTERS && router.parse::<RouterName>().is_ok() {
                noted.insert(router.clone());
            }
            update.withdrawn.push(router);
        }
        update
    }
}
