//! The routers for which messages are accepted: those that are static, and all that were ever seen.

use std::collections::BTreeSet;
use std::sync::Arc;

use apus_kernel::facts::RouterKnown;
use apus_kernel::services::{Change, Position, Queues, Store};
use apus_kernel::{BoxError, Context};
use apus_message::RouterName;
use parking_lot::Mutex;

use crate::table::MAX_ROUTERS;

const RECORDS: &str = "routing/router/";

struct Names {
    learned: BTreeSet<RouterName>,
    configured: BTreeSet<RouterName>,
}

pub(crate) struct Known {
    context: Context,
    store: Arc<dyn Store>,
    queues: Arc<dyn Queues>,
    names: Mutex<Names>,
}

impl Known {
    pub fn recover(context: &Context, configured: BTreeSet<RouterName>) -> Result<Self, BoxError> {
        let store = context.service::<dyn Store>();
        let learned =
            store.records(RECORDS).into_iter().map(|(name, _)| name.parse()).collect::<Result<_, _>>()?;
        let names = Mutex::new(Names { learned, configured });
        let known = Self { context: context.clone(), store, queues: context.service(), names };
        known.all().into_iter().for_each(|router| context.bus().publish(RouterKnown { router }));
        Ok(known)
    }

    pub fn all(&self) -> Vec<RouterName> {
        let names = self.names.lock();
        names.learned.union(&names.configured).cloned().collect()
    }

    pub fn contains(&self, router: &RouterName) -> bool {
        let names = self.names.lock();
        names.learned.contains(router) || names.configured.contains(router)
    }

    pub fn is_static(&self, router: &RouterName) -> bool {
        self.names.lock().configured.contains(router)
    }

    pub fn set_static(&self, configured: BTreeSet<RouterName>) {
        let mut names = self.names.lock();
        for gone in names.configured.difference(&configured).filter(|router| !names.learned.contains(*router))
        {
            self.context.bus().retract::<RouterKnown>(gone.as_str());
        }
        configured
            .iter()
            .for_each(|router| self.context.bus().publish(RouterKnown { router: router.clone() }));
        names.configured = configured;
        self.queues.invalidate();
    }

    pub fn learn(&self, router: &RouterName) {
        let mut names = self.names.lock();
        if names.learned.len() < MAX_ROUTERS && names.learned.insert(router.clone()) {
            self.store
                .commit(vec![Change::Put { key: format!("{RECORDS}{router}"), value: Default::default() }]);
            self.context.bus().publish(RouterKnown { router: router.clone() });
        }
    }

    pub fn forget(&self, router: &RouterName) -> Position {
        let mut names = self.names.lock();
        names.learned.remove(router);
        self.context.bus().retract::<RouterKnown>(router.as_str());
        self.queues.invalidate();
        self.store.commit(vec![Change::Delete { key: format!("{RECORDS}{router}") }])
    }
}
