//! Lookups, by the protocol that any client may use: a request to `sys$jndi`, a reply to a temporary queue.

use std::time::Duration;

use apus_kernel::services::{ConsumerOptions, Destinations, Origin, Outcome, WhenFull};
use apus_message::{Content, Envelope, Kind, Message, MessageId, Properties, QueueName, Timestamp, Value};
use apus_proto::client::LookupResponse;
use tonic::Status;

use crate::mapping::IdSequence;
use crate::status;

/// The router answers 504 by itself after `jndi.lookup-timeout`. This covers a request that it never sees.
const DEADLINE: Duration = Duration::from_secs(60);

pub async fn lookup(destinations: &dyn Destinations, name: &str) -> Result<LookupResponse, Status> {
    let reply = tokio::time::timeout(DEADLINE, ask(destinations, name)).await.map_err(|_| {
        Status::deadline_exceeded(format!("the lookup had no answer within {} seconds", DEADLINE.as_secs()))
    })??;
    let reply = reply.content().map_err(|error| Status::internal(error.to_string()))?;
    let text = |key| reply.property(key).and_then(Value::as_str).map(String::from);
    let status = reply.property("status").and_then(|status| status.as_i64()?.try_into().ok());
    Ok(LookupResponse {
        status: status.ok_or_else(|| Status::internal("the reply to the lookup has no status"))?,
        r#type: text("type"),
        address: text("address"),
        router: text("router"),
        detail: text("detail"),
    })
}

async fn ask(destinations: &dyn Destinations, name: &str) -> Result<Message, Status> {
    let reply_queue = destinations.create_temporary(Kind::Queue).map_err(status::refused)?;
    let mut replies = reply_queue.consumer(&ConsumerOptions::default()).map_err(status::refused)?;
    replies.set_credit(1);

    let properties = Properties {
        message_id: Some(MessageId::String(IdSequence::default().next())),
        reply_to: Some(reply_queue.address().without_kind()),
        ..Properties::default()
    };
    let request = Content { properties, ..Content::default() }
        .with_property("operation", "lookup")
        .with_property("name", name)
        .into_message(Envelope {
            expires_at: Some(Timestamp::now().after(DEADLINE)),
            ..Envelope::non_persistent()
        });
    let address = status::parse_address(QueueName::LOOKUP)?;
    let mut sender = destinations.sender(&address, Origin::Local, WhenFull::Wait).map_err(status::refused)?;
    sender.send(request).await.map_err(status::refused)?;

    let mut deliveries = Vec::new();
    replies.take(&mut deliveries).await;
    let reply = deliveries.pop().ok_or_else(status::stopping)?;
    replies.settle(&[reply.number], Outcome::Accepted);
    Ok(reply.message)
}
