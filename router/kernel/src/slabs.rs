//! Lets messages that arrive together stay in the buffer that brought them, which spares each a copy and an
//! allocation.
//!
//! The last of them keeps all of it, and whoever holds a message counts only its size. So these buffers have a
//! quota of their own. While stragglers pin it, messages are copied one by one.

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::Size;

const MOST_BYTES: Size = Size::mebibytes(32);
/// The quota is at most this part of `limits.memory`.
const PARTS_OF_LIMIT: u64 = 32;
/// Less is copied as quickly.
const LEAST_SLAB_BYTES: usize = 16 << 10;
/// A buffer with less than this part of it in use would waste the quota. One loopback packet, at
/// just under a quarter of the largest input buffer, is to be enough.
const LEAST_FILLED_PART: usize = 5;

#[derive(Clone)]
pub struct Slabs(Arc<Semaphore>);

/// Room in the quota for one buffer.
pub struct SlabPermit(OwnedSemaphorePermit);

/// Aligned so that its reference count shares no cache line with that of another, which another thread may be using.
#[repr(align(64))]
struct Slab {
    bytes: Vec<u8>,
    _permit: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Slab {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Slabs {
    pub fn new(memory_limit: Size) -> Self {
        Self(Arc::new(Semaphore::new(MOST_BYTES.0.min(memory_limit.0 / PARTS_OF_LIMIT) as usize)))
    }

    /// `None` if such a buffer is not worth sharing, or the quota is used up.
    pub fn permit(&self, filled: usize, capacity: usize) -> Option<SlabPermit> {
        if filled < LEAST_SLAB_BYTES.max(capacity / LEAST_FILLED_PART) {
            return None;
        }
        self.0.clone().try_acquire_many_owned(capacity.try_into().ok()?).ok().map(SlabPermit)
    }

    /// Moves bodies out of a buffer that no quota covers.
    pub fn adopt(&self, bodies: Vec<&mut Bytes>) {
        let size = bodies.iter().map(|body| body.len()).sum();
        let Some(permit) = self.permit(size, size) else {
            return bodies.into_iter().for_each(|body| *body = Bytes::copy_from_slice(body));
        };
        let mut buffer = Vec::with_capacity(size);
        bodies.iter().for_each(|body| buffer.extend_from_slice(body));
        let mut slab = permit.share(buffer);
        bodies.into_iter().for_each(|body| *body = slab.split_to(body.len()));
    }
}

impl SlabPermit {
    /// The room is given back with the last slice.
    pub fn share(self, buffer: Vec<u8>) -> Bytes {
        Bytes::from_owner(Slab { bytes: buffer, _permit: self.0 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SLAB: usize = 64 << 10;
    const LOOPBACK_PACKET: usize = 65_483;

    #[test]
    fn stragglers_pin_no_more_than_the_quota_and_the_last_gives_it_back() {
        let slabs = Slabs::new(Size(PARTS_OF_LIMIT * 3 * SLAB as u64));
        let straggler = || Some(slabs.permit(SLAB, SLAB)?.share(vec![7; SLAB]).slice(..1));
        let mut stragglers: Vec<_> = std::iter::from_fn(straggler).take(9).collect();
        assert_eq!(stragglers.len(), 3);
        stragglers.pop();
        assert!(straggler().is_some());
    }

    #[test]
    fn a_small_or_mostly_empty_buffer_is_not_shared() {
        let slabs = Slabs::new(Size::mebibytes(2048));
        assert!(slabs.permit(1000, 1000).is_none());
        assert!(slabs.permit(SLAB, 8 * SLAB).is_none());
        assert!(slabs.permit(LOOPBACK_PACKET, 4 * SLAB).is_some());
    }

    #[test]
    fn adopted_bodies_are_the_same_and_free_their_old_buffer_with_or_without_room() {
        for limit in [Size(0), Size::mebibytes(2048)] {
            let buffer = Bytes::from_iter((0..SLAB).map(|place| (place % 251) as u8));
            let ranges = [0..9, 9..9, 20..SLAB];
            let mut bodies = ranges.clone().map(|range| buffer.slice(range));
            Slabs::new(limit).adopt(bodies.iter_mut().collect());
            assert!(buffer.is_unique());
            assert_eq!(bodies, ranges.map(|range| buffer.slice(range)));
        }
    }
}
