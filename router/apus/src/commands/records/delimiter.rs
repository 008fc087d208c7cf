//! Delimiter bytes as they are written on the command line.

use std::str::FromStr;

const MAX_BYTES: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Delimiter(pub Vec<u8>);

impl FromStr for Delimiter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (mut rest, mut bytes) = (text.bytes(), Vec::new());
        while let Some(byte) = rest.next() {
            let escapes = r"after a backslash comes n, r, t, 0, another backslash, or x and two hex digits";
            bytes.push(if byte == b'\\' { escaped(&mut rest).ok_or(escapes)? } else { byte });
        }
        match bytes.len() {
            1..=MAX_BYTES => Ok(Self(bytes)),
            _ => Err(format!("a delimiter has 1 to {MAX_BYTES} bytes")),
        }
    }
}

fn escaped(rest: &mut impl Iterator<Item = u8>) -> Option<u8> {
    Some(match rest.next()? {
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'0' => 0,
        b'\\' => b'\\',
        b'x' => {
            let mut digit = || char::from(rest.next()?).to_digit(16);
            (digit()? * 16 + digit()?) as u8
        }
        _ => return None,
    })
}
