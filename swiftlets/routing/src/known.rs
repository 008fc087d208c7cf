//! The routers for which messages are accepted: those that are static, and all that were ever seen.
//! It also knows to whom they are handed while a router is away.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use apus_kernel::facts::RouterKnown;
use apus_kernel::services::{Change, Position, Queues, Store};
use apus_kernel::{BoxError, Context};
use apus_message::RouterName;
use parking_lot::Mutex;

use crate::settings::StaticRouteSettings;
use crate::table::MAX_ROUTERS;

const RECORDS: &str = "routing/router/";

pub(crate) type StaticRoutes = BTreeMap<RouterName, StaticRouteSettings>;

struct Names {
    /// Each with the routers that its latest path led through.
    learned: BTreeMap<RouterName, Vec<RouterName>>,
    configured: StaticRoutes,
}

pub(crate) struct Known {
    context: Context,
    store: Arc<dyn Store>,
    queues: Arc<dyn Queues>,
    names: Mutex<Names>,
}

impl Known {
    pub fn recover(context: &Context, configured: StaticRoutes) -> Result<Self, BoxError> {
        let (store, mut learned) = (context.service::<dyn Store>(), BTreeMap::new());
        for (name, through) in store.records(RECORDS) {
            let through = str::from_utf8(&through)?.split_terminator('/').map(str::parse);
            learned.insert(name.parse()?, through.collect::<Result<_, _>>()?);
        }
        let names = Mutex::new(Names { learned, configured });
        let known = Self { context: context.clone(), store, queues: context.service(), names };
        known.all().into_iter().for_each(|router| context.bus().publish(RouterKnown { router }));
        Ok(known)
    }

    pub fn all(&self) -> Vec<RouterName> {
        let names = self.names.lock();
        let all: BTreeSet<_> = names.learned.keys().chain(names.configured.keys()).collect();
        all.into_iter().cloned().collect()
    }

    pub fn contains(&self, router: &RouterName) -> bool {
        let names = self.names.lock();
        names.learned.contains_key(router) || names.configured.contains_key(router)
    }

    pub fn is_static(&self, router: &RouterName) -> bool {
        self.names.lock().configured.contains_key(router)
    }

    /// The routers that may take messages for an absent one, the best first.
    pub fn hubs(&self, router: &RouterName) -> Vec<RouterName> {
        let names = self.names.lock();
        match names.configured.get(router).and_then(|route| route.via.clone()) {
            Some(via) => vec![via],
            None => names.learned.get(router).into_iter().flatten().rev().cloned().collect(),
        }
    }

    /// Ends with the router. Empty if it has never been seen.
    pub fn last_path(&self, router: &RouterName) -> Vec<RouterName> {
        let names = self.names.lock();
        names
            .learned
            .get(router)
            .into_iter()
            .flat_map(|through| through.iter().chain([router]))
            .cloned()
            .collect()
    }

    pub fn via(&self, router: &RouterName) -> Option<RouterName> {
        self.names.lock().configured.get(router)?.via.clone()
    }

    pub fn set_static(&self, configured: StaticRoutes) {
        let mut names = self.names.lock();
        let is_gone =
            |router: &&RouterName| !configured.contains_key(*router) && !names.learned.contains_key(*router);
        for gone in names.configured.keys().filter(is_gone) {
            self.context.bus().retract::<RouterKnown>(gone.as_str());
        }
        configured
            .keys()
            .for_each(|router| self.context.bus().publish(RouterKnown { router: router.clone() }));
        names.configured = configured;
        self.queues.invalidate();
    }

    /// For a router that has been heard from.
    pub fn learn(&self, router: &RouterName) {
        self.remember(router, None);
    }

    /// `path` ends with the router.
    pub fn learn_path(&self, router: &RouterName, path: &[RouterName]) {
        self.remember(router, path.split_last().map(|(_, through)| through));
    }

    fn remember(&self, router: &RouterName, through: Option<&[RouterName]>) {
        let mut names = self.names.lock();
        match names.learned.get(router) {
            Some(known) if through.is_none_or(|through| through == known) => return,
            Some(_) => {}
            None if names.learned.len() >= MAX_ROUTERS => return,
            None => self.context.bus().publish(RouterKnown { router: router.clone() }),
        }
        let through = through.unwrap_or_default();
        let value: String = through.iter().flat_map(|router| [router.as_str(), "/"]).collect();
        self.store.commit(vec![Change::Put { key: format!("{RECORDS}{router}"), value: value.into() }]);
        names.learned.insert(router.clone(), through.to_vec());
    }

    pub fn forget(&self, router: &RouterName) -> Position {
        let mut names = self.names.lock();
        names.learned.remove(router);
        self.context.bus().retract::<RouterKnown>(router.as_str());
        self.queues.invalidate();
        self.store.commit(vec![Change::Delete { key: format!("{RECORDS}{router}") }])
    }
}
