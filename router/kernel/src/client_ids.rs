//! Keeps JMS client ids unique among the connections of all listeners.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

struct Holders {
    count: usize,
    sole: bool,
}

#[derive(Clone, Default)]
pub struct ClientIds(Arc<Mutex<HashMap<String, Holders>>>);

/// Holds a client id until it is dropped.
pub struct ClientId {
    ids: ClientIds,
    id: String,
}

impl ClientIds {
    /// Fails if the id is in use, and either its holder or the newcomer wants it alone.
    pub fn claim(&self, id: &str, sole: bool) -> Option<ClientId> {
        let mut ids = self.0.lock();
        let holders = ids.entry(id.into()).or_insert(Holders { count: 0, sole });
        if holders.count > 0 && (sole || holders.sole) {
            return None;
        }
        holders.count += 1;
        Some(ClientId { ids: self.clone(), id: id.into() })
    }
}

impl Drop for ClientId {
    fn drop(&mut self) {
        let mut ids = self.ids.0.lock();
        let holders = ids.get_mut(&self.id).expect("a held id is listed");
        holders.count -= 1;
        if holders.count == 0 {
            ids.remove(&self.id);
        }
    }
}
