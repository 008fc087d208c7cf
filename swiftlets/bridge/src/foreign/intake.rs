//! A foreign delivery's way from its arrival, through the journal, to its acknowledgement.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use apus_kernel::services::{Accepted, Origin, Position, Queues, Refusal, Sender, Store, WhenFull};
use apus_kernel::{DropReason, Size};
use apus_message::Message;
use tokio::time::Instant;

use super::demand::{Seat, State};
use super::feed::Backlog;
use super::health::Part;
use super::turn::Turn;
use super::{Bridge, Plan, echo};
use crate::driver::Request;
use crate::{LocalKind, Mode};

/// Before a delivery is rolled back, and before storing is tried again.
const PAUSE: Duration = Duration::from_secs(1);
/// With so many waiting to be rolled back, fetching waits too.
const MAX_SET_ASIDE: usize = 1024;
const MAX_WINDOW: u64 = 256;
/// The window narrows to about this much as messages grow.
const WINDOW_BYTES: Size = Size::mebibytes(16);

#[derive(Clone, Copy, Debug)]
pub struct Ticket {
    pub consumer: u64,
    pub delivery: u64,
}

pub struct Intake<'a> {
    bridge: &'a Bridge,
    plan: &'a Plan,
    store: Arc<dyn Store>,
    sender: Option<Box<dyn Sender>>,
    retry_at: Option<Instant>,
    batch: VecDeque<Message>,
    /// One for each message of the batch.
    unstored: VecDeque<Ticket>,
    unsynced: VecDeque<(Position, Ticket)>,
    set_aside: VecDeque<(Instant, Ticket)>,
    /// The largest of late.
    message_bytes: u64,
}

impl<'a> Intake<'a> {
    pub fn new(bridge: &'a Bridge, plan: &'a Plan) -> Self {
        let (sender, retry_at, batch, unstored, unsynced, set_aside) = Default::default();
        let (store, message_bytes) = (bridge.context.service(), Size::mebibytes(1).0);
        Self { bridge, plan, store, sender, retry_at, batch, unstored, unsynced, set_aside, message_bytes }
    }

    /// Whether all that is stored has been acknowledged.
    pub fn is_idle(&self) -> bool {
        self.unsynced.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.tickets().next().is_none()
    }

    fn tickets(&self) -> impl Iterator<Item = &Ticket> {
        let unsynced = self.unsynced.iter().map(|(_, ticket)| ticket);
        self.unstored.iter().chain(unsynced).chain(self.set_aside.iter().map(|(_, ticket)| ticket))
    }

    pub fn backlog(&self, consumer: u64) -> Backlog {
        let window = (WINDOW_BYTES.0 / self.message_bytes.max(1)).clamp(1, MAX_WINDOW);
        Backlog {
            unstored: self.unstored.iter().filter(|ticket| ticket.consumer == consumer).count() as u64,
            is_settled: self.tickets().all(|ticket| ticket.consumer != consumer),
            window: if self.set_aside.len() < MAX_SET_ASIDE { window } else { 0 },
        }
    }

    pub fn admit(&mut self, ticket: Ticket, message: &Message) {
        self.message_bytes = message.size().max(self.message_bytes - self.message_bytes / 8);
        let context = &self.bridge.context;
        let Some(mut message) = echo::stamp_in(context, self.plan, self.plan.localized(message)) else {
            context.drops().add(DropReason::Duplicate, 1);
            return self.unsynced.push_back((Position(0), ticket));
        };
        let envelope = &mut message.envelope;
        if self.plan.settings.mode == Mode::StandIn {
            // Local bridges copy what is sent to a stand-in, so they must not copy it again as it comes back.
            envelope.bridged = true;
        } else {
            // Any may be a repeat. At a stand-in only a redelivery may, as clients send messages back to it.
            envelope.delivery_count = 1;
        }
        self.batch.push_back(message);
        self.unstored.push_back(ticket);
    }

    pub fn set_aside(&mut self, ticket: Ticket, cause: &str, now: Instant) {
        let problem = format!("a message cannot be taken in, and is rolled back: {cause}");
        self.bridge.health.set(Part::Converting, Some(problem));
        self.set_aside.push_back((now + PAUSE, ticket));
    }

    /// The other broker has taken this consumer's deliveries back.
    pub fn forget(&mut self, consumer: u64) {
        let all = self.batch.drain(..).zip(self.unstored.drain(..));
        (self.batch, self.unstored) = all.filter(|(_, ticket)| ticket.consumer != consumer).unzip();
        self.unsynced.retain(|(_, ticket)| ticket.consumer != consumer);
        self.set_aside.retain(|(_, ticket)| ticket.consumer != consumer);
        self.sender = None;
    }

    /// Says whether anything has moved on.
    pub fn work(&mut self, turn: &mut Turn<'_, '_>, state: &mut State) -> bool {
        let before = (self.unstored.len(), turn.requests.len());
        let settings = &self.plan.settings;
        if settings.mode == Mode::StandIn && settings.kind == LocalKind::Topic && state.seats.is_empty() {
            // The last subscriber has left while these were on their way.
            self.set_aside.extend(self.unstored.drain(..).map(|ticket| (turn.now, ticket)));
            (self.batch, self.sender) = Default::default();
        }
        if !turn.is_last && self.retry_at.is_none_or(|at| turn.is_due(at)) {
            let obstacle =
                self.store_batch(turn).map(|refusal| format!("cannot store what it fetches: {refusal}"));
            self.bridge.health.set(Part::Storing, obstacle);
        }
        if self.unstored.len() < before.0 {
            state.seats.values_mut().for_each(Seat::rouse);
        }
        while let Some(&(position, Ticket { delivery, .. })) = self.unsynced.front()
            && self.store.poll_durable(turn.cx, position) == Poll::Ready(Ok(()))
        {
            self.unsynced.pop_front();
            turn.requests.push(Request::Accept { delivery });
        }
        while let Some((_, Ticket { delivery, .. })) = self.set_aside.pop_front_if(|(at, _)| turn.is_due(*at))
        {
            turn.requests.push(Request::RollBack { delivery });
        }
        if self.set_aside.is_empty() {
            self.bridge.health.set(Part::Converting, None);
        }
        before != (self.unstored.len(), turn.requests.len())
    }

    /// Returns what is in the way.
    fn store_batch(&mut self, turn: &mut Turn<'_, '_>) -> Option<Refusal> {
        while !self.batch.is_empty() {
            match self.poll_send(turn) {
                Poll::Ready(Ok(Accepted { count, confirm_at })) => {
                    self.bridge.health.count_fetched(count);
                    self.unsynced.extend(self.unstored.drain(..count).map(|ticket| (confirm_at, ticket)));
                }
                Poll::Ready(Err(refusal @ (Refusal::TooLarge { .. } | Refusal::LimitReached(_)))) => {
                    self.batch.pop_front();
                    let ticket = self.unstored.pop_front().expect("each message has one");
                    self.set_aside(ticket, &refusal.to_string(), turn.now);
                }
                // It is no fault of the message, so it must not use up its attempts on the other broker.
                Poll::Ready(Err(refusal)) => {
                    turn.is_due(*self.retry_at.insert(turn.now + PAUSE));
                    return Some(refusal);
                }
                Poll::Pending => return self.sender.as_ref()?.blocked_by(),
            }
        }
        None
    }

    fn poll_send(&mut self, turn: &mut Turn<'_, '_>) -> Poll<Result<Accepted, Refusal>> {
        let sender = match &mut self.sender {
            Some(sender) => sender,
            none => {
                let queues = self.bridge.context.service::<dyn Queues>();
                none.insert(queues.sender(&self.plan.local, Origin::Foreign, WhenFull::Wait)?)
            }
        };
        sender.poll_send(turn.cx, &mut self.batch)
    }
}
