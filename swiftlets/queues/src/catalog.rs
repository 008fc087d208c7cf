//! The queue manager's keyed records: which durable queues exist, and how far each has offered.

use std::collections::BTreeMap;

use apus_kernel::BoxError;
use apus_kernel::services::{Change, Position, QueueId, Store};
use prost::Message;

use crate::queue::Role;

const DEFINITIONS: &str = "queues/definition/";
const OFFERS: &str = "queues/offer/";

#[derive(Clone, PartialEq, Message)]
struct Definition {
    /// A queue's name, or a lane's key.
    #[prost(string, tag = 1)]
    name: String,
    #[prost(bool, tag = 2)]
    is_lane: bool,
    /// It comes from the configuration, and goes once it is empty and no longer listed there.
    #[prost(bool, tag = 3)]
    configured: bool,
}

pub(crate) struct Recovered {
    pub id: QueueId,
    pub role: Role,
    pub configured: bool,
    pub offered: Position,
}

/// Nothing for a queue that ends with the router.
pub(crate) fn define(id: QueueId, role: &Role, configured: bool) -> Option<Change> {
    let definition = match role {
        Role::Named(name) => Definition { name: name.to_string(), is_lane: false, configured },
        Role::Lane(key) => Definition { name: key.clone(), is_lane: true, configured },
        Role::Private(_) | Role::Subscription(_) => return None,
    };
    Some(Change::Put { key: format!("{DEFINITIONS}{}", id.0), value: definition.encode_to_vec().into() })
}

pub(crate) fn undefine(id: QueueId) -> [Change; 2] {
    [Change::Delete { key: format!("{DEFINITIONS}{}", id.0) }, offer(id, Position(0))]
}

pub(crate) fn offer(id: QueueId, through: Position) -> Change {
    let key = format!("{OFFERS}{}", id.0);
    match through {
        Position(0) => Change::Delete { key },
        Position(through) => Change::Put { key, value: through.encode_to_vec().into() },
    }
}

pub(crate) fn recover(store: &dyn Store) -> Result<Vec<Recovered>, BoxError> {
    let offers: BTreeMap<_, _> = store.records(OFFERS).into_iter().collect();
    let recover = |(key, value): (String, bytes::Bytes)| {
        let Definition { name, is_lane, configured } = Definition::decode(value)?;
        Ok(Recovered {
            id: QueueId(key.parse()?),
            role: if is_lane { Role::Lane(name) } else { Role::Named(name.parse()?) },
            configured,
            offered: Position(offers.get(&key).cloned().map_or(Ok(0), u64::decode)?),
        })
    };
    store.records(DEFINITIONS).into_iter().map(recover).collect()
}
