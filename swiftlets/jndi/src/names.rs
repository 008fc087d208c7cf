//! The names that this router can answer for by itself.
//!
//! Its own aliases go first, then its queues, topics, factories and bindings, then what other routers share.

use std::collections::BTreeMap;
use std::sync::Arc;

use apus_kernel::facts::{ConnectionFactoryDeclared, QueueDeclared, TopicDeclared};
use apus_kernel::services::{Aliases, Creation, LOOKUP_TOPIC, Origin, Queues, Registration, Topics};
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
    queues: Arc<dyn Queues>,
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
            queues: context.service(),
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
            return own.map(Answer::Found).or_else(|| self.shared_as(address).filter(|_| is_shared_meant));
        };
        let referral = Answer::Referral { target: to.clone(), depth: index + 1 };
        if to.router.as_ref().is_some_and(|router| *router != self.here) {
            let is_factory =
                to.kind.is_none() && (kind.is_some() || STANDARD_FACTORIES.contains(&to.name.as_str()));
            return Some(if is_factory { referral } else { Answer::Found(self.queue(to)) });
        }
        // Referred on, the asker might find a namesake of what is hidden here.
        if self.own(settings, to, Origin::Local).is_some() {
            return self.own(settings, to, asker).map(Answer::Found);
        }
        if to.router.is_some() && to.name != address.name && settings.aliases.contains_key(to.name.as_str()) {
            return Some(referral);
        }
        let shared =
            self.shared_as(to).filter(|shared| to.router.is_none() && matches!(shared, Answer::Found(_)));
        // A send through the alias would make the queue here, so that is what the alias means. With
        // `auto-create` any name would, so there the network is asked unless the alias has to stand alone.
        let creation = to
            .name
            .parse()
            .ok()
            .filter(|_| to.kind != Some(Kind::Topic))
            .and_then(|queue| self.queues.creates_on_first_use(&queue));
        let stands_alone = to.router.is_some() || settings.aliases[address.name.as_str()].shared;
        let is_made_here = creation.is_some_and(|creation| creation == Creation::ByEntry || stands_alone);
        let made = is_made_here
            .then(|| Answer::Found(self.queue(&Address { router: Some(self.here.clone()), ..to.clone() })));
        shared.or(made).or(to.router.is_none().then_some(referral))
    }

    /// What other routers share under this name, unless it is of another kind than is asked for.
    fn shared_as(&self, address: &Address) -> Option<Answer> {
        let wanted = address.kind.map(BindingType::of);
        self.shared.resolve(&address.name).filter(
            |shared| !matches!(shared, Answer::Found(found) if wanted.is_some_and(|kind| kind != found.kind)),
        )
    }

    fn own(&self, settings: &JndiSettings, address: &Address, asker: Origin) -> Option<Binding> {
        let (name, is_visible) = (address.name.as_str(), |global| global || asker == Origin::Local);
        if address.kind != Some(Kind::Topic)
            && let Some(queue) = self.bus.get(name).filter(|queue: &QueueDeclared| is_visible(queue.global))
        {
            let home = queue.moved_to.unwrap_or_else(|| self.here.clone());
            return Some(self.queue(&Address { router: Some(home), ..address.clone() }));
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
    fn follow(&self, address: &Address) -> Option<Address> {
        let settings = self.settings.read();
        let target = settings.chain(&address.name).last().map(|alias| alias.to.clone().or_kind(address.kind));
        let end = target.as_ref().unwrap_or(address);
        let is_free =
            (target.is_none() || end.router.is_none()) && self.own(&settings, end, Origin::Local).is_none();
        // One that only a lookup can resolve is not followed: its target's name may mean something else here.
        let shared = match self.shared_as(end).filter(|_| is_free) {
            Some(Answer::Found(Binding { kind: BindingType::Queue, address, .. })) => {
                format!("queue:{address}").parse().ok()
            }
            Some(Answer::Found(Binding { kind: BindingType::Topic, address, .. })) => {
                format!("topic:{address}").parse().ok()
            }
            _ => None,
        };
        shared.or(target)
    }
}
