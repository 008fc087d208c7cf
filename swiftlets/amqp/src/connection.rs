//! The task of one connection: the socket, the clock, and the router's stop.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use apus_amqp::{Error, condition};
use apus_kernel::Stream;
use apus_kernel::services::Principal;
use rustix::net::sockopt::{set_socket_keepalive, set_tcp_keepidle};
use tokio::io::AsyncWrite;
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::{Sleep, sleep_until, timeout};

use crate::Shared;
use crate::client::Client;
use crate::farewell::Farewell;
use crate::input::{self, Input};
use crate::login::User;

/// A client that lets this much output pile up is not read until it reads. Deliveries stop far earlier.
const MAX_OUTPUT_BYTES: usize = 4 << 20;
/// How long a client has to take our close and hang up. Hanging up first could destroy the close.
const LINGER: Duration = Duration::from_secs(1);
/// How long a connection may delay the router's stop.
const STOP_GRACE: Duration = Duration::from_secs(3);
/// When TCP starts to probe a silent peer. Before the open frame there are no heartbeats to miss.
const KEEPALIVE: Duration = Duration::from_secs(60);
/// After this many batches, or this much input, the task lets others run. So a consumer gets longer turns
/// than a producer, and a busy router does not build up a backlog that it would have to read back from disk.
const ROUNDS_PER_POLL: usize = 8;
const INPUT_BYTES_PER_POLL: usize = 2 * input::MAX_BYTES;

pub async fn serve(stream: TcpStream, peer: SocketAddr, shared: Arc<Shared>) {
    if let Err(error) =
        set_socket_keepalive(&stream, true).and_then(|()| set_tcp_keepidle(&stream, KEEPALIVE))
    {
        return tracing::warn!("amqp: dropped the connection of {peer}, as TCP keepalive failed: {error}");
    }
    let (stopping, patience) = (shared.context.stopping().clone(), shared.limits.handshake_timeout);
    let admitted = shared.context.tls().admit("amqp", stream, shared.tls.then_some(&[]));
    let Some(Some(stream)) = stopping.run_until_cancelled(admitted).await else { return };
    let user = User::new(stream.certified_names());
    let dismissal = dismissal(user.principal.subscribe(), shared.access.is_enforced().then_some(patience));
    let now = Instant::now();
    let mut timer = pin!(sleep_until(now.into()));
    let mut connection = Connection {
        stream,
        input: Input::new(shared.context.memory().slabs().clone()),
        client: Client::new(shared, peer, user, now),
        read_in_poll: 0,
        reading: true,
        writing: true,
        hanging_up: false,
        linger_until: None,
    };
    connection.client.trace(None, format_args!("connected"));
    let farewell = tokio::select! {
        biased;
        () = stopping.cancelled() => Some(Error::new(condition::CONNECTION_FORCED, "the router is stopping")),
        reason = dismissal => {
            tracing::warn!("amqp: closed the connection of {peer}: {reason}");
            Some(Error::new(condition::UNAUTHORIZED_ACCESS, reason))
        }
        () = poll_fn(|cx| connection.poll(cx, timer.as_mut())) => None,
    };
    if farewell.is_some() {
        connection.hang_up(farewell);
        _ = timeout(STOP_GRACE, poll_fn(|cx| connection.poll(cx, timer.as_mut()))).await;
    }
    connection.client.trace(None, format_args!("disconnected"));
}

/// Ends, with the reason, if the client does not log in within `patience` or its login is revoked.
async fn dismissal(mut user: watch::Receiver<Option<Principal>>, patience: Option<Duration>) -> &'static str {
    let Some(patience) = patience else { return std::future::pending().await };
    let login = async { user.wait_for(Option::is_some).await.ok()?.clone() };
    let Ok(Some(principal)) = timeout(patience, login).await else { return "it did not log in in time" };
    principal.revoked().await;
    "its user has been removed, or has a new password"
}

struct Connection {
    /// Dropped before the socket, so that a client which sees it close finds its id and messages free.
    client: Client,
    stream: Stream,
    input: Input,
    read_in_poll: usize,
    reading: bool,
    writing: bool,
    hanging_up: bool,
    linger_until: Option<Instant>,
}

impl Connection {
    fn poll(&mut self, cx: &mut Context<'_>, mut timer: Pin<&mut Sleep>) -> Poll<()> {
        self.read_in_poll = 0;
        for _ in 0..ROUNDS_PER_POLL {
            let now = Instant::now();
            let mut progress = self.receive(cx, now);
            progress |= self.client.poll(cx);
            let was_closed = self.client.engine.is_closed();
            let mut deadline = self.client.engine.tick(now);
            progress |= self.transmit(cx);

            if self.client.engine.is_closed() {
                progress |= !was_closed;
                if !progress && self.client.farewells.is_empty() {
                    let until = *self.linger_until.get_or_insert(now + LINGER);
                    if now >= until || !(self.reading || self.writing) {
                        return Poll::Ready(());
                    }
                    deadline = Some(until);
                }
            }
            // Deadlines move with every batch. The timer follows only when it would be late or has fired.
            if let Some(deadline) = deadline.filter(|_| !progress).map(tokio::time::Instant::from_std) {
                if timer.is_elapsed() || deadline < timer.deadline() {
                    timer.as_mut().reset(deadline);
                }
                progress = timer.as_mut().poll(cx).is_ready();
            }
            if !progress {
                return Poll::Pending;
            }
            if self.read_in_poll >= INPUT_BYTES_PER_POLL {
                break;
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    fn hang_up(&mut self, error: Option<Error>) {
        if !std::mem::replace(&mut self.hanging_up, true) {
            self.client.farewells.push_back(Farewell::Hangup(error));
        }
    }

    /// Reads once, acts on all whole frames, and says whether anything was read.
    fn receive(&mut self, cx: &mut Context<'_>, now: Instant) -> bool {
        let is_paused = self.client.is_paused();
        let may_read = self.reading && !is_paused && self.client.engine.backlog() < MAX_OUTPUT_BYTES;
        let has_read = may_read && self.input.has_room() && self.fill(cx);
        if has_read || is_paused {
            self.client.engine.heard(now);
        }
        let has_used = self.input.offer(|rest, slab| self.client.read(cx, rest, slab));
        if !self.reading && !self.client.is_paused() {
            self.hang_up(None);
        }
        // A closed connection makes no progress by discarding input, or a flood would keep it alive.
        if self.client.engine.is_closed() && has_read {
            cx.waker().wake_by_ref();
            return false;
        }
        has_read || has_used
    }

    fn fill(&mut self, cx: &mut Context<'_>) -> bool {
        match self.input.poll_fill(cx, Pin::new(&mut self.stream)) {
            Poll::Pending => false,
            Poll::Ready(Ok(read @ 1..)) => {
                self.read_in_poll += read;
                true
            }
            Poll::Ready(_) => {
                self.reading = false;
                false
            }
        }
    }

    /// Writes once, and says whether anything was written.
    fn transmit(&mut self, cx: &mut Context<'_>) -> bool {
        let engine = &mut self.client.engine;
        if !self.writing {
            return false;
        }
        let stream = Pin::new(&mut self.stream);
        if engine.output().is_empty() {
            // TLS may still hold some of what it has taken.
            self.writing = match engine.is_closed() {
                true => stream.poll_shutdown(cx).is_pending(),
                false => !matches!(stream.poll_flush(cx), Poll::Ready(Err(_))),
            };
            return false;
        }
        match stream.poll_write(cx, engine.output()) {
            Poll::Pending => return false,
            Poll::Ready(Ok(written)) => engine.advance(written),
            // Acknowledgements may still be there to read, and the read after them fails too.
            Poll::Ready(Err(_)) => self.writing = false,
        }
        true
    }
}
