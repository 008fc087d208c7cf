//! What the journal keeps of a bridge: the selector that it was made with, and how to delete its
//! subscription when the configuration no longer says.

use std::sync::Arc;

use apus_kernel::BoxError;
use apus_kernel::services::{Change, Position, Store};
use apus_message::QueueName;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::json;

use crate::{Condition, ForeignBridge};

const RECORDS: &str = "bridge/foreign/";

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
struct Record {
    /// False once it is deleted.
    exists: bool,
    selector: Condition,
    #[serde(serialize_with = "with_secrets")]
    subscription: Option<ForeignBridge>,
}

fn with_secrets<S: Serializer>(settings: &Option<ForeignBridge>, serializer: S) -> Result<S::Ok, S::Error> {
    let revealed = settings.as_ref().map(|settings| {
        let mut keys = json!(settings);
        keys["password"] = json!(settings.password.as_ref().map(|password| &password.0));
        for (name, value) in &settings.jndi_properties {
            keys["jndi-properties"][name] = json!(value.0);
        }
        keys
    });
    revealed.serialize(serializer)
}

pub struct Memory {
    store: Arc<dyn Store>,
    key: String,
    record: Mutex<Record>,
}

impl Memory {
    pub fn new(store: Arc<dyn Store>, name: &QueueName) -> Self {
        Self { store, key: format!("{RECORDS}{name}"), record: Mutex::default() }
    }

    pub fn recover(store: &Arc<dyn Store>) -> Result<Vec<(QueueName, Self)>, BoxError> {
        let recover = |(name, value): (String, bytes::Bytes)| {
            // The error's own text might quote a password.
            let record = serde_json::from_slice(&value)
                .map_err(|_| format!("the journal's record of bridge `{name}` cannot be read"))?;
            let name = name.parse()?;
            let memory = Self { record: Mutex::new(record), ..Self::new(store.clone(), &name) };
            Ok((name, memory))
        };
        store.records(RECORDS).into_iter().map(recover).collect()
    }

    /// The change is permanent once the position is synced.
    fn change(&self, change: impl FnOnce(&mut Record)) -> Position {
        let mut record = self.record.lock();
        let before = record.clone();
        change(&mut record);
        if *record != before {
            let value = serde_json::to_vec(&*record).expect("settings are maps, lists and text").into();
            self.store.commit(vec![Change::Put { key: self.key.clone(), value }]);
        }
        self.store.written()
    }

    /// Puts the original selector back into `settings`, and complains, if they have another.
    pub fn note_settings(&self, settings: &mut ForeignBridge) -> Result<(), String> {
        let wanted = settings.selector.clone();
        self.change(|record| {
            if !std::mem::replace(&mut record.exists, true) {
                record.selector = wanted.clone();
            }
            settings.selector = record.selector.clone();
            record.subscription.iter_mut().for_each(|old| old.clone_from(settings));
        });
        if settings.selector == wanted {
            return Ok(());
        }
        Err(format!(
            "its `selector` is fixed at creation, and stays {:?}; to change it, delete the bridge, reload, \
             and make it again",
            settings.selector.text().unwrap_or_default()
        ))
    }

    pub fn note_deletion(&self) {
        self.change(|record| record.exists = false);
    }

    pub fn note_subscription(&self, settings: Option<&ForeignBridge>) -> Position {
        self.change(|record| record.subscription = settings.cloned())
    }

    /// The settings under which it may have a durable subscription.
    pub fn subscription(&self) -> Option<ForeignBridge> {
        self.record.lock().subscription.clone()
    }

    pub fn forget(&self) {
        self.store.commit(vec![Change::Delete { key: self.key.clone() }]);
    }
}
