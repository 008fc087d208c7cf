//! A journal's directory, opened for reading only. What the disk cannot give back reads as zeros, which
//! the checksums then show as damage.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::disk::{Disk, DiskFile, at};
use crate::error::{JournalError, Result};

const BLOCK_BYTES: u64 = 4096;

pub(super) struct Source {
    path: PathBuf,
    _lock: File,
}

struct SourceFile(File, PathBuf);

fn read_only<T>(path: &Path) -> Result<T> {
    at(path, Err(io::ErrorKind::ReadOnlyFilesystem.into()))
}

impl Source {
    pub fn lock(data_dir: &Path) -> Result<Self> {
        let path = data_dir.join("journal");
        let lock = File::open(&path).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => {
                JournalError::NoJournal(data_dir.into())
            }
            _ => JournalError::Io { path: path.clone(), cause },
        })?;
        match lock.try_lock_shared() {
            Ok(()) => Ok(Self { path, _lock: lock }),
            Err(TryLockError::WouldBlock) => Err(JournalError::Running(data_dir.into())),
            Err(TryLockError::Error(cause)) => Err(JournalError::Io { path, cause }),
        }
    }
}

impl Disk for Source {
    fn path(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    fn list(&self) -> Result<Vec<String>> {
        let entries = at(&self.path, fs::read_dir(&self.path))?;
        at(&self.path, entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect())
    }

    fn open(&self, name: &str) -> Result<Box<dyn DiskFile>> {
        let path = self.path(name);
        Ok(Box::new(SourceFile(at(&path, File::open(&path))?, path)))
    }

    fn create(&self, _: &str) -> Result<Box<dyn DiskFile>> {
        read_only(&self.path)
    }

    fn rename(&self, _: &str, _: &str) -> Result<()> {
        read_only(&self.path)
    }

    fn remove(&self, _: &str) -> Result<()> {
        read_only(&self.path)
    }

    fn sync(&self) -> Result<()> {
        read_only(&self.path)
    }
}

impl DiskFile for SourceFile {
    fn size(&self) -> Result<u64> {
        Ok(at(&self.1, self.0.metadata())?.len())
    }

    fn read_at(&self, mut buffer: &mut [u8], mut offset: u64) -> Result<()> {
        if self.0.read_exact_at(buffer, offset).is_ok() {
            return Ok(());
        }
        buffer.fill(0);
        while !buffer.is_empty() {
            let length = buffer.len().min((BLOCK_BYTES - offset % BLOCK_BYTES) as usize);
            let (block, rest) = buffer.split_at_mut(length);
            let _ = self.0.read_exact_at(block, offset);
            (buffer, offset) = (rest, offset + length as u64);
        }
        Ok(())
    }

    fn allocate(&self, _: u64) -> Result<()> {
        read_only(&self.1)
    }

    fn write_at(&self, _: &[u8], _: u64) -> Result<()> {
        read_only(&self.1)
    }

    fn sync(&self) -> Result<()> {
        read_only(&self.1)
    }

    fn reopen(&self) -> Option<Arc<dyn DiskFile>> {
        None
    }
}
