//! Tells one neighbour of the routes that have changed since it was last told. Since that is worked out
//! only when the link can take a frame, any number of changes cost one update.
//!
//! Withdrawals and the ends of links go at once, and announcements are spaced out, so that bad news
//! overtakes the stale routes that it voids.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use apus_message::RouterName;
use apus_proto::route as wire;
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep_until};

use super::Link;
use crate::network::View;
use crate::table::{MAX_ENDED_LINKS, Route};

const ANNOUNCEMENT_SPACING: Duration = Duration::from_millis(50);
const MAX_UPDATE_BYTES: usize = 1 << 20;

/// The routers, this one included, whose routes a link's announcer has yet to look at.
#[derive(Default)]
pub(crate) struct News {
    routers: Mutex<BTreeSet<RouterName>>,
    ended_links: Mutex<Vec<u64>>,
    arrived: Notify,
}

impl News {
    /// The view has to show the change already.
    pub fn add(&self, routers: &[RouterName]) {
        self.routers.lock().extend(routers.iter().cloned());
        self.arrived.notify_one();
    }

    /// What does not fit is left to the withdrawals.
    pub fn add_ended(&self, links: &BTreeSet<u64>) {
        let mut ended = self.ended_links.lock();
        let room = MAX_ENDED_LINKS - ended.len();
        ended.extend(links.iter().take(room));
        self.arrived.notify_one();
    }
}

pub(super) struct Announcer<'a> {
    here: RouterName,
    link: &'a Link,
    view: watch::Receiver<View>,
    told: BTreeMap<RouterName, Arc<Route>>,
    /// Whose routes wait to be announced.
    due: BTreeSet<RouterName>,
    /// Set after an announcement, until the next may go.
    quiet_until: Option<Instant>,
}

impl<'a> Announcer<'a> {
    pub fn new(here: RouterName, link: &'a Link, view: watch::Receiver<View>) -> Self {
        Self { here, link, view, told: BTreeMap::new(), due: BTreeSet::new(), quiet_until: None }
    }

    /// Cancel-safe.
    pub async fn next(&mut self) -> wire::RouteUpdate {
        loop {
            tokio::select! {
                biased;
                () = sleep_until(self.quiet_until.unwrap_or_else(Instant::now)), if self.quiet_until.is_some() => {
                    self.quiet_until = None;
                }
                () = self.link.news.arrived.notified() => {}
            }
            let withdrawn = self.withdraw();
            let ended_links = std::mem::take(&mut *self.link.news.ended_links.lock());
            let mut update = wire::RouteUpdate { withdrawn, ended_links, announced: Vec::new() };
            if self.quiet_until.is_none() {
                self.announce(&mut update);
            }
            if update != wire::RouteUpdate::default() {
                return update;
            }
        }
    }

    fn offered<'v>(&self, view: &'v View, router: &RouterName) -> Option<&'v Arc<Route>> {
        let (route, peer) = (&view.paths.get(router)?.route, &self.link.peer.name);
        (!route.path.contains(peer) && view.rules.announces(peer, &route.path)).then_some(route)
    }

    fn withdraw(&mut self) -> Vec<String> {
        let news = std::mem::take(&mut *self.link.news.routers.lock());
        let (view, mut withdrawn) = (self.view.borrow(), Vec::new());
        // A route that has got worse is withdrawn while its replacement has to wait.
        let is_quiet = self.quiet_until.is_some();
        let stands = |told: &Route, now: &Route| !(is_quiet && now.cost > told.cost);
        for router in news {
            if let Some(told) = self.told.get(&router)
                && !self.offered(&view, &router).is_some_and(|now| stands(told, now))
            {
                self.told.remove(&router);
                withdrawn.push(router.to_string());
            }
            self.due.insert(router);
        }
        withdrawn
    }

    fn announce(&mut self, update: &mut wire::RouteUpdate) {
        let (view, mut bytes) = (self.view.borrow(), 0);
        while bytes < MAX_UPDATE_BYTES
            && let Some(router) = self.due.take(&self.here).or_else(|| self.due.pop_first())
        {
            let mut route = if router == self.here {
                let (path, notices) = (vec![router.into()], view.notices.clone());
                wire::Route { path, notices, ..view.interest.to_wire(&[]) }
            } else {
                let Some(route) = self.offered(&view, &router) else { continue };
                self.told.insert(router, route.clone());
                route.to_wire(&self.here)
            };
            route.selectors.extend(view.rules.incoming(&self.link.peer.name).map(|it| it.to_wire()));
            bytes += route.encoded_len();
            update.announced.push(route);
        }
        if bytes > 0 {
            // However often subscribers come and go, half of a capped link is left for messages.
            let pause = ANNOUNCEMENT_SPACING.max(2 * self.link.line.time_for(bytes));
            self.quiet_until = Some(Instant::now() + pause);
        }
    }
}
