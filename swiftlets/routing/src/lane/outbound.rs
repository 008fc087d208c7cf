//! The lanes that start here. Each is an internal queue with a pump, made on first use and gone when
//! it has been empty for a while.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use apus_kernel::BoxError;
use apus_kernel::services::{
    ForgetError, InternalQueue, LaneStatus, Limits, Position, QueueId, Queues, Refusal, Store,
};
use apus_message::RouterName;
use apus_proto::route::packet::Kind;
use apus_proto::route::{Floors, Receipt};
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;

use super::doubt::Doubt;
use super::epochs::Epochs;
use super::pump::{Order, Pump};
use super::way::Way;
use super::{LaneKey, OutboxSettings};
use crate::network::Network;

const MAX_LANES: usize = 100_000;

/// What the present attempt has heard.
#[derive(Default)]
pub(super) struct Standing {
    pub blocked: Option<String>,
    pub parked: u64,
    pub parked_at: Option<String>,
}

pub(super) struct Lane {
    pub key: LaneKey,
    pub queue: QueueId,
    pub doubt: Doubt,
    pub standing: Mutex<Standing>,
    pub orders: mpsc::Sender<Box<Order>>,
}

/// Each with its latest receipt only, as that says everything. Dropping the sender ends the pump.
type Lanes = BTreeMap<LaneKey, (Arc<Lane>, watch::Sender<Receipt>)>;

pub(crate) struct OutboundLanes {
    pub(super) network: Arc<Network>,
    pub(super) queues: Arc<dyn Queues>,
    pub(super) epochs: Epochs,
    pub(super) store: Arc<dyn Store>,
    lanes: Mutex<Lanes>,
    settings: Mutex<OutboxSettings>,
    /// The routers that were away when a persistent lane to them vanished.
    owed_floors: Mutex<BTreeSet<RouterName>>,
}

fn to<'a>(lanes: &'a Lanes, router: &'a RouterName) -> impl Iterator<Item = &'a Arc<Lane>> {
    let first = LaneKey { router: router.clone(), queue: None, persistent: false };
    lanes.range(first..).map(|(_, (lane, _))| lane).take_while(move |lane| lane.key.router == *router)
}

fn end(lanes: &mut Lanes, lane: &Lane) {
    lane.doubt.end();
    if lanes.get(&lane.key).is_some_and(|(listed, _)| listed.queue == lane.queue) {
        lanes.remove(&lane.key);
    }
}

impl OutboundLanes {
    pub fn recover(network: &Arc<Network>, settings: &OutboxSettings) -> Result<Arc<Self>, BoxError> {
        let (store, queues) =
            (network.context.service::<dyn Store>(), network.context.service::<dyn Queues>());
        let mut recovered = queues.lanes();
        recovered.sort();
        let oldest = recovered.iter().filter_map(|(_, queue)| queues.depth(*queue)?.oldest).min();
        let keys: Vec<LaneKey> = recovered.iter().map(|(key, _)| key.parse()).collect::<Result<_, _>>()?;
        let epochs = Epochs::begin(&*store, network.context.epoch(), oldest)?;
        let doubts = Doubt::recover(&store, &keys)?;
        let outbound = Arc::new(Self {
            network: network.clone(),
            queues,
            epochs,
            store,
            lanes: Mutex::default(),
            settings: Mutex::new(settings.clone()),
            owed_floors: Mutex::default(),
        });
        for ((key, doubt), (_, queue)) in keys.into_iter().zip(doubts).zip(recovered) {
            outbound.start(&mut outbound.lanes.lock(), key, queue, doubt);
        }
        Ok(outbound)
    }

    fn start(self: &Arc<Self>, lanes: &mut Lanes, key: LaneKey, queue: QueueId, doubt: Doubt) {
        let ((receipt, receipts), (order, orders)) = (watch::channel(Receipt::default()), mpsc::channel(1));
        let lane =
            Arc::new(Lane { key: key.clone(), queue, doubt, standing: Mutex::default(), orders: order });
        self.limit(&lane);
        if self.way(&key).is_none() {
            // Ahead of the first message, which is then never in doubt for want of the record.
            lane.doubt.stop_sending();
        }
        let (view, keeps_excess_until) = (self.network.view.subscribe(), Instant::now());
        let pump =
            Pump { lanes: self.clone(), lane: lane.clone(), receipts, orders, view, keeps_excess_until };
        self.network.context.spawn(pump.run());
        lanes.insert(key, (lane, receipt));
    }

    pub fn configure(&self, settings: &OutboxSettings) {
        *self.settings.lock() = settings.clone();
        self.lanes.lock().values().for_each(|(lane, _)| self.limit(lane));
    }

    pub(super) fn limits(&self, router: &RouterName) -> Limits {
        self.settings.lock().limits(router)
    }

    /// The topic lane makes no publisher wait, and sheds its excess instead.
    fn limit(&self, lane: &Lane) {
        if lane.key.queue.is_some() {
            self.queues.set_limits(lane.queue, self.limits(&lane.key.router));
        }
    }

    /// Non-persistent messages are never parked, so they wait for a whole path.
    pub(super) fn way(&self, key: &LaneKey) -> Option<Way> {
        self.network.way(&key.router, &[]).filter(|way| way.is_whole || key.persistent)
    }

    pub(super) fn lanes_to(&self, router: &RouterName) -> Vec<Arc<Lane>> {
        to(&self.lanes.lock(), router).cloned().collect()
    }

    pub fn queue_of(self: &Arc<Self>, key: LaneKey) -> Result<QueueId, Refusal> {
        let mut lanes = self.lanes.lock();
        if !self.network.known.contains(&key.router) {
            return Err(Refusal::UnknownRouter(key.router));
        }
        if let Some((lane, _)) = lanes.get(&key) {
            return Ok(lane.queue);
        }
        if lanes.len() >= MAX_LANES {
            return Err(Refusal::LimitReached(format!(
                "the router has reached its limit of {MAX_LANES} lanes"
            )));
        }
        let queue = self.queues.create_internal(InternalQueue::Lane { key: key.to_string() })?;
        let doubt = Doubt::new(&self.store, &key);
        self.start(&mut lanes, key, queue, doubt);
        Ok(queue)
    }

    pub fn receive(&self, key: &LaneKey, receipt: Receipt) {
        if let Some((_, latest)) = self.lanes.lock().get(key) {
            latest.send_replace(receipt);
        }
    }

    /// Says whether the lane is gone.
    pub(super) fn remove_if_empty(&self, lane: &Lane) -> bool {
        let mut lanes = self.lanes.lock();
        if !self.queues.delete_if_empty(lane.queue) {
            return false;
        }
        end(&mut lanes, lane);
        drop(lanes);
        if lane.key.persistent && !self.announce_floors(&lane.key.router) {
            self.owed_floors.lock().insert(lane.key.router.clone());
        }
        true
    }

    /// Lets a target forget the marks that it keeps for us. Losing this costs nothing but that.
    fn announce_floors(&self, router: &RouterName) -> bool {
        let Some(path) = self.network.path(router) else { return false };
        // Read first: whatever is enqueued while the lanes are looked at is numbered above it.
        let next = Position(self.store.durable().0 + 1);
        let lanes = self.lanes.lock();
        let persistent = to(&lanes, router).filter(|lane| lane.key.persistent);
        let oldest =
            persistent.filter_map(|lane| self.queues.depth(lane.queue)?.oldest).fold(next, Position::min);
        path.link
            .post(self.network.packet(router, Kind::Floors(Floors { floors: self.epochs.floors(oldest) })));
        true
    }

    pub async fn announce_floors_on_new_paths(self: Arc<Self>) {
        let mut view = self.network.view.subscribe();
        while view.changed().await.is_ok() {
            self.owed_floors.lock().retain(|router| !self.announce_floors(router));
        }
    }

    /// Non-persistent messages for the router are dropped and counted; persistent ones prevent it.
    pub fn forget(&self, router: &RouterName) -> Result<Position, ForgetError> {
        let mut lanes = self.lanes.lock();
        let outbox: Vec<_> = to(&lanes, router).cloned().collect();
        let mut messages = 0;
        for lane in outbox.iter().filter(|lane| lane.key.persistent) {
            if self.queues.delete_if_empty(lane.queue) {
                end(&mut lanes, lane);
            }
            messages += self.queues.depth(lane.queue).map_or(0, |depth| depth.messages);
        }
        if messages > 0 {
            return Err(ForgetError::Backlog { router: router.clone(), messages });
        }
        for lane in outbox {
            self.queues.delete(lane.queue);
            end(&mut lanes, &lane);
        }
        Ok(self.network.known.forget(router))
    }

    pub fn status(&self) -> Vec<LaneStatus> {
        let status = |(lane, _): &(Arc<Lane>, _)| {
            let (key, depth) = (&lane.key, self.queues.depth(lane.queue)?);
            let holdups = self.queues.holdups(lane.queue)?;
            let (way, standing) = (self.way(key), lane.standing.lock());
            let waiting_for = match (way, &standing.parked_at) {
                _ if depth.messages == 0 => None,
                (Some(_), _) if standing.blocked.is_some() => standing.blocked.clone(),
                (Some(way), _) if way.is_whole => None,
                (Some(_), Some(hub)) if standing.parked > 0 => {
                    Some(format!("router `{}` to fetch what is parked at `{hub}`", key.router))
                }
                _ => Some(format!("a path to router `{}`", key.router)),
            };
            Some(LaneStatus {
                target: key.router.clone(),
                queue: key.queue.clone().map(Into::into),
                persistent: key.persistent,
                messages: depth.messages,
                bytes: depth.bytes,
                parked: standing.parked,
                waiting_for,
                oldest_age: depth.oldest_age,
                last_acknowledged: depth.last_acknowledged,
                parked_at: standing.parked_at.as_ref().and_then(|hub| hub.parse().ok()),
                held_back: standing.blocked.clone(),
                limit: holdups.limit,
            })
        };
        self.lanes.lock().values().filter_map(status).collect()
    }
}
