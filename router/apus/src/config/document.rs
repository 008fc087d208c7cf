//! Merges a file and all that it includes into one tree.

use std::collections::btree_map::Entry;
use std::path::PathBuf;
use std::rc::Rc;

use serde::Deserialize;

use super::error::Problem;
use super::redaction::Redaction;
use super::tree::{Node, Shape, Source};
use super::{ConfigError, environment, yaml};

const MAX_FILES: usize = 256;

pub struct Document {
    /// Canonical paths, so that two spellings of one file are recognised.
    seen: Vec<PathBuf>,
}

impl Document {
    pub fn read(source: Rc<Source>) -> Result<Node, ConfigError> {
        Self { seen: source.file.iter().cloned().collect() }.read_with_includes(&source)
    }

    fn read_with_includes(&mut self, source: &Rc<Source>) -> Result<Node, ConfigError> {
        let mut root = yaml::parse(source)?;
        let includes = match &mut root.shape {
            Shape::Map(entries) => entries.get_mut("include").map(file_names).transpose(),
            Shape::Empty => Ok(None),
            _ => return Err(ConfigError::at(source, &[], "expected keys, such as `router: NAME`")),
        };
        let includes = includes.map_err(|problem| problem.under("include").locate(&root))?;
        let list = if let Shape::Map(entries) = &mut root.shape { entries.remove("include") } else { None };

        for (index, name) in includes.into_iter().flatten().enumerate() {
            let refuse = |problem: String| {
                let element = list.as_ref().and_then(|list| list.get(&index.to_string()));
                let problem = element.map(Redaction::of).unwrap_or_default().apply(&problem);
                ConfigError::at(source, &["include".into(), index.to_string()], problem)
            };
            let included = Source::load(&source.directory.join(name))
                .map_err(|error| if error.line.is_some() { error } else { refuse(error.to_string()) })?;
            if included.file.as_ref().is_some_and(|file| self.seen.contains(file)) {
                let problem = "is included twice, or in a cycle; include each file once";
                return Err(refuse(format!("{} {problem}", included.name)));
            }
            self.seen.extend(included.file.clone());
            if self.seen.len() > MAX_FILES {
                return Err(refuse(format!("a configuration may have {MAX_FILES} files at most")));
            }
            merge(&mut root, self.read_with_includes(&Rc::new(included))?, &mut Vec::new())?;
        }
        Ok(root)
    }
}

fn file_names(list: &mut Node) -> Result<Vec<String>, Problem> {
    environment::expand(list)?;
    Vec::deserialize(&*list)
}

/// Sections and their lists of names merge. One queue, connector or alias is written in one file.
fn is_section(path: &[String]) -> bool {
    match path {
        [] | [_] => true,
        [section, _] => section != "queues" && section != "topics",
        _ => false,
    }
}

fn merge(into: &mut Node, from: Node, path: &mut Vec<String>) -> Result<(), ConfigError> {
    match (&mut into.shape, from.shape) {
        (Shape::Map(_) | Shape::Empty, Shape::Empty) if is_section(path) => {}
        (Shape::Empty, shape @ Shape::Map(_)) if is_section(path) => into.shape = shape,
        (Shape::Map(entries), Shape::Map(more)) if is_section(path) => {
            for (key, value) in more {
                path.push(key.clone());
                match entries.entry(key) {
                    Entry::Vacant(place) => _ = place.insert(value),
                    Entry::Occupied(mut first) => merge(first.get_mut(), value, path)?,
                }
                path.pop();
            }
        }
        _ => {
            let first = format!("{}:{}", into.source.name, yaml::line_of(&into.source.text, path));
            return Err(ConfigError::at(&from.source, path, format!("it is also set in {first}; keep one")));
        }
    }
    Ok(())
}
