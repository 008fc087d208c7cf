//! The schedule of a run at a fixed rate. It does not wait for the broker, so a stall counts against every
//! message that falls due meanwhile.

use std::io;
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create, timerfd_settime,
};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::sync::watch;

use crate::commands::Outcome;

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

    /// Says how many messages are due. Any delay in that counts against the broker, so it has a timer of the kernel's:
    /// tokio's are a millisecond coarse, and a sleeping thread wakes some 50 µs later.
    pub fn ticks(self) -> io::Result<watch::Receiver<u64>> {
        let timer =
            timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK)?;
        // It reads like a pipe, and `AsyncFd` needs unsafe code.
        let timer = pipe::Receiver::from_owned_fd_unchecked(timer)?;
        let (ticker, ticks) = watch::channel(0);
        // Should it fail, the producers hear of it when the channel closes.
        tokio::spawn(self.tick(timer, ticker));
        Ok(ticks)
    }

    async fn tick(self, mut timer: pipe::Receiver, ticker: watch::Sender<u64>) -> Outcome {
        loop {
            let passed =
                self.start.elapsed().as_nanos() * u128::from(self.per_second.get()) / NANOS_PER_SECOND;
            let due = passed as u64 + 1;
            ticker.send(due)?;
            // At a high rate the next is due at once, and the producers would not get their turn.
            tokio::task::yield_now().await;
            // Zero would switch it off.
            let pause = self.due(due).saturating_sub(self.start.elapsed()).max(Duration::from_nanos(1));
            let once = Itimerspec { it_interval: Timespec::default(), it_value: pause.try_into()? };
            timerfd_settime(&timer, TimerfdTimerFlags::empty(), &once)?;
            timer.read_u64().await?;
        }
    }
}
