//! The handle through which a listener or a swiftlet consumes.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::task::{Context, Poll};

use apus_kernel::services::{Consumer, ConsumerOptions, Delivery, Held, Outcome, Position, Refusal, Taken};

use crate::browser::Browser;
use crate::queue::Queue;
use crate::state::SeatId;

pub(crate) fn attach(queue: Arc<Queue>, options: &ConsumerOptions) -> Result<Box<dyn Consumer>, Refusal> {
    if options.browse {
        return Ok(Box::new(Browser::new(queue, options.selector.clone())));
    }
    match queue.update(|state, _| state.attach(options.selector.clone())).0 {
        Some(seat) => Ok(Box::new(QueueConsumer { queue, seat })),
        None => {
            Err(Refusal::InUse(format!("queue `{}` is exclusive, and has a consumer already", queue.label())))
        }
    }
}

pub(crate) struct QueueConsumer {
    pub queue: Arc<Queue>,
    pub seat: SeatId,
}

impl Consumer for QueueConsumer {
    fn set_credit(&mut self, credit: u32) {
        self.queue.update(|state, _| state.set_credit(self.seat, credit));
    }

    fn poll_take(&mut self, cx: &mut Context<'_>, deliveries: &mut Vec<Delivery>) -> Poll<Taken> {
        let synced = self.queue.store.durable();
        let before = deliveries.len();
        let (taken, _) = self
            .queue
            .update(|state, effects| state.take(self.seat, synced, cx.waker(), deliveries, effects));
        if deliveries.len() > before {
            self.queue.trace(format_args!("delivered {}", deliveries.len() - before));
        }
        taken
    }

    fn settle(&mut self, numbers: &[Position], outcome: Outcome) -> Position {
        if !numbers.is_empty() {
            self.queue.trace(format_args!("settled {}: {outcome:?}", numbers.len()));
        }
        self.queue.update(|state, effects| state.settle(self.seat, numbers, &outcome, effects)).1
    }

    fn hold(&mut self, numbers: &[Position]) -> Box<dyn Held> {
        let numbers = self.queue.locked.lock().state.hold(self.seat, numbers);
        Box::new(HeldDeliveries { queue: self.queue.clone(), numbers, seats: [self.seat].into() })
    }
}

impl Drop for QueueConsumer {
    fn drop(&mut self) {
        self.queue.trace(format_args!("a consumer has left; what it had not settled comes back"));
        self.queue.update(|state, effects| state.detach(self.seat, effects));
    }
}

pub(crate) struct HeldDeliveries {
    pub queue: Arc<Queue>,
    /// Emptied when they are settled.
    pub numbers: Vec<Position>,
    /// The consumers that took them.
    pub seats: BTreeSet<SeatId>,
}

impl Held for HeldDeliveries {
    fn count(&self) -> usize {
        self.numbers.len()
    }

    /// The journal keeps its commits in order, so there is nothing to wait for.
    fn settle_after(mut self: Box<Self>, _: Position, outcome: Outcome) {
        let numbers = std::mem::take(&mut self.numbers);
        self.queue.update(|state, effects| state.settle_held(&numbers, &outcome, effects));
    }

    fn abandon(mut self: Box<Self>) {
        let numbers = std::mem::take(&mut self.numbers);
        self.queue.trace(format_args!("settled {} of a lost transaction: Abandoned", numbers.len()));
        self.queue.update(|state, effects| {
            self.seats.iter().for_each(|&seat| state.excuse(seat));
            state.settle_held(&numbers, &Outcome::Abandoned, effects);
        });
    }
}

impl Drop for HeldDeliveries {
    fn drop(&mut self) {
        if !self.numbers.is_empty() {
            self.queue.trace(format_args!("settled {} by a rollback: Failed", self.numbers.len()));
            self.queue.update(|state, effects| state.settle_held(&self.numbers, &Outcome::Failed, effects));
        }
    }
}

/// Deliveries from before and after a relocation.
pub(crate) struct HeldInParts(pub Vec<Box<dyn Held>>);

impl Held for HeldInParts {
    fn count(&self) -> usize {
        self.0.iter().map(|part| part.count()).sum()
    }

    fn settle_after(self: Box<Self>, position: Position, outcome: Outcome) {
        self.0.into_iter().for_each(|part| part.settle_after(position, outcome.clone()));
    }

    fn abandon(self: Box<Self>) {
        self.0.into_iter().for_each(Held::abandon);
    }
}
