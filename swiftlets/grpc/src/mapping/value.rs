//! Typed values: those of properties, and the elements of maps and streams.

use std::fmt::Display;

use apus_amqp::codec::Encode;
use apus_message::{MAX_NAME_BYTES, Value};
use apus_proto::client::PropertyValue;
use apus_proto::client::property_value::Kind as Typed;
use tonic::Status;

/// `place` is what `name` names, such as a property.
pub fn invalid(place: &str, name: &str, problem: impl Display) -> Status {
    let shown = &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
    Status::invalid_argument(format!("{place} {shown:?}: {problem}"))
}

pub fn property((name, value): (String, PropertyValue)) -> Result<(String, Value), Status> {
    match from_client(value).map_err(|problem| invalid("property", &name, problem))? {
        Value::List(_) | Value::Map(_) | Value::Array(_) => {
            Err(invalid("property", &name, "it must be a simple value"))
        }
        value => Ok((name, value)),
    }
}

pub fn from_client(value: PropertyValue) -> Result<Value, String> {
    let Some(kind) = value.kind else { return Ok(Value::Null) };
    Ok(match kind {
        Typed::String(text) => Value::String(text),
        Typed::Boolean(truth) => Value::Bool(truth),
        Typed::Byte(number) => Value::Byte(number.try_into().map_err(|_| "too large for a byte")?),
        Typed::Short(number) => Value::Short(number.try_into().map_err(|_| "too large for a short")?),
        Typed::Int(number) => Value::Int(number),
        Typed::Long(number) => Value::Long(number),
        Typed::Float(number) => Value::Float(number),
        Typed::Double(number) => Value::Double(number),
        Typed::Binary(bytes) => Value::Binary(bytes),
        Typed::Char(text) => Value::Char(text.parse().map_err(|_| "a char is exactly one character")?),
        Typed::Amqp(encoded) => Value::decode(&encoded).map_err(|error| error.to_string())?,
    })
}

pub fn to_client(value: Value) -> PropertyValue {
    let kind = match value {
        Value::Null => None,
        Value::String(text) => Some(Typed::String(text)),
        Value::Bool(truth) => Some(Typed::Boolean(truth)),
        Value::Byte(number) => Some(Typed::Byte(number.into())),
        Value::Short(number) => Some(Typed::Short(number.into())),
        Value::Int(number) => Some(Typed::Int(number)),
        Value::Long(number) => Some(Typed::Long(number)),
        Value::Float(number) => Some(Typed::Float(number)),
        Value::Double(number) => Some(Typed::Double(number)),
        Value::Binary(bytes) => Some(Typed::Binary(bytes)),
        Value::Char(character) => Some(Typed::Char(character.into())),
        other => {
            let mut encoded = Vec::new();
            other.encode(&mut encoded);
            Some(Typed::Amqp(encoded.into()))
        }
    };
    PropertyValue { kind }
}

pub fn as_number(value: &Value) -> Option<i64> {
    match value {
        Value::Timestamp(millis) => Some(*millis),
        other => other.as_i64(),
    }
}

/// An integer of any width, or its digits, which JMS converts too.
pub fn integer(value: &PropertyValue) -> Option<i64> {
    match value.kind.as_ref()? {
        Typed::Byte(number) | Typed::Short(number) | Typed::Int(number) => Some((*number).into()),
        Typed::Long(number) => Some(*number),
        Typed::String(digits) => digits.parse().ok(),
        _ => None,
    }
}
