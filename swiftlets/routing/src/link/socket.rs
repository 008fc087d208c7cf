//! A link's TCP connection, watched below gRPC: any inbound byte counts as life, so a slow link that
//! is in the middle of a large frame is not taken for dead, and silence ends it in every state.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use apus_kernel::Stream;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, Sleep};
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};

use super::proof::Evidence;

/// What a link shares with its socket.
#[derive(Clone)]
pub(super) struct Pulse {
    last_heard: Arc<Mutex<Instant>>,
    /// Cancelling it breaks the connection at once.
    pub closed: CancellationToken,
}

impl Pulse {
    pub fn new(stopping: &CancellationToken) -> Self {
        Self { last_heard: Arc::new(Mutex::new(Instant::now())), closed: stopping.child_token() }
    }

    pub fn hear(&self) {
        *self.last_heard.lock() = Instant::now();
    }

    pub fn last_heard(&self) -> Instant {
        *self.last_heard.lock()
    }
}

pub(super) struct WatchedSocket {
    stream: Stream,
    pulse: Pulse,
    idle_timeout: Duration,
    deadline: Pin<Box<Sleep>>,
    closed: Pin<Box<WaitForCancellationFutureOwned>>,
    /// Its place under the listener's connection limit.
    _place: Option<OwnedSemaphorePermit>,
}

impl WatchedSocket {
    pub fn new(
        stream: Stream,
        pulse: Pulse,
        idle_timeout: Duration,
        place: Option<OwnedSemaphorePermit>,
    ) -> Self {
        let deadline = Box::pin(tokio::time::sleep(idle_timeout));
        let closed = Box::pin(pulse.closed.clone().cancelled_owned());
        Self { stream, pulse, idle_timeout, deadline, closed, _place: place }
    }

    /// Turns waiting into an error once the link is closed or silent for too long.
    fn watch<T>(&mut self, cx: &mut Context<'_>, io: Poll<io::Result<T>>) -> Poll<io::Result<T>> {
        if io.is_ready() {
            return io;
        }
        if self.closed.as_mut().poll(cx).is_ready() {
            return Poll::Ready(Err(io::Error::new(
                io::ErrorKind::ConnectionAborted,
                "closed by this router",
            )));
        }
        while self.deadline.as_mut().poll(cx).is_ready() {
            let deadline = self.pulse.last_heard() + self.idle_timeout;
            if deadline <= Instant::now() {
                let silence = apus_kernel::Span(self.idle_timeout);
                return Poll::Ready(Err(io::Error::new(
                    io::ErrorKind::TimedOut,
                    format!("nothing heard for {silence}"),
                )));
            }
            self.deadline.as_mut().reset(deadline);
        }
        Poll::Pending
    }
}

impl AsyncRead for WatchedSocket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        let read = Pin::new(&mut self.stream).poll_read(cx, buffer);
        if buffer.filled().len() > before {
            self.pulse.hear();
        }
        self.watch(cx, read)
    }
}

impl AsyncWrite for WatchedSocket {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(cx, bytes);
        self.watch(cx, written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(cx, slices);
        self.watch(cx, written)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

impl tonic::transport::server::Connected for WatchedSocket {
    type ConnectInfo = (Pulse, Evidence, Option<std::net::SocketAddr>);

    fn connect_info(&self) -> Self::ConnectInfo {
        (self.pulse.clone(), Evidence::of(&self.stream), self.stream.socket().peer_addr().ok())
    }
}
