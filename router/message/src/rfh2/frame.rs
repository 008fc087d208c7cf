//! The fixed part of an RFH2 header, and the lengths that frame its folders.

use std::borrow::Cow;

use super::{Rfh2Error, charset};

const FIXED_BYTES: usize = 36;
const VERSION: i32 = 2;
/// For all headers of a chain together.
const MAX_BYTES: usize = 1 << 20;
const TOO_LARGE: Rfh2Error = Rfh2Error::TooLarge { limit: MAX_BYTES, what: "bytes" };

// Each in ASCII, and in the EBCDIC of a mainframe.
const STRUCTURE_ID: [&[u8]; 2] = [b"RFH ", b"\xd9\xc6\xc8\x40"];
const STRING_FORMAT: [&[u8]; 2] = [b"MQSTR   ", b"\xd4\xd8\xe2\xe3\xd9\x40\x40\x40"];
const RFH2_FORMAT: [&[u8]; 2] = [b"MQHRF2  ", b"\xd4\xd8\xc8\xd9\xc6\xf2\x40\x40"];
const NO_FORMAT: &[u8] = b"        ";
/// Stands for the character set of an EBCDIC header, which only a message descriptor could name.
const SOME_EBCDIC: i32 = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteOrder {
    Big,
    Little,
}

impl ByteOrder {
    fn read(self, bytes: &[u8], offset: usize) -> Option<i32> {
        let field = *bytes.get(offset..)?.first_chunk()?;
        Some(if self == Self::Big { i32::from_be_bytes(field) } else { i32::from_le_bytes(field) })
    }

    fn bytes(self, number: i32) -> [u8; 4] {
        if self == Self::Big { number.to_be_bytes() } else { number.to_le_bytes() }
    }

    /// The low four bits of an Encoding field are about integers.
    fn of_encoding(encoding: i32) -> Option<Self> {
        match encoding & 0xf {
            1 => Some(Self::Big),
            2 => Some(Self::Little),
            _ => None,
        }
    }

    fn encoding(self) -> i32 {
        if self == Self::Big { 273 } else { 546 }
    }
}

pub struct Chain<'a> {
    pub folders: Vec<Cow<'a, str>>,
    pub data: &'a [u8],
    /// The character set and byte order of the data, if it is text.
    pub text: Option<(i32, ByteOrder)>,
}

/// `None` unless a header begins here.
pub fn byte_order(header: &[u8]) -> Option<ByteOrder> {
    let is_rfh = STRUCTURE_ID.iter().any(|id| header.starts_with(id));
    [ByteOrder::Big, ByteOrder::Little]
        .into_iter()
        .find(|order| is_rfh && order.read(header, 4) == Some(VERSION))
}

pub fn read(body: &[u8]) -> Result<Chain<'_>, Rfh2Error> {
    let malformed = |problem: &str| Rfh2Error::Malformed(problem.into());
    let mut order = byte_order(body).ok_or(Rfh2Error::Absent)?;
    let mut ccsid = if body.starts_with(STRUCTURE_ID[0]) { charset::UTF_8 } else { SOME_EBCDIC };
    let (mut folders, mut rest) = (Vec::new(), body);
    loop {
        let field = |offset| order.read(rest, offset).ok_or_else(|| malformed("it is cut short"));
        let (length, encoding, next_ccsid, folder_ccsid) = (field(8)?, field(12)?, field(16)?, field(32)?);
        let (header, data) =
            split(rest, length).filter(|(header, _)| header.len() >= FIXED_BYTES).ok_or_else(|| {
                malformed(&format!("its StrucLength is {length}, and there are {} bytes", rest.len()))
            })?;
        if body.len() - data.len() > MAX_BYTES {
            return Err(TOO_LARGE);
        }
        let mut pairs = &header[FIXED_BYTES..];
        while !pairs.is_empty() {
            let framed = order.read(pairs, 0).and_then(|length| split(&pairs[4..], length));
            let (folder, after) = framed.ok_or_else(|| malformed("a folder runs past its end"))?;
            if !charset::is_for_folders(folder_ccsid) {
                return Err(Rfh2Error::FolderCharset(folder_ccsid));
            }
            let text = charset::decode_folder(folder, folder_ccsid, order);
            folders.push(text.ok_or_else(|| malformed("a folder is not text in its NameValueCCSID"))?);
            pairs = after;
        }
        // Zero and the negative values refer to a character set that was given earlier.
        ccsid = if next_ccsid > 0 { next_ccsid } else { ccsid };
        let format = &header[20..28];
        if !RFH2_FORMAT.contains(&format) {
            let data_order = ByteOrder::of_encoding(encoding).unwrap_or(order);
            let text = STRING_FORMAT.contains(&format).then_some((ccsid, data_order));
            return Ok(Chain { folders, data, text });
        }
        order = byte_order(data).ok_or_else(|| malformed("it announces another one, and none follows"))?;
        rest = data;
    }
}

fn split(bytes: &[u8], length: i32) -> Option<(&[u8], &[u8])> {
    bytes.split_at_checked(length.try_into().ok()?)
}

pub fn write(folders: &[String], is_text: bool, data: &[u8], order: ByteOrder) -> Result<Vec<u8>, Rfh2Error> {
    let padded = |folder: &String| folder.len().next_multiple_of(4);
    let length = FIXED_BYTES + folders.iter().map(|folder| 4 + padded(folder)).sum::<usize>();
    if length > MAX_BYTES {
        return Err(TOO_LARGE);
    }
    let mut out = Vec::with_capacity(length + data.len());
    out.extend(STRUCTURE_ID[0]);
    out.extend([VERSION, length as i32, order.encoding(), charset::UTF_8].map(|n| order.bytes(n)).concat());
    out.extend(if is_text { STRING_FORMAT[0] } else { NO_FORMAT });
    out.extend([0, charset::UTF_8].map(|number| order.bytes(number)).concat());
    for folder in folders {
        out.extend(order.bytes(padded(folder) as i32));
        out.extend(folder.as_bytes());
        out.resize(out.len().next_multiple_of(4), b' ');
    }
    out.extend(data);
    Ok(out)
}
