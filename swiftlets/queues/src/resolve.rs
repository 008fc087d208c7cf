//! From an address to a destination, and from there to the queues that get a copy.

use apus_kernel::services::{Destination, Expansion, MAX_ALIAS_DEPTH, Origin, Refusal};
use apus_message::{Address, Kind, NameError, QueueName, TopicPattern};

use crate::manager::Manager;
use crate::route::Targets;

impl Manager {
    /// Creates the queue on the way, if the configuration says so.
    pub fn resolve(&self, address: &Address, origin: Origin) -> Result<Destination, Refusal> {
        let hooks = self.hooks.read().clone();
        let here = self.context.router();
        let mut target = address.clone();
        // The hook follows a chain up to a name with a router. If that is this one, the chain may go on.
        for _ in 0..MAX_ALIAS_DEPTH {
            // `name@here` is what a lookup answers for a queue, so there the queue goes before an alias.
            let may_be_alias = target
                .router
                .as_ref()
                .is_none_or(|router| router == here && self.named(&target.name).is_none());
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
        if let Some(queue) = self.named(&name).filter(|_| may_be_queue) {
            return Ok(Destination::Queue(queue.name().expect("it was found by name").clone()));
        }
        let auto_create = self.router.read().auto_create;
        let is_temporary = name.starts_with(QueueName::TEMPORARY_PREFIX);
        let queue = name.parse().ok().filter(|_| may_be_queue && !QueueName::is_reserved(&name));
        // A temporary topic lives on one router, and is addressed like a queue there.
        let may_be_topic = is_temporary || (kind != Some(Kind::Queue) && router.is_none());
        if let Some(topics) = hooks.topics.filter(|_| may_be_topic) {
            let topic: TopicPattern = name.parse()?;
            // What another router publishes is for whoever was allowed to subscribe here.
            let is_implied =
                origin == Origin::Routed || (auto_create && (!may_be_queue || topic.has_wildcard()));
            let is_queue_first = queue.as_ref().is_some_and(|queue| self.is_permitted(queue));
            if !is_queue_first
                && (topics.is_declared(&topic) || (is_implied && !QueueName::is_reserved(&name)))
            {
                return Ok(Destination::Topic { global: topics.is_global(&topic), topic });
            }
        }
        if let Some(queue) = queue.filter(|queue| auto_create || self.is_permitted(queue)) {
            return self.auto_create(&queue).map(|()| Destination::Queue(queue));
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

    /// The targets in the order in which they are locked. `None` if one has just been deleted.
    pub fn expand(&self, expansion: Expansion<'_>) -> Result<Option<Targets>, Refusal> {
        let mut targets = Vec::new();
        match expansion.destination {
            Destination::Queue(name) => {
                let Some(queue) = self.named(name.as_str()) else { return Ok(None) };
                if expansion.origin == Origin::Routed && !queue.locked.lock().state.policy.global {
                    let here = self.context.router();
                    return Err(Refusal::NotPermitted(format!("queue `{name}` on `{here}` is not `global`")));
                }
                targets.push(queue.id.into());
            }
            Destination::Topic { topic, .. } if topic.has_wildcard() => {
                return Err(NameError::NotOneTopic(topic.to_string()).into());
            }
            Destination::Topic { .. } | Destination::RemoteQueue(..) => {}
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
