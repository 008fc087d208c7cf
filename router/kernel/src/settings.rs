//! Validated settings, handed to swiftlets by type so that the kernel knows none of their keys.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::path::PathBuf;

use apus_message::{QueueName, RouterName};

use crate::Size;

/// The top-level keys, which several swiftlets read.
#[derive(Clone, Debug, PartialEq)]
pub struct RouterSettings {
    pub name: RouterName,
    pub data_dir: PathBuf,
    pub auto_create: bool,
    pub global: bool,
    pub max_message_size: Size,
    /// How many message ids are remembered, to recognise a client's resend. Zero turns that off.
    pub duplicate_window: u32,
    /// A topic whose name begins with one of these needs no entry. Requesters make such names up.
    pub ad_hoc_topic_prefixes: Vec<QueueName>,
    /// Listeners may bind addresses other than loopback: everybody has to log in, or `auth.allow-anonymous`
    /// says that they need not.
    pub allow_anonymous: bool,
}

impl RouterSettings {
    pub const DEFAULT_DUPLICATE_WINDOW: u32 = 100_000;
    /// The highest `max-message-size`, and so the most that any router takes from another.
    pub const MESSAGE_SIZE_CEILING: Size = Size::mebibytes(1024);

    pub fn is_ad_hoc_topic(&self, name: &str) -> bool {
        self.ad_hoc_topic_prefixes.iter().any(|prefix| name.starts_with(prefix.as_str()))
            && !QueueName::is_reserved(name)
    }
}

pub struct Settings {
    pub router: RouterSettings,
    sections: HashMap<TypeId, Box<dyn Any + Send + Sync>>,
}

impl Settings {
    pub fn new(router: RouterSettings) -> Self {
        Self { router, sections: HashMap::new() }
    }

    pub fn with<S: Any + Send + Sync>(mut self, section: S) -> Self {
        self.sections.insert(TypeId::of::<S>(), Box::new(section));
        self
    }

    /// A swiftlet's section, or its defaults if there is none.
    pub fn section<S: Any + Clone + Default>(&self) -> S {
        let section = self.sections.get(&TypeId::of::<S>()).and_then(|section| section.downcast_ref());
        section.cloned().unwrap_or_default()
    }
}
