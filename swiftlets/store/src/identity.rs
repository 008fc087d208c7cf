//! The file that says whose journal this is and in which format.

use apus_message::RouterName;

use crate::disk::Disk;
use crate::error::{JournalError, Result};

pub(crate) const FORMAT: u32 = 1;
pub(crate) const FILE: &str = "identity";
/// Its name until the first checkpoint is synced. A journal with such a file has confirmed nothing.
pub(crate) const DRAFT: &str = "identity.new";

/// Mixed into every frame's checksum, so that no message body can pass for a frame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Salt(pub u64);

pub(crate) fn write_draft(disk: &dyn Disk, router: &RouterName) -> Result<Salt> {
    let salt = uuid::Uuid::new_v4().as_u64_pair().1;
    let file = disk.create(DRAFT)?;
    file.write_at(format!("format {FORMAT}\nrouter {router}\nsalt {salt}\n").as_bytes(), 0)?;
    file.sync()?;
    disk.sync()?;
    Ok(Salt(salt))
}

pub(crate) fn read(disk: &dyn Disk, router: &RouterName) -> Result<Salt> {
    let bytes = disk.open(FILE)?.read_all()?;
    let (text, path) = (String::from_utf8_lossy(&bytes), disk.path(FILE));
    let field = |key| text.lines().find_map(|line| line.strip_prefix(key)).map(str::trim);
    let damaged = || JournalError::Damaged { path: path.clone(), offset: 0, what: "a line is unreadable" };

    let found = field("format ").and_then(|format| format.parse().ok()).ok_or_else(damaged)?;
    if found != FORMAT {
        return Err(JournalError::Format { path, found, supported: FORMAT });
    }
    let owner = field("router ").ok_or_else(damaged)?;
    if owner != router.as_str() {
        return Err(JournalError::OtherRouter { path, owner: owner.into(), router: router.to_string() });
    }
    field("salt ").and_then(|salt| salt.parse().ok()).map(Salt).ok_or_else(damaged)
}
