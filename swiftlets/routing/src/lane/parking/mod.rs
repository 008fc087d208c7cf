//! Other routers' persistent lanes. While both sides of one are up and nothing of it is parked, its packets
//! pass without a trace. Otherwise it has a berth here, which parks batches for an absent next hop and
//! keeps the latest receipt for an absent origin.

mod berth;
mod lane;
mod quota;
pub(super) mod shelf;
mod tasks;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::task::{Poll, Waker};

use apus_kernel::services::{ParkedStatus, Store};
use apus_kernel::{BoxError, Size, Space};
use apus_message::{NameError, RouterName};
use apus_proto::route::packet::Kind;
use apus_proto::route::{self as wire, Batch, Packet, Receipt};
use parking_lot::Mutex;

use super::{LaneKey, ParkingSettings};
use crate::link::Link;
use crate::network::Network;
use berth::Berth;
use lane::{Label, Verdict};
use quota::{Admission, Quota};
use shelf::{Record, Shelf};

/// The packets of further lanes are dropped while a side is away, and their origins ask again.
const MAX_BERTHS: usize = 100_000;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    target: RouterName,
    origin: RouterName,
    /// Empty for the lane that all topics share.
    queue: String,
}

impl Key {
    fn new(origin: &str, target: &str, lane: &Option<wire::Lane>) -> Result<Self, NameError> {
        let lane = LaneKey::from_wire(target.parse()?, lane)?;
        Ok(Self { queue: lane.queue_or_blank().into(), target: lane.router, origin: origin.parse()? })
    }

    fn concerns(&self, router: &RouterName) -> bool {
        self.target == *router || self.origin == *router
    }

    fn to_wire(&self) -> Option<wire::Lane> {
        Some(wire::Lane { queue: self.queue.clone(), persistent: true })
    }
}

#[derive(Default)]
struct Lot {
    berths: BTreeMap<Key, Berth>,
    quota: Quota,
    next_shelf: u64,
}

pub(crate) struct Parking {
    network: Arc<Network>,
    store: Arc<dyn Store>,
    lot: Mutex<Lot>,
}

impl Parking {
    pub fn recover(network: &Arc<Network>, settings: &ParkingSettings) -> Result<Arc<Self>, BoxError> {
        let store = network.context.service::<dyn Store>();
        let parking = Arc::new(Self { network: network.clone(), store, lot: Mutex::default() });
        for (key, record) in Record::all(&*parking.store)? {
            let (lot, shelf) = (&mut *parking.lot.lock(), Shelf(record.shelf));
            let labels = shelf.labels(&*parking.store).unwrap_or_else(|| {
                tracing::warn!(
                    "what is parked for `{}` is damaged; `{}` sends it again",
                    key.target,
                    key.origin
                );
                parking.store.commit(vec![shelf.clear()]);
                Vec::new()
            });
            lot.next_shelf = lot.next_shelf.max(shelf.0 + 1);
            let berth = Berth::recovered(record, labels);
            lot.quota.set(&key, berth.lane.bytes);
            parking.serve(lot, key, berth);
        }
        parking.configure(settings);
        Ok(parking)
    }

    pub fn configure(&self, settings: &ParkingSettings) {
        let lot = &mut *self.lot.lock();
        lot.quota.max_bytes = if settings.enabled { settings.max_bytes.0 } else { 0 };
        while let Some((victim, keep)) = lot.quota.eviction(None, 0) {
            self.evict(lot, &victim, keep);
        }
    }

    /// Takes any packet for another router.
    pub fn forward(self: &Arc<Self>, mut packet: Packet) -> Result<(), NameError> {
        let is_persistent = |lane: &Option<wire::Lane>| lane.as_ref().is_some_and(|lane| lane.persistent);
        let from = packet.passed.first().ok_or(NameError::Empty)?;
        match packet.kind.take() {
            _ if packet.passed.iter().any(|router| router == self.here()) => {}
            Some(Kind::Batch(batch)) if is_persistent(&batch.lane) => {
                self.take_batch(Key::new(from, &packet.to, &batch.lane)?, packet, batch)
            }
            Some(Kind::Receipt(receipt)) => {
                self.take_receipt(Key::new(&packet.to, from, &receipt.lane)?, packet, receipt)
            }
            kind => self.network.forward(Packet { kind, ..packet }),
        }
        Ok(())
    }

    fn here(&self) -> &str {
        self.network.context.router().as_str()
    }

    fn trace(&self, Key { target, origin, queue }: &Key, event: fmt::Arguments<'_>) {
        let event = format_args!("lane {target}/persistent/{queue} of `{origin}`: {event}");
        self.network.context.tracer().event(Space::Routing, target.as_str(), event);
    }

    fn pass(&self, link: &Link, mut packet: Packet, kind: Kind) {
        packet.passed.push(self.here().into());
        link.post(Packet { kind: Some(kind), ..packet });
    }

    fn take_batch(self: &Arc<Self>, key: Key, packet: Packet, batch: Batch) {
        let lot = &mut *self.lot.lock();
        if !lot.berths.contains_key(&key) {
            if let Some(way) = self.network.way(&key.target, &packet.passed) {
                return self.pass(&way.link, packet, Kind::Batch(batch));
            }
            self.open(lot, &key, packet.passed.clone(), batch.attempt);
        }
        // An origin that asks first is spared an upload in vain, and keeps its messages out of doubt.
        let refusal = batch.pieces.is_empty().then(|| self.refusal(lot, &key, 1)).flatten();
        let Some(berth) = lot.berths.get_mut(&key) else { return };
        berth.note_batch(&packet.passed);
        berth.find_way(&self.network, &key);
        if berth.way.is_none() && refusal.is_some() {
            berth.lane.refusal = refusal;
        }
        match (berth.lane.offer(&batch), &berth.way) {
            (Verdict::Pass, Some(way)) => self.pass(&way.link, packet, Kind::Batch(batch)),
            (Verdict::Park(label), _) => self.park(lot, &key, &batch, label),
            _ => {}
        }
        self.update(lot, &key);
    }

    fn park(&self, lot: &mut Lot, key: &Key, batch: &Batch, label: Label) {
        let refusal = self.refusal(lot, key, label.bytes);
        while refusal.is_none()
            && let Admission::AfterEvicting(victim, keep) = lot.quota.admit(key, label.bytes)
        {
            self.evict(lot, &victim, keep);
        }
        let berth = lot.berths.get_mut(key).expect("it has just been offered the batch");
        match refusal {
            Some(why) => {
                self.trace(key, format_args!("not parked; it waits for {why}"));
                berth.refused_bytes = label.bytes;
                berth.lane.refuse(why);
            }
            None => {
                self.trace(key, format_args!("parked a batch of {}", batch.pieces.len()));
                berth.park(&*self.store, key, batch, label);
            }
        }
    }

    /// What the origin has to wait for, if so many bytes more cannot be parked.
    fn refusal(&self, lot: &Lot, key: &Key, bytes: u64) -> Option<String> {
        let admitted = self.store.poll_admit(&mut std::task::Context::from_waker(Waker::noop()));
        let cause = match lot.quota.max_bytes {
            0 => "it does not park".into(),
            _ if matches!(admitted, Poll::Ready(Err(_))) => "its disk is full".into(),
            max if lot.quota.admit(key, bytes) == Admission::Refused => {
                format!("the lane has its share of `routing.parking.max-bytes` ({}) there", Size(max))
            }
            _ => return None,
        };
        Some(format!("a path from `{}` to router `{}`, as {cause}", self.here(), key.target))
    }

    fn evict(&self, lot: &mut Lot, key: &Key, keep: u64) {
        self.trace(key, format_args!("evicted down to {keep} bytes"));
        lot.berths.get_mut(key).expect("it takes up quota").lane.evict_down_to(keep);
        self.update(lot, key);
    }

    fn take_receipt(self: &Arc<Self>, key: Key, packet: Packet, mut receipt: Receipt) {
        let lot = &mut *self.lot.lock();
        let is_persistent = receipt.lane.as_ref().is_some_and(|lane| lane.persistent);
        if !(is_persistent && lot.berths.contains_key(&key)) {
            // What is parked further on is remembered, so that more can follow it if that router goes too.
            let way_back = self.network.way_back(&key.origin, &receipt.retrace);
            if let Some((link, retrace)) = way_back.filter(|_| receipt.parked.is_empty()) {
                return self.pass(&link, packet, Kind::Receipt(Receipt { retrace, ..receipt }));
            }
            if !is_persistent {
                return;
            }
            let passed = Some(std::mem::take(&mut receipt.retrace)).filter(|passed| !passed.is_empty());
            let passed = passed.unwrap_or_else(|| vec![key.origin.to_string()]);
            self.open(lot, &key, passed, receipt.attempt.unwrap_or_default());
        }
        let Some(berth) = lot.berths.get_mut(&key) else { return };
        berth.find_way(&self.network, &key);
        if !berth.lane.is_answered_by(&receipt)
            && let Some((link, retrace)) = self.network.way_back(&key.origin, &receipt.retrace)
        {
            self.pass(&link, packet, Kind::Receipt(Receipt { retrace, ..receipt.clone() }));
        }
        berth.hear(receipt);
        self.update(lot, &key);
    }

    fn open(self: &Arc<Self>, lot: &mut Lot, key: &Key, passed: Vec<String>, attempt: u64) {
        if lot.berths.len() < MAX_BERTHS {
            let berth = Berth::new(Shelf(lot.next_shelf), passed, attempt);
            lot.next_shelf += 1;
            self.serve(lot, key.clone(), berth);
        }
    }

    fn serve(self: &Arc<Self>, lot: &mut Lot, key: Key, berth: Berth) {
        self.network.context.spawn(tasks::run(self.clone(), key.clone(), berth.changed.subscribe()));
        lot.berths.insert(key, berth);
    }

    /// Brings the disk, the quota and the berth's task in line with a change.
    fn update(&self, lot: &mut Lot, key: &Key) {
        let Some(berth) = lot.berths.get_mut(key) else { return };
        berth.save(&*self.store, key);
        lot.quota.set(key, berth.lane.bytes);
        berth.changed.send_replace(());
    }

    fn close(&self, lot: &mut Lot, key: &Key) {
        lot.quota.set(key, 0);
        lot.berths.remove(key).into_iter().for_each(|berth| berth.erase(&*self.store, key));
    }

    /// Whether anything is parked for or from a router.
    pub fn holds(&self, router: &RouterName) -> bool {
        self.lot.lock().berths.keys().any(|key| key.concerns(router))
    }

    pub fn forget(&self, router: &RouterName) {
        let lot = &mut *self.lot.lock();
        let keys: Vec<_> = lot.berths.keys().filter(|key| key.concerns(router)).cloned().collect();
        keys.iter().for_each(|key| self.close(lot, key));
    }

    pub fn status(&self) -> Vec<ParkedStatus> {
        let status = |(key, berth): (&Key, &Berth)| {
            Some(ParkedStatus {
                waiting_for: berth.waiting_for(key)?,
                origin: key.origin.clone(),
                target: key.target.clone(),
                queue: Some(key.queue.clone()).filter(|queue| !queue.is_empty()),
                messages: berth.lane.messages(),
                bytes: berth.lane.bytes,
            })
        };
        self.lot.lock().berths.iter().filter_map(status).collect()
    }
}
