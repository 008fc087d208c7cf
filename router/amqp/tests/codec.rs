//! The type codec: round trips, agreement with serde_amqp, and hostile input.

use apus_amqp::codec::{Encode, MAX_DEPTH};
use apus_amqp::{DecodeError, Value};
use fastrand::Rng;
use serde_amqp::Value as Theirs;
use serde_amqp::described::Described;
use serde_amqp::descriptor::Descriptor;

const SCALAR_KINDS: u8 = 21;

fn encoded(value: &Value) -> Vec<u8> {
    let mut out = Vec::new();
    value.encode(&mut out);
    out
}

/// Lengths and numbers cluster where the encodings change.
fn scalar(rng: &mut Rng, kind: u8) -> Value {
    let number = rng.u64(..).checked_shr(rng.u32(..=64)).unwrap_or(0);
    let signed = if rng.bool() { number as i64 } else { (number as i64).wrapping_neg() };
    let length = if rng.u8(..4) == 0 { rng.usize(250..260) } else { rng.usize(..8) };
    match kind {
        0 => Value::Null,
        1 => Value::Bool(rng.bool()),
        2 => Value::Ubyte(number as u8),
        3 => Value::Ushort(number as u16),
        4 => Value::Uint(number as u32),
        5 => Value::Ulong(number),
        6 => Value::Byte(signed as i8),
        7 => Value::Short(signed as i16),
        8 => Value::Int(signed as i32),
        9 => Value::Long(signed),
        10 => Value::Float(signed as f32 / 3.0),
        11 => Value::Double(signed as f64 / 3.0),
        12 => Value::Decimal32(rng.u32(..).to_be_bytes()),
        13 => Value::Decimal64(rng.u64(..).to_be_bytes()),
        14 => Value::Decimal128(rng.u128(..).to_be_bytes()),
        15 => Value::Char(rng.char(..)),
        16 => Value::Timestamp(signed),
        17 => Value::Uuid(rng.u128(..).to_be_bytes()),
        18 => Value::Binary((0..length).map(|_| rng.u8(..)).collect()),
        19 => Value::String((0..length).map(|_| rng.char('a'..='ü')).collect()),
        _ => Value::Symbol((0..length).map(|_| rng.alphanumeric()).collect()),
    }
}

fn tree(rng: &mut Rng, depth: u8) -> Value {
    let count = rng.u32(..5);
    let kind = rng.u8(..SCALAR_KINDS);
    match if depth == 0 { 4 } else { rng.u8(..6) } {
        0 => Value::List((0..count).map(|_| tree(rng, depth - 1)).collect()),
        1 => Value::Map((0..count).map(|key| (Value::Uint(key), tree(rng, depth - 1))).collect()),
        2 => Value::Array((0..count).map(|_| scalar(rng, kind.max(1))).collect()),
        3 if rng.bool() => Value::described(Value::Ulong(rng.u64(..)), tree(rng, depth - 1)),
        3 => Value::described(Value::symbol("example:type"), tree(rng, depth - 1)),
        _ => scalar(rng, kind),
    }
}

fn theirs(value: &Value) -> Theirs {
    match value.clone() {
        Value::Null => Theirs::Null,
        Value::Bool(value) => Theirs::Bool(value),
        Value::Ubyte(value) => Theirs::Ubyte(value),
        Value::Ushort(value) => Theirs::Ushort(value),
        Value::Uint(value) => Theirs::Uint(value),
        Value::Ulong(value) => Theirs::Ulong(value),
        Value::Byte(value) => Theirs::Byte(value),
        Value::Short(value) => Theirs::Short(value),
        Value::Int(value) => Theirs::Int(value),
        Value::Long(value) => Theirs::Long(value),
        Value::Float(value) => Theirs::Float(value.into()),
        Value::Double(value) => Theirs::Double(value.into()),
        Value::Decimal32(value) => Theirs::Decimal32(value.into()),
        Value::Decimal64(value) => Theirs::Decimal64(value.into()),
        Value::Decimal128(value) => Theirs::Decimal128(value.into()),
        Value::Char(value) => Theirs::Char(value),
        Value::Timestamp(value) => Theirs::Timestamp(value.into()),
        Value::Uuid(value) => Theirs::Uuid(value.into()),
        Value::Binary(value) => Theirs::Binary(value.to_vec().into()),
        Value::String(value) => Theirs::String(value),
        Value::Symbol(value) => Theirs::Symbol(value.into()),
        Value::List(values) => Theirs::List(values.iter().map(theirs).collect()),
        Value::Map(map) => Theirs::Map(map.iter().map(|(key, value)| (theirs(key), theirs(value))).collect()),
        Value::Array(values) => Theirs::Array(values.iter().map(theirs).collect::<Vec<_>>().into()),
        Value::Described(descriptor, value) => {
            let descriptor = match &*descriptor {
                Value::Ulong(code) => Descriptor::Code(*code),
                name => Descriptor::Name(name.as_str().unwrap().into()),
            };
            Theirs::Described(Box::new(Described { descriptor, value: theirs(&value) }))
        }
    }
}

/// Whether `value` holds an array of which `is_odd` is true.
fn has_array(value: &Value, is_odd: fn(&[Value]) -> bool) -> bool {
    match value {
        Value::Array(elements) => is_odd(elements),
        Value::List(elements) => elements.iter().any(|element| has_array(element, is_odd)),
        Value::Map(entries) => entries.iter().any(|(_, value)| has_array(value, is_odd)),
        Value::Described(_, value) => has_array(value, is_odd),
        _ => false,
    }
}

fn trees_without(is_odd: fn(&[Value]) -> bool) -> impl Iterator<Item = (u64, Value)> {
    let trees = (0..).map(|seed| (seed, tree(&mut Rng::with_seed(seed), 3)));
    trees.filter(move |(_, value)| !has_array(value, is_odd)).take(3000)
}

#[test]
fn values_survive_a_round_trip() {
    for seed in 0..3000 {
        let rng = &mut Rng::with_seed(seed);
        let value = tree(rng, 4);
        // Any value can also be the element of an array, where it takes its widest form.
        for value in [Value::Array(vec![value.clone(); 2]), value] {
            assert_eq!(Value::decode(&encoded(&value)), Ok(value), "seed {seed}");
        }
    }
}

#[test]
fn serde_amqp_reads_what_we_write() {
    // serde_amqp takes the element type of an empty array for the next value.
    for (seed, value) in trees_without(<[Value]>::is_empty) {
        let read = serde_amqp::from_slice::<Theirs>(&encoded(&value));
        assert_eq!(read.ok(), Some(theirs(&value)), "seed {seed}");
    }
}

#[test]
fn we_read_what_serde_amqp_writes() {
    // In an array, serde_amqp gives the length of a string in characters rather than bytes.
    let has_wide_text =
        |values: &[Value]| values.iter().filter_map(Value::as_str).any(|text| !text.is_ascii());
    for (seed, value) in trees_without(has_wide_text) {
        let bytes = serde_amqp::to_vec(&theirs(&value)).unwrap();
        assert_eq!(Value::decode(&bytes), Ok(value), "seed {seed}: {bytes:02x?}");
    }
}

#[test]
fn the_arrays_on_which_serde_amqp_differs_are_written_as_the_standard_says() {
    assert_eq!(encoded(&Value::Array(Vec::new())), [0xf0, 0, 0, 0, 5, 0, 0, 0, 0, 0x40]);
    let wide_text = [0xf0, 0, 0, 0, 11, 0, 0, 0, 1, 0xb1, 0, 0, 0, 2, 0xc3, 0xbc];
    assert_eq!(encoded(&Value::Array(vec!["ü".into()])), wide_text);
}

#[test]
fn lists_are_read_back_on_both_sides_of_the_short_form() {
    for length in 250..260 {
        let list = Value::List(vec![Value::Null; length]);
        assert_eq!(encoded(&list)[0], if length < 255 { 0xc0 } else { 0xd0 });
        assert_eq!(Value::decode(&encoded(&list)), Ok(list));
    }
}

#[test]
fn an_array_of_mixed_types_is_written_as_a_list() {
    let mixed = vec![Value::Int(1), Value::from("two")];
    assert_eq!(Value::decode(&encoded(&Value::Array(mixed.clone()))), Ok(Value::List(mixed)));
}

#[test]
fn damaged_values_are_refused_or_decode_to_something_that_can_be_written_again() {
    let mut refused = 0;
    for seed in 0..20_000 {
        let rng = &mut Rng::with_seed(seed);
        let mut bytes = encoded(&tree(rng, 3));
        assert!(Value::decode(&bytes[..rng.usize(..bytes.len())]).is_err(), "seed {seed}");
        for _ in 0..rng.u8(1..4) {
            let at = rng.usize(..bytes.len().min(40));
            bytes[at] = rng.u8(..);
        }
        match Value::decode(&bytes).map(|value| encoded(&value)) {
            // Bytes are compared, since damage can make a NaN.
            Ok(again) => assert_eq!(encoded(&Value::decode(&again).unwrap()), again, "seed {seed}"),
            Err(_) => refused += 1,
        }
    }
    assert!((5000..19_000).contains(&refused), "{refused} were refused");
}

#[test]
fn declared_lengths_and_counts_are_not_believed() {
    let huge_string = [0xb1, 0xff, 0xff, 0xff, 0xff, b'x'];
    assert_eq!(Value::decode(&huge_string), Err(DecodeError::Truncated));
    let huge_list = [0xd0, 0, 0, 0, 5, 0xff, 0xff, 0xff, 0xff, 0x40];
    assert_eq!(Value::decode(&huge_list), Err(DecodeError::Truncated));
    let huge_array_of_nulls = [0xf0, 0, 0, 0, 5, 0xff, 0xff, 0xff, 0xff, 0x40];
    assert_eq!(Value::decode(&huge_array_of_nulls), Err(DecodeError::TooMany));
    assert_eq!(Value::decode(&[0xe0, 2, 3, 0x41]), Ok(Value::Array(vec![Value::Bool(true); 3])));
}

#[test]
fn nesting_is_limited() {
    let nested = |depth| (0..depth).fold(Value::Null, |inner, _| Value::List(vec![inner]));
    assert_eq!(Value::decode(&encoded(&nested(MAX_DEPTH))), Ok(nested(MAX_DEPTH)));
    assert_eq!(Value::decode(&encoded(&nested(MAX_DEPTH + 1))), Err(DecodeError::TooDeep));

    let descriptors_of_descriptors = [vec![0x00; 10_000], vec![0x40; 10_001]].concat();
    assert_eq!(Value::decode(&descriptors_of_descriptors), Err(DecodeError::TooDeep));
}

#[test]
fn an_array_s_descriptor_cannot_multiply_the_work() {
    let array = |descriptor| Value::Array(vec![Value::described(descriptor, Value::Null); 10]);
    for fit in [Value::Ulong(1), Value::symbol(&"x".repeat(255))].map(array) {
        assert_eq!(Value::decode(&encoded(&fit)), Ok(fit));
    }
    // Ten nulls, described by ten nulls, and so on: encoding this again would take 10^12 steps.
    let wrap = |inner: Vec<u8>, _| [&[0xe0, inner.len() as u8 + 3, 10, 0x00], &inner[..], &[0x40]].concat();
    for bytes in [(0..12).fold(vec![0x40], wrap), encoded(&array(Value::symbol(&"x".repeat(256))))] {
        let refusal = Value::decode(&bytes).map(drop).unwrap_err().to_string();
        assert!(refusal.contains("an array's descriptor"), "{refusal}");
    }
}
