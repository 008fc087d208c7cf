//! What a router takes from the machine under it, so that a simulation can stand in for the machine.

use apus_message::Timestamp;
use futures_util::future::BoxFuture;

use crate::Epoch;

pub trait Host: Send + Sync {
    fn spawn(&self, task: BoxFuture<'static, ()>);

    /// Runs work that may wait for a disk, without holding up any task.
    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>);

    /// The wall clock. Waiting goes by tokio's clock, which can be paused.
    fn now(&self) -> Timestamp;

    fn new_epoch(&self) -> Epoch;
}

impl Host for tokio::runtime::Handle {
    fn spawn(&self, task: BoxFuture<'static, ()>) {
        Self::spawn(self, task);
    }

    fn spawn_blocking(&self, work: Box<dyn FnOnce() + Send>) {
        Self::spawn_blocking(self, work);
    }

    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn new_epoch(&self) -> Epoch {
        let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
        Epoch(high ^ low)
    }
}
