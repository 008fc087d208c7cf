//! Lanes: one first-in, first-out stream of messages per origin, target, queue and delivery mode.
//!
//! The origin keeps a message until the target acknowledges it. The target takes a batch only if it
//! has the one before, skips what it has already, and commits its mark together with the enqueue.

mod admission;
mod clearing;
mod delivery;
mod doubt;
mod epochs;
mod inbound;
mod marks;
pub mod offline;
mod outbound;
mod outbox;
mod parking;
mod pump;
mod receiving;
mod sending;
mod settings;
#[cfg(test)]
mod tests;
mod way;

use std::fmt;
use std::time::Duration;

use apus_kernel::{Context, Space};
use apus_message::{NameError, QueueName, RouterName};
use apus_proto::route as wire;

pub(crate) use inbound::InboundLanes;
pub(crate) use outbound::OutboundLanes;
pub(crate) use parking::Parking;
pub use settings::{OutboxLimits, OutboxSettings, ParkingSettings};

/// A lane's credit: the origin sends nothing more while this much is unacknowledged.
const WINDOW_BYTES: u64 = 4 << 20;

/// What a message takes of the window, so that tiny ones are bounded in number too.
fn cost(size: u64) -> u64 {
    size + 128
}

/// How long a sender waits in silence before it asks for a receipt. Resending instead would never end on a
/// link that is merely slow. It varies, since of two that ask at once only the later is answered.
fn probe_pause() -> Duration {
    Duration::from_millis(fastrand::u64(2000..2250))
}

/// A lane as one of its ends names it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct LaneKey {
    /// The router at the other end.
    pub router: RouterName,
    /// `None` for the lane that all topics share.
    pub queue: Option<QueueName>,
    pub persistent: bool,
}

impl LaneKey {
    pub fn from_wire(router: RouterName, lane: &Option<wire::Lane>) -> Result<Self, NameError> {
        let lane = lane.as_ref().ok_or(NameError::Empty)?;
        Self::of(router, &lane.queue, lane.persistent)
    }

    fn of(router: RouterName, queue: &str, persistent: bool) -> Result<Self, NameError> {
        Ok(Self { router, queue: (!queue.is_empty()).then(|| queue.parse()).transpose()?, persistent })
    }

    fn queue_or_blank(&self) -> &str {
        self.queue.as_ref().map_or("", QueueName::as_str)
    }

    fn trace(&self, context: &Context, event: fmt::Arguments<'_>) {
        context.tracer().event(Space::Routing, self.router.as_str(), format_args!("lane {self}: {event}"));
    }

    fn to_wire(&self) -> Option<wire::Lane> {
        Some(wire::Lane { queue: self.queue_or_blank().into(), persistent: self.persistent })
    }
}

/// `ROUTER/MODE/QUEUE`. Stored records hold this form, so it never changes.
impl fmt::Display for LaneKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mode = if self.persistent { "persistent" } else { "non-persistent" };
        write!(formatter, "{}/{mode}/{}", self.router, self.queue_or_blank())
    }
}

impl std::str::FromStr for LaneKey {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        let (router, rest) = text.split_once('/').ok_or(NameError::Empty)?;
        let (mode, queue) = rest.split_once('/').ok_or(NameError::Empty)?;
        Self::of(router.parse()?, queue, mode == "persistent")
    }
}
