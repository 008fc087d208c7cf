//! Large bodies go to the log a slice at a time, between other commits, so that they delay nobody.
//! Nothing refers to the slices until a commit does; a crash before that leaves only garbage.

use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Waker};

use apus_kernel::services::StagedBody;
use bytes::Bytes;
use parking_lot::Mutex;

use crate::error::Result;
use crate::log::Log;
use crate::records::Extent;

pub(crate) struct Staged {
    pub body: Bytes,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    extents: Vec<Extent>,
    written: usize,
    /// Written, or given up because the journal takes no more. The sender asks it which.
    done: bool,
    waker: Option<Waker>,
}

impl Staged {
    pub fn new(body: Bytes) -> Arc<Self> {
        Arc::new(Self { body, progress: Mutex::default() })
    }

    /// Writes up to `max_bytes` more.
    fn advance(&self, log: &mut Log, max_bytes: usize) -> Result<()> {
        let rest = &self.body[self.progress.lock().written..];
        let slice = &rest[..rest.len().min(max_bytes)];
        let extents = log.append_blob(slice)?;
        let mut progress = self.progress.lock();
        progress.extents.extend(extents);
        progress.written += slice.len();
        drop(progress);
        if slice.len() == rest.len() {
            self.release_sender();
        }
        Ok(())
    }

    pub fn finish(&self, log: &mut Log) -> Result<Vec<Extent>> {
        self.advance(log, usize::MAX)?;
        Ok(self.progress.lock().extents.clone())
    }

    pub fn release_sender(&self) {
        let mut progress = self.progress.lock();
        progress.done = true;
        if let Some(waker) = progress.waker.take() {
            waker.wake();
        }
    }
}

impl StagedBody for Staged {
    fn poll_written(&self, cx: &mut Context<'_>) -> Poll<()> {
        let mut progress = self.progress.lock();
        if progress.done {
            return Poll::Ready(());
        }
        progress.waker = Some(cx.waker().clone());
        Poll::Pending
    }
}

/// The bodies that a sender or a commit still holds.
#[derive(Default)]
pub(crate) struct Staging(Vec<Weak<Staged>>);

impl Staging {
    pub fn add(&mut self, bodies: Vec<Weak<Staged>>) {
        self.0.retain(|body| body.strong_count() > 0);
        self.0.extend(bodies);
    }

    fn alive(&self) -> impl Iterator<Item = Arc<Staged>> {
        self.0.iter().filter_map(Weak::upgrade)
    }

    /// Writes a slice of the body that is nearest to its end, and says whether there was one.
    pub fn advance(&self, log: &mut Log, slice_bytes: usize) -> Result<bool> {
        let unfinished = self.alive().filter(|body| !body.progress.lock().done);
        match unfinished.min_by_key(|staged| staged.body.len() - staged.progress.lock().written) {
            Some(body) => body.advance(log, slice_bytes).map(|()| true),
            None => Ok(false),
        }
    }

    pub fn give_up(&self) {
        self.alive().for_each(|body| body.release_sender());
    }

    /// The segments that must stay although the index does not refer to them.
    pub fn pinned_segments(&self) -> Vec<u64> {
        let segments = |body: Arc<Staged>| -> Vec<u64> {
            body.progress.lock().extents.iter().map(|extent| extent.segment).collect()
        };
        self.alive().flat_map(segments).collect()
    }
}
