//! After a small commit the journal's thread stays awake for a moment, since a synchronous sender is about to come back.
//! Waking a thread on an idle core takes a good part of what a quick sync does.
//!
//! A vigil in vain wastes the processor. On a busy machine it also costs the thread its turn, for a whole time slice.
//! So vigils pause when those that succeed do not make up for that.

use std::thread;
use std::time::{Duration, Instant};

const LONGEST: Duration = Duration::from_micros(100);
/// A low estimate of a wake-up.
const SAVED: Duration = Duration::from_micros(10);
const TOLERATED_LOSS: Duration = Duration::from_millis(5);
/// A pause is this many times the loss before it, which bounds what the next tries can cost.
const PAUSE_FACTOR: u32 = 100;
/// A process that was suspended has lost any amount.
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct Vigil {
    loss: Duration,
    paused_until: Option<Instant>,
}

impl Vigil {
    /// Returns once `has_work`, or soon.
    pub fn keep(&mut self, has_work: impl Fn() -> bool) {
        let began = Instant::now();
        if self.is_due(began) {
            while !has_work() && began.elapsed() < LONGEST {
                // The thread that brings the work may be waiting for this core.
                thread::yield_now();
            }
            self.note(began, began.elapsed());
        }
    }

    fn is_due(&self, now: Instant) -> bool {
        self.paused_until.is_none_or(|until| until <= now)
    }

    fn note(&mut self, began: Instant, length: Duration) {
        self.loss = if length < LONGEST { self.loss.saturating_sub(SAVED) } else { self.loss + length };
        if self.loss > TOLERATED_LOSS {
            let pause = LONGEST_PAUSE.min(PAUSE_FACTOR * std::mem::take(&mut self.loss));
            self.paused_until = Some(began + length + pause);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SYNC: Duration = Duration::from_micros(100);
    const SHORT: Duration = Duration::from_micros(50);
    const TIME_SLICE: Duration = Duration::from_millis(3);

    /// The share of the rounds that keep a vigil, and that of the time which vigils take.
    fn shares(vigil: &mut Vigil, now: &mut Instant, length_of: impl Fn(u32) -> Duration) -> (f64, f64) {
        let (start, rounds, mut kept, mut spent) = (*now, 200_000, 0, Duration::ZERO);
        for _ in 0..rounds {
            *now += SYNC;
            if vigil.is_due(*now) {
                let length = length_of(kept);
                vigil.note(*now, length);
                (kept, spent, *now) = (kept + 1, spent + length, *now + length);
            }
        }
        (f64::from(kept) / f64::from(rounds), spent.div_duration_f64(*now - start))
    }

    #[test]
    fn vigils_that_mostly_pay_go_on() {
        let length_of = |number| match number {
            _ if number % 1000 == 0 => TIME_SLICE,
            _ if number % 25 == 0 => LONGEST,
            _ => SHORT,
        };
        assert_eq!(shares(&mut Vigil::default(), &mut Instant::now(), length_of).0, 1.0);
    }

    #[test]
    fn a_distant_sender_or_a_busy_machine_costs_a_hundredth_of_the_time() {
        for length in [LONGEST, TIME_SLICE] {
            let (_, spent) = shares(&mut Vigil::default(), &mut Instant::now(), |_| length);
            assert!((0.005..0.011).contains(&spent), "{spent} with {length:?}");
        }
    }

    #[test]
    fn they_resume_even_after_the_process_was_suspended() {
        let (mut vigil, mut now, night) = (Vigil::default(), Instant::now(), Duration::from_secs(8 * 3600));
        vigil.note(now, night);
        now += night;
        assert!(!vigil.is_due(now));
        now += LONGEST_PAUSE;
        assert_eq!(shares(&mut vigil, &mut now, |_| SHORT).0, 1.0);
    }
}
