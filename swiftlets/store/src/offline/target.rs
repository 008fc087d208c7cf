//! A data directory in the making. It gets its name only once it is complete and synced, and vanishes
//! if it is dropped before.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use apus_kernel::BoxError;
use tempfile::TempDir;

use crate::disk::at;

pub struct NewDataDir {
    path: PathBuf,
    unfinished: TempDir,
    /// The file that `append` has last written to.
    file: Option<(PathBuf, File)>,
}

impl NewDataDir {
    pub fn begin(path: &Path) -> Result<Self, BoxError> {
        let absolute = at(path, std::path::absolute(path))?.components().collect::<PathBuf>();
        let place = absolute.parent().zip(absolute.file_name());
        let Some((parent, name)) = place.filter(|_| absolute.symlink_metadata().is_err()) else {
            return Err(format!("{} exists already; name a new directory", path.display()).into());
        };
        at(parent, fs::create_dir_all(parent))?;
        // With a dot in front, it matches no pattern that is meant for finished backups.
        let prefix = format!(".unfinished-{:.50}-", name.to_string_lossy());
        let mut builder = tempfile::Builder::new();
        let unfinished = at(
            parent,
            builder.prefix(&prefix).permissions(Permissions::from_mode(0o700)).tempdir_in(parent),
        )?;
        at(unfinished.path(), fs::create_dir(unfinished.path().join("journal")))?;
        Ok(Self { path: absolute, unfinished, file: None })
    }

    pub fn unfinished(&self) -> &Path {
        self.unfinished.path()
    }

    /// Adds a piece of a backup.
    pub fn append(&mut self, name: &str, bytes: &[u8]) -> Result<(), BoxError> {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'.';
        if !name.starts_with(|first: char| first.is_ascii_alphanumeric()) || !name.bytes().all(is_plain) {
            return Err(format!("{name:.64?} is not the name of a journal's file").into());
        }
        let path = self.unfinished().join("journal").join(name);
        if self.file.as_ref().is_none_or(|(open, _)| *open != path) {
            self.sync_file()?;
            let file = at(&path, OpenOptions::new().write(true).create_new(true).open(&path))?;
            self.file = Some((path, file));
        }
        let (path, file) = self.file.as_mut().expect("it was just opened");
        Ok(at(path, file.write_all(bytes))?)
    }

    fn sync_file(&mut self) -> Result<(), BoxError> {
        Ok(self.file.take().map_or(Ok(()), |(path, file)| at(&path, file.sync_all()))?)
    }

    /// For a copy that is worth keeping, but must not pass for a good one. Returns its new path.
    pub fn add_suffix(&mut self, suffix: &str) -> PathBuf {
        self.path.as_mut_os_string().push(suffix);
        self.path.clone()
    }

    pub fn finish(mut self) -> Result<(), BoxError> {
        let sync = |path: &Path| at(path, File::open(path).and_then(|directory| directory.sync_all()));
        self.sync_file()?;
        sync(&self.unfinished().join("journal"))?;
        sync(self.unfinished())?;
        at(&self.path, fs::rename(self.unfinished(), &self.path))?;
        self.unfinished.disable_cleanup(true);
        Ok(sync(self.path.parent().expect("`begin` has checked it"))?)
    }
}
