//! Browsing a stand-in: what has been fetched and not consumed, and then the foreign queue.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use apus_kernel::services::{Consumer, Delivery, Held, Outcome, Position, Refusal, Taken};
use apus_message::{Kind, Message, Selector};

use super::Plan;
use super::demand::{Browsing, State};
use super::turn::Turn;
use crate::driver::{Failure, Request};

/// How many messages are asked for at a time.
const PAGE: u32 = 32;

pub struct Browser {
    plan: Arc<Plan>,
    number: u64,
    /// Until it has shown all that is held here.
    local: Option<Box<dyn Consumer>>,
    selector: Option<Selector>,
    credit: u32,
    shown: u64,
}

impl Browser {
    pub fn new(plan: Arc<Plan>, local: Box<dyn Consumer>, selector: Option<Selector>) -> Self {
        let mut state = plan.demand.lock();
        let (number, end) = (state.next_number(), state.outage.clone().map(Err));
        state.browsers.insert(number, Browsing { end, ..Browsing::default() });
        drop(state);
        Self { plan, number, local: Some(local), selector, credit: 0, shown: 0 }
    }

    fn poll_messages(&mut self, cx: &mut Context<'_>, messages: &mut Vec<Message>) -> Poll<Taken> {
        let state = &mut *self.plan.demand.lock();
        let browsing = state.browsers.get_mut(&self.number).expect("it is removed on drop");
        browsing.waker = Some(cx.waker().clone());
        match (state.kind, &browsing.end) {
            (Some(Kind::Topic), _) => return Poll::Ready(Taken::Nothing),
            (_, Some(Err(cause))) => {
                let problem = format!("`{}` cannot be browsed: {cause}", self.plan.local.name);
                return Poll::Ready(Taken::Refused(Refusal::Unreachable(problem)));
            }
            (None, _) => return Poll::Pending,
            (Some(Kind::Queue), _) => {}
        }
        if let Some(local) = &mut self.local {
            let mut held = Vec::new();
            local.set_credit(self.credit);
            match ready!(local.poll_take(cx, &mut held)) {
                Taken::Nothing => self.local = None,
                taken => {
                    messages.extend(held.into_iter().map(|delivery| delivery.message));
                    return Poll::Ready(taken);
                }
            }
        }
        let foreign = std::iter::from_fn(|| browsing.messages.pop_front());
        let selected = |message: &Message| self.selector.iter().all(|selector| selector.matches(message));
        let localized = foreign.map(|message| self.plan.localized(&message));
        messages.extend(localized.filter(selected).take(self.credit as usize));
        if !messages.is_empty() || browsing.end.is_some() {
            return Poll::Ready(if messages.is_empty() { Taken::Nothing } else { Taken::Some });
        }
        if browsing.awaited.is_none() {
            browsing.wanted = PAGE;
            state.wake_bridge();
        }
        Poll::Pending
    }
}

impl Consumer for Browser {
    fn set_credit(&mut self, credit: u32) {
        self.credit = credit;
    }

    fn poll_take(&mut self, cx: &mut Context<'_>, deliveries: &mut Vec<Delivery>) -> Poll<Taken> {
        if self.credit == 0 {
            return Poll::Ready(Taken::Nothing);
        }
        let mut messages = Vec::new();
        let taken = self.poll_messages(cx, &mut messages);
        for message in messages {
            (self.credit, self.shown) = (self.credit - 1, self.shown + 1);
            deliveries.push(Delivery { number: Position(self.shown), message });
        }
        taken
    }

    fn settle(&mut self, _: &[Position], _: Outcome) -> Position {
        Position(0)
    }

    fn hold(&mut self, numbers: &[Position]) -> Box<dyn Held> {
        Box::new(Copies(numbers.len()))
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let mut state = self.plan.demand.lock();
        state.browsers.remove(&self.number);
        state.wake_bridge();
    }
}

/// There is nothing to settle.
struct Copies(usize);

impl Held for Copies {
    fn count(&self) -> usize {
        self.0
    }

    fn settle_after(self: Box<Self>, _: Position, _: Outcome) {}

    fn abandon(self: Box<Self>) {}
}

/// The browsers that are open on the other broker.
#[derive(Default)]
pub struct ForeignBrowsers(BTreeSet<u64>);

impl ForeignBrowsers {
    pub fn work(&mut self, turn: &mut Turn<'_, '_>, state: &mut State, selector: Option<&str>) {
        let is_over = |number: &u64| state.browsers.get(number).is_none_or(|browsing| browsing.end.is_some());
        turn.requests.extend(self.0.extract_if(.., is_over).map(|browser| Request::CloseBrowser { browser }));
        for (&browser, browsing) in state.browsers.iter_mut().filter(|(_, browsing)| browsing.wanted > 0) {
            let count = std::mem::take(&mut browsing.wanted);
            browsing.awaited = Some(count);
            self.0.insert(browser);
            turn.requests.push(Request::Browse { browser, selector: selector.map(Into::into), count });
        }
    }
}

impl Browsing {
    pub fn on_message(&mut self, mut message: Message) {
        message.envelope.delivery_count = 0;
        self.awaited = self.awaited.map(|count| count.saturating_sub(1));
        self.messages.push_back(message);
        self.wake();
    }

    pub fn on_done(&mut self, result: Result<(), Failure>) {
        if self.awaited.take() != Some(0) || result.is_err() {
            self.end = Some(result.map_err(|failure| failure.cause));
        }
        self.wake();
    }
}
