//! One consumer on the other broker, and the credit that it is given. No I/O.

use tokio::time::Instant;

use super::demand::{Inquiry, Seat};
use super::turn::Turn;
use crate::driver::Request;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Closed {
        until: Instant,
    },
    Opening,
    Open,
    Draining,
    /// `is_dry`: the broker had less than was asked for.
    Drained {
        is_dry: bool,
    },
}

/// How many more messages are asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Appetite {
    pub at_least: u64,
    pub at_most: u64,
}

impl Appetite {
    pub const ENDLESS: Self = Self { at_least: u64::MAX, at_most: u64::MAX };

    /// A queue's consumers share what comes, and a topic's each get all of it.
    pub fn of(seats: &[&mut Seat], is_shared: bool) -> Self {
        let total = |only_starved: bool| {
            let credits = seats.iter().filter(|seat| seat.is_starved || !only_starved);
            let credits = credits.map(|seat| u64::from(seat.credit));
            if is_shared { credits.sum() } else { credits.max().unwrap_or(0) }
        };
        Self { at_least: total(true), at_most: total(false) }
    }
}

/// What has become of its deliveries.
#[derive(Clone, Copy, Debug, Default)]
pub struct Backlog {
    /// Not yet in their queue, where consumers would see them.
    pub unstored: u64,
    pub is_settled: bool,
    /// How many may be asked for and unstored at a time.
    pub window: u64,
}

pub struct Feed {
    pub consumer: u64,
    pub phase: Phase,
    pub credit: u32,
    pub failures: u32,
    pub cause: Option<String>,
}

impl Feed {
    pub fn new(now: Instant) -> Self {
        Self { consumer: 0, phase: Phase::Closed { until: now }, credit: 0, failures: 0, cause: None }
    }

    pub fn on_drained(&mut self) {
        self.phase = Phase::Drained { is_dry: std::mem::take(&mut self.credit) > 0 };
    }

    pub fn serve(
        &mut self,
        turn: &mut Turn<'_, '_>,
        seats: &mut [&mut Seat],
        wanted: Appetite,
        backlog: Backlog,
    ) {
        if self.cause.is_some() {
            seats.iter_mut().for_each(|seat| seat.answer());
        }
        match self.phase {
            Phase::Open if u64::from(self.credit) > wanted.at_most => self.drain(turn, false),
            Phase::Open => self.fetch(turn, seats, wanted, backlog),
            Phase::Drained { is_dry } if backlog.unstored == 0 => {
                for seat in seats.iter_mut().filter(|seat| seat.inquiry == Inquiry::UnderWay) {
                    if is_dry { seat.answer() } else { seat.inquiry = Inquiry::Wanted }
                }
                self.phase = Phase::Open;
                // The answers have changed the appetite.
                turn.cx.waker().wake_by_ref();
            }
            _ => {}
        }
    }

    fn fetch(
        &mut self,
        turn: &mut Turn<'_, '_>,
        seats: &mut [&mut Seat],
        wanted: Appetite,
        backlog: Backlog,
    ) {
        let covered = u64::from(self.credit) + backlog.unstored;
        let count = wanted.at_least.min(backlog.window).saturating_sub(covered) as u32;
        if count > 0 {
            self.credit += count;
            turn.requests.push(Request::Fetch { consumer: self.consumer, count });
        }
        let inquires = |seat: &Seat| seat.is_starved && seat.inquiry == Inquiry::Wanted;
        if self.credit > 0 && seats.iter().any(|seat| inquires(seat)) {
            seats.iter_mut().filter(|seat| inquires(seat)).for_each(|seat| seat.inquiry = Inquiry::UnderWay);
            self.drain(turn, true);
        }
    }

    fn drain(&mut self, turn: &mut Turn<'_, '_>, is_inquiry: bool) {
        self.phase = Phase::Draining;
        turn.requests.push(Request::Drain { consumer: self.consumer, is_inquiry });
    }

    /// For a feed that nobody wants any more. Says whether it is closed.
    pub fn wind_down(&mut self, turn: &mut Turn<'_, '_>, backlog: Backlog) -> bool {
        match self.phase {
            Phase::Closed { .. } => return true,
            Phase::Open if self.credit > 0 => self.drain(turn, false),
            Phase::Open | Phase::Drained { .. } if backlog.is_settled => {
                turn.requests.push(Request::CloseConsumer { consumer: self.consumer });
                return true;
            }
            _ => {}
        }
        false
    }
}
