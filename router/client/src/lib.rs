//! The Rust client of the Apus gRPC API.
//!
//! It reconnects where that is safe: for each new call, and for a consumer. A sender never does, as
//! its unconfirmed messages may have arrived; it reports how many were confirmed instead.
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

mod client;
mod consumer;
mod error;
mod sender;
mod url;

pub use apus_proto::admin::{
    Connector, DropCount, Lane, ListNamesResponse, Name, Queue, Replication, Router, Trace,
};
pub use apus_proto::client::message::Body;
pub use apus_proto::client::property_value::Kind as PropertyKind;
pub use apus_proto::client::{DeliveryMode, LookupResponse, Message, PropertyValue};
pub use client::{Client, Notice};
pub use consumer::{Consumer, ConsumerOptions, Delivery, Outcome};
pub use error::Error;
pub use sender::{SendError, Sender};
pub use tonic::Code;
pub use url::{RouterUrl, UrlError};

/// A persistent text message.
pub fn text(body: impl Into<String>) -> Message {
    Message { body: Some(Body::Text(body.into())), ..Message::default() }
}
