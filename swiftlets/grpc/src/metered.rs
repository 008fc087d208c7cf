//! Counts unfinished requests against the router's memory. tonic gathers each in a buffer of its own, so
//! this follows their length prefixes as the bytes pass.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use apus_kernel::{BoxError, Charge, Memory};
use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming};

use crate::status;

/// A flag and a length.
const PREFIX_BYTES: u8 = 5;
/// A request up to this size is not counted, so acknowledgements always get through.
const FREE_BYTES: u64 = 64 << 10;

pub struct Metered {
    body: Incoming,
    request: Request,
    charge: Charge,
}

/// The one that is arriving.
#[derive(Default)]
struct Request {
    prefix_bytes: u8,
    length: u32,
    received: u32,
}

impl Request {
    fn advance(&mut self, mut bytes: &[u8]) {
        while let [first, rest @ ..] = bytes {
            if self.prefix_bytes < PREFIX_BYTES {
                // The flag is shifted out.
                (self.length, bytes) = (self.length << 8 | u32::from(*first), rest);
                self.prefix_bytes += 1;
            } else {
                let taken = bytes.len().min((self.length - self.received) as usize);
                (self.received, bytes) = (self.received + taken as u32, &bytes[taken..]);
            }
            if self.prefix_bytes == PREFIX_BYTES && self.received == self.length {
                *self = Self::default();
            }
        }
    }
}

impl Metered {
    pub fn new(body: Incoming, memory: &Memory) -> Self {
        Self { body, request: Request::default(), charge: memory.hold() }
    }
}

impl Body for Metered {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let Some(frame) = ready!(Pin::new(&mut self.body).poll_frame(cx)?) else { return Poll::Ready(None) };
        self.request.advance(frame.data_ref().map_or(&[][..], |data| &data[..]));
        let unfinished = u64::from(self.request.received).saturating_sub(FREE_BYTES);
        let charged = self.charge.try_set(unfinished);
        Poll::Ready(Some(charged.map(|()| frame).map_err(|refusal| status::refused(refusal).into())))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_unfinished_request_counts_however_the_bytes_are_cut() {
        let stream = [&[0, 0, 0, 0, 2, 7, 7][..], &[0; 5], &[1, 0, 0, 1, 0], &[7; 200]].concat();
        for size in 1..stream.len() {
            let mut request = Request::default();
            stream.chunks(size).for_each(|bytes| request.advance(bytes));
            assert_eq!((request.length, request.received), (256, 200));
        }
    }
}
