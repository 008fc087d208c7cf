//! What can go wrong with a data directory.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Debug, thiserror::Error)]
pub(crate) enum JournalError {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error(
        "{} is damaged at offset {offset}: {what}; nothing was deleted. Restore the file from a copy, \
         or copy what is whole with `apus store salvage`",
        path.display()
    )]
    Damaged { path: PathBuf, offset: u32, what: &'static str },
    #[error("the data directory {} is in use by another router; stop it or change `data-dir`", .0.display())]
    Locked(PathBuf),
    #[error("a router is running in {}; stop it, or examine a copy from `apus backup`", .0.display())]
    Running(PathBuf),
    #[error("{} holds no `journal`; name a router's `data-dir`, or a backup", .0.display())]
    NoJournal(PathBuf),
    #[error("its writer has panicked")]
    Panicked,
    #[error("a thread of it cannot start: {0}")]
    Thread(io::Error),
    /// A failure that ends all of its threads.
    #[error(transparent)]
    Shared(Arc<JournalError>),
    #[error(
        "{} says that this data directory belongs to router `{owner}`, not `{router}`; \
         change `router` or `data-dir`",
        path.display()
    )]
    OtherRouter { path: PathBuf, owner: String, router: String },
    #[error(
        "{} has store format {found}, and this release reads formats up to {supported}; run a newer release",
        path.display()
    )]
    Format { path: PathBuf, found: u32, supported: u32 },
}

impl JournalError {
    pub fn is_damage(&self) -> bool {
        matches!(self, Self::Damaged { .. })
    }

    pub fn is_disk_full(&self) -> bool {
        use io::ErrorKind::{QuotaExceeded, StorageFull};
        matches!(self, Self::Io { cause, .. } if matches!(cause.kind(), StorageFull | QuotaExceeded))
    }
}

pub(crate) type Result<T> = std::result::Result<T, JournalError>;
