//! A queue that has been relocated deals to its mover alone, and delays nothing: the new home does that.

use apus_kernel::services::Position;

use super::{Effects, Policy, QueueState, SeatId};

impl QueueState {
    /// Also wakes the consumers, so that they follow the queue.
    pub fn begin_move(&mut self, effects: &mut Effects) -> SeatId {
        let mover = self.add_seat(None);
        self.mover = Some(mover);
        self.views.values_mut().for_each(|view| view.group_owners.clear());
        self.set_policy(self.policy.clone(), effects);
        self.recall_shares();
        self.seats.values_mut().for_each(|seat| seat.wake(Position(0), effects));
        self.end_delays(effects.now);
        mover
    }

    pub fn is_mover(&self, id: SeatId) -> bool {
        self.mover == Some(id)
    }

    pub fn end_move(&mut self, policy: Policy, effects: &mut Effects) {
        if let Some(mover) = self.mover.take() {
            self.set_credit(mover, 0);
        }
        self.set_policy(policy, effects);
    }
}
