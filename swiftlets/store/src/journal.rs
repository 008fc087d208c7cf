//! The side of the journal that other swiftlets call. No call here waits for the disk, except `read`.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use apus_kernel::services::{
    Backup, Change, Commit, Position, QueueId, Read, ReadError, Share, StagedBody, Store, StoreError,
    StoredMessage, StoredQueue,
};
use apus_message::{Message, Timestamp};
use bytes::Bytes;
use parking_lot::{Condvar, Mutex, MutexGuard, RwLock};

use crate::backup;
use crate::disk::Disk;
use crate::index::Index;
use crate::reader;
use crate::records::shelves_of;
use crate::settings::Geometry;
use crate::sharing::Sharing;
use crate::staging::Staged;

/// How long removals that nobody waits for stay unwritten. A sync of their own would hold up the next send.
const LINGER: Duration = Duration::from_millis(1);

/// What has arrived since the writer last looked.
#[derive(Default)]
pub(crate) struct Work {
    pub changes: Vec<(Position, Change)>,
    pub bodies: Vec<Weak<Staged>>,
    pub backups: Vec<backup::Request>,
    body_bytes: usize,
    /// There is more in `changes` than removals, or somebody waits for one of those.
    is_awaited: bool,
}

impl Work {
    fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.bodies.is_empty() && self.backups.is_empty()
    }

    fn can_linger(&self) -> bool {
        !self.changes.is_empty() && !self.is_awaited && self.bodies.is_empty() && self.backups.is_empty()
    }
}

#[derive(Default)]
struct Inbox {
    work: Work,
    sharing: Sharing,
    position: u64,
    written: Position,
    closing: bool,
    /// Set while a writer that is a task waits for work.
    writer: Option<Waker>,
    /// Why new messages are not admitted.
    refusal: Option<StoreError>,
}

#[derive(Default)]
struct Waiters {
    wakers: Vec<(Position, Waker)>,
    /// Why nothing more will be synced.
    ended: Option<StoreError>,
}

pub(crate) struct Journal {
    pub disk: Arc<dyn Disk>,
    pub geometry: Geometry,
    pub index: Mutex<Index>,
    /// Readers share this, and the writer takes it to retire segments, so none is reused under a read.
    pub segments_in_use: RwLock<()>,
    inbox: Mutex<Inbox>,
    work_arrived: Condvar,
    durable: AtomicU64,
    waiters: Mutex<Waiters>,
}

impl Journal {
    pub fn new(disk: Arc<dyn Disk>, geometry: Geometry, index: Index) -> Self {
        Self {
            disk,
            geometry,
            inbox: Mutex::new(Inbox { position: index.position, ..Inbox::default() }),
            durable: AtomicU64::new(index.position),
            index: Mutex::new(index),
            segments_in_use: RwLock::default(),
            work_arrived: Condvar::new(),
            waiters: Mutex::default(),
        }
    }

    /// Asks the writer to finish what has been committed, and end.
    pub fn close(&self) {
        self.inbox.lock().closing = true;
        self.work_arrived.notify_one();
    }

    pub fn take_work(&self) -> Work {
        let mut inbox = self.inbox.lock();
        let (work, waiting) = (std::mem::take(&mut inbox.work), inbox.sharing.next_round());
        drop(inbox);
        waiting.for_each(Waker::wake);
        work
    }

    /// Blocks until there is work or `patience` runs out. False if there is none and it is closing.
    pub fn wait_for_work(&self, patience: Option<Duration>) -> bool {
        let mut inbox = self.inbox.lock();
        if inbox.work.is_empty() {
            match patience {
                _ if inbox.closing => return false,
                Some(patience) => drop(self.work_arrived.wait_for(&mut inbox, patience)),
                None => self.work_arrived.wait(&mut inbox),
            }
        }
        true
    }

    /// Gives removals a moment to find a sync that they can share.
    pub fn linger(&self) {
        self.work_arrived.wait_while_for(
            &mut self.inbox.lock(),
            |inbox| inbox.work.can_linger() && !inbox.closing,
            LINGER,
        );
    }

    fn hurry(&self, position: Position) {
        let mut inbox = self.inbox.lock();
        if inbox.work.can_linger() && inbox.work.changes[0].0 <= position {
            inbox.work.is_awaited = true;
            self.wake_writer(inbox);
        }
    }

    /// `wait_for_work` for a writer that is a task.
    #[cfg(any(test, feature = "simulation"))]
    pub fn poll_work(&self, cx: &mut Context<'_>) -> Poll<()> {
        let mut inbox = self.inbox.lock();
        if inbox.work.is_empty() {
            inbox.writer = Some(cx.waker().clone());
            return Poll::Pending;
        }
        Poll::Ready(())
    }

    fn wake_writer(&self, mut inbox: MutexGuard<'_, Inbox>) {
        let task = inbox.writer.take();
        drop(inbox);
        match task {
            Some(task) => task.wake(),
            None => _ = self.work_arrived.notify_one(),
        }
    }

    pub fn set_full(&self, full: bool) {
        self.inbox.lock().refusal = full.then_some(StoreError::Full);
    }

    pub fn publish(&self, durable: Position) {
        let mut waiters = self.waiters.lock();
        self.durable.store(durable.0, Ordering::Release);
        let due: Vec<_> = waiters.wakers.extract_if(.., |(position, _)| *position <= durable).collect();
        drop(waiters);
        due.into_iter().for_each(|(_, waker)| waker.wake());
    }

    /// Tells everyone, now and later, that nothing more will be synced.
    pub fn end(&self, cause: StoreError) {
        self.inbox.lock().refusal = Some(cause.clone());
        let work = self.take_work();
        work.bodies.iter().filter_map(Weak::upgrade).for_each(|body| body.release_sender());
        let waiters =
            std::mem::replace(&mut *self.waiters.lock(), Waiters { wakers: Vec::new(), ended: Some(cause) });
        waiters.wakers.into_iter().for_each(|(_, waker)| waker.wake());
    }
}

impl Store for Journal {
    fn commit(&self, commit: Commit) -> Position {
        let mut inbox = self.inbox.lock();
        let (was_idle, was_awaited) = (inbox.work.changes.is_empty(), inbox.work.is_awaited);
        inbox.work.changes.reserve(commit.len());
        for change in commit {
            inbox.position += 1;
            match &change {
                Change::Enqueue { placements, .. } if placements.is_empty() => continue,
                Change::Enqueue { message, staged: None, .. } => {
                    inbox.work.body_bytes += message.sections.len()
                }
                _ => {}
            }
            let position = Position(inbox.position);
            inbox.written = position;
            inbox.work.is_awaited |= !matches!(change, Change::Remove { .. });
            inbox.work.changes.push((position, change));
        }
        let (position, has_work) = (Position(inbox.position), !inbox.work.changes.is_empty());
        if (was_idle && has_work) || inbox.work.is_awaited != was_awaited {
            self.wake_writer(inbox);
        }
        position
    }

    fn poll_admit(&self, cx: &mut Context<'_>) -> Poll<Result<(), StoreError>> {
        let mut inbox = self.inbox.lock();
        if let Some(refusal) = &inbox.refusal {
            return Poll::Ready(Err(refusal.clone()));
        }
        if inbox.work.body_bytes < self.geometry.backlog_bytes() {
            return Poll::Ready(Ok(()));
        }
        inbox.sharing.wake_next_round(cx.waker());
        Poll::Pending
    }

    fn poll_share(&self, cx: &mut Context<'_>, share: &mut Share) -> Poll<u64> {
        let (inbox, backlog) = (&mut *self.inbox.lock(), self.geometry.backlog_bytes());
        let budget = match inbox.work.body_bytes {
            _ if inbox.refusal.is_some() => return Poll::Ready(u64::MAX),
            waiting if waiting >= backlog => 0,
            // The other half is for senders that want little.
            _ => backlog as u64 / 2,
        };
        // With nothing in the inbox, no round would follow to wake it.
        if inbox.work.changes.is_empty() {
            *share = Share::default();
        }
        inbox.sharing.poll(cx, share, budget)
    }

    fn stage(&self, message: &Message) -> Option<Arc<dyn StagedBody>> {
        if message.sections.len() <= self.geometry.slice_bytes {
            return None;
        }
        let staged = Staged::new(message.sections.clone());
        let mut inbox = self.inbox.lock();
        match inbox.refusal {
            Some(_) => staged.release_sender(),
            None => inbox.work.bodies.push(Arc::downgrade(&staged)),
        }
        self.wake_writer(inbox);
        Some(staged)
    }

    fn written(&self) -> Position {
        self.inbox.lock().written
    }

    fn durable(&self) -> Position {
        Position(self.durable.load(Ordering::Acquire))
    }

    fn poll_durable(&self, cx: &mut Context<'_>, position: Position) -> Poll<Result<(), StoreError>> {
        if position <= self.durable() {
            return Poll::Ready(Ok(()));
        }
        let mut waiters = self.waiters.lock();
        if position <= self.durable() {
            return Poll::Ready(Ok(()));
        }
        if let Some(cause) = &waiters.ended {
            return Poll::Ready(Err(cause.clone()));
        }
        waiters.wakers.push((position, cx.waker().clone()));
        drop(waiters);
        self.hurry(position);
        Poll::Pending
    }

    fn wake_when_durable(&self, position: Position, waker: Waker) {
        // After the end nobody is woken: they would only ask again, in a loop.
        if self.poll_durable(&mut Context::from_waker(&waker), position) == Poll::Ready(Ok(())) {
            waker.wake();
        }
    }

    fn read(&self, read: &Read) -> Result<Vec<StoredMessage>, ReadError> {
        let _in_use = self.segments_in_use.read();
        reader::read(&*self.disk, &self.index, read).map_err(|error| ReadError(error.to_string()))
    }

    fn backup(&self) -> Box<dyn Backup> {
        let (request, reader) = backup::Reader::new(self.disk.clone());
        let mut inbox = self.inbox.lock();
        if matches!(inbox.refusal, None | Some(StoreError::Full)) {
            inbox.work.backups.push(request);
        }
        self.wake_writer(inbox);
        Box::new(reader)
    }

    fn earliest_expiry(&self, queue: QueueId) -> Option<Timestamp> {
        self.index.lock().earliest_expiry(queue).map(Timestamp)
    }

    fn oldest(&self, queue: QueueId) -> Option<Timestamp> {
        let index = self.index.lock();
        let first_pages =
            index.shelves.range(shelves_of(queue)).filter_map(|(_, shelf)| shelf.0.values().next());
        first_pages.map(|page| Timestamp(page.enqueued_at())).min()
    }

    fn queues(&self) -> Vec<StoredQueue> {
        self.index.lock().queues()
    }

    fn records(&self, prefix: &str) -> Vec<(String, Bytes)> {
        let index = self.index.lock();
        let from_prefix = index.records.range(prefix.to_owned()..);
        from_prefix
            .map_while(|(key, value)| Some((key.strip_prefix(prefix)?.into(), value.clone())))
            .collect()
    }
}
