//! What has been read from a socket and not acted on yet.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use apus_kernel::Slabs;
use bytes::Bytes;
use tokio::io::AsyncRead;
use tokio_util::io::poll_read_buf;

/// The buffer doubles whenever a read fills it. Its largest size must hold a frame.
const MIN_BYTES: usize = 4 << 10;
pub const MAX_BYTES: usize = 256 << 10;

pub struct Input {
    buffer: Vec<u8>,
    slabs: Slabs,
    /// What has been read since the last offer.
    fresh_bytes: usize,
}

impl Input {
    pub fn new(slabs: Slabs) -> Self {
        Self { buffer: Vec::with_capacity(MIN_BYTES), slabs, fresh_bytes: 0 }
    }

    pub fn has_room(&self) -> bool {
        self.buffer.len() < MAX_BYTES
    }

    /// Reads once. Zero is the end of the stream, as long as it `has_room`.
    pub fn poll_fill(
        &mut self,
        cx: &mut Context<'_>,
        stream: Pin<&mut impl AsyncRead>,
    ) -> Poll<io::Result<usize>> {
        let read = ready!(poll_read_buf(stream, cx, &mut self.buffer))?;
        let filled = self.buffer.len();
        if filled == self.buffer.capacity() {
            self.buffer.reserve_exact(MAX_BYTES.saturating_sub(filled).min(filled));
        }
        self.fresh_bytes += read;
        Poll::Ready(Ok(read))
    }

    /// Lets `read` take bytes off the front, and says whether it did. If it also gets them as a slab, it may keep
    /// slices of that.
    pub fn offer(&mut self, read: impl FnOnce(&mut &[u8], Option<&Bytes>)) -> bool {
        let (filled, capacity) = (self.buffer.len(), self.buffer.capacity());
        if let Some(permit) = self.slabs.permit(std::mem::take(&mut self.fresh_bytes), capacity) {
            let slab = permit.share(std::mem::replace(&mut self.buffer, Vec::with_capacity(capacity)));
            let mut rest = &slab[..];
            read(&mut rest, Some(&slab));
            self.buffer.extend_from_slice(rest);
        } else {
            let mut rest = &self.buffer[..];
            read(&mut rest, None);
            self.buffer.drain(..filled - rest.len());
        }
        self.buffer.len() < filled
    }
}

#[cfg(test)]
mod tests {
    use std::task::Waker;

    use apus_kernel::Size;

    use super::*;

    /// Takes whole records, as a connection takes frames. Returns them, and how many came in a slab.
    fn records(mut stream: &[u8], record_bytes: usize, memory: Size) -> (Vec<Bytes>, usize) {
        let (mut input, mut records, mut shared) = (Input::new(Slabs::new(memory)), Vec::new(), 0);
        let cx = &mut Context::from_waker(Waker::noop());
        while matches!(input.poll_fill(cx, Pin::new(&mut stream)), Poll::Ready(Ok(1..))) {
            input.offer(|rest, slab| {
                while let Some(record) = rest.split_off(..record_bytes) {
                    shared += usize::from(slab.is_some());
                    records.push(slab.map_or_else(|| record.to_vec().into(), |slab| slab.slice_ref(record)));
                }
            });
            assert!(input.has_room());
        }
        (records, shared)
    }

    #[test]
    fn records_are_whole_across_reads_while_the_quota_lasts_and_after() {
        let stream: Vec<_> = (0..3_000_000).map(|place| (place % 251) as u8).collect();
        for record_bytes in [1000, 60_000] {
            let (records, shared) = records(&stream, record_bytes, Size::mebibytes(32));
            assert!(records.iter().eq(stream.chunks(record_bytes)));
            assert!(0 < shared && shared < records.len(), "{shared} of {} were shared", records.len());
        }
    }
}
