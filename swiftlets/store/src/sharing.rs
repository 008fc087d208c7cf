//! Shares each round of the writer among the senders that want more than the disk takes.
//!
//! Without it, whoever is woken first fills the round, and is woken first again.

use std::task::{Context, Poll, Waker};

use apus_kernel::services::Share;

#[derive(Default)]
pub(crate) struct Sharing {
    round: u64,
    /// How many senders have had to wait lately, and have to in this round. Others take little.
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
        self.round += 1;
        // On a busy processor a round can end before those that it woke have run. They are rivals still.
        self.rivals = std::mem::take(&mut self.next_rivals).max(self.rivals * 7 / 8);
        std::mem::take(&mut self.unserved).into_iter().chain(std::mem::take(&mut self.served))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BUDGET: u64 = 4000;

    /// Takes all that it may, and then waits.
    fn take_all(sharing: &mut Sharing) -> u64 {
        let mut share = Share::default();
        while let Poll::Ready(left) =
            sharing.poll(&mut Context::from_waker(Waker::noop()), &mut share, BUDGET)
        {
            share.bytes += left;
        }
        share.bytes
    }

    fn round_of(senders: usize, sharing: &mut Sharing) -> Vec<u64> {
        let taken = (0..senders).map(|_| take_all(sharing)).collect();
        sharing.next_round().for_each(Waker::wake);
        taken
    }

    #[test]
    fn rivals_keep_their_shares_through_a_round_in_which_only_one_has_run() {
        let mut sharing = Sharing::default();
        round_of(40, &mut sharing);
        assert_eq!(round_of(1, &mut sharing), [BUDGET / 40]);
        assert_eq!(round_of(40, &mut sharing), [BUDGET.div_ceil(35); 40]);
        assert_eq!(round_of(40, &mut sharing), [BUDGET / 40; 40]);
    }

    #[test]
    fn a_sender_soon_has_the_whole_budget_once_its_rivals_have_left() {
        let mut sharing = Sharing::default();
        round_of(40, &mut sharing);
        assert!((0..20).any(|_| round_of(1, &mut sharing) == [BUDGET]));
    }
}
