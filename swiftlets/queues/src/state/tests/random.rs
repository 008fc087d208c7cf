//! Random commands, from a seed, to a queue and to the model.

mod operator;
mod steady;

use std::num::{NonZeroU32, NonZeroU64};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Poll;

use apus_kernel::DropReason;
use apus_kernel::services::{DeadLettering, Origin, Outcome, Position, SlowSubscriber, Taken};
use apus_message::Timestamp;
use fastrand::Rng;

use super::model::{Model, Place, Taker};
use super::rig::{Bell, Letter, Rig, WINDOW};
use crate::settings::ConsumerMode;
use crate::state::{Growth, Policy};

const SEEDS: u64 = 300;
const COMMANDS: usize = 500;

struct Client {
    taker: Taker,
    credit: u32,
    unsettled: Vec<Position>,
    bell: Arc<Bell>,
    /// The answer with which it went to sleep.
    asleep: Option<Poll<Taken>>,
}

struct Run {
    random: Rng,
    rig: Rig,
    model: Model,
    clients: Vec<Client>,
    transactions: Vec<Vec<Position>>,
    /// Out of eight messages, how many are delayed.
    delays: u8,
    dlq_is_full: bool,
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let max_deliveries = random.choice([None, Some(2), Some(5)]).unwrap();
        let mut policy = Policy { durable: true, ..Policy::default() };
        policy.dead_lettering = DeadLettering {
            max_deliveries: max_deliveries.and_then(NonZeroU32::new),
            queue: None,
            expired: random.bool(),
        };
        policy.limits.max_messages = NonZeroU64::new(random.choice([0, 0, 10, 60]).unwrap());
        match random.u8(..10) {
            0 => policy.consumer_mode = ConsumerMode::Exclusive,
            1 => policy.consumer_mode = ConsumerMode::ActiveStandby,
            2 => policy.slow_subscriber = Some(SlowSubscriber::Block),
            3 => policy.slow_subscriber = Some(SlowSubscriber::DropOldest),
            4 => policy.slow_subscriber = Some(SlowSubscriber::Disconnect),
            _ => {}
        }
        let mut model = Model::default();
        model.max_deliveries = max_deliveries;
        model.has_lone_consumer = random.u8(..3) == 0;
        model.has_one_selector = random.u8(..3) == 0 || policy.slow_subscriber.is_some();
        let (delays, rig) = (random.choice([0, 1, 5]).unwrap(), Rig::new(policy));
        Self { random, rig, model, clients: Vec::new(), transactions: Vec::new(), delays, dlq_is_full: false }
    }

    fn command(&mut self) {
        self.rig.pass(1);
        self.check_ledger();
        let client = self.random.choice(0..self.clients.len());
        match (self.random.u8(..100), client) {
            (0..14, _) => self.send(),
            (14, _) => (0..20).for_each(|_| self.send()),
            (15..19, _) => self.attach(),
            (19..21, Some(client)) => self.detach(client),
            (21..31, Some(client)) => {
                let credit = self.random.u32(..7);
                self.set_credit(client, credit);
            }
            (31..49, Some(client)) => drop(self.take(client)),
            (49..60, Some(client)) => self.settle(client),
            (60..62, _) => self.end_transaction(),
            (62..82, _) => drop(self.rig.page()),
            (82..89, _) => self.rig.sync(self.random.usize(1..8)),
            (89..92, _) => self.rig.pass(self.random.u64(..1500)),
            (92..95, _) if !self.dlq_is_full => drop(self.bury()),
            (95..98, _) => self.check_sleepers(),
            (98, _) => self.dlq_is_full = self.random.u8(..3) == 0,
            (99, _) if self.random.bool() => self.crash(),
            _ => {}
        }
        self.check_ledger();
        self.check_memory();
    }

    fn send(&mut self) {
        let (random, now, state) = (&mut self.random, self.rig.now, &self.rig.state);
        let origin = if random.u8(..4) == 0 { Origin::Routed } else { Origin::Local };
        let is_full = state.broken_limit(Growth { messages: 1, bytes: 0 }).is_some();
        let limit = state.policy.limits.max_messages;
        assert_eq!(is_full, limit.is_some_and(|limit| self.model.held.len() as u64 >= limit.get()));
        if is_full && state.holds_back(origin) {
            return;
        }
        let letter = Letter {
            transient: random.u8(..3) == 0,
            priority: random.choice([0, 4, 4, 4, 9]).unwrap(),
            colour: random.i32(0..3),
            group: (random.u8(..3) == 0).then(|| random.u8(..3)),
            deliver_at: (random.u8(..8) < self.delays).then(|| Timestamp(now.0 + random.u64(..6000))),
            expires_at: (random.u8(..6) == 0).then(|| Timestamp(now.0 + random.u64(..4000))),
        };
        self.model.accept(self.rig.send(letter), letter, now);
        self.check_ledger();
    }

    fn attach(&mut self) {
        if self.clients.len() >= if self.model.has_lone_consumer { 1 } else { 4 } {
            return;
        }
        let colour = self.random.choice([None, Some(0), Some(1)]).unwrap();
        self.attach_for(colour.filter(|_| !self.model.has_one_selector));
    }

    fn attach_for(&mut self, colour: Option<i32>) {
        let seat = self.rig.attach(colour);
        let is_exclusive = self.rig.state.policy.consumer_mode == ConsumerMode::Exclusive;
        assert_eq!(seat.is_none(), is_exclusive && !self.clients.is_empty());
        let taker = seat.map(|seat| Taker { seat, colour, credit_since: self.rig.now });
        let client =
            |taker| Client { taker, credit: 0, unsettled: Vec::new(), bell: Arc::default(), asleep: None };
        self.clients.extend(taker.map(client));
    }

    fn detach(&mut self, client: usize) {
        let Client { taker, unsettled, .. } = self.clients.remove(client);
        self.rig.step(|state, effects| state.detach(taker.seat, effects));
        self.model.settle(&unsettled, &Outcome::Abandoned, self.rig.now);
        self.model.owners.retain(|_, owner| *owner != taker.seat);
    }

    fn set_credit(&mut self, client: usize, credit: u32) {
        let client = &mut self.clients[client];
        if client.credit == 0 {
            client.taker.credit_since = self.rig.now;
        }
        (client.credit, client.asleep) = (credit, None);
        self.rig.step(|state, _| state.set_credit(client.taker.seat, credit));
    }

    fn take(&mut self, index: usize) -> Poll<Taken> {
        let stands_by = self.rig.state.is_paused()
            || (index > 0 && self.rig.state.policy.consumer_mode != ConsumerMode::Shared);
        let (client, state, now) = (&mut self.clients[index], &self.rig.state, self.rig.now);
        let is_anothers = |number: Position| {
            state.seats.iter().any(|(&id, seat)| id != client.taker.seat && seat.share.contains(&number))
        };
        let is_held_up = state.is_jammed() || state.seats.values().any(|seat| seat.share_cost >= WINDOW);
        let available = self.model.available(client.taker.colour, now);
        let waiting = available.map(|(number, _)| *number).find(|number| !is_anothers(*number));

        client.bell = Arc::default();
        let (taken, deliveries) = self.rig.take(client.taker.seat, &client.bell.clone().into());
        client.asleep = Some(taken.clone()).filter(|taken| *taken != Poll::Ready(Taken::Some));
        if taken == Poll::Ready(Taken::Nothing) && client.credit > 0 && !stands_by && !is_held_up {
            assert_eq!(waiting, None, "a drain leaves a message behind");
        }
        for delivery in &deliveries {
            assert!(!stands_by, "a consumer that stands by gets a message");
            assert!(delivery.number <= self.rig.store.durable || !delivery.message.envelope.persistent);
            client.credit = client.credit.checked_sub(1).expect("deliveries stay within the credit");
            client.unsettled.push(delivery.number);
            self.model.deliver(client.taker, delivery, now);
        }
        if taken == Poll::Ready(Taken::Evicted) {
            assert_eq!(self.rig.state.policy.slow_subscriber, Some(SlowSubscriber::Disconnect));
            self.detach(index);
        }
        taken
    }

    fn settle(&mut self, client: usize) {
        let Client { taker, unsettled, .. } = &mut self.clients[client];
        let numbers: Vec<_> = unsettled.extract_if(.., |_| self.random.u8(..3) > 0).collect();
        let outcome = match self.random.u8(..14) {
            0..3 => Outcome::Accepted,
            3 => Outcome::Dropped(DropReason::DestinationGone),
            4..6 => Outcome::Released,
            6 => Outcome::Rejected("no".into()),
            7 => Outcome::Abandoned,
            8..10 => return self.transactions.push(self.rig.state.hold(taker.seat, &numbers)),
            _ => Outcome::Failed,
        };
        self.rig.settle(taker.seat, &numbers, outcome.clone());
        self.model.settle(&numbers, &outcome, self.rig.now);
        let counted = self.rig.drops.extract_if(.., |reason| outcome == Outcome::Dropped(*reason)).count();
        assert_eq!(counted, if matches!(outcome, Outcome::Dropped(_)) { numbers.len() } else { 0 });
    }

    fn end_transaction(&mut self) {
        let Some(numbers) = self.transactions.pop() else { return };
        let outcome = if self.random.bool() { Outcome::Accepted } else { Outcome::Failed };
        self.rig.step(|state, effects| state.settle_held(&numbers, &outcome, effects));
        self.model.settle(&numbers, &outcome, self.rig.now);
    }

    fn bury(&mut self) -> bool {
        self.check_ledger();
        let Some(number) = self.rig.bury() else { return false };
        assert_eq!(self.model.remove(number).place, Place::Doomed);
        true
    }

    fn crash(&mut self) {
        // The rig's first step after recovery may drop messages, which `check_ledger` has yet to see.
        self.check_ledger();
        self.rig.store.crash();
        self.model.recover(&self.rig.store.synced, self.rig.store.durable);
        self.rig.crash();
        (self.clients, self.transactions) = Default::default();
    }

    /// Once the disk has caught up, whoever has not been woken has nothing to hear.
    fn check_sleepers(&mut self) {
        for index in (0..self.clients.len()).rev() {
            self.rig.catch_up();
            self.check_ledger();
            let client = &self.clients[index];
            if let Some(answer) = client.asleep.clone().filter(|_| !client.bell.0.load(Ordering::Relaxed)) {
                assert_eq!(answer, Poll::Ready(Taken::Nothing), "a drain never ends");
                let answer = self.take(index);
                assert_eq!(answer, Poll::Ready(Taken::Nothing), "a wake-up is lost");
            }
        }
    }

    /// Whatever the queue drops or dooms by itself is counted, and has a reason.
    fn check_ledger(&mut self) {
        let (state, now) = (&self.rig.state, self.rig.now);
        let Policy { limits, dead_lettering, slow_subscriber, .. } = &state.policy;
        let overflows = slow_subscriber
            .and(limits.max_messages)
            .is_some_and(|limit| self.model.held.len() as u64 > limit.get());
        for (number, _) in &state.doomed {
            let record = self.model.held.get_mut(number).expect("a doomed message is held");
            let has_reason =
                (dead_lettering.expired && record.is_expired(now)) || (overflows && !record.letter.transient);
            assert!(
                record.place == Place::Doomed || (record.place == Place::Waiting && has_reason),
                "{record:?}"
            );
            record.place = Place::Doomed;
        }
        let drops = std::mem::take(&mut self.rig.drops);
        if !drops.is_empty() {
            let is_gone = |number: &Position| {
                state.pool.get(*number).is_none() && !self.rig.store.latest.entries.contains_key(number)
            };
            let gone: Vec<_> = self.model.held.keys().copied().filter(is_gone).collect();
            assert_eq!(gone.len(), drops.len(), "every drop is counted");
            for number in gone {
                let record = self.model.remove(number);
                let has_reason = (!dead_lettering.expired && record.is_expired(now))
                    || (overflows && record.letter.transient);
                assert!(record.place == Place::Waiting && has_reason, "{record:?} is dropped");
            }
        }
        let (depth, clients) = (state.depth(), self.clients.iter().map(|client| &client.unsettled));
        assert_eq!(depth.messages, self.model.held.len() as u64);
        assert_eq!(
            depth.in_flight,
            clients.chain(&self.transactions).map(|held| held.len() as u64).sum::<u64>()
        );
        assert!(
            self.model
                .held
                .keys()
                .next()
                .is_none_or(|first| depth.oldest.is_some_and(|oldest| oldest <= *first))
        );
    }

    fn check_memory(&self) {
        let state = &self.rig.state;
        let dealt: u64 = state.seats.values().map(|seat| seat.share_cost).sum();
        // Each view reads ahead in each of three priorities.
        let bound = dealt + WINDOW * (4 + 9 * state.views.len() as u64);
        assert!(self.rig.is_loading() || state.memory() <= bound, "{} bytes in memory", state.memory());
    }

    fn empty(&mut self) {
        while !self.clients.is_empty() {
            self.detach(0);
            self.check_ledger();
        }
        while !self.transactions.is_empty() {
            self.end_transaction();
            self.check_ledger();
        }
        for _ in 0..1000 {
            if self.model.held.is_empty() {
                self.rig.catch_up();
                assert!(self.rig.store.synced.entries.is_empty());
                assert_eq!((self.rig.slots(), self.rig.state.memory(), self.rig.state.bytes), (0, 0, 0));
                return assert_eq!(self.rig.state.next_deadline(), None);
            }
            self.rig.pass(500);
            if self.clients.is_empty() {
                self.attach_for(None);
            }
            self.set_credit(0, 20);
            self.rig.catch_up();
            while self.bury() {}
            if self.take(0) == Poll::Ready(Taken::Some) {
                let Client { taker, unsettled, .. } = &mut self.clients[0];
                self.rig.settle(taker.seat, unsettled, Outcome::Accepted);
                self.model.settle(&std::mem::take(unsettled), &Outcome::Accepted, self.rig.now);
            }
            self.check_ledger();
        }
        panic!("these never leave: {:?}", self.model.held);
    }
}

#[test]
fn a_queue_behaves_like_its_model() {
    for seed in 0..SEEDS {
        let run = || {
            let mut run = Run::new(seed);
            (0..COMMANDS).for_each(|_| run.command());
            run.empty();
        };
        assert!(std::panic::catch_unwind(run).is_ok(), "with seed {seed}");
    }
}
