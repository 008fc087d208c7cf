//! The kinds of body, and the annotation that tells a JMS client which it has.

use std::collections::BTreeSet;

use apus_message::{Body, Envelope, Message, Value};
use apus_proto::client::message::Body as Typed;
use apus_proto::client::{self as proto, MapBody, StreamBody};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tonic::Status;

use super::value;

pub const JMS_TYPE: &str = "x-opt-jms-msg-type";
const OBJECT: i8 = 1;
const MAP: i8 = 2;
const BYTES: i8 = 3;
const STREAM: i8 = 4;
const TEXT: i8 = 5;

const SERIALIZED_OBJECT: &str = "application/x-java-serialized-object";
/// Ultra Messaging's mark of a text body, when it is zero.
const LBM_MESSAGE_TYPE: &str = "LBMMessageType";
const MAX_ELEMENTS: usize = 65_536;

/// What an untyped body is sent as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum MessageType {
    /// A text message. The body must be UTF-8.
    Text,
    /// A bytes message.
    Bytes,
}

/// Takes the body out of the message. With it comes the JMS type, where the body does not imply that.
pub fn from_client(sent: &mut proto::Message, default: MessageType) -> Result<(Body, Option<i8>), Status> {
    let is_marked_text = sent.properties.get(LBM_MESSAGE_TYPE).and_then(value::integer) == Some(0);
    let body = match sent.body.take() {
        None => Body::Empty,
        Some(Typed::Text(text)) => Body::Text(text),
        Some(Typed::Untyped(bytes)) if is_marked_text => text(bytes.into(), "`LBMMessageType` is 0")?,
        Some(Typed::Untyped(bytes)) if default == MessageType::Text => {
            text(bytes.into(), "`default-message-type` is `text`")?
        }
        // A message that is only sent on keeps the type that it has.
        Some(Typed::Bytes(bytes)) if is_marked_text && sent.delivery_count == 0 => {
            text(bytes.into(), "`LBMMessageType` is 0")?
        }
        Some(Typed::Bytes(bytes) | Typed::Untyped(bytes)) => Body::Bytes(bytes),
        Some(Typed::Map(MapBody { entries })) => {
            check_length(entries.len())?;
            let entry = |(name, element): (String, _)| match value::from_client(element) {
                Ok(element) => Ok((Value::String(name), element)),
                Err(problem) => Err(value::invalid("map entry", &name, problem)),
            };
            Body::Value(Value::Map(entries.into_iter().map(entry).collect::<Result<_, _>>()?))
        }
        Some(Typed::Stream(StreamBody { items })) => {
            check_length(items.len())?;
            let item = |(index, element)| {
                value::from_client(element)
                    .map_err(|problem| Status::invalid_argument(format!("stream item {index}: {problem}")))
            };
            Body::Sequence(items.into_iter().enumerate().map(item).collect::<Result<_, _>>()?)
        }
        Some(Typed::Object(bytes)) => {
            if sent.content_type.get_or_insert_with(|| SERIALIZED_OBJECT.into()) != SERIALIZED_OBJECT {
                return Err(Status::invalid_argument(format!(
                    "an object's `content_type` is {SERIALIZED_OBJECT}"
                )));
            }
            return Ok((Body::Bytes(bytes), Some(OBJECT)));
        }
        Some(Typed::Amqp(sections)) => {
            let content = Message { envelope: Envelope::non_persistent(), sections }.content();
            let content = content.map_err(|error| Status::invalid_argument(format!("`amqp`: {error}")))?;
            let jms_type = content.annotations.iter().find(|(key, _)| key == JMS_TYPE);
            let jms_type = jms_type.and_then(|(_, number)| number.as_i64()?.try_into().ok());
            return Ok((content.body, jms_type));
        }
    };
    Ok((body, None))
}

fn text(bytes: Vec<u8>, why: &str) -> Result<Body, Status> {
    String::from_utf8(bytes).map(Body::Text).map_err(|error| {
        Status::invalid_argument(format!(
            "{why}, but the body is not UTF-8 at byte {}",
            error.utf8_error().valid_up_to()
        ))
    })
}

fn check_length(elements: usize) -> Result<(), Status> {
    match elements {
        ..=MAX_ELEMENTS => Ok(()),
        _ => {
            Err(Status::invalid_argument(format!("a map or stream may have {MAX_ELEMENTS} elements at most")))
        }
    }
}

/// `encoded` gives the body for what has no type of its own in the client API.
pub fn to_client(
    body: Body,
    jms_type: Option<i64>,
    content_type: Option<&str>,
    encoded: impl Fn() -> Typed,
) -> Option<Typed> {
    Some(match (body, jms_type.and_then(|number| i8::try_from(number).ok())) {
        (Body::Bytes(bytes), Some(OBJECT) | None) if content_type == Some(SERIALIZED_OBJECT) => {
            Typed::Object(bytes)
        }
        // Qpid JMS can also write an object as plain AMQP values.
        (_, Some(OBJECT)) => encoded(),
        (Body::Empty, Some(BYTES)) => Typed::Bytes(Default::default()),
        (Body::Empty, Some(MAP)) => Typed::Map(MapBody::default()),
        (Body::Empty, Some(STREAM)) => Typed::Stream(StreamBody::default()),
        (Body::Empty, _) => return None,
        (Body::Text(text), _) => Typed::Text(text),
        (Body::Bytes(bytes), Some(TEXT)) => match str::from_utf8(&bytes) {
            Ok(text) => Typed::Text(text.into()),
            Err(_) => Typed::Bytes(bytes),
        },
        (Body::Bytes(bytes), _) => Typed::Bytes(bytes),
        (Body::Value(Value::Map(entries)), _) if is_jms_map(&entries) => {
            let entry =
                |(name, element): (Value, _)| Some((name.as_str()?.into(), value::to_client(element)));
            Typed::Map(MapBody { entries: entries.into_iter().filter_map(entry).collect() })
        }
        (Body::Sequence(items) | Body::Value(Value::List(items)), _) if items.len() <= MAX_ELEMENTS => {
            Typed::Stream(StreamBody { items: items.into_iter().map(value::to_client).collect() })
        }
        (Body::Value(_) | Body::Sequence(_), _) => encoded(),
    })
}

fn is_jms_map(entries: &[(Value, Value)]) -> bool {
    let mut names = BTreeSet::new();
    entries.len() <= MAX_ELEMENTS
        && entries.iter().all(|(name, _)| matches!(name, Value::String(name) if names.insert(name)))
}
