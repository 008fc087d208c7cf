//! What a foreign bridge asks of the code that speaks to the other broker.
//!
//! A driver only translates. Demand, storing, retries and pauses are the bridge's, so that all drivers
//! behave alike. Requests take effect in the order in which they are made.

use apus_kernel::Size;
use apus_message::{Kind, Message};
use async_trait::async_trait;

/// What every driver is told, beside its own settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// Names the bridge in the log.
    pub bridge: String,
    /// The name of the durable subscription, which is also the client id unless one is configured.
    pub subscription: String,
    /// A larger delivery is `Unconvertible`.
    pub max_message_size: Size,
}

/// Why a connection, or one part of it, does not work. It goes to the log and the status, so it holds
/// no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Failure {
    pub cause: String,
    /// The account lacks the right. That is no fault of a producer which has nothing to send.
    pub is_denied: bool,
}

impl Failure {
    pub fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), is_denied: false }
    }
}

/// The bridge numbers its consumers, browsers and sends, and the driver its deliveries. No number is
/// used twice on a connection. A request about something that has failed or been closed is ignored.
#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    /// Answered by `ProducerOpen` or `ProducerFailed`.
    OpenProducer,
    /// Answered by `Sent` or `Refused`, unless the producer fails. Up to 256 may be unanswered.
    Send {
        number: u64,
        message: Message,
    },
    /// Answered by `ConsumerOpen` or `ConsumerFailed`. A topic is subscribed to durably, by one consumer
    /// at a time. A queue may have several, with different selectors.
    OpenConsumer {
        consumer: u64,
        selector: Option<String>,
    },
    /// Allows `count` more deliveries. Nothing beyond that is taken from the broker.
    Fetch {
        consumer: u64,
        count: u32,
    },
    /// Delivers what the broker has now, within the credit, gives up the rest, and answers `Drained`.
    /// No `Fetch` comes until then.
    Drain {
        consumer: u64,
        /// Somebody waits to hear whether there is a message. Otherwise the credit is just not wanted.
        is_inquiry: bool,
    },
    /// Comes when it has no credit and all its deliveries are settled. A subscription stays.
    CloseConsumer {
        consumer: u64,
    },
    /// Acknowledges a delivery. It never waits for a later one, so a driver may deliver one at a time.
    Accept {
        delivery: u64,
    },
    /// Returns a delivery as failed. It comes after a pause, during which the others must flow.
    RollBack {
        delivery: u64,
    },
    /// Opens the browser if it is new. Answered by up to `count` times `Browsed`, fewer only at the end
    /// of the queue, and then by `BrowseDone`.
    Browse {
        browser: u64,
        selector: Option<String>,
        count: u32,
    },
    CloseBrowser {
        browser: u64,
    },
    /// Deletes the durable subscription, which has no consumer open. Answered by `Unsubscribed`.
    Unsubscribe,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    ProducerOpen,
    /// Nothing can be sent for now, as when the destination is missing or full. The producer is closed,
    /// and the unanswered sends will be repeated on another.
    ProducerFailed(Failure),
    /// The broker has the message safe.
    Sent {
        number: u64,
    },
    /// This message can never be sent, so it goes to `dlq`.
    Refused {
        number: u64,
        cause: String,
    },
    ConsumerOpen {
        consumer: u64,
    },
    /// The consumer is closed, and the broker takes back its unsettled deliveries.
    ConsumerFailed {
        consumer: u64,
        failure: Failure,
    },
    /// Uses one credit.
    Delivered {
        consumer: u64,
        delivery: u64,
        message: Message,
    },
    /// A delivery that cannot be made a message. It uses one credit, and gets a `RollBack`.
    Unconvertible {
        consumer: u64,
        delivery: u64,
        cause: String,
    },
    Drained {
        consumer: u64,
    },
    Browsed {
        browser: u64,
        message: Message,
    },
    BrowseDone {
        browser: u64,
        result: Result<(), Failure>,
    },
    /// It is no failure that there was no such subscription.
    Unsubscribed(Result<(), Failure>),
}

#[async_trait]
pub trait Driver: Send + Sync {
    /// Logs in and finds the destination. The bridge drops the call after its `timeout`.
    async fn connect(&self) -> Result<Box<dyn Connection>, Failure>;
}

/// Dropping it breaks the connection off, and the broker takes back what is unsettled.
#[async_trait]
pub trait Connection: Send {
    /// What the foreign destination is.
    fn kind(&self) -> Kind;

    /// Whether the broker evaluates selectors.
    fn has_selectors(&self) -> bool {
        true
    }

    /// Queues the request, which leaves during `event` or `close` at the latest.
    fn request(&mut self, request: Request);

    /// Cancel-safe. A failure ends the connection.
    async fn event(&mut self) -> Result<Event, Failure>;

    /// Returns once the broker has acted on every `Accept`, and has been disconnected from.
    async fn close(self: Box<Self>);
}
