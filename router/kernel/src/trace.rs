//! Trace spaces: detail about one subject that an operator switches on while the router runs.
//! The trace swiftlet sets the switches; a space that is off costs one atomic load.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::RwLock;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Space {
    Jndi,
    Routing,
    Queue,
    Bridge,
    Protocol,
}

impl Space {
    pub const ALL: [Space; 5] = [Self::Jndi, Self::Routing, Self::Queue, Self::Bridge, Self::Protocol];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Jndi => "jndi",
            Self::Routing => "routing",
            Self::Queue => "queue",
            Self::Bridge => "bridge",
            Self::Protocol => "protocol",
        }
    }
}

/// Says which names a space shows.
pub type NameFilter = Box<dyn Fn(&str) -> bool + Send + Sync>;

#[derive(Default)]
pub struct Tracer([(AtomicBool, RwLock<Option<NameFilter>>); Space::ALL.len()]);

impl Tracer {
    /// `None` switches the space off.
    pub fn switch(&self, space: Space, filter: Option<NameFilter>) {
        let (is_on, current) = &self.0[space as usize];
        let mut current = current.write();
        is_on.store(filter.is_some(), Ordering::Relaxed);
        *current = filter;
    }

    /// For a caller that would have to work to find out what to say.
    pub fn is_on(&self, space: Space) -> bool {
        self.0[space as usize].0.load(Ordering::Relaxed)
    }

    /// Logs an event about `name`, with control characters escaped, since clients choose much of it.
    pub fn event(&self, space: Space, name: &str, event: fmt::Arguments<'_>) {
        if self.is_on(space) && self.0[space as usize].1.read().as_ref().is_some_and(|shows| shows(name)) {
            let escape =
                |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
            let line: String = format!("{name}: {event}").chars().map(escape).collect();
            tracing::info!(target: "apus_trace", "trace {} {line}", space.as_str());
        }
    }
}
