//! What an operator needs to know of a router that is away: how its links ended, and what filters stop.

use std::collections::BTreeMap;

use apus_kernel::services::{Barrier, BarrierKey, LinkFailure, Outage, Trail};
use apus_message::RouterName;
use parking_lot::Mutex;

use crate::link::Link;
use crate::network::Network;
use crate::rules::LinkRules;

/// Anybody can claim a name, so beyond this only those of known routers are kept.
const MAX_STRANGERS: usize = 1024;

#[derive(Default)]
pub(crate) struct Outages(Mutex<BTreeMap<RouterName, Outage>>);

fn is_too_far(rules: &LinkRules, peer: &RouterName, hops: usize) -> bool {
    rules.inherited(peer, |link| link.max_hops).is_some_and(|limit| hops > limit.get() as usize)
}

impl Network {
    /// For a link that has ended, or has been turned down before it `was_up`.
    pub fn note_failure(&self, peer: &RouterName, dialled_here: bool, was_up: bool, error: String) {
        let failure = Some(LinkFailure { at: self.context.now(), dialled_here, error });
        let is_known = self.known.contains(peer);
        let mut outages = self.outages.0.lock();
        if is_known || outages.len() < MAX_STRANGERS || outages.contains_key(peer) {
            let outage = outages.entry(peer.clone()).or_default();
            match was_up {
                true => *outage = Outage { end: failure, attempt: None },
                false => outage.attempt = failure,
            }
        }
    }

    pub fn trail(&self, router: &RouterName) -> Trail {
        let path = self.path(router).map(|path| path.route.path.clone()).unwrap_or_default();
        let links = if path.is_empty() { self.live_links() } else { Vec::new() };
        Trail {
            is_known: self.known.contains(router),
            path,
            last_path: self.known.last_path(router),
            via: self.known.via(router),
            barrier: links.iter().find_map(|link| self.rejection(link, router)),
            outage: self.outages.0.lock().get(router).cloned().unwrap_or_default(),
        }
    }

    fn rejection(&self, link: &Link, router: &RouterName) -> Option<Barrier> {
        let (neighbour, rules) = (link.peer.name.clone(), self.view.borrow().rules.clone());
        let key = match self.heard_over(link, router) {
            Some(route) if rules.accepts(&neighbour, &route.path) => return None,
            Some(route) if is_too_far(&rules, &neighbour, route.path.len()) => BarrierKey::MaxHops,
            Some(_) => BarrierKey::Accept,
            None if link.doubted.lock().contains(router.as_str()) => BarrierKey::SpeaksFor,
            None => return None,
        };
        Some(Barrier { neighbour, key })
    }

    pub fn withholds(&self, router: &RouterName, from: &RouterName) -> Option<Barrier> {
        let (route, neighbour) = (self.path(router)?.route, self.path(from)?.link.peer.name.clone());
        let rules = self.view.borrow().rules.clone();
        if route.path.contains(&neighbour) || rules.announces(&neighbour, &route.path) {
            return None;
        }
        let is_too_far = is_too_far(&rules, &neighbour, route.path.len() + 1);
        Some(Barrier { neighbour, key: if is_too_far { BarrierKey::MaxHops } else { BarrierKey::Announce } })
    }
}
