//! The work of a queue that waits: for the disk, for the clock, or for its dead-letter queue. Each
//! runs as a task while there is any.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use apus_kernel::services::{
    Change, Commit, DeadLetter, Destination, Origin, Position, Queues, Read, Refusal, Sender, StoredMessage,
};
use apus_message::{Address, Message, Timestamp};

use crate::manager::Manager;
use crate::queue::Queue;
use crate::sender::QueueSender;
use crate::state::{Doomed, Purpose};

const READ_BYTES: u64 = 1 << 20;
/// While the queues have used up their part of the memory.
const FRUGAL_READ_BYTES: u64 = 32 << 10;
/// A failed read may be for want of descriptors, and a refused move for want of disk: both can pass.
const RETRY_PAUSE: Duration = Duration::from_secs(5);
/// Deadlines are wall-clock times, and that clock can be set.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

/// Reads once the commits up to `as_of` are synced, and lets `digest` work on the result off the async threads.
/// `None` once the store has ended.
pub(crate) async fn read<T: Send + 'static>(
    queue: &Arc<Queue>,
    as_of: Position,
    (priority, numbers): (u8, RangeInclusive<Position>),
    expired_by: Option<Timestamp>,
    digest: impl FnOnce(Vec<StoredMessage>) -> T + Clone + Send + 'static,
) -> Option<T> {
    queue.store.synced(as_of).await.ok()?;
    // Counted ahead, or many queues that begin to read at once would all find room.
    let mut charge = queue.context.memory().cache();
    let max_bytes = if charge.memory().is_cache_full() { FRUGAL_READ_BYTES } else { READ_BYTES };
    charge.set(max_bytes);
    loop {
        let read = Read { queue: queue.id, priority, numbers: numbers.clone(), max_bytes, expired_by };
        let (context, queue, digest) = (&queue.context, queue.clone(), digest.clone());
        let attempt = context.blocking(move || {
            let label = queue.label();
            let stored = queue.store.read(&read);
            let stored = stored
                .inspect_err(|error| tracing::error!("cannot read `{label}`, and will try again: {error}"))
                .ok()?;
            for error in stored.iter().filter_map(|stored| stored.message.as_ref().err()) {
                tracing::error!("a message of `{label}` is kept but cannot be delivered: {error}");
            }
            Some(digest(stored))
        });
        match attempt.await? {
            Some(digested) => return Some(digested),
            None => tokio::time::sleep(RETRY_PAUSE).await,
        }
    }
}

pub(crate) async fn page_in(queue: Arc<Queue>) {
    loop {
        let _turn = queue.reading.lock().await;
        let load = {
            let mut locked = queue.locked.lock();
            let load = locked.state.begin_load(queue.store.durable(), queue.store.written());
            locked.paging = load.is_some();
            load
        };
        let Some((load, as_of)) = load else { return };
        let (sweep_time, wanted, store, id) = (
            (load.purpose == Purpose::Sweep).then(|| queue.context.now()),
            load.clone(),
            queue.store.clone(),
            queue.id,
        );
        let digest = move |stored| (wanted.sift(stored), sweep_time.and_then(|_| store.earliest_expiry(id)));
        let Some((loaded, expiry)) =
            read(&queue, as_of, (load.priority, load.numbers.clone()), sweep_time, digest).await
        else {
            return;
        };
        queue.update(|state, effects| {
            state.loaded(&load, loaded, effects);
            state.note_expiry(expiry);
        });
    }
}

pub(crate) async fn watch_clock(queue: Arc<Queue>) {
    loop {
        let alarm = {
            let mut locked = queue.locked.lock();
            locked.alarm = locked.state.next_deadline();
            locked.alarm
        };
        let Some(alarm) = alarm else { return };
        let sleep = LONGEST_SLEEP.min(Duration::from_millis(alarm.0.saturating_sub(queue.context.now().0)));
        if tokio::time::timeout(sleep, queue.alarm_changed.notified()).await.is_err() {
            queue.update(|_, _| ());
        }
    }
}

/// Moves doomed messages, each in one commit. While their target is full they stay where they are.
pub(crate) async fn bury(queue: Arc<Queue>) {
    let Some(manager) = queue.manager.upgrade() else { return };
    loop {
        let (doomed, target) = {
            let mut locked = queue.locked.lock();
            locked.burying = locked.state.has_doomed();
            (locked.state.first_doomed(), locked.state.policy.dead_lettering.queue.clone())
        };
        let Some(mut doomed) = doomed else { return };
        if let Some(placement) = doomed.placement.filter(|_| doomed.message.is_none()) {
            let first =
                |stored: Vec<StoredMessage>| stored.into_iter().next().and_then(|stored| stored.message.ok());
            let Some(message) =
                read(&queue, doomed.number, (placement.priority, doomed.number..=doomed.number), None, first)
                    .await
            else {
                return;
            };
            doomed.message = message;
        }
        let Some(message) = doomed.message.take() else {
            queue.update(|state, _| state.pass_over_doomed());
            continue;
        };
        let mut moved = dead_letter(&manager, &queue, target.as_ref(), &doomed, &message).await;
        if let (Some(target), Err(refusal)) = (target, &moved)
            && !matches!(refusal, Refusal::Store(_))
        {
            doomed.reason =
                format!("{}; `{}` did not take it: {refusal}", doomed.reason, target.without_kind());
            moved = dead_letter(&manager, &queue, None, &doomed, &message).await;
        }
        if moved.is_ok() {
            queue.trace(format_args!("dead-lettered 1: {}", doomed.reason));
        }
        match moved {
            Ok(()) => queue.update(|state, effects| state.buried(effects)).0,
            Err(refusal) => {
                tracing::warn!("cannot dead-letter a message of `{}` yet: {refusal}", queue.label());
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        }
        tokio::task::coop::consume_budget().await;
    }
}

/// Dead letters travel with this router's grants. Whoever named their queue was checked for that name alone.
fn check_stays_as_named(manager: &Manager, target: &Address) -> Result<(), Refusal> {
    match manager.resolve(target, Origin::Local)? {
        Destination::RemoteQueue(name, router) if target.router.as_ref() != Some(&router) => Err(
            Refusal::NotPermitted(format!("it is an alias; write `{name}@{router}` as `dead-letter-queue`")),
        ),
        _ => Ok(()),
    }
}

async fn dead_letter(
    manager: &Arc<Manager>,
    queue: &Queue,
    target: Option<&Address>,
    doomed: &Doomed,
    message: &Message,
) -> Result<(), Refusal> {
    target.map_or(Ok(()), |target| check_stays_as_named(manager, target))?;
    let destination = message.envelope.topic.as_deref().unwrap_or(queue.label()).into();
    let (reason, origin) = (doomed.reason.clone(), queue.context.router().clone());
    let why = DeadLetter { reason, origin, destination, holder: Some(queue.id) };
    let mut batch = VecDeque::from([manager.dead_letter(message, &why)]);
    let mut remove_here = |_, commit: &mut Commit| {
        commit.extend(doomed.placement.map(|from| Change::Remove { from, numbers: vec![doomed.number] }));
    };
    let mut sender = QueueSender::for_dead_letters(manager.clone(), target.cloned());
    poll_fn(|cx| sender.poll_send_with(cx, &mut batch, &mut remove_here)).await.map(drop)
}
