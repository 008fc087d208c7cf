//! A consumer of a named queue, which follows the queue when it is relocated. What it had taken before
//! is still settled here.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use apus_kernel::services::{
    Consumer, ConsumerOptions, Delivery, FIRST_REMOTE_NUMBER, Held, Outcome, Position, Refusal, Taken,
};

use crate::consumer::{self, HeldInParts};
use crate::manager::Manager;
use crate::queue::Queue;

pub(crate) struct Follower {
    manager: Arc<Manager>,
    queue: Arc<Queue>,
    options: ConsumerOptions,
    credit: u32,
    /// Let go after a relocation once all is settled, so that it is in nobody's way if the queue returns.
    here: Option<Box<dyn Consumer>>,
    unsettled_here: usize,
    there: Option<Box<dyn Consumer>>,
    unsettled_there: usize,
    /// Set while only unsettled deliveries keep it from the queue that has come back.
    waiting_to_return: Option<Waker>,
}

impl Follower {
    pub fn new(
        manager: Arc<Manager>,
        queue: Arc<Queue>,
        options: ConsumerOptions,
        here: Box<dyn Consumer>,
    ) -> Self {
        Self {
            manager,
            queue,
            options,
            credit: 0,
            here: Some(here),
            unsettled_here: 0,
            there: None,
            unsettled_there: 0,
            waiting_to_return: None,
        }
    }

    fn follow(&mut self) -> Result<(), Refusal> {
        let name = self.queue.name().expect("only named queues are followed");
        if let Some(home) = self.manager.moved_to(name.as_str()) {
            let there = self.there.insert(self.manager.remote_consumer(name, &home, &self.options)?);
            there.set_credit(self.credit);
            self.here.iter_mut().for_each(|here| here.set_credit(0));
            self.settled_here(0);
        }
        Ok(())
    }

    /// Takes a seat again if the queue has come back, so as not to depend on the routers where it has been.
    fn return_home(&mut self, cx: &Context<'_>) -> bool {
        let name = self.queue.label();
        let returned = self.manager.moved_to(name).is_none().then(|| self.manager.named(name));
        let Some(queue) = returned.flatten() else { return false };
        if self.unsettled_there > 0 {
            self.waiting_to_return = Some(cx.waker().clone());
            return false;
        }
        if self.here.is_none() || !Arc::ptr_eq(&queue, &self.queue) {
            // An exclusive queue may have this very consumer already, by way of the forwarding addresses.
            let Ok(here) = consumer::attach(queue.clone(), &self.options) else { return false };
            (self.here, self.queue, self.unsettled_here) = (Some(here), queue, 0);
        }
        self.there = None;
        self.set_credit(self.credit);
        true
    }

    fn settled_here(&mut self, count: usize) {
        self.unsettled_here = self.unsettled_here.saturating_sub(count);
        if self.there.is_some() && self.unsettled_here == 0 {
            self.here = None;
        }
    }

    fn poll_current(&mut self, cx: &mut Context<'_>, deliveries: &mut Vec<Delivery>) -> Poll<Taken> {
        let before = deliveries.len();
        if let Some(there) = &mut self.there {
            let taken = there.poll_take(cx, deliveries);
            self.unsettled_there += deliveries.len() - before;
            if taken == Poll::Ready(Taken::Some) || !self.return_home(cx) {
                return taken;
            }
        }
        let taken = self.here.as_mut().expect("it stays until the queue has moved").poll_take(cx, deliveries);
        self.unsettled_here += deliveries.len() - before;
        if taken == Poll::Ready(Taken::Some) {
            return taken;
        }
        if let Err(refusal) = self.follow() {
            return Poll::Ready(Taken::Refused(refusal));
        }
        // Closed, and yet here: it has gone and come back since the last poll.
        if self.there.is_some() || (taken == Poll::Ready(Taken::Closed) && self.return_home(cx)) {
            return self.poll_current(cx, deliveries);
        }
        taken
    }

    /// Applies `step` to each side that has any of the numbers.
    fn on_both<R>(
        &mut self,
        numbers: &[Position],
        mut step: impl FnMut(&mut dyn Consumer, &[Position]) -> R,
    ) -> Vec<R> {
        let (near, far): (Vec<_>, Vec<_>) = numbers.iter().partition(|number| **number < FIRST_REMOTE_NUMBER);
        let sides = [(&mut self.here, &near), (&mut self.there, &far)].into_iter();
        let results = sides
            .filter(|(_, numbers)| !numbers.is_empty())
            .filter_map(|(side, numbers)| Some(step(side.as_deref_mut()?, numbers)))
            .collect();
        self.settled_here(near.len());
        self.unsettled_there = self.unsettled_there.saturating_sub(far.len());
        if self.unsettled_there == 0
            && let Some(waker) = self.waiting_to_return.take()
        {
            waker.wake();
        }
        results
    }
}

impl Consumer for Follower {
    fn set_credit(&mut self, credit: u32) {
        self.credit = credit;
        self.there.iter_mut().chain(&mut self.here).take(1).for_each(|current| current.set_credit(credit));
    }

    fn poll_take(&mut self, cx: &mut Context<'_>, deliveries: &mut Vec<Delivery>) -> Poll<Taken> {
        let before = deliveries.len();
        let taken = self.poll_current(cx, deliveries);
        self.credit = self.credit.saturating_sub((deliveries.len() - before) as u32);
        taken
    }

    fn settle(&mut self, numbers: &[Position], outcome: Outcome) -> Position {
        let positions = self.on_both(numbers, |side, numbers| side.settle(numbers, outcome.clone()));
        positions.into_iter().max().unwrap_or_default()
    }

    fn hold(&mut self, numbers: &[Position]) -> Box<dyn Held> {
        Box::new(HeldInParts(self.on_both(numbers, |side, numbers| side.hold(numbers))))
    }
}
