//! Takes messages out of a lane other than by sending them: those that have expired, those beyond the limit
//! of the topic lane, and those that an operator purges or redirects. Only the lane's pump calls this.

use std::future::poll_fn;

use apus_kernel::DropReason;
use apus_kernel::services::{Cleared, Consumer, DeadLetter, Delivery, Outcome, Position, Refusal, Taken};
use apus_message::{Address, QueueName, Timestamp};

use super::outbound::{Lane, OutboundLanes};
use super::sending::MAX_UNACKNOWLEDGED;

/// More than one take can bring.
pub(super) const CREDIT: u32 = 4096;

#[derive(Clone, PartialEq)]
pub(super) enum Fate {
    Dropped(DropReason),
    Moved(Address),
    DeadLettered,
}

enum Judgement {
    Keep,
    Remove(Fate),
    Stop,
}

/// Picks what a lane gives up by itself, among the messages that it has surely never sent.
pub(super) struct Sieve {
    now: Timestamp,
    sent_through: Position,
    excess_messages: u64,
    excess_bytes: u64,
}

impl Sieve {
    pub fn has_excess(&self) -> bool {
        self.excess_messages > 0 || self.excess_bytes > 0
    }

    /// Call it for the oldest first.
    pub fn fate(&mut self, Delivery { number, message }: &Delivery) -> Option<Fate> {
        let fate = match message.envelope.persistent {
            _ if *number <= self.sent_through => return None,
            _ if message.envelope.is_expired(self.now) => Fate::Dropped(DropReason::Expired),
            _ if !self.has_excess() => return None,
            true => Fate::DeadLettered,
            false => Fate::Dropped(DropReason::SlowSubscriber),
        };
        self.excess_messages = self.excess_messages.saturating_sub(1);
        self.excess_bytes = self.excess_bytes.saturating_sub(message.size());
        Some(fate)
    }
}

/// What a walk through a lane has come to.
#[derive(Default)]
pub(super) struct Walk {
    pub removed: u64,
    kept: u64,
    pub kept_bytes: u64,
    pub refusal: Option<Refusal>,
}

impl OutboundLanes {
    /// A lane that can send is not held to its limit.
    pub(super) fn sieve(&self, lane: &Lane, is_stalled: bool) -> Sieve {
        let (now, sent_through) = (self.network.context.now(), lane.doubt.sent_through());
        let mut sieve = Sieve { now, sent_through, excess_messages: 0, excess_bytes: 0 };
        if is_stalled && lane.key.queue.is_none() {
            let (limits, depth) =
                (self.limits(&lane.key.router), self.queues.depth(lane.queue).unwrap_or_default());
            sieve.excess_messages =
                limits.max_messages.map_or(0, |max| depth.messages.saturating_sub(max.get()));
            sieve.excess_bytes = limits.max_bytes.map_or(0, |max| depth.bytes.saturating_sub(max.0));
        }
        sieve
    }

    /// After a refusal some may be back in the lane, so `consumer` is good only for dropping.
    pub(super) async fn remove(
        &self,
        lane: &Lane,
        consumer: &mut dyn Consumer,
        doomed: Vec<(Delivery, Fate)>,
    ) -> Result<(), Refusal> {
        for alike in doomed.chunk_by(|(_, one), (_, other)| one == other) {
            let numbers: Vec<_> = alike.iter().map(|(delivery, _)| delivery.number).collect();
            if let Fate::Dropped(reason) = alike[0].1 {
                consumer.settle(&numbers, Outcome::Dropped(reason));
                continue;
            }
            let mut transaction = self.queues.moving_transaction();
            for (Delivery { number, message }, fate) in alike {
                let mut message = message.clone();
                if let Fate::Moved(address) = fate {
                    // It may be consumed at its first target too.
                    let is_in_doubt = u32::from(*number <= lane.doubt.sent_through());
                    message.envelope.delivery_count = message.envelope.delivery_count.max(is_in_doubt);
                    transaction.send(address, message)?;
                    continue;
                }
                let why = DeadLetter {
                    reason: format!(
                        "the outbox for router `{}` is at its limit; see `routing.outbox`",
                        lane.key.router
                    ),
                    origin: self.network.context.router().clone(),
                    destination: message.envelope.topic.as_deref().unwrap_or_default().into(),
                    holder: Some(lane.queue),
                };
                let dlq = Address::queue(&QueueName::DEAD_LETTER.parse()?, None);
                transaction.send(&dlq, self.queues.dead_letter(&message, &why))?;
            }
            transaction.settle(consumer.hold(&numbers), Outcome::Accepted);
            poll_fn(|cx| transaction.poll_commit(cx)).await?;
        }
        Ok(())
    }

    /// Goes through what the lane holds now, from its oldest message.
    async fn walk(&self, lane: &Lane, mut judge: impl FnMut(&Delivery, &Walk) -> Judgement) -> Walk {
        let (mut walk, mut taken, last) = (Walk::default(), Vec::new(), self.store.commit(Vec::new()));
        let Some(mut consumer) = self.queues.consume_internal(lane.queue) else { return walk };
        let mut goes_on = true;
        while goes_on {
            consumer.set_credit(CREDIT);
            goes_on = poll_fn(|cx| consumer.poll_take(cx, &mut taken)).await == Taken::Some;
            let mut doomed = Vec::new();
            for delivery in taken.drain(..) {
                match if goes_on && delivery.number <= last {
                    judge(&delivery, &walk)
                } else {
                    Judgement::Stop
                } {
                    Judgement::Keep => {
                        walk.kept += 1;
                        walk.kept_bytes += delivery.message.size();
                    }
                    Judgement::Remove(fate) => doomed.push((delivery, fate)),
                    Judgement::Stop => goes_on = false,
                }
            }
            let count = doomed.len() as u64;
            if let Err(refusal) = self.remove(lane, &mut *consumer, doomed).await {
                return Walk { refusal: Some(refusal), ..walk };
            }
            walk.removed += count;
            tokio::task::coop::consume_budget().await;
        }
        walk
    }

    /// For a lane that has no way on. `None` if there was no reason to look.
    pub(super) async fn sweep(&self, lane: &Lane) -> Option<Walk> {
        let mut sieve = self.sieve(lane, true);
        let has_expired = self.store.earliest_expiry(lane.queue).is_some_and(|expiry| expiry <= sieve.now);
        if !sieve.has_excess() && !has_expired {
            return None;
        }
        let judge = |delivery: &Delivery, walk: &Walk| match sieve.fate(delivery) {
            Some(fate) => Judgement::Remove(fate),
            None if walk.kept >= MAX_UNACKNOWLEDGED as u64 => Judgement::Stop,
            None if delivery.number <= sieve.sent_through => Judgement::Keep,
            // Those behind it are younger, and most likely live longer.
            None if !has_expired || delivery.message.envelope.expires_at.is_some() => Judgement::Stop,
            None => Judgement::Keep,
        };
        Some(self.walk(lane, judge).await)
    }

    pub(super) async fn clear(&self, lane: &Lane, fate: Fate, force: bool) -> (Cleared, Option<Refusal>) {
        let sent_through = lane.doubt.sent_through();
        let judge = |delivery: &Delivery, _: &Walk| match force || delivery.number > sent_through {
            true => Judgement::Remove(fate.clone()),
            false => Judgement::Keep,
        };
        let walk = self.walk(lane, judge).await;
        (Cleared { messages: walk.removed, in_doubt: walk.kept, bound: 0 }, walk.refusal)
    }
}
