//! The route table, by path vectors. No I/O.
//!
//! Each neighbour tells us its best path to every router. A path that already holds our name is
//! ignored, so no route ever loops, whatever the shape of the network.
//!
//! When a link ends, its id goes round and voids every route over it at once. Without that, the routers
//! of a mesh would offer each other one stale path after another before they gave up a dead router.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use apus_message::{NameError, RouterName};
use apus_proto::route as wire;

use crate::interest::{Interest, LinkSelector};
use crate::rules::LinkRules;

pub(crate) const MAX_ROUTERS: usize = 10_000;
/// How many ended links are remembered, for the routes over them that are still under way.
pub(crate) const MAX_ENDED_LINKS: usize = 4096;
/// A route that has gathered more link selectors than this is not used.
const MAX_SELECTOR_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LinkId(pub u64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Route {
    pub link: LinkId,
    /// From the neighbour to the router that it leads to.
    pub path: Vec<RouterName>,
    /// The ids of the links on the way.
    pub links: Vec<u64>,
    pub cost: u64,
    /// Changes when any link on the way is made anew, which is when packets may have been lost.
    pub stamp: u64,
    pub interest: Arc<Interest>,
    /// Those of all links on the way.
    pub selectors: Vec<LinkSelector>,
    pub notices: Vec<wire::Notice>,
}

impl Route {
    pub fn to_wire(&self, here: &RouterName) -> wire::Route {
        wire::Route {
            path: [here].into_iter().chain(&self.path).map(ToString::to_string).collect(),
            links: self.links.clone(),
            cost: self.cost,
            stamp: self.stamp,
            notices: self.notices.clone(),
            ..self.interest.to_wire(&self.selectors)
        }
    }
}

struct Neighbour {
    name: RouterName,
    cost: u32,
    /// As they were announced, so that a reload can let in what a filter has kept out.
    heard: BTreeMap<RouterName, Arc<Route>>,
    /// Those that pass the link's filter, with its outgoing selectors added.
    accepted: BTreeMap<RouterName, Arc<Route>>,
}

impl Neighbour {
    fn judge(&mut self, router: &RouterName, rules: &LinkRules) {
        let Some(route) = self.heard.get(router).filter(|route| rules.accepts(&self.name, &route.path))
        else {
            self.accepted.remove(router);
            return;
        };
        let mut route = route.clone();
        rules.outgoing(&self.name).for_each(|selector| Arc::make_mut(&mut route).selectors.push(selector));
        self.accepted.insert(router.clone(), route);
    }
}

pub(crate) struct Table {
    here: RouterName,
    rules: Arc<LinkRules>,
    links: BTreeMap<LinkId, Neighbour>,
    ended: BTreeSet<u64>,
    /// The same, oldest first.
    ended_in_order: VecDeque<u64>,
}

/// What an event means for the other neighbours.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Changes {
    /// Those whose best route may have changed.
    pub routers: Vec<RouterName>,
    /// Those that have newly voided a route here.
    pub ended_links: BTreeSet<u64>,
}

fn parse_all(texts: &[String]) -> Result<Vec<RouterName>, NameError> {
    texts.iter().map(|text| text.parse()).collect()
}

impl Table {
    pub fn new(here: RouterName) -> Self {
        Self {
            here,
            rules: Arc::default(),
            links: BTreeMap::new(),
            ended: BTreeSet::new(),
            ended_in_order: VecDeque::new(),
        }
    }

    /// Returns the routers whose best route may have changed.
    pub fn set_rules(&mut self, rules: Arc<LinkRules>) -> Vec<RouterName> {
        let mut changed = BTreeSet::new();
        for neighbour in self.links.values_mut() {
            for router in Vec::from_iter(neighbour.heard.keys().cloned()) {
                neighbour.judge(&router, &rules);
                changed.insert(router);
            }
        }
        self.rules = rules;
        changed.into_iter().collect()
    }

    pub fn add_link(&mut self, link: LinkId, name: RouterName, cost: u32) {
        self.ended.remove(&link.0);
        self.links.insert(link, Neighbour { name, cost, heard: BTreeMap::new(), accepted: BTreeMap::new() });
    }

    pub fn remove_link(&mut self, link: LinkId) -> Changes {
        let changes = self.end_links([link.0].into());
        self.links.remove(&link);
        changes
    }

    fn end_links(&mut self, mut ended: BTreeSet<u64>) -> Changes {
        ended.retain(|&id| self.ended.insert(id));
        self.ended_in_order.extend(&ended);
        for forgotten in
            self.ended_in_order.drain(..self.ended_in_order.len().saturating_sub(MAX_ENDED_LINKS))
        {
            self.ended.remove(&forgotten);
        }
        let mut changes = Changes::default();
        for neighbour in self.links.values_mut().filter(|_| !ended.is_empty()) {
            let has_ended = |id: &&u64| ended.contains(id);
            let void = neighbour.heard.extract_if(.., |_, route| route.links.iter().any(|id| has_ended(&id)));
            for (router, route) in void {
                changes.ended_links.extend(route.links.iter().filter(has_ended));
                changes.routers.extend(neighbour.accepted.remove(&router).map(|_| router));
            }
        }
        changes
    }

    /// We know best about our own links, and a neighbour behind a filter speaks only for what it lets in.
    fn believes(&self, neighbour: &Neighbour, ended: u64) -> bool {
        !self.links.contains_key(&LinkId(ended))
            && (!self.rules.filters_accepted(&neighbour.name)
                || neighbour.accepted.values().any(|route| route.links.contains(&ended)))
    }

    /// A malformed update changes nothing.
    pub fn update(&mut self, link: LinkId, update: &wire::RouteUpdate) -> Result<Changes, NameError> {
        let Some(neighbour) = self.links.get(&link) else { return Ok(Changes::default()) };
        let from_wire = |route: &wire::Route| {
            let path = parse_all(&route.path)?;
            let router = path.last().ok_or(NameError::Empty)?.clone();
            let (cost, stamp) =
                (route.cost.saturating_add(neighbour.cost.into()), route.stamp.wrapping_add(link.0));
            // Copied, since a slice would keep the link's whole receive buffer alive.
            let copy = |notice: &wire::Notice| wire::Notice {
                content: notice.content.to_vec().into(),
                subject: notice.subject.clone(),
            };
            let notices = route.notices.iter().map(copy).collect();
            let (interest, selectors) = (Interest::from_wire(route)?.into(), LinkSelector::all_of(route)?);
            let links = [&[link.0], &route.links[..]].concat();
            Ok((router, Route { link, path, links, cost, stamp, interest, selectors, notices }))
        };
        let announced: Vec<_> = update.announced.iter().map(from_wire).collect::<Result<_, NameError>>()?;
        let mut changed = parse_all(&update.withdrawn)?;
        let ended = update.ended_links.iter().take(MAX_ENDED_LINKS).copied();
        let mut changes = self.end_links(ended.filter(|&id| self.believes(neighbour, id)).collect());

        let neighbour = self.links.get_mut(&link).expect("it was just there");
        changed.iter().for_each(|router| drop(neighbour.heard.remove(router)));
        for (router, route) in announced {
            neighbour.heard.remove(&router);
            let is_usable = route.path[0] == neighbour.name
                && !route.path.contains(&self.here)
                && route.links.len() <= route.path.len()
                && (self.ended.is_empty() || !route.links.iter().any(|id| self.ended.contains(id)))
                && route.selectors.iter().map(LinkSelector::bytes).sum::<usize>() <= MAX_SELECTOR_BYTES;
            if is_usable && neighbour.heard.len() < MAX_ROUTERS {
                neighbour.heard.insert(router.clone(), Arc::new(route));
            }
            changed.push(router);
        }
        changed.iter().for_each(|router| neighbour.judge(router, &self.rules));
        changes.routers.append(&mut changed);
        Ok(changes)
    }

    /// What that neighbour has announced, accepted or not.
    pub fn heard(&self, link: LinkId, router: &RouterName) -> Option<&Arc<Route>> {
        self.links.get(&link)?.heard.get(router)
    }

    pub fn best(&self, router: &RouterName) -> Option<&Arc<Route>> {
        let routes = self.links.values().filter_map(|neighbour| neighbour.accepted.get(router));
        routes.min_by_key(|route| (route.cost, route.path.len(), &route.path, route.link))
    }
}

#[cfg(test)]
mod tests;
