//! Holds packets to the route filters. Routes alone would not: they take a moment to change, and
//! batches for an absent router are handed on without one.
//!
//! Only data is held back. Receipts pass, so that a filter in one direction leaves the other working.

use apus_message::RouterName;
use apus_proto::route::Packet;

use crate::link::{Link, is_data};
use crate::network::{Network, View};

impl Network {
    /// Whether the neighbour may send this through us.
    pub fn may_enter(&self, link: &Link, packet: &Packet) -> bool {
        self.check(link, packet, |view, target| {
            let path = view.paths.get(&target).map_or(std::slice::from_ref(&target), |path| &path.route.path);
            target == *self.context.router() || view.rules.announces(&link.peer.name, path)
        })
    }

    /// Whether we may send this to the neighbour, also on behalf of the one that it came from.
    pub fn may_leave(&self, link: &Link, packet: &Packet) -> bool {
        self.check(link, packet, |view, target| {
            let peer = &link.peer.name;
            let route = view.paths.get(&target).filter(|path| path.link.peer.name == *peer);
            let path = match route {
                _ if target == *peer => vec![target],
                Some(path) => path.route.path.clone(),
                None => vec![peer.clone(), target],
            };
            let previous = packet.passed.iter().nth_back(1).and_then(|name| name.parse().ok());
            view.rules.accepts(peer, &path)
                && previous.is_none_or(|previous| view.rules.announces(&previous, &path))
        })
    }

    fn check(&self, link: &Link, packet: &Packet, passes: impl FnOnce(&View, RouterName) -> bool) -> bool {
        let view = self.view.borrow();
        let passes = view.rules.0.is_empty()
            || !is_data(packet)
            || packet.to.parse().is_ok_and(|target| passes(&view, target));
        if !passes {
            link.line.count_filtered();
        }
        passes
    }
}
