//! The side of the journal that other swiftlets call. No call here waits for the disk, except `read`.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};

use apus_kernel::services::{
    Backup, Commit, Position, QueueId, Read, ReadError, Share, StagedBody, Store, StoreError, StoredMessage,
    StoredQueue,
};
use apus_message::{Message, Timestamp};
use bytes::Bytes;
use parking_lot::{Mutex, RwLock};

use crate::backup;
use crate::disk::Disk;
use crate::inbox::{Hand, Inbox};
use crate::index::Index;
use crate::reader;
use crate::records::shelves_of;
use crate::settings::Geometry;
use crate::staging::Staged;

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
    pub inbox: Inbox,
    durable: AtomicU64,
    waiters: Mutex<Waiters>,
}

impl Journal {
    pub fn new(disk: Arc<dyn Disk>, geometry: Geometry, index: Index) -> Self {
        Self {
            disk,
            geometry,
            inbox: Inbox::new(geometry, index.position),
            durable: AtomicU64::new(index.position),
            index: Mutex::new(index),
            segments_in_use: RwLock::default(),
            waiters: Mutex::default(),
        }
    }

    /// The threads may call it out of order.
    pub fn publish(&self, durable: Position) {
        let mut waiters = self.waiters.lock();
        self.durable.fetch_max(durable.0, Ordering::Release);
        let due: Vec<_> = waiters.wakers.extract_if(.., |(position, _)| *position <= durable).collect();
        drop(waiters);
        due.into_iter().for_each(|(_, waker)| waker.wake());
    }

    /// Tells everyone, now and later, that nothing more will be synced.
    pub fn end(&self, cause: StoreError) {
        self.inbox.refuse(Some(cause.clone()));
        let work = self.inbox.take_work(Hand::Chief);
        work.bodies.iter().filter_map(Weak::upgrade).for_each(|body| body.release_sender());
        let waiters =
            std::mem::replace(&mut *self.waiters.lock(), Waiters { wakers: Vec::new(), ended: Some(cause) });
        waiters.wakers.into_iter().for_each(|(_, waker)| waker.wake());
    }
}

impl Store for Journal {
    fn commit(&self, commit: Commit) -> Position {
        self.inbox.commit(commit)
    }

    fn poll_admit(&self, cx: &mut Context<'_>) -> Poll<Result<(), StoreError>> {
        self.inbox.poll_admit(cx)
    }

    fn poll_share(&self, cx: &mut Context<'_>, share: &mut Share) -> Poll<u64> {
        self.inbox.poll_share(cx, share)
    }

    fn stage(&self, message: &Message) -> Option<Arc<dyn StagedBody>> {
        if message.sections.len() <= self.geometry.slice_bytes {
            return None;
        }
        let staged = Staged::new(message.sections.clone());
        self.inbox.stage(&staged);
        Some(staged)
    }

    fn written(&self) -> Position {
        self.inbox.written()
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
        self.inbox.hurry(position);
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
        reader::read(&*self.disk, &self.index, read, self.durable())
            .map_err(|error| ReadError(error.to_string()))
    }

    fn backup(&self) -> Box<dyn Backup> {
        let (request, reader) = backup::Reader::new(self.disk.clone());
        self.inbox.back_up(request);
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
