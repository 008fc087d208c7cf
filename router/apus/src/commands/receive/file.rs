//! Standard output or a file as the output. A regular file has taken a record once it is synced.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::ops::Range;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use apus_client::Message;

use crate::commands::records::{Format, Renderer};
use crate::commands::{Outcome, output};

pub struct FileOutput<'a> {
    /// `None` for standard output.
    path: Option<&'a Path>,
    file: Arc<File>,
    renderer: Renderer<'a>,
}

impl<'a> FileOutput<'a> {
    pub fn open(path: Option<&'a Path>, format: &'a Format) -> Outcome<Self> {
        let file = match path {
            Some(path) => append_to(path, format.is_by_line()),
            None => io::stdout().as_fd().try_clone_to_owned().map(File::from),
        };
        let file = file.map_err(|error| explain(path, &error))?;
        Ok(Self { path, renderer: format.renderer(file.is_terminal()), file: file.into() })
    }

    pub async fn take(&mut self, messages: Vec<Message>) -> (usize, Outcome) {
        let records: Vec<_> = messages.into_iter().map(|message| self.renderer.record(message)).collect();
        let (file, is_ours) = (self.file.clone(), self.path.is_some());
        let writing = tokio::task::spawn_blocking(move || write(&file, &records, is_ours));
        let (taken, result) = writing.await.unwrap_or_else(|error| (0, Err(error.into())));
        (taken, result.map_err(|error| explain(self.path, &error).into()))
    }
}

fn explain(path: Option<&Path>, error: &io::Error) -> String {
    path.map_or_else(|| output::explain(error), |path| format!("cannot write to {}: {error}", path.display()))
}

fn append_to(path: &Path, by_line: bool) -> io::Result<File> {
    let mut file = File::options().append(true).create(true).open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_file() && metadata.len() == 0 {
        // The file's name must outlast a power cut too.
        File::open(path.canonicalize()?.parent().unwrap_or(path))?.sync_all()?;
    } else if metadata.is_file() && by_line {
        // A line that a crash has torn must not swallow the next.
        let mut last = [0];
        File::open(path)?.read_exact_at(&mut last, metadata.len() - 1)?;
        if last != *b"\n" {
            file.write_all(b"\n")?;
        }
    }
    Ok(file)
}

/// Writes record by record, so that a failure tells exactly how many got out.
fn write(file: &File, records: &[Vec<u8>], is_ours: bool) -> (usize, io::Result<()>) {
    let before = match file.metadata() {
        Ok(metadata) => metadata,
        Err(error) => return (0, Err(error)),
    };
    let (mut written, mut output) = (0, Counting { file, bytes: 0 });
    let result = records.iter().try_for_each(|record| output.write_all(record).map(|()| written += 1));
    if !before.is_file() {
        return (written, result);
    }
    if result.is_err() && is_ours {
        let whole: u64 = records[..written].iter().map(|record| record.len() as u64).sum();
        // The write's error is the one to report, whether or not its half record goes.
        let _ = take_back(file, before.len() + whole..before.len() + output.bytes);
    }
    match file.sync_data() {
        Ok(()) => (written, result),
        Err(error) => (0, result.and(Err(error))),
    }
}

/// Leaves the file alone if another writer has changed its length, since that one may have acknowledged
/// what it wrote.
fn take_back(file: &File, half_record: Range<u64>) -> io::Result<()> {
    if !half_record.is_empty() && file.metadata()?.len() == half_record.end {
        file.set_len(half_record.start)?;
    }
    Ok(())
}

/// `write_all` does not say how far it got.
struct Counting<'a> {
    file: &'a File,
    bytes: u64,
}

impl Write for Counting<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.file.write(bytes)?;
        self.bytes += length as u64;
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_half_record_is_taken_back_unless_another_writer_has_appended() {
        for (content, left) in [("one\ntw", "one\n"), ("one\nother\ntw", "one\nother\ntw")] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(file.path(), content).unwrap();
            take_back(file.as_file(), 4..6).unwrap();
            assert_eq!(std::fs::read_to_string(file.path()).unwrap(), left);
        }
    }
}
