//! Runs every task of every router on one thread, in an order that only the seed decides. Tokio just
//! supplies the paused clock: the order in which it wakes tasks is random, so it is never relied on.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use apus_kernel::{Epoch, Host};
use apus_message::Timestamp;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tracing::{Instrument, Span};

const MOST_STEPS_IN_AN_INSTANT: u32 = 1_000_000;
const WALL_CLOCK_AT_START: Timestamp = Timestamp(1_000_000_000_000);

pub fn millis(range: std::ops::Range<u64>) -> Duration {
    Duration::from_millis(fastrand::u64(range))
}

pub fn one_in(times: u32) -> bool {
    fastrand::u32(..times) == 0
}

#[derive(Default)]
struct Ready {
    /// Sorted.
    tasks: Vec<u64>,
    scheduler: Option<Waker>,
}

struct Alarm(u64, Arc<Mutex<Ready>>);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        let mut ready = self.1.lock();
        if let Err(place) = ready.tasks.binary_search(&self.0) {
            ready.tasks.insert(place, self.0);
        }
        if let Some(scheduler) = ready.scheduler.take() {
            scheduler.wake();
        }
    }
}

struct Task {
    future: BoxFuture<'static, ()>,
    waker: Waker,
    killed: Arc<AtomicBool>,
}

pub struct Scheduler {
    tasks: Mutex<BTreeMap<u64, Task>>,
    ready: Arc<Mutex<Ready>>,
    next_id: AtomicU64,
    start: Instant,
}

impl Scheduler {
    pub fn new() -> Arc<Self> {
        let (tasks, ready, next_id) = Default::default();
        Arc::new(Self { tasks, ready, next_id, start: Instant::now() })
    }

    pub fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    /// `span` labels what the process logs.
    pub fn process(self: &Arc<Self>, span: Span, clock_ahead: Duration) -> Arc<Process> {
        Arc::new(Process { scheduler: self.clone(), killed: Arc::default(), span, clock_ahead })
    }

    /// Runs until `main` ends, and then drops all other tasks.
    pub async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        main: impl Future<Output = T> + Send + 'static,
    ) -> T {
        let (done, mut result) = tokio::sync::oneshot::channel();
        self.process(Span::none(), Duration::ZERO).spawn(main.map(|value| drop(done.send(value))).boxed());
        let steps = poll_fn(|cx| {
            for _ in 0..MOST_STEPS_IN_AN_INSTANT {
                if !self.step(cx.waker()) {
                    return result.try_recv().map_or(Poll::Pending, Poll::Ready);
                }
            }
            panic!("tasks wake each other without end at {:?}", self.elapsed());
        });
        let result = tokio::task::unconstrained(steps).await;
        while self.drop_tasks(|_| true) {}
        result
    }

    /// False if no task is ready.
    fn step(&self, waker: &Waker) -> bool {
        let mut ready = self.ready.lock();
        if ready.tasks.is_empty() {
            ready.scheduler = Some(waker.clone());
            return false;
        }
        let chosen = fastrand::usize(..ready.tasks.len());
        let id = ready.tasks.remove(chosen);
        drop(ready);
        let task = self.tasks.lock().remove(&id);
        if let Some(mut task) = task.filter(|task| !task.killed.load(Ordering::Relaxed))
            && task.future.poll_unpin(&mut Context::from_waker(&task.waker)).is_pending()
        {
            self.tasks.lock().insert(id, task);
        }
        true
    }

    /// Says whether there were any. They are dropped outside the lock, since that may spawn others.
    fn drop_tasks(&self, is_doomed: impl Fn(&Task) -> bool) -> bool {
        let doomed: Vec<_> = self.tasks.lock().extract_if(.., |_, task| is_doomed(task)).collect();
        !doomed.is_empty()
    }
}

/// Tasks that die together: one run of a router with its clients, or the network.
pub struct Process {
    scheduler: Arc<Scheduler>,
    killed: Arc<AtomicBool>,
    span: Span,
    clock_ahead: Duration,
}

impl Process {
    /// No task of it takes another step.
    pub fn kill(&self) {
        self.killed.store(true, Ordering::Relaxed);
        while self.scheduler.drop_tasks(|task| task.killed.load(Ordering::Relaxed)) {}
    }
}

impl Host for Process {
    fn spawn(&self, task: BoxFuture<'static, ()>) {
        let id = self.scheduler.next_id.fetch_add(1, Ordering::Relaxed);
        let waker = Waker::from(Arc::new(Alarm(id, self.scheduler.ready.clone())));
        let future = if self.span.is_disabled() { task } else { task.instrument(self.span.clone()).boxed() };
        waker.wake_by_ref();
        self.scheduler.tasks.lock().insert(id, Task { future, waker, killed: self.killed.clone() });
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        self.spawn(sleep(millis(0..10)).map(|()| work()).boxed());
    }

    fn now(&self) -> Timestamp {
        WALL_CLOCK_AT_START.after(self.scheduler.elapsed() + self.clock_ahead)
    }

    fn new_epoch(&self) -> Epoch {
        Epoch(fastrand::u64(..))
    }
}
