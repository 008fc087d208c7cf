//! Puts a lane's messages into their queue, each commit with the lane's mark. What the queue will
//! never take goes to `dlq`, and the lane moves on.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Poll, ready};
use std::time::Duration;

use apus_kernel::services::{
    Access, Commit, DeadLetter, Destinations, Identity, Origin, Position, Queues, Refusal, Sender, Store,
    StoreError, WhenFull,
};
use apus_kernel::{Context, DropReason};
use apus_message::{Address, Kind, Message, QueueName};
use apus_proto::route::Mark;
use parking_lot::Mutex;
use tokio::time::Sleep;

use super::LaneKey;
use super::marks::put_mark;
use super::receiving::Receiving;

const FULL_DISK_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Deliverer {
    context: Context,
    store: Arc<dyn Store>,
    queues: Arc<dyn Queues>,
    /// With the grants of the lane's origin.
    destinations: Arc<dyn Destinations>,
    key: LaneKey,
    /// The run being delivered, with a mark for each message.
    run: VecDeque<Message>,
    marks: VecDeque<Mark>,
    sender: Option<(Address, Box<dyn Sender>)>,
    /// The run's former front message, on its way to `dlq`. Its mark is still the first.
    dead_letter: Option<(VecDeque<Message>, Box<dyn Sender>)>,
    /// Marks that are committed, and may be acknowledged once their position is synced.
    unsynced: VecDeque<(Position, Mark)>,
    pause: Option<(Pin<Box<Sleep>>, StoreError)>,
}

impl Deliverer {
    pub fn new(context: &Context, key: LaneKey) -> Self {
        let (run, marks, sender, dead_letter, unsynced, pause) = Default::default();
        let (store, queues) = (context.service(), context.service::<dyn Queues>());
        let origin = context.service::<dyn Access>().principal(Identity::Router(key.router.clone()));
        Self {
            context: context.clone(),
            destinations: queues.acting_for(&origin),
            store,
            queues,
            key,
            run,
            marks,
            sender,
            dead_letter,
            unsynced,
            pause,
        }
    }

    /// Delivers what it can. Ready when there is news for the origin.
    pub fn poll_progress(&mut self, cx: &mut std::task::Context<'_>, state: &Mutex<Receiving>) -> Poll<()> {
        loop {
            if self.marks.is_empty() {
                (self.marks, self.run) = state.lock().next_run();
            }
            if self.marks.is_empty() || self.poll_step(cx).is_pending() {
                break;
            }
        }
        let mut state = state.lock();
        let was_due = std::mem::take(&mut state.receipt_due);
        let mut is_synced = |position| self.store.poll_durable(cx, position) == Poll::Ready(Ok(()));
        while let Some((_, mark)) = self.unsynced.pop_front_if(|(position, _)| is_synced(*position)) {
            state.stored(mark);
        }
        state.set_blocked(self.blocked());
        let has_news = state.receipt_due;
        state.receipt_due |= was_due;
        if has_news { Poll::Ready(()) } else { Poll::Pending }
    }

    fn blocked(&self) -> Option<String> {
        let sender = self
            .dead_letter
            .as_ref()
            .map(|(_, sender)| sender)
            .or(self.sender.as_ref().map(|(_, sender)| sender));
        let paused = self.pause.as_ref().map(|(_, cause)| cause.to_string());
        paused.or_else(|| Some(sender?.blocked_by()?.to_string()))
    }

    fn poll_step(&mut self, cx: &mut std::task::Context<'_>) -> Poll<()> {
        if let Some((pause, _)) = &mut self.pause {
            ready!(pause.as_mut().poll(cx));
            self.pause = None;
        }
        match ready!(self.poll_send(cx)) {
            Ok((count, position)) => {
                self.dead_letter = None;
                self.done(count, position);
            }
            Err(Refusal::Store(cause)) => {
                self.pause = Some((Box::pin(tokio::time::sleep(FULL_DISK_PAUSE)), cause))
            }
            Err(refusal) => self.refused(&refusal),
        }
        Poll::Ready(())
    }

    fn address(&self, message: &Message) -> Address {
        match &self.key.queue {
            Some(queue) => Address::queue(queue, Some(self.context.router())),
            None => Address {
                kind: Some(Kind::Topic),
                name: message.envelope.topic.as_deref().unwrap_or("").into(),
                router: None,
            },
        }
    }

    fn poll_send(&mut self, cx: &mut std::task::Context<'_>) -> Poll<Result<(usize, Position), Refusal>> {
        let address = self.run.front().map(|message| self.address(message));
        let (batch, sender) = match (&mut self.dead_letter, &mut self.sender, address) {
            (Some((batch, sender)), ..) => (batch, sender),
            (_, Some((cached, sender)), Some(address)) if *cached == address => (&mut self.run, sender),
            (_, cached, address) => {
                let address = address.expect("a mark has its message");
                let sender = self.destinations.sender(&address, Origin::Routed, WhenFull::Wait)?;
                (&mut self.run, &mut cached.insert((address, sender)).1)
            }
        };
        let mut mark = |count: usize, commit: &mut Commit| {
            commit.extend(self.key.persistent.then(|| put_mark(&self.key, self.marks[count - 1])));
        };
        sender.poll_send_with(cx, batch, &mut mark).map_ok(|accepted| (accepted.count, accepted.confirm_at))
    }

    fn done(&mut self, count: usize, position: Position) {
        self.unsynced.extend(self.marks.drain(..count).next_back().map(|mark| (position, mark)));
    }

    fn refused(&mut self, refusal: &Refusal) {
        assert!(self.dead_letter.is_none(), "`dlq` takes everything, but said: {refusal}");
        let message = self.run.pop_front().expect("it was just refused");
        let is_late_reply =
            !self.key.persistent && self.key.queue.as_ref().is_some_and(QueueName::is_temporary);
        let is_expired = message.envelope.is_expired(self.context.now());
        if is_expired || (is_late_reply && matches!(refusal, Refusal::UnknownDestination { .. })) {
            self.context
                .drops()
                .add(if is_expired { DropReason::Expired } else { DropReason::DestinationGone }, 1);
            let position =
                self.key.persistent.then(|| self.store.commit(vec![put_mark(&self.key, self.marks[0])]));
            return self.done(1, position.unwrap_or_default());
        }
        let destination = self.address(&message).without_kind();
        let why = DeadLetter {
            reason: refusal.to_string(),
            origin: self.key.router.clone(),
            destination,
            holder: None,
        };
        self.dead_letter =
            Some(([self.queues.dead_letter(&message, &why)].into(), self.queues.dead_letter_sender()));
    }
}
