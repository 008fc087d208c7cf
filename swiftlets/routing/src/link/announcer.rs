//! Tells one neighbour how our routes differ from what it was last told. Since that is worked out
//! only when the link can take a frame, any number of changes cost one update.

use std::collections::BTreeMap;
use std::sync::Arc;

use apus_message::RouterName;
use apus_proto::route as wire;
use prost::Message;
use tokio::sync::watch;

use crate::network::View;
use crate::table::Route;

const MAX_UPDATE_BYTES: usize = 1 << 20;

pub(super) struct Announcer {
    here: RouterName,
    peer: RouterName,
    view: watch::Receiver<View>,
    told: BTreeMap<RouterName, Arc<Route>>,
    told_interest: Option<Vec<String>>,
}

impl Announcer {
    pub fn new(here: RouterName, peer: RouterName, mut view: watch::Receiver<View>) -> Self {
        view.mark_changed();
        Self { here, peer, view, told: BTreeMap::new(), told_interest: None }
    }

    /// Cancel-safe. `None` once the network is gone.
    pub async fn next(&mut self) -> Option<wire::RouteUpdate> {
        loop {
            self.view.changed().await.ok()?;
            let update = self.difference();
            if update != wire::RouteUpdate::default() {
                // There may be more than one update holds.
                self.view.mark_changed();
                return Some(update);
            }
        }
    }

    fn difference(&mut self) -> wire::RouteUpdate {
        let view = self.view.borrow_and_update();
        let is_useful = |route: &Route| !route.path.contains(&self.peer);
        let gone = self
            .told
            .extract_if(.., |router, _| !view.paths.get(router).is_some_and(|path| is_useful(&path.route)));
        let mut update = wire::RouteUpdate {
            withdrawn: gone.map(|(router, _)| router.into()).collect(),
            announced: Vec::new(),
        };

        if self.told_interest.as_ref() != Some(&view.interest) {
            self.told_interest = Some(view.interest.clone());
            update.announced.push(wire::Route {
                path: vec![self.here.to_string()],
                cost: 0,
                stamp: 0,
                interest: view.interest.clone(),
            });
        }
        let mut bytes = update.encoded_len();
        for (router, path) in &view.paths {
            if bytes < MAX_UPDATE_BYTES
                && is_useful(&path.route)
                && self.told.get(router) != Some(&path.route)
            {
                self.told.insert(router.clone(), path.route.clone());
                let route = path.route.to_wire(&self.here);
                bytes += route.encoded_len();
                update.announced.push(route);
            }
        }
        update
    }
}
