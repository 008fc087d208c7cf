//! The live links, and the current best path to each router. Lanes and links watch the result.

use std::collections::BTreeMap;
use std::sync::Arc;

use apus_kernel::facts::{InterestChanged, Notice, RouteUp};
use apus_kernel::services::{LinkStatus, Queues};
use apus_kernel::{BoxError, Context, Space};
use apus_message::{NameError, RouterName};
use apus_proto::route as wire;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::interest::{Audience, Interest};
use crate::known::Known;
use crate::link::Link;
use crate::rules::LinkRules;
use crate::settings::RoutingSettings;
use crate::table::{Changes, LinkId, Route, Table};
use crate::trail::Outages;

#[derive(Clone)]
pub(crate) struct Path {
    pub route: Arc<Route>,
    pub link: Arc<Link>,
}

#[derive(Default)]
pub(crate) struct View {
    pub paths: BTreeMap<RouterName, Path>,
    /// A live link to each neighbour, whatever the filters say.
    pub neighbours: BTreeMap<RouterName, Arc<Link>>,
    pub rules: Arc<LinkRules>,
    /// What this router announces of itself.
    pub interest: Interest,
    pub notices: Vec<wire::Notice>,
}

struct Links {
    table: Table,
    live: BTreeMap<LinkId, Arc<Link>>,
}

impl Links {
    fn announce(&self, routers: &[RouterName]) {
        self.live.values().for_each(|link| link.news.add(routers));
    }
}

pub(crate) struct Network {
    pub context: Context,
    pub known: Known,
    pub audience: Arc<Audience>,
    pub view: watch::Sender<View>,
    pub outages: Outages,
    queues: Arc<dyn Queues>,
    links: Mutex<Links>,
}

impl Network {
    pub fn recover(context: &Context, known: Known) -> Result<Self, BoxError> {
        let links = Mutex::new(Links { table: Table::new(context.router().clone()), live: BTreeMap::new() });
        Ok(Self {
            context: context.clone(),
            audience: Audience::recover(context, &known)?,
            known,
            view: watch::Sender::default(),
            outages: Outages::default(),
            queues: context.service(),
            links,
        })
    }

    /// Takes effect on the live links, and ends none.
    pub fn configure(&self, settings: &RoutingSettings) {
        self.audience.configure(settings);
        let mut links = self.links.lock();
        if *self.view.borrow().rules == settings.links {
            return;
        }
        let rules = Arc::new(settings.links.clone());
        self.view.send_modify(|view| view.rules = rules.clone());
        links.live.values().for_each(|link| link.line.configure(&rules, &link.peer.name));
        let changed = links.table.set_rules(rules);
        self.choose_paths(&links, changed);
        links.announce(&self.everyone());
    }

    fn everyone(&self) -> Vec<RouterName> {
        self.view.borrow().paths.keys().chain([self.context.router()]).cloned().collect()
    }

    pub fn links(&self) -> Vec<LinkStatus> {
        let mut links: Vec<_> = self.links.lock().live.values().map(|it| it.line.status(&it.peer)).collect();
        links.sort_by_key(|link| (link.peer.clone(), !link.dialled_here, link.connector.clone()));
        links
    }

    pub fn live_links(&self) -> Vec<Arc<Link>> {
        self.links.lock().live.values().cloned().collect()
    }

    pub fn path(&self, router: &RouterName) -> Option<Path> {
        self.view.borrow().paths.get(router).cloned()
    }

    pub fn heard_over(&self, link: &Link, router: &RouterName) -> Option<Arc<Route>> {
        self.links.lock().table.heard(link.peer.link, router).cloned()
    }

    pub fn packet(&self, to: &RouterName, kind: wire::packet::Kind) -> wire::Packet {
        wire::Packet { passed: vec![self.context.router().to_string()], to: to.to_string(), kind: Some(kind) }
    }

    pub fn set_interest(&self, facts: Vec<InterestChanged>) {
        let revised = self.view.borrow().interest.revised(self.context.epoch(), facts);
        if let Some(interest) = revised {
            self.change_own(|view| view.interest = interest);
        }
    }

    pub fn set_notices(&self, notices: Vec<Notice>) {
        let notices = notices
            .into_iter()
            .map(|Notice { subject, content }| wire::Notice { subject, content })
            .collect();
        if self.view.borrow().notices != notices {
            self.change_own(|view| view.notices = notices);
        }
    }

    fn change_own(&self, change: impl FnOnce(&mut View)) {
        // It concerns only the announcers, so no lane is woken.
        self.view.send_if_modified(|view| {
            change(view);
            false
        });
        self.links.lock().announce(std::slice::from_ref(self.context.router()));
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
        links.table.add_link(link.peer.link, link.peer.name.clone(), link.peer.cost);
        link.line.configure(&self.view.borrow().rules, &link.peer.name);
        link.news.add(&self.everyone());
        links.live.insert(link.peer.link, link.clone());
        self.choose_link(&links, &link.peer.name);
        Ok(())
    }

    pub fn remove(&self, link: &Arc<Link>) {
        self.remove_locked(&mut self.links.lock(), link);
    }

    fn remove_locked(&self, links: &mut Links, link: &Arc<Link>) {
        link.close();
        if links.live.get(&link.peer.link).is_some_and(|live| Arc::ptr_eq(live, link)) {
            links.live.remove(&link.peer.link);
            let changes = links.table.remove_link(link.peer.link);
            self.choose_link(links, &link.peer.name);
            self.apply(links, changes);
        }
    }

    fn choose_link(&self, links: &Links, peer: &RouterName) {
        let link =
            links.live.values().filter(|link| link.peer.name == *peer).min_by_key(|link| link.peer.cost);
        self.view.send_modify(|view| match link {
            Some(link) => drop(view.neighbours.insert(peer.clone(), link.clone())),
            None => drop(view.neighbours.remove(peer)),
        });
    }

    pub fn update_routes(&self, link: &Link, update: &wire::RouteUpdate) -> Result<(), NameError> {
        let mut links = self.links.lock();
        let changes = links.table.update(link.peer.link, update)?;
        self.apply(&links, changes);
        Ok(())
    }

    fn apply(&self, links: &Links, Changes { routers, ended_links }: Changes) {
        if !ended_links.is_empty() {
            links.live.values().for_each(|link| link.news.add_ended(&ended_links));
        }
        self.choose_paths(links, routers);
    }

    fn choose_paths(&self, links: &Links, mut routers: Vec<RouterName>) {
        let best = |router: &RouterName| links.table.best(router);
        routers.sort();
        routers.dedup();
        for (router, route) in routers.iter().filter_map(|router| Some((router, best(router)?))) {
            self.known.learn_path(router, &route.path);
        }
        routers.retain(|router| self.view.borrow().paths.get(router).map(|path| &path.route) != best(router));
        if routers.is_empty() {
            return;
        }
        // First, so that whoever hears of a router can already publish to it.
        for router in &routers {
            match best(router) {
                Some(route) => self.audience.hear(router, route),
                None => self.audience.lose(router),
            }
        }
        self.queues.invalidate();
        self.view.send_modify(|view| {
            for router in &routers {
                match best(router) {
                    Some(route) => {
                        let path = Path { route: route.clone(), link: links.live[&route.link].clone() };
                        view.paths.insert(router.clone(), path)
                    }
                    None => view.paths.remove(router),
                };
            }
        });
        links.announce(&routers);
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
