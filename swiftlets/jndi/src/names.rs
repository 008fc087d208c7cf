//! The names that this router can answer for by itself.

use std::sync::Arc;

use apus_kernel::facts::{ConnectionFactoryDeclared, QueueDeclared, TopicDeclared};
use apus_kernel::services::{Aliases, Origin, Topics};
use apus_kernel::{Bus, Context};
use apus_message::{Address, Kind, RouterName};
use parking_lot::RwLock;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::protocol::{Binding, BindingType};
use crate::settings::JndiSettings;

/// The factory whose URL the configured ones build on.
const PLAIN_FACTORY: &str = "ConnectionFactory";

pub(crate) enum Resolution {
    Bound(Binding),
    /// An alias chain ends in a name that this router does not have.
    Alias {
        target: Address,
        depth: usize,
    },
    Unknown,
}

pub(crate) struct Names {
    bus: Bus,
    here: RouterName,
    topics: Arc<dyn Topics>,
    pub settings: RwLock<JndiSettings>,
}

impl Names {
    pub fn new(context: &Context, settings: JndiSettings) -> Self {
        Self {
            bus: context.bus().clone(),
            here: context.router().clone(),
            topics: context.service(),
            settings: RwLock::new(settings),
        }
    }

    /// Other routers are not told of destinations that they could not reach.
    pub fn resolve(&self, address: &Address, asker: Origin) -> Resolution {
        let settings = self.settings.read();
        if address.router.as_ref().is_some_and(|router| *router != self.here) {
            let is_listed = settings.remote_queues.iter().any(|queue| queue.0 == address.without_kind());
            return if is_listed { Resolution::Bound(self.queue(address)) } else { Resolution::Unknown };
        }
        let own = self.own(&settings, address, asker);
        // As in the send path, an alias goes first unless the name says which router it is on.
        let chain = settings
            .chain(&address.name)
            .enumerate()
            .last()
            .filter(|_| own.is_none() || address.router.is_none());
        let Some((index, target)) = chain else { return own.map_or(Resolution::Unknown, Resolution::Bound) };
        match (self.own(&settings, target, asker), &target.router) {
            (_, Some(router)) if *router != self.here => Resolution::Bound(self.queue(target)),
            (Some(binding), _) => Resolution::Bound(binding),
            (None, Some(_)) => Resolution::Unknown,
            // Referred to it, the asker might find a namesake of what is hidden here.
            (None, None) if self.own(&settings, target, Origin::Local).is_some() => Resolution::Unknown,
            (None, None) => Resolution::Alias { target: target.clone(), depth: index + 1 },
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
        let url = self.factory_url(settings, name).filter(|_| address.kind.is_none())?;
        Some(self.binding(BindingType::ConnectionFactory, url))
    }

    fn factory_url(&self, settings: &JndiSettings, name: &str) -> Option<String> {
        let configured = settings.connection_factories.get(name);
        let ConnectionFactoryDeclared { url, .. } =
            self.bus.get(if configured.is_some() { PLAIN_FACTORY } else { name })?;
        let Some(client_id) = configured.and_then(|factory| factory.client_id.as_deref()) else {
            return Some(url);
        };
        let separator =
            if url.rsplit(')').next().is_some_and(|outer| outer.contains('?')) { '&' } else { '?' };
        Some(format!("{url}{separator}jms.clientID={}", utf8_percent_encode(client_id, NON_ALPHANUMERIC)))
    }

    fn queue(&self, address: &Address) -> Binding {
        self.binding(BindingType::Queue, address.without_kind())
    }

    fn binding(&self, kind: BindingType, address: String) -> Binding {
        Binding { kind, address, router: self.here.to_string() }
    }
}

impl Aliases for Names {
    fn follow(&self, name: &str) -> Option<Address> {
        self.settings.read().chain(name).last().cloned()
    }
}
