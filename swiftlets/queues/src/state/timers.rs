//! What a queue does by the clock: it frees messages whose delay or back-off is over, and clears out
//! expired ones even if nobody consumes.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::time::Duration;

use apus_kernel::services::Position;
use apus_message::Timestamp;

use super::pool::{PRIORITIES, Storage};
use super::view::View;
use super::{Effects, QueueState};

/// Sweeps for expired messages are at least this far apart.
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// So many messages in a window's worth of memory; those that are set aside have no bodies there.
const BYTES_SET_ASIDE: u64 = 64;
/// Steps read the clock before they get the lock, so time may seem to go back by a little.
const CLOCK_JITTER: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Timers {
    delayed: BTreeSet<(Timestamp, Position)>,
    /// Unlike the delayed, these cannot be left to the disk, which does not know when they are due.
    pub backing_off: BTreeSet<(Timestamp, Position)>,
    /// When the first delayed message that did not fit is due. The cursors go back to find it then.
    rescan_at: Option<Timestamp>,
    pub paused_groups: HashMap<u16, Timestamp>,
    next_sweep: Option<Timestamp>,
    last_sweep: Timestamp,
    /// The latest time that has been seen since the clock was last set back.
    latest: Timestamp,
    /// For each priority, where the running sweep goes on on disk.
    pub sweep_from: [Option<Position>; PRIORITIES],
}

impl Timers {
    pub fn scheduled(&self) -> u64 {
        self.delayed.len() as u64
    }

    /// Whether more messages are delayed than it keeps track of.
    pub fn has_shed(&self) -> bool {
        self.rescan_at.is_some()
    }

    pub fn next_due(&self) -> Option<Timestamp> {
        self.delayed.first().into_iter().chain(self.backing_off.first()).map(|(due, _)| *due).min()
    }

    pub fn waiting(&self) -> usize {
        self.delayed.len() + self.backing_off.len()
    }

    /// When each of these is due, if it waits.
    pub fn waiting_among(&self, numbers: RangeInclusive<Position>) -> HashMap<Position, Timestamp> {
        let among =
            self.delayed.iter().chain(&self.backing_off).filter(|(_, number)| numbers.contains(number));
        among.map(|&(due, number)| (number, due)).collect()
    }

    /// Says whether it was a back-off.
    pub fn cancel(&mut self, due: Timestamp, number: Position) -> bool {
        self.delayed.remove(&(due, number));
        self.backing_off.remove(&(due, number))
    }

    pub fn note_expiry(&mut self, expiry: Option<Timestamp>) {
        if let Some(expiry) = expiry {
            let due = expiry.max(self.last_sweep.after(SWEEP_INTERVAL));
            self.next_sweep = Some(self.next_sweep.map_or(due, |next| next.min(due)));
        }
    }
}

fn pop_due(timers: &mut BTreeSet<(Timestamp, Position)>, now: Timestamp) -> Option<(Timestamp, Position)> {
    timers.first().filter(|(due, _)| *due <= now)?;
    timers.pop_first()
}

impl QueueState {
    /// When `dispatch` should be called even if nothing else happens.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        let Timers { delayed, backing_off, rescan_at, next_sweep, .. } = &self.timers;
        let timers = delayed.first().into_iter().chain(backing_off.first()).map(|(due, _)| *due);
        timers.chain(*rescan_at).chain(*next_sweep).min().filter(|_| self.messages > 0)
    }

    pub fn note_expiry(&mut self, expiry: Option<Timestamp>) {
        self.timers.note_expiry(expiry.filter(|_| !self.policy.in_transit));
    }

    pub(super) fn max_set_aside(&self) -> usize {
        (self.window / BYTES_SET_ASIDE) as usize
    }

    /// A message that expires before its time is up is freed then, to be cleared out.
    fn timer(&mut self, number: Position, until: Timestamp) -> (Timestamp, Position) {
        self.pool.unload(number);
        (self.pool.slot(number).terms.expires_at().map_or(until, |expiry| expiry.min(until)), number)
    }

    pub(super) fn delay(&mut self, number: Position, until: Timestamp) {
        let timer = self.timer(number, until);
        self.timers.delayed.insert(timer);
    }

    pub(super) fn back_off(&mut self, number: Position, until: Timestamp) {
        let timer = self.timer(number, until);
        self.timers.backing_off.insert(timer);
    }

    /// Frees the messages that wait for their delivery time, in memory or on disk.
    pub(super) fn end_delays(&mut self, now: Timestamp) {
        self.timers.rescan_at = self.timers.rescan_at.map(|_| now);
        std::mem::take(&mut self.timers.delayed).into_iter().for_each(|(_, number)| self.free(number));
    }

    /// With too many delayed messages, leaves the quarter that is due last to the disk.
    pub(super) fn shed_timers(&mut self) {
        let (limit, delayed) = (self.max_set_aside(), &mut self.timers.delayed);
        if delayed.len() <= limit {
            return;
        }
        let stored =
            delayed.iter().rev().filter(|(_, number)| self.pool.slot(*number).storage != Storage::Memory);
        for (due, number) in Vec::from_iter(stored.take(delayed.len() - limit / 4 * 3).copied()) {
            self.timers.delayed.remove(&(due, number));
            self.timers.rescan_at = Some(self.timers.rescan_at.map_or(due, |at| at.min(due)));
            self.timers.note_expiry(self.pool.slot(number).terms.expires_at());
            self.pool.evict(number);
        }
    }

    /// Pauses keep their length when the clock is set back. Times that producers have named stand.
    fn follow_clock(&mut self, now: Timestamp) {
        let (timers, pool) = (&mut self.timers, &self.pool);
        if timers.latest <= now.after(CLOCK_JITTER) {
            timers.latest = timers.latest.max(now);
            return;
        }
        let step = std::mem::replace(&mut timers.latest, now).0 - now.0;
        let earlier = |time: Timestamp| Timestamp(time.0.saturating_sub(step));
        for waiting in [&mut timers.delayed, &mut timers.backing_off] {
            let moved = waiting.iter().map(|&(due, number)| {
                let named = pool.get(number).map(|slot| slot.terms.deliver_at).unwrap_or_default();
                (earlier(due).max(named.min(due)), number)
            });
            *waiting = moved.collect();
        }
        timers.paused_groups.values_mut().for_each(|until| *until = earlier(*until));
        (timers.last_sweep, timers.next_sweep) = (Timestamp(0), timers.next_sweep.map(|_| now));
    }

    pub(super) fn run_timers(&mut self, effects: &mut Effects) {
        let now = effects.now;
        self.follow_clock(now);
        self.timers.paused_groups.retain(|_, until| *until > now);
        if self.timers.rescan_at.take_if(|at| *at <= now).is_some() {
            self.unfold();
            self.views.values_mut().for_each(View::rewind);
        }
        while let Some((_, number)) =
            pop_due(&mut self.timers.delayed, now).or_else(|| pop_due(&mut self.timers.backing_off, now))
        {
            self.free(number);
        }
        if self.timers.next_sweep.take_if(|at| *at <= now).is_none() {
            return;
        }
        self.timers.last_sweep = now;
        let mut expired = Vec::new();
        for (number, slot) in self.pool.range(..).filter(|(_, slot)| slot.free) {
            match slot.terms.is_expired(now) {
                true => expired.push(number),
                false => self.timers.note_expiry(slot.terms.expires_at()),
            }
        }
        expired.into_iter().for_each(|number| self.expire(number, effects));
        for (from, level) in self.timers.sweep_from.iter_mut().zip(&self.pool.levels) {
            *from = from.or(level.paged.as_ref().map(|paged| *paged.start()));
        }
    }
}
