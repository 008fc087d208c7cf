//! One turn of a bridge's work: the time, and what the work asks for.

use std::task::Context;

use tokio::time::Instant;

use crate::driver::Request;

pub struct Turn<'a, 'b> {
    pub cx: &'a mut Context<'b>,
    pub now: Instant,
    /// The bridge is about to stop, and only finishes what it has begun.
    pub is_last: bool,
    pub requests: Vec<Request>,
    /// When to take the next turn at the latest.
    pub alarm: Option<Instant>,
}

impl Turn<'_, '_> {
    /// If it is not yet time, there will be a turn when it is.
    pub fn is_due(&mut self, at: Instant) -> bool {
        if at > self.now {
            self.alarm = Some(self.alarm.map_or(at, |alarm| alarm.min(at)));
        }
        at <= self.now
    }
}
