//! Shares each round of the writer among the senders that want more than the disk takes.
//!
//! Without it, whoever is woken first fills the round, and is woken first again.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use apus_kernel::services::Share;

#[derive(Default)]
pub(crate) struct Sharing {
    round: u64,
    /// How many senders were waiting when this round began. Others take little.
    rivals: u64,
    /// A sender holds one from its wait until it asks again. On a busy processor, that can be rounds later.
    tickets: Arc<()>,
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
        share.ticket = Some(self.tickets.clone());
        if share.bytes == 0 { &mut self.unserved } else { &mut self.served }.push(cx.waker().clone());
        Poll::Pending
    }

    /// No round may have begun for a long time, so the rivals are counted again too.
    pub fn start_afresh(&mut self, share: &mut Share) {
        self.count_rivals();
        *share = Share::default();
    }

    fn count_rivals(&mut self) {
        self.rivals = Arc::strong_count(&self.tickets) as u64 - 1;
    }

    pub fn wake_next_round(&mut self, waker: &Waker) {
        self.unserved.push(waker.clone());
    }

    /// Returns whom to wake.
    pub fn next_round(&mut self) -> impl Iterator<Item = Waker> + use<> {
        self.round += 1;
        self.count_rivals();
        std::mem::take(&mut self.unserved).into_iter().chain(std::mem::take(&mut self.served))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BUDGET: u64 = 4000;

    /// Each sender takes all that it may, and then waits.
    fn round(sharing: &mut Sharing, senders: &mut [Share]) -> Vec<u64> {
        let cx = &mut Context::from_waker(Waker::noop());
        for share in senders.iter_mut() {
            while let Poll::Ready(left) = sharing.poll(cx, share, BUDGET) {
                share.bytes += left;
            }
        }
        sharing.next_round().for_each(Waker::wake);
        senders.iter().map(|share| share.bytes).collect()
    }

    fn forty_rivals() -> (Sharing, [Share; 40]) {
        let (mut sharing, mut senders) = (Sharing::default(), std::array::from_fn(|_| Share::default()));
        round(&mut sharing, &mut senders);
        (sharing, senders)
    }

    #[test]
    fn rivals_keep_their_shares_through_rounds_in_which_they_have_not_run() {
        let (mut sharing, mut senders) = forty_rivals();
        (0..100).for_each(|_| assert_eq!(round(&mut sharing, &mut senders[..1]), [BUDGET / 40]));
        assert_eq!(round(&mut sharing, &mut senders), [BUDGET / 40; 40]);
    }

    #[test]
    fn a_sender_is_no_rival_once_it_has_gone_or_wants_little() {
        let (mut sharing, [greedy, mut modest, gone @ ..]) = forty_rivals();
        drop(gone);
        assert!(sharing.poll(&mut Context::from_waker(Waker::noop()), &mut modest, BUDGET).is_ready());
        let greedy = &mut [greedy];
        round(&mut sharing, greedy);
        assert_eq!(round(&mut sharing, greedy), [BUDGET]);
    }

    #[test]
    fn rivals_that_go_while_the_journal_is_idle_leave_the_whole_budget() {
        let (mut sharing, mut share) = (forty_rivals().0, Share::default());
        sharing.start_afresh(&mut share);
        assert_eq!(round(&mut sharing, &mut [share]), [BUDGET]);
    }
}
