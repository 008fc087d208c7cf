//! Drives the origin's side of one lane: waits for a way, sends from the oldest message, and starts
//! over on a gap, on a new way, or after an operator's order.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use apus_kernel::DropReason;
use apus_kernel::services::{Cleared, Consumer, Outcome, Refusal};
use apus_proto::route::packet::Kind;
use apus_proto::route::{Batch, Receipt};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, sleep_until};

use super::clearing::{CREDIT, Fate};
use super::outbound::{Lane, Standing};
use super::sending::Sending;
use super::way::Way;
use super::{OutboundLanes, WINDOW_BYTES, cost, probe_pause};
use crate::network::View;

/// A router that parks reports any change by itself, so it is asked less often.
const PROBE_PARKED_AFTER: Duration = Duration::from_secs(10);
/// How long an empty lane stays.
const LINGER: Duration = Duration::from_secs(60);
const LONGEST_SWEEP_PAUSE: Duration = Duration::from_secs(60);
/// How much that is in doubt a stalled lane holds in memory, to get at the excess behind it.
const LOOK_AHEAD_BYTES: u64 = 4 * WINDOW_BYTES;

pub(super) struct Order {
    pub fate: Fate,
    pub force: bool,
    pub done: oneshot::Sender<(Cleared, Option<Refusal>)>,
}

pub(super) struct Pump {
    pub lanes: Arc<OutboundLanes>,
    pub lane: Arc<Lane>,
    pub receipts: watch::Receiver<Receipt>,
    pub orders: mpsc::Receiver<Box<Order>>,
    pub view: watch::Receiver<View>,
    /// Set when `dlq` has refused the topic lane's excess.
    pub keeps_excess_until: Instant,
}

/// Why the pump stops waiting or sending.
enum Turn {
    StartOver,
    Ordered(Box<Order>),
    /// The lane has been deleted.
    Gone,
}

/// After a clean stop, no more is in doubt than was sent.
impl Drop for Pump {
    fn drop(&mut self) {
        self.lane.doubt.stop_sending();
    }
}

impl Pump {
    pub async fn run(mut self) {
        loop {
            self.view.mark_unchanged();
            let Err(turn) = match self.way() {
                Some(way) => self.attempt(&way).await,
                None => self.wait().await,
            };
            *self.lane.standing.lock() = Standing::default();
            match turn {
                Turn::StartOver => {}
                Turn::Ordered(order) => {
                    drop(order.done.send(self.lanes.clear(&self.lane, order.fate, order.force).await))
                }
                Turn::Gone => return,
            }
        }
    }

    fn trace(&self, event: fmt::Arguments<'_>) {
        self.lane.key.trace(&self.lanes.network.context, event);
    }

    fn way(&self) -> Option<Way> {
        self.lanes.way(&self.lane.key)
    }

    fn end_if_empty(&self) -> Result<(), Turn> {
        if self.lanes.remove_if_empty(&self.lane) { Err(Turn::Gone) } else { Ok(()) }
    }

    async fn wait(&mut self) -> Result<std::convert::Infallible, Turn> {
        self.lane.doubt.stop_sending();
        let (began, mut pause) = (Instant::now(), probe_pause());
        let mut timer = std::pin::pin!(sleep_until(began + pause));
        loop {
            tokio::select! {
                biased;
                changed = self.receipts.changed() => changed.map_err(|_| Turn::Gone)?,
                Some(order) = self.orders.recv() => return Err(Turn::Ordered(order)),
                changed = self.view.changed() => {
                    changed.map_err(|_| Turn::Gone)?;
                    if self.way().is_some() {
                        return Err(Turn::StartOver);
                    }
                }
                () = &mut timer => {
                    // A sweep that has to read much, or finds nothing, is repeated less often.
                    pause = match self.lanes.sweep(&self.lane).await {
                        Some(walk) if walk.removed == 0 => LONGEST_SWEEP_PAUSE.min(2 * pause)
                            + Duration::from_secs(walk.kept_bytes / WINDOW_BYTES),
                        Some(walk) => probe_pause() + Duration::from_secs(walk.kept_bytes / WINDOW_BYTES),
                        None => probe_pause(),
                    };
                    timer.as_mut().reset(Instant::now() + pause);
                    if began.elapsed() >= LINGER {
                        self.end_if_empty()?;
                    }
                }
            }
        }
    }

    /// Whether to ask how things stand before anything is sent.
    fn has_to_ask(&self, way: &Way) -> bool {
        let oldest = self.lanes.queues.depth(self.lane.queue).and_then(|depth| depth.oldest);
        match self.lane.key.persistent {
            true => !way.is_whole || oldest.is_some_and(|oldest| oldest <= self.lane.doubt.sent_through()),
            // What an earlier attempt gave up on may still fill the target's window. More would be lost too.
            false => self.receipts.borrow().blocked.is_some(),
        }
    }

    async fn attempt(&mut self, way: &Way) -> Result<std::convert::Infallible, Turn> {
        let mut consumer = self.lanes.queues.consume_internal(self.lane.queue).ok_or(Turn::Gone)?;
        // Random, so that a gap reported to an earlier lane or run is not taken for this one's.
        let mut sending = Sending::new(fastrand::u64(..));
        // A hub hands over a waiting receipt as soon as the link is up, and may never repeat it.
        let acknowledged = self.receipts.borrow().acknowledged.clone();
        sending.acknowledge(&Receipt { acknowledged, ..Receipt::default() }, &self.lanes.epochs);
        let key = &self.lane.key;
        if !way.is_whole || way.link.peer.name != key.router {
            sending.start_small();
        }
        if self.has_to_ask(way) {
            sending.held_back = true;
            self.lane.doubt.stop_sending();
        }
        self.trace(format_args!("attempt {:x} begins, by way of `{}`", sending.attempt, way.link.peer.name));
        let Err(turn) = self.send(way, &mut *consumer, &mut sending).await;
        let (in_doubt, unsent) = sending.abandon();
        self.trace(format_args!("the attempt ends, with {} in doubt", in_doubt.len()));
        let lost = Outcome::Dropped(DropReason::NonPersistentInTransit);
        consumer.settle(&in_doubt, if self.lane.key.persistent { Outcome::Released } else { lost });
        consumer.settle(&unsent, Outcome::Released);
        Err(turn)
    }

    async fn send(
        &mut self,
        way: &Way,
        consumer: &mut (dyn Consumer + 'static),
        sending: &mut Sending,
    ) -> Result<std::convert::Infallible, Turn> {
        let (mut taken, mut wants_probe, mut looks_ahead) = (Vec::new(), sending.held_back, false);
        let (mut last_sent, mut pause) = (Instant::now(), probe_pause());
        let mut target_epoch = way.target_epoch;
        // One timer for the attempt, moved only when it fires or has to fire sooner.
        let mut timer = std::pin::pin!(sleep_until(last_sent + LINGER));
        let mut room = std::pin::pin!(way.link.batches.reserve());
        consumer.set_credit(CREDIT);
        loop {
            if sending.can_send() {
                self.lanes.store.synced(self.lane.doubt.start_sending()).await.map_err(|_| Turn::Gone)?;
            }
            let due = last_sent
                + match sending.parked() {
                    _ if sending.awaits_receipt() => pause,
                    0 => LINGER,
                    _ => PROBE_PARKED_AFTER,
                };
            if due < timer.deadline() || timer.is_elapsed() {
                timer.as_mut().reset(due);
            }
            tokio::select! {
                biased;
                changed = self.receipts.changed() => {
                    changed.map_err(|_| Turn::Gone)?;
                    let was_held_back = sending.held_back;
                    self.take_receipt(consumer, sending)?;
                    if was_held_back {
                        looks_ahead = self.sift(consumer, sending).await?;
                    }
                }
                Some(order) = self.orders.recv() => return Err(Turn::Ordered(order)),
                changed = self.view.changed() => {
                    changed.map_err(|_| Turn::Gone)?;
                    target_epoch = self.way().filter(|now| now.stamp == way.stamp).ok_or(Turn::StartOver)?.target_epoch;
                }
                reserved = &mut room, if sending.can_send() || wants_probe => {
                    let Ok(reserved) = reserved else {
                        // The link has ended, and is about to leave the view.
                        return Err(self.view.changed().await.map_or(Turn::Gone, |()| Turn::StartOver));
                    };
                    let lane = self.lane.key.to_wire();
                    let mut batch = Batch { lane, ..sending.next_batch(&self.lanes.epochs) };
                    if !self.lane.key.persistent {
                        batch.target_epoch = target_epoch;
                        if batch.predecessor.is_none() {
                            batch.earlier_epochs = self.lanes.epochs.earlier();
                        }
                    }
                    self.lane.doubt.sent(sending.sent_through);
                    self.trace(format_args!("sent a batch of {}", batch.pieces.len()));
                    reserved.send(self.lanes.network.packet(&self.lane.key.router, Kind::Batch(batch)));
                    room.set(way.link.batches.reserve());
                    (wants_probe, last_sent) = (false, Instant::now());
                }
                is_open = consumer.take(&mut taken), if sending.unsent.is_empty() || looks_ahead => {
                    if !is_open {
                        return Err(Turn::Gone);
                    }
                    sending.unsent.extend(taken.drain(..));
                    consumer.settle(&sending.advance(&self.lanes.epochs), Outcome::Accepted);
                    self.lane.standing.lock().parked = sending.parked() as u64;
                    looks_ahead = self.sift(consumer, sending).await?;
                    consumer.set_credit(CREDIT);
                    tokio::task::coop::consume_budget().await;
                }
                () = &mut timer => {
                    if due <= Instant::now() {
                        wants_probe |= sending.awaits_receipt() || sending.parked() > 0;
                        (last_sent, pause) = (Instant::now(), probe_pause());
                        looks_ahead = self.sift(consumer, sending).await?;
                        self.end_if_empty()?;
                    }
                }
            }
        }
    }

    fn take_receipt(&mut self, consumer: &mut dyn Consumer, sending: &mut Sending) -> Result<(), Turn> {
        let receipt = self.receipts.borrow_and_update().clone();
        let acknowledged = sending.acknowledge(&receipt, &self.lanes.epochs);
        self.trace(format_args!("a receipt acknowledges {}", acknowledged.len()));
        consumer.settle(&acknowledged, Outcome::Accepted);
        if let Some(cause) = &receipt.blocked {
            self.trace(format_args!("the target holds back: {cause}"));
        }
        if sending.is_broken {
            self.trace(format_args!("the target reports a gap in attempt {:x}", sending.attempt));
            return Err(Turn::StartOver);
        }
        let mut standing = self.lane.standing.lock();
        standing.parked = sending.parked() as u64;
        if sending.is_answered_by(&receipt) {
            (standing.blocked, standing.parked_at) = (receipt.blocked, receipt.parked_at);
        }
        Ok(())
    }

    /// Says whether to take more, because the lane's excess lies behind messages that are in doubt.
    async fn sift(&mut self, consumer: &mut dyn Consumer, sending: &mut Sending) -> Result<bool, Turn> {
        // A restored backup learns only from a receipt that a message is begun, and `sending` resumes it.
        self.lane.doubt.sent(sending.sent_through);
        // Before the first answer nobody knows whether the lane can move.
        let is_refused = !sending.held_back || self.lane.standing.lock().blocked.is_some();
        let is_stalled = !sending.can_send() && is_refused && self.keeps_excess_until <= Instant::now();
        let mut sieve = self.lanes.sieve(&self.lane, is_stalled);
        let mut doomed = Vec::new();
        sending.unsent.retain(|delivery| {
            sieve.fate(delivery).map(|fate| doomed.push((delivery.clone(), fate))).is_none()
        });
        self.lanes.remove(&self.lane, consumer, doomed).await.map_err(|refusal| {
            tracing::warn!("the topic lane to `{}` stays beyond its limit: {refusal}", self.lane.key.router);
            self.keeps_excess_until = Instant::now() + LONGEST_SWEEP_PAUSE;
            Turn::StartOver
        })?;
        let held = sending.unsent.iter().map(|delivery| cost(delivery.message.size()));
        Ok(sieve.has_excess() && held.sum::<u64>() < LOOK_AHEAD_BYTES)
    }
}
