//! Both ends of a lane, over a network that loses, repeats and reorders, with either end restarting.

use std::collections::{BTreeMap, VecDeque};

use apus_kernel::Epoch;
use apus_kernel::services::{Change, Delivery, Position};
use apus_message::{Envelope, Message};
use apus_proto::route::{Batch, Mark, Progress, Receipt};
use fastrand::Rng;

use super::epochs::Epochs;
use super::marks::{Marks, RestingMarks};
use super::receiving::Receiving;
use super::sending::Sending;
use super::{LaneKey, WINDOW_BYTES};

pub(super) fn message(number: u64, size: usize) -> Message {
    let mut sections = vec![number as u8; size];
    sections.extend(number.to_be_bytes());
    Message { envelope: Envelope::persistent(), sections: sections.into() }
}

fn lane() -> LaneKey {
    "shop/persistent/orders".parse().unwrap()
}

pub(super) fn first_run() -> Epochs {
    Epochs([(Position(1), Epoch(7))].into())
}

struct Simulation {
    random: Rng,
    epochs: Epochs,
    sent: Vec<Message>,
    held: BTreeMap<Position, Message>,
    sending: Sending,
    batches: Vec<Batch>,
    receipts: Vec<Receipt>,
    receiving: Receiving,
    resting: RestingMarks,
    delivered: Vec<Message>,
}

/// Usually the oldest packet; with faults any, and perhaps twice or not at all.
pub(super) fn arrive<T: Clone>(packets: &mut Vec<T>, random: &mut Rng, faults: bool) -> Option<T> {
    let index = random.choice(0..packets.len())?;
    match random.u8(..20) {
        0 if faults => Some(packets[index].clone()),
        1 if faults => Some(packets.remove(index)),
        2 if faults => Some(packets.remove(0)).filter(|_| false),
        _ => Some(packets.remove(0)),
    }
}

impl Simulation {
    fn next_number(&self) -> Position {
        Position(self.sent.len() as u64 + 1)
    }

    fn start_over(&mut self) {
        self.sending = Sending::new(self.sending.attempt + 1);
        let held = self.held.iter().map(|(&number, message)| Delivery { number, message: message.clone() });
        self.sending.unsent.extend(held);
    }

    fn step(&mut self, faults: bool) {
        match self.random.u8(..100) {
            0..15 if faults => {
                let size = if self.random.u8(..30) == 0 { 300_000 } else { self.random.usize(..100) };
                let (number, message) = (self.next_number(), message(self.next_number().0, size));
                self.sent.push(message.clone());
                self.held.insert(number, message.clone());
                self.sending.unsent.push_back(Delivery { number, message });
            }
            15 if faults => {
                self.epochs.0.insert(self.next_number(), Epoch(self.random.u64(..)));
                self.start_over();
            }
            16 if faults => {
                // The target restarts with the marks that it had committed, and may then drop some.
                self.resting.lanes.insert(lane(), self.receiving.acknowledged.clone());
                let oldest = self.held.keys().next().copied().unwrap_or(self.next_number());
                self.resting.raise_floors(&lane().router, &self.epochs.floors(oldest));
                self.receiving = Receiving::new(true, self.resting.lanes.remove(&lane()).unwrap_or_default());
            }
            17..35 => self.batches.push(self.sending.next_batch(&self.epochs)),
            35..60 => {
                if let Some(batch) = arrive(&mut self.batches, &mut self.random, faults) {
                    self.receiving.receive(batch, |epoch| self.resting.floor(&lane(), epoch));
                }
            }
            60..70 => {
                let (marks, messages) = self.receiving.next_run();
                marks.into_iter().for_each(|mark| self.receiving.stored(mark));
                self.delivered.extend(messages);
            }
            70..80 if self.receiving.receipt_due => self.receipts.push(self.receiving.receipt()),
            _ => {
                let Some(receipt) = arrive(&mut self.receipts, &mut self.random, faults) else { return };
                for number in self.sending.acknowledge(&receipt, &self.epochs) {
                    assert!(number.0 <= self.delivered.len() as u64, "acknowledged before it was stored");
                    self.held.remove(&number);
                }
                if self.sending.is_broken {
                    self.start_over();
                }
            }
        }
    }
}

#[test]
fn every_message_arrives_once_and_in_order_whatever_the_network_does() {
    for seed in 0..200 {
        let mut simulation = Simulation {
            random: Rng::with_seed(seed),
            epochs: first_run(),
            sent: Vec::new(),
            held: BTreeMap::new(),
            sending: Sending::new(0),
            batches: Vec::new(),
            receipts: Vec::new(),
            receiving: Receiving::new(true, Marks::default()),
            resting: RestingMarks::default(),
            delivered: Vec::new(),
        };
        (0..2000).for_each(|_| simulation.step(true));
        (0..5000).for_each(|_| simulation.step(false));
        assert!(simulation.held.is_empty(), "seed {seed} does not drain");
        assert!(simulation.sent.len() > 200 && simulation.delivered == simulation.sent, "seed {seed}");
    }
}

fn receipt(epoch: u64, number: u64) -> Receipt {
    Receipt { acknowledged: vec![Mark { epoch, number }], ..Receipt::default() }
}

#[test]
fn a_large_message_keeps_to_the_window_and_goes_on_where_the_link_broke() {
    let (large, mut receiving) =
        (message(1, 5 * WINDOW_BYTES as usize), Receiving::new(true, Marks::default()));
    let mut attempt = |attempt, round_trips| {
        let (mut sending, mut sent) = (Sending::new(attempt), 0);
        sending.unsent.push_back(Delivery { number: Position(1), message: large.clone() });
        for _ in 0..round_trips {
            let before = sent;
            while sending.can_send() {
                let batch = sending.next_batch(&first_run());
                sent += batch.pieces[0].sections.len() as u64;
                receiving.receive(batch, |_| 0);
            }
            assert!(sent - before <= WINDOW_BYTES);
            sending.acknowledge(&receiving.receipt(), &first_run());
        }
        sent
    };
    assert_eq!(attempt(0, 3), 3 * WINDOW_BYTES);
    assert_eq!(attempt(1, 9), large.size() - 2 * WINDOW_BYTES, "only the first window is sent again");
    assert!(receiving.next_run().1 == [large]);
}

#[test]
fn a_lane_stops_at_its_window_until_it_is_acknowledged() {
    let mut sending = Sending::new(0);
    sending.unsent = (1..=100)
        .map(|n| Delivery { number: Position(n), message: message(n, 100_000) })
        .collect::<VecDeque<_>>();
    let mut sent = 0;
    while sending.can_send() {
        sent += sending.next_batch(&first_run()).pieces.len() as u64;
    }
    assert_eq!(sent, WINDOW_BYTES.div_ceil(100_136));

    assert_eq!(sending.acknowledge(&receipt(8, 99), &first_run()), [], "another epoch frees nothing");
    assert_eq!(sending.acknowledge(&receipt(7, 2), &first_run()), [Position(1), Position(2)]);
    assert!(sending.can_send());
}

#[test]
fn a_floor_replaces_the_marks_below_it() {
    let mut resting = RestingMarks::default();
    resting.lanes.insert(lane(), Marks([(7, 10), (8, 30)].into()));
    let commit =
        resting.raise_floors(&lane().router, &[Mark { epoch: 7, number: 11 }, Mark { epoch: 8, number: 30 }]);

    assert!(matches!(&commit[..], [Change::Delete { .. }, Change::Put { .. }]));
    assert_eq!(resting.lanes[&lane()].0, [(8, 30)].into());
    assert_eq!((resting.floor(&lane(), 7), resting.floor(&lane(), 8)), (11, 0));
}

#[test]
fn a_lane_key_reads_back_from_its_stored_form() {
    for text in ["hq/persistent/a/b", "hq/non-persistent/"] {
        assert_eq!(text.parse::<LaneKey>().unwrap().to_string(), text);
    }
}

#[test]
fn a_message_of_which_a_receipt_reports_a_part_counts_as_sent() {
    let (mut sending, epochs) = (Sending::new(1), first_run());
    sending.unsent.push_back(Delivery { number: Position(5), message: message(5, 300_000) });
    let progress = Some(Progress { message: Some(epochs.mark(Position(5))), bytes: 1000 });
    sending.acknowledge(&Receipt { progress, ..Receipt::default() }, &epochs);
    assert_eq!(sending.sent_through, Position(5));
}
