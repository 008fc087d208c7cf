//! A lane through a chain of routers that park, with links that come and go and every kind of loss.

use std::collections::BTreeMap;

use apus_kernel::Epoch;
use apus_kernel::services::{Delivery, Position};
use apus_message::Message;
use apus_proto::route::{Batch, Receipt};
use fastrand::Rng;

use super::Key;
use super::lane::{Label, ParkedLane, Verdict};
use super::quota::{Admission, Quota};
use crate::lane::epochs::Epochs;
use crate::lane::marks::Marks;
use crate::lane::receiving::Receiving;
use crate::lane::sending::Sending;
use crate::lane::tests::{arrive, first_run, message};

#[derive(Default)]
struct Hub {
    lane: ParkedLane,
    disk: BTreeMap<Position, (Batch, Label)>,
    written: u64,
}

#[derive(Default)]
struct Link {
    is_up: bool,
    batches: Vec<Batch>,
    receipts: Vec<Receipt>,
}

/// Link `n` leads to hub `n`, and the last to the target.
struct Chain {
    random: Rng,
    epochs: Epochs,
    sent: Vec<Message>,
    held: BTreeMap<Position, Message>,
    sending: Sending,
    uploaded: usize,
    links: Vec<Link>,
    hubs: Vec<Hub>,
    receiving: Receiving,
    delivered: Vec<Message>,
}

impl Chain {
    fn new(seed: u64, hubs: usize) -> Self {
        Self {
            random: Rng::with_seed(seed),
            epochs: first_run(),
            sent: Vec::new(),
            held: BTreeMap::new(),
            sending: Sending::new(0),
            uploaded: 0,
            links: (0..=hubs).map(|_| Link::default()).collect(),
            hubs: (0..hubs).map(|_| Hub::default()).collect(),
            receiving: Receiving::new(true, Marks::default()),
            delivered: Vec::new(),
        }
    }

    fn next_number(&self) -> Position {
        Position(self.sent.len() as u64 + 1)
    }

    fn produce(&mut self, size: usize) {
        let (number, message) = (self.next_number(), message(self.next_number().0, size));
        self.sent.push(message.clone());
        self.held.insert(number, message.clone());
        self.sending.unsent.push_back(Delivery { number, message });
    }

    fn start_over(&mut self) {
        self.sending = Sending::new(self.random.u64(..));
        self.sending.held_back = true;
        let held = self.held.iter().map(|(&number, message)| Delivery { number, message: message.clone() });
        self.sending.unsent.extend(held);
    }

    fn switch(&mut self, link: usize, is_up: bool) {
        self.links[link] = Link { is_up, ..Link::default() };
        match link.checked_sub(1) {
            Some(hub) => self.hubs[hub].lane.set_onward(is_up.then(|| self.random.u64(..))),
            None => self.start_over(),
        }
        self.hubs.get_mut(link).into_iter().for_each(|hub| hub.lane.receipt_due = true);
    }

    fn send(&mut self, link: usize) {
        let batch = match link.checked_sub(1).map(|hub| &mut self.hubs[hub]) {
            None if self.sending.can_send() || self.random.u8(..10) == 0 => {
                let batch = self.sending.next_batch(&self.epochs);
                self.uploaded += batch.pieces.iter().map(|piece| piece.sections.len()).sum::<usize>();
                Some(batch)
            }
            None => None,
            Some(Hub { lane, disk, .. }) => match lane.next_to_send() {
                Some(number) => lane.send(Some(disk[&number].0.clone())),
                None => lane.probe().filter(|_| self.random.u8(..10) == 0),
            },
        };
        self.links[link].batches.extend(batch);
    }

    fn take_batch(&mut self, link: usize, batch: Batch) {
        let Some(hub) = self.hubs.get_mut(link) else { return self.receiving.receive(batch, |_| 0) };
        match hub.lane.offer(&batch) {
            Verdict::Pass => self.links[link + 1].batches.push(batch),
            Verdict::Park(label) => {
                hub.written += 1;
                hub.lane.park(Position(hub.written), label);
                hub.disk.insert(Position(hub.written), (batch, label));
            }
            Verdict::Answered => {}
        }
    }

    fn answer(&mut self, link: usize) {
        let (marks, messages) = self.receiving.next_run();
        marks.into_iter().for_each(|mark| self.receiving.stored(mark));
        self.delivered.extend(messages);
        self.links[link].receipts.extend(match self.hubs.get_mut(link) {
            Some(hub) => hub.lane.receipt_due.then(|| hub.lane.receipt("hub")),
            None => self.receiving.receipt_due.then(|| self.receiving.receipt()),
        });
    }

    fn take_receipt(&mut self, link: usize, receipt: Receipt) {
        if let Some(hub) = link.checked_sub(1) {
            return self.hubs[hub].lane.hear(receipt);
        }
        for number in self.sending.acknowledge(&receipt, &self.epochs) {
            assert!(number.0 <= self.delivered.len() as u64, "acknowledged before it was stored");
            self.held.remove(&number);
        }
        if self.sending.is_broken {
            self.start_over();
        }
    }

    fn run(&mut self, steps: usize, lossy: bool) {
        for _ in 0..steps {
            let link = self.random.usize(..self.links.len());
            match self.random.u8(..7) {
                _ if !self.links[link].is_up => {}
                0 => self.send(link),
                1 => self.answer(link),
                2..5 => arrive(&mut self.links[link].batches, &mut self.random, lossy)
                    .into_iter()
                    .for_each(|batch| self.take_batch(link, batch)),
                _ => arrive(&mut self.links[link].receipts, &mut self.random, lossy)
                    .into_iter()
                    .for_each(|receipt| self.take_receipt(link, receipt)),
            }
            for Hub { lane, disk, .. } in &mut self.hubs {
                lane.removed.drain(..).for_each(|number| drop(disk.remove(&number).unwrap()));
            }
        }
    }

    fn mishap(&mut self) {
        let (index, link) = (self.random.usize(..self.hubs.len()), self.random.usize(..self.links.len()));
        let hub = &mut self.hubs[index];
        match self.random.u8(..40) {
            0 => hub.lane.evict_down_to(self.random.u64(..=hub.lane.bytes)),
            1 => {
                // The hub restarts, perhaps without its latest writes or with none.
                hub.disk.split_off(&Position(self.random.u64(..=2 * hub.written)));
                let before = std::mem::take(&mut hub.lane);
                (hub.lane.acknowledged, hub.lane.beyond) = (before.acknowledged, before.beyond);
                hub.disk.iter().for_each(|(number, (_, label))| hub.lane.park(*number, *label));
                self.switch(index, true);
                self.switch(index + 1, false);
            }
            2 => {
                self.epochs.0.insert(self.next_number(), Epoch(self.random.u64(..)));
                self.switch(0, true);
            }
            3 => {
                self.receiving = Receiving::new(true, self.receiving.acknowledged.clone());
                self.switch(self.hubs.len(), true);
            }
            4..12 => self.switch(link, !self.links[link].is_up),
            12 => self.produce(300_000),
            _ => self.produce(100),
        }
    }

    /// Has one link up for a while, and no other.
    fn visit(&mut self, link: usize) {
        self.switch(link, true);
        self.run(10_000, false);
        self.switch(link, false);
    }

    fn relay(&mut self) {
        (0..self.links.len()).chain((0..self.hubs.len()).rev()).for_each(|link| self.visit(link));
    }

    fn is_drained(&self) -> bool {
        self.held.is_empty() && self.hubs.iter().all(|hub| hub.disk.is_empty() && hub.lane.bytes == 0)
    }
}

#[test]
fn every_message_arrives_once_and_in_order_whatever_happens_to_the_hubs() {
    for seed in 0..150 {
        let mut chain = Chain::new(seed, 1 + seed as usize % 3);
        for _ in 0..300 {
            chain.mishap();
            chain.run(20, true);
        }
        if seed % 10 == 0 {
            (0..chain.links.len()).for_each(|link| chain.switch(link, false));
            (0..3).for_each(|_| chain.relay());
        } else {
            (0..chain.links.len()).for_each(|link| chain.switch(link, true));
            chain.run(20_000, false);
        }
        assert!(chain.is_drained(), "seed {seed} does not drain");
        assert!(chain.sent.len() > 100 && chain.delivered == chain.sent, "seed {seed}");
    }
}

#[test]
fn a_backlog_far_beyond_the_window_crosses_a_chain_of_which_one_link_is_up_at_a_time() {
    let mut chain = Chain::new(1, 2);
    (0..100).for_each(|_| chain.produce(100_000));
    chain.produce(10 << 20);
    chain.visit(0);
    chain.visit(0);
    chain.visit(1);
    chain.produce(10);
    chain.relay();

    assert!(chain.is_drained() && chain.delivered == chain.sent);
    assert_eq!(
        chain.uploaded,
        chain.sent.iter().map(|message| message.sections.len()).sum::<usize>(),
        "each byte once"
    );
}

#[test]
fn an_origin_sends_again_only_what_was_evicted() {
    let mut chain = Chain::new(1, 1);
    (0..10).for_each(|_| chain.produce(100_000));
    chain.switch(0, true);
    chain.run(2000, false);
    chain.hubs[0].lane.evict_down_to(750_000);
    chain.run(2000, false);

    assert_eq!((chain.uploaded, chain.hubs[0].lane.messages()), (13 * 100_008, 10));
}

#[test]
fn a_hub_gives_up_what_follows_on_messages_that_a_restored_target_has_lost() {
    let mut chain = Chain::new(1, 1);
    (0..3).for_each(|_| chain.produce(100_000));
    chain.visit(0);
    chain.visit(1);
    // The origin names message 3 as its predecessor before it hears that this has arrived.
    chain.produce(100_000);
    let mut unaware = Sending::new(1);
    unaware.unsent.clone_from(&chain.sending.unsent);
    (0..4).for_each(|_| chain.take_batch(0, unaware.next_batch(&first_run())));
    assert_eq!(chain.hubs[0].lane.messages(), 1);

    (chain.receiving, chain.delivered) = (Receiving::new(true, Marks::default()), Vec::new());
    chain.visit(1);
    assert!(chain.delivered.is_empty() && chain.hubs[0].lane.is_empty());
    chain.relay();
    assert!(chain.is_drained() && chain.delivered == chain.sent);
}

fn key(target: &str, queue: &str) -> Key {
    Key { target: target.parse().unwrap(), origin: "shop".parse().unwrap(), queue: queue.into() }
}

/// Lets the lanes park a byte each in turn until none can. Returns what each has, and what was evicted.
fn fill(quota: &mut Quota, held: &mut BTreeMap<Key, u64>, lanes: &[Key]) -> (Vec<u64>, u64) {
    let mut evicted = 0;
    for lane in lanes.iter().cycle().take(10_000) {
        while let Admission::AfterEvicting(victim, keep) = quota.admit(lane, 1) {
            quota.set(&victim, keep);
            evicted += held.insert(victim, keep).unwrap() - keep;
        }
        if quota.admit(lane, 1) == Admission::Granted {
            let bytes = held.entry(lane.clone()).or_default();
            *bytes += 1;
            quota.set(lane, *bytes);
        }
        assert!(held.values().sum::<u64>() <= quota.max_bytes);
    }
    (lanes.iter().map(|lane| held[lane]).collect(), evicted)
}

#[test]
fn no_target_and_no_lane_uses_up_the_quota_of_another() {
    let (mut quota, mut held) = (Quota::default(), BTreeMap::new());
    quota.max_bytes = 1200;
    let lanes = [key("dead", "a"), key("hq", "full"), key("hq", "ok")];

    assert_eq!(fill(&mut quota, &mut held, &lanes[..1]), (vec![1200], 0));
    assert_eq!(fill(&mut quota, &mut held, &lanes[..2]), (vec![600, 600], 600));
    assert_eq!(fill(&mut quota, &mut held, &lanes), (vec![600, 300, 300], 300));
}
