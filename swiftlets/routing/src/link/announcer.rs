//! Tells one neighbour how our routes differ from what it was last told. Since that is worked out
//! only when the link can take a frame, any number of changes cost one update.
//!
//! Withdrawals go at once and announcements are spaced out. Otherwise the routers of a dense mesh would
//! offer each other every stale path to a dead one before they gave it up.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use apus_message::RouterName;
use apus_proto::route as wire;
use prost::Message;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use crate::network::View;
use crate::table::Route;

const ANNOUNCEMENT_SPACING: Duration = Duration::from_millis(50);
const MAX_UPDATE_BYTES: usize = 1 << 20;

pub(super) struct Announcer {
    here: RouterName,
    peer: RouterName,
    view: watch::Receiver<View>,
    told: BTreeMap<RouterName, Arc<Route>>,
    told_own: Option<wire::Route>,
    /// Set after an announcement, until the next may go.
    quiet_until: Option<Instant>,
}

impl Announcer {
    pub fn new(here: RouterName, peer: RouterName, mut view: watch::Receiver<View>) -> Self {
        view.mark_changed();
        Self { here, peer, view, told: BTreeMap::new(), told_own: None, quiet_until: None }
    }

    /// Cancel-safe. `None` once the network is gone.
    pub async fn next(&mut self) -> Option<wire::RouteUpdate> {
        loop {
            tokio::select! {
                biased;
                changed = self.view.changed() => changed.ok()?,
                () = sleep_until(self.quiet_until.unwrap_or_else(Instant::now)), if self.quiet_until.is_some() => {
                    self.quiet_until = None;
                }
            }
            let update = self.difference();
            if !update.announced.is_empty() {
                self.quiet_until = Some(Instant::now() + ANNOUNCEMENT_SPACING);
            }
            if update != wire::RouteUpdate::default() {
                return Some(update);
            }
        }
    }

    fn difference(&mut self) -> wire::RouteUpdate {
        let view = self.view.borrow_and_update();
        let is_useful = |route: &Route| !route.path.contains(&self.peer);
        let is_quiet = self.quiet_until.is_some();
        // A route that has got worse is withdrawn while its replacement has to wait.
        let stands = |told: &Route, now: &Route| {
            is_useful(now) && !(is_quiet && now.path != told.path && now.cost >= told.cost)
        };
        let gone = self.told.extract_if(.., |router, told| {
            !view.paths.get(router).is_some_and(|path| stands(told, &path.route))
        });
        let mut update = wire::RouteUpdate {
            withdrawn: gone.map(|(router, _)| router.into()).collect(),
            announced: Vec::new(),
        };
        if is_quiet {
            return update;
        }

        if self.told_own.as_ref() != Some(&view.own) {
            self.told_own = Some(view.own.clone());
            update.announced.push(wire::Route { path: vec![self.here.to_string()], ..view.own.clone() });
        }
        let mut bytes = update.encoded_len();
        for (router, path) in view.paths.iter().filter(|(_, path)| is_useful(&path.route)) {
            if self.told.get(router) != Some(&path.route) {
                let route = path.route.to_wire(&self.here);
                bytes += route.encoded_len();
                if bytes > MAX_UPDATE_BYTES && !update.announced.is_empty() {
                    break;
                }
                self.told.insert(router.clone(), path.route.clone());
                update.announced.push(route);
            }
        }
        update
    }
}
