//! The clients' connections to all listeners, for operators to see.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use apus_message::{MAX_NAME_BYTES, Timestamp};
use parking_lot::Mutex;

use crate::services::{Identity, Principal};

/// Counts up from 1 in each run of the router.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ConnectionId(pub u64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClientConnection {
    pub id: ConnectionId,
    /// Its listener's section.
    pub protocol: &'static str,
    pub peer: SocketAddr,
    pub tls: bool,
    pub since: Timestamp,
    /// The latest, of a connection over which several call.
    pub user: Option<String>,
    pub client_id: Option<String>,
}

#[derive(Default)]
struct Connections {
    last: ConnectionId,
    open: BTreeMap<ConnectionId, ClientConnection>,
}

#[derive(Clone, Default)]
pub struct Clients(Arc<Mutex<Connections>>);

/// Keeps a connection listed until it is dropped.
pub struct ListedConnection {
    clients: Clients,
    id: ConnectionId,
}

impl Clients {
    pub fn add(
        &self,
        protocol: &'static str,
        peer: SocketAddr,
        tls: bool,
        since: Timestamp,
    ) -> ListedConnection {
        let mut connections = self.0.lock();
        connections.last.0 += 1;
        let id = connections.last;
        let connection = ClientConnection { id, protocol, peer, tls, since, user: None, client_id: None };
        connections.open.insert(id, connection);
        ListedConnection { clients: self.clone(), id }
    }

    pub fn count(&self) -> u64 {
        self.0.lock().open.len() as u64
    }

    /// Oldest first.
    pub fn list(&self) -> Vec<ClientConnection> {
        self.0.lock().open.values().cloned().collect()
    }
}

impl ListedConnection {
    pub fn id(&self) -> ConnectionId {
        self.id
    }

    pub fn set_user(&self, user: &Principal) {
        if let Some(Identity::User(name)) = user.identity() {
            self.change(|connection| connection.user = Some(name.clone()));
        }
    }

    pub fn set_client_id(&self, client_id: &str) {
        self.change(|connection| connection.client_id = Some(format!("{client_id:.MAX_NAME_BYTES$}")));
    }

    fn change(&self, change: impl FnOnce(&mut ClientConnection)) {
        self.clients.0.lock().open.entry(self.id).and_modify(change);
    }
}

impl Drop for ListedConnection {
    fn drop(&mut self) {
        self.clients.0.lock().open.remove(&self.id);
    }
}
