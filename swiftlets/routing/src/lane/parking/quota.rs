//! Shares the parking space out. No I/O.
//!
//! Each target has an equal share, and each of its lanes an equal share of that. A lane may go beyond its
//! share while half the space is free, and gives way when another needs room within its own. What it has
//! lost it cannot take back at once, so two lanes never evict each other in turn.

use std::collections::BTreeMap;

use apus_message::RouterName;

use super::Key;

#[derive(Debug, PartialEq)]
pub(super) enum Admission {
    Granted,
    Refused,
    /// Ask again once this lane has been cut down to so many bytes.
    AfterEvicting(Key, u64),
}

#[derive(Default)]
pub(super) struct Quota {
    pub max_bytes: u64,
    used: u64,
    targets: BTreeMap<RouterName, BTreeMap<Key, u64>>,
}

impl Quota {
    pub fn set(&mut self, key: &Key, bytes: u64) {
        let lanes = self.targets.entry(key.target.clone()).or_default();
        let before = if bytes > 0 { lanes.insert(key.clone(), bytes) } else { lanes.remove(key) };
        self.used = self.used - before.unwrap_or(0) + bytes;
        if lanes.is_empty() {
            self.targets.remove(&key.target);
        }
    }

    /// The share of each lane to `target`, counting the lane that asks.
    fn share(&self, target: &RouterName, asking: Option<&Key>) -> u64 {
        let lanes = self.targets.get(target);
        let is_new_target = asking.is_some_and(|key| !self.targets.contains_key(&key.target));
        let is_new_lane = asking
            .is_some_and(|key| key.target == *target && !lanes.is_some_and(|all| all.contains_key(key)));
        let (targets, lanes) = (
            self.targets.len() + usize::from(is_new_target),
            lanes.map_or(0, BTreeMap::len) + usize::from(is_new_lane),
        );
        self.max_bytes / (targets * lanes) as u64
    }

    pub fn admit(&self, key: &Key, bytes: u64) -> Admission {
        let held = self.targets.get(&key.target).and_then(|lanes| lanes.get(key)).unwrap_or(&0);
        if self.used + bytes <= self.max_bytes / 2 {
            Admission::Granted
        } else if held + bytes > self.share(&key.target, Some(key)) {
            Admission::Refused
        } else {
            let eviction = self.eviction(Some(key), bytes);
            eviction.map_or(Admission::Granted, |(victim, keep)| Admission::AfterEvicting(victim, keep))
        }
    }

    /// If `bytes` more do not fit: the lane that is furthest beyond its share, and what it may keep.
    pub fn eviction(&self, asking: Option<&Key>, bytes: u64) -> Option<(Key, u64)> {
        let lacking = (self.used + bytes).checked_sub(self.max_bytes).filter(|lacking| *lacking > 0)?;
        let lanes = self.targets.iter().flat_map(|(target, lanes)| {
            let share = self.share(target, asking);
            lanes.iter().map(move |(key, held)| (held.saturating_sub(share), key, held))
        });
        let (excess, key, held) = lanes.max().filter(|(excess, ..)| *excess > 0)?;
        // In large steps, since each makes that lane's origin start over.
        Some((key.clone(), held - excess.min(lacking.max(self.max_bytes / 16))))
    }
}
