//! Deleting queues.

use std::sync::Arc;

use apus_kernel::DropReason;
use apus_kernel::facts::QueueDeclared;
use apus_kernel::services::{Queues, Refusal};
use apus_message::QueueName;

use crate::catalog;
use crate::manager::Manager;
use crate::queue::Queue;

impl Manager {
    /// Says whether the queue is gone.
    pub fn remove(&self, queue: &Arc<Queue>, only_if_empty: bool) -> bool {
        self.remove_as(queue, (!only_if_empty).then_some(DropReason::DestinationGone)).is_ok()
    }

    /// Without a reason to count its messages under, a queue that has any stays. Either way the answer is
    /// their number. It leaves the maps under its lock, so that a sender that finds it deleted cannot
    /// resolve to it again.
    pub fn remove_as(&self, queue: &Arc<Queue>, reason: Option<DropReason>) -> Result<u64, u64> {
        let (gone, _) = queue.update(|state, effects| {
            let messages = state.depth().messages;
            if state.deleted {
                return Ok(0);
            }
            if reason.is_none() && messages > 0 {
                return Err(messages);
            }
            if state.policy.durable {
                effects.changes.extend(catalog::undefine(queue.id));
            }
            state.delete(reason.unwrap_or(DropReason::DestinationGone), effects);
            queue.trace(format_args!("deleted"));
            self.by_id.remove(&queue.id);
            if let Some(name) = queue.name() {
                self.by_name.remove(name);
                if !self.forwards.contains_key(name) {
                    self.context.bus().retract::<QueueDeclared>(name.as_str());
                }
            }
            Ok(messages)
        });
        gone
    }

    pub fn delete_undeclared(&self, name: &QueueName, force: bool) -> Result<u64, Refusal> {
        if name.as_str() == QueueName::DEAD_LETTER || QueueName::is_reserved(name.as_str()) {
            return Err(Refusal::NotPermitted(format!("queue `{name}` is the router's own")));
        }
        let is_stand_in = self.is_stand_in(name);
        let (departures, mut configured) = (self.departures.lock(), self.configured.lock());
        let queue = self.named(name.as_str()).filter(|_| self.moved_to(name.as_str()).is_none());
        let queue = queue.ok_or_else(|| self.absent(name))?;
        if is_stand_in || self.entries.read().get(&name.as_str().parse()?).is_some() {
            return Err(Refusal::InUse(format!(
                "the configuration has an entry for `{name}`; remove that first"
            )));
        }
        if departures.contains(name) {
            return Err(Refusal::InUse(format!("queue `{name}` is being relocated")));
        }
        let purged = self.remove_as(&queue, force.then_some(DropReason::Purged)).map_err(|messages| {
            Refusal::InUse(format!("queue `{name}` holds {messages} messages; move them, or add `--force`"))
        })?;
        configured.remove(name);
        self.disown(name);
        self.invalidate();
        Ok(purged)
    }
}
