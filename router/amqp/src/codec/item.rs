//! Reads encoded values in place. Nothing here allocates or recurses.
//!
//! What every message passes through is always inlined: returning these results through memory takes
//! longer than working them out.

use super::code::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("a value is cut short")]
    Truncated,
    #[error("0x{0:02x} is no AMQP format code")]
    UnknownCode(u8),
    #[error("expected {expected}, but found format code 0x{found:02x}")]
    WrongType { expected: &'static str, found: u8 },
    #[error("the mandatory field `{0}` is missing")]
    Missing(&'static str),
    #[error("{0}")]
    Invalid(&'static str),
    #[error("values are nested deeper than the limit of {}", super::MAX_DEPTH)]
    TooDeep,
    #[error("a value has more elements than its size allows, or than the limit of {}", super::MAX_VALUES)]
    TooMany,
}

type Result<T> = std::result::Result<T, DecodeError>;

/// Reads values that follow each other.
#[derive(Clone, Debug)]
pub struct Decoder<'a> {
    rest: &'a [u8],
}

impl<'a> Decoder<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes }
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    /// Finds the extent of the next value without looking inside it.
    #[inline(always)]
    pub fn item(&mut self) -> Result<Item<'a>> {
        let code = self.byte()?;
        if code != DESCRIBED {
            return self.item_of(code);
        }
        Ok(Item { code, data: self.take(self.clone().length_of_two()?)? })
    }

    /// The next value, which must be a described one.
    #[inline(always)]
    pub fn described(&mut self) -> Result<(Descriptor<'a>, Item<'a>)> {
        if let [DESCRIBED, SMALL_ULONG, code, rest @ ..] = self.rest {
            self.rest = rest;
            return Ok((Descriptor::Code((*code).into()), self.item()?));
        }
        self.item()?.described()
    }

    fn length_of_two(mut self) -> Result<usize> {
        let (before, mut wanted) = (self.rest.len(), 2_usize);
        while wanted > 0 {
            match self.byte()? {
                DESCRIBED => wanted += 1,
                code => {
                    self.item_of(code)?;
                    wanted -= 1;
                }
            }
        }
        Ok(before - self.rest.len())
    }

    /// The bytes of the next value, for copying it as it is.
    pub fn encoded_item(&mut self) -> Result<&'a [u8]> {
        let start = self.rest;
        self.item()?;
        Ok(&start[..start.len() - self.rest.len()])
    }

    /// The next field of a composite type: `None` if it is null or the list has ended.
    #[inline(always)]
    pub fn field<T>(&mut self, read: impl FnOnce(Item<'a>) -> Result<T>) -> Result<Option<T>> {
        if self.is_empty() {
            return Ok(None);
        }
        let item = self.item()?;
        if item.is_null() { Ok(None) } else { read(item).map(Some) }
    }

    #[inline(always)]
    pub fn required<T>(&mut self, name: &'static str, read: impl FnOnce(Item<'a>) -> Result<T>) -> Result<T> {
        self.field(read)?.ok_or(DecodeError::Missing(name))
    }

    /// A boolean field that defaults to false.
    #[inline(always)]
    pub fn flag(&mut self) -> Result<bool> {
        Ok(self.field(Item::bool)?.unwrap_or(false))
    }

    #[inline(always)]
    pub fn skip(&mut self, fields: usize) -> Result<()> {
        (0..fields).try_for_each(|_| self.field(Ok).map(drop))
    }

    #[inline(always)]
    pub(super) fn item_of(&mut self, code: u8) -> Result<Item<'a>> {
        let width = match code >> 4 {
            0x4 => 0,
            0x5 => 1,
            0x6 => 2,
            0x7 => 4,
            0x8 => 8,
            0x9 => 16,
            0xa..=0xf => self.length(code)?,
            _ => return Err(DecodeError::UnknownCode(code)),
        };
        Ok(Item { code, data: self.take(width)? })
    }

    /// The size or the count of a variable-width value.
    #[inline(always)]
    pub(super) fn length(&mut self, code: u8) -> Result<usize> {
        if code & WIDE == 0 {
            return Ok(self.byte()?.into());
        }
        let (length, rest) = self.rest.split_first_chunk().ok_or(DecodeError::Truncated)?;
        self.rest = rest;
        Ok(u32::from_be_bytes(*length) as usize)
    }

    #[inline(always)]
    pub(super) fn byte(&mut self) -> Result<u8> {
        Ok(self.take(1)?[0])
    }

    #[inline(always)]
    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..length).ok_or(DecodeError::Truncated)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Descriptor<'a> {
    Code(u64),
    Name(&'a str),
}

impl Descriptor<'_> {
    /// The numeric form, given the names that the caller knows.
    #[inline(always)]
    pub fn code(self, names: &[(&str, u64)]) -> Option<u64> {
        match self {
            Self::Code(code) => Some(code),
            Self::Name(name) => names.iter().find(|known| known.0 == name).map(|known| known.1),
        }
    }
}

/// One encoded value, whose inside has not been checked yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Item<'a> {
    pub(super) code: u8,
    /// What follows the code and the size.
    pub(super) data: &'a [u8],
}

impl<'a> Item<'a> {
    pub fn is_null(self) -> bool {
        self.code == NULL
    }

    #[inline(always)]
    pub fn bool(self) -> Result<bool> {
        match (self.code, self.data) {
            (TRUE, _) | (BOOL, [1]) => Ok(true),
            (FALSE, _) | (BOOL, [0]) => Ok(false),
            _ => Err(self.wrong("a boolean")),
        }
    }

    /// An unsigned integer of any width, if it fits `T`.
    #[inline(always)]
    pub fn unsigned<T: TryFrom<u64>>(self) -> Result<T> {
        let number = match self.code {
            UINT_0 | ULONG_0 => 0,
            UBYTE | SMALL_UINT | SMALL_ULONG => self.data[0].into(),
            USHORT => u16::from_be_bytes(self.fixed()).into(),
            UINT => u32::from_be_bytes(self.fixed()).into(),
            ULONG => u64::from_be_bytes(self.fixed()),
            _ => return Err(self.wrong("an unsigned integer")),
        };
        T::try_from(number).map_err(|_| DecodeError::Invalid("a number is too large for its field"))
    }

    /// A signed integer of any width, or a timestamp.
    pub fn signed(self) -> Result<i64> {
        match self.code {
            BYTE | SMALL_INT | SMALL_LONG => Ok(i8::from_be_bytes(self.fixed()).into()),
            SHORT => Ok(i16::from_be_bytes(self.fixed()).into()),
            INT => Ok(i32::from_be_bytes(self.fixed()).into()),
            LONG | TIMESTAMP => Ok(i64::from_be_bytes(self.fixed())),
            _ => Err(self.wrong("a signed integer or a timestamp")),
        }
    }

    #[inline(always)]
    pub fn binary(self) -> Result<&'a [u8]> {
        match self.code {
            BINARY_8 | BINARY_32 => Ok(self.data),
            _ => Err(self.wrong("binary data")),
        }
    }

    /// A string or a symbol.
    pub fn str(self) -> Result<&'a str> {
        match self.code {
            STRING_8 | STRING_32 | SYMBOL_8 | SYMBOL_32 => {
                str::from_utf8(self.data).map_err(|_| DecodeError::Invalid("a string is not UTF-8"))
            }
            _ => Err(self.wrong("a string or a symbol")),
        }
    }

    /// Whether this is that string or symbol.
    pub fn is_str(self, text: &str) -> bool {
        matches!(self.code, STRING_8 | STRING_32 | SYMBOL_8 | SYMBOL_32) && self.data == text.as_bytes()
    }

    /// The elements of a list. Its size says where they end; its count is not consulted.
    #[inline(always)]
    pub fn list(self) -> Result<Decoder<'a>> {
        match self.code {
            LIST_0 => Ok(Decoder::new(&[])),
            LIST_8 | LIST_32 => Ok(self.counted()?.1),
            _ => Err(self.wrong("a list")),
        }
    }

    /// The keys and values of a map, in turn.
    pub fn map(self) -> Result<Decoder<'a>> {
        match self.code {
            MAP_8 | MAP_32 => Ok(self.counted()?.1),
            _ => Err(self.wrong("a map")),
        }
    }

    #[inline(always)]
    pub fn described(self) -> Result<(Descriptor<'a>, Item<'a>)> {
        if self.code != DESCRIBED {
            return Err(self.wrong("a described type"));
        }
        let mut parts = Decoder::new(self.data);
        let descriptor = parts.item()?;
        let descriptor = match descriptor.code {
            SYMBOL_8 | SYMBOL_32 => Descriptor::Name(descriptor.str()?),
            _ => Descriptor::Code(descriptor.unsigned()?),
        };
        Ok((descriptor, parts.item()?))
    }

    #[inline(always)]
    pub(super) fn counted(self) -> Result<(usize, Decoder<'a>)> {
        let mut elements = Decoder::new(self.data);
        Ok((elements.length(self.code)?, elements))
    }

    pub(super) fn fixed<const WIDTH: usize>(self) -> [u8; WIDTH] {
        self.data.try_into().expect("the format code fixes the width")
    }

    fn wrong(self, expected: &'static str) -> DecodeError {
        DecodeError::WrongType { expected, found: self.code }
    }
}
