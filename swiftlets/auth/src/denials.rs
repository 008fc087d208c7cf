//! The grants that users and routers have lately been refused, for `apus why`. No I/O.

use std::collections::HashMap;
use std::time::Duration;

use apus_kernel::services::{Denial, Identity, Right};
use apus_message::Address;
use tokio::time::Instant;

/// The oldest makes way for a new one.
const MAX_DENIALS: usize = 1024;
const REMEMBERED: Duration = Duration::from_secs(3600);

/// Each with how often it has happened, and when last.
#[derive(Default)]
pub(crate) struct Denials(HashMap<(Identity, Right, Address), (u64, Instant)>);

impl Denials {
    pub fn note(&mut self, identity: &Identity, right: Right, subject: &Address, now: Instant) {
        if !matches!(right, Right::Send | Right::Receive | Right::Browse | Right::Durable | Right::Create) {
            return;
        }
        let (times, last) = self.0.entry((identity.clone(), right, subject.clone())).or_insert((0, now));
        (*times, *last) = (*times + 1, now);
        if self.0.len() > MAX_DENIALS {
            let oldest = self.0.iter().min_by_key(|(_, (_, last))| *last).map(|(key, _)| key.clone());
            self.0.remove(&oldest.expect("there are many"));
        }
    }

    /// The latest first.
    pub fn recent(&self, now: Instant) -> Vec<Denial> {
        let all = self.0.clone().into_iter().map(|((identity, right, subject), (times, last))| Denial {
            identity,
            right,
            subject,
            times,
            age: now.duration_since(last),
        });
        let mut recent: Vec<_> = all.filter(|denial| denial.age < REMEMBERED).collect();
        recent.sort_by_key(|denial| denial.age);
        recent
    }
}
