//! The `jms` driver: each connection is a Java process, the connector, that runs a provider's own client.

mod channel;
mod ids;
mod incoming;
mod outgoing;
mod process;
mod protocol;
mod secrets;

use std::collections::{HashMap, VecDeque};

use apus_kernel::Size;
use apus_message::{Kind, Message};
use async_trait::async_trait;

use crate::JmsSettings;
use crate::driver::{Connection, Driver, Event, Failure, Identity, Request};
use process::Connector;
use protocol::Report;

/// A provider gives each message that it sends an id and a time of its own, so ours go in properties.
const ID_PROPERTY: &str = "ApusMessageId";
const TIMESTAMP_PROPERTY: &str = "ApusTimestamp";

/// How Qpid JMS marks what AMQP has no field for.
const TYPE_ANNOTATION: &str = "x-opt-jms-msg-type";
const REPLY_TO_ANNOTATION: &str = "x-opt-jms-reply-to";
const SERIALIZED_OBJECT: &str = "application/x-java-serialized-object";
/// The connector's names for the kinds of body, in the order of `TYPE_ANNOTATION`'s values.
const BODY_KINDS: [&str; 6] = ["none", "object", "map", "bytes", "stream", "text"];

pub struct JmsDriver {
    settings: JmsSettings,
    identity: Identity,
}

pub fn new(settings: JmsSettings, identity: Identity) -> JmsDriver {
    JmsDriver { settings, identity }
}

#[async_trait]
impl Driver for JmsDriver {
    async fn connect(&self) -> Result<Box<dyn Connection>, Failure> {
        let mut connector = Connector::start(&self.settings, &self.identity)?;
        connector.tell(&protocol::hello(&self.settings, &self.identity));
        let Report::Connected(kind) = connector.report().await? else {
            return Err(out_of_turn());
        };
        Ok(Box::new(JmsConnection {
            connector,
            kind,
            max_message_size: self.identity.max_message_size,
            consumers: HashMap::new(),
            batches: HashMap::new(),
            ready: VecDeque::new(),
        }))
    }
}

struct JmsConnection {
    connector: Connector,
    kind: Kind,
    max_message_size: Size,
    /// The consumer of each unsettled delivery.
    consumers: HashMap<u64, u64>,
    /// Each consumer's deliveries, until their transaction is complete. JMS acknowledges them all or none,
    /// so a stop that came between two of them would have the first repeated.
    batches: HashMap<u64, Vec<Event>>,
    ready: VecDeque<Event>,
}

#[async_trait]
impl Connection for JmsConnection {
    fn kind(&self) -> Kind {
        self.kind
    }

    fn request(&mut self, request: Request) {
        let frame = match request {
            Request::OpenProducer => protocol::frame("open-producer", &[], []),
            Request::Send { number, message } => match outgoing::encode(&message) {
                Ok(encoded) => protocol::frame("send", &[number], [encoded]),
                Err(cause) => return self.ready.push_back(Event::Refused { number, cause }),
            },
            Request::OpenConsumer { consumer, selector } => {
                protocol::frame("open-consumer", &[consumer], [protocol::optional(selector)])
            }
            Request::Fetch { consumer, count } => protocol::frame("fetch", &[consumer, count.into()], []),
            Request::Drain { consumer, .. } => protocol::frame("drain", &[consumer], []),
            Request::CloseConsumer { consumer } => {
                self.forget(consumer);
                protocol::frame("close-consumer", &[consumer], [])
            }
            Request::Accept { delivery } => return self.settle("accept", delivery),
            Request::RollBack { delivery } => return self.settle("roll-back", delivery),
            Request::Browse { browser, selector, count } => {
                protocol::frame("browse", &[browser, count.into()], [protocol::optional(selector)])
            }
            Request::CloseBrowser { browser } => protocol::frame("close-browser", &[browser], []),
            Request::Unsubscribe => protocol::frame("unsubscribe", &[], []),
        };
        self.connector.tell(&frame);
    }

    async fn event(&mut self) -> Result<Event, Failure> {
        loop {
            if let Some(event) = self.ready.pop_front() {
                return Ok(event);
            }
            let event = match self.connector.report().await? {
                Report::Event(event) => event,
                Report::Delivered { consumer, delivery, encoded } => match self.decode(&encoded) {
                    Ok(message) => Event::Delivered { consumer, delivery, message },
                    Err(cause) => {
                        self.connector.tell(&protocol::frame("set-aside", &[consumer, delivery], []));
                        Event::Unconvertible { consumer, delivery, cause }
                    }
                },
                Report::Browsed { browser, encoded } => match self.decode(&encoded) {
                    Ok(message) => Event::Browsed { browser, message },
                    // The connector has counted it, and a short answer would mean the end of the queue.
                    Err(cause) => Event::BrowseDone { browser, result: Err(Failure::new(cause)) },
                },
                Report::BatchEnd { consumer } => {
                    self.ready.extend(self.batches.remove(&consumer).unwrap_or_default());
                    continue;
                }
                Report::Alive => continue,
                Report::Connected(_) | Report::Failed(_) => return Err(out_of_turn()),
            };
            match event {
                Event::Delivered { consumer, delivery, .. }
                | Event::Unconvertible { consumer, delivery, .. } => {
                    self.consumers.insert(delivery, consumer);
                    self.batches.entry(consumer).or_default().push(event);
                    continue;
                }
                Event::ConsumerFailed { consumer, .. } => self.forget(consumer),
                _ => {}
            }
            return Ok(event);
        }
    }

    async fn close(mut self: Box<Self>) {
        self.connector.tell(&protocol::frame("close", &[], []));
        while self.connector.report().await.is_ok() {}
    }
}

impl JmsConnection {
    fn settle(&mut self, outcome: &str, delivery: u64) {
        if let Some(consumer) = self.consumers.remove(&delivery) {
            self.connector.tell(&protocol::frame(outcome, &[consumer, delivery], []));
        }
    }

    fn forget(&mut self, closed: u64) {
        self.consumers.retain(|_, consumer| *consumer != closed);
        self.batches.remove(&closed);
    }

    fn decode(&self, encoded: &[u8]) -> Result<Message, String> {
        let message = incoming::decode(encoded)?;
        let (size, limit) = (message.size(), self.max_message_size.0);
        if size > limit {
            return Err(format!("it has {size} bytes, and `max-message-size` allows {limit}"));
        }
        Ok(message)
    }
}

fn out_of_turn() -> Failure {
    Failure::new("the connector does not speak this router's protocol; install the two together")
}

#[cfg(test)]
mod tests;
