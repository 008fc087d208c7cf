//! A disk that keeps only what was synced for sure. A power cut decides for each sector of each other
//! write whether it happened, which drops, tears and reorders them.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use crate::disk::{Disk, DiskFile};
use crate::error::{JournalError, Result};

const SECTOR_BYTES: usize = 512;

#[derive(Clone, Default)]
pub struct Inode {
    pub cached: Vec<u8>,
    synced: Vec<u8>,
    unsynced: Vec<(usize, Vec<u8>)>,
}

type Names = BTreeMap<String, usize>;

#[derive(Clone, Default)]
pub struct State {
    inodes: Vec<Inode>,
    names: Names,
    /// The directory as last synced, and after each change since.
    name_history: Vec<Names>,
    /// Changes that succeed before the machine stops.
    pub fuse: Option<usize>,
    pub capacity: Option<usize>,
    /// Syncs of files do nothing, to show that the tests notice.
    pub lying: bool,
    pub is_out_of_descriptors: bool,
}

impl State {
    pub fn file(&mut self, name: &str) -> &mut Vec<u8> {
        &mut self.inodes[self.names[name]].cached
    }

    pub fn used_bytes(&self) -> usize {
        self.names.values().map(|&inode| self.inodes[inode].cached.len()).sum()
    }

    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        self.names.iter().map(|(name, &inode)| (name.clone(), self.inodes[inode].cached.clone())).collect()
    }

    fn change_names(&mut self, change: impl FnOnce(&mut Names)) {
        self.name_history.push(self.names.clone());
        change(&mut self.names);
    }
}

/// `Vec::resize` goes byte by byte in a debug build.
fn grow(file: &mut Vec<u8>, size: usize) {
    file.extend_from_slice(&vec![0; size.saturating_sub(file.len())]);
}

fn write(file: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    grow(file, offset + bytes.len());
    file[offset..][..bytes.len()].copy_from_slice(bytes);
}

fn error(name: &str, kind: ErrorKind) -> JournalError {
    JournalError::Io { path: name.into(), cause: io::Error::from(kind) }
}

#[derive(Clone, Default)]
pub struct SimDisk(Arc<Mutex<State>>);

impl SimDisk {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }

    /// What Linux does after a failed sync: the pages stay cached, and count as clean.
    pub fn forget_dirty_pages(&self) {
        self.state().inodes.iter_mut().for_each(|inode| inode.unsynced.clear());
    }

    pub fn copy(&self) -> Self {
        Self(Arc::new(Mutex::new(self.state().clone())))
    }

    /// Returns how many written sectors are lost.
    pub fn cut_power(&self, random: &mut fastrand::Rng) -> u64 {
        let (state, mut lost) = (&mut *self.state(), 0);
        let survival = [0.0, 0.5, 0.9, 1.0][random.usize(..4)];
        for inode in &mut state.inodes {
            for (mut offset, bytes) in inode.unsynced.drain(..) {
                let mut rest = bytes.as_slice();
                while !rest.is_empty() {
                    let (sector, later) = rest.split_at(rest.len().min(SECTOR_BYTES - offset % SECTOR_BYTES));
                    if random.f64() < survival {
                        write(&mut inode.synced, offset, sector);
                    } else {
                        lost += 1;
                    }
                    (offset, rest) = (offset + sector.len(), later);
                }
            }
            inode.cached = inode.synced.clone();
        }
        state.name_history.push(state.names.clone());
        state.names = random.choice(std::mem::take(&mut state.name_history)).unwrap();
        lost
    }

    fn changing(&self) -> Result<MutexGuard<'_, State>> {
        let mut state = self.state();
        match &mut state.fuse {
            Some(0) => return Err(error("the disk", ErrorKind::Other)),
            Some(left) => *left -= 1,
            None => {}
        }
        Ok(state)
    }
}

impl Disk for SimDisk {
    fn path(&self, name: &str) -> PathBuf {
        name.into()
    }

    fn list(&self) -> Result<Vec<String>> {
        Ok(self.state().names.keys().cloned().collect())
    }

    fn open(&self, name: &str) -> Result<Box<dyn DiskFile>> {
        let inode = *self.state().names.get(name).ok_or_else(|| error(name, ErrorKind::NotFound))?;
        Ok(Box::new(SimFile { disk: self.clone(), inode }))
    }

    fn create(&self, name: &str) -> Result<Box<dyn DiskFile>> {
        let mut state = self.changing()?;
        let inode = state.inodes.len();
        state.inodes.push(Inode::default());
        state.change_names(|names| names.extend([(name.into(), inode)]));
        Ok(Box::new(SimFile { disk: self.clone(), inode }))
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.changing()?.change_names(|names| {
            let inode = names.remove(from).unwrap();
            names.insert(to.into(), inode);
        });
        Ok(())
    }

    fn remove(&self, name: &str) -> Result<()> {
        self.changing()?.change_names(|names| assert!(names.remove(name).is_some()));
        Ok(())
    }

    fn sync(&self) -> Result<()> {
        self.changing()?.name_history.clear();
        Ok(())
    }
}

struct SimFile {
    disk: SimDisk,
    inode: usize,
}

impl DiskFile for SimFile {
    fn size(&self) -> Result<u64> {
        Ok(self.disk.state().inodes[self.inode].cached.len() as u64)
    }

    fn allocate(&self, size: u64) -> Result<()> {
        let mut state = self.disk.changing()?;
        let present = state.inodes[self.inode].cached.len();
        let growth = (size as usize).saturating_sub(present);
        if state.capacity.is_some_and(|capacity| state.used_bytes() + growth > capacity) {
            return Err(error("the disk", ErrorKind::StorageFull));
        }
        grow(&mut state.inodes[self.inode].cached, present + growth);
        Ok(())
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        let state = self.disk.state();
        let bytes = state.inodes[self.inode].cached.get(offset as usize..offset as usize + buffer.len());
        buffer.copy_from_slice(bytes.ok_or_else(|| error("a file", ErrorKind::UnexpectedEof))?);
        Ok(())
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> Result<()> {
        let inode = &mut self.disk.changing()?.inodes[self.inode];
        write(&mut inode.cached, offset as usize, bytes);
        inode.unsynced.push((offset as usize, bytes.into()));
        Ok(())
    }

    fn sync(&self) -> Result<()> {
        let mut state = self.disk.changing()?;
        if !state.lying {
            let inode = &mut state.inodes[self.inode];
            grow(&mut inode.synced, inode.cached.len());
            for (offset, bytes) in inode.unsynced.drain(..) {
                write(&mut inode.synced, offset, &bytes);
            }
        }
        Ok(())
    }

    fn reopen(&self) -> Option<Arc<dyn DiskFile>> {
        let reopened = Self { disk: self.disk.clone(), inode: self.inode };
        (!self.disk.state().is_out_of_descriptors).then(|| Arc::new(reopened) as _)
    }
}
