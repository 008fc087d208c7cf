//! Lets the journal open files while the process is out of descriptors: it keeps a few in reserve,
//! and waits rather than fails if another thread has snatched those.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::io::Errno;

const RESERVED: usize = 8;
const RETRY_PAUSE: Duration = Duration::from_millis(10);

pub(crate) struct Descriptors {
    /// Kept open, so that syncing it takes no descriptor.
    pub directory: File,
    reserved: Mutex<Vec<File>>,
}

/// Refills the reserve when it is dropped, which should be just after the file that came with it.
pub(crate) struct Loan(Arc<Descriptors>);

impl Descriptors {
    pub fn reserve(directory: &Path) -> io::Result<Arc<Self>> {
        let directory = File::open(directory)?;
        let reserved = (0..RESERVED).map(|_| directory.try_clone()).collect::<io::Result<_>>()?;
        Ok(Arc::new(Self { directory, reserved: Mutex::new(reserved) }))
    }

    pub fn open(self: &Arc<Self>, open: impl Fn() -> io::Result<File>) -> io::Result<(File, Loan)> {
        let (loan, mut has_waited) = (Loan(self.clone()), false);
        loop {
            let error = match open() {
                Ok(file) => return Ok((file, loan)),
                Err(error) if matches!(Errno::from_io_error(&error), Some(Errno::MFILE | Errno::NFILE)) => {
                    error
                }
                Err(error) => return Err(error),
            };
            let spare = self.reserved.lock().pop();
            if spare.is_none() {
                if !std::mem::replace(&mut has_waited, true) {
                    tracing::warn!("the journal waits for a file descriptor: {error}; see `ulimit -n`");
                }
                std::thread::sleep(RETRY_PAUSE);
            }
        }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let mut reserved = self.0.reserved.lock();
        let missing = RESERVED - reserved.len();
        reserved.extend((0..missing).map_while(|_| self.0.directory.try_clone().ok()));
    }
}
