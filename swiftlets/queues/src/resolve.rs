//! From an address to a destination, and from there to the queues that get a copy.

use std::sync::Arc;

use apus_kernel::services::{Destination, Expansion, Origin, Refusal};
use apus_message::{Address, Kind, QueueName, TopicPattern};

use crate::manager::Manager;
use crate::queue::Queue;

impl Manager {
    /// Creates the queue on the way, if the configuration says so.
    pub fn resolve(&self, address: &Address, origin: Origin) -> Result<Destination, Refusal> {
        let hooks = self.hooks.read().clone();
        let here = self.context.router();
        // `name@here` is what a lookup answers for a queue, so there the queue goes before an alias.
        let may_be_alias = address
            .router
            .as_ref()
            .is_none_or(|router| router == here && self.named(&address.name).is_none());
        let target = hooks.aliases.filter(|_| may_be_alias).and_then(|aliases| aliases.follow(&address.name));
        let Address { kind, name, router } =
            target.map_or_else(|| address.clone(), |to| to.or_kind(address.kind));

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
        if let Some(topics) = hooks.topics.filter(|_| kind != Some(Kind::Queue) && router.is_none()) {
            let topic: TopicPattern = name.parse()?;
            let is_implied = auto_create && (!may_be_queue || topic.has_wildcard());
            // What another router publishes is for whoever was allowed to subscribe here.
            if is_implied || origin == Origin::Routed || topics.is_declared(&topic) {
                return Ok(Destination::Topic { global: topics.is_global(&topic), topic });
            }
        }
        if may_be_queue && auto_create {
            let queue: QueueName = name.parse()?;
            if !queue.is_reserved() {
                return self.auto_create(&queue).map(|()| Destination::Queue(queue));
            }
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
    pub fn expand(&self, expansion: Expansion<'_>) -> Result<Option<Vec<Arc<Queue>>>, Refusal> {
        let mut targets = Vec::new();
        match expansion.destination {
            Destination::Queue(name) => {
                let Some(queue) = self.named(name.as_str()) else { return Ok(None) };
                if expansion.origin == Origin::Routed && !queue.locked.lock().state.policy.global {
                    let here = self.context.router();
                    return Err(Refusal::NotPermitted(format!("queue `{name}` on `{here}` is not `global`")));
                }
                targets.push(queue.id);
            }
            Destination::Topic { topic, .. } if topic.has_wildcard() => {
                return Err(Refusal::NotPermitted(format!("`{topic}` has a wildcard; publish to one topic")));
            }
            Destination::Topic { .. } | Destination::RemoteQueue(..) => {}
        }
        let expanders = self.hooks.read().expanders.clone();
        expanders.iter().try_for_each(|expander| expander.expand(expansion, &mut targets))?;
        if let (Destination::RemoteQueue(_, router), []) = (expansion.destination, targets.as_slice()) {
            return Err(Refusal::UnknownRouter(router.clone()));
        }
        targets.sort_unstable();
        targets.dedup();
        Ok(targets.into_iter().map(|id| self.get(id)).collect())
    }
}
