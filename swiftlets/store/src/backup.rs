//! A backup is the log's files up to a point that the writer picks between two rounds. The log before
//! that point never changes, so it is enough that its segments are not given up before they are read.

use std::collections::BTreeSet;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Weak};

use apus_kernel::services::{Backup, BackupPiece, ReadError};
use parking_lot::Mutex;

use crate::disk::Disk;
use crate::error::Result;
use crate::frame::Location;
use crate::identity;
use crate::log::Log;
use crate::segments::segment_name;

const PIECE_BYTES: u64 = 256 << 10;

pub(crate) type Request = Sender<Arc<Mutex<Snapshot>>>;

pub(crate) struct Snapshot {
    unread: BTreeSet<u64>,
    end: Location,
    /// A full disk has taken back a segment that was still unread.
    revoked: bool,
}

/// The writer's side: the backups that are under way.
#[derive(Default)]
pub(crate) struct Snapshots(Vec<Weak<Mutex<Snapshot>>>);

impl Snapshots {
    pub fn take(&mut self, request: &Request, log: &mut Log) -> Result<()> {
        // So that damage to the copy's last commits cannot pass for a torn tail.
        log.seal()?;
        let snapshot = Snapshot { unread: log.segments.numbers.clone(), end: log.end(), revoked: false };
        let snapshot = Arc::new(Mutex::new(snapshot));
        self.0.retain(|snapshot| snapshot.strong_count() > 0);
        self.0.push(Arc::downgrade(&snapshot));
        // It fails only if the backup has been given up already.
        let _ = request.send(snapshot);
        Ok(())
    }

    pub fn needs(&self, segment: u64) -> bool {
        self.0.iter().filter_map(Weak::upgrade).any(|snapshot| snapshot.lock().unread.contains(&segment))
    }

    pub fn revoke(&self, segment: u64) {
        for snapshot in self.0.iter().filter_map(Weak::upgrade) {
            let mut snapshot = snapshot.lock();
            snapshot.revoked |= snapshot.unread.contains(&segment);
        }
    }
}

pub(crate) struct Reader {
    disk: Arc<dyn Disk>,
    answer: Receiver<Arc<Mutex<Snapshot>>>,
    snapshot: Option<Arc<Mutex<Snapshot>>>,
    /// In the first unread segment.
    offset: u64,
    is_complete: bool,
}

impl Reader {
    pub fn new(disk: Arc<dyn Disk>) -> (Request, Self) {
        let (request, answer) = channel();
        (request, Self { disk, answer, snapshot: None, offset: 0, is_complete: false })
    }

    fn read(&mut self, snapshot: &Mutex<Snapshot>) -> Result<BackupPiece> {
        let end = snapshot.lock().end;
        let Some(segment) = snapshot.lock().unread.first().copied() else {
            // Last, since no router starts from segments without it.
            let bytes = self.disk.open(identity::FILE)?.read_all()?.into();
            self.is_complete = true;
            return Ok(BackupPiece { file: identity::FILE.into(), bytes });
        };
        let name = segment_name(segment);
        let file = self.disk.open(&name)?;
        let size = if segment == end.segment { end.offset.into() } else { file.size()? };
        let mut bytes = vec![0; PIECE_BYTES.min(size.saturating_sub(self.offset)) as usize];
        file.read_at(&mut bytes, self.offset)?;
        self.offset += bytes.len() as u64;
        if self.offset >= size {
            self.offset = 0;
            snapshot.lock().unread.remove(&segment);
        }
        Ok(BackupPiece { file: name, bytes: bytes.into() })
    }
}

impl Backup for Reader {
    fn next_piece(&mut self) -> std::result::Result<Option<BackupPiece>, ReadError> {
        if self.is_complete {
            return Ok(None);
        }
        let snapshot = self.snapshot.clone().or_else(|| self.answer.recv().ok());
        let snapshot = snapshot.ok_or_else(|| ReadError("the router is stopping".into()))?;
        self.snapshot = Some(snapshot.clone());
        let piece = self.read(&snapshot);
        if snapshot.lock().revoked {
            let problem =
                "the router's disk is full, and it needed the space that this backup held; try again";
            return Err(ReadError(problem.into()));
        }
        piece.map(Some).map_err(|error| ReadError(error.to_string()))
    }
}
