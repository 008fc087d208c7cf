//! Which messages of a lane may have been sent, also after a crash.
//!
//! A lane that is not sending has a record of the last number that it sent. The record goes, and that is
//! synced, before it sends again. So sending costs no write, and after a crash a lane without a record has
//! all its messages in doubt.

use std::collections::BTreeMap;
use std::sync::Arc;

use apus_kernel::BoxError;
use apus_kernel::services::{Change, Position, Store};
use parking_lot::Mutex;
use prost::Message;

use super::LaneKey;

const RECORDS: &str = "routing/sent/";

struct State {
    sent_through: Position,
    /// `None` if the lane is not to have a record: it is not persistent, or gone.
    key: Option<String>,
    is_recorded: bool,
    erased_at: Position,
}

pub(super) struct Doubt {
    store: Arc<dyn Store>,
    state: Mutex<State>,
}

impl Doubt {
    pub fn new(store: &Arc<dyn Store>, lane: &LaneKey) -> Self {
        let key = lane.persistent.then(|| format!("{RECORDS}{lane}"));
        let state = State { sent_through: Position(0), key, is_recorded: false, erased_at: Position(0) };
        Self { store: store.clone(), state: Mutex::new(state) }
    }

    /// One for each of `lanes`.
    pub fn recover(store: &Arc<dyn Store>, lanes: &[LaneKey]) -> Result<Vec<Self>, BoxError> {
        let mut records: BTreeMap<_, _> = store.records(RECORDS).into_iter().collect();
        let recover = |lane: &LaneKey| {
            let recorded = records.remove(&lane.to_string()).map(u64::decode).transpose()?;
            let mut doubt = Self::new(store, lane);
            let state = doubt.state.get_mut();
            state.sent_through = recorded.map_or(store.durable(), Position);
            state.is_recorded = recorded.is_some();
            Ok(doubt)
        };
        let doubts = lanes.iter().map(recover).collect();
        // A new lane of the same name must not find them.
        store.commit(records.keys().map(|lane| Change::Delete { key: format!("{RECORDS}{lane}") }).collect());
        doubts
    }

    /// No message above this number has left the router.
    pub fn sent_through(&self) -> Position {
        self.state.lock().sent_through
    }

    /// Messages may be sent once the position is synced, and until `stop_sending`.
    pub fn start_sending(&self) -> Position {
        let state = &mut *self.state.lock();
        if let Some(key) = state.key.clone().filter(|_| std::mem::take(&mut state.is_recorded)) {
            state.erased_at = self.store.commit(vec![Change::Delete { key }]);
        }
        state.erased_at
    }

    pub fn sent(&self, number: Position) {
        let mut state = self.state.lock();
        state.sent_through = number.max(state.sent_through);
    }

    pub fn stop_sending(&self) {
        let state = &mut *self.state.lock();
        if let Some(key) = state.key.clone().filter(|_| !std::mem::replace(&mut state.is_recorded, true)) {
            self.store.commit(vec![Change::Put { key, value: state.sent_through.0.encode_to_vec().into() }]);
        }
    }

    /// The lane is gone, and another may take its name.
    pub fn end(&self) {
        let state = &mut *self.state.lock();
        if let Some(key) = state.key.take().filter(|_| state.is_recorded) {
            self.store.commit(vec![Change::Delete { key }]);
        }
    }
}
