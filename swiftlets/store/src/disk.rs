//! File I/O, behind a trait so that tests can lose and tear what was not synced.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::descriptors::{Descriptors, Loan};
use crate::error::{JournalError, Result};

/// One flat directory. Creating, renaming and removing are durable only after `sync`.
pub(crate) trait Disk: Send + Sync {
    /// The file's name in messages.
    fn path(&self, name: &str) -> PathBuf;
    fn list(&self) -> Result<Vec<String>>;
    fn open(&self, name: &str) -> Result<Box<dyn DiskFile>>;
    fn create(&self, name: &str) -> Result<Box<dyn DiskFile>>;
    fn rename(&self, from: &str, to: &str) -> Result<()>;
    fn remove(&self, name: &str) -> Result<()>;
    fn sync(&self) -> Result<()>;
}

pub(crate) trait DiskFile: Send + Sync {
    fn size(&self) -> Result<u64>;
    /// Grows the file to at least `size` and reserves its blocks, so that no write runs out of space.
    fn allocate(&self, size: u64) -> Result<()>;
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<()>;
    fn write_at(&self, bytes: &[u8], offset: u64) -> Result<()>;
    fn sync(&self) -> Result<()>;
    /// The same file for a sync of its own, if that can be had without waiting or drawing on a reserve.
    fn reopen(&self) -> Option<Arc<dyn DiskFile>>;

    fn read_all(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.size()? as usize];
        self.read_at(&mut bytes, 0)?;
        Ok(bytes)
    }
}

pub(crate) fn at<T>(path: &Path, result: io::Result<T>) -> Result<T> {
    result.map_err(|cause| JournalError::Io { path: path.into(), cause })
}

/// `journal` in the data directory.
pub(crate) struct Directory(PathBuf, Arc<Descriptors>);

impl Directory {
    /// Makes the directory if need be. It is this process's alone until the returned file is closed.
    pub fn lock(data_dir: &Path) -> Result<(Self, File)> {
        let path = at(data_dir, std::path::absolute(data_dir))?.join("journal");
        let missing = path.ancestors().take_while(|ancestor| !ancestor.exists()).count();
        at(&path, fs::DirBuilder::new().recursive(true).mode(0o700).create(&path))?;
        // A new directory survives a power cut only once its parent is synced.
        for parent in path.ancestors().skip(1).take(missing) {
            at(parent, File::open(parent).and_then(|directory| directory.sync_all()))?;
        }
        let lock = at(&path, File::open(&path))?;
        match lock.try_lock() {
            Ok(()) => Ok((Self(path.clone(), at(&path, Descriptors::reserve(&path))?), lock)),
            Err(TryLockError::WouldBlock) => Err(JournalError::Locked(data_dir.into())),
            Err(TryLockError::Error(cause)) => Err(JournalError::Io { path, cause }),
        }
    }

    fn open_with(&self, name: &str, options: &mut OpenOptions) -> Result<Box<dyn DiskFile>> {
        let path = self.path(name);
        options.read(true).write(true);
        let (file, loan) = at(&path, self.1.open(|| options.open(&path)))?;
        Ok(Box::new(OpenFile { file, _loan: Some(loan), path }))
    }
}

impl Disk for Directory {
    fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    fn list(&self) -> Result<Vec<String>> {
        let entries = at(&self.0, fs::read_dir(&self.0))?;
        at(&self.0, entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect())
    }

    fn open(&self, name: &str) -> Result<Box<dyn DiskFile>> {
        self.open_with(name, &mut OpenOptions::new())
    }

    fn create(&self, name: &str) -> Result<Box<dyn DiskFile>> {
        self.open_with(name, OpenOptions::new().create(true).truncate(true))
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        at(&self.path(from), fs::rename(self.path(from), self.path(to)))
    }

    fn remove(&self, name: &str) -> Result<()> {
        at(&self.path(name), fs::remove_file(self.path(name)))
    }

    fn sync(&self) -> Result<()> {
        at(&self.0, self.1.directory.sync_all())
    }
}

struct OpenFile {
    file: File,
    _loan: Option<Loan>,
    path: PathBuf,
}

impl DiskFile for OpenFile {
    fn size(&self) -> Result<u64> {
        Ok(at(&self.path, self.file.metadata())?.len())
    }

    fn allocate(&self, size: u64) -> Result<()> {
        let allocated = rustix::fs::fallocate(&self.file, rustix::fs::FallocateFlags::empty(), 0, size);
        at(&self.path, allocated.map_err(Into::into))
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        at(&self.path, self.file.read_exact_at(buffer, offset))
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> Result<()> {
        at(&self.path, self.file.write_all_at(bytes, offset))
    }

    fn sync(&self) -> Result<()> {
        at(&self.path, self.file.sync_data())
    }

    fn reopen(&self) -> Option<Arc<dyn DiskFile>> {
        Some(Arc::new(Self { file: File::open(&self.path).ok()?, _loan: None, path: self.path.clone() }))
    }
}
