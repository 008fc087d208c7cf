//! The way out: takes messages from the outbox, and removes them once the other broker has them.

use std::collections::BTreeMap;
use std::task::Poll;
use std::time::Duration;

use apus_kernel::services::{Consumer, ConsumerOptions, Delivery, Outcome, Position, Queues, Taken};
use apus_kernel::{Size, Span};
use tokio::time::Instant;

use super::health::Part;
use super::turn::Turn;
use super::{Bridge, Plan, echo};
use crate::Mode;
use crate::driver::{Event, Request};

const MAX_UNANSWERED: usize = 256;
const MAX_UNANSWERED_BYTES: Size = Size::mebibytes(8);
/// A broker that confirms nothing for so long shows in the status.
const STALL: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Closed { until: Instant },
    Opening,
    Open,
}

pub struct Forwarder<'a> {
    bridge: &'a Bridge,
    plan: &'a Plan,
    source: Option<Box<dyn Consumer>>,
    source_retry_at: Instant,
    phase: Phase,
    failures: u32,
    /// The account may not send, which matters only once there is something to send.
    is_denied: bool,
    /// The last producer failed over messages, so it proves nothing that the next is let in.
    is_refusing: bool,
    /// So many were under way when a producer failed. They go one at a time, so that one which the broker
    /// cannot take is found, and those before it are not repeated with every attempt.
    suspects: usize,
    last_number: u64,
    /// Each with its size.
    unanswered: BTreeMap<u64, (Position, u64)>,
    last_progress: Instant,
    confirmed: Vec<Position>,
}

impl<'a> Forwarder<'a> {
    pub fn new(bridge: &'a Bridge, plan: &'a Plan, now: Instant) -> Self {
        Self {
            bridge,
            plan,
            source: None,
            source_retry_at: now,
            phase: Phase::Closed { until: now },
            failures: 0,
            is_denied: false,
            is_refusing: false,
            suspects: 0,
            last_number: 0,
            unanswered: BTreeMap::new(),
            last_progress: now,
            confirmed: Vec::new(),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.unanswered.is_empty()
    }

    pub fn awaits_answer(&self) -> bool {
        self.phase == Phase::Opening
    }

    fn has_backlog(&self) -> bool {
        let depth = |outbox| self.bridge.context.service::<dyn Queues>().depth(outbox);
        self.plan.outbox.and_then(depth).is_some_and(|depth| depth.messages > 0)
    }

    fn report(&self, cause: Option<String>) {
        self.bridge.health.set(Part::Sending, cause.map(|cause| format!("cannot send: {cause}")));
    }

    pub fn work(&mut self, turn: &mut Turn<'_, '_>) {
        self.remove_confirmed();
        match self.phase {
            _ if turn.is_last => {}
            Phase::Closed { until } if turn.is_due(until) => {
                if self.is_denied && !self.has_backlog() {
                    self.phase = Phase::Closed { until: turn.now + Duration::from_secs(1) };
                    return self.work(turn);
                }
                self.phase = Phase::Opening;
                turn.requests.push(Request::OpenProducer);
            }
            Phase::Open if turn.is_due(self.source_retry_at) => {
                if let Err(cause) = self.send(turn) {
                    self.release();
                    self.report(Some(cause));
                    (self.source, self.source_retry_at) =
                        (None, turn.now + self.plan.settings.reconnect.pause(1));
                    turn.is_due(self.source_retry_at);
                }
            }
            _ => {}
        }
        if !self.is_idle() && turn.is_due(self.last_progress + STALL) {
            self.report(Some(format!(
                "the broker has confirmed nothing for {}; it may be full",
                Span(STALL)
            )));
        }
    }

    fn open_source(&self) -> Result<Box<dyn Consumer>, String> {
        let queues = self.bridge.context.service::<dyn Queues>();
        if Plan::needs_outbox(&self.plan.settings) {
            let consumer = self.plan.outbox.and_then(|outbox| queues.consume_internal(outbox));
            return consumer.ok_or_else(|| "it has no outbox".into());
        }
        let options =
            ConsumerOptions { selector: self.plan.settings.selector.0.clone(), ..Default::default() };
        let consumer = queues.consumer(&self.plan.local, &options).map_err(|refusal| refusal.to_string())?;
        if self.failures == 0 {
            self.report(None);
        }
        Ok(consumer)
    }

    fn send(&mut self, turn: &mut Turn<'_, '_>) -> Result<(), String> {
        if self.source.is_none() {
            self.source = Some(self.open_source()?);
        }
        let source = self.source.as_mut().expect("it was just opened");
        let mut deliveries = Vec::new();
        loop {
            let has_room =
                self.unanswered.values().map(|(_, size)| size).sum::<u64>() < MAX_UNANSWERED_BYTES.0;
            let window = if self.suspects > 0 { 1 } else { MAX_UNANSWERED };
            source.set_credit(if has_room { window.saturating_sub(self.unanswered.len()) as u32 } else { 0 });
            match source.poll_take(turn.cx, &mut deliveries) {
                Poll::Ready(Taken::Some) => {}
                Poll::Ready(Taken::Nothing) | Poll::Pending => return Ok(()),
                Poll::Ready(Taken::Refused(refusal)) => return Err(refusal.to_string()),
                Poll::Ready(Taken::Closed | Taken::Evicted) => {
                    return Err("its queue has been deleted".into());
                }
            }
            if self.unanswered.is_empty() {
                self.last_progress = turn.now;
            }
            for Delivery { number: position, mut message } in deliveries.drain(..) {
                self.last_number += 1;
                self.unanswered.insert(self.last_number, (position, message.size()));
                message.envelope.delivery_count = 0;
                let message = echo::stamp_out(&self.bridge.context, self.plan, message);
                turn.requests.push(Request::Send { number: self.last_number, message });
            }
        }
    }

    fn remove_confirmed(&mut self) {
        if let Some(source) = self.source.as_mut().filter(|_| !self.confirmed.is_empty()) {
            source.settle(&self.confirmed, Outcome::Accepted);
            self.bridge.health.count_sent(self.confirmed.len());
            self.confirmed.clear();
        }
    }

    /// Puts back what is unanswered. The other broker's trouble does not count against a message.
    fn release(&mut self) {
        self.remove_confirmed();
        let numbers: Vec<_> = std::mem::take(&mut self.unanswered).into_values().map(|(at, _)| at).collect();
        if let Some(source) = &mut self.source {
            source.set_credit(0);
            source.settle(&numbers, Outcome::Released);
        }
    }

    pub fn on_event(&mut self, event: Event, now: Instant) {
        match event {
            Event::ProducerOpen => {
                (self.phase, self.is_denied) = (Phase::Open, false);
                if !self.is_refusing || (self.plan.outbox.is_some() && !self.has_backlog()) {
                    self.report(None);
                }
            }
            Event::ProducerFailed(failure) => {
                self.is_refusing = !self.is_idle();
                self.suspects = self.suspects.max(self.unanswered.len());
                self.release();
                self.failures = self.failures.saturating_add(1);
                self.phase = Phase::Closed { until: now + self.plan.settings.reconnect.pause(self.failures) };
                self.is_denied = failure.is_denied && self.plan.settings.mode == Mode::StandIn;
                self.report((!self.is_denied || self.has_backlog()).then_some(failure.cause));
            }
            Event::Sent { number } => {
                let position = self.answered(number, now);
                self.confirmed.extend(position);
            }
            Event::Refused { number, cause } => {
                let reason = format!("{} has refused it: {cause}", self.plan.settings.foreign_end());
                self.bridge.health.warn(format_args!("a message is dead-lettered, as {reason}"));
                if let Some((position, source)) = self.answered(number, now).zip(self.source.as_mut()) {
                    source.settle(&[position], Outcome::Rejected(reason));
                }
            }
            _ => {}
        }
    }

    fn answered(&mut self, number: u64, now: Instant) -> Option<Position> {
        (self.failures, self.last_progress) = (0, now);
        self.suspects = self.suspects.saturating_sub(1);
        self.report(None);
        Some(self.unanswered.remove(&number)?.0)
    }
}

impl Drop for Forwarder<'_> {
    fn drop(&mut self) {
        self.release();
    }
}
