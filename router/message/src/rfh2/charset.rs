//! The character sets, by IBM's numbers, whose text is converted.

use std::borrow::Cow;

use super::ByteOrder;

pub const UTF_8: i32 = 1208;
const ASCII: i32 = 367;
const LATIN_1: i32 = 819;
const UTF_16: [i32; 3] = [1200, 13488, 17584];

pub fn is_for_folders(ccsid: i32) -> bool {
    ccsid == UTF_8 || UTF_16.contains(&ccsid)
}

/// A zero character ends a folder, and what follows it need not be text.
pub fn decode_folder(bytes: &[u8], ccsid: i32, order: ByteOrder) -> Option<Cow<'_, str>> {
    let width = if ccsid == UTF_8 { 1 } else { 2 };
    let units = bytes.chunks_exact(width).take_while(|unit| unit.iter().any(|&byte| byte != 0)).count();
    decode(&bytes[..units * width], ccsid, order)
}

/// `None` for another character set, or for bytes that are no text in this one.
pub fn decode(bytes: &[u8], ccsid: i32, order: ByteOrder) -> Option<Cow<'_, str>> {
    match ccsid {
        UTF_8 | ASCII => str::from_utf8(bytes).ok().map(Cow::Borrowed),
        LATIN_1 => Some(bytes.iter().copied().map(char::from).collect()),
        _ if UTF_16.contains(&ccsid) => {
            let (order, bytes) = match bytes {
                [0xfe, 0xff, text @ ..] => (ByteOrder::Big, text),
                [0xff, 0xfe, text @ ..] => (ByteOrder::Little, text),
                _ => (order, bytes),
            };
            let (units, []) = bytes.as_chunks() else { return None };
            let unit = if order == ByteOrder::Big { u16::from_be_bytes } else { u16::from_le_bytes };
            char::decode_utf16(units.iter().copied().map(unit)).collect::<Result<_, _>>().ok().map(Cow::Owned)
        }
        _ => None,
    }
}
