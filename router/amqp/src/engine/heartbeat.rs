//! Time limits: the handshake, the peer's silence, and our own.

use std::time::{Duration, Instant};

use super::{Connection, Phase};
use crate::protocol::{Error, condition};

/// However short an idle time-out the peer asks for, it cannot make us spin.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);

pub struct Heartbeat {
    started: Instant,
    last_heard: Instant,
    last_sent: Instant,
    /// The end of the output at `last_sent`.
    sent: u64,
    interval: Option<Duration>,
}

impl Heartbeat {
    pub fn new(now: Instant) -> Self {
        Self { started: now, last_heard: now, last_sent: now, sent: 0, interval: None }
    }

    pub fn serve(&mut self, peer_timeout_millis: Option<u32>) {
        let timeout = peer_timeout_millis.filter(|&millis| millis > 0);
        self.interval =
            timeout.map(|millis| Duration::from_millis((millis / 2).into()).max(SHORTEST_INTERVAL));
    }
}

impl Connection {
    /// Notes a sign of life: any byte, even if it completes no frame.
    pub fn heard(&mut self, now: Instant) {
        self.heartbeat.last_heard = now;
    }

    /// Sends a heartbeat or gives the peer up if it is time to, and says when to call again.
    pub fn tick(&mut self, now: Instant) -> Option<Instant> {
        let (since, limit, failing) = match self.phase {
            _ if self.close_sent => return None,
            // A JMS client is silent here until it is first used, as its client id may still be set.
            Phase::OpenFrame if !self.open_sent => return None,
            Phase::Open | Phase::Closing => {
                (self.heartbeat.last_heard, self.limits.idle_timeout, "been silent")
            }
            _ => (self.heartbeat.started, self.limits.handshake_timeout, "not opened the connection"),
        };
        let deadline = since + limit;
        if now >= deadline {
            let problem = format!("the peer has {failing} for {limit:?}");
            self.fail(Error::new(condition::RESOURCE_LIMIT_EXCEEDED, problem));
            return None;
        }
        let Some(interval) = self.heartbeat.interval.filter(|_| self.open_sent) else {
            return Some(deadline);
        };
        let has_sent = self.output.end() != self.heartbeat.sent;
        if has_sent || now >= self.heartbeat.last_sent + interval {
            // Heartbeats would only pile up behind output that the peer does not read.
            if !has_sent && self.output.len() == 0 {
                self.output.frame_with(0, |_| {});
            }
            (self.heartbeat.last_sent, self.heartbeat.sent) = (now, self.output.end());
        }
        Some(deadline.min(self.heartbeat.last_sent + interval))
    }
}
