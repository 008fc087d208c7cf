//! Shares each round of the writer among the senders that want more than the disk takes.
//!
//! Without it, whoever is woken first fills the round, and is woken first again.

use std::task::{Context, Poll, Waker};

use apus_kernel::services::Share;

#[derive(Default)]
pub(crate) struct Sharing {
    round: u64,
    /// How many senders had to wait in the last round, and have to in this one. Others take little.
    rivals: u64,
    next_rivals: u64,
    /// Those that have got nothing into this round are woken first.
    unserved: Vec<Waker>,
    served: Vec<Waker>,
}

impl Sharing {
    /// `budget` is for all rivals together.
    pub fn poll(&mut self, cx: &mut Context<'_>, share: &mut Share, budget: u64) -> Poll<u64> {
        if share.round != self.round {
            *share = Share { round: self.round, ..Share::default() };
        }
        let left = budget.div_ceil(self.rivals.max(1)).saturating_sub(share.bytes);
        if left > 0 {
            return Poll::Ready(left);
        }
        self.next_rivals += u64::from(!std::mem::replace(&mut share.has_waited, true));
        if share.bytes == 0 { &mut self.unserved } else { &mut self.served }.push(cx.waker().clone());
        Poll::Pending
    }

    pub fn wake_next_round(&mut self, waker: &Waker) {
        self.unserved.push(waker.clone());
    }

    /// Returns whom to wake.
    pub fn next_round(&mut self) -> impl Iterator<Item = Waker> + use<> {
        (self.round, self.rivals) = (self.round + 1, std::mem::take(&mut self.next_rivals));
        std::mem::take(&mut self.unserved).into_iter().chain(std::mem::take(&mut self.served))
    }
}
