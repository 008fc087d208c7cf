//! From an address to a destination, and from there to the queues that get a copy.

use apus_kernel::services::{
    Destination, Expansion, MAX_ALIAS_DEPTH, Origin, Principal, QueueId, Refusal, Right,
};
use apus_message::{Address, Kind, NameError, QueueName, TopicPattern};

use crate::manager::Manager;
use crate::queue::Queue;
use crate::route::Targets;

impl Manager {
    pub fn resolve(&self, address: &Address, origin: Origin) -> Result<Destination, Refusal> {
        self.resolve_for(&Principal::default(), address, origin)
    }

    /// Creates the queue on the way, if the configuration and the asker's grants say so.
    pub fn resolve_for(
        &self,
        asker: &Principal,
        address: &Address,
        origin: Origin,
    ) -> Result<Destination, Refusal> {
        self.resolve_with(address, origin, |queue| {
            asker.check(Right::Create, &Address::queue(queue, None))?;
            self.auto_create(queue)
        })
    }

    /// `create` is called for a queue that does not exist, and may be made on first use.
    pub fn resolve_with(
        &self,
        address: &Address,
        origin: Origin,
        create: impl FnOnce(&QueueName) -> Result<(), Refusal>,
    ) -> Result<Destination, Refusal> {
        let hooks = self.hooks.read().clone();
        let here = self.context.router();
        let mut target = address.clone();
        // The hook follows a chain up to a name with a router. If that is this one, the chain may go on.
        for _ in 0..MAX_ALIAS_DEPTH {
            // `name@here` is what a lookup answers for a queue, so there the queue goes before an alias.
            let may_be_alias = target
                .router
                .as_ref()
                .is_none_or(|router| router == here && self.known_queue(&target.name).is_none());
            let next =
                hooks.aliases.as_ref().filter(|_| may_be_alias).and_then(|aliases| aliases.follow(&target));
            let Some(next) = next else { break };
            target = next.or_kind(target.kind);
            if target.router.is_none() {
                break;
            }
        }
        let Address { kind, name, router } = target;

        if let Some(router) = router.clone().filter(|router| router != here) {
            if origin == Origin::Routed {
                let alias = &address.name;
                return Err(Refusal::NotPermitted(format!(
                    "alias `{alias}` on `{here}` leads on to `{name}@{router}`; send to that address instead"
                )));
            }
            return Ok(Destination::RemoteQueue(name.parse()?, router));
        }

        let may_be_queue = kind != Some(Kind::Topic) || router.is_some();
        if let Some(queue) = self.known_queue(&name).filter(|_| may_be_queue) {
            return Ok(Destination::Queue(queue));
        }
        let auto_create = self.router.read().auto_create;
        let is_temporary = name.starts_with(QueueName::TEMPORARY_PREFIX);
        let queue = name.parse().ok().filter(|_| may_be_queue && !QueueName::is_reserved(&name));
        let is_ad_hoc = self.router.read().is_ad_hoc_topic(&name);
        // Replies reach a temporary or ad-hoc topic by its router's name, like a queue there.
        let is_reply = is_ad_hoc && router.is_some();
        let may_be_topic = is_temporary || is_reply || (kind != Some(Kind::Queue) && router.is_none());
        if let Some(topics) = hooks.topics.filter(|_| may_be_topic) {
            let topic: TopicPattern = name.parse()?;
            // What another router publishes is for whoever was allowed to subscribe here.
            let is_implied = origin == Origin::Routed
                || is_ad_hoc
                || (auto_create && (!may_be_queue || topic.has_wildcard()));
            let is_queue_first = queue.as_ref().is_some_and(|queue| self.is_permitted(queue));
            if !is_queue_first
                && (topics.is_declared(&topic) || (is_implied && !QueueName::is_reserved(&name)))
            {
                return Ok(Destination::Topic { global: is_reply || topics.is_global(&topic), topic });
            }
        }
        if let Some(queue) = queue.filter(|queue| auto_create || self.is_permitted(queue)) {
            return create(&queue).map(|()| Destination::Queue(queue));
        }
        Err(self.unknown(kind, name))
    }

    pub fn unknown(&self, kind: Option<Kind>, name: String) -> Refusal {
        let kind = match kind {
            Some(Kind::Queue) => "queue",
            Some(Kind::Topic) => "topic",
            None => "queue or topic",
        };
        Refusal::UnknownDestination { router: self.context.router().clone(), kind, name }
    }

    /// A queue of this router, or its forwarding address.
    fn known_queue(&self, name: &str) -> Option<QueueName> {
        let here = self.named(name).and_then(|queue| queue.name().cloned());
        here.or_else(|| self.forwards.get(name).map(|forward| forward.key().clone()))
    }

    /// Keeps other routers from a queue that is not global.
    pub fn check_reach(&self, queue: &Queue, origin: Origin) -> Result<(), Refusal> {
        if origin != Origin::Routed || queue.locked.lock().state.policy.global {
            return Ok(());
        }
        let (name, here) = (queue.label(), self.context.router());
        Err(Refusal::NotPermitted(format!("queue `{name}` on `{here}` is not `global`")))
    }

    pub fn outbox(&self, expansion: Expansion<'_>) -> Option<QueueId> {
        let is_diverted = match expansion.origin {
            Origin::Local => true,
            Origin::Foreign => false,
            Origin::Routed => !matches!(expansion.destination, Destination::Topic { global: false, .. }),
        };
        let bridges = self.hooks.read().bridges.clone();
        bridges.filter(|_| is_diverted)?.outbox(expansion.destination)
    }

    /// The targets in the order in which they are locked. `None` if one has just been deleted.
    pub fn expand(&self, expansion: Expansion<'_>) -> Result<Option<Targets>, Refusal> {
        let mut targets = Vec::new();
        match expansion.destination {
            // While its backlog is being moved, new messages line up behind it.
            Destination::Queue(name) => match self.named(name.as_str()) {
                Some(queue) => {
                    self.check_reach(&queue, expansion.origin)?;
                    targets.push(queue.id.into());
                }
                None => {
                    let Some(home) = self.moved_to(name.as_str()) else { return Ok(None) };
                    let destination = &Destination::RemoteQueue(name.clone(), home);
                    return self.expand(Expansion { destination, ..expansion });
                }
            },
            Destination::Topic { topic, .. } if topic.has_wildcard() => {
                return Err(NameError::NotOneTopic(topic.to_string()).into());
            }
            Destination::Topic { .. } | Destination::RemoteQueue(..) => {}
        }
        if let Some(outbox) = self.outbox(expansion) {
            return Ok(self.get(outbox).map(|outbox| vec![(outbox, None)]));
        }
        let expanders = self.hooks.read().expanders.clone();
        expanders.iter().try_for_each(|expander| expander.expand(expansion, &mut targets))?;
        if let (Destination::RemoteQueue(_, router), []) = (expansion.destination, targets.as_slice()) {
            return Err(Refusal::UnknownRouter(router.clone()));
        }
        targets.sort_by_key(|target| target.queue);
        Ok(targets.into_iter().map(|target| Some((self.get(target.queue)?, target.selector))).collect())
    }
}
