//! The route table, by path vectors. No I/O.
//!
//! Each neighbour tells us its best path to every router. A path that already holds our name is
//! ignored, so no route ever loops, whatever the shape of the network.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use apus_message::{NameError, RouterName};
use apus_proto::route as wire;

use crate::interest::{Interest, LinkSelector};
use crate::rules::LinkRules;

pub(crate) const MAX_ROUTERS: usize = 10_000;
/// A route that has gathered more link selectors than this is not used.
const MAX_SELECTOR_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LinkId(pub u64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Route {
    pub link: LinkId,
    /// From the neighbour to the router that it leads to.
    pub path: Vec<RouterName>,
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
}

fn parse_all(texts: &[String]) -> Result<Vec<RouterName>, NameError> {
    texts.iter().map(|text| text.parse()).collect()
}

impl Table {
    pub fn new(here: RouterName) -> Self {
        Self { here, rules: Arc::default(), links: BTreeMap::new() }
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
        self.links.insert(link, Neighbour { name, cost, heard: BTreeMap::new(), accepted: BTreeMap::new() });
    }

    /// Returns the routers whose best route may have changed.
    pub fn remove_link(&mut self, link: LinkId) -> Vec<RouterName> {
        self.links.remove(&link).map(|neighbour| neighbour.accepted.into_keys().collect()).unwrap_or_default()
    }

    /// Returns the routers whose best route may have changed. A malformed update changes nothing.
    pub fn update(&mut self, link: LinkId, update: &wire::RouteUpdate) -> Result<Vec<RouterName>, NameError> {
        let Some(neighbour) = self.links.get_mut(&link) else { return Ok(Vec::new()) };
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
            Ok((router, Route { link, path, cost, stamp, interest, selectors, notices }))
        };
        let announced: Vec<_> = update.announced.iter().map(from_wire).collect::<Result<_, NameError>>()?;
        let mut changed = parse_all(&update.withdrawn)?;
        changed.iter().for_each(|router| drop(neighbour.heard.remove(router)));
        for (router, route) in announced {
            neighbour.heard.remove(&router);
            let is_usable = route.path[0] == neighbour.name
                && !route.path.contains(&self.here)
                && route.selectors.iter().map(LinkSelector::bytes).sum::<usize>() <= MAX_SELECTOR_BYTES;
            if is_usable && neighbour.heard.len() < MAX_ROUTERS {
                neighbour.heard.insert(router.clone(), Arc::new(route));
            }
            changed.push(router);
        }
        changed.iter().for_each(|router| neighbour.judge(router, &self.rules));
        Ok(changed)
    }

    pub fn best(&self, router: &RouterName) -> Option<&Arc<Route>> {
        let routes = self.links.values().filter_map(|neighbour| neighbour.accepted.get(router));
        routes.min_by_key(|route| (route.cost, route.path.len(), &route.path, route.link))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn announce(path: &[&str], cost: u64) -> wire::RouteUpdate {
        let route =
            wire::Route { path: path.iter().map(|&name| name.into()).collect(), cost, ..Default::default() };
        wire::RouteUpdate { announced: vec![route], withdrawn: Vec::new() }
    }

    fn table() -> Table {
        let mut table = Table::new("a".parse().unwrap());
        table.add_link(LinkId(1), "b".parse().unwrap(), 1);
        table.add_link(LinkId(2), "c".parse().unwrap(), 5);
        table
    }

    fn best_to_c(table: &Table) -> Option<(LinkId, u64)> {
        table.best(&"c".parse().unwrap()).map(|route| (route.link, route.cost))
    }

    #[test]
    fn the_cheapest_path_wins_and_the_next_takes_over() {
        let mut table = table();
        table.update(LinkId(1), &announce(&["b", "c"], 1)).unwrap();
        table.update(LinkId(2), &announce(&["c"], 0)).unwrap();
        assert_eq!(best_to_c(&table), Some((LinkId(1), 2)));

        assert_eq!(table.remove_link(LinkId(1)), ["c".parse().unwrap()]);
        assert_eq!(best_to_c(&table), Some((LinkId(2), 5)));
    }

    #[test]
    fn a_path_through_this_router_withdraws_the_one_before_it() {
        let mut table = table();
        table.update(LinkId(1), &announce(&["b", "c"], 1)).unwrap();
        table.update(LinkId(1), &announce(&["b", "a", "c"], 2)).unwrap();
        assert_eq!(best_to_c(&table), None);
    }

    #[test]
    fn a_malformed_update_is_refused() {
        assert_eq!(table().update(LinkId(1), &announce(&[], 0)), Err(NameError::Empty));
        assert!(table().update(LinkId(1), &announce(&["b\nc"], 0)).is_err());
    }
}
