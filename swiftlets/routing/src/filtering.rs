//! Holds packets to the route filters. Routes alone would not: they take a moment to change, and
//! batches for an absent router are handed on without one.
//!
//! Only data is held back. Receipts pass, so that a filter in one direction leaves the other working.

use apus_message::RouterName;
use apus_proto::route::Packet;

use crate::link::{Link, is_data};
use crate::network::Network;
use crate::rules::LinkRules;

impl Network {
    /// Whether the neighbour may send this through us.
    pub fn may_enter(&self, link: &Link, packet: &Packet) -> bool {
        self.check(link, packet, |rules, target| match self.path(&target) {
            Some(path) => rules.announces(&link.peer.name, &path.route.path),
            None => target == *self.context.router() || rules.announces(&link.peer.name, &[target]),
        })
    }

    /// Whether we may send this to the neighbour, also on behalf of the one that it came from.
    pub fn may_leave(&self, link: &Link, packet: &Packet) -> bool {
        self.check(link, packet, |rules, target| {
            let peer = &link.peer.name;
            // The neighbour will use the path that it has announced, whether or not we have accepted it.
            let path = match self.heard_over(link, &target) {
                _ if target == *peer => vec![target],
                Some(route) => route.path.clone(),
                None => vec![peer.clone(), target],
            };
            let previous = packet.passed.iter().nth_back(1).and_then(|name| name.parse().ok());
            rules.accepts(peer, &path) && previous.is_none_or(|previous| rules.announces(&previous, &path))
        })
    }

    fn check(
        &self,
        link: &Link,
        packet: &Packet,
        passes: impl FnOnce(&LinkRules, RouterName) -> bool,
    ) -> bool {
        let rules = self.view.borrow().rules.clone();
        let passes = rules.0.is_empty()
            || !is_data(packet)
            || packet.to.parse().is_ok_and(|target| passes(&rules, target));
        if !passes {
            link.line.count_filtered();
        }
        passes
    }
}
