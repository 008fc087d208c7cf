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

impl Salt {
    pub fn random() -> Self {
        Self(uuid::Uuid::new_v4().as_u64_pair().1)
    }
}

pub(crate) fn write_draft(disk: &dyn Disk, router: &RouterName) -> Result<Salt> {
    let salt = Salt::random();
    write(disk, DRAFT, router.as_str(), salt).map(|()| salt)
}

pub(crate) fn write(disk: &dyn Disk, name: &str, router: &str, Salt(salt): Salt) -> Result<()> {
    let file = disk.create(name)?;
    file.write_at(format!("format {FORMAT}\nrouter {router}\nsalt {salt}\n").as_bytes(), 0)?;
    file.sync()?;
    disk.sync()
}

pub(crate) fn read(disk: &dyn Disk, router: &RouterName) -> Result<Salt> {
    let (owner, salt) = read_any(disk)?;
    if owner != router.as_str() {
        return Err(JournalError::OtherRouter { path: disk.path(FILE), owner, router: router.to_string() });
    }
    Ok(salt)
}

/// Also returns the router's name.
pub(crate) fn read_any(disk: &dyn Disk) -> Result<(String, Salt)> {
    let bytes = disk.open(FILE)?.read_all()?;
    let (text, path) = (String::from_utf8_lossy(&bytes), disk.path(FILE));
    let field = |key| text.lines().find_map(|line| line.strip_prefix(key)).map(str::trim);
    let damaged = || JournalError::Damaged { path: path.clone(), offset: 0, what: "a line is unreadable" };

    let found = field("format ").and_then(|format| format.parse().ok()).ok_or_else(damaged)?;
    if found != FORMAT {
        return Err(JournalError::Format { path, found, supported: FORMAT });
    }
    let owner = field("router ").ok_or_else(damaged)?;
    let salt = field("salt ").and_then(|salt| salt.parse().ok()).ok_or_else(damaged)?;
    Ok((owner.into(), Salt(salt)))
}
