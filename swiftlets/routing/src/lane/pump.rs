//! Drives the origin's side of one lane: waits for a path, sends from the oldest message, and starts
//! over on a gap or a new path.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use apus_kernel::DropReason;
use apus_kernel::services::{Consumer, Outcome, QueueId};
use apus_proto::route::packet::Kind;
use apus_proto::route::{Batch, Receipt};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::sending::Sending;
use super::{LaneKey, OutboundLanes};
use crate::network::{Path, View};

/// Without a receipt for this long the target is asked for one. Resending instead would never end on a
/// link that is merely slow.
const PROBE_AFTER: Duration = Duration::from_secs(2);
/// How long an empty lane stays.
const LINGER: Duration = Duration::from_secs(60);
/// The window limits the lane; this only has to be more than one take can bring.
const CREDIT: u32 = 4096;

struct Pump {
    lanes: Arc<OutboundLanes>,
    key: LaneKey,
    queue: QueueId,
    receipts: watch::Receiver<Receipt>,
    view: watch::Receiver<View>,
}

/// The lane has been deleted.
struct Gone;

pub(super) async fn run(
    lanes: Arc<OutboundLanes>,
    key: LaneKey,
    queue: QueueId,
    receipts: watch::Receiver<Receipt>,
) {
    let mut pump = Pump { view: lanes.network.view.subscribe(), lanes, key, queue, receipts };
    while let Ok(path) = pump.path().await {
        let Some(mut consumer) = pump.lanes.queues.consume_internal(queue) else { return };
        // Random, so that a gap reported to an earlier lane or run is not taken for this one's.
        let mut sending = Sending::new(fastrand::u64(..));
        pump.trace(format_args!("attempt {:x} begins, by way of `{}`", sending.attempt, path.link.peer.name));
        if pump.attempt(&path, &mut *consumer, &mut sending).await.is_err() {
            return;
        }
        let (in_doubt, unsent) = sending.abandon();
        pump.trace(format_args!("the attempt ends, with {} in doubt", in_doubt.len()));
        let lost = Outcome::Dropped(DropReason::NonPersistentInTransit);
        consumer.settle(&in_doubt, if pump.key.persistent { Outcome::Released } else { lost });
        consumer.settle(&unsent, Outcome::Released);
    }
}

impl Pump {
    fn trace(&self, event: fmt::Arguments<'_>) {
        self.key.trace(&self.lanes.network.context, event);
    }

    async fn path(&mut self) -> Result<Path, Gone> {
        let mut linger = Some(Instant::now() + LINGER);
        loop {
            if let Some(path) = self.view.borrow_and_update().paths.get(&self.key.router) {
                return Ok(path.clone());
            }
            tokio::select! {
                biased;
                changed = self.view.changed() => changed.map_err(|_| Gone)?,
                changed = self.receipts.changed() => changed.map_err(|_| Gone)?,
                // Once only: without a path, a lane that holds messages cannot become empty.
                () = sleep_until(linger.unwrap_or_else(Instant::now)), if linger.is_some() => {
                    linger = None;
                    self.end_if_empty()?;
                }
            }
        }
    }

    fn end_if_empty(&self) -> Result<(), Gone> {
        if self.lanes.remove_if_empty(&self.key, self.queue) { Err(Gone) } else { Ok(()) }
    }

    /// Returns when the lane has to start over.
    async fn attempt(
        &mut self,
        path: &Path,
        consumer: &mut (dyn Consumer + 'static),
        sending: &mut Sending,
    ) -> Result<(), Gone> {
        let (mut taken, mut wants_probe, mut last_event) = (Vec::new(), false, Instant::now());
        // One timer for the attempt, moved only when it fires or has to fire sooner.
        let mut timer = std::pin::pin!(sleep_until(last_event + LINGER));
        let mut room = std::pin::pin!(path.link.batches.reserve());
        // What an earlier attempt gave up on may still fill the target's window. More would be lost too.
        let mut held_back = !self.key.persistent && self.receipts.borrow().blocked.is_some();
        consumer.set_credit(CREDIT);
        loop {
            let due = last_event + if sending.awaits_receipt() || held_back { PROBE_AFTER } else { LINGER };
            if due < timer.deadline() || timer.is_elapsed() {
                timer.as_mut().reset(due);
            }
            tokio::select! {
                biased;
                changed = self.receipts.changed() => {
                    changed.map_err(|_| Gone)?;
                    let receipt = self.receipts.borrow_and_update().clone();
                    let acknowledged = sending.acknowledge(&receipt, &self.lanes.epochs);
                    self.trace(format_args!("a receipt acknowledges {}", acknowledged.len()));
                    if let Some(cause) = &receipt.blocked {
                        self.trace(format_args!("the target holds back: {cause}"));
                    }
                    consumer.settle(&acknowledged, Outcome::Accepted);
                    held_back &= receipt.blocked.is_some();
                    if receipt.gap == Some(sending.attempt) {
                        self.trace(format_args!("the target reports a gap in attempt {:x}", sending.attempt));
                        return Ok(());
                    }
                    last_event = Instant::now();
                }
                changed = self.view.changed() => {
                    changed.map_err(|_| Gone)?;
                    let stamp = self.view.borrow_and_update().paths.get(&self.key.router).map(|now| now.route.stamp);
                    if stamp != Some(path.route.stamp) {
                        return Ok(());
                    }
                }
                is_open = consumer.take(&mut taken), if sending.unsent.is_empty() && !held_back => {
                    if !is_open {
                        return Err(Gone);
                    }
                    sending.unsent.extend(taken.drain(..));
                    consumer.set_credit(CREDIT);
                }
                reserved = &mut room, if sending.can_send() || wants_probe => {
                    // The link has ended, and is about to leave the view.
                    let Ok(reserved) = reserved else { return self.view.changed().await.map_err(|_| Gone) };
                    let batch = Batch { lane: self.key.to_wire(), ..sending.next_batch(&self.lanes.epochs) };
                    self.trace(format_args!("sent a batch of {}", batch.pieces.len()));
                    reserved.send(self.lanes.network.packet(&self.key.router, Kind::Batch(batch)));
                    room.set(path.link.batches.reserve());
                    (wants_probe, last_event) = (false, Instant::now());
                }
                () = &mut timer => {
                    if due <= Instant::now() {
                        wants_probe |= sending.awaits_receipt() || held_back;
                        last_event = Instant::now();
                        self.end_if_empty()?;
                    }
                }
            }
        }
    }
}
