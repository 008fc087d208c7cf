//! The journal's threads, which take turns with the writer and sync without it.
//!
//! The chief does everything under a light load, or on a quick disk. On a slow one, a deputy steps in when much
//! has gathered during the chief's sync, so that the disk and the processor work at the same time.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;
use std::time::Instant;

use apus_kernel::services::StoreError;
use parking_lot::Mutex;

use crate::error::{JournalError, Result};
use crate::inbox::{Hand, Inbox};
use crate::journal::Journal;
use crate::vigil::Vigil;
use crate::writer::{RESTOCK_INTERVAL, Writer};

const DEPUTIES: usize = 3;

struct Crew {
    journal: Arc<Journal>,
    /// The writer, and its first failure.
    desk: Mutex<(Writer, Option<Arc<JournalError>>)>,
}

/// Works until the journal is closed. After an error nothing more is written: a failed sync may have dropped any
/// earlier write, and only recovery can tell which.
pub(crate) fn run(writer: Writer) -> Result<()> {
    let crew = Crew { journal: writer.journal().clone(), desk: Mutex::new((writer, None)) };
    let result = thread::scope(|scope| {
        let deputy = |_| {
            thread::Builder::new()
                .name("journal-deputy".into())
                .spawn_scoped(scope, || crew.assist())
                .map(drop)
        };
        let hired = (0..DEPUTIES).try_for_each(deputy).map_err(JournalError::Thread);
        let result = hired.and_then(|()| survive(|| crew.lead()));
        crew.inbox().dismiss_deputies();
        result
    });
    let cause =
        result.as_ref().map_or_else(|error| StoreError::Failed(error.to_string()), |()| StoreError::Closed);
    crew.journal.end(cause);
    crew.desk.into_inner().0.give_up();
    result
}

fn survive<T>(step: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(step)).unwrap_or(Err(JournalError::Panicked))
}

impl Crew {
    fn inbox(&self) -> &Inbox {
        &self.journal.inbox
    }

    fn lead(&self) -> Result<()> {
        let mut vigil = Vigil::default();
        loop {
            self.inbox().linger(&mut vigil);
            if !self.round(Hand::Chief)? {
                let is_disk_full = self.with_writer(|writer| Ok(writer.is_disk_full()))?;
                if !self.inbox().wait_for_work(is_disk_full.then_some(RESTOCK_INTERVAL)) {
                    return self.with_writer(Writer::sync);
                }
            }
        }
    }

    fn assist(&self) {
        while self.inbox().wait_for_surplus() {
            if let Err(error) = survive(|| self.round(Hand::Deputy)) {
                // The chief finds it there.
                self.desk.lock().1.get_or_insert(Arc::new(error));
                self.inbox().dismiss_deputies();
            }
            self.inbox().report_back();
        }
    }

    /// False if the journal is at rest.
    fn round(&self, hand: Hand) -> Result<bool> {
        let begin =
            |writer: &mut Writer| self.inbox().needs(hand).then(|| writer.begin_round(hand)).transpose();
        let Some(round) = self.with_writer(begin)? else { return Ok(true) };
        let began = round.has_commit().then(Instant::now);
        let round = round.sync(&self.journal)?;
        if let Some(began) = began {
            self.inbox().note_sync(began.elapsed());
        }
        self.with_writer(|writer| writer.end_round(round))
    }

    fn with_writer<T>(&self, step: impl FnOnce(&mut Writer) -> Result<T>) -> Result<T> {
        let (writer, failure) = &mut *self.desk.lock();
        let error = match failure {
            Some(error) => error,
            None => match survive(|| step(writer)) {
                Ok(value) => return Ok(value),
                Err(error) => failure.insert(Arc::new(error)),
            },
        };
        Err(JournalError::Shared(error.clone()))
    }
}
