//! Errors of the configuration. They arise at a path of keys, and get their file and line afterwards.

use std::fmt;

use serde::de::{Expected, Unexpected};

use super::redaction::Redaction;
use super::tree::{Node, Shape, Source};
use super::yaml;

const MAX_SHOWN_CHARACTERS: usize = 600;
const PASSWORD_FORM: &str = "expected a single value; put the password in quotes";
const STRAY_TEXT: &str =
    "this line has text that is no valid key; write `key: value`, with a password in quotes";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigError {
    pub file: String,
    /// `None` if it concerns the file as a whole.
    pub line: Option<usize>,
    pub message: String,
}

impl ConfigError {
    pub(super) fn new(file: &str, line: Option<usize>, message: String) -> Self {
        Self { file: file.into(), line, message }
    }

    pub(super) fn at(source: &Source, path: &[String], problem: impl fmt::Display) -> Self {
        let key = if path.is_empty() { String::new() } else { format!("`{}`: ", path.join(".")) };
        Self::new(&source.name, Some(yaml::line_of(&source.text, path)), format!("{key}{problem}"))
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(formatter, "{}{line}: ", self.file)?;
        // The message quotes the file, which may be the wrong one altogether.
        let mut characters = self.message.chars();
        for character in characters.by_ref().take(MAX_SHOWN_CHARACTERS) {
            if character.is_control() {
                write!(formatter, "{}", character.escape_default())?;
            } else {
                write!(formatter, "{character}")?;
            }
        }
        formatter.write_str(if characters.next().is_some() { "..." } else { "" })
    }
}

impl std::error::Error for ConfigError {}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    path: Vec<String>,
    message: String,
}

impl Problem {
    pub fn at(path: &[&str], message: impl fmt::Display) -> Self {
        Self { path: path.iter().map(|&step| step.into()).collect(), message: message.to_string() }
    }

    /// Extends the path outwards, as the error passes up the tree.
    pub fn under(mut self, step: impl fmt::Display) -> Self {
        self.path.insert(0, step.to_string());
        self
    }

    pub fn locate(mut self, root: &Node) -> ConfigError {
        let node = self.path.iter().try_fold(root, |node, step| node.get(step));
        let redaction = node.map(Redaction::of).unwrap_or_default();
        self.message = redaction.apply(&self.message);
        let error = ConfigError::at(root.source_of(&self.path), &self.path, &self.message);
        let message = self.without_password(root).unwrap_or(error.message);
        ConfigError { message: format!("{message}{}", redaction.sources(&message)), ..error }
    }

    /// Other words for a problem whose own might quote a password. A slip of the pen can turn one into
    /// a key, or into the value of another key nearby.
    fn without_password(&self, root: &Node) -> Option<String> {
        let password = self.path.iter().position(|step| step.to_lowercase().contains("password"));
        let is_near_one = matches!(&self.path[..], [_, list, ..] if ["replications", "foreign", "users", "routers"].contains(&list.as_str()));
        // A url may hold one.
        let is_near_one = is_near_one || matches!(&self.path[..], [_, list, _] if list == "connectors");
        if password.is_none() && !is_near_one {
            return None;
        }
        let node = self.path.iter().try_fold(root, |node, step| node.get(step))?;
        let (key, parents) = self.path.split_last()?;
        let is_stray = matches!(node.shape, Shape::Empty) && self.message.starts_with("unknown key");
        let (shown, problem) = match password {
            Some(step) if step < parents.len() && self.path[step] == "password" => {
                (&self.path[..=step], PASSWORD_FORM)
            }
            _ if is_stray || key.contains("${") || (parents == ["auth", "users"] && key.contains(':')) => {
                (parents, STRAY_TEXT)
            }
            _ => (&self.path[..], self.message.split_once(", found \"")?.0),
        };
        Some(format!("`{}`: {problem}", shown.join(".")))
    }
}

impl serde::de::Error for Problem {
    fn custom<T: fmt::Display>(message: T) -> Self {
        match message.to_string().as_str() {
            "invalid socket address syntax" => {
                Self::at(&[], "expected an IP address and a port, such as 127.0.0.1:5672")
            }
            message => Self::at(&[], message),
        }
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::invalid_value(found, expected)
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        match found {
            Unexpected::Str(text) => Self::custom(format!("expected {expected}, found {text:?}")),
            Unexpected::Unsigned(0) => Self::custom("expected a number above zero"),
            Unexpected::Seq => Self::custom(format!("expected {expected}, found a list")),
            Unexpected::Unit => Self::custom(format!("expected {expected}, found nothing")),
            _ => Self::custom(format!("expected {expected}, found {found}")),
        }
    }

    fn unknown_field(key: &str, valid: &'static [&'static str]) -> Self {
        let key = key.to_lowercase();
        let likeness = |candidate: &str| strsim::jaro_winkler(&key, candidate);
        match valid.iter().max_by(|left, right| likeness(left).total_cmp(&likeness(right))) {
            Some(nearest) => Self::custom(format!("unknown key; the nearest valid key is `{nearest}`")),
            None => Self::custom("unknown key; no key belongs here"),
        }
    }

    fn missing_field(key: &'static str) -> Self {
        Self::custom(format!("the key `{key}` is missing"))
    }
}
