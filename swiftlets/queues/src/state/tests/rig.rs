//! Drives a queue as `queue.rs` and `chores.rs` do, but a step at a time and in virtual time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Poll, Wake, Waker};

use apus_kernel::DropReason;
use apus_kernel::services::{Change, Delivery, Outcome, Position, QueueId, Taken};
use apus_message::{Body, Burst, Content, Envelope, Message, Selector, Timestamp, Value};

use super::store::FakeStore;
use crate::state::paging::{Load, Loaded};
use crate::state::{Effects, Policy, Purpose, QueueState, SeatId, Terms, cost_of_many};

/// Room for three messages, or sixteen timers.
pub const WINDOW: u64 = 1024;
const ID: QueueId = QueueId(1);

#[derive(Clone, Copy, Debug, Default)]
pub struct Letter {
    pub transient: bool,
    pub priority: u8,
    pub colour: i32,
    pub group: Option<u8>,
    pub deliver_at: Option<Timestamp>,
    pub expires_at: Option<Timestamp>,
}

impl Letter {
    fn message(self, number: Position) -> Message {
        let mut content = Content::default().with_property("colour", self.colour);
        content.body = Body::Bytes(number.0.to_be_bytes().to_vec().into());
        content.properties.group_id = self.group.map(|group| format!("group {group}"));
        let delay = |due: Timestamp| ("x-opt-delivery-time".into(), Value::from(due.0 as i64));
        content.annotations.extend(self.deliver_at.map(delay));
        let Self { transient, priority, expires_at, .. } = self;
        content.into_message(Envelope {
            persistent: !transient,
            priority,
            expires_at,
            ..Envelope::persistent()
        })
    }
}

#[derive(Default)]
pub struct Bell(pub AtomicBool);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

enum Pager {
    Idle,
    Syncing(Load, Position),
    Read(Load, Loaded, Option<Timestamp>),
}

pub struct Rig {
    pub state: QueueState,
    pub store: FakeStore,
    pub now: Timestamp,
    pager: Pager,
    wakes: Vec<(Position, Waker)>,
    pub drops: Vec<DropReason>,
    /// How often each message has been read from disk.
    pub reads: BTreeMap<Position, u32>,
}

impl Rig {
    pub fn new(policy: Policy) -> Self {
        Self::with_window(policy, WINDOW)
    }

    pub fn with_window(policy: Policy, window: u64) -> Self {
        let (store, wakes, drops, reads) = Default::default();
        let state = QueueState::new(ID, policy, window, &[], Position(0));
        Self { state, store, now: Timestamp(1_000_000), pager: Pager::Idle, wakes, drops, reads }
    }

    pub fn step<R>(&mut self, step: impl FnOnce(&mut QueueState, &mut Effects) -> R) -> R {
        let mut effects = Effects::at(self.now);
        let result = step(&mut self.state, &mut effects);
        self.state.dispatch(&mut effects);
        let position = self.store.commit(effects.changes, effects.offer);
        if effects.offer.is_some() {
            self.state.offered(position, self.store.durable);
        }
        for (reason, messages) in effects.drops {
            self.drops.extend((0..messages).map(|_| reason));
        }
        self.wakes.extend(effects.wakes);
        self.sync(0);
        result
    }

    pub fn sync(&mut self, commits: usize) {
        self.store.sync(commits);
        self.wakes.extract_if(.., |(at, _)| *at <= self.store.durable).for_each(|(_, waker)| waker.wake());
    }

    pub fn send(&mut self, letter: Letter) -> Position {
        self.send_burst(letter, 1)[0]
    }

    /// Each body ends with its number.
    pub fn send_burst(&mut self, letter: Letter, count: u64) -> Vec<Position> {
        let numbers: Vec<_> = (1..=count).map(|place| Position(self.store.position + place)).collect();
        let message = letter.message(numbers[0]);
        let terms = Terms::of(&message, &message.handling());
        let bodies = numbers.iter().map(|&number| letter.message(number).sections).collect();
        let burst = Burst { envelope: message.envelope, bodies };
        let storage =
            self.state.storage_for(!letter.transient, terms, cost_of_many(count, burst.size()), false);
        let placements = self.state.placement(terms.priority, storage).into_iter().collect();
        let enqueue = Change::Enqueue { burst: burst.clone(), staged: None, placements, at: self.now };
        self.store.commit(vec![enqueue], None);
        self.step(|state, effects| state.enqueue(numbers[0], &burst, terms, storage, effects));
        numbers
    }

    pub fn attach(&mut self, colour: Option<i32>) -> Option<SeatId> {
        let selector = colour.and_then(|colour| Selector::parse(&format!("colour = {colour}")).unwrap());
        self.step(|state, _| state.attach(selector))
    }

    pub fn take(&mut self, seat: SeatId, waker: &Waker) -> (Poll<Taken>, Vec<Delivery>) {
        let (synced, mut deliveries) = (self.store.durable, Vec::new());
        let taken = self.step(|state, effects| state.take(seat, synced, waker, &mut deliveries, effects));
        for Delivery { number, message } in &deliveries {
            assert!(message.sections.ends_with(&number.0.to_be_bytes()), "{number:?} has another's body");
        }
        (taken, deliveries)
    }

    /// Takes what there is, up to `credit`, with a disk that keeps up.
    pub fn drain(&mut self, seat: SeatId, credit: u32) -> Vec<Delivery> {
        self.step(|state, _| state.set_credit(seat, credit));
        let mut all = Vec::new();
        loop {
            self.catch_up();
            match self.take(seat, Waker::noop()) {
                (Poll::Ready(Taken::Nothing), _) => break,
                (_, deliveries) => all.extend(deliveries),
            }
        }
        self.step(|state, _| state.set_credit(seat, 0));
        all
    }

    pub fn settle(&mut self, seat: SeatId, numbers: &[Position], outcome: Outcome) {
        self.step(|state, effects| state.settle(seat, numbers, &outcome, effects));
    }

    /// Lets time pass. As in the router, the queue hears of it only at its deadline.
    pub fn pass(&mut self, milliseconds: u64) {
        self.now.0 += milliseconds;
        if self.state.next_deadline().is_some_and(|deadline| deadline <= self.now) {
            self.step(|_, _| ());
        }
    }

    /// One third of a load: beginning it, reading, or handing over. False if there is none.
    pub fn page(&mut self) -> bool {
        self.pager = match std::mem::replace(&mut self.pager, Pager::Idle) {
            Pager::Idle => match self.state.begin_load(self.store.durable, self.store.written) {
                Some((load, as_of)) => Pager::Syncing(load, as_of),
                None => return false,
            },
            Pager::Syncing(load, as_of) => {
                while self.store.durable < as_of {
                    self.sync(1);
                }
                let sweep_time = (load.purpose == Purpose::Sweep).then_some(self.now);
                let stored = self.store.read(&load, sweep_time);
                stored.iter().for_each(|stored| *self.reads.entry(stored.number).or_default() += 1);
                let loaded = load.sift(stored);
                Pager::Read(load, loaded, sweep_time.and_then(|_| self.store.earliest_expiry()))
            }
            Pager::Read(load, loaded, expiry) => {
                self.step(|state, effects| {
                    state.loaded(&load, loaded, effects);
                    state.note_expiry(expiry);
                });
                Pager::Idle
            }
        };
        true
    }

    pub fn is_loading(&self) -> bool {
        !matches!(self.pager, Pager::Idle)
    }

    pub fn catch_up(&mut self) {
        assert!((0..100_000).any(|_| !self.page()), "the pager never rests");
        self.sync(usize::MAX);
    }

    /// Moves one message to the dead-letter queue.
    pub fn bury(&mut self) -> Option<Position> {
        let doomed = self.state.first_doomed()?;
        let remove = doomed.placement.map(|from| Change::Remove { from, numbers: vec![doomed.number] });
        self.store.commit(Vec::from_iter(remove), None);
        self.step(|state, effects| state.buried(effects));
        Some(doomed.number)
    }

    pub fn crash(&mut self) {
        let stored = self.store.crash();
        let in_doubt = crate::state::in_doubt(&stored, self.store.synced.offer);
        self.store.commit(Vec::new(), Some(in_doubt));
        self.state = QueueState::new(ID, self.state.policy.clone(), self.state.window, &stored, in_doubt);
        self.state.note_expiry(self.store.earliest_expiry());
        (self.pager, self.wakes) = (Pager::Idle, Vec::new());
        self.step(|_, _| ());
    }

    pub fn slots(&self) -> usize {
        self.state.pool.range(..).count()
    }
}
