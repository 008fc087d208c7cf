//! Deleting an object, and the queue or the subscriptions behind it. Those may also exist without an entry:
//! made on first use, or kept for their messages.

use apus_kernel::services::{AdminError, Backlogs, Queues, Refusal, Store, Topics};
use apus_message::{QueueName, TopicPattern};

use super::consequences::Outlook;
use super::{Answer, Live, state};
use crate::ObjectKind;
use crate::config::ObjectId;

/// What goes with an entry.
enum Holder {
    Queue(QueueName),
    Subscriptions(TopicPattern),
}

impl Live {
    pub async fn delete_object(&self, id: ObjectId, force: bool) -> Answer<u64> {
        let (state, store) = (self.state(), self.context.service::<dyn Store>());
        let is_stored = state.stored.contains_key(&id);
        if !is_stored {
            ObjectKind::named(&id.kind).map_err(AdminError::invalid)?;
            if state.file.object_ids().contains(&id) {
                let problem =
                    format!("{id} belongs to the configuration file; remove it there, and run `apus reload`");
                return Err(AdminError::precondition(problem));
            }
        }
        let (before, deleted) = (state.clone(), id.clone());
        let next = self.blocking(move || Ok(before.without(&deleted))).await?;
        if let Some((other, _)) = state.casualty(&next) {
            return Err(AdminError::precondition(format!("{other} needs {id}; delete that first")));
        }
        let outlook = Outlook::new(&self.context, &next.merged.config);
        let mut stays = None;
        let holder = match self.holder(&id, &outlook) {
            // Whatever has that name is not this object's.
            _ if is_stored && !state.is_in_effect(&id) => None,
            Ok(Some((_, messages @ 1..))) if !force => {
                let problem = format!(
                    "{id} holds {messages} messages; consume or move them, or discard them with --force"
                );
                return Err(AdminError::precondition(problem));
            }
            Ok(Some((holder, _))) => Some(holder),
            Ok(None) if !is_stored => {
                let problem =
                    format!("router `{}` has no {id:.600}; see `apus show objects`", self.context.router());
                return Err(AdminError::not_found(problem));
            }
            Err(why) if !is_stored => {
                return Err(AdminError::precondition(format!("{id} cannot be deleted: {why}")));
            }
            Err(why) => {
                stays = Some(why).filter(|_| id.kind == "queue");
                None
            }
            Ok(None) => None,
        };
        if let Some(source) = outlook.broken_bridge(&id) {
            let problem = format!("the bridge from `{source}` copies to {id}; delete that first");
            return Err(AdminError::precondition(problem));
        }
        if is_stored {
            store.synced(store.commit(vec![state::record(&id, None)])).await?;
            self.apply(next).await;
        }
        if let Some(why) = stays {
            let problem = format!("the entry of {id} is deleted, but the queue stays: {why}");
            return Err(AdminError::precondition(problem));
        }
        let purged = self.discard(holder, force).await.map_err(|refusal| match is_stored {
            true => AdminError::precondition(format!("the entry of {id} is deleted, but {refusal}")),
            false => refusal.into(),
        })?;
        store.synced(store.written()).await?;
        tracing::info!("deleted {id}, with {purged} messages");
        Ok(purged)
    }

    /// With the number of its messages; or why it stays.
    fn holder(&self, id: &ObjectId, outlook: &Outlook<'_>) -> Result<Option<(Holder, u64)>, &'static str> {
        if id.kind == "queue" {
            let queues = self.context.service::<dyn Queues>().status();
            return match queues.into_iter().find(|queue| queue.name.as_str() == id.name) {
                Some(_) if id.name == QueueName::DEAD_LETTER => Err("every router has it; use `apus purge`"),
                Some(_) if outlook.has_queue_entry(&id.name) => Err("a foreign bridge ends at it"),
                Some(queue) if queue.moved_to.is_some() => {
                    Err("it has been relocated; delete it at its new home")
                }
                queue => Ok(queue.map(|queue| (Holder::Queue(queue.name), queue.depth.messages))),
            };
        }
        let Some(pattern) = id.name.parse::<TopicPattern>().ok().filter(|_| id.kind == "topic") else {
            return Ok(None);
        };
        if outlook.has_topic_entry(&pattern) {
            return Err("a wildcard entry or a foreign bridge provides for it");
        }
        let held = outlook.orphaned_subscriptions(&pattern);
        Ok((!held.is_empty()).then(|| (Holder::Subscriptions(pattern), held.iter().sum())))
    }

    async fn discard(&self, holder: Option<Holder>, force: bool) -> Result<u64, Refusal> {
        match holder {
            Some(Holder::Queue(name)) => {
                match self.context.service::<dyn Backlogs>().delete_queue(&name, force).await {
                    // It was empty, and has gone with its entry.
                    Err(Refusal::UnknownDestination { .. }) => Ok(0),
                    outcome => outcome,
                }
            }
            Some(Holder::Subscriptions(pattern)) => {
                self.context.service::<dyn Topics>().delete(&pattern, force)
            }
            None => Ok(0),
        }
    }
}
