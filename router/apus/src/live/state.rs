//! A file and the stored objects, and what they come to together.

use std::collections::BTreeMap;
use std::sync::Arc;

use apus_kernel::Settings;
use apus_kernel::services::{Change, ObjectStatus, Store};
use serde_json::Value;

use crate::Config;
use crate::config::{Entry, Merged, ObjectId, hidden};

/// The kind, a slash and the name follow. The value is the settings in JSON, as they were given.
const RECORDS: &str = "configuration/object/";

pub struct Stored {
    pub settings: Value,
    /// Another version of the router may have made it.
    pub entry: Result<Entry, String>,
}

pub struct State {
    pub file: Arc<Config>,
    pub stored: BTreeMap<ObjectId, Arc<Stored>>,
    pub merged: Merged,
}

/// Without settings, it deletes the record.
pub fn record(id: &ObjectId, settings: Option<&Value>) -> Change {
    let key = format!("{RECORDS}{}/{}", id.kind, id.name);
    match settings {
        Some(settings) => Change::Put { key, value: settings.to_string().into() },
        None => Change::Delete { key },
    }
}

impl State {
    pub fn recover(file: Arc<Config>, store: &dyn Store) -> Self {
        let stored = store.records(RECORDS).into_iter().map(|(key, value)| {
            let (kind, name) = key.split_once('/').unwrap_or((&key, ""));
            let stored = match serde_json::from_slice(&value) {
                Ok(settings) => Stored { entry: Entry::read(kind, name, &settings), settings },
                Err(error) => Stored {
                    entry: Err(format!("its record cannot be read: {error}")),
                    settings: Value::Null,
                },
            };
            (ObjectId { kind: kind.into(), name: name.into() }, Arc::new(stored))
        });
        Self::new(file, stored.collect())
    }

    fn new(file: Arc<Config>, stored: BTreeMap<ObjectId, Arc<Stored>>) -> Self {
        let mut merged = file.merge(stored.values().filter_map(|stored| stored.entry.as_ref().ok()));
        let unreadable =
            stored.iter().filter_map(|(id, it)| Some((id.clone(), it.entry.as_ref().err()?.clone())));
        merged.set_aside.extend(unreadable);
        Self { file, stored, merged }
    }

    pub fn with_file(&self, file: Arc<Config>) -> Self {
        Self::new(file, self.stored.clone())
    }

    pub fn with(&self, id: ObjectId, object: Stored) -> Self {
        let mut stored = self.stored.clone();
        stored.insert(id, Arc::new(object));
        Self::new(self.file.clone(), stored)
    }

    pub fn without(&self, id: &ObjectId) -> Self {
        let mut stored = self.stored.clone();
        stored.remove(id);
        Self::new(self.file.clone(), stored)
    }

    pub fn is_in_effect(&self, id: &ObjectId) -> bool {
        self.stored.contains_key(id) && !self.merged.set_aside.contains_key(id)
    }

    /// The first object that is in effect now and would not be in `next`, with the reason.
    pub fn casualty<'a>(&self, next: &'a Self) -> Option<(&'a ObjectId, &'a String)> {
        next.merged.set_aside.iter().find(|(id, _)| self.is_in_effect(id))
    }

    pub fn amended_settings(&self) -> Option<Settings> {
        (!self.stored.is_empty()).then(|| self.merged.config.swiftlet_settings())
    }

    pub fn log_problems(&self, before: Option<&Self>) {
        for (id, problem) in &self.merged.set_aside {
            if before.is_none_or(|before| before.is_in_effect(id)) {
                tracing::error!(
                    "the stored {id} is not in effect: {problem}; it is kept until that is mended or `apus delete` removes it"
                );
            }
        }
    }

    /// The file's, and then the API's.
    pub fn objects(&self) -> Vec<ObjectStatus> {
        let status = |ObjectId { kind, name }, settings: Value, is_from_file, problem| ObjectStatus {
            kind,
            name,
            settings: settings.to_string(),
            is_from_file,
            problem,
        };
        let of_file = self.file.objects().into_iter().map(|(id, settings)| status(id, settings, true, None));
        let of_api = self.stored.iter().map(|(id, stored)| {
            let shown = stored
                .entry
                .as_ref()
                .map_or_else(|_| hidden(stored.settings.clone()), |entry| entry.shown.clone());
            status(id.clone(), shown, false, self.merged.set_aside.get(id).cloned())
        });
        of_file.chain(of_api).collect()
    }
}
