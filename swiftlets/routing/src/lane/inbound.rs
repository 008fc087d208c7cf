//! The lanes that end here. A link's reader only drops batches into them; each has a task that does
//! the waiting, so a full queue holds up its own lane and nothing else.

use std::collections::HashMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use apus_kernel::BoxError;
use apus_kernel::services::Store;
use apus_message::RouterName;
use apus_proto::route::packet::Kind;
use apus_proto::route::{Batch, Mark, Receipt};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{MissedTickBehavior, interval};

use super::LaneKey;
use super::admission::Admission;
use super::delivery::Deliverer;
use super::marks::RestingMarks;
use super::receiving::{Receiving, is_whole};
use crate::network::Network;

/// Two of these are shorter than the origin's linger, so the floor that follows finds the lane at rest.
const REST_CHECK: Duration = Duration::from_secs(20);
/// Batches for more lanes than this are dropped, and their origins try again.
const MAX_ACTIVE_LANES: usize = 100_000;

struct ActiveLane {
    state: Mutex<Receiving>,
    /// The routers that its latest batch had passed.
    passed: Mutex<Vec<String>>,
    admission: Mutex<Admission>,
    batch_arrived: Notify,
}

impl ActiveLane {
    fn count_memory(&self) {
        let state = self.state.lock();
        self.admission.lock().count(&state);
    }
}

struct Lanes {
    active: HashMap<LaneKey, Arc<ActiveLane>>,
    resting: RestingMarks,
}

pub(crate) struct InboundLanes {
    network: Arc<Network>,
    store: Arc<dyn Store>,
    lanes: Mutex<Lanes>,
}

impl InboundLanes {
    pub fn recover(network: &Arc<Network>) -> Result<Arc<Self>, BoxError> {
        let store = network.context.service::<dyn Store>();
        let lanes = Mutex::new(Lanes { active: HashMap::new(), resting: RestingMarks::recover(&*store)? });
        Ok(Arc::new(Self { network: network.clone(), store, lanes }))
    }

    pub fn receive(self: &Arc<Self>, key: LaneKey, passed: Vec<String>, mut batch: Batch) {
        let (pieces, attempt) = (batch.pieces.len(), batch.attempt);
        key.trace(
            &self.network.context,
            format_args!("received a batch of {pieces}, of attempt {attempt:x}"),
        );
        if ![0, self.network.context.epoch().0].contains(&batch.target_epoch) {
            return key
                .trace(&self.network.context, format_args!("dropped it, as it is from before the start"));
        }
        let mut whole = Vec::with_capacity(pieces);
        whole
            .extend(batch.pieces.iter_mut().filter(|piece| is_whole(piece)).map(|piece| &mut piece.sections));
        self.network.context.memory().slabs().adopt(whole);
        let Lanes { active, resting } = &mut *self.lanes.lock();
        if active.len() >= MAX_ACTIVE_LANES && !active.contains_key(&key) {
            return;
        }
        let lane = active.entry(key.clone()).or_insert_with(|| {
            // A reply must not be refused because the batch has outrun the route to its sender.
            self.network.known.learn(&key.router);
            let state = Receiving::new(key.persistent, resting.lanes.remove(&key).unwrap_or_default());
            let lane = Arc::new(ActiveLane {
                state: Mutex::new(state),
                admission: Mutex::new(Admission::new(self.network.context.memory())),
                passed: Mutex::default(),
                batch_arrived: Notify::new(),
            });
            self.network.context.spawn(self.clone().serve(key.clone(), lane.clone()));
            lane
        });
        *lane.passed.lock() = passed;
        let mut state = lane.state.lock();
        if lane.admission.lock().admits(&state, &batch) {
            state.receive(batch, |epoch| resting.floor(&key, epoch));
        } else {
            key.trace(&self.network.context, format_args!("dropped a batch, as memory is short"));
        }
        lane.batch_arrived.notify_one();
    }

    pub fn raise_floors(&self, origin: &RouterName, floors: &[Mark]) {
        let mut lanes = self.lanes.lock();
        self.store.commit(lanes.resting.raise_floors(origin, floors));
    }

    async fn serve(self: Arc<Self>, key: LaneKey, lane: Arc<ActiveLane>) {
        let mut deliverer = Deliverer::new(&self.network.context, key.clone());
        let (mut view, mut rest_check) = (self.network.view.subscribe(), interval(REST_CHECK));
        rest_check.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut was_used = true;
        loop {
            lane.count_memory();
            let awaits_path = !self.send_receipt(&key, &lane);
            tokio::select! {
                biased;
                () = poll_fn(|cx| deliverer.poll_progress(cx, &lane.state)) => was_used = true,
                () = lane.batch_arrived.notified() => was_used = true,
                _ = view.changed(), if awaits_path => {}
                _ = rest_check.tick() => {
                    if !std::mem::take(&mut was_used) && self.rest(&key, &lane) {
                        return;
                    }
                }
            }
        }
    }

    /// False if one is due and there is no path for it.
    fn send_receipt(&self, key: &LaneKey, lane: &ActiveLane) -> bool {
        let way_back = self.network.way_back(&key.router, &lane.passed.lock());
        let mut state = lane.state.lock();
        if let Some((link, retrace)) = way_back.filter(|_| state.receipt_due) {
            let receipt = Receipt { lane: key.to_wire(), retrace, ..state.receipt() };
            match receipt.gap {
                Some(attempt) => {
                    key.trace(&self.network.context, format_args!("reported a gap in attempt {attempt:x}"))
                }
                None => key.trace(&self.network.context, format_args!("sent a receipt")),
            }
            link.post(self.network.packet(&key.router, Kind::Receipt(receipt)));
        }
        !state.receipt_due
    }

    fn rest(&self, key: &LaneKey, lane: &ActiveLane) -> bool {
        let mut lanes = self.lanes.lock();
        let state = lane.state.lock();
        if state.is_settled() {
            lanes.active.remove(key);
            lanes.resting.lanes.extend(key.persistent.then(|| (key.clone(), state.acknowledged.clone())));
        }
        state.is_settled()
    }
}
