//! What a queue does by the clock: it frees messages whose delay or back-off is over, and clears out
//! expired ones even if nobody consumes.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use apus_kernel::services::Position;
use apus_message::Timestamp;

use super::pool::{PRIORITIES, Storage};
use super::view::View;
use super::{Effects, QueueState};

/// Sweeps for expired messages are at least this far apart.
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// So many messages in a window's worth of memory; the delayed ones have no bodies there.
const BYTES_PER_TIMER: u64 = 64;

#[derive(Default)]
pub(super) struct Timers {
    delayed: BTreeSet<(Timestamp, Position)>,
    /// When the first delayed message that did not fit is due. The cursors go back to find it then.
    rescan_at: Option<Timestamp>,
    pub paused_groups: HashMap<u16, Timestamp>,
    next_sweep: Option<Timestamp>,
    last_sweep: Timestamp,
    /// For each priority, where the running sweep goes on on disk.
    pub sweep_from: [Option<Position>; PRIORITIES],
}

impl Timers {
    pub fn note_expiry(&mut self, expiry: Option<Timestamp>) {
        if let Some(expiry) = expiry {
            let due = expiry.max(self.last_sweep.after(SWEEP_INTERVAL));
            self.next_sweep = Some(self.next_sweep.map_or(due, |next| next.min(due)));
        }
    }
}

impl QueueState {
    /// When `dispatch` should be called even if nothing else happens.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        let Timers { delayed, rescan_at, next_sweep, .. } = &self.timers;
        [delayed.first().map(|(due, _)| *due), *rescan_at, *next_sweep]
            .into_iter()
            .flatten()
            .min()
            .filter(|_| self.messages > 0)
    }

    pub fn note_expiry(&mut self, expiry: Option<Timestamp>) {
        self.timers.note_expiry(expiry.filter(|_| !self.policy.in_transit));
    }

    pub(super) fn delay(&mut self, number: Position, until: Timestamp) {
        self.pool.unload(number);
        self.timers.delayed.insert((until, number));
        if self.timers.delayed.len() as u64 > self.window / BYTES_PER_TIMER
            && let Some(&(due, last)) = self.timers.delayed.last()
            && self.pool.slot(last).storage != Storage::Memory
        {
            self.timers.delayed.pop_last();
            self.timers.rescan_at = Some(self.timers.rescan_at.map_or(due, |at| at.min(due)));
            self.pool.evict(last);
        }
    }

    pub(super) fn run_timers(&mut self, effects: &mut Effects) {
        let now = effects.now;
        self.timers.paused_groups.retain(|_, until| *until > now);
        if self.timers.rescan_at.take_if(|at| *at <= now).is_some() {
            self.views.values_mut().for_each(View::rewind);
        }
        while let Some(&(_, number)) = self.timers.delayed.first().filter(|(due, _)| *due <= now) {
            self.timers.delayed.pop_first();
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
                false => self.timers.note_expiry(slot.terms.expires_at),
            }
        }
        expired.into_iter().for_each(|number| self.expire(number, effects));
        for (from, level) in self.timers.sweep_from.iter_mut().zip(&self.pool.levels) {
            *from = from.or(level.paged.as_ref().map(|paged| *paged.start()));
        }
    }
}
