//! The journal: queues of messages and keyed records, changed by atomic commits.

use std::any::Any;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use apus_message::{Burst, Message, Timestamp};
use bytes::Bytes;
use smallvec::SmallVec;

/// A place in the router-wide order of commits. A message's position is also its number: it
/// identifies the message in every queue that holds it, and queue order is position order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QueueId(pub u64);

/// A queue that holds a message on disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Placement {
    pub queue: QueueId,
    /// From 0 to 9. The messages of each priority are read separately.
    pub priority: u8,
    /// False if the message is on disk only to spare memory. Recovery discards those.
    pub durable: bool,
}

pub type Placements = SmallVec<[Placement; 1]>;

/// A large body that is written piece by piece between other commits, ahead of its own.
pub trait StagedBody: Any + Send + Sync {
    fn poll_written(&self, cx: &mut Context<'_>) -> Poll<()>;
}

pub enum Change {
    /// Stores each body once, however many queues hold it.
    Enqueue {
        burst: Burst,
        /// Only a burst of one message has it.
        staged: Option<Arc<dyn StagedBody>>,
        placements: Placements,
        /// What `Store::oldest` will say of it. Zero if nobody will ask.
        at: Timestamp,
    },
    Remove {
        from: Placement,
        numbers: Vec<Position>,
    },
    SetDeliveryCount {
        of: Placement,
        number: Position,
        count: u32,
        /// How many of those deliveries count against the message.
        failures: u32,
    },
    /// Removes all of a queue's messages.
    Clear(QueueId),
    /// Keys start with the swiftlet's name and a slash.
    Put {
        key: String,
        value: Bytes,
    },
    Delete {
        key: String,
    },
}

impl Change {
    /// The journal positions that it takes: one per message for an `Enqueue`, otherwise one.
    pub fn positions(&self) -> u64 {
        match self {
            Self::Enqueue { burst, .. } => burst.count(),
            _ => 1,
        }
    }

    /// An `Enqueue` without placements only takes numbers.
    pub fn is_written(&self) -> bool {
        !matches!(self, Self::Enqueue { placements, .. } if placements.is_empty())
    }
}

/// Changes that survive a crash all together or not at all. They take their positions in order.
pub type Commit = Vec<Change>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    #[error("the disk is full; sends resume once consumers or an operator free some space")]
    Full,
    #[error("the journal has failed: {0}")]
    Failed(String),
    #[error("the router is stopping")]
    Closed,
}

/// Names the file and offset of what could not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ReadError(pub String);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredMessage {
    pub number: Position,
    pub durable: bool,
    pub size: u64,
    pub failures: u32,
    /// A damaged body fails alone, so that its neighbours are still delivered.
    pub message: Result<Message, ReadError>,
}

/// What to read: the first synced messages of one priority within `numbers`. That is at least one if
/// there is any, and then up to about `max_bytes`. Removals and delivery counts may show before their sync.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Read {
    pub queue: QueueId,
    pub priority: u8,
    pub numbers: RangeInclusive<Position>,
    pub max_bytes: u64,
    /// Only those that have expired by then. The bodies of the others are not touched.
    pub expired_by: Option<Timestamp>,
}

/// The messages of one priority in one queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredQueue {
    pub id: QueueId,
    pub priority: u8,
    pub messages: u64,
    pub bytes: u64,
    /// Every message's number lies in this range.
    pub numbers: RangeInclusive<Position>,
}

/// What one sender has asked of the journal's next sync. See `Store::poll_share`.
#[derive(Debug, Default)]
pub struct Share {
    pub round: u64,
    /// The sender adds the size of each body that it has the journal write.
    pub bytes: u64,
    /// Held while it waits, and others leave room for it. One that gives up has to drop it.
    pub ticket: Option<Arc<()>>,
}

/// The next bytes of a file in the journal's directory. A file's pieces come together and in order.
pub struct BackupPiece {
    pub file: String,
    pub bytes: Bytes,
}

/// A copy of the journal as of one instant. Until it is dropped, what it has yet to read stays on disk.
pub trait Backup: Send {
    /// Blocks on the disk. `None` once the copy is complete.
    fn next_piece(&mut self) -> Result<Option<BackupPiece>, ReadError>;
}

pub trait Store: Send + Sync {
    /// Appends a commit without waiting, and returns the last position that it takes.
    /// A commit with nothing that `is_written` causes no sync, so its position must not be awaited.
    fn commit(&self, commit: Commit) -> Position;

    /// Ready while the journal takes new messages. Acknowledgements need not ask: they are small,
    /// and a reserve is kept for them.
    fn poll_admit(&self, cx: &mut Context<'_>) -> Poll<Result<(), StoreError>>;

    /// How many bytes a sender may commit now. While the disk cannot keep up, those who want more than an
    /// equal share of a sync wait for the next.
    fn poll_share(&self, cx: &mut Context<'_>, share: &mut Share) -> Poll<u64>;

    /// Starts to write a body that would hold up other commits. `None` if it is small enough as it is.
    fn stage(&self, message: &Message) -> Option<Arc<dyn StagedBody>>;

    /// The last position that is synced or will be. Awaiting it covers every commit so far.
    fn written(&self) -> Position;

    /// Everything up to this position is synced.
    fn durable(&self) -> Position;

    /// Ready once `position` is synced, or with an error if it never will be.
    fn poll_durable(&self, cx: &mut Context<'_>, position: Position) -> Poll<Result<(), StoreError>>;

    /// Wakes `waker` once `position` is synced.
    fn wake_when_durable(&self, position: Position, waker: Waker);

    /// Blocks on the disk.
    fn read(&self, read: &Read) -> Result<Vec<StoredMessage>, ReadError>;

    /// Begins a backup that holds every commit so far.
    fn backup(&self) -> Box<dyn Backup>;

    /// When the first of a queue's written messages expires.
    fn earliest_expiry(&self, queue: QueueId) -> Option<Timestamp>;

    /// When the first of a queue's written messages was enqueued: zero if the release that wrote it kept no
    /// times. It reads nothing.
    fn oldest(&self, queue: QueueId) -> Option<Timestamp>;

    /// The queues that hold written messages.
    fn queues(&self) -> Vec<StoredQueue>;

    /// The written records whose keys start with `prefix`, without it, in key order. Those found at the start
    /// are synced.
    fn records(&self, prefix: &str) -> Vec<(String, Bytes)>;
}

impl dyn Store {
    pub async fn synced(&self, position: Position) -> Result<(), StoreError> {
        std::future::poll_fn(|cx| self.poll_durable(cx, position)).await
    }
}
