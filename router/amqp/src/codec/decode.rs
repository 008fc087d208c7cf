//! Builds owned values from encoded ones, within limits.

use std::sync::Arc;

use bytes::Bytes;

use super::code::*;
use super::{DecodeError, Decoder, Item, Value};

/// How deep lists, maps, arrays and descriptors may nest.
pub const MAX_DEPTH: usize = 32;
/// How many values one decoded tree may hold.
pub const MAX_VALUES: usize = 1 << 20;
/// Array elements such as nulls take no bytes. A tree may hold this many more values than bytes.
const SPARE_VALUES: usize = 256;

impl Item<'_> {
    pub fn to_value(self) -> Result<Value, DecodeError> {
        // Twice the size, as an element of a described array is two values in as little as one byte.
        Builder { values_left: (2 * self.data.len() + SPARE_VALUES).min(MAX_VALUES) }.value(self, 0)
    }
}

impl Value {
    /// Decodes bytes that hold exactly one value.
    pub fn decode(bytes: &[u8]) -> Result<Self, DecodeError> {
        let mut decoder = Decoder::new(bytes);
        let value = decoder.item()?.to_value()?;
        if decoder.is_empty() { Ok(value) } else { Err(DecodeError::Invalid("bytes follow the value")) }
    }
}

struct Builder {
    values_left: usize,
}

impl Builder {
    fn value(&mut self, item: Item<'_>, depth: usize) -> Result<Value, DecodeError> {
        self.count_value(depth)?;
        Ok(match item.code {
            NULL => Value::Null,
            TRUE | FALSE | BOOL => Value::Bool(item.bool()?),
            UBYTE => Value::Ubyte(item.unsigned()?),
            USHORT => Value::Ushort(item.unsigned()?),
            UINT_0 | SMALL_UINT | UINT => Value::Uint(item.unsigned()?),
            ULONG_0 | SMALL_ULONG | ULONG => Value::Ulong(item.unsigned()?),
            BYTE => Value::Byte(item.signed()? as i8),
            SHORT => Value::Short(item.signed()? as i16),
            SMALL_INT | INT => Value::Int(item.signed()? as i32),
            SMALL_LONG | LONG => Value::Long(item.signed()?),
            TIMESTAMP => Value::Timestamp(item.signed()?),
            FLOAT => Value::Float(f32::from_be_bytes(item.fixed())),
            DOUBLE => Value::Double(f64::from_be_bytes(item.fixed())),
            DECIMAL_32 => Value::Decimal32(item.fixed()),
            DECIMAL_64 => Value::Decimal64(item.fixed()),
            DECIMAL_128 => Value::Decimal128(item.fixed()),
            UUID => Value::Uuid(item.fixed()),
            CHAR => Value::Char(
                char::from_u32(u32::from_be_bytes(item.fixed()))
                    .ok_or(DecodeError::Invalid("a character is not Unicode"))?,
            ),
            BINARY_8 | BINARY_32 => Value::Binary(Bytes::copy_from_slice(item.data)),
            STRING_8 | STRING_32 => Value::String(item.str()?.into()),
            SYMBOL_8 | SYMBOL_32 => Value::Symbol(item.str()?.into()),
            LIST_0 => Value::List(Vec::new()),
            LIST_8 | LIST_32 => Value::List(self.elements(item, depth + 1)?),
            MAP_8 | MAP_32 => Value::Map(pairs(self.elements(item, depth + 1)?)?),
            ARRAY_8 | ARRAY_32 => Value::Array(self.array(item, depth + 1)?),
            DESCRIBED => {
                let mut parts = Decoder::new(item.data);
                Value::described(self.value(parts.item()?, depth + 1)?, self.value(parts.item()?, depth + 1)?)
            }
            code => return Err(DecodeError::UnknownCode(code)),
        })
    }

    fn count_value(&mut self, depth: usize) -> Result<(), DecodeError> {
        self.values_left = self.values_left.checked_sub(1).ok_or(DecodeError::TooMany)?;
        if depth > MAX_DEPTH { Err(DecodeError::TooDeep) } else { Ok(()) }
    }

    fn elements(&mut self, item: Item<'_>, depth: usize) -> Result<Vec<Value>, DecodeError> {
        let (count, mut encoded) = item.counted()?;
        let mut elements = Vec::new();
        for _ in 0..count {
            elements.push(self.value(encoded.item()?, depth)?);
        }
        all_read(&encoded).map(|()| elements)
    }

    fn array(&mut self, item: Item<'_>, mut depth: usize) -> Result<Vec<Value>, DecodeError> {
        let (count, mut encoded) = item.counted()?;
        let mut elements = Vec::new();
        // Some encoders leave the element type out of an empty array.
        if count == 0 {
            return Ok(elements);
        }
        let mut descriptors = Vec::new();
        let mut code = encoded.byte()?;
        while code == DESCRIBED {
            depth += 1;
            descriptors.push(shared(self.value(encoded.item()?, depth)?)?);
            code = encoded.byte()?;
        }
        for _ in 0..count {
            let mut element = self.value(encoded.item_of(code)?, depth)?;
            for descriptor in descriptors.iter().rev() {
                self.count_value(depth)?;
                element = Value::Described(descriptor.clone(), Box::new(element));
            }
            elements.push(element);
        }
        all_read(&encoded).map(|()| elements)
    }
}

/// Whoever compares, prints or encodes an array meets its descriptor once for each element. With an array
/// as the descriptor, and so on, a hundred bytes would take hours. AMQP reserves all but these two types.
fn shared(descriptor: Value) -> Result<Arc<Value>, DecodeError> {
    match &descriptor {
        Value::Ulong(_) => Ok(Arc::new(descriptor)),
        Value::Symbol(name) if name.len() <= u8::MAX.into() => Ok(Arc::new(descriptor)),
        _ => {
            Err(DecodeError::Invalid("an array's descriptor must be a ulong, or a symbol of up to 255 bytes"))
        }
    }
}

fn all_read(elements: &Decoder<'_>) -> Result<(), DecodeError> {
    let problem = DecodeError::Invalid("a list, map or array holds more than its count says");
    if elements.is_empty() { Ok(()) } else { Err(problem) }
}

fn pairs(elements: Vec<Value>) -> Result<Vec<(Value, Value)>, DecodeError> {
    if !elements.len().is_multiple_of(2) {
        return Err(DecodeError::Invalid("a map has a key without a value"));
    }
    let mut elements = elements.into_iter();
    Ok(std::iter::from_fn(|| elements.next().zip(elements.next())).collect())
}
