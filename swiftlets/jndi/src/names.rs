//! The names that this router can answer for by itself.
//!
//! Its own aliases go first, then its queues, topics, factories and bindings, then what other routers share.

use std::collections::BTreeMap;
use std::sync::Arc;

use apus_kernel::facts::{ConnectionFactoryDeclared, QueueDeclared, TopicDeclared};
use apus_kernel::services::{Aliases, LOOKUP_TOPIC, Origin, Registration, Topics};
use apus_kernel::{Bus, Context};
use apus_message::{Address, Kind, RouterName};
use parking_lot::RwLock;

use crate::alias::Alias;
use crate::bindings::Bindings;
use crate::factory::STANDARD_FACTORIES;
use crate::protocol::{Answer, Binding, BindingType};
use crate::settings::JndiSettings;
use crate::shared::SharedAliases;

/// The `kind` of a registration that only a lookup can resolve.
pub(crate) const UNRESOLVED: &str = "alias";

/// Where a registration comes from.
pub(crate) mod source {
    pub const OWN: &str = "own";
    pub const ALIAS: &str = "alias";
    pub const SHARED_ALIAS: &str = "shared-alias";
    pub const REMOTE_QUEUE: &str = "remote-queue";
    pub const BINDING: &str = "binding";
}

pub(crate) struct Names {
    bus: Bus,
    here: RouterName,
    topics: Arc<dyn Topics>,
    pub settings: RwLock<JndiSettings>,
    pub bindings: Bindings,
    pub shared: SharedAliases,
}

impl Names {
    pub fn new(context: &Context, settings: JndiSettings) -> Self {
        Self {
            bus: context.bus().clone(),
            here: context.router().clone(),
            topics: context.service(),
            settings: RwLock::new(settings),
            bindings: Bindings::new(context),
            shared: SharedAliases::recover(context),
        }
    }

    /// `Found` or `Referral`, if it knows the name. Other routers are not told of destinations that they
    /// could not reach.
    pub fn resolve(&self, address: &Address, asker: Origin) -> Option<Answer> {
        self.resolve_with(&self.settings.read(), address, asker)
    }

    fn resolve_with(&self, settings: &JndiSettings, address: &Address, asker: Origin) -> Option<Answer> {
        if address.router.as_ref().is_some_and(|router| *router != self.here) {
            return settings
                .remote_queues
                .contains(address.without_kind().as_str())
                .then(|| Answer::Found(self.queue(address)));
        }
        let own = self.own(settings, address, asker);
        // As in the send path, an alias goes first unless the name says which router it is on.
        let chain = settings.chain(&address.name).enumerate().last();
        let Some((index, Alias { to, kind, .. })) =
            chain.filter(|_| own.is_none() || address.router.is_none())
        else {
            // Other routers have their own copies of what is shared, and its author's word is fresher.
            let is_shared_meant = asker == Origin::Local && address.router.is_none();
            return own
                .map(Answer::Found)
                .or_else(|| self.shared.resolve(&address.name).filter(|_| is_shared_meant));
        };
        let referral = Answer::Referral { target: to.clone(), depth: index + 1 };
        match &to.router {
            Some(router) if *router != self.here => {
                let is_factory =
                    to.kind.is_none() && (kind.is_some() || STANDARD_FACTORIES.contains(&to.name.as_str()));
                Some(if is_factory { referral } else { Answer::Found(self.queue(to)) })
            }
            // Referred on, the asker might find a namesake of what is hidden here.
            None if self.own(settings, to, Origin::Local).is_none() => self
                .shared
                .resolve(&to.name)
                .filter(|shared| matches!(shared, Answer::Found(_)))
                .or(Some(referral)),
            _ => self.own(settings, to, asker).map(Answer::Found),
        }
    }

    fn own(&self, settings: &JndiSettings, address: &Address, asker: Origin) -> Option<Binding> {
        let (name, is_visible) = (address.name.as_str(), |global| global || asker == Origin::Local);
        if address.kind != Some(Kind::Topic)
            && self.bus.get(name).is_some_and(|queue: QueueDeclared| is_visible(queue.global))
        {
            return Some(self.queue(&Address { router: Some(self.here.clone()), ..address.clone() }));
        }
        let may_be_topic = address.kind != Some(Kind::Queue) && address.router.is_none();
        let is_listed = self.bus.get(name).is_some_and(|topic: TopicDeclared| is_visible(topic.global));
        // A wildcard entry answers only for a name that is said to be a topic, or `>` would answer for all.
        let is_permitted =
            |topic| self.topics.is_declared(&topic) && is_visible(self.topics.is_global(&topic));
        if may_be_topic && (is_listed || (address.kind.is_some() && name.parse().is_ok_and(is_permitted))) {
            return Some(self.binding(BindingType::Topic, name.into()));
        }
        let factory =
            || Some(self.binding(BindingType::ConnectionFactory, self.factory_uri(settings, name)?));
        address.kind.is_none().then(factory).flatten().or_else(|| self.bindings.get(name))
    }

    fn factory_uri(&self, settings: &JndiSettings, name: &str) -> Option<String> {
        let declared = |name| self.bus.get(name).map(|factory: ConnectionFactoryDeclared| factory.url);
        match settings.connection_factories.get(name) {
            Some(configured) => configured.uri(declared(STANDARD_FACTORIES[0]).as_deref()),
            None => declared(name),
        }
    }

    fn queue(&self, address: &Address) -> Binding {
        self.binding(BindingType::Queue, address.without_kind())
    }

    fn binding(&self, kind: BindingType, address: String) -> Binding {
        Binding { kind, address, router: self.here.to_string() }
    }

    /// This router's names, each as a lookup here would answer it.
    pub fn registrations(&self, asker: Origin) -> Vec<Registration> {
        let settings = self.settings.read();
        let queues = self.bus.all::<QueueDeclared>().into_iter().map(|queue| queue.name.into());
        let topics = self.bus.all::<TopicDeclared>().into_iter().map(|topic| topic.name.into());
        let factories = self.bus.all::<ConnectionFactoryDeclared>().into_iter().map(|factory| factory.name);
        let own = queues
            .chain(topics)
            .chain(factories)
            .chain(settings.connection_factories.keys().map(ToString::to_string));
        let mut sources: BTreeMap<String, &str> =
            self.bindings.names().into_iter().map(|name| (name, source::BINDING)).collect();
        sources.extend(own.filter(|name: &String| name != LOOKUP_TOPIC).map(|name| (name, source::OWN)));
        sources.extend(settings.aliases.iter().map(|(name, alias)| {
            (name.to_string(), if alias.shared { source::SHARED_ALIAS } else { source::ALIAS })
        }));
        sources.extend(settings.remote_queues.iter().map(|queue| (queue.0.clone(), source::REMOTE_QUEUE)));

        let register = |(name, source): (String, &str)| {
            let (kind, address) = match self.resolve_with(&settings, &name.parse().ok()?, asker) {
                Some(Answer::Found(binding)) => (binding.kind.as_str(), binding.address),
                Some(Answer::Referral { target, .. }) => (UNRESOLVED, target.to_string()),
                _ => (
                    UNRESOLVED,
                    settings.aliases.get(name.as_str()).filter(|_| asker == Origin::Local)?.to.to_string(),
                ),
            };
            Some(Registration {
                name,
                router: self.here.to_string(),
                kind: kind.into(),
                address,
                source: source.into(),
            })
        };
        sources.into_iter().filter_map(register).collect()
    }
}

impl Aliases for Names {
    fn follow(&self, name: &str) -> Option<Address> {
        let target = self.settings.read().chain(name).last().map(|alias| alias.to.clone());
        let end =
            target.as_ref().map_or(Some(name), |target| target.router.is_none().then_some(&target.name));
        let is_free = |end: &&str| {
            self.bus.get::<QueueDeclared>(end).is_none() && self.bus.get::<TopicDeclared>(end).is_none()
        };
        let shared = end.filter(is_free).and_then(|end| match self.shared.resolve(end)? {
            Answer::Found(Binding { kind: BindingType::Queue, address, .. }) => {
                Some(address.parse::<Address>().ok()?.or_kind(Some(Kind::Queue)))
            }
            Answer::Found(Binding { kind: BindingType::Topic, address, .. }) => {
                Some(Address::topic(&address.parse().ok()?))
            }
            Answer::Referral { target, .. } => Some(target),
            _ => None,
        });
        shared.or(target)
    }
}
