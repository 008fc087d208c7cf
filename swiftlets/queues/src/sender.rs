//! Plain sends. They run inline in the caller's task, a run of messages to a commit.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use apus_kernel::Size;
use apus_kernel::services::{
    Accepted, Commit, Origin, Principal, Refusal, Sender, Share, StagedBody, StoreError, WhenFull,
};
use apus_message::{Address, Kind, Message, QueueName};

use crate::audience::Audience;
use crate::commit::{Committed, Extent, Obstacle, Plan};
use crate::guard::Guard;
use crate::manager::Manager;
use crate::queue::Role;
use crate::route::{Errand, Route, Routes};

/// These bound one commit, and so the time for which its targets are locked.
const MAX_RUN_MESSAGES: usize = 1024;
const MAX_RUN_BYTES: u64 = 256 << 10;

pub(crate) struct QueueSender {
    manager: Arc<Manager>,
    routes: Routes,
    when_full: WhenFull,
    /// Absent for dead letters, which are taken at any size.
    max_size: Option<Size>,
    /// The mode last sent, by which `poll_room` goes.
    persistent: bool,
    /// The front message, if it is large and on its way to the journal.
    staged: Option<Arc<dyn StagedBody>>,
    share: Share,
    /// A burst has failed. Messages go singly until all fit, since a queue that is nearly full tends to stay so.
    is_uneven: bool,
    blocked_by: Option<Refusal>,
    /// The route on which it last waited for room.
    waited_on: Option<Arc<Route>>,
}

/// The largest message that can go by this route, and what to say of a larger one.
pub(crate) fn size_limit(route: &Route, max_size: Size) -> (u64, impl Fn(u64) -> Refusal) {
    let queues = route.certain_queues().filter(|queue| matches!(queue.role, Role::Named(_)));
    let smallest = queues
        .filter_map(|queue| Some((queue.locked.lock().state.policy.limits.max_bytes?, queue.label())))
        .min();
    let smallest = smallest.filter(|(limit, _)| *limit < max_size);
    let refusal = move |size| match smallest {
        Some((limit, queue)) => Refusal::LimitReached(format!(
            "a message of {size} bytes can never fit queue `{queue}`, whose `max-bytes` is {limit}"
        )),
        None => Refusal::TooLarge { size, limit: max_size },
    };
    (smallest.map_or(max_size, |(limit, _)| limit).0, refusal)
}

pub(crate) fn check_headers(manager: &Manager, message: &Message) -> Result<(), Refusal> {
    let limit = manager.context.limits().header_size;
    // Most messages are too small to need a look.
    match (message.size() > limit.0).then(|| message.header_size()).filter(|size| *size > limit.0) {
        Some(size) => Err(Refusal::LimitReached(format!(
            "a message's properties and annotations take {size} bytes, more than `limits.header-size` ({limit}); \
             move data into its body"
        ))),
        None => Ok(()),
    }
}

impl QueueSender {
    /// Fails if a send would be refused whatever the message.
    pub fn new(guard: Guard, address: Address, origin: Origin, when_full: WhenFull) -> Result<Self, Refusal> {
        Self::open(guard.manager, Routes::new(guard.principal, address, origin, Errand::Send), when_full)
    }

    /// For what an operator sends on.
    pub fn redirecting(
        guard: Guard,
        address: Address,
        audience: Option<Audience>,
        origin: Origin,
        when_full: WhenFull,
    ) -> Result<Self, Refusal> {
        let mut routes = Routes::new(guard.principal, address, origin, Errand::Redirect);
        routes.audience = audience;
        Self::open(guard.manager, routes, when_full)
    }

    fn open(manager: Arc<Manager>, mut routes: Routes, when_full: WhenFull) -> Result<Self, Refusal> {
        let max_size = manager.router.read().max_message_size;
        routes.get(&manager, true)?;
        Ok(Self::with(manager, routes, when_full, Some(max_size)))
    }

    pub fn for_dead_letters(manager: Arc<Manager>, target: Option<Address>) -> Self {
        let router = Some(manager.context.router().clone());
        let address = target.unwrap_or(Address {
            kind: Some(Kind::Queue),
            name: QueueName::DEAD_LETTER.into(),
            router,
        });
        Self::with(
            manager,
            Routes::new(Principal::default(), address, Origin::Local, Errand::DeadLetter),
            WhenFull::Wait,
            None,
        )
    }

    fn with(manager: Arc<Manager>, routes: Routes, when_full: WhenFull, max_size: Option<Size>) -> Self {
        Self {
            manager,
            routes,
            when_full,
            max_size,
            persistent: true,
            staged: None,
            share: Share::default(),
            is_uneven: false,
            blocked_by: None,
            waited_on: None,
        }
    }

    /// How many messages from the front can share a commit.
    fn run_length(&self, route: &Route, batch: &VecDeque<Message>, share: u64) -> Result<usize, Refusal> {
        let limit = self.max_size.map(|max_size| size_limit(route, max_size));
        let (max_size, mut bytes) =
            (limit.as_ref().map_or(u64::MAX, |(max_size, _)| *max_size), batch[0].size());
        if let Some((_, refusal)) = limit.filter(|_| bytes > max_size) {
            return Err(refusal(bytes));
        }
        let check_headers =
            |message: &Message| self.max_size.map_or(Ok(()), |_| check_headers(&self.manager, message));
        check_headers(&batch[0])?;
        route.check_copies(&batch[0])?;
        let joins = |message: &&Message| {
            bytes += message.size();
            message.envelope.persistent == self.persistent
                && message.size() <= max_size
                && bytes <= share.min(MAX_RUN_BYTES)
                && check_headers(message).is_ok()
                && route.check_copies(message).is_ok()
        };
        Ok(1 + batch.iter().take(MAX_RUN_MESSAGES).skip(1).take_while(joins).count())
    }

    fn poll_run(
        &mut self,
        cx: &mut Context<'_>,
        batch: &mut VecDeque<Message>,
        companion: &mut dyn FnMut(usize, &mut Commit),
    ) -> Poll<Result<Accepted, Refusal>> {
        self.persistent = batch[0].envelope.persistent;
        loop {
            let route = self.routes.get(&self.manager, self.persistent)?;
            let share = ready!(self.manager.store.poll_share(cx, &mut self.share));
            let length = self.run_length(&route, batch, share)?;
            if self.staged.is_none() && route.queues().next().is_some() {
                self.staged = self.manager.store.stage(&batch[0]);
            }
            if let Some(staged) = &self.staged {
                ready!(staged.poll_written(cx));
            }
            let disk_full = match ready!(self.manager.store.poll_admit(cx)) {
                Err(StoreError::Full) => true,
                admitted => admitted.map(|()| false)?,
            };

            let mut plan = Plan::new(self.routes.origin, self.routes.errand);
            plan.disk_full = disk_full;
            let mut staged = self.staged.clone();
            let most_in_burst = if self.is_uneven { 1 } else { length };
            for mut rest in batch.make_contiguous()[..length].chunks_mut(most_in_burst) {
                while !rest.is_empty() {
                    rest = plan.add(&route, rest, staged.take());
                }
            }
            let waker = (self.when_full == WhenFull::Wait).then_some(cx.waker());
            match plan.commit(&self.manager, Extent::Prefix(waker), &mut [], companion) {
                Ok(Committed { accepted, stored_bytes }) => {
                    batch.drain(..accepted.count);
                    self.is_uneven &= accepted.count < length;
                    self.share.bytes += stored_bytes;
                    return Poll::Ready(Ok(accepted));
                }
                Err(Obstacle::DiskFull) => return Poll::Ready(Err(StoreError::Full.into())),
                Err(Obstacle::Stale) => self.routes.forget(),
                Err(Obstacle::Uneven) => self.is_uneven = true,
                Err(Obstacle::Full(refusal)) if waker.is_none() => return Poll::Ready(Err(refusal)),
                Err(Obstacle::Full(refusal)) => {
                    (self.blocked_by, self.waited_on) = (Some(refusal), Some(route));
                    return Poll::Pending;
                }
            }
        }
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
        if result.is_err() {
            self.share.ticket = None;
        }
        Poll::Ready(result)
    }

    fn poll_room(&mut self, cx: &mut Context<'_>) -> Poll<u64> {
        // A refusal is for the next send to report, which takes credit.
        let Ok(route) = self.routes.get(&self.manager, self.persistent) else { return Poll::Ready(u64::MAX) };
        let mut room = u64::MAX;
        for queue in route.certain_queues() {
            let mut locked = queue.locked.lock();
            room = if locked.state.holds_back(self.routes.origin) {
                room.min(locked.state.room())
            } else {
                room
            };
            if room == 0 {
                queue.wait_for_room(&mut locked, cx.waker());
                self.waited_on = Some(route.clone());
                return Poll::Pending;
            }
        }
        Poll::Ready(room)
    }

    fn set_client_id(&mut self, client_id: &str) {
        self.routes.client_id = Some(client_id.into());
        self.routes.forget();
    }

    fn blocked_by(&self) -> Option<Refusal> {
        self.blocked_by.clone()
    }
}

impl Drop for QueueSender {
    fn drop(&mut self) {
        // Clears its waker out of a queue that may stay full. Other senders register theirs again.
        for queue in self.waited_on.iter().flat_map(|route| route.queues()) {
            queue.update(|state, effects| state.wake_senders(effects));
        }
    }
}
