//! A consumer of a stand-in: an ordinary one, whose credit the bridge sees.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use apus_kernel::services::{Consumer, Delivery, Held, Outcome, Position, Refusal, Taken};
use apus_message::Selector;
use tokio::time::{Sleep, sleep};

use super::demand::{Demand, Inquiry, Seat};

/// Each may cost a consumer on the other broker.
const MAX_SELECTORS: usize = 256;
/// How long a `receiveNoWait` waits for a broker that does not answer.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct Seated {
    demand: Arc<Demand>,
    number: u64,
    ordinary: Box<dyn Consumer>,
    patience: Option<Pin<Box<Sleep>>>,
}

impl Seated {
    pub fn new(
        demand: Arc<Demand>,
        ordinary: Box<dyn Consumer>,
        selector: Option<Selector>,
    ) -> Result<Self, Refusal> {
        let mut state = demand.lock();
        let selectors = state.selectors();
        if selectors.len() >= MAX_SELECTORS && !selectors.contains(&selector.as_ref().map(Selector::as_str)) {
            return Err(Refusal::LimitReached(format!(
                "the consumers of a foreign bridge may have {MAX_SELECTORS} different selectors at a time"
            )));
        }
        let number = state.next_number();
        state.seats.insert(number, Seat { selector, ..Seat::default() });
        state.wake_bridge();
        drop(state);
        Ok(Self { demand, number, ordinary, patience: None })
    }
}

impl Consumer for Seated {
    fn set_credit(&mut self, credit: u32) {
        let mut state = self.demand.lock();
        let seat = state.seats.get_mut(&self.number).expect("it is removed on drop");
        if seat.credit == 0 && credit > 0 {
            (seat.inquiry, self.patience) = (Inquiry::Wanted, None);
        }
        seat.is_starved &= credit <= seat.credit;
        seat.credit = credit;
        self.ordinary.set_credit(credit);
        state.wake_bridge();
    }

    fn poll_take(&mut self, cx: &mut Context<'_>, deliveries: &mut Vec<Delivery>) -> Poll<Taken> {
        let state = &mut *self.demand.lock();
        let seat = state.seats.get_mut(&self.number).expect("it is removed on drop");
        let (before, count) = ((seat.credit, seat.is_starved), deliveries.len());
        let mut taken = self.ordinary.poll_take(cx, deliveries);
        seat.credit = seat.credit.saturating_sub((deliveries.len() - count) as u32);
        seat.is_starved = taken == Poll::Ready(Taken::Nothing) && seat.credit > 0;
        seat.waker = Some(cx.waker().clone());
        if deliveries.len() > count {
            self.patience = None;
        }
        if seat.is_starved && seat.inquiry != Inquiry::Answered && state.outage.is_none() {
            match self.patience.get_or_insert_with(|| Box::pin(sleep(PATIENCE))).as_mut().poll(cx) {
                Poll::Ready(()) => seat.inquiry = Inquiry::Answered,
                Poll::Pending => taken = Poll::Pending,
            }
        }
        if before != (seat.credit, seat.is_starved) {
            state.wake_bridge();
        }
        taken
    }

    fn settle(&mut self, numbers: &[Position], outcome: Outcome) -> Position {
        self.ordinary.settle(numbers, outcome)
    }

    fn hold(&mut self, numbers: &[Position]) -> Box<dyn Held> {
        self.ordinary.hold(numbers)
    }
}

impl Drop for Seated {
    fn drop(&mut self) {
        let mut state = self.demand.lock();
        state.seats.remove(&self.number);
        // What it gives back may be all that the others want.
        state.seats.values_mut().for_each(Seat::rouse);
        state.wake_bridge();
    }
}
