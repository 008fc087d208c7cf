//! Under which run of this router each message was numbered.

use std::collections::BTreeMap;

use apus_kernel::services::{Change, Position, Store};
use apus_kernel::{BoxError, Epoch};
use apus_proto::route::Mark;
use prost::Message;

pub(super) const RECORDS: &str = "routing/epoch/";
/// Runs that are remembered though none of their messages is left, so that targets hear of their end.
const FINISHED_RUNS_KEPT: usize = 16;
/// A batch is under way for seconds, so it cannot be many runs old.
pub(super) const EARLIER_RUNS_NAMED: usize = 4;

/// By the first number of each run.
pub(super) struct Epochs(pub BTreeMap<Position, Epoch>);

impl Epochs {
    /// Records this run. `oldest` is the lowest number in any lane.
    pub fn begin(store: &dyn Store, epoch: Epoch, oldest: Option<Position>) -> Result<Self, BoxError> {
        let key = |first: &Position| format!("{RECORDS}{}", first.0);
        let mut runs = BTreeMap::new();
        for (first, epoch) in store.records(RECORDS) {
            runs.insert(Position(first.parse()?), Epoch(u64::decode(epoch)?));
        }
        let first = Position(store.durable().0 + 1);
        runs.insert(first, epoch);

        let mut commit = vec![Change::Put { key: key(&first), value: epoch.0.encode_to_vec().into() }];
        let finished = runs.range(..=oldest.unwrap_or(first)).count().saturating_sub(1);
        for _ in FINISHED_RUNS_KEPT..finished {
            commit.extend(runs.pop_first().map(|(first, _)| Change::Delete { key: key(&first) }));
        }
        store.commit(commit);
        Ok(Self(runs))
    }

    pub fn mark(&self, number: Position) -> Mark {
        let (_, epoch) = self.0.range(..=number).next_back().expect("a run is recorded before its messages");
        Mark { epoch: epoch.0, number: number.0 }
    }

    pub fn earlier(&self) -> Vec<u64> {
        self.0.values().rev().skip(1).take(EARLIER_RUNS_NAMED).map(|epoch| epoch.0).collect()
    }

    /// Each run's floor, given that nothing below `oldest` is held.
    pub fn floors(&self, oldest: Position) -> Vec<Mark> {
        let ends = self.0.keys().skip(1).map(|&next| next.min(oldest)).chain([oldest]);
        self.0.values().zip(ends).map(|(epoch, end)| Mark { epoch: epoch.0, number: end.0 }).collect()
    }
}
