//! The `dt` attribute, which gives a property its type.

use bytes::Bytes;

use super::folder::Element;
use crate::Value;

/// `None` if the type is unknown, or the text does not fit it.
pub fn read(element: &Element) -> Option<Value> {
    let text = element.text.trim();
    Some(match element.data_type.as_deref().unwrap_or("string") {
        _ if element.is_nil => Value::Null,
        "string" => Value::String(element.text.clone()),
        "char" => Value::Char(element.text.parse().ok()?),
        "boolean" => Value::Bool(match text {
            "1" | "true" => true,
            "0" | "false" => false,
            _ => return None,
        }),
        "i1" => Value::Byte(text.parse().ok()?),
        "i2" => Value::Short(text.parse().ok()?),
        "i4" => Value::Int(text.parse().ok()?),
        "i8" | "int" => Value::Long(text.parse().ok()?),
        "r4" => Value::Float(text.parse().ok()?),
        "r8" => Value::Double(text.parse().ok()?),
        "bin.hex" => Value::Binary(from_hex(text)?),
        _ => return None,
    })
}

fn from_hex(text: &str) -> Option<Bytes> {
    let (pairs, []) = text.as_bytes().as_chunks::<2>() else { return None };
    let digit = |byte| char::from(byte).to_digit(16);
    pairs.iter().map(|&[high, low]| Some((digit(high)? * 16 + digit(low)?) as u8)).collect()
}

/// The attribute, with its leading blank, and the text.
pub fn write(value: &Value) -> Option<(&'static str, String)> {
    let as_java = |number: String| number.replace("inf", "Infinity");
    Some(match value {
        Value::Null => (" xsi:nil='true'", String::new()),
        Value::String(text) => ("", text.clone()),
        Value::Char(character) => (" dt='char'", character.to_string()),
        Value::Bool(truth) => (" dt='boolean'", u8::from(*truth).to_string()),
        Value::Byte(number) => (" dt='i1'", number.to_string()),
        Value::Short(number) => (" dt='i2'", number.to_string()),
        Value::Int(number) => (" dt='i4'", number.to_string()),
        Value::Long(number) => (" dt='i8'", number.to_string()),
        Value::Float(number) => (" dt='r4'", as_java(format!("{number:?}"))),
        Value::Double(number) => (" dt='r8'", as_java(format!("{number:?}"))),
        Value::Binary(bytes) => (" dt='bin.hex'", format!("{bytes:X}")),
        _ => return None,
    })
}
