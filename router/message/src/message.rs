//! The one form in which a message is queued, stored and routed.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bytes::Bytes;

/// Milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(pub u64);

impl Timestamp {
    /// Reads the clock. Drivers call this; state machines are handed the result.
    pub fn now() -> Self {
        Self(0).after(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default())
    }

    pub fn after(self, span: Duration) -> Self {
        Self(self.0.saturating_add(span.as_millis().try_into().unwrap_or(u64::MAX)))
    }
}

/// What routers need to know of a message without decoding it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Envelope {
    pub persistent: bool,
    pub priority: u8,
    pub expires_at: Option<Timestamp>,
    /// Earlier deliveries that failed or may have. Above zero, the message counts as redelivered.
    /// On its way in, above zero means that a client has received it and is sending it on.
    pub delivery_count: u32,
    /// The topic it was published to. The send path sets it, as all topics share one lane.
    pub topic: Option<Arc<str>>,
    /// A bridge has made it as a copy, so no router's bridges copy it again.
    pub bridged: bool,
}

impl Envelope {
    pub const DEFAULT_PRIORITY: u8 = 4;

    pub fn persistent() -> Self {
        Self { persistent: true, ..Self::non_persistent() }
    }

    pub fn non_persistent() -> Self {
        Self {
            persistent: false,
            priority: Self::DEFAULT_PRIORITY,
            expires_at: None,
            delivery_count: 0,
            topic: None,
            bridged: false,
        }
    }

    pub fn is_expired(&self, now: Timestamp) -> bool {
        self.expires_at.is_some_and(|expiry| expiry <= now)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub envelope: Envelope,
    /// The AMQP 1.0 message annotations, bare message and footer, as the producer encoded them.
    /// They own their allocation, or share one that a quota covers: a slice pins all of it while queued.
    pub sections: Bytes,
}

impl Message {
    /// The size that counts against `max-bytes` and `max-message-size`.
    pub fn size(&self) -> u64 {
        self.sections.len() as u64
    }

    /// Draws its start into this core's cache. Done for a batch before any is copied, the fetches overlap, where
    /// those of many small copies wait for each other.
    #[inline]
    pub fn prefetch(&self) {
        const LINE_BYTES: usize = 64;
        const MOST_LINES: usize = 64;
        let lines = self.sections.iter().step_by(LINE_BYTES).take(MOST_LINES);
        std::hint::black_box(lines.fold(0, |sum, byte| sum ^ byte));
    }
}
