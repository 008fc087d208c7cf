//! The Rust client of the Apus gRPC API.
//!
//! It reconnects, to any router of its URL's list, for each new call and for a consumer. A transactor and
//! a resumable sender reconnect too, and neither lose nor repeat a message. A plain sender does not; it
//! reports how many were confirmed instead.
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! use apus_client::{Client, ConsumerOptions, Outcome};
//!
//! let client = Client::new("http://127.0.0.1:4001".parse()?);
//! let mut sender = client.sender("orders").await?;
//! sender.send(apus_client::text("one tea")).await?;
//! sender.finish().await?;
//!
//! let mut consumer = client.consumer("orders", ConsumerOptions::default()).await?;
//! let delivery = consumer.receive().await?;
//! consumer.settle([delivery.id], Outcome::Accepted);
//! consumer.close().await?;
//! # Ok(())
//! # }
//! ```

pub mod admin;
mod backup;
mod browser;
mod calls;
mod client;
mod connection;
mod consumer;
mod error;
mod message_type;
mod outage;
mod outboxes;
mod security;
mod sender;
mod transaction;
mod transactor;
mod url;

pub use apus_proto::admin::{
    Bridge, BrowseOutboxResponse, ClearOutboxResponse, Connector, DropCount, Interest, Lane, Link,
    ListNamesResponse, Name, Outbox, OutboxMessage, ParkedLane, Queue, Replication, Router,
    SubscriptionSummary, Trace,
};
pub use apus_proto::client::message::Body;
pub use apus_proto::client::property_value::Kind as PropertyKind;
pub use apus_proto::client::{
    CheckSubscriptionResponse, DeliveryMode, LookupResponse, MapBody, Message, PropertyValue, Registration,
    StreamBody, Subscription, Temporary,
};
pub use backup::Backup;
pub use browser::Browser;
pub use client::{Client, Notice};
pub use consumer::{Consumer, ConsumerOptions, Delivery, Outcome};
pub use error::Error;
pub use message_type::{MessageType, MessageTypeError};
pub use security::{Security, SecurityError};
pub use sender::{SendError, Sender};
pub use tonic::Code;
pub use transaction::Transaction;
pub use transactor::{CommitError, Transactor};
pub use url::{RouterUrl, UrlError};

/// A persistent text message.
pub fn text(body: impl Into<String>) -> Message {
    Message { body: Some(Body::Text(body.into())), ..Message::default() }
}
