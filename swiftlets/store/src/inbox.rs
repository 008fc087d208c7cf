//! Where commits gather for the writer, and where its threads wait for them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use apus_kernel::services::{Change, Commit, Position, Share, StoreError};
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::backup;
use crate::settings::Geometry;
use crate::sharing::Sharing;
use crate::staging::Staged;
use crate::vigil::Vigil;

/// How long removals that nobody waits for stay unwritten. A sync of their own would hold up the next send.
const LINGER: Duration = Duration::from_millis(1);

/// Which of the journal's threads asks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hand {
    Chief,
    Deputy,
}

/// What has arrived since the writer last looked.
#[derive(Default)]
pub(crate) struct Work {
    /// What is to be written of whole commits, each with its first position.
    pub changes: Vec<(Position, Change)>,
    /// The position of the last change that is to be written. It is set when the work is taken.
    pub last: Position,
    pub bodies: Vec<Weak<Staged>>,
    pub backups: Vec<backup::Request>,
    /// The bodies in `changes`, and a little for each other change.
    bytes: usize,
    /// There is more in `changes` than removals, or somebody waits for one of those.
    is_awaited: bool,
}

impl Work {
    fn add(&mut self, first: Position, change: Change) {
        self.bytes += match &change {
            Change::Enqueue { burst, staged: None, .. } => burst.size() as usize,
            // Uncounted, the records that go with unwritten messages could pile up behind a stalled writer.
            _ => size_of::<Change>(),
        };
        self.is_awaited |= !matches!(change, Change::Remove { .. });
        self.changes.push((first, change));
    }

    fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.bodies.is_empty() && self.backups.is_empty()
    }

    fn is_urgent(&self) -> bool {
        self.is_awaited || !self.bodies.is_empty() || !self.backups.is_empty()
    }

    fn can_linger(&self) -> bool {
        !self.changes.is_empty() && !self.is_urgent()
    }
}

#[derive(Default)]
struct State {
    work: Work,
    sharing: Sharing,
    position: u64,
    written: Position,
    closing: bool,
    /// Set while a writer that is a task waits for work.
    writer: Option<Waker>,
    /// Why new messages are not admitted.
    refusal: Option<StoreError>,
    /// A moving average.
    sync_time: Duration,
    /// A deputy begins only while this is set.
    chief_commits: bool,
    /// The chief's last round was small and awaited, as those of synchronous senders are.
    expects_more: bool,
    working_deputies: usize,
    /// One has ended a round since the chief's began, and may have left housekeeping to do.
    deputy_has_worked: bool,
    deputies_dismissed: bool,
}

pub(crate) struct Inbox {
    geometry: Geometry,
    state: Mutex<State>,
    chief: Condvar,
    deputy: Condvar,
    /// `Work::is_urgent`, for a vigil, which must not take the lock from those who commit.
    is_urgent: AtomicBool,
}

/// The side of those who commit. `Store` describes the calls.
impl Inbox {
    pub fn new(geometry: Geometry, position: u64) -> Self {
        let state = Mutex::new(State { position, ..State::default() });
        Self {
            geometry,
            state,
            chief: Condvar::new(),
            deputy: Condvar::new(),
            is_urgent: AtomicBool::new(false),
        }
    }

    pub fn commit(&self, commit: Commit) -> Position {
        let mut state = self.state.lock();
        let (was_empty, was_awaited) = (state.work.changes.is_empty(), state.work.is_awaited);
        let before = state.position;
        for change in commit {
            let first = Position(state.position + 1);
            state.position += change.positions();
            if change.is_written() {
                state.written = Position(state.position);
                state.work.add(first, change);
            }
        }
        let position = Position(state.position);
        if state.written.0 <= before {
            return position;
        }
        let is_news = was_empty || state.work.is_awaited != was_awaited;
        if is_news || self.has_surplus(&state) {
            self.wake_writer(state);
        }
        position
    }

    pub fn stage(&self, staged: &Arc<Staged>) {
        let mut state = self.state.lock();
        match state.refusal {
            Some(_) => staged.release_sender(),
            None => state.work.bodies.push(Arc::downgrade(staged)),
        }
        self.wake_writer(state);
    }

    pub fn back_up(&self, request: backup::Request) {
        let mut state = self.state.lock();
        if matches!(state.refusal, None | Some(StoreError::Full)) {
            state.work.backups.push(request);
        }
        self.wake_writer(state);
    }

    /// Somebody waits for this position.
    pub fn hurry(&self, position: Position) {
        let mut state = self.state.lock();
        if state.work.can_linger() && state.work.changes[0].0 <= position {
            state.work.is_awaited = true;
            self.wake_writer(state);
        }
    }

    pub fn written(&self) -> Position {
        self.state.lock().written
    }

    pub fn poll_admit(&self, cx: &mut Context<'_>) -> Poll<Result<(), StoreError>> {
        let mut state = self.state.lock();
        if let Some(refusal) = &state.refusal {
            return Poll::Ready(Err(refusal.clone()));
        }
        if state.work.bytes < self.geometry.backlog_bytes() {
            return Poll::Ready(Ok(()));
        }
        state.sharing.wake_next_round(cx.waker());
        Poll::Pending
    }

    pub fn poll_share(&self, cx: &mut Context<'_>, share: &mut Share) -> Poll<u64> {
        let (state, backlog) = (&mut *self.state.lock(), self.geometry.backlog_bytes());
        let budget = match state.work.bytes {
            _ if state.refusal.is_some() => return Poll::Ready(u64::MAX),
            waiting if waiting >= backlog => 0,
            // The other half is for senders that want little.
            _ => backlog as u64 / 2,
        };
        // With nothing in the inbox, no round would follow to wake it.
        if state.work.changes.is_empty() {
            state.sharing.start_afresh(share);
        }
        state.sharing.poll(cx, share, budget)
    }

    /// Asks the writer to finish what has been committed, and end.
    pub fn close(&self) {
        self.state.lock().closing = true;
        self.chief.notify_one();
    }

    /// Whether what has gathered is worth a sync of its own while another is under way.
    fn has_surplus(&self, state: &State) -> bool {
        state.work.bytes >= self.geometry.surplus_bytes() && self.is_slow(state)
    }

    fn is_slow(&self, state: &State) -> bool {
        state.sync_time >= self.geometry.slow_sync
    }

    fn calls_for(&self, hand: Hand, state: &State) -> bool {
        self.has_surplus(state) || (hand == Hand::Chief && state.working_deputies == 0)
    }

    fn wake_writer(&self, mut state: MutexGuard<'_, State>) {
        self.is_urgent.store(state.work.is_urgent(), Ordering::Relaxed);
        let task = state.writer.take();
        let thread = match state.chief_commits {
            true => self.calls_for(Hand::Deputy, &state).then_some(&self.deputy),
            false => self.calls_for(Hand::Chief, &state).then_some(&self.chief),
        };
        drop(state);
        match task {
            Some(task) => task.wake(),
            None => _ = thread.map(Condvar::notify_one),
        }
    }
}

/// The writer's side.
impl Inbox {
    /// Several threads may be woken for one surplus. A round of those that come late would cut the senders'
    /// sharing short, and hold the writer while it waits for the others' syncs.
    pub fn needs(&self, hand: Hand) -> bool {
        self.calls_for(hand, &self.state.lock())
    }

    pub fn take_work(&self, hand: Hand) -> Work {
        let mut state = self.state.lock();
        let work = Work { last: state.written, ..std::mem::take(&mut state.work) };
        self.is_urgent.store(false, Ordering::Relaxed);
        let waiting = state.sharing.next_round();
        if hand == Hand::Chief {
            (state.chief_commits, state.deputy_has_worked) = (!work.changes.is_empty(), false);
            state.expects_more = work.is_awaited && work.bytes < self.geometry.surplus_bytes();
        }
        drop(state);
        waiting.for_each(Waker::wake);
        work
    }

    pub fn is_urgent(&self) -> bool {
        self.is_urgent.load(Ordering::Relaxed)
    }

    /// Holds the chief back from a sync that is not worth its cost yet: while a deputy's is under way, and for a
    /// moment in which removals may find one to share. That moment may begin with a vigil.
    pub fn linger(&self, vigil: &mut Vigil) {
        let mut state = self.state.lock();
        state.chief_commits = false;
        self.chief.wait_while(&mut state, |state| !self.calls_for(Hand::Chief, state));
        if state.expects_more && !self.is_urgent() && !self.is_slow(&state) {
            MutexGuard::unlocked(&mut state, || vigil.keep(|| self.is_urgent()));
        }
        self.chief.wait_while_for(&mut state, |state| state.work.can_linger() && !state.closing, LINGER);
    }

    /// Blocks the chief until there is work or `patience` runs out. False if there is none and it is closing.
    pub fn wait_for_work(&self, patience: Option<Duration>) -> bool {
        let mut state = self.state.lock();
        if state.work.is_empty() && !state.deputy_has_worked {
            match patience {
                _ if state.closing => return false,
                Some(patience) => drop(self.chief.wait_for(&mut state, patience)),
                None => self.chief.wait(&mut state),
            }
        }
        true
    }

    pub fn note_sync(&self, time: Duration) {
        let mut state = self.state.lock();
        // One stall does not make a disk slow.
        state.sync_time = (7 * state.sync_time + time.min(2 * self.geometry.slow_sync)) / 8;
    }

    /// Blocks a deputy until it is needed. False once it is dismissed.
    pub fn wait_for_surplus(&self) -> bool {
        let mut state = self.state.lock();
        let is_needed = |state: &State| state.chief_commits && self.has_surplus(state);
        self.deputy.wait_while(&mut state, |state| !is_needed(state) && !state.deputies_dismissed);
        state.working_deputies += usize::from(!state.deputies_dismissed);
        !state.deputies_dismissed
    }

    /// A deputy's round has ended.
    pub fn report_back(&self) {
        let mut state = self.state.lock();
        state.working_deputies -= 1;
        state.deputy_has_worked = true;
        self.chief.notify_one();
    }

    pub fn dismiss_deputies(&self) {
        self.state.lock().deputies_dismissed = true;
        self.deputy.notify_all();
    }

    /// `wait_for_work` for a writer that is a task.
    #[cfg(any(test, feature = "simulation"))]
    pub fn poll_work(&self, cx: &mut Context<'_>) -> Poll<()> {
        let mut state = self.state.lock();
        if state.work.is_empty() {
            state.writer = Some(cx.waker().clone());
            return Poll::Pending;
        }
        Poll::Ready(())
    }

    /// `None` admits new messages again.
    pub fn refuse(&self, refusal: Option<StoreError>) {
        self.state.lock().refusal = refusal;
    }
}
