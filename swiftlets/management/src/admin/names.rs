//! JNDI names, in parts and with their conflicts flagged, and their replications.

use std::collections::{BTreeMap, BTreeSet};

use apus_kernel::services::{Listing, Naming, Registration, Right};
use apus_message::QueueName;
use apus_proto::admin::{
    ListNamesRequest, ListNamesResponse, ListReplicationsRequest, ListReplicationsResponse, Name, Replication,
};
use futures_util::{Stream, StreamExt, stream};

use super::{Answer, Call, Method, Needs};

/// Far below the 4 MiB that gRPC libraries accept by default.
const PART_BYTES: usize = 256 * 1024;
/// An upper bound on the tag and length that protobuf puts before a field.
const FIELD_BYTES: usize = 6;
const ON_EVERY_ROUTER: [&str; 4] =
    [QueueName::DEAD_LETTER, "ConnectionFactory", "QueueConnectionFactory", "TopicConnectionFactory"];

pub(super) fn methods() -> Vec<Method> {
    let monitor = Needs::Router(Right::Monitor);
    vec![Method::streaming(monitor, list_names), Method::unary(monitor, list_replications)]
}

async fn list_names(
    call: Call,
    request: ListNamesRequest,
) -> Answer<impl Stream<Item = Answer<ListNamesResponse>>> {
    let listing = call.service::<dyn Naming>().list(request.network).await;
    Ok(stream::iter(in_parts(listing)).map(Ok))
}

async fn list_replications(call: Call, _: ListReplicationsRequest) -> Answer<ListReplicationsResponse> {
    let replications =
        call.service::<dyn Naming>().replications().into_iter().map(|replication| Replication {
            name: replication.name,
            target: replication.target,
            state: replication.state.into(),
            entries: replication.entries,
            last_error: replication.last_error,
            clashes: replication.clashes,
        });
    Ok(ListReplicationsResponse { replications: replications.collect() })
}

fn in_parts(Listing { names, missing }: Listing) -> Vec<ListNamesResponse> {
    let mut parts = Vec::new();
    let (mut part, mut bytes) = (ListNamesResponse { names: Vec::new(), missing_routers: missing }, 0);
    for claims in names.chunk_by(|left, right| left.name == right.name) {
        let claimants = claimants_in_conflict(claims);
        for Registration { name, router, kind, address, source } in claims.iter().cloned() {
            if bytes >= PART_BYTES {
                parts.push(std::mem::take(&mut part));
                bytes = 0;
            }
            let fields = [&name, &router, &kind, &address, &source].into_iter().chain(&claimants);
            bytes += fields.map(|field| field.len() + FIELD_BYTES).sum::<usize>();
            let claimants = claimants.clone();
            part.names.push(Name { name, router, r#type: kind, address, source, claimants });
        }
    }
    parts.push(part);
    parts
}

/// The routers that have one name, if they disagree on what it means.
fn claimants_in_conflict(claims: &[Registration]) -> Vec<String> {
    let mut meanings: BTreeMap<&String, BTreeSet<_>> = BTreeMap::new();
    for claim in claims.iter().filter(|claim| !ON_EVERY_ROUTER.contains(&claim.name.as_str())) {
        meanings.entry(&claim.router).or_default().insert((&claim.kind, &claim.address));
    }
    let disagree = meanings.values().zip(meanings.values().skip(1)).any(|(left, right)| left != right);
    if disagree { meanings.into_keys().cloned().collect() } else { Vec::new() }
}
