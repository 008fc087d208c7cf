//! What a seed decides before its run: the graph, the routers that have clients, and what they send.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::scheduler::{millis, one_in};

pub type Router = usize;

pub const MOST_ROUTERS: usize = 30;
/// The `max-message-size` of a fussy router.
pub const FUSSY_LIMIT: usize = 64 << 10;

pub fn name(router: Router) -> String {
    format!("r{router}")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Inbox,
    /// A queue that is full at three messages, with a slow consumer.
    Narrow,
    /// Sends to it name a queue that does not exist.
    DeadLetters,
    /// A topic, and each end router's durable subscription to it.
    News,
    /// A queue that is consumed from another router.
    Fetched,
    /// A queue that is relocated again and again.
    Roaming,
}

impl Place {
    pub fn address(self, router: Router) -> String {
        match self {
            Self::Inbox => format!("queue:inbox@r{router}"),
            Self::Narrow => format!("queue:narrow@r{router}"),
            Self::DeadLetters => format!("queue:nowhere@r{router}"),
            Self::News => "topic:news".into(),
            Self::Fetched => format!("queue:fetched@r{router}"),
            Self::Roaming => format!("queue:roaming@r{router}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Producer {
    pub origin: Router,
    pub target: Router,
    pub place: Place,
    pub persistent: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Link {
    pub dialler: Router,
    pub listener: Router,
    pub cost: u32,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub routers: usize,
    pub links: Vec<Link>,
    /// The routers that have clients. They pass on others' messages too, like those in the middle.
    pub ends: Vec<Router>,
    pub producers: BTreeSet<Producer>,
    /// There are two ends, and they are never online together.
    pub in_shifts: bool,
    /// Whether end routers are wiped and restored, which the promises do not cover.
    pub ends_lose_disks: bool,
    pub fussy: Option<Router>,
    /// Its subscription has a selector, which takes even numbers.
    pub choosy: Router,
    pub has_static_routes: bool,
    pub idle_timeout: Duration,
    /// By router.
    pub tuning: Vec<String>,
}

impl Plan {
    pub fn random() -> Self {
        // Small graphs are cheap, and most of their faults hit a path that is in use.
        let routers = match fastrand::u32(..100) {
            0..70 => fastrand::usize(2..=6),
            70..94 => fastrand::usize(7..=14),
            94..98 => fastrand::usize(15..MOST_ROUTERS),
            _ => MOST_ROUTERS,
        };
        let in_shifts = (3..15).contains(&routers) && one_in(8);
        let mut ends: Vec<Router> = (if in_shifts { routers - 2 } else { 0 }..routers).collect();
        fastrand::shuffle(&mut ends);
        ends.truncate(fastrand::usize(2..=4));
        let mut plan = Self {
            routers,
            links: Vec::new(),
            producers: BTreeSet::new(),
            in_shifts,
            ends_lose_disks: !in_shifts && one_in(3),
            fussy: one_in(2).then(|| ends[1]),
            choosy: ends[fastrand::usize(..ends.len())],
            has_static_routes: in_shifts || one_in(2),
            idle_timeout: if one_in(4) { millis(3000..6000) } else { Duration::from_secs(10) },
            tuning: Vec::new(),
            ends,
        };
        let meshed = if in_shifts { routers - 2 } else { routers };
        plan.draw_links(meshed);
        (meshed..routers).for_each(|site| _ = plan.link(site, fastrand::usize(..meshed)));
        plan.draw_producers();
        plan.tuning = (0..routers).map(|router| plan.random_tuning(router)).collect();
        plan
    }

    /// A line, a star or any tree, and then some cycles and parallel links.
    fn draw_links(&mut self, routers: usize) {
        let shape = fastrand::u32(..5);
        for router in 1..routers {
            let parent = match shape {
                0 | 1 => router - 1,
                2 => 0,
                _ => fastrand::usize(..router),
            };
            self.link(router, parent);
        }
        if shape == 1 && routers > 1 {
            self.link(0, routers - 1);
        }
        for _ in 0..fastrand::usize(..=routers.min(12)) {
            let (a, b) = (fastrand::usize(..routers), fastrand::usize(..routers));
            if a != b {
                self.link(a, b);
            }
        }
    }

    /// Returns the router that dials.
    pub fn link(&mut self, a: Router, b: Router) -> Router {
        let (dialler, listener) = if fastrand::bool() { (a, b) } else { (b, a) };
        self.links.push(Link { dialler, listener, cost: fastrand::u32(1..=4) });
        dialler
    }

    fn draw_producers(&mut self) {
        use Place::*;
        let places = [Inbox, Inbox, Inbox, Narrow, DeadLetters, News, News, Fetched, Roaming];
        let places = if self.ends_lose_disks || self.in_shifts { &places[..7] } else { &places };
        for _ in 0..fastrand::usize(3..=7) {
            let place = places[fastrand::usize(..places.len())];
            let target = if matches!(place, Fetched | Roaming) { self.ends[0] } else { self.any_end() };
            let others: Vec<_> = self.ends.iter().filter(|end| **end != target).collect();
            let origin = *others[fastrand::usize(..others.len())];
            let persistent = matches!(place, Fetched | Roaming) || !one_in(4);
            let target = if place == News { origin } else { target };
            self.producers.insert(Producer { origin, target, place, persistent });
        }
    }

    pub fn any_end(&self) -> Router {
        self.ends[fastrand::usize(..self.ends.len())]
    }

    pub fn uses(&self, place: Place) -> bool {
        self.producers.iter().any(|producer| producer.place == place)
    }

    pub fn neighbours(&self, router: Router) -> impl Iterator<Item = Router> {
        let hops =
            self.links.iter().flat_map(|link| [(link.dialler, link.listener), (link.listener, link.dialler)]);
        hops.filter(move |hop| hop.0 == router).map(|hop| hop.1)
    }

    /// The routers that links connect with `router`, by way of those that are `usable`.
    pub fn reach(&self, router: Router, usable: impl Fn(Router) -> bool) -> BTreeSet<Router> {
        let (mut reached, mut next) = (BTreeSet::from([router]), vec![router]);
        while let Some(router) = next.pop() {
            next.extend(self.neighbours(router).filter(|&other| usable(other) && reached.insert(other)));
        }
        reached
    }
}
