//! Finds the files of one server, and reads each in its format.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use apus_message::Kind;

use super::conf::{self, Format};
use super::script;
use super::server::{Class, Server};
use crate::commands::import::draft::Draft;
use crate::commands::import::input::{Input, Place};

/// Each file's key in tibemsd.conf, the start of its usual name, and its format.
pub const FILES: [(&str, &str, Format); 9] = [
    ("queues", "queues", Format::Destinations(Kind::Queue)),
    ("topics", "topics", Format::Destinations(Kind::Topic)),
    ("bridges", "bridges", Format::Bridges),
    ("routes", "routes", Format::Sections(Class::Route)),
    ("factories", "factories", Format::Sections(Class::Factory)),
    ("users", "users", Format::Users),
    ("groups", "groups", Format::Groups),
    ("acl_list", "acl", Format::Acl),
    ("durables", "durables", Format::Durables),
];
/// In a directory, other files are not taken for scripts: they may be manuals, logs or backups.
const SCRIPT_EXTENSIONS: [&str; 13] =
    ["", "adm", "admin", "bat", "cmd", "conf", "ems", "emsadmin", "ksh", "scr", "script", "sh", "txt"];
const MAX_DIRECTORY_ENTRIES: usize = 1000;
const MAX_TOTAL_BYTES: usize = 16 << 20;

struct Reader<'a> {
    server: Server,
    draft: &'a mut Draft,
    /// Canonical paths, so that no file is read twice.
    read: BTreeSet<PathBuf>,
    bytes: usize,
}

pub fn read(paths: &[PathBuf], draft: &mut Draft) -> Result<Server, String> {
    let mut reader = Reader { server: Server::default(), draft, read: BTreeSet::new(), bytes: 0 };
    let mut unread = Vec::new();
    for path in paths {
        if path.is_dir() {
            unread.extend(reader.directory(path)?);
        } else {
            reader.file(path)?;
        }
    }
    unread.retain(|(path, ..)| !reader.has_read(path));
    for (_, place, reason) in unread {
        reader.draft.note(&place, format!("this is not read: {reason}"));
    }
    Ok(reader.server)
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn format_by_name(path: &Path) -> Option<Format> {
    let name = file_name(path);
    let stem = name.strip_suffix(".conf")?;
    let mut formats = FILES.into_iter().chain([("", "tibemsd", Format::Main)]);
    formats.find(|(_, usual, _)| stem.starts_with(usual)).map(|(.., format)| format)
}

fn entries(directory: &Path) -> Result<Vec<PathBuf>, String> {
    let listing = fs::read_dir(directory).and_then(|listing| {
        listing.take(MAX_DIRECTORY_ENTRIES + 1).map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, _>>()
    });
    let shown = directory.display();
    let mut paths = listing.map_err(|error| format!("{shown}: cannot read it: {error}"))?;
    if paths.len() > MAX_DIRECTORY_ENTRIES {
        return Err(format!(
            "{shown}: it has more than {MAX_DIRECTORY_ENTRIES} entries; name the server's files"
        ));
    }
    paths.retain(|path| !file_name(path).starts_with('.'));
    paths.sort();
    Ok(paths)
}

impl Reader<'_> {
    fn has_read(&self, path: &Path) -> bool {
        path.canonicalize().is_ok_and(|path| self.read.contains(&path))
    }

    /// Without a format it is a script.
    fn apply(&mut self, path: &Path, input: &Input, format: Option<Format>) -> Result<(), String> {
        if !self.read.insert(path.canonicalize().unwrap_or_else(|_| path.into())) {
            return Ok(());
        }
        self.bytes += input.text.len();
        if self.bytes > MAX_TOTAL_BYTES {
            return Err(format!(
                "{}: the files together are larger than {} MiB",
                input.place,
                MAX_TOTAL_BYTES >> 20
            ));
        }
        if let Some(first) = self.server.main.as_ref().filter(|_| format == Some(Format::Main)) {
            return Err(format!("{}: {first} describes a server already; import one at a time", input.place));
        }
        // A script that makes queues is easily called queues.conf.
        match format.filter(|_| !script::is_script(input)) {
            Some(format) => conf::read(format, input, &mut self.server, self.draft),
            None => script::read(input, &mut self.server, self.draft),
        }
        Ok(())
    }

    fn file(&mut self, path: &Path) -> Result<(), String> {
        let input = Input::require(path)?;
        let names_a_server = || {
            input
                .statements()
                .any(|(_, line)| line.split_once('=').is_some_and(|(key, _)| key.trim() == "server"))
        };
        match format_by_name(path) {
            Some(format) if format != Format::Main => self.apply(path, &input, Some(format)),
            None if script::is_script(&input) => self.apply(path, &input, None),
            None if !names_a_server() => Err(format!("{}: {}", input.place, why_not(path))),
            _ => {
                self.apply(path, &input, Some(Format::Main))?;
                let directory = path.parent().filter(|parent| *parent != Path::new(""));
                self.companions(directory.unwrap_or(Path::new(".")))
            }
        }
    }

    /// Returns what it has not read, and why.
    fn directory(&mut self, directory: &Path) -> Result<Vec<(PathBuf, Place, String)>, String> {
        let (paths, before) = (entries(directory)?, self.read.len());
        let mains: Vec<_> = paths.iter().filter(|path| format_by_name(path) == Some(Format::Main)).collect();
        match (mains.iter().find(|path| file_name(path) == "tibemsd.conf"), &mains[..]) {
            (Some(main), _) | (None, [main]) => self.file(main)?,
            (None, []) => self.companions(directory)?,
            _ => {
                return Err(format!("{}: it has several tibemsd*.conf files; name one", directory.display()));
            }
        }
        let mut unread = Vec::new();
        for path in paths {
            let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
            let may_be_script = path.is_file() && SCRIPT_EXTENSIONS.contains(&extension.as_str());
            let (place, reason) = match may_be_script.then(|| Input::read(&path)) {
                Some(Ok(input)) if script::is_script(&input) => {
                    self.apply(&path, &input, None)?;
                    continue;
                }
                Some(Ok(input)) if input.statements().next().is_none() => continue,
                Some(Err(problem)) => problem,
                _ => (Place::whole(&path), why_not(&path).into()),
            };
            unread.push((path, place, reason));
        }
        if self.read.len() == before {
            let shown = directory.display();
            let example = unread.first().map(|(_, place, reason)| format!(" ({place}: {reason})"));
            let example = example.unwrap_or_default();
            return Err(format!(
                "{shown}: it holds no tibemsd.conf, queues.conf or the like, and no admin script{example}"
            ));
        }
        Ok(unread)
    }

    /// Reads the files that the main one names, or else those of the usual names.
    fn companions(&mut self, directory: &Path) -> Result<(), String> {
        let paths = entries(directory)?;
        let beside = |name: &str| paths.iter().find(|path| file_name(path) == name.to_lowercase()).cloned();
        for (key, usual, format) in FILES {
            let path = match self.server.setting(key) {
                None => beside(&format!("{usual}.conf")),
                Some(setting) => {
                    // The files have usually been copied, so the one beside goes before an absolute path.
                    let named = setting.value.replace('\\', "/");
                    let copy = beside(named.rsplit('/').next().unwrap_or_default());
                    let mut candidates = [Some(directory.join(&named)), copy];
                    candidates.rotate_left(usize::from(Path::new(&named).is_absolute()));
                    let found = candidates.into_iter().flatten().find(|path| path.is_file());
                    let found = found.ok_or("it is not there; copy it beside this file");
                    self.draft.accept(&setting.place, format_args!("the file `{named}`"), found)
                }
            };
            if let Some(path) = path.filter(|path| path.is_file()) {
                self.apply(&path, &Input::require(&path)?, Some(format))?;
            }
        }
        Ok(())
    }
}

fn why_not(path: &Path) -> &'static str {
    match file_name(path).as_str() {
        _ if path.is_dir() => "it is a directory; to have it read, name it too",
        _ if format_by_name(path).is_some() => "the server does not use it; to have it read, name it",
        "stores.conf" => "Apus has one journal, and always syncs it",
        "transports.conf" | "tibrvcm.conf" | "channels.conf" => {
            "Apus has no Rendezvous, FTL or multicast transports"
        }
        name if name.ends_with(".json") => {
            "a JSON configuration cannot be imported; give .conf files or a script"
        }
        _ => "it is neither one of the .conf files of EMS, by its name, nor an admin script",
    }
}
