//! The configuration in the making. Each entry knows its origin, so that one which the router would refuse
//! can be turned into a note.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::path::Path;

use apus::Config;

use super::input::Place;
use super::yaml::{Value, one_line};

/// What `apus check` reads.
const MAX_OUTPUT_BYTES: usize = 16 << 20;
/// Each costs a pass over the whole configuration. The readers catch the common faults themselves.
const MAX_REFUSED_ENTRIES: usize = 100;
const MAX_NOTE_CHARS: usize = 600;

/// In the order of the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    Name,
    Top,
    Amqp,
    Grpc,
    Queues,
    Topics,
    Bridges,
    Routing,
    Connectors,
    StaticRoutes,
    Links,
    Aliases,
    RemoteQueues,
    Factories,
    Replications,
    Auth,
    Users,
    Routers,
    Groups,
}

impl Section {
    fn path(self) -> &'static [&'static str] {
        match self {
            Self::Name | Self::Top => &[],
            Self::Amqp => &["amqp"],
            Self::Grpc => &["grpc"],
            Self::Queues => &["queues"],
            Self::Topics => &["topics"],
            Self::Bridges => &["bridges", "local"],
            Self::Routing => &["routing"],
            Self::Connectors => &["routing", "connectors"],
            Self::StaticRoutes => &["routing", "static-routes"],
            Self::Links => &["routing", "links"],
            Self::Aliases => &["jndi", "aliases"],
            Self::RemoteQueues => &["jndi", "remote-queues"],
            Self::Factories => &["jndi", "connection-factories"],
            Self::Replications => &["jndi", "replications"],
            Self::Auth => &["auth"],
            Self::Users => &["auth", "users"],
            Self::Routers => &["auth", "routers"],
            Self::Groups => &["auth", "groups"],
        }
    }

    /// A list's keys only order and merge its elements.
    fn is_list(self) -> bool {
        matches!(self, Self::Bridges | Self::RemoteQueues)
    }
}

type Key = (Section, String);

#[derive(Default)]
pub struct Draft {
    entries: BTreeMap<Key, (Value, Place)>,
    notes: BTreeSet<(Place, String)>,
    remarks: BTreeSet<&'static str>,
}

impl Draft {
    /// Adds an entry, or adds to it.
    pub fn put(&mut self, section: Section, key: &str, value: impl Into<Value>, place: &Place) {
        match self.entries.entry((section, key.into())) {
            Entry::Vacant(vacant) => _ = vacant.insert((value.into(), place.clone())),
            Entry::Occupied(mut known) => {
                if known.get_mut().0.merge(value.into()) {
                    self.note(place, format!("`{key}` is defined twice; this definition counts"));
                }
            }
        }
    }

    pub fn get(&self, section: Section, key: &str) -> Option<&(Value, Place)> {
        self.entries.get(&(section, key.into()))
    }

    pub fn has_any(&self, section: Section) -> bool {
        self.entries.keys().any(|(known, _)| *known == section)
    }

    pub fn note(&mut self, place: &Place, text: impl Display) {
        self.notes.insert((place.clone(), text.to_string().chars().take(MAX_NOTE_CHARS).collect()));
    }

    /// A note that would be the same at many places, and is made only at the first.
    pub fn remark(&mut self, place: &Place, text: &'static str) {
        if self.remarks.insert(text) {
            self.note(place, text);
        }
    }

    /// Notes that `what` is left out, if `checked` gives a reason.
    pub fn accept<T>(
        &mut self,
        place: &Place,
        what: impl Display,
        checked: Result<T, impl Display>,
    ) -> Option<T> {
        checked.map_err(|reason| self.leave_out(place, what, reason)).ok()
    }

    pub fn leave_out(&mut self, place: &Place, what: impl Display, reason: impl Display) {
        let what: String = what.to_string().chars().take(MAX_NOTE_CHARS / 2).collect();
        self.note(place, format!("{what} is left out: {reason}"));
    }

    /// The configuration with the notes at its head, and the notes alone.
    pub fn finish(mut self, product: &str) -> Result<(String, Vec<String>), String> {
        let body = self.checked_body()?;
        let notes: Vec<String> =
            self.notes.iter().map(|(place, text)| one_line(&format!("{place}: {text}"))).collect();
        let mut text = format!("# Imported from {product} by `apus import`.\n");
        if !notes.is_empty() {
            text += "#\n# Not carried over, or not with quite the same meaning:\n";
            text.extend(notes.iter().map(|note| format!("#   {note}\n")));
        }
        text += &format!("\n{body}\n");
        if text.len() > MAX_OUTPUT_BYTES {
            return Err(format!(
                "with its {} notes the result is larger than the {} MiB that a configuration file may have",
                notes.len(),
                MAX_OUTPUT_BYTES >> 20
            ));
        }
        Ok((text, notes))
    }

    fn checked_body(&mut self) -> Result<String, String> {
        let mut refused = 0;
        loop {
            let (lines, owners) = self.lines();
            let body = lines.join("\n");
            let Err(error) = Config::from_text(&body, Path::new(".")) else { return Ok(body) };
            let owner = error.line.and_then(|line| owners.range(..=line).next_back());
            let owner = owner.map(|(_, &key)| key.clone()).filter(|(section, _)| *section != Section::Name);
            let Some((_, place)) = owner.and_then(|key| self.entries.remove(&key)) else {
                return Err(format!("no valid configuration comes of this: {}", error.message));
            };
            refused += 1;
            if refused > MAX_REFUSED_ENTRIES {
                let cause = error.message;
                return Err(format!(
                    "{place}: more than {MAX_REFUSED_ENTRIES} entries are invalid, as here: {cause}"
                ));
            }
            self.leave_out(&place, "this entry", error.message);
        }
    }

    /// With the entry that begins at each line, counted from 1.
    fn lines(&self) -> (Vec<String>, BTreeMap<usize, &Key>) {
        let (mut lines, mut owners) = (Vec::new(), BTreeMap::new());
        let mut open: &[&str] = &[];
        for (key, (value, _)) in &self.entries {
            let (section, name) = key;
            let path = section.path();
            let shared = open.iter().zip(path).take_while(|(old, new)| old == new).count();
            owners.insert(lines.len() + 1, key);
            for (depth, step) in path.iter().enumerate().skip(shared) {
                lines.extend((depth == 0).then(String::new));
                lines.push(format!("{}{step}:", "  ".repeat(depth)));
            }
            open = path;
            value.write((!section.is_list()).then_some(name), 2 * path.len(), &mut lines);
        }
        (lines, owners)
    }
}
