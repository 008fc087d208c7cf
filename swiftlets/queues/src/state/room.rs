//! Limits. A queue makes its producers wait; a subscription may push its oldest messages out instead.

use std::num::NonZeroU64;
use std::task::Waker;

use apus_kernel::services::{Limits, Origin, Position, SlowSubscriber};
use apus_kernel::{DropReason, Size};

use super::pool::{PRIORITIES, Storage};
use super::view::Front;
use super::{Effects, QueueState};

/// With a window's worth of these waiting for the dead-letter queue, the queue itself dooms no more.
const BYTES_PER_DOOMED: u64 = 4096;

/// A change to what a queue holds, before it is made.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Growth {
    pub messages: i64,
    pub bytes: i64,
}

fn exceeds(limits: Limits, messages: u64, bytes: u64) -> bool {
    // One message always fits, or a large one would wait for ever.
    limits.max_messages.is_some_and(|limit| messages > limit.get())
        || limits.max_bytes.is_some_and(|limit| bytes > limit.0 && messages > 1)
}

impl QueueState {
    /// Whether its limits hold back a sender.
    pub fn holds_back(&self, origin: Origin) -> bool {
        self.policy
            .slow_subscriber
            .is_none_or(|policy| policy == SlowSubscriber::Block && origin != Origin::Routed)
    }

    /// How many more messages fit, if they are small enough.
    pub fn room(&self) -> u64 {
        let Limits { max_messages, max_bytes } = self.policy.limits;
        if max_bytes.is_some_and(|limit| self.bytes >= limit.0) {
            return 0;
        }
        max_messages.map_or(u64::MAX, |limit| limit.get().saturating_sub(self.messages))
    }

    /// The limit that `growth` would break, as the configuration spells it.
    pub fn broken_limit(&self, growth: Growth) -> Option<String> {
        let (messages, bytes) = (
            self.messages.saturating_add_signed(growth.messages),
            self.bytes.saturating_add_signed(growth.bytes),
        );
        let limits = Some(self.policy.limits).filter(|limits| exceeds(*limits, messages, bytes))?;
        let section = if self.policy.in_transit { " under `routing.outbox`" } else { "" };
        match limits.max_messages.filter(|limit| messages > limit.get()) {
            Some(limit) => Some(format!("`max-messages`{section} is {limit}")),
            None => Some(format!("`max-bytes`{section} is {}", limits.max_bytes?)),
        }
    }

    pub fn is_full(&self) -> bool {
        self.room() == 0 || !self.waiting_for_room.is_empty()
    }

    /// Also says whether this is how a subscription first turns out to be slow.
    pub fn wait_for_room(&mut self, waker: &Waker) -> bool {
        if !self.waiting_for_room.iter().any(|waiting| waiting.will_wake(waker)) {
            self.waiting_for_room.push(waker.clone());
        }
        self.policy.slow_subscriber.is_some() && !std::mem::replace(&mut self.overflowing, true)
    }

    #[inline]
    pub fn wake_senders(&mut self, effects: &mut Effects) {
        effects.wake_now(&mut self.waiting_for_room);
    }

    pub(super) fn is_over_half_full(&self) -> bool {
        exceeds(self.policy.limits, self.messages * 2, self.bytes * 2)
    }

    pub(super) fn is_clogged(&self) -> bool {
        self.doomed.len() as u64 * BYTES_PER_DOOMED >= self.window
    }

    /// A lower limit pushes nothing out by itself: it keeps the backlog from growing until that is within it.
    fn limits_for_trimming(&mut self) -> Limits {
        self.spared = (self.spared.0.min(self.messages), self.spared.1.min(self.bytes));
        let Limits { max_messages, max_bytes } = self.policy.limits;
        Limits {
            max_messages: max_messages
                .map(|limit| limit.max(NonZeroU64::new(self.spared.0).unwrap_or(limit))),
            max_bytes: max_bytes.map(|limit| Size(limit.0.max(self.spared.1))),
        }
    }

    pub(super) fn trim_overflow(&mut self, effects: &mut Effects) {
        let Some(policy) = self.policy.slow_subscriber else { return };
        let limits = self.limits_for_trimming();
        if !exceeds(limits, self.messages, self.bytes) {
            // It counts as slow until it is half empty, so that it is reported once and not per message.
            self.overflowing &= self.is_over_half_full();
            return;
        }
        self.unfold();
        if !std::mem::replace(&mut self.overflowing, true) {
            effects.fell_behind = true;
            for seat in self.seats.values_mut().filter(|_| policy == SlowSubscriber::Disconnect) {
                seat.evicted = true;
                seat.wake(Position(0), effects);
            }
        }
        if self.is_clogged() {
            return;
        }
        let view = self.view_of(None);
        let doomed: Vec<Position> = self.doomed.iter().map(|(number, _)| *number).collect();
        let mut doomed_bytes = self.size_of(&doomed);
        while !self.is_clogged()
            && exceeds(limits, self.messages - self.doomed.len() as u64, self.bytes - doomed_bytes)
        {
            let view = self.views.get_mut(&view).expect("it was just made");
            let mut oldest = None;
            for priority in 0..PRIORITIES {
                match view.front_of(priority, self.read_ahead, &self.pool) {
                    Front::Ready(number) => {
                        oldest = Some(oldest.map_or(number, |other: Position| other.min(number)))
                    }
                    Front::OnDisk => return,
                    Front::Empty => {}
                }
            }
            let Some(oldest) = oldest else { return };
            let slot = self.pool.slot(oldest);
            if slot.storage == Storage::Durable {
                doomed_bytes += slot.size;
                self.doom_unloaded(oldest, "its subscriber fell too far behind");
            } else {
                self.discard(oldest, DropReason::SlowSubscriber, effects);
            }
        }
    }
}
