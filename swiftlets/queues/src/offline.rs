//! What the tools for a stopped router need to know of the queue manager's records.

use std::collections::{BTreeMap, BTreeSet};

use apus_kernel::BoxError;
use apus_kernel::services::{Change, Position, QueueId};
use bytes::Bytes;

use crate::catalog::{self, Recovered};
use crate::queue::Role;

type Records = BTreeMap<String, Bytes>;

fn defined(records: &Records) -> Result<Vec<Recovered>, BoxError> {
    catalog::decode(|prefix| {
        let under = |(key, value): (&String, &Bytes)| Some((key.strip_prefix(prefix)?.into(), value.clone()));
        records.iter().filter_map(under).collect()
    })
}

/// The kind and name of each queue that the records define.
pub fn describe(records: &Records) -> Result<BTreeMap<QueueId, (&'static str, String)>, BoxError> {
    let describe = |Recovered { id, role, .. }| match role {
        Role::Named(name) | Role::Private(name) => (id, ("queue", name.into())),
        Role::Lane(key) => (id, ("lane", key)),
        Role::Outbox(key) => (id, ("outbox", key)),
        Role::Subscription { label, .. } => (id, ("subscription", label)),
    };
    Ok(defined(records)?.into_iter().map(describe).collect())
}

/// Makes up for commits that were lost before `position`. `holding` are the queues that have messages.
///
/// One whose definition is lost, or that has a newer namesake because its deletion is, becomes the queue
/// `salvaged.ID`. Any message may have been delivered, so all are marked as redelivered.
pub fn mend(records: &mut Records, holding: &BTreeSet<QueueId>, position: Position) -> Result<(), BoxError> {
    let mut queues = defined(records)?;
    queues.sort_by_key(|queue| std::cmp::Reverse(queue.id));
    let (mut changes, mut names, mut orphans) = (Vec::new(), BTreeSet::new(), holding.clone());
    let mut labels = describe(records)?;
    for Recovered { id, role, .. } in queues {
        if !names.insert(labels.remove(&id)) {
            changes.extend(catalog::undefine(id));
            continue;
        }
        if orphans.remove(&id) && !matches!(role, Role::Lane(_)) {
            changes.push(catalog::offer(id, position));
        }
    }
    for id in orphans {
        changes.extend(catalog::define(id, &Role::Named(format!("salvaged.{}", id.0).parse()?), true));
        changes.push(catalog::offer(id, position));
    }
    for change in changes {
        match change {
            Change::Put { key, value } => drop(records.insert(key, value)),
            Change::Delete { key } => drop(records.remove(&key)),
            _ => unreachable!("the catalog has only records"),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_without_a_queue_and_those_of_a_deleted_namesake_get_queues_of_their_own() {
        let mut records = Records::new();
        for id in [8, 9, 10] {
            let definition = catalog::define(QueueId(id), &Role::Named("orders".parse().unwrap()), false);
            let Some(Change::Put { key, value }) = definition else { unreachable!() };
            records.insert(key, value);
        }

        mend(&mut records, &[3, 9, 10].map(QueueId).into(), Position(77)).unwrap();

        let names = describe(&records).unwrap().into_iter().map(|(id, (_, name))| format!("{} {name}", id.0));
        assert_eq!(Vec::from_iter(names), ["3 salvaged.3", "9 salvaged.9", "10 orders"]);
        assert!(defined(&records).unwrap().iter().all(|queue| queue.offered == Position(77)));
    }
}
