//! A bridge's work on one connection.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use apus_kernel::Span;
use tokio::time::{Instant, Sleep, sleep, timeout};

use super::fetcher::Fetcher;
use super::forwarder::Forwarder;
use super::turn::Turn;
use super::{Bridge, Plan};
use crate::Mode;
use crate::driver::{Connection, Event, Failure, Request};

/// How long a stop waits for confirms, and then for the connection to close.
pub const FAREWELL: Duration = Duration::from_secs(5);

struct Session<'a> {
    bridge: &'a Bridge,
    forwarder: Option<Forwarder<'a>>,
    fetcher: Option<Fetcher<'a>>,
    patience: Duration,
    /// Since when it has been the other broker's move.
    waiting_since: Option<Instant>,
    alarm: Pin<Box<Sleep>>,
}

/// Works until the connection fails or `stop` is ready. A stop settles what is under way, so that
/// nothing is sent or fetched twice.
pub async fn run(
    bridge: &Bridge,
    plan: &Plan,
    mut connection: Box<dyn Connection>,
    stop: impl Future<Output = ()>,
) -> Result<(), Failure> {
    let mode = plan.settings.mode;
    let mut session = Session {
        bridge,
        forwarder: (mode != Mode::In).then(|| Forwarder::new(bridge, plan, Instant::now())),
        fetcher: (mode != Mode::Out).then(|| Fetcher::new(bridge, plan, &*connection)),
        patience: plan.settings.timeout(),
        waiting_since: None,
        alarm: Box::pin(sleep(Duration::ZERO)),
    };
    tokio::select! {
        biased;
        () = stop => {}
        failed = session.work(&mut *connection, false) => return failed,
    }
    if !matches!(timeout(FAREWELL, session.work(&mut *connection, true)).await, Ok(Ok(()))) {
        bridge.health.warn(format_args!("it stops with messages unconfirmed, which may arrive twice"));
    }
    _ = timeout(FAREWELL, connection.close()).await;
    Ok(())
}

impl Session<'_> {
    /// Cancel-safe. With `is_last` it returns once nothing is under way.
    async fn work(&mut self, connection: &mut dyn Connection, is_last: bool) -> Result<(), Failure> {
        loop {
            // Events go first, so that a turn finds them in batches.
            tokio::select! {
                biased;
                event = connection.event() => self.on_event(event?),
                requests = poll_fn(|cx| self.poll_turn(cx, is_last)) => {
                    for request in requests? {
                        self.bridge.health.trace(format_args!("asks: {}", request.summary()));
                        connection.request(request);
                    }
                    if is_last && self.is_idle() {
                        return Ok(());
                    }
                }
            }
        }
    }

    fn is_idle(&self) -> bool {
        self.forwarder.iter().all(Forwarder::is_idle) && self.fetcher.iter().all(Fetcher::is_idle)
    }

    fn on_event(&mut self, event: Event) {
        self.bridge.health.trace(format_args!("hears: {}", event.summary()));
        self.waiting_since = None;
        let is_of_producer = matches!(
            event,
            Event::ProducerOpen | Event::ProducerFailed(_) | Event::Sent { .. } | Event::Refused { .. }
        );
        match (&mut self.forwarder, &mut self.fetcher) {
            (Some(forwarder), _) if is_of_producer => forwarder.on_event(event, Instant::now()),
            (_, Some(fetcher)) => fetcher.on_event(event, Instant::now()),
            _ => {}
        }
    }

    fn poll_turn(&mut self, cx: &mut Context<'_>, is_last: bool) -> Poll<Result<Vec<Request>, Failure>> {
        let mut turn = Turn { cx, now: Instant::now(), is_last, requests: Vec::new(), alarm: None };
        self.forwarder.iter_mut().for_each(|forwarder| forwarder.work(&mut turn));
        self.fetcher.iter_mut().for_each(|fetcher| fetcher.work(&mut turn));

        let is_waiting = self.forwarder.iter().any(Forwarder::awaits_answer)
            || self.fetcher.iter().any(Fetcher::awaits_answer);
        self.waiting_since = is_waiting.then(|| self.waiting_since.unwrap_or(turn.now));
        if self.waiting_since.is_some_and(|since| turn.is_due(since + self.patience)) {
            let problem = format!("a request has had no answer for {}", Span(self.patience));
            return Poll::Ready(Err(Failure::new(problem)));
        }
        if !turn.requests.is_empty() || (is_last && self.is_idle()) {
            return Poll::Ready(Ok(turn.requests));
        }
        if let Some(at) = turn.alarm {
            self.alarm.as_mut().reset(at);
            if self.alarm.as_mut().poll(turn.cx).is_ready() {
                turn.cx.waker().wake_by_ref();
            }
        }
        Poll::Pending
    }
}
