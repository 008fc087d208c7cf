//! The `Backlogs` service: which queue an operator means, and which grants each operation takes.

mod courier;
mod disposal;
mod search;

use std::sync::Arc;

use apus_kernel::services::{
    Backlogs, Delivery, Disposal, Disposed, Principal, Refusal, Right, Selection, Source,
};
use apus_message::{Address, Kind, QueueName};
use async_trait::async_trait;

use self::courier::Courier;
use self::search::Search;
use crate::catalog;
use crate::guard::Guard;
use crate::manager::Manager;
use crate::queue::Queue;

impl Manager {
    /// Checks the grants first, so that nobody learns of queues that are not theirs.
    fn source(&self, user: &Principal, source: &Source, rights: &[Right]) -> Result<Arc<Queue>, Refusal> {
        let check = |subject: Address| rights.iter().try_for_each(|&right| user.check(right, &subject));
        match source {
            Source::Queue(name) => {
                check(Address::queue(name, None))?;
                if QueueName::is_reserved(name.as_str()) {
                    return Err(Refusal::NotPermitted(format!("queue `{name}` is its owner's alone")));
                }
                self.named(name.as_str()).ok_or_else(|| self.absent(name))
            }
            Source::Subscription(id) => {
                let unknown = || Refusal::UnknownSubscription(id.0.to_string());
                let subscription = self.topics()?.subscriptions().into_iter().find(|it| it.id == *id);
                check(Address::topic(&subscription.ok_or_else(unknown)?.interest.pattern))?;
                self.get(*id).ok_or_else(unknown)
            }
        }
    }

    /// Why there is no such queue here.
    pub fn absent(&self, name: &QueueName) -> Refusal {
        match self.moved_to(name.as_str()) {
            Some(home) => Refusal::InUse(format!("queue `{name}` has moved to `{home}`; ask that router")),
            None => self.unknown(Some(Kind::Queue), name.to_string()),
        }
    }
}

#[async_trait]
impl Backlogs for Manager {
    async fn browse(
        &self,
        user: &Principal,
        selection: &Selection,
        visit: &mut (dyn FnMut(Delivery) -> bool + Send),
    ) -> Result<(), Refusal> {
        let mut search = Search::new(self.source(user, &selection.source, &[Right::Browse])?, selection);
        let mut left = selection.limit.unwrap_or(u64::MAX);
        while let Some(page) = search.next_page().await? {
            for (number, message) in page.into_iter().filter_map(|found| Some((found.number, found.message?)))
            {
                if left == 0 || !visit(Delivery { number, message }) {
                    return Ok(());
                }
                left -= 1;
            }
        }
        Ok(())
    }

    async fn dispose(
        &self,
        user: &Principal,
        selection: &Selection,
        disposal: Disposal,
    ) -> Result<Disposed, Refusal> {
        let rights: &[_] = match (&disposal, &selection.selector) {
            (Disposal::Purge, None) => &[Right::Administer],
            // The count tells what the messages say.
            (Disposal::Purge, Some(_)) => &[Right::Administer, Right::Browse],
            // Whoever can choose where a message goes can read it there.
            _ => &[Right::Administer, Right::Receive],
        };
        let queue = self.source(user, &selection.source, rights)?;
        let courier =
            Courier::new(Guard { manager: self.shared(), principal: user.clone() }, &queue, disposal)?;
        let disposed = disposal::run(&queue, selection, courier).await?;
        self.store.synced(self.store.written()).await?;
        Ok(disposed)
    }

    async fn set_paused(&self, user: &Principal, source: &Source, paused: bool) -> Result<(), Refusal> {
        let queue = self.source(user, source, &[Right::Administer])?;
        if let Some(name) = queue.name().filter(|_| paused) {
            if self.moved_to(name.as_str()).is_some() {
                return Err(self.absent(name));
            }
            // Its consumers' demand would go on fetching, and strand the messages here.
            if self.is_stand_in(name) {
                return Err(Refusal::NotPermitted(format!(
                    "queue `{name}` stands for another broker's destination; pause it there"
                )));
            }
        }
        queue.update(|state, effects| {
            if state.policy.durable {
                effects.changes.push(catalog::pause(queue.id, paused));
            }
            state.set_paused(paused, effects);
        });
        queue.trace(format_args!("{}", if paused { "paused" } else { "resumed" }));
        Ok(self.store.synced(self.store.written()).await?)
    }

    async fn delete_queue(&self, name: &QueueName, force: bool) -> Result<u64, Refusal> {
        let purged = self.delete_undeclared(name, force)?;
        self.store.synced(self.store.written()).await?;
        Ok(purged)
    }
}
