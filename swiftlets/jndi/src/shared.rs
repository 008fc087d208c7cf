//! The aliases that other routers share. Each router's whole set comes as a notice with the route to it,
//! and is stored until a newer one comes or the router is forgotten.

use std::collections::BTreeMap;
use std::sync::Arc;

use apus_kernel::Context;
use apus_kernel::Space;
use apus_kernel::facts::{Notice, RouteUp, RouterKnown};
use apus_kernel::services::{Access, Change, Queues, Registration, Store};
use parking_lot::RwLock;

use crate::protocol::{Answer, Binding, BindingType, decode_names, encode_names};
use crate::rights::may_announce;

const SUBJECT: &str = "jndi/shared-aliases";
const RECORDS: &str = "jndi/shared/";

pub(crate) fn notice(names: Vec<Registration>) -> Notice {
    Notice { subject: SUBJECT.into(), content: encode_names(names) }
}

type Set = BTreeMap<String, Registration>;

pub(crate) struct SharedAliases {
    context: Context,
    access: Arc<dyn Access>,
    store: Arc<dyn Store>,
    /// By the router that defines them.
    sets: RwLock<BTreeMap<String, Set>>,
}

impl SharedAliases {
    pub fn recover(context: &Context) -> Self {
        let store = context.service::<dyn Store>();
        let set = |(router, sections)| Some((router, decode_names(sections)?));
        let sets = store.records(RECORDS).into_iter().filter_map(set).collect();
        Self { context: context.clone(), access: context.service(), store, sets: RwLock::new(sets) }
    }

    /// Of several routers that share one name, the first by name counts. Route costs would let the
    /// answer change when a link goes down.
    pub fn resolve(&self, name: &str) -> Option<Answer> {
        let heeded = |(router, set): (&String, &Set)| {
            set.get(name).filter(|alias| self.is_heeded(router, alias)).cloned()
        };
        let Registration { kind, address, .. } = self.sets.read().iter().find_map(heeded)?;
        Some(match BindingType::parse(&kind) {
            Some(kind) => Answer::Found(Binding { kind, address, router: self.context.router().to_string() }),
            None => Answer::Referral { target: address.parse().ok()?, depth: 1 },
        })
    }

    pub fn registrations(&self) -> Vec<Registration> {
        let sets = self.sets.read();
        let heeded =
            sets.iter().flat_map(|(router, set)| set.values().filter(|alias| self.is_heeded(router, alias)));
        heeded.cloned().collect()
    }

    fn is_heeded(&self, router: &str, alias: &Registration) -> bool {
        alias.name.parse().is_ok_and(|name| may_announce(&*self.access, router, &name))
    }

    pub async fn follow_routers(&self) {
        let (bus, queues) = (self.context.bus(), self.context.service::<dyn Queues>());
        let (mut routes, mut known, mut heard) =
            (bus.watch::<RouteUp>(), bus.watch::<RouterKnown>(), BTreeMap::new());
        let no_aliases = encode_names(Vec::new());
        loop {
            tokio::select! {
                () = routes.changed() => {}
                () = known.changed() => {}
            }
            let (mut sets, mut commit) = (self.sets.write(), Vec::new());
            let is_known = |router: &String| bus.get::<RouterKnown>(router).is_some();
            heard.retain(|router, _| is_known(router));
            for (router, _) in sets.extract_if(.., |router, _| !is_known(router)) {
                commit.push(Change::Delete { key: format!("{RECORDS}{router}") });
            }
            for RouteUp { router, notices, .. } in bus.all() {
                // A router that has just started has not said yet, which is not the same as having none.
                let Some(sections) = notices.get(SUBJECT) else { continue };
                // Most routers share nothing. They are kept out of `heard`, which every change of a route checks.
                let shares_nothing = *sections == no_aliases && !sets.contains_key(router.as_str());
                if shares_nothing || heard.get(router.as_str()) == Some(sections) {
                    continue;
                }
                heard.insert(router.to_string(), sections.clone());
                let Some(set) = decode_names(sections.clone()) else {
                    continue;
                };
                if sets.get(router.as_str()).map_or(!set.is_empty(), |stored| *stored != set) {
                    self.context.tracer().event(
                        Space::Jndi,
                        router.as_str(),
                        format_args!("shares {} aliases", set.len()),
                    );
                    commit.push(Change::Put { key: format!("{RECORDS}{router}"), value: sections.clone() });
                    sets.insert(router.into(), set);
                }
            }
            if !commit.is_empty() {
                self.store.commit(commit);
                queues.invalidate();
            }
        }
    }
}
