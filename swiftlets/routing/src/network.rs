//! The live links, and the current best path to each router. Lanes and links watch the result.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use apus_kernel::facts::{InterestChanged, Notice, RouteUp};
use apus_kernel::services::{LOOKUP_TOPIC, Queues};
use apus_kernel::{Context, Space};
use apus_message::{NameError, RouterName};
use apus_proto::route as wire;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::known::Known;
use crate::link::Link;
use crate::table::{LinkId, Route, Table};

/// With more patterns than this a router asks for all topics, which keeps announcements small.
const MAX_INTEREST: usize = 4096;

#[derive(Clone)]
pub(crate) struct Path {
    pub route: Arc<Route>,
    pub link: Arc<Link>,
}

#[derive(Default)]
pub(crate) struct View {
    pub paths: BTreeMap<RouterName, Path>,
    /// What this router announces of itself, but for the path.
    pub own: wire::Route,
}

struct Links {
    table: Table,
    live: BTreeMap<LinkId, Arc<Link>>,
}

pub(crate) struct Network {
    pub context: Context,
    pub known: Known,
    pub view: watch::Sender<View>,
    queues: Arc<dyn Queues>,
    links: Mutex<Links>,
}

impl Network {
    pub fn new(context: &Context, known: Known) -> Self {
        let links = Mutex::new(Links { table: Table::new(context.router().clone()), live: BTreeMap::new() });
        Self {
            context: context.clone(),
            known,
            view: watch::Sender::default(),
            queues: context.service(),
            links,
        }
    }

    pub fn path(&self, router: &RouterName) -> Option<Path> {
        self.view.borrow().paths.get(router).cloned()
    }

    pub fn packet(&self, to: &RouterName, kind: wire::packet::Kind) -> wire::Packet {
        wire::Packet { passed: vec![self.context.router().to_string()], to: to.to_string(), kind: Some(kind) }
    }

    pub fn set_interest(&self, interest: Vec<InterestChanged>) {
        let interest: BTreeSet<String> = interest.into_iter().map(|fact| fact.pattern.into()).collect();
        let interest = match interest.len() {
            ..=MAX_INTEREST => interest.into_iter().collect(),
            _ => vec![">".into(), LOOKUP_TOPIC.into()],
        };
        self.view.send_modify(|view| view.own.interest = interest);
    }

    pub fn set_notices(&self, notices: Vec<Notice>) {
        let notices =
            notices.into_iter().map(|Notice { subject, content }| wire::Notice { subject, content });
        self.view.send_modify(|view| view.own.notices = notices.collect());
    }

    /// Adds a link, ending the one that it replaces. If another run of the peer still has a link, that
    /// is returned instead, for the caller to probe.
    pub fn add(&self, link: &Arc<Link>) -> Result<(), Arc<Link>> {
        let mut links = self.links.lock();
        let same_name = || links.live.values().filter(|old| old.peer.name == link.peer.name);
        if let Some(rival) = same_name().find(|old| old.peer.epoch != link.peer.epoch) {
            return Err(rival.clone());
        }
        if let Some(old) = same_name().find(|old| old.peer.dialler == link.peer.dialler).cloned() {
            self.remove_locked(&mut links, &old);
        }
        links.table.add_link(link.peer.link, link.peer.cost);
        links.live.insert(link.peer.link, link.clone());
        Ok(())
    }

    pub fn remove(&self, link: &Arc<Link>) {
        self.remove_locked(&mut self.links.lock(), link);
    }

    fn remove_locked(&self, links: &mut Links, link: &Arc<Link>) {
        link.close();
        if links.live.get(&link.peer.link).is_some_and(|live| Arc::ptr_eq(live, link)) {
            links.live.remove(&link.peer.link);
            let changed = links.table.remove_link(link.peer.link);
            self.choose_paths(links, changed);
        }
    }

    pub fn update_routes(&self, link: &Link, update: &wire::RouteUpdate) -> Result<(), NameError> {
        let mut links = self.links.lock();
        let changed = links.table.update(link.peer.link, update)?;
        self.choose_paths(&links, changed);
        Ok(())
    }

    fn choose_paths(&self, links: &Links, mut routers: Vec<RouterName>) {
        let best = |router: &RouterName| links.table.best(router);
        routers.iter().filter(|router| best(router).is_some()).for_each(|router| self.known.learn(router));
        let changed = self.view.send_if_modified(|view| {
            routers.retain(|router| view.paths.get(router).map(|path| &path.route) != best(router));
            for router in &routers {
                match best(router) {
                    Some(route) => {
                        let path = Path { route: route.clone(), link: links.live[&route.link].clone() };
                        view.paths.insert(router.clone(), path)
                    }
                    None => view.paths.remove(router),
                };
            }
            !routers.is_empty()
        });
        if changed {
            // First, so that whoever hears of a router can already publish to it.
            self.queues.invalidate();
        }
        for router in routers {
            self.trace_route(&router, best(&router));
            match best(&router) {
                Some(route) => {
                    let notices =
                        route.notices.iter().map(|notice| (notice.subject.clone(), notice.content.clone()));
                    self.context.bus().publish(RouteUp {
                        router,
                        cost: route.cost,
                        notices: Arc::new(notices.collect()),
                    });
                }
                None => self.context.bus().retract::<RouteUp>(router.as_str()),
            }
        }
    }

    fn trace_route(&self, router: &RouterName, route: Option<&Arc<Route>>) {
        let trace = |event: &str| {
            self.context.tracer().event(Space::Routing, router.as_str(), format_args!("{event}"))
        };
        match route {
            _ if !self.context.tracer().is_on(Space::Routing) => {}
            Some(route) => {
                let path: Vec<_> = route.path.iter().map(RouterName::as_str).collect();
                trace(&format!("route is {}, at cost {}", path.join(" > "), route.cost));
            }
            None => trace("route is gone"),
        }
    }

    /// Passes on a packet for another router. One that has no way on, or has been here, is dropped:
    /// its lane notices and sends it again.
    pub fn forward(&self, mut packet: wire::Packet) {
        let here = self.context.router().as_str();
        let path = self.view.borrow().paths.get(packet.to.as_str()).cloned();
        if let Some(path) = path.filter(|_| !packet.passed.iter().any(|router| router == here)) {
            packet.passed.push(here.into());
            path.link.post(packet);
        }
    }
}
