//! The schedule of a run at a fixed rate. It does not wait for the broker, so a stall counts against every
//! message that falls due meanwhile.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use tokio::sync::watch;

const NANOS_PER_SECOND: u128 = 1_000_000_000;

#[derive(Clone, Copy)]
pub struct Pace {
    pub start: Instant,
    pub per_second: NonZeroU32,
}

impl Pace {
    /// From the start.
    pub fn due(self, message: u64) -> Duration {
        Duration::from_nanos(
            (u128::from(message) * NANOS_PER_SECOND / u128::from(self.per_second.get())) as u64,
        )
    }

    /// Says how many messages are due. It is a thread because tokio's timers are a millisecond coarse.
    pub fn ticks(self) -> watch::Receiver<u64> {
        let (ticker, ticks) = watch::channel(0);
        std::thread::spawn(move || {
            let mut due = 0;
            loop {
                std::thread::sleep(self.due(due).saturating_sub(self.start.elapsed()));
                let passed =
                    self.start.elapsed().as_nanos() * u128::from(self.per_second.get()) / NANOS_PER_SECOND;
                due = passed as u64 + 1;
                if ticker.send(due).is_err() {
                    return;
                }
            }
        });
        ticks
    }
}
