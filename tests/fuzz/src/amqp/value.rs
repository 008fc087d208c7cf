//! One encoded value.

use apus_amqp::codec::{Decoder, Encode};
use apus_amqp::{DecodeError, Value};

/// Every type once.
pub fn sample() -> Vec<Value> {
    let tagged = |number| Value::described(Value::symbol("tag"), Value::Int(number));
    vec![
        Value::List(vec![Value::Null, true.into(), Value::Ubyte(1), Value::Ushort(2), Value::Uint(300)]),
        Value::List(vec![Value::Ulong(0), Value::Byte(-1), Value::Short(-2), 3.into(), i64::MIN.into()]),
        Value::List(vec![Value::Decimal32([1; 4]), Value::Decimal64([2; 8]), Value::Decimal128([3; 16])]),
        Value::Map(vec![(Value::Char('é'), Value::Timestamp(1)), (Value::Uuid([4; 16]), Value::Float(0.5))]),
        Value::Map(vec![(Value::symbol("key"), Value::Binary(vec![5; 3].into()))]),
        Value::Array(vec![tagged(1), tagged(2), tagged(3)]),
        Value::Array(vec![Value::Array(vec!["tea".into(); 2]), Value::Array(vec![Value::Null; 9])]),
    ]
}

pub fn seeds() -> Vec<Vec<u8>> {
    sample().iter().map(encoded).collect()
}

fn encoded(value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    value.encode(&mut bytes);
    bytes
}

/// The most that so many bytes can grow to: they hold twice as many values and 256 more, and an array's
/// element that took no byte may take nine.
pub fn most_bytes_from(input: &[u8]) -> usize {
    (2 * input.len() + 256) * 9
}

pub fn check(input: &[u8]) -> bool {
    let Ok(item) = Decoder::new(input).encoded_item() else { return false };
    let Ok(value) = Value::decode(item) else { return false };
    let once = encoded(&value);
    assert!(once.len() <= most_bytes_from(item), "{} bytes became {}", item.len(), once.len());
    match Value::decode(&once) {
        // Bytes are compared, since NaN equals nothing.
        Ok(again) => assert!(encoded(&again) == once, "the value changes on its way through the codec"),
        // A shorter encoding leaves room for fewer nulls.
        Err(DecodeError::TooMany) => assert!(once.len() < item.len()),
        Err(error) => panic!("what was encoded does not decode: {error}"),
    }
    true
}
