//! A typed value in JSON: plain where JSON has a form for it, with the name of its type kept beside it.

use std::str::FromStr;

use apus_client::{PropertyKind as Kind, PropertyValue};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde_json::{Value, json};

/// Many readers of JSON, jq 1.6 among them, round larger integers.
const MAX_EXACT: u64 = 1 << 53;

/// The value, and its type unless the value tells.
pub fn write(value: &PropertyValue) -> (Value, Option<String>) {
    let Some(kind) = &value.kind else { return (Value::Null, None) };
    let typed = |value, name: &str| (value, Some(name.into()));
    match kind {
        Kind::String(text) => (json!(text), None),
        Kind::Boolean(truth) => (json!(truth), None),
        Kind::Int(number) => (json!(number), None),
        Kind::Char(character) => typed(json!(character), "char"),
        Kind::Byte(number) => typed(json!(number), "byte"),
        Kind::Short(number) => typed(json!(number), "short"),
        Kind::Long(number) if number.unsigned_abs() <= MAX_EXACT => typed(json!(number), "long"),
        Kind::Long(number) => typed(json!(number), &format!("long:{number}")),
        Kind::Float(number) if number.is_finite() => typed(json!(number), "float"),
        Kind::Double(number) if number.is_finite() => typed(json!(number), "double"),
        Kind::Float(number) => (json!({ "float": number.to_string() }), None),
        Kind::Double(number) => (json!({ "double": number.to_string() }), None),
        Kind::Binary(bytes) => (json!({ "binary": BASE64_STANDARD.encode(bytes) }), None),
        Kind::Amqp(encoded) => (json!({ "amqp": BASE64_STANDARD.encode(encoded) }), None),
    }
}

pub fn read(value: &Value, type_name: Option<&str>) -> Result<PropertyValue, String> {
    let kind = match (value, type_name) {
        (Value::Null, _) => return Ok(PropertyValue::default()),
        (Value::Object(tagged), _) if tagged.len() == 1 => {
            let (type_name, value) = tagged.iter().next().expect("there is one");
            read_as(value, type_name)?
        }
        (Value::Object(_) | Value::Array(_), _) => {
            return Err(r#"values do not nest, but one may name its type, as in {"long": 5}"#.into());
        }
        (_, Some(type_name)) => read_as(value, type_name)?,
        (Value::String(text), None) => Kind::String(text.clone()),
        (Value::Bool(truth), None) => Kind::Boolean(*truth),
        (Value::Number(number), None) if number.is_f64() => read_as(value, "double")?,
        (Value::Number(_), None) => read_as(value, "int").or_else(|_| read_as(value, "long"))?,
    };
    Ok(PropertyValue { kind: Some(kind) })
}

fn read_as(value: &Value, type_name: &str) -> Result<Kind, String> {
    let kind = match type_name {
        "string" => value.as_str().map(|text| Kind::String(text.into())),
        "boolean" => parse(value).map(Kind::Boolean),
        "char" => value.as_str().filter(|text| text.chars().count() == 1).map(|text| Kind::Char(text.into())),
        "byte" => integer::<i8>(value).map(|number| Kind::Byte(number.into())),
        "short" => integer::<i16>(value).map(|number| Kind::Short(number.into())),
        "int" => integer(value).map(Kind::Int),
        "long" => integer(value).map(Kind::Long),
        "float" => parse(value).filter(|float: &f32| float.is_finite() || value.is_string()).map(Kind::Float),
        "double" => parse(value).map(Kind::Double),
        "binary" => return base64(value).map(Kind::Binary),
        "amqp" => return base64(value).map(Kind::Amqp),
        _ => {
            let exact = type_name.strip_prefix("long:").and_then(|digits| digits.parse::<i64>().ok());
            let exact = exact.ok_or_else(|| {
                format!(
                    "{type_name:.40} is no type; there are string, boolean, char, byte, short, int, long, \
                     float, double, binary and amqp"
                )
            })?;
            // A value that was only rounded is restored, and one that was changed counts. Rounded digits
            // are the shortest that give the same double.
            let rounded = (exact as f64).to_string();
            let is_rounded = value.as_i64().map_or(value.as_f64() == Some(exact as f64), |number| {
                number.to_string() == rounded || number == exact as f64 as i64
            });
            if is_rounded { Some(Kind::Long(exact)) } else { integer(value).map(Kind::Long) }
        }
    };
    kind.ok_or_else(|| format!("{:.40} is no {type_name}", value.to_string()))
}

/// A value may also be given as a string.
fn parse<T: FromStr>(value: &Value) -> Option<T> {
    value.as_str().map_or_else(|| value.to_string().parse(), str::parse).ok()
}

/// Some writers turn 1000000 into 1e6.
pub fn integer<T: TryFrom<i128>>(value: &Value) -> Option<T> {
    let whole = || value.as_f64().filter(|number| number.fract() == 0.0 && number.abs() <= MAX_EXACT as f64);
    parse(value).or_else(|| whole().map(|number| number as i128))?.try_into().ok()
}

pub fn base64(value: &Value) -> Result<Bytes, String> {
    let text = value.as_str().ok_or("expected a string of base64")?;
    BASE64_STANDARD.decode(text).map(Bytes::from).map_err(|error| format!("expected base64: {error}"))
}
