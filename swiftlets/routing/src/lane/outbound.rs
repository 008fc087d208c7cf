//! The lanes that start here. Each is an internal queue with a pump, made on first use and gone when
//! it has been empty for a while.

use std::collections::BTreeMap;
use std::sync::Arc;

use apus_kernel::BoxError;
use apus_kernel::services::{
    ForgetError, InternalQueue, LaneStatus, Position, QueueId, Queues, Refusal, Store,
};
use apus_message::RouterName;
use apus_proto::route::packet::Kind;
use apus_proto::route::{Floors, Receipt};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::epochs::Epochs;
use super::{LaneKey, pump};
use crate::network::Network;

const MAX_LANES: usize = 100_000;

struct Lane {
    queue: QueueId,
    /// The latest only, as each says everything. Dropping this ends the pump.
    receipt: watch::Sender<Receipt>,
}

pub(crate) struct OutboundLanes {
    pub(super) network: Arc<Network>,
    pub(super) queues: Arc<dyn Queues>,
    pub(super) epochs: Epochs,
    store: Arc<dyn Store>,
    lanes: Mutex<BTreeMap<LaneKey, Lane>>,
}

fn to<'a>(
    lanes: &'a BTreeMap<LaneKey, Lane>,
    router: &'a RouterName,
) -> impl Iterator<Item = (&'a LaneKey, &'a Lane)> {
    let first = LaneKey { router: router.clone(), queue: None, persistent: false };
    lanes.range(first..).take_while(move |(key, _)| key.router == *router)
}

impl OutboundLanes {
    pub fn recover(network: &Arc<Network>) -> Result<Arc<Self>, BoxError> {
        let (store, queues) =
            (network.context.service::<dyn Store>(), network.context.service::<dyn Queues>());
        let recovered = queues.lanes();
        let oldest = recovered.iter().filter_map(|(_, queue)| queues.depth(*queue)?.oldest).min();
        let epochs = Epochs::begin(&*store, network.context.epoch(), oldest)?;
        let outbound =
            Arc::new(Self { network: network.clone(), queues, epochs, store, lanes: Mutex::default() });
        for (key, queue) in recovered {
            outbound.start(&mut outbound.lanes.lock(), key.parse()?, queue);
        }
        Ok(outbound)
    }

    fn start(self: &Arc<Self>, lanes: &mut BTreeMap<LaneKey, Lane>, key: LaneKey, queue: QueueId) {
        let (receipt, receipts) = watch::channel(Receipt::default());
        self.network.context.spawn(pump::run(self.clone(), key.clone(), queue, receipts));
        lanes.insert(key, Lane { queue, receipt });
    }

    pub fn queue_of(self: &Arc<Self>, key: LaneKey) -> Result<QueueId, Refusal> {
        let mut lanes = self.lanes.lock();
        if !self.network.known.contains(&key.router) {
            return Err(Refusal::UnknownRouter(key.router));
        }
        if let Some(lane) = lanes.get(&key) {
            return Ok(lane.queue);
        }
        if lanes.len() >= MAX_LANES {
            return Err(Refusal::LimitReached(format!(
                "the router has reached its limit of {MAX_LANES} lanes"
            )));
        }
        let queue = self.queues.create_internal(InternalQueue::Lane { key: key.to_string() })?;
        self.start(&mut lanes, key, queue);
        Ok(queue)
    }

    pub fn receive(&self, key: &LaneKey, receipt: Receipt) {
        if let Some(lane) = self.lanes.lock().get(key) {
            lane.receipt.send_replace(receipt);
        }
    }

    /// Says whether the lane is gone.
    pub(super) fn remove_if_empty(&self, key: &LaneKey, queue: QueueId) -> bool {
        let mut lanes = self.lanes.lock();
        let gone = self.queues.delete_if_empty(queue);
        if gone && lanes.get(key).is_some_and(|lane| lane.queue == queue) {
            lanes.remove(key);
        }
        drop(lanes);
        if gone && key.persistent {
            self.announce_floors(&key.router);
        }
        gone
    }

    /// Lets a target forget the marks that it keeps for us. Losing this costs nothing but that.
    fn announce_floors(&self, router: &RouterName) {
        let Some(path) = self.network.path(router) else { return };
        // Read first: whatever is enqueued while the lanes are looked at is numbered above it.
        let next = Position(self.store.durable().0 + 1);
        let lanes = self.lanes.lock();
        let persistent = to(&lanes, router).filter(|(key, _)| key.persistent);
        let oldest = persistent
            .filter_map(|(_, lane)| self.queues.depth(lane.queue)?.oldest)
            .fold(next, Position::min);
        path.link
            .post(self.network.packet(router, Kind::Floors(Floors { floors: self.epochs.floors(oldest) })));
    }

    pub async fn announce_floors_on_new_paths(self: Arc<Self>) {
        let (mut view, mut told) = (self.network.view.subscribe(), BTreeMap::new());
        while view.changed().await.is_ok() {
            let stamps: BTreeMap<_, _> =
                view.borrow().paths.iter().map(|(router, path)| (router.clone(), path.route.stamp)).collect();
            let changed = stamps.iter().filter(|(router, stamp)| told.get(*router) != Some(*stamp));
            changed.for_each(|(router, _)| self.announce_floors(router));
            told = stamps;
        }
    }

    /// Non-persistent messages for the router are dropped and counted; persistent ones prevent it.
    pub fn forget(&self, router: &RouterName) -> Result<Position, ForgetError> {
        let mut lanes = self.lanes.lock();
        let queues: Vec<_> = to(&lanes, router).map(|(key, lane)| (key.clone(), lane.queue)).collect();
        let mut messages = 0;
        for (key, queue) in queues.iter().filter(|(key, _)| key.persistent) {
            if self.queues.delete_if_empty(*queue) {
                lanes.remove(key);
            }
            messages += self.queues.depth(*queue).map_or(0, |depth| depth.messages);
        }
        if messages > 0 {
            return Err(ForgetError::Backlog { router: router.clone(), messages });
        }
        for (key, queue) in queues {
            self.queues.delete(queue);
            lanes.remove(&key);
        }
        Ok(self.network.known.forget(router))
    }

    pub fn status(&self) -> Vec<LaneStatus> {
        let status = |(key, lane): (&LaneKey, &Lane)| {
            let depth = self.queues.depth(lane.queue)?;
            let waiting_for = match self.network.path(&key.router) {
                _ if depth.messages == 0 => None,
                Some(_) => lane.receipt.borrow().blocked.clone(),
                None => Some(format!("a path to router `{}`", key.router)),
            };
            Some(LaneStatus {
                target: key.router.clone(),
                queue: key.queue.clone().map(Into::into),
                persistent: key.persistent,
                messages: depth.messages,
                bytes: depth.bytes,
                waiting_for,
            })
        };
        self.lanes.lock().iter().filter_map(status).collect()
    }
}
