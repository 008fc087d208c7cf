//! Drives one queue's state machine: locks it, and performs its effects.

use std::fmt;
use std::sync::{Arc, Weak};
use std::task::Waker;
use std::time::Duration;

use apus_kernel::services::{Position, QueueDepth, QueueId, SlowSubscriber, Store};
use apus_kernel::{Charge, Context, Space};
use apus_message::{QueueName, Timestamp};
use bytes::Bytes;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use crate::catalog;
use crate::chores;
use crate::manager::Manager;
use crate::state::{Effects, QueueState};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Named(QueueName),
    /// Clients send to it by name, but only its owner consumes: a temporary queue, or `sys$jndi`.
    Private(QueueName),
    Lane(String),
    Outbox(String),
    Subscription {
        label: String,
        definition: Option<Bytes>,
    },
}

pub(crate) struct Locked {
    pub state: QueueState,
    /// Whether the task for each chore is running.
    pub paging: bool,
    pub burying: bool,
    /// When the clock's task will next look, if it is running.
    pub alarm: Option<Timestamp>,
    pub cached: Charge,
}

pub(crate) struct Queue {
    pub id: QueueId,
    pub role: Role,
    pub context: Context,
    pub store: Arc<dyn Store>,
    pub manager: Weak<Manager>,
    pub locked: Mutex<Locked>,
    pub alarm_changed: Notify,
    /// The pager and operators' searches take turns, since the state keeps track of one read at a time.
    pub reading: tokio::sync::Mutex<()>,
    /// When it was made or recovered.
    pub since: Timestamp,
}

impl Queue {
    pub fn name(&self) -> Option<&QueueName> {
        match &self.role {
            Role::Named(name) | Role::Private(name) => Some(name),
            Role::Lane(_) | Role::Outbox(_) | Role::Subscription { .. } => None,
        }
    }

    pub fn label(&self) -> &str {
        match &self.role {
            Role::Named(name) | Role::Private(name) => name.as_str(),
            Role::Lane(label) | Role::Outbox(label) | Role::Subscription { label, .. } => label,
        }
    }

    /// The age of a stored message is as of the last write.
    pub fn depth(&self) -> QueueDepth {
        let (depth, unstored) = {
            let state = &self.locked.lock().state;
            (state.depth(), state.unstored_since())
        };
        let age = || {
            let now = self.context.now();
            let stored = self.store.oldest(self.id).map(|at| if at.0 == 0 { self.since } else { at });
            let oldest = stored.into_iter().chain(unstored).min().unwrap_or(now);
            Duration::from_millis(now.0.saturating_sub(oldest.0))
        };
        QueueDepth { oldest_age: (depth.messages > 0).then(age), ..depth }
    }

    pub fn trace(&self, event: fmt::Arguments<'_>) {
        self.context.tracer().event(Space::Queue, self.label(), event);
    }

    /// Runs one step. Also returns the position of what it committed, or zero.
    pub fn update<R>(
        self: &Arc<Self>,
        step: impl FnOnce(&mut QueueState, &mut Effects) -> R,
    ) -> (R, Position) {
        let (mut locked, mut effects) = (self.locked.lock(), Effects::at(self.context.now()));
        let result = step(&mut locked.state, &mut effects);
        (result, self.finish(locked, effects))
    }

    /// Ends a step. Commits are made under the lock, so that the journal sees them in the queue's order.
    pub fn finish(self: &Arc<Self>, mut locked: MutexGuard<'_, Locked>, mut effects: Effects) -> Position {
        locked.state.set_frugal(self.context.memory().is_cache_full());
        locked.state.dispatch(&mut effects);
        let memory = locked.state.memory();
        locked.cached.set(memory);
        let Effects { mut changes, offer, wakes, drops, fell_behind, .. } = effects;
        changes.extend(offer.map(|through| catalog::offer(self.id, through)));
        let position = if changes.is_empty() { Position(0) } else { self.store.commit(changes) };
        if offer.is_some() {
            locked.state.offered(position, self.store.durable());
        }
        if fell_behind {
            self.report_slow(&locked.state);
        }
        self.start_chores(&mut locked);
        drop(locked);
        for (reason, messages) in &drops {
            self.trace(format_args!("dropped {messages}: {}", reason.as_str()));
        }
        drops.into_iter().for_each(|(reason, messages)| self.context.drops().add(reason, messages));
        wakes.into_iter().for_each(|(position, waker)| self.store.wake_when_durable(position, waker));
        position
    }

    fn start_chores(self: &Arc<Self>, locked: &mut Locked) {
        if !locked.paging && locked.state.next_load().is_some() {
            locked.paging = true;
            self.context.spawn(chores::page_in(self.clone()));
        }
        if !locked.burying && locked.state.has_doomed() {
            locked.burying = true;
            self.context.spawn(chores::bury(self.clone()));
        }
        match (locked.state.next_deadline(), locked.alarm) {
            (Some(deadline), None) => {
                locked.alarm = Some(deadline);
                self.context.spawn(chores::watch_clock(self.clone()));
            }
            (Some(deadline), Some(alarm)) if deadline < alarm => self.alarm_changed.notify_one(),
            (None, Some(_)) if locked.state.deleted => self.alarm_changed.notify_one(),
            _ => {}
        }
    }

    pub fn wait_for_room(&self, locked: &mut Locked, waker: &Waker) {
        if locked.state.wait_for_room(waker) {
            self.report_slow(&locked.state);
        }
    }

    fn report_slow(&self, state: &QueueState) {
        let consequence = match state.policy.slow_subscriber.unwrap_or_default() {
            SlowSubscriber::Block => "publishers on this router wait for it",
            SlowSubscriber::DropOldest => "its oldest messages make way for new ones",
            SlowSubscriber::Disconnect => "it is disconnected",
        };
        tracing::warn!(
            "slow subscriber: {} is {} messages behind; {consequence}",
            self.label(),
            state.depth().messages
        );
    }
}
