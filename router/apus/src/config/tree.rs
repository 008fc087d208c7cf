//! The configuration before it has types: text in maps and lists, each part knowing its file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::ConfigError;

const MAX_FILE_BYTES: u64 = 16 << 20;

pub struct Source {
    pub name: String,
    pub text: String,
    /// Where its relative paths start.
    pub directory: PathBuf,
    /// The canonical path, if it has one. Text and pipes have none.
    pub file: Option<PathBuf>,
}

impl Source {
    pub fn new(name: String, text: &str, directory: &Path) -> Self {
        Self {
            name,
            text: text.trim_start_matches('\u{feff}').into(),
            directory: directory.into(),
            file: None,
        }
    }

    pub fn load(file: &Path) -> Result<Self, ConfigError> {
        let name = file.display().to_string();
        let failed = |error: io::Error| ConfigError::new(&name, None, format!("cannot read it: {error}"));
        let mut bytes = Vec::new();
        File::open(file)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(failed)?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(ConfigError::new(
                &name,
                None,
                format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20),
            ));
        }
        let text = str::from_utf8(&bytes).map_err(|error| {
            let line = bytes[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
            ConfigError::new(&name, Some(line), "this is not UTF-8 text; save the file as UTF-8".into())
        })?;
        let mut directory = std::path::absolute(file).map_err(failed)?;
        directory.pop();
        Ok(Self { file: file.canonicalize().ok(), ..Self::new(name, text, &directory) })
    }
}

pub struct Node {
    pub source: Rc<Source>,
    pub shape: Shape,
    /// The text as the file has it, if `${NAME}` has been replaced in it.
    pub written: Option<String>,
}

pub enum Shape {
    Empty,
    /// As it was written. Whether `007` is a number or a name is up to the key that holds it.
    Text(String),
    List(Vec<Node>),
    Map(BTreeMap<String, Node>),
}

impl Node {
    /// The value of a key, or the element of a list with this index.
    pub fn get(&self, step: &str) -> Option<&Node> {
        match &self.shape {
            Shape::Map(entries) => entries.get(step),
            Shape::List(elements) => elements.get(step.parse::<usize>().ok()?),
            Shape::Empty | Shape::Text(_) => None,
        }
    }

    /// The file that holds the key at `path`, or the nearest one above it.
    pub fn source_of(&self, path: &[impl AsRef<str>]) -> &Source {
        &path.iter().fold(self, |node, step| node.get(step.as_ref()).unwrap_or(node)).source
    }

    pub fn entries(&self) -> impl Iterator<Item = (&String, &Node)> {
        let entries = if let Shape::Map(entries) = &self.shape { Some(entries) } else { None };
        entries.into_iter().flatten()
    }
}
