//! Keeps an inbound lane within the router's memory. A batch that does not fit is dropped, and its
//! origin sends it again.

use std::time::Duration;

use apus_kernel::{Charge, Memory};
use apus_proto::route::Batch;
use tokio::time::Instant;

use super::receiving::Receiving;

/// The batches behind a dropped one would report a gap, and have it sent again at once.
const PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Admission {
    charge: Charge,
    paused_until: Option<Instant>,
}

impl Admission {
    pub fn new(memory: &Memory) -> Self {
        Self { charge: memory.hold(), paused_until: None }
    }

    pub fn admits(&mut self, lane: &Receiving, batch: &Batch) -> bool {
        if self.paused_until.is_some_and(|until| Instant::now() < until) {
            return false;
        }
        let growth = lane.growth(batch);
        let fits = growth == 0 || self.charge.try_set(self.capped(lane.memory() + growth)).is_ok();
        self.paused_until = (!fits).then(|| Instant::now() + PAUSE);
        fits
    }

    pub fn count(&mut self, lane: &Receiving) {
        self.charge.set(self.capped(lane.memory()));
    }

    /// A message that is too large for this router has to get in too, to be dead-lettered.
    fn capped(&self, bytes: u64) -> u64 {
        bytes.min(self.charge.memory().limit().0 / 2)
    }
}
