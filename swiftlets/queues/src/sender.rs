//! The send path. It runs inline in the caller's task, a batch at a time: lock every target, see how
//! many messages fit, take journal positions, enqueue. So queue order is journal order.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll, ready};

use apus_kernel::services::{
    Accepted, Change, Commit, Destination, Expansion, Origin, Position, Refusal, Sender, StagedBody, WhenFull,
};
use apus_kernel::{DropReason, Size};
use apus_message::{Address, Message};
use parking_lot::MutexGuard;

use crate::manager::Manager;
use crate::queue::{Locked, Queue};
use crate::state::{Effects, Storage};

/// These bound one commit, and so the time for which its targets are locked.
const MAX_RUN_MESSAGES: usize = 1024;
const MAX_RUN_BYTES: u64 = 256 << 10;

/// What the address meant at one generation.
struct Route {
    generation: u64,
    targets: Vec<Arc<Queue>>,
    topic: Option<Arc<str>>,
}

pub(crate) struct QueueSender {
    manager: Arc<Manager>,
    address: Address,
    origin: Origin,
    when_full: WhenFull,
    /// Absent for dead letters, which are taken at any size.
    max_size: Option<Size>,
    /// By delivery mode, since each has its own lanes.
    routes: [Option<Arc<Route>>; 2],
    /// The mode last sent, by which `poll_room` goes.
    persistent: bool,
    /// The front message, if it is large and on its way to the journal.
    staged: Option<Arc<dyn StagedBody>>,
    blocked_by: Option<Refusal>,
}

fn full(queue: &Queue, locked: &Locked) -> Refusal {
    let (limits, depth) = (locked.state.policy.limits, locked.state.depth());
    let limit = match limits.max_messages.filter(|limit| depth.messages >= limit.get()) {
        Some(limit) => format!("`max-messages` is {limit}"),
        None => format!("`max-bytes` is {}", limits.max_bytes.unwrap_or(Size(u64::MAX))),
    };
    Refusal::QueueFull { queue: queue.label().into(), limit }
}

impl QueueSender {
    pub fn new(
        manager: Arc<Manager>,
        address: Address,
        origin: Origin,
        when_full: WhenFull,
        max_size: Option<Size>,
    ) -> Self {
        let (routes, staged, blocked_by) = Default::default();
        Self { manager, address, origin, when_full, max_size, routes, persistent: true, staged, blocked_by }
    }

    /// Fails if a send would be refused whatever the message.
    pub fn check(&mut self) -> Result<(), Refusal> {
        self.route().map(drop)
    }

    fn route(&mut self) -> Result<Arc<Route>, Refusal> {
        let cached = &mut self.routes[usize::from(self.persistent)];
        loop {
            let generation = self.manager.generation.load(Ordering::Acquire);
            if let Some(route) = cached.as_ref().filter(|route| route.generation == generation) {
                return Ok(route.clone());
            }
            let destination = &self.manager.resolve(&self.address, self.origin)?;
            let targets = self.manager.expand(Expansion {
                destination,
                persistent: self.persistent,
                origin: self.origin,
            })?;
            let topic = match destination {
                Destination::Topic { topic, .. } => Some(topic.as_str().into()),
                Destination::Queue(_) | Destination::RemoteQueue(..) => None,
            };
            *cached = targets.map(|targets| Arc::new(Route { generation, targets, topic }));
        }
    }

    /// How many messages from the front can share a commit.
    fn run_length(&self, batch: &VecDeque<Message>) -> usize {
        let (max_size, mut bytes) = (self.max_size.map_or(u64::MAX, |limit| limit.0), batch[0].size());
        let joins = |message: &&Message| {
            bytes += message.size();
            message.envelope.persistent == self.persistent
                && message.size() <= max_size
                && bytes <= MAX_RUN_BYTES
        };
        1 + batch.iter().take(MAX_RUN_MESSAGES).skip(1).take_while(joins).count()
    }

    fn poll_run(
        &mut self,
        cx: &mut Context<'_>,
        batch: &mut VecDeque<Message>,
        companion: &mut dyn FnMut(usize, &mut Commit),
    ) -> Poll<Result<Accepted, Refusal>> {
        let size = batch[0].size();
        if let Some(limit) = self.max_size.filter(|limit| size > limit.0) {
            return Poll::Ready(Err(Refusal::TooLarge { size, limit }));
        }
        self.persistent = batch[0].envelope.persistent;
        loop {
            let route = self.route()?;
            if self.staged.is_none() && !route.targets.is_empty() {
                self.staged = self.manager.store.stage(&batch[0]);
            }
            if let Some(staged) = &self.staged {
                ready!(staged.poll_written(cx));
            }
            ready!(self.manager.store.poll_admit(cx))?;

            let mut locks: Vec<_> = route.targets.iter().map(|queue| queue.locked.lock()).collect();
            if locks.iter().any(|locked| locked.state.deleted) {
                self.routes = Default::default();
                continue;
            }
            let count = ready!(self.poll_reserve(cx, &route, &mut locks, batch))?;
            let confirm_at = self.commit(&route, locks, batch.drain(..count).collect(), companion);
            return Poll::Ready(Ok(Accepted { count, confirm_at }));
        }
    }

    /// How many messages every target has room for.
    fn poll_reserve(
        &mut self,
        cx: &mut Context<'_>,
        route: &Route,
        locks: &mut [MutexGuard<'_, Locked>],
        batch: &VecDeque<Message>,
    ) -> Poll<Result<usize, Refusal>> {
        let (mut count, size) = (self.run_length(batch), batch[0].size());
        for (queue, locked) in
            route.targets.iter().zip(locks).filter(|(_, locked)| !locked.state.policy.drops_when_full)
        {
            let max_bytes = locked.state.policy.limits.max_bytes.filter(|_| self.max_size.is_some());
            if let Some(limit) = max_bytes.filter(|limit| size > limit.0) {
                let queue = queue.label();
                return Poll::Ready(Err(Refusal::NotPermitted(format!(
                    "a message of {size} bytes can never fit queue `{queue}`, whose `max-bytes` is {limit}"
                ))));
            }
            count = locked.state.fitting(batch.iter().take(count).map(Message::size));
            if count == 0 && self.when_full == WhenFull::Refuse {
                return Poll::Ready(Err(full(queue, locked)));
            }
            if count == 0 {
                self.blocked_by = Some(full(queue, locked));
                locked.state.wait_for_room(cx.waker());
                return Poll::Pending;
            }
        }
        Poll::Ready(Ok(count))
    }

    fn commit(
        &mut self,
        route: &Route,
        locks: Vec<MutexGuard<'_, Locked>>,
        mut messages: Vec<Message>,
        companion: &mut dyn FnMut(usize, &mut Commit),
    ) -> Position {
        let sizes = || messages.iter().map(Message::size);
        let share_of = |locked: &MutexGuard<'_, Locked>| {
            let count = locked.state.fitting(sizes());
            (count, locked.state.storage_for(self.persistent, sizes().take(count)))
        };
        let shares: Vec<(usize, Storage)> = locks.iter().map(share_of).collect();

        let mut commit = Commit::with_capacity(messages.len() + 1);
        for (index, message) in messages.iter_mut().enumerate() {
            message.envelope.delivery_count = 0;
            message.envelope.topic.clone_from(&route.topic);
            let holders = locks.iter().zip(&shares).filter(|(_, (count, _))| index < *count);
            let placements =
                holders.filter_map(|(locked, (_, storage))| locked.state.placement(*storage)).collect();
            commit.push(Change::Enqueue { message: message.clone(), staged: self.staged.take(), placements });
        }
        companion(messages.len(), &mut commit);
        let needs_sync =
            commit.len() > messages.len() || shares.iter().any(|(_, storage)| *storage == Storage::Durable);
        let changes = commit.len() as u64;
        let last = self.manager.store.commit(commit);

        if route.targets.is_empty() {
            self.manager.context.drops().add(DropReason::NoSubscriber, messages.len() as u64);
        }
        for ((queue, mut locked), (count, storage)) in route.targets.iter().zip(locks).zip(shares) {
            for (number, message) in (last.0 + 1 - changes..).zip(&messages[..count]) {
                locked.state.enqueue(Position(number), message.clone(), storage);
            }
            let mut effects = Effects::default();
            if count < messages.len() {
                effects.drops.push((DropReason::SlowSubscriber, (messages.len() - count) as u64));
            }
            queue.finish(locked, effects);
        }
        if needs_sync { last } else { Position(0) }
    }
}

impl Sender for QueueSender {
    fn poll_send_with(
        &mut self,
        cx: &mut Context<'_>,
        batch: &mut VecDeque<Message>,
        companion: &mut dyn FnMut(usize, &mut Commit),
    ) -> Poll<Result<Accepted, Refusal>> {
        self.blocked_by = None;
        let result = ready!(self.poll_run(cx, batch, companion));
        self.staged = None;
        Poll::Ready(result)
    }

    fn poll_room(&mut self, cx: &mut Context<'_>) -> Poll<u64> {
        // A refusal is for the next send to report, which takes credit.
        let Ok(route) = self.route() else { return Poll::Ready(u64::MAX) };
        let mut room = u64::MAX;
        for queue in &route.targets {
            let state = &mut queue.locked.lock().state;
            room = if state.policy.drops_when_full { room } else { room.min(state.room()) };
            if room == 0 {
                state.wait_for_room(cx.waker());
                return Poll::Pending;
            }
        }
        Poll::Ready(room)
    }

    fn blocked_by(&self) -> Option<Refusal> {
        self.blocked_by.clone()
    }
}
