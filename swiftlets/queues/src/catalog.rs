//! The queue manager's keyed records: which durable queues exist, how far each has offered, and which
//! are paused.

use std::collections::BTreeMap;

use apus_kernel::BoxError;
use apus_kernel::services::{Change, Position, QueueId, Store};
use bytes::Bytes;
use prost::Message;

use crate::queue::Role;

const DEFINITIONS: &str = "queues/definition/";
const OFFERS: &str = "queues/offer/";
const PAUSES: &str = "queues/paused/";

#[derive(Clone, PartialEq, Message)]
struct Definition {
    /// A queue's name, a lane's or an outbox's key, or a subscription's label.
    #[prost(string, tag = 1)]
    name: String,
    #[prost(bool, tag = 2)]
    is_lane: bool,
    /// It comes from the configuration, and goes once it is empty and no longer listed there.
    #[prost(bool, tag = 3)]
    configured: bool,
    /// The topic manager's own record.
    #[prost(bytes = "bytes", optional, tag = 4)]
    subscription: Option<Bytes>,
    #[prost(bool, tag = 5)]
    is_outbox: bool,
}

pub(crate) struct Recovered {
    pub id: QueueId,
    pub role: Role,
    pub configured: bool,
    pub offered: Position,
    pub paused: bool,
}

/// Nothing for a queue that ends with the router.
pub(crate) fn define(id: QueueId, role: &Role, configured: bool) -> Option<Change> {
    let (name, subscription) = match role {
        Role::Named(name) => (name.to_string(), None),
        Role::Lane(key) | Role::Outbox(key) => (key.clone(), None),
        Role::Subscription { label, definition } => (label.clone(), Some(definition.clone()?)),
        Role::Private(_) => return None,
    };
    let (is_lane, is_outbox) = (matches!(role, Role::Lane(_)), matches!(role, Role::Outbox(_)));
    let definition = Definition { name, is_lane, configured, subscription, is_outbox };
    Some(Change::Put { key: format!("{DEFINITIONS}{}", id.0), value: definition.encode_to_vec().into() })
}

pub(crate) fn undefine(id: QueueId) -> [Change; 3] {
    [Change::Delete { key: format!("{DEFINITIONS}{}", id.0) }, offer(id, Position(0)), pause(id, false)]
}

pub(crate) fn pause(id: QueueId, paused: bool) -> Change {
    let key = format!("{PAUSES}{}", id.0);
    if paused { Change::Put { key, value: Bytes::new() } } else { Change::Delete { key } }
}

pub(crate) fn offer(id: QueueId, through: Position) -> Change {
    let key = format!("{OFFERS}{}", id.0);
    match through {
        Position(0) => Change::Delete { key },
        Position(through) => Change::Put { key, value: through.encode_to_vec().into() },
    }
}

pub(crate) fn recover(store: &dyn Store) -> Result<Vec<Recovered>, BoxError> {
    decode(|prefix| store.records(prefix))
}

/// `records` is like `Store::records`.
pub(crate) fn decode(records: impl Fn(&str) -> Vec<(String, Bytes)>) -> Result<Vec<Recovered>, BoxError> {
    let offers: BTreeMap<_, _> = records(OFFERS).into_iter().collect();
    let pauses: BTreeMap<_, _> = records(PAUSES).into_iter().collect();
    let recover = |(key, value): (String, Bytes)| {
        let Definition { name, is_lane, configured, subscription, is_outbox } = Definition::decode(value)?;
        Ok(Recovered {
            id: QueueId(key.parse()?),
            role: match subscription {
                definition @ Some(_) => Role::Subscription { label: name, definition },
                None if is_lane => Role::Lane(name),
                None if is_outbox => Role::Outbox(name),
                None => Role::Named(name.parse()?),
            },
            configured,
            offered: Position(offers.get(&key).cloned().map_or(Ok(0), u64::decode)?),
            paused: pauses.contains_key(&key),
        })
    };
    records(DEFINITIONS).into_iter().map(recover).collect()
}
