//! The counts by which a client learns what became of the sends or the commit whose answer it has lost.
//!
//! A count is stored in the commit that it counts, and only one call at a time has its token. So the
//! count that a new call is told is final.

use std::collections::BTreeMap;
use std::sync::Arc;

use apus_kernel::BoxError;
use apus_kernel::services::{Change, Store};
use apus_message::Timestamp;
use apus_proto::client::Resumable;
use bytes::Buf;
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::status;

const RECORDS: &str = "grpc/resumable/";
const MAX_TOKEN_BYTES: usize = 64;
/// Past it, the token that has been unused for longest is forgotten.
const MAX_TOKENS: usize = 10_000;

struct Progress {
    count: u64,
    used: Timestamp,
}

struct Slot {
    /// Locked by the call that has the token.
    progress: Arc<tokio::sync::Mutex<Progress>>,
    /// Ends that call.
    replaced: CancellationToken,
}

impl Slot {
    fn new(count: u64, used: Timestamp) -> Self {
        Self { progress: Arc::new(Progress { count, used }.into()), replaced: CancellationToken::new() }
    }
}

#[derive(Clone)]
pub struct Tokens {
    store: Arc<dyn Store>,
    slots: Arc<Mutex<BTreeMap<String, Slot>>>,
}

/// A call's hold on its count.
pub struct Token {
    tokens: Tokens,
    name: String,
    progress: OwnedMutexGuard<Progress>,
    replaced: CancellationToken,
}

fn key(name: &str) -> String {
    format!("{RECORDS}{name}")
}

impl Tokens {
    pub fn recover(store: Arc<dyn Store>) -> Result<Self, BoxError> {
        let mut slots = BTreeMap::new();
        for (name, mut record) in store.records(RECORDS) {
            slots.insert(name, Slot::new(record.try_get_u64_le()?, Timestamp(record.try_get_u64_le()?)));
        }
        Ok(Self { store, slots: Arc::new(Mutex::new(slots)) })
    }

    /// Returns once the token's count is on disk.
    pub async fn take(&self, wish: Option<Resumable>) -> Result<Option<Token>, Status> {
        let Some(Resumable { token: name, resume }) = wish else { return Ok(None) };
        if !(1..=MAX_TOKEN_BYTES).contains(&name.len()) {
            return Err(Status::invalid_argument(format!("a token has 1 to {MAX_TOKEN_BYTES} bytes")));
        }
        let replaced = CancellationToken::new();
        let progress = {
            let mut slots = self.slots.lock();
            match (slots.contains_key(&name), resume) {
                (true, true) => {}
                (true, false) => return Err(Status::failed_precondition(format!("token {name:?} is taken"))),
                (false, true) => return Err(forgotten(&name)),
                (false, false) => self.make_room(&mut slots)?,
            }
            let slot = slots.entry(name.clone()).or_insert_with(|| Slot::new(0, Timestamp::now()));
            std::mem::replace(&mut slot.replaced, replaced.clone()).cancel();
            slot.progress.clone()
        };
        let token = Token { tokens: self.clone(), name, progress: progress.lock_owned().await, replaced };
        // The call that had it may have finished meanwhile.
        if !self.slots.lock().contains_key(&token.name) {
            return Err(forgotten(&token.name));
        }
        self.store.synced(self.store.commit(vec![token.record(0)])).await.map_err(status::not_synced)?;
        Ok(Some(token))
    }

    fn make_room(&self, slots: &mut BTreeMap<String, Slot>) -> Result<(), Status> {
        if slots.len() < MAX_TOKENS {
            return Ok(());
        }
        let idle = slots.iter().filter(|(_, slot)| Arc::strong_count(&slot.progress) == 1);
        let oldest = idle.filter_map(|(name, slot)| Some((slot.progress.try_lock().ok()?.used, name))).min();
        let (_, name) = oldest.ok_or_else(|| {
            Status::resource_exhausted(format!(
                "the router has reached its limit of {MAX_TOKENS} resumable calls"
            ))
        })?;
        let name = name.clone();
        slots.remove(&name);
        self.store.commit(vec![Change::Delete { key: key(&name) }]);
        Ok(())
    }
}

fn forgotten(name: &str) -> Status {
    Status::data_loss(format!("the router does not know token {name:?}, so it cannot say what arrived"))
}

impl Token {
    pub fn count(&self) -> u64 {
        self.progress.count
    }

    /// Cancelled when another call asks for the token, which waits until this is dropped.
    pub fn replaced(&self) -> CancellationToken {
        self.replaced.clone()
    }

    /// For the commit that adds `more` to the count. Once that is made, `advance` must follow at once.
    pub fn record(&self, more: u64) -> Change {
        let value =
            [self.count() + more, Timestamp::now().0].into_iter().flat_map(u64::to_le_bytes).collect();
        Change::Put { key: key(&self.name), value }
    }

    pub fn advance(&mut self, more: u64) {
        self.progress.count += more;
    }

    pub fn forget(self) {
        let mut slots = self.tokens.slots.lock();
        slots.remove(&self.name);
        self.tokens.store.commit(vec![Change::Delete { key: key(&self.name) }]);
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        self.progress.used = Timestamp::now();
    }
}
