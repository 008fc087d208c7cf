//! Drives one queue's state machine: locks it, and performs its effects.

use std::sync::{Arc, Weak};

use apus_kernel::Context;
use apus_kernel::services::{Position, QueueId, Store};
use apus_message::{QueueName, Timestamp, TopicPattern};
use parking_lot::{Mutex, MutexGuard};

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
    Subscription(TopicPattern),
}

pub(crate) struct Locked {
    pub state: QueueState,
    /// Whether the task for each chore is running.
    pub paging: bool,
    pub burying: bool,
}

pub(crate) struct Queue {
    pub id: QueueId,
    pub role: Role,
    pub context: Context,
    pub store: Arc<dyn Store>,
    pub manager: Weak<Manager>,
    pub locked: Mutex<Locked>,
}

impl Queue {
    pub fn name(&self) -> Option<&QueueName> {
        match &self.role {
            Role::Named(name) | Role::Private(name) => Some(name),
            Role::Lane(_) | Role::Subscription(_) => None,
        }
    }

    pub fn label(&self) -> &str {
        match &self.role {
            Role::Named(name) | Role::Private(name) => name.as_str(),
            Role::Lane(key) => key,
            Role::Subscription(pattern) => pattern.as_str(),
        }
    }

    pub fn is_dead_letter_queue(&self) -> bool {
        self.name().is_some_and(|name| name.as_str() == QueueName::DEAD_LETTER)
    }

    /// Runs one step. Also returns the position of what it committed, or zero.
    pub fn update<R>(
        self: &Arc<Self>,
        step: impl FnOnce(&mut QueueState, &mut Effects) -> R,
    ) -> (R, Position) {
        let (mut locked, mut effects) = (self.locked.lock(), Effects::default());
        let result = step(&mut locked.state, &mut effects);
        (result, self.finish(locked, effects))
    }

    /// Ends a step. Commits are made under the lock, so that the journal sees them in the queue's order.
    pub fn finish(self: &Arc<Self>, mut locked: MutexGuard<'_, Locked>, mut effects: Effects) -> Position {
        locked.state.dispatch(Timestamp::now(), &mut effects);
        let Effects { mut changes, offer, wakes, drops } = effects;
        changes.extend(offer.map(|through| catalog::offer(self.id, through)));
        let position = if changes.is_empty() { Position(0) } else { self.store.commit(changes) };
        if offer.is_some() {
            locked.state.offered(position);
        }
        let start_paging = !locked.paging && locked.state.next_load().is_some();
        let start_burying = !locked.burying && !locked.state.doomed.is_empty();
        locked.paging |= start_paging;
        locked.burying |= start_burying;
        drop(locked);

        if start_paging {
            self.context.spawn(chores::page_in(self.clone()));
        }
        if start_burying {
            self.context.spawn(chores::bury(self.clone()));
        }
        drops.into_iter().for_each(|(reason, messages)| self.context.drops().add(reason, messages));
        wakes.into_iter().for_each(|(position, waker)| self.store.wake_when_durable(position, waker));
        position
    }
}
