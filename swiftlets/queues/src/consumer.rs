//! The handle through which a listener or a swiftlet consumes.

use std::sync::Arc;
use std::task::{Context, Poll};

use apus_kernel::services::{Consumer, Delivery, Outcome, Position, Taken};

use crate::queue::Queue;
use crate::state::SeatId;

pub(crate) struct QueueConsumer {
    queue: Arc<Queue>,
    seat: SeatId,
}

impl QueueConsumer {
    pub fn attach(queue: Arc<Queue>) -> Box<dyn Consumer> {
        let (seat, _) = queue.update(|state, _| state.attach());
        Box::new(Self { queue, seat })
    }
}

impl Consumer for QueueConsumer {
    fn set_credit(&mut self, credit: u32) {
        self.queue.update(|state, _| state.set_credit(self.seat, credit));
    }

    fn poll_take(&mut self, cx: &mut Context<'_>, deliveries: &mut Vec<Delivery>) -> Poll<Taken> {
        let synced = self.queue.store.durable();
        self.queue.update(|state, effects| state.take(self.seat, synced, cx.waker(), deliveries, effects)).0
    }

    fn settle(&mut self, numbers: &[Position], outcome: Outcome) -> Position {
        let outcome = match outcome {
            // There is nowhere further to send it, and it must not vanish.
            Outcome::Rejected(_) if self.queue.is_dead_letter_queue() => Outcome::Failed,
            outcome => outcome,
        };
        self.queue.update(|state, effects| state.settle(self.seat, numbers, &outcome, effects)).1
    }
}

impl Drop for QueueConsumer {
    fn drop(&mut self) {
        self.queue.update(|state, effects| state.detach(self.seat, effects));
    }
}
