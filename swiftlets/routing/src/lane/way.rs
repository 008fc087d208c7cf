//! Where a lane's packets go next: batches towards their target even while it is away, and receipts
//! back along the batch's path.

use std::sync::Arc;

use apus_message::RouterName;

use crate::link::Link;
use crate::network::Network;

#[derive(Clone)]
pub(super) struct Way {
    pub link: Arc<Link>,
    /// Changes whenever packets on their way may have been lost.
    pub stamp: u64,
    /// False if it ends short of the target, at a router that may park.
    pub is_whole: bool,
    /// The run of the target that a whole way leads to, else 0.
    pub target_epoch: u64,
}

impl Network {
    /// The route to `target`, if there is one. Else the way to the `via` of its static route, or to the last
    /// reachable router on the path that it had. That never leads through a router in `passed`, so a batch
    /// that is handed over again and again comes to rest.
    pub(super) fn way(&self, target: &RouterName, passed: &[String]) -> Option<Way> {
        if let Some(path) = self.path(target) {
            let (stamp, target_epoch) = (path.route.stamp, path.route.interest.epoch);
            return Some(Way { link: path.link, stamp, is_whole: true, target_epoch });
        }
        let (hubs, view) = (self.known.hubs(target), self.view.borrow());
        let is_new = |router: &RouterName| !passed.iter().any(|name| name == router.as_str());
        let (link, stamp) = hubs.iter().filter(|hub| is_new(hub)).find_map(|hub| {
            let path = view.paths.get(hub).filter(|path| path.route.path.iter().all(is_new));
            path.map(|path| (&path.link, path.route.stamp))
                .or_else(|| view.neighbours.get(hub).map(|link| (link, link.peer.link.0)))
        })?;
        Some(Way { link: link.clone(), stamp: !stamp, is_whole: false, target_epoch: 0 })
    }

    /// For a receipt to a batch that has `passed` these routers: the link, and the routers to visit after
    /// it. Where that path is broken any route to the origin will do.
    pub(super) fn way_back(
        &self,
        origin: &RouterName,
        passed: &[String],
    ) -> Option<(Arc<Link>, Vec<String>)> {
        let view = self.view.borrow();
        let retraced = passed
            .split_last()
            .and_then(|(last, rest)| Some((view.neighbours.get(last.as_str())?.clone(), rest.to_vec())));
        retraced.or_else(|| Some((view.paths.get(origin)?.link.clone(), Vec::new())))
    }
}
