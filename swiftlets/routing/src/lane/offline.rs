//! What the tools for a stopped router need to know of the lanes' records.

use std::collections::BTreeMap;

use apus_kernel::services::QueueId;
use bytes::Bytes;
use prost::Message;

use super::epochs;
use super::parking::shelf;

/// Whether the queue holds parked batches, which are copies of what their origins still have.
pub fn is_parked(queue: QueueId) -> bool {
    queue.0 >= shelf::FIRST_QUEUE
}

/// For a journal that has lost something. The caller leaves the parked queues out: a run of batches
/// with a hole would never be taken.
pub fn mend(records: &mut BTreeMap<String, Bytes>) {
    records.retain(|key, _| !key.starts_with(shelf::RECORDS));
    // The record of the run that numbered the oldest messages may be gone. Under a new epoch their
    // target may get them again, but cannot take them for others.
    records
        .entry(format!("{}0", epochs::RECORDS))
        .or_insert_with(|| fastrand::u64(1..).encode_to_vec().into());
}
