//! The work of a queue that waits for the disk or for `dlq`. Each runs as a task while there is any.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use apus_kernel::DropReason;
use apus_kernel::services::{Change, Commit, DeadLetter, Position, Queues, StoredMessage};
use apus_message::Timestamp;

use crate::queue::Queue;

const READ_BYTES: u64 = 1 << 20;
/// A failed read may be for want of descriptors, and a refused move for want of disk: both can pass.
const RETRY_PAUSE: Duration = Duration::from_secs(5);

/// `None` once the store has ended.
async fn read(queue: &Queue, numbers: RangeInclusive<Position>) -> Option<Vec<StoredMessage>> {
    queue.store.synced(*numbers.end()).await.ok()?;
    loop {
        let (store, id, numbers) = (queue.store.clone(), queue.id, numbers.clone());
        match tokio::task::spawn_blocking(move || store.read(id, numbers, READ_BYTES)).await.ok()? {
            Ok(stored) => {
                for error in stored.iter().filter_map(|stored| stored.message.as_ref().err()) {
                    tracing::error!(
                        "a message of `{}` is kept but cannot be delivered: {error}",
                        queue.label()
                    );
                }
                return Some(stored);
            }
            Err(error) => tracing::error!("cannot read `{}`, and will try again: {error}", queue.label()),
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}

pub(crate) async fn page_in(queue: Arc<Queue>) {
    loop {
        let load = {
            let mut locked = queue.locked.lock();
            let load = locked.state.next_load();
            locked.paging = load.is_some();
            load
        };
        let Some(load) = load else { return };
        let Some(stored) = read(&queue, load.numbers()).await else { return };
        queue.update(|state, _| state.loaded(&load, stored));
    }
}

/// Moves doomed messages to `dlq`, each in one commit. While `dlq` is full they stay where they are.
pub(crate) async fn bury(queue: Arc<Queue>) {
    let Some(manager) = queue.manager.upgrade() else { return };
    let mut sender = manager.dead_letter_sender();
    loop {
        let next = {
            let mut locked = queue.locked.lock();
            locked.burying = !locked.state.doomed.is_empty();
            let state = &locked.state;
            let first = state.doomed.front();
            first.map(|(slot, reason)| {
                (slot.number, state.placement(slot.storage), slot.message.clone(), reason.clone())
            })
        };
        let Some((number, placement, mut message, reason)) = next else { return };
        if message.is_none() {
            let Some(stored) = read(&queue, number..=number).await else { return };
            message = stored.into_iter().next().and_then(|stored| stored.message.ok());
        }
        let Some(message) = message else {
            queue.update(|state, _| state.doomed.pop_front());
            continue;
        };
        if message.envelope.is_expired(Timestamp::now()) {
            queue.update(|state, effects| state.discard_doomed(DropReason::Expired, effects));
            continue;
        }

        let destination = message.envelope.topic.as_deref().unwrap_or(queue.label()).into();
        let why = DeadLetter { reason, origin: queue.context.router().clone(), destination };
        let mut batch = VecDeque::from([manager.dead_letter(&message, &why)]);
        let mut remove_here = |_, commit: &mut Commit| {
            commit.extend(placement.map(|from| Change::Remove { from, numbers: vec![number] }));
        };
        match poll_fn(|cx| sender.poll_send_with(cx, &mut batch, &mut remove_here)).await {
            Ok(_) => queue.update(|state, effects| state.buried(effects)).0,
            Err(refusal) => {
                tracing::warn!("cannot move a message of `{}` to `dlq` yet: {refusal}", queue.label());
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        }
    }
}
