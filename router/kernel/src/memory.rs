//! The router's budget for messages in memory, kept by accounting.
//!
//! It has two parts that cannot take from each other. What queues have **cached** can be left to the
//! disk, so it is never refused: past their part, queues read and keep as little as they can. What is
//! **held** for a client or a peer can only be refused. Deliveries and acknowledgements ask for neither,
//! so consumers can always drain the router.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::facts::Trouble;
use crate::services::Refusal;
use crate::{Bus, Size, Slabs};

/// In eighths of the limit. Large holders stop early, so that they cannot shut small ones out.
const CACHED_EIGHTHS: u64 = 2;
const LARGE_HOLDERS_EIGHTHS: u64 = 5;
const ALL_HOLDERS_EIGHTHS: u64 = 6;
const SMALL_HOLDER_BYTES: u64 = 1 << 20;
const SUBJECT: &str = "memory";

#[derive(Clone)]
pub struct Memory(Arc<Accounts>);

struct Accounts {
    limit: Size,
    cached: AtomicU64,
    held: AtomicU64,
    slabs: Slabs,
    is_short: AtomicBool,
    /// Locked to change `is_short`, so that the bus ends up agreeing with it.
    bus: Mutex<Bus>,
}

/// Counts against the budget until it is dropped.
pub struct Charge {
    memory: Memory,
    is_cache: bool,
    bytes: u64,
}

impl Memory {
    pub(crate) fn new(limit: Size, bus: Bus) -> Self {
        let (cached, held, is_short) = Default::default();
        Self(Arc::new(Accounts {
            limit,
            cached,
            held,
            slabs: Slabs::new(limit),
            is_short,
            bus: Mutex::new(bus),
        }))
    }

    pub fn limit(&self) -> Size {
        self.0.limit
    }

    pub fn cached_bytes(&self) -> u64 {
        self.0.cached.load(Relaxed)
    }

    pub fn held_bytes(&self) -> u64 {
        self.0.held.load(Relaxed)
    }

    pub fn slabs(&self) -> &Slabs {
        &self.0.slabs
    }

    pub fn cache(&self) -> Charge {
        Charge { memory: self.clone(), is_cache: true, bytes: 0 }
    }

    pub fn hold(&self) -> Charge {
        Charge { memory: self.clone(), is_cache: false, bytes: 0 }
    }

    pub fn is_cache_full(&self) -> bool {
        self.cached_bytes() >= self.eighths(CACHED_EIGHTHS)
    }

    /// Whether large holders are at or near their limit.
    pub fn is_short(&self) -> bool {
        self.0.is_short.load(Relaxed)
    }

    pub fn refusal(&self) -> Refusal {
        Refusal::LimitReached(format!(
            "the router is short of memory (`limits.memory` is {}); try again later, or with smaller \
             messages and transactions",
            self.0.limit
        ))
    }

    fn eighths(&self, count: u64) -> u64 {
        self.0.limit.0 / 8 * count
    }

    /// The way out is lower than the way in, so that health does not flap.
    fn has_turned(&self) -> bool {
        let tenth = self.eighths(LARGE_HOLDERS_EIGHTHS) / 10;
        if self.is_short() { self.held_bytes() < 8 * tenth } else { self.held_bytes() > 9 * tenth }
    }

    fn report(&self) {
        let bus = self.0.bus.lock();
        while self.has_turned() {
            if self.0.is_short.fetch_not(Relaxed) {
                tracing::info!("memory is no longer short");
                bus.retract::<Trouble>(SUBJECT);
            } else {
                let cause = format!(
                    "memory is short: unfinished messages and open transactions have used up their part of \
                     `limits.memory` ({}), so large ones are refused",
                    self.0.limit
                );
                tracing::warn!("{cause}");
                bus.publish(Trouble { subject: SUBJECT.into(), cause });
            }
        }
    }
}

impl Charge {
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    /// The most that this holder may have now. Threads that ask at the same moment may each get it.
    pub fn allowance(&self) -> u64 {
        let others = self.memory.held_bytes().saturating_sub(self.bytes);
        let left_of = |eighths| self.memory.eighths(eighths).saturating_sub(others);
        left_of(LARGE_HOLDERS_EIGHTHS).max(left_of(ALL_HOLDERS_EIGHTHS).min(SMALL_HOLDER_BYTES))
    }

    /// Changes nothing if it is refused. Shrinking never is.
    pub fn try_set(&mut self, bytes: u64) -> Result<(), Refusal> {
        if bytes > self.bytes && bytes > self.allowance() {
            return Err(self.memory.refusal());
        }
        self.set(bytes);
        Ok(())
    }

    /// For memory that is in use already.
    pub fn set(&mut self, bytes: u64) {
        let change = bytes.wrapping_sub(std::mem::replace(&mut self.bytes, bytes));
        if change == 0 {
            return;
        }
        let accounts = &self.memory.0;
        (if self.is_cache { &accounts.cached } else { &accounts.held }).fetch_add(change, Relaxed);
        if !self.is_cache && self.memory.has_turned() {
            self.memory.report();
        }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.set(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_holder_shuts_out_neither_small_ones_nor_caches_and_is_reported_while_it_lasts() {
        let bus = Bus::default();
        let memory = Memory::new(Size::mebibytes(80), bus.clone());
        let (mut large, mut small, mut cache) = (memory.hold(), memory.hold(), memory.cache());
        assert!(large.try_set(51 << 20).is_err());
        large.try_set(50 << 20).unwrap();
        assert!(bus.get::<Trouble>(SUBJECT).unwrap().cause.contains("80MiB"));

        assert!(small.try_set(2 << 20).is_err());
        small.try_set(1 << 20).unwrap();
        assert!(!memory.is_cache_full());
        cache.set(20 << 20);
        assert!(memory.is_cache_full());

        drop((large, cache));
        assert_eq!((memory.held_bytes(), memory.cached_bytes(), bus.all::<Trouble>()), (1 << 20, 0, vec![]));
    }
}
