//! Client ids. The calls of one connection share an id, and keep it from all other connections.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use apus_kernel::{ClientId, ClientIds};
use apus_message::MAX_NAME_BYTES;
use parking_lot::Mutex;
use tonic::Status;

#[derive(Clone)]
pub struct ConnectionIds {
    router: ClientIds,
    /// Each with the number of calls that use it.
    held: Arc<Mutex<HashMap<String, (usize, ClientId)>>>,
}

/// One call's use of an id.
pub struct HeldId {
    connection: ConnectionIds,
    id: String,
}

impl ConnectionIds {
    pub fn new(router: &ClientIds) -> Self {
        Self { router: router.clone(), held: Arc::default() }
    }

    /// An empty id is none.
    pub fn hold(&self, id: &str) -> Result<Option<HeldId>, Status> {
        if id.is_empty() {
            return Ok(None);
        }
        if id.len() > MAX_NAME_BYTES {
            return Err(Status::invalid_argument(format!("a client id may have {MAX_NAME_BYTES} bytes")));
        }
        match self.held.lock().entry(id.into()) {
            Entry::Occupied(mut held) => held.get_mut().0 += 1,
            Entry::Vacant(place) => {
                let in_use = || {
                    Status::failed_precondition(format!("client id {id:?} is in use by another connection"))
                };
                place.insert((1, self.router.claim(id, true).ok_or_else(in_use)?));
            }
        }
        Ok(Some(HeldId { connection: self.clone(), id: id.into() }))
    }
}

impl HeldId {
    pub fn as_str(&self) -> &str {
        &self.id
    }
}

impl Drop for HeldId {
    fn drop(&mut self) {
        let mut held = self.connection.held.lock();
        let (calls, _) = held.get_mut(&self.id).expect("a held id is listed");
        *calls -= 1;
        if *calls == 0 {
            held.remove(&self.id);
        }
    }
}
