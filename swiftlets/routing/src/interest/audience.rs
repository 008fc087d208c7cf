//! The other routers that want what is published here.
//!
//! Durable interest is stored, with the link selectors of its last path, and holds until its router
//! revises it or is forgotten. The record is committed before any message that relies on it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use apus_kernel::services::{Change, InterestStatus, LOOKUP_TOPIC, Position, Queues, Store};
use apus_kernel::{BoxError, Context};
use apus_message::{RouterName, Selector, TopicPattern};
use apus_proto::route as wire;
use parking_lot::Mutex;
use prost::Message;
use tokio::time::{Instant, sleep_until};

use super::{Interest, LinkSelector, Want};
use crate::known::Known;
use crate::settings::RoutingSettings;
use crate::table::Route;

const RECORDS: &str = "routing/interest/";
/// How long other interest outlasts its route, so that no subscriber misses what is published during a
/// reroute.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Default, PartialEq)]
enum Presence {
    Reachable,
    LostAt(Instant),
    #[default]
    Away,
}

#[derive(Default)]
struct Member {
    presence: Presence,
    interest: Arc<Interest>,
    selectors: Vec<LinkSelector>,
    /// Its static subscriptions.
    configured: Vec<Want>,
}

impl Member {
    /// What it has announced, as far as that holds now.
    fn announced(&self) -> impl Iterator<Item = &Want> {
        self.interest.wants.iter().filter(|want| match self.presence {
            Presence::Reachable => true,
            Presence::LostAt(_) => !want.is_for_lookups(),
            Presence::Away => want.durable && !want.is_for_lookups(),
        })
    }

    fn durable(&self) -> (Vec<Want>, Vec<LinkSelector>) {
        (self.interest.wants.iter().filter(|want| want.durable).cloned().collect(), self.selectors.clone())
    }

    fn link_selectors<'a>(&'a self, topic: &'a TopicPattern) -> impl Iterator<Item = &'a LinkSelector> {
        self.selectors.iter().filter(|link| topic.as_str() != LOOKUP_TOPIC && link.pattern.overlaps(topic))
    }

    /// What any of its subscribers wants and every link lets pass. `None` if that is nothing.
    fn selection(&self, topic: &TopicPattern) -> Option<Option<Selector>> {
        let mut wants = self.announced().chain(&self.configured).filter(|want| want.covers(topic)).peekable();
        wants.peek()?;
        let wanted = wants.map(|want| want.selector.parsed()).collect::<Option<_>>().and_then(Selector::any);
        let links = self.link_selectors(topic).filter_map(|link| link.selector.parsed());
        Some(Selector::all(links.chain(wanted).collect()))
    }
}

pub(crate) struct Audience {
    context: Context,
    store: Arc<dyn Store>,
    queues: Arc<dyn Queues>,
    members: Mutex<BTreeMap<RouterName, Member>>,
}

impl Audience {
    pub fn recover(context: &Context, known: &Known) -> Result<Arc<Self>, BoxError> {
        let (store, mut members) = (context.service::<dyn Store>(), BTreeMap::new());
        for (name, record) in store.records(RECORDS) {
            let (router, route) = (name.parse()?, wire::Route::decode(record)?);
            if known.contains(&router) {
                let (interest, selectors) =
                    (Interest::from_wire(&route)?.into(), LinkSelector::all_of(&route)?);
                members.insert(router, Member { interest, selectors, ..Member::default() });
            } else {
                // The router stopped half way through forgetting it.
                store.commit(vec![Change::Delete { key: format!("{RECORDS}{router}") }]);
            }
        }
        let (queues, members) = (context.service(), Mutex::new(members));
        Ok(Arc::new(Self { context: context.clone(), store, queues, members }))
    }

    pub fn configure(&self, settings: &RoutingSettings) {
        let mut members = self.members.lock();
        members.values_mut().for_each(|member| member.configured.clear());
        for (router, route) in &settings.static_routes {
            let wants = route.subscriptions.iter().map(|(pattern, subscription)| Want {
                pattern: pattern.clone(),
                selector: subscription.selector.clone(),
                durable: true,
            });
            members.entry(router.clone()).or_default().configured =
                wants.filter(|want| !want.is_for_lookups()).collect();
        }
        self.queues.invalidate();
    }

    /// The caller invalidates the senders, here and for `lose`.
    pub fn hear(&self, router: &RouterName, route: &Route) {
        let mut members = self.members.lock();
        let member = members.entry(router.clone()).or_default();
        let stored = member.durable();
        (member.presence, member.selectors) = (Presence::Reachable, route.selectors.clone());
        if !route.interest.is_older_than(&member.interest) {
            member.interest = route.interest.clone();
        }
        let durable = member.durable();
        if durable == stored {
            return;
        }
        let (key, (wants, selectors)) = (format!("{RECORDS}{router}"), durable);
        self.store.commit(vec![if wants.is_empty() && selectors.is_empty() {
            Change::Delete { key }
        } else {
            let record = Interest { wants, ..*member.interest }.to_wire(&selectors);
            Change::Put { key, value: record.encode_to_vec().into() }
        }]);
    }

    pub fn lose(self: &Arc<Self>, router: &RouterName) {
        let (mut members, now) = (self.members.lock(), Instant::now());
        let Some(member) = members.get_mut(router) else { return };
        member.presence = Presence::LostAt(now);
        if member.announced().all(|want| want.durable) {
            member.presence = Presence::Away;
            return;
        }
        let (audience, router) = (self.clone(), router.clone());
        self.context.spawn(async move {
            sleep_until(now + GRACE).await;
            let mut members = audience.members.lock();
            if let Some(member) = members.get_mut(&router).filter(|it| it.presence == Presence::LostAt(now)) {
                member.presence = Presence::Away;
                audience.queues.invalidate();
            }
        });
    }

    /// Permanent once the position is synced.
    pub fn forget(&self, router: &RouterName) -> Position {
        let mut members = self.members.lock();
        // It may have come back meanwhile.
        if members.get(router).is_some_and(|member| member.presence == Presence::Reachable) {
            return self.store.written();
        }
        members.remove(router);
        self.queues.invalidate();
        self.store.commit(vec![Change::Delete { key: format!("{RECORDS}{router}") }])
    }

    /// The routers that get one copy of each message that their selector takes.
    pub fn of(&self, topic: &TopicPattern) -> Vec<(RouterName, Option<Selector>)> {
        let members = self.members.lock();
        members
            .iter()
            .filter_map(|(router, member)| Some((router.clone(), member.selection(topic)?)))
            .collect()
    }

    pub fn status(&self) -> Vec<InterestStatus> {
        let mut rows = Vec::new();
        for (router, member) in self.members.lock().iter() {
            let announced =
                member.announced().filter(|want| !want.is_for_lookups()).map(|want| (want, false));
            for (want, is_static) in announced.chain(member.configured.iter().map(|want| (want, true))) {
                let links = member.link_selectors(&want.pattern).filter(|link| !link.selector.is_none());
                rows.push(InterestStatus {
                    router: router.clone(),
                    pattern: want.pattern.clone(),
                    selector: (!want.selector.is_none()).then(|| want.selector.as_str().into()),
                    durable: want.durable,
                    is_static,
                    link_selectors: links
                        .map(|it| (it.pattern.clone(), it.selector.as_str().into()))
                        .collect(),
                });
            }
        }
        rows
    }
}
