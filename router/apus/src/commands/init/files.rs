//! Writing new files, all or none. What exists is never opened for writing.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::commands::Outcome;

/// Files that are yet to be written, each with its name, mode and text.
#[derive(Default)]
pub struct Folder(Vec<(String, u32, String)>);

impl Folder {
    pub fn public(&mut self, name: impl Into<String>, text: impl Into<String>) {
        self.0.push((name.into(), 0o644, text.into()));
    }

    pub fn secret(&mut self, name: impl Into<String>, text: impl Into<String>) {
        self.0.push((name.into(), 0o600, text.into()));
    }
}

/// Removes what it has made when it is dropped, unless it is kept.
#[derive(Default)]
pub struct Writing {
    made: Vec<PathBuf>,
}

impl Writing {
    /// Makes the directory, and those above it, unless it exists.
    pub fn ensure_directory(&mut self, path: &Path) -> Outcome {
        let is_missing = |path: &&Path| !path.as_os_str().is_empty() && !path.is_dir();
        let missing = Vec::from_iter(path.ancestors().take_while(is_missing));
        // After `new/..` has been made, what follows it may exist.
        missing
            .into_iter()
            .rev()
            .try_for_each(|path| if path.is_dir() { Ok(()) } else { self.directory(path) })
    }

    fn directory(&mut self, path: &Path) -> Outcome {
        DirBuilder::new().mode(0o700).create(path).map_err(|error| explain(path, &error))?;
        self.made.push(path.into());
        Ok(())
    }

    pub fn new_folder(&mut self, path: &Path, folder: Folder) -> Outcome {
        self.directory(path)?;
        self.add_files(path, folder)
    }

    pub fn add_files(&mut self, directory: &Path, folder: Folder) -> Outcome {
        for (name, mode, text) in folder.0 {
            let path = directory.join(name);
            let created = File::options().write(true).create_new(true).mode(mode).open(&path);
            let mut file = created.map_err(|error| explain(&path, &error))?;
            self.made.push(path.clone());
            file.write_all(text.as_bytes()).map_err(|error| explain(&path, &error))?;
        }
        Ok(())
    }

    pub fn keep(mut self) {
        self.made.clear();
    }
}

impl Drop for Writing {
    fn drop(&mut self) {
        for path in self.made.iter().rev() {
            // The failure that has led here is the one to report.
            let _ = if path.is_dir() { fs::remove_dir(path) } else { fs::remove_file(path) };
        }
    }
}

fn explain(path: &Path, error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::AlreadyExists => {
            format!(
                "{} exists, and is not overwritten; move it away, or choose another --dir",
                path.display()
            )
        }
        _ => format!("cannot write {}: {error}", path.display()),
    }
}
