//! How far a neighbour's clock is from ours. No I/O.
//!
//! Each side reports how late the other's last reading looked when it arrived. That is the delay plus
//! the skew in one direction and the delay less the skew in the other, so a slow link is told from a
//! wrong clock.

use apus_message::Timestamp;
use apus_proto::route::Clock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Skew {
    /// Above zero if the neighbour is ahead.
    pub millis: i64,
    /// The truth is no further from that than this.
    error: u64,
}

impl Skew {
    pub fn surely_exceeds(self, millis: u64) -> bool {
        self.millis.unsigned_abs().saturating_sub(self.error) > millis
    }

    pub fn is_surely_within(self, millis: u64) -> bool {
        self.millis.unsigned_abs().saturating_add(self.error) <= millis
    }
}

#[derive(Default)]
pub(super) struct Clocks {
    lag_ms: Option<i64>,
    pub skew: Option<Skew>,
}

impl Clocks {
    pub fn reading(&self, now: Timestamp) -> Clock {
        Clock { now_ms: now.0, lag_ms: self.lag_ms }
    }

    /// Says whether it is the first, which is answered at once.
    pub fn hear(&mut self, theirs: &Clock, now: Timestamp) -> bool {
        let here = now.0.wrapping_sub(theirs.now_ms).cast_signed();
        self.skew = theirs.lag_ms.map(|there| {
            let delay = there.midpoint(here);
            Skew { millis: there.saturating_sub(delay), error: delay.unsigned_abs() }
        });
        self.lag_ms.replace(here).is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn measure(ahead: i64, way_there: u64, way_back: u64) -> Skew {
        let (mut ours, mut theirs, start) = (Clocks::default(), Clocks::default(), 1_000_000_000);
        let their_time = Timestamp((start + way_there).strict_add_signed(ahead));
        assert!(theirs.hear(&ours.reading(Timestamp(start)), their_time));
        ours.hear(&theirs.reading(their_time), Timestamp(start + way_there + way_back));
        ours.skew.unwrap()
    }

    #[test]
    fn a_wrong_clock_is_measured_and_a_slow_link_is_not_taken_for_one() {
        assert_eq!(measure(600_000, 40, 40), Skew { millis: 600_000, error: 40 });
        assert_eq!(measure(-7000, 0, 0), Skew { millis: -7000, error: 0 });
        assert!(measure(-7000, 100, 900).surely_exceeds(5000));
        assert!(!measure(0, 60_000, 10).surely_exceeds(5000));
        assert!(!measure(7000, 10, 60_000).is_surely_within(5000));
    }
}
