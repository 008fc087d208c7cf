//! Why a queue's messages stay, for `apus why`.

use apus_kernel::services::Holdups;

use super::view::Front;
use super::{Growth, QueueState};

impl QueueState {
    pub fn holdups(&mut self) -> Holdups {
        // A sender may wait with a message of any size.
        let largest = Growth { messages: 1, bytes: i64::MAX };
        Holdups {
            limit: self.broken_limit(largest).filter(|_| self.is_full()),
            passed_over: self.passed_over(),
            scheduled: self.timers.scheduled(),
            backing_off: self.timers.backing_off.len() as u64,
            next_due: self.timers.next_due(),
            slow_subscriber: self.policy.slow_subscriber,
            dead_letter_queue: self.policy.dead_lettering.queue.clone(),
        }
    }

    fn passed_over(&mut self) -> u64 {
        self.unfold();
        let active: Vec<_> =
            self.seats.iter().filter(|(id, _)| !self.stands_by(**id)).map(|(_, seat)| seat.view).collect();
        let has_seen_all = |id| {
            let view = self.views.get_mut(id).expect("a seat has its view");
            view.front(self.read_ahead, &self.pool) == Front::Empty
        };
        if active.is_empty() || !active.iter().all(has_seen_all) || self.timers.has_shed() {
            return 0;
        }
        let dealt: usize = self.seats.values().map(|seat| seat.share.len() + seat.taken.len()).sum();
        let claimed = (dealt + self.timers.backing_off.len() + self.doomed.len()) as u64;
        self.messages.saturating_sub(claimed + self.timers.scheduled() + self.in_transactions)
    }
}
