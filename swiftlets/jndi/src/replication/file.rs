//! Keeps a properties file in step with this router's objects.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedMutexGuard, watch};

use super::report::Report;
use super::{Objects, blocking, changed, current, properties};

/// Each write holds `turn`, because it goes on even if a reload drops this task.
pub async fn follow(
    path: &Path,
    interval: Duration,
    mut objects: watch::Receiver<Objects>,
    report: &Report,
    turn: &Arc<OwnedMutexGuard<()>>,
) {
    loop {
        let names = current(&mut objects).await;
        let (total, file, router, turn) =
            (names.len(), path.to_owned(), report.router().to_owned(), turn.clone());
        let (written, left_out) = blocking(move || {
            let _turn = turn;
            let (text, left_out) = properties::render(&router, &names);
            (replace(&file, &properties::heading(&router), &text), left_out)
        })
        .await;
        match written {
            Ok(has_changed) => {
                let step = if has_changed { "replaced" } else { "found unchanged" };
                report.trace(format_args!("{step} {}", path.display()));
                report.up(total - left_out.len(), left_out);
            }
            Err(error) => report.down(&format!("cannot write {}: {error}", path.display())),
        }
        let _ = tokio::time::timeout(interval, changed(&mut objects)).await;
    }
}

/// Replaces the file in one step, unless it holds `text` already. Says whether it did.
fn replace(path: &Path, heading: &str, text: &str) -> io::Result<bool> {
    // A symbolic link stays one.
    let path = &fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let (mut old, mut permissions) = (Vec::new(), Permissions::from_mode(0o644));
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => {
            permissions = metadata.permissions();
            File::open(path)?.take(text.len() as u64 + 1).read_to_end(&mut old)?;
        }
        Ok(_) => return Err(io::Error::other("it is not a regular file")),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        Err(error) => return Err(error),
    }
    if old == text.as_bytes() {
        return Ok(false);
    }
    if !old.is_empty() && !old.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&old).starts_with(heading.as_bytes()) {
        return Err(io::Error::other("this router did not write it; remove it, or choose another `file`"));
    }
    let directory = path.parent().unwrap_or(path);
    fs::create_dir_all(directory)?;
    // A temporary file's errors hold its random name, which would make each failure look new.
    let mut new = tempfile::NamedTempFile::new_in(directory).map_err(|error| error.kind())?;
    new.as_file_mut().write_all(text.as_bytes())?;
    new.as_file().set_permissions(permissions)?;
    new.as_file().sync_all()?;
    new.persist(path)?;
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_keeps_the_whole_old_text_and_the_permissions_stay() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("new/jndi.properties");
        assert!(replace(&path, "# hq", "# hq\nold").unwrap());
        assert!(!replace(&path, "# hq", "# hq\nold").unwrap());
        fs::set_permissions(&path, Permissions::from_mode(0o640)).unwrap();
        let reader = File::open(&path).unwrap();
        assert!(replace(&path, "# hq", "# hq\n").unwrap());
        assert_eq!(io::read_to_string(reader).unwrap(), "# hq\nold");
        assert_eq!(fs::read_to_string(&path).unwrap(), "# hq\n");
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o640);
    }

    #[test]
    fn anothers_file_is_left_alone() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "queue.mine=mine").unwrap();
        assert!(replace(file.path(), "# hq", "# hq\n").unwrap_err().to_string().contains("did not write"));
        assert_eq!(fs::read_to_string(&file).unwrap(), "queue.mine=mine");
    }
}
