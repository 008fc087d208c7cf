//! What a target remembers of lanes that are at rest: a mark per lane and epoch, until the origin's
//! floor for that epoch has passed it and stands in for it.

use std::collections::{BTreeMap, HashMap};

use apus_kernel::BoxError;
use apus_kernel::services::{Change, Commit, Store};
use apus_message::RouterName;
use apus_proto::route::Mark;
use prost::Message;

use super::LaneKey;

const MARKS: &str = "routing/mark/";
const FLOORS: &str = "routing/floor/";

/// The highest number of each epoch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Marks(pub BTreeMap<u64, u64>);

impl Marks {
    pub fn covers(&self, mark: Mark) -> bool {
        self.0.get(&mark.epoch).is_some_and(|&highest| highest >= mark.number)
    }

    pub fn raise(&mut self, mark: Mark) {
        let highest = self.0.entry(mark.epoch).or_default();
        *highest = mark.number.max(*highest);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn to_wire(&self) -> Vec<Mark> {
        self.0.iter().map(|(&epoch, &number)| Mark { epoch, number }).collect()
    }
}

impl Extend<Mark> for Marks {
    fn extend<I: IntoIterator<Item = Mark>>(&mut self, marks: I) {
        marks.into_iter().for_each(|mark| self.raise(mark));
    }
}

impl FromIterator<Mark> for Marks {
    fn from_iter<I: IntoIterator<Item = Mark>>(marks: I) -> Self {
        let mut all = Self::default();
        all.extend(marks);
        all
    }
}

fn mark_key(lane: &LaneKey, epoch: u64) -> String {
    format!("{MARKS}{epoch}/{lane}")
}

pub(super) fn put_mark(lane: &LaneKey, mark: Mark) -> Change {
    Change::Put { key: mark_key(lane, mark.epoch), value: mark.number.encode_to_vec().into() }
}

#[derive(Default)]
pub(super) struct RestingMarks {
    /// A lane that is active has taken its marks out, so no floor can delete what it is writing.
    pub lanes: BTreeMap<LaneKey, Marks>,
    floors: HashMap<RouterName, Marks>,
}

impl RestingMarks {
    pub fn recover(store: &dyn Store) -> Result<Self, BoxError> {
        let mut resting = Self::default();
        for (key, number) in store.records(MARKS) {
            let (epoch, lane) = key.split_once('/').ok_or("a lane's mark has no epoch")?;
            resting.lanes.entry(lane.parse()?).or_default().0.insert(epoch.parse()?, u64::decode(number)?);
        }
        for (key, number) in store.records(FLOORS) {
            let (epoch, origin) = key.split_once('/').ok_or("a floor has no epoch")?;
            resting.floors.entry(origin.parse()?).or_default().0.insert(epoch.parse()?, u64::decode(number)?);
        }
        Ok(resting)
    }

    pub fn floor(&self, lane: &LaneKey, epoch: u64) -> u64 {
        let floors = self.floors.get(&lane.router).filter(|_| lane.persistent);
        floors.and_then(|floors| floors.0.get(&epoch).copied()).unwrap_or(0)
    }

    /// Returns the commit that swaps the marks below these floors for the floors.
    pub fn raise_floors(&mut self, origin: &RouterName, floors: &[Mark]) -> Commit {
        let mut commit = Commit::new();
        for &Mark { epoch, number: floor } in floors {
            let before = commit.len();
            for (lane, marks) in self.lanes.iter_mut().filter(|(lane, _)| lane.router == *origin) {
                if marks.0.get(&epoch).is_some_and(|&mark| mark < floor) {
                    marks.0.remove(&epoch);
                    commit.push(Change::Delete { key: mark_key(lane, epoch) });
                }
            }
            if commit.len() > before {
                let known = self.floors.entry(origin.clone()).or_default().0.entry(epoch).or_default();
                *known = floor.max(*known);
                commit.push(Change::Put {
                    key: format!("{FLOORS}{epoch}/{origin}"),
                    value: known.encode_to_vec().into(),
                });
            }
        }
        self.lanes.retain(|_, marks| !marks.is_empty());
        commit
    }
}
