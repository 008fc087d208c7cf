//! The bytes that wait to be written.

use std::cell::Cell;
use std::sync::Arc;

use crate::codec::Encode;
use crate::protocol::{Disposition, Error, FrameType, Outcome, write_frame};

/// Every peer takes frames of this size.
pub const MIN_MAX_FRAME_BYTES: usize = 512;
/// What a frame with an error needs beside the description.
const ERROR_FRAME_BYTES: usize = 192;
const MAX_DESCRIPTION_BYTES: usize = 1024;
/// A connection gives up a larger buffer once it is written, so that an idle one holds little.
const KEPT_BYTES: usize = 16 << 10;
const MAX_SPARE_BYTES: usize = 1 << 20;
const MOST_SPARE_BURSTS: usize = 16;

thread_local! {
    /// The last buffer given up on this thread. The next burst finds it in this core's cache.
    static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

pub struct Output {
    buffer: Vec<u8>,
    /// How much of the buffer has been written.
    start: usize,
    /// How much the buffers that were last given up had held. It decays, so that one small burst costs no regrowth.
    last_burst: usize,
    /// All bytes written since the connection began.
    pub written: u64,
    /// The lower of the two sides' limits.
    pub max_frame_bytes: usize,
    /// The size of a frame that was left out for being too large.
    pub oversized: Option<usize>,
    /// Held back so that the deliveries after it can join its range.
    disposition: Option<(u16, Disposition)>,
}

impl Output {
    pub fn new() -> Self {
        Self {
            buffer: Vec::new(),
            start: 0,
            last_burst: 0,
            written: 0,
            max_frame_bytes: MIN_MAX_FRAME_BYTES,
            oversized: None,
            disposition: None,
        }
    }

    pub fn len(&self) -> usize {
        self.buffer.len() - self.start
    }

    /// The value of `written` once all that is here now has been written.
    pub fn end(&self) -> u64 {
        self.written + self.len() as u64
    }

    pub fn bytes(&mut self) -> &[u8] {
        self.release_disposition();
        &self.buffer[self.start..]
    }

    pub fn advance(&mut self, bytes: usize) {
        assert!(bytes <= self.len(), "more was written than there was");
        self.start += bytes;
        self.written += bytes as u64;
        if self.len() == 0 && self.buffer.capacity() > KEPT_BYTES {
            self.last_burst = std::mem::take(&mut self.start).max(self.last_burst - self.last_burst / 4);
            let mut spare = std::mem::take(&mut self.buffer);
            spare.clear();
            spare.shrink_to(MAX_SPARE_BYTES);
            SPARE.set(spare);
        }
        // Moving the rest only once it is the smaller part keeps the cost per byte constant.
        if self.start >= self.len() {
            self.buffer.drain(..self.start);
            self.start = 0;
        }
    }

    pub fn header(&mut self, header: [u8; 8]) {
        self.buffer.extend(header);
    }

    pub fn sasl(&mut self, body: impl Encode) {
        write_frame(&mut self.buffer, FrameType::Sasl, 0, |out| body.encode(out));
    }

    pub fn frame(&mut self, channel: u16, body: impl Encode) {
        self.frame_with(channel, |out| body.encode(out));
    }

    #[inline]
    pub fn frame_with(&mut self, channel: u16, body: impl FnOnce(&mut Vec<u8>)) {
        self.release_disposition();
        if self.buffer.capacity() == 0 && self.last_burst > KEPT_BYTES {
            self.borrow_spare();
        }
        let size = write_frame(&mut self.buffer, FrameType::Amqp, channel, body);
        if size > self.max_frame_bytes {
            self.buffer.truncate(self.buffer.len() - size);
            self.oversized = Some(size);
        }
    }

    /// A peer that stops reading keeps it, so it has to be in proportion to what that peer has been sent.
    #[cold]
    fn borrow_spare(&mut self) {
        match SPARE.take() {
            spare if spare.capacity() <= MOST_SPARE_BURSTS * self.last_burst => self.buffer = spare,
            spare => SPARE.set(spare),
        }
        self.buffer.reserve(self.last_burst);
    }

    pub fn disposition(&mut self, channel: u16, mut next: Disposition) {
        if let Some(Outcome::Rejected(Some(error))) = &mut next.state.outcome {
            *error = Arc::new(self.fit(Error::clone(error)));
        }
        match &mut self.disposition {
            Some((held_channel, held))
                if (*held_channel, held.role, held.settled) == (channel, next.role, next.settled)
                    && held.last.checked_add(1) == Some(next.first)
                    && held.state == next.state =>
            {
                held.last = next.last;
            }
            _ => {
                self.release_disposition();
                self.disposition = Some((channel, next));
            }
        }
    }

    /// Shortens an error's description so that it fits a frame.
    pub fn fit(&self, error: Error) -> Error {
        error.cut_to(MAX_DESCRIPTION_BYTES.min(self.max_frame_bytes - ERROR_FRAME_BYTES))
    }

    fn release_disposition(&mut self) {
        if let Some((channel, disposition)) = self.disposition.take() {
            self.frame(channel, disposition);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_leaves_no_large_buffer_behind_once_it_is_written() {
        let mut output = Output::new();
        (0..1000).for_each(|_| output.frame_with(0, |out| out.extend([7; 400])));
        let burst = output.bytes().to_vec();
        output.advance(burst.len() - 1);
        assert_eq!(output.bytes(), [7]);
        output.advance(1);
        assert_eq!(output.buffer.capacity(), 0);

        for _ in 0..2 {
            (0..20).for_each(|_| output.frame_with(0, |out| out.extend([7; 400])));
            assert_eq!(output.bytes(), &burst[..20 * 408]);
            output.advance(20 * 408);
        }
        assert!((1..=KEPT_BYTES).contains(&output.buffer.capacity()), "steady writes keep their buffer");
    }

    #[test]
    fn a_spare_buffer_passes_on_empty_and_only_to_a_connection_with_bursts_to_match() {
        let burst = |output: &mut Output, frames| {
            (0..frames).for_each(|_| output.frame_with(0, |out| out.extend([7; 400])));
            output.advance(output.len());
        };
        let [mut small, mut large, mut huge] = std::array::from_fn(|_| Output::new());
        burst(&mut small, 50);
        burst(&mut large, 500);
        burst(&mut huge, 5000);
        for output in [&mut small, &mut large] {
            output.frame_with(0, |out| out.push(1));
            assert_eq!(output.bytes(), [0, 0, 0, 9, 2, 0, 0, 0, 1]);
        }
        assert!(small.buffer.capacity() < 2 * KEPT_BYTES);
        assert_eq!(large.buffer.capacity(), MAX_SPARE_BYTES);
    }
}
