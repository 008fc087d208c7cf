//! What a berth waits for: it answers the origin's side once batches are synced, and sends them on as the
//! next hop has room.

use std::collections::VecDeque;
use std::sync::Arc;

use apus_kernel::services::Position;
use apus_proto::route::packet::Kind;
use apus_proto::route::{Batch, Receipt};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::{Key, Parking};
use crate::lane::{WINDOW_BYTES, probe_pause};

struct Task {
    parking: Arc<Parking>,
    key: Key,
}

pub(super) async fn run(parking: Arc<Parking>, key: Key, changed: watch::Receiver<()>) {
    let task = Task { parking, key };
    tokio::select! {
        biased;
        _ = task.answer(changed.clone()) => {}
        _ = task.send_on(changed) => {}
    }
}

/// Each ends with `None` when the berth has gone.
impl Task {
    async fn answer(&self, mut changed: watch::Receiver<()>) -> Option<()> {
        let (Self { parking, key }, network) = (self, &self.parking.network);
        let mut view = network.view.subscribe();
        loop {
            let (receipt, passed, written, ends_at) = {
                let lot = &mut *parking.lot.lock();
                changed.has_changed().ok()?;
                let berth = lot.berths.get(key)?;
                // With some room to spare, as the origin sends a whole window.
                let wanted = berth.refused_bytes + WINDOW_BYTES.min(lot.quota.max_bytes / 8);
                let has_room = berth.lane.refusal.is_some() && parking.refusal(lot, key, wanted).is_none();
                let berth = lot.berths.get_mut(key)?;
                if has_room {
                    (berth.lane.refusal, berth.lane.receipt_due) = (None, true);
                }
                berth.find_way(network, key);
                let is_due = berth.lane.receipt_due && berth.way_back.is_some();
                let receipt = is_due.then(|| berth.lane.receipt(parking.here()));
                let is_done = berth.lane.is_idle() && (berth.way_back.is_some() || !berth.has_news());
                let ends_at = berth.ends_at();
                let round = (receipt, berth.passed.clone(), berth.written, is_done.then_some(ends_at));
                if is_done && !is_due && ends_at <= Instant::now() {
                    parking.close(lot, key);
                    return None;
                }
                parking.update(lot, key);
                changed.mark_unchanged();
                round
            };
            if let Some(receipt) = receipt {
                parking.store.synced(written).await.ok()?;
                if let Some((link, retrace)) = network.way_back(&key.origin, &passed) {
                    let receipt = Receipt { lane: key.to_wire(), retrace, ..receipt };
                    let mut packet = network.packet(&key.origin, Kind::Receipt(receipt));
                    packet.passed.insert(0, key.target.to_string());
                    link.post(packet);
                }
            }
            tokio::select! {
                biased;
                changed = changed.changed() => changed.ok()?,
                changed = view.changed() => changed.ok()?,
                () = sleep_until(ends_at.unwrap_or_else(Instant::now)), if ends_at.is_some() => {}
            }
        }
    }

    async fn send_on(&self, mut changed: watch::Receiver<()>) -> Option<()> {
        let (Self { parking, key }, mut read) = (self, VecDeque::new());
        let (mut asked, mut last_sent, mut pause) = (None, Instant::now(), probe_pause());
        loop {
            changed.mark_unchanged();
            let (way, next, probe_at) = {
                let lot = parking.lot.lock();
                let berth = lot.berths.get(key)?;
                let is_new = berth.lane.unanswered().is_some_and(|attempt| asked != Some(attempt));
                let at = if is_new { Instant::now() } else { last_sent.max(berth.last_answer) + pause };
                (berth.way.clone(), berth.lane.next_to_send(), berth.lane.probe().map(|_| at))
            };
            let Some(way) = way.filter(|_| next.is_some() || probe_at.is_some_and(|at| at <= Instant::now()))
            else {
                if probe_at.is_none() {
                    read.clear();
                }
                tokio::select! {
                    biased;
                    changed = changed.changed() => changed.ok()?,
                    () = sleep_until(probe_at.unwrap_or_else(Instant::now)), if probe_at.is_some() => {}
                }
                continue;
            };
            let batch = match next {
                Some(number) => self.read(number, &mut read).await?,
                None => None,
            };
            let Ok(room) = way.link.batches.reserve().await else {
                // The link has ended, and is about to leave the view.
                changed.changed().await.ok()?;
                continue;
            };
            let lot = &mut *parking.lot.lock();
            changed.has_changed().ok()?;
            let berth = lot.berths.get_mut(key)?;
            if berth.way.as_ref().is_none_or(|now| now.stamp != way.stamp)
                || berth.lane.next_to_send() != next
            {
                continue;
            }
            let batch = if next.is_some() { berth.lane.send(batch) } else { berth.lane.probe() };
            (asked, last_sent, pause) = (berth.lane.unanswered(), Instant::now(), probe_pause());
            match batch {
                Some(batch) => {
                    parking.trace(key, format_args!("sent on a batch of {}", batch.pieces.len()));
                    room.send(berth.packet(&parking.network, key, batch));
                }
                None => parking.update(lot, key),
            }
        }
    }

    /// The inner `None` is a batch that cannot be read.
    async fn read(
        &self,
        number: Position,
        ahead: &mut VecDeque<(Position, Option<Batch>)>,
    ) -> Option<Option<Batch>> {
        if ahead.front().is_none_or(|(first, _)| *first != number) {
            let (store, shelf) =
                (self.parking.store.clone(), self.parking.lot.lock().berths.get(&self.key)?.shelf);
            store.synced(number).await.ok()?;
            *ahead =
                self.parking.network.context.blocking(move || shelf.batches(&*store, number)).await?.into();
        }
        Some(ahead.pop_front_if(|(first, _)| *first == number).and_then(|(_, batch)| batch))
    }
}
