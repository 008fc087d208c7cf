//! The file that says whose journal this is and in which format.

use apus_message::RouterName;

use crate::disk::{Disk, DiskFile};
use crate::error::{JournalError, Result};

/// Format 1 had no runs, and its readers would skip their followers. It is otherwise the same.
pub(crate) const FORMAT: u32 = 2;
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

pub(crate) struct Identity {
    pub format: u32,
    pub router: String,
    pub salt: Salt,
}

pub(crate) fn write_draft(disk: &dyn Disk, router: &RouterName) -> Result<Salt> {
    let salt = Salt::random();
    write(disk, DRAFT, router.as_str(), salt).map(|()| salt)
}

pub(crate) fn write(disk: &dyn Disk, name: &str, router: &str, salt: Salt) -> Result<()> {
    fill(&*disk.create(name)?, router, salt)?;
    disk.sync()
}

/// Keeps earlier releases out, before anything is written that they would misread. In place, for a full disk's sake.
pub(crate) fn upgrade(disk: &dyn Disk, identity: &Identity) -> Result<()> {
    if identity.format == FORMAT { Ok(()) } else { fill(&*disk.open(FILE)?, &identity.router, identity.salt) }
}

fn fill(file: &dyn DiskFile, router: &str, Salt(salt): Salt) -> Result<()> {
    file.write_at(format!("format {FORMAT}\nrouter {router}\nsalt {salt}\n").as_bytes(), 0)?;
    file.sync()
}

pub(crate) fn read(disk: &dyn Disk, router: &RouterName) -> Result<Identity> {
    let identity = read_any(disk)?;
    if identity.router != router.as_str() {
        let owner = identity.router;
        return Err(JournalError::OtherRouter { path: disk.path(FILE), owner, router: router.to_string() });
    }
    Ok(identity)
}

pub(crate) fn read_any(disk: &dyn Disk) -> Result<Identity> {
    let bytes = disk.open(FILE)?.read_all()?;
    let (text, path) = (String::from_utf8_lossy(&bytes), disk.path(FILE));
    let field = |key| text.lines().find_map(|line| line.strip_prefix(key)).map(str::trim);
    let damaged = || JournalError::Damaged { path: path.clone(), offset: 0, what: "a line is unreadable" };

    let found = field("format ").and_then(|format| format.parse().ok()).ok_or_else(damaged)?;
    if !(1..=FORMAT).contains(&found) {
        return Err(JournalError::Format { path, found, supported: FORMAT });
    }
    let owner = field("router ").ok_or_else(damaged)?;
    let salt = field("salt ").and_then(|salt| salt.parse().ok()).ok_or_else(damaged)?;
    Ok(Identity { format: found, router: owner.into(), salt: Salt(salt) })
}
