//! What operators do to an outbox: all the lanes from here to one router.

use std::future::poll_fn;
use std::sync::Arc;

use apus_kernel::DropReason;
use apus_kernel::services::{Cleared, OutboxMessage, OutboxScope, Refusal, Taken};
use apus_message::{Address, RouterName};
use tokio::sync::oneshot;

use super::clearing::Fate;
use super::outbound::{Lane, OutboundLanes};
use super::pump::Order;

impl OutboundLanes {
    fn within(&self, scope: &OutboxScope) -> Result<Vec<Arc<Lane>>, Refusal> {
        let mut lanes = self.lanes_to(&scope.router);
        // A static route may have been removed while messages still wait.
        if lanes.is_empty() && !self.network.known.contains(&scope.router) {
            return Err(Refusal::UnknownRouter(scope.router.clone()));
        }
        lanes.retain(|lane| scope.queue.is_none() || lane.key.queue == scope.queue);
        lanes.retain(|lane| !scope.topics || lane.key.queue.is_none());
        Ok(lanes)
    }

    pub async fn browse(
        &self,
        scope: &OutboxScope,
        visit: &mut (dyn FnMut(OutboxMessage) -> bool + Send),
    ) -> Result<(), Refusal> {
        for lane in self.within(scope)? {
            let Some(mut browser) = self.queues.browse_internal(lane.queue, None) else { continue };
            let mut taken = Vec::new();
            browser.set_credit(u32::MAX);
            while poll_fn(|cx| browser.poll_take(cx, &mut taken)).await == Taken::Some {
                for delivery in taken.drain(..) {
                    let (queue, in_doubt) =
                        (lane.key.queue.clone(), delivery.number <= lane.doubt.sent_through());
                    if !visit(OutboxMessage { queue, in_doubt, message: delivery.message }) {
                        return Ok(());
                    }
                }
            }
        }
        Ok(())
    }

    /// Purges, or with `to` redirects.
    pub async fn clear_all(
        &self,
        scope: &OutboxScope,
        to: Option<&RouterName>,
        force: bool,
    ) -> Result<Cleared, Refusal> {
        let lanes = self.within(scope)?;
        if let Some(to) = to.filter(|to| *to != self.network.context.router()) {
            if *to == scope.router {
                return Err(Refusal::Malformed(format!(
                    "the messages are for `{to}` already; name another router"
                )));
            } else if !self.network.known.contains(to) {
                return Err(Refusal::UnknownRouter(to.clone()));
            }
        }
        let mut total = Cleared::default();
        for lane in lanes {
            let held = self.queues.depth(lane.queue).map_or(0, |depth| depth.messages);
            let fate = match (to, lane.key.queue.as_ref().filter(|queue| !queue.is_temporary())) {
                _ if held == 0 => continue,
                (None, _) => Fate::Dropped(DropReason::Purged),
                (Some(to), Some(queue)) => Fate::Moved(Address::queue(queue, Some(to))),
                (Some(_), None) => {
                    total.bound += held;
                    continue;
                }
            };
            let (done, outcome) = oneshot::channel();
            // If the lane has gone meanwhile, it was empty.
            let _ = lane.orders.send(Box::new(Order { fate, force, done })).await;
            let (cleared, refusal) = outcome.await.unwrap_or_default();
            total.messages += cleared.messages;
            total.in_doubt += cleared.in_doubt;
            match refusal {
                Some(refusal) if total.messages == 0 => return Err(refusal),
                Some(refusal) => {
                    return Err(Refusal::LimitReached(format!(
                        "stopped after {} messages: {refusal}",
                        total.messages
                    )));
                }
                None => {}
            }
        }
        self.store.synced(self.store.written()).await?;
        Ok(total)
    }
}
