//! Appends values to a buffer, each in its shortest form.

use super::Value;
use super::code::*;

pub trait Encode {
    fn encode(&self, out: &mut Vec<u8>);
}

/// Encodes text as a symbol rather than a string.
#[derive(Clone, Copy, Debug)]
pub struct Symbol<'a>(pub &'a str);

/// Encodes milliseconds since the Unix epoch as a timestamp.
#[derive(Clone, Copy, Debug)]
pub struct Time(pub i64);

/// Starts a described value. The value itself comes next.
#[inline]
pub fn described(out: &mut Vec<u8>, descriptor: u64) -> &mut Vec<u8> {
    out.push(DESCRIBED);
    descriptor.encode(out);
    out
}

#[inline]
pub fn list(out: &mut Vec<u8>) -> Compound<'_> {
    Compound::start(out, LIST_8)
}

/// Takes keys and values in turn.
pub fn map(out: &mut Vec<u8>) -> Compound<'_> {
    Compound::start(out, MAP_8)
}

/// A list or a map that is being written.
#[must_use = "the size is written by `finish`"]
pub struct Compound<'a> {
    out: &'a mut Vec<u8>,
    start: usize,
    count: usize,
    /// Absent fields are written as nulls only once something follows them.
    absent: usize,
}

impl<'a> Compound<'a> {
    #[inline(always)]
    fn start(out: &'a mut Vec<u8>, code: u8) -> Self {
        let start = out.len();
        out.extend_from_slice(&[code, 0, 0]);
        Self { out, start, count: 0, absent: 0 }
    }

    /// Counts one element, which the caller appends to the buffer.
    #[inline(always)]
    pub fn element(&mut self) -> &mut Vec<u8> {
        (0..self.absent).for_each(|_| self.out.push(NULL));
        self.count += std::mem::take(&mut self.absent) + 1;
        self.out
    }

    #[inline(always)]
    pub fn field(mut self, value: impl Encode) -> Self {
        value.encode(self.element());
        self
    }

    #[inline(always)]
    pub fn optional(self, value: Option<impl Encode>) -> Self {
        match value {
            Some(value) => self.field(value),
            None => self.skip(1),
        }
    }

    /// A boolean field that defaults to false.
    #[inline(always)]
    pub fn flag(self, value: bool) -> Self {
        self.optional(value.then_some(true))
    }

    #[inline(always)]
    pub fn skip(mut self, fields: usize) -> Self {
        self.absent += fields;
        self
    }

    #[inline(always)]
    pub fn finish(self) {
        let Self { out, start, count, .. } = self;
        let content = out.len() - start - 3;
        if count == 0 && out[start] == LIST_8 {
            out.truncate(start);
            out.push(LIST_0);
        } else if let (Ok(size), Ok(count)) = (u8::try_from(content + 1), u8::try_from(count)) {
            out[start + 1..start + 3].copy_from_slice(&[size, count]);
        } else {
            widen(out, start, content, count);
        }
    }
}

fn widen(out: &mut Vec<u8>, start: usize, content: usize, count: usize) {
    out[start] |= WIDE;
    out.splice(start + 1..start + 3, wide(content + 4).into_iter().chain(wide(count)));
}

fn wide(length: usize) -> [u8; 4] {
    u32::try_from(length).expect("values are limited to far less than 4 GiB").to_be_bytes()
}

#[inline]
fn fixed(out: &mut Vec<u8>, code: u8, data: &[u8]) {
    out.push(code);
    out.extend_from_slice(data);
}

#[inline]
fn variable(out: &mut Vec<u8>, code: u8, data: &[u8]) {
    match u8::try_from(data.len()) {
        Ok(length) => out.extend_from_slice(&[code, length]),
        Err(_) => fixed(out, code | WIDE, &wide(data.len())),
    }
    out.extend_from_slice(data);
}

macro_rules! encode {
    ($($type:ty: |$value:ident, $out:ident| $body:expr;)*) => {$(
        impl Encode for $type {
            #[inline]
            fn encode(&self, $out: &mut Vec<u8>) {
                let $value = self;
                $body
            }
        }
    )*};
}

encode! {
    bool: |value, out| out.push(if *value { TRUE } else { FALSE });
    u8: |value, out| fixed(out, UBYTE, &[*value]);
    u16: |value, out| fixed(out, USHORT, &value.to_be_bytes());
    u32: |value, out| match u8::try_from(*value) {
        Ok(0) => out.push(UINT_0),
        Ok(small) => fixed(out, SMALL_UINT, &[small]),
        Err(_) => fixed(out, UINT, &value.to_be_bytes()),
    };
    u64: |value, out| match u8::try_from(*value) {
        Ok(0) => out.push(ULONG_0),
        Ok(small) => fixed(out, SMALL_ULONG, &[small]),
        Err(_) => fixed(out, ULONG, &value.to_be_bytes()),
    };
    [u8]: |value, out| variable(out, BINARY_8, value);
    str: |value, out| variable(out, STRING_8, value.as_bytes());
    String: |value, out| value.as_str().encode(out);
    Symbol<'_>: |value, out| variable(out, SYMBOL_8, value.0.as_bytes());
    Time: |value, out| fixed(out, TIMESTAMP, &value.0.to_be_bytes());
}

impl<T: Encode + ?Sized> Encode for &T {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        (**self).encode(out);
    }
}

impl Encode for [Value] {
    fn encode(&self, out: &mut Vec<u8>) {
        self.iter().fold(list(out), Compound::field).finish();
    }
}

impl Encode for Value {
    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Bool(value) => value.encode(out),
            Self::Uint(value) => value.encode(out),
            Self::Ulong(value) => value.encode(out),
            Self::Int(value) if i8::try_from(*value).is_ok() => fixed(out, SMALL_INT, &[*value as u8]),
            Self::Long(value) if i8::try_from(*value).is_ok() => fixed(out, SMALL_LONG, &[*value as u8]),
            Self::Binary(value) => value[..].encode(out),
            Self::String(value) => value.encode(out),
            Self::Symbol(value) => Symbol(value).encode(out),
            Self::List(elements) => elements[..].encode(out),
            Self::Map(entries) => {
                entries.iter().fold(map(out), |map, (key, value)| map.field(key).field(value)).finish();
            }
            Self::Described(descriptor, value) => {
                out.push(DESCRIBED);
                descriptor.encode(out);
                value.encode(out);
            }
            _ => {
                self.constructor(out);
                self.data(out);
            }
        }
    }
}

/// The widest form of each type, which is the one that all elements of an array can share.
impl Value {
    fn code(&self) -> u8 {
        match self {
            Self::Null => NULL,
            Self::Bool(_) => BOOL,
            Self::Ubyte(_) => UBYTE,
            Self::Ushort(_) => USHORT,
            Self::Uint(_) => UINT,
            Self::Ulong(_) => ULONG,
            Self::Byte(_) => BYTE,
            Self::Short(_) => SHORT,
            Self::Int(_) => INT,
            Self::Long(_) => LONG,
            Self::Float(_) => FLOAT,
            Self::Double(_) => DOUBLE,
            Self::Decimal32(_) => DECIMAL_32,
            Self::Decimal64(_) => DECIMAL_64,
            Self::Decimal128(_) => DECIMAL_128,
            Self::Char(_) => CHAR,
            Self::Timestamp(_) => TIMESTAMP,
            Self::Uuid(_) => UUID,
            Self::Binary(_) => BINARY_32,
            Self::String(_) => STRING_32,
            Self::Symbol(_) => SYMBOL_32,
            Self::Map(_) => MAP_32,
            Self::Array(elements) if is_uniform(elements) => ARRAY_32,
            Self::List(_) | Self::Array(_) => LIST_32,
            Self::Described(..) => DESCRIBED,
        }
    }

    fn has_type_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Described(our, ours), Self::Described(their, theirs)) => {
                our == their && ours.has_type_of(theirs)
            }
            _ => self.code() == other.code(),
        }
    }

    fn constructor(&self, out: &mut Vec<u8>) {
        out.push(self.code());
        if let Self::Described(descriptor, value) = self {
            descriptor.encode(out);
            value.constructor(out);
        }
    }

    fn data(&self, out: &mut Vec<u8>) {
        match self {
            Self::Null => {}
            Self::Bool(value) => out.push((*value).into()),
            Self::Ubyte(value) => out.push(*value),
            Self::Ushort(value) => out.extend(value.to_be_bytes()),
            Self::Uint(value) => out.extend(value.to_be_bytes()),
            Self::Ulong(value) => out.extend(value.to_be_bytes()),
            Self::Byte(value) => out.extend(value.to_be_bytes()),
            Self::Short(value) => out.extend(value.to_be_bytes()),
            Self::Int(value) => out.extend(value.to_be_bytes()),
            Self::Long(value) | Self::Timestamp(value) => out.extend(value.to_be_bytes()),
            Self::Float(value) => out.extend(value.to_be_bytes()),
            Self::Double(value) => out.extend(value.to_be_bytes()),
            Self::Decimal32(value) => out.extend(value),
            Self::Decimal64(value) => out.extend(value),
            Self::Decimal128(value) | Self::Uuid(value) => out.extend(value),
            Self::Char(value) => out.extend(u32::from(*value).to_be_bytes()),
            Self::Binary(value) => sized(out, |out| out.extend_from_slice(value)),
            Self::String(value) | Self::Symbol(value) => sized(out, |out| out.extend(value.as_bytes())),
            Self::Map(entries) => sized(out, |out| {
                out.extend(wide(entries.len() * 2));
                entries.iter().flat_map(|(key, value)| [key, value]).for_each(|part| part.encode(out));
            }),
            Self::Array(elements) if is_uniform(elements) => sized(out, |out| {
                out.extend(wide(elements.len()));
                elements.first().unwrap_or(&Self::Null).constructor(out);
                elements.iter().for_each(|element| element.data(out));
            }),
            Self::List(elements) | Self::Array(elements) => sized(out, |out| {
                out.extend(wide(elements.len()));
                elements.iter().for_each(|element| element.encode(out));
            }),
            Self::Described(_, value) => value.data(out),
        }
    }
}

fn is_uniform(elements: &[Value]) -> bool {
    elements.iter().skip(1).all(|element| element.has_type_of(&elements[0]))
}

fn sized(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend([0; 4]);
    write(out);
    let size = wide(out.len() - start - 4);
    out[start..start + 4].copy_from_slice(&size);
}
