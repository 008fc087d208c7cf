//! Cuts a stream into message bodies, one for each line.

use std::io::{self, BufRead, BufReader, Read};

use apus_client::Body;

const BUFFER_BYTES: usize = 64 * 1024;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug, thiserror::Error)]
pub enum LineError {
    #[error("line {0} of standard input is not UTF-8 text; convert the input, or send it with `--bytes`")]
    NotText(u64),
    #[error(
        "line {0} of standard input holds a zero byte; if it is UTF-16, convert it to UTF-8, or else send it with `--bytes`"
    )]
    ZeroByte(u64),
    #[error("line {line} of standard input is longer than the router's `max-message-size` of {limit} bytes")]
    TooLong { line: u64, limit: u64 },
    #[error("cannot read standard input: {0}")]
    Read(#[from] io::Error),
}

pub struct Lines<R> {
    input: BufReader<R>,
    as_bytes: bool,
    max_bytes: u64,
    number: u64,
}

impl<R: Read> Lines<R> {
    pub fn new(input: R, as_bytes: bool, max_bytes: u64) -> Self {
        Self { input: BufReader::with_capacity(BUFFER_BYTES, input), as_bytes, max_bytes, number: 0 }
    }

    /// Whether another line can be had without waiting for input.
    pub fn has_line_ready(&self) -> bool {
        self.input.buffer().contains(&b'\n')
    }

    /// The next line without its ending, or `None` at the end of the input.
    pub fn read(&mut self) -> Result<Option<Line>, LineError> {
        let mut line = Vec::new();
        if self.input.by_ref().take(self.max_bytes + 1).read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
        self.number += 1;
        line.pop_if(|last| *last == b'\n');
        if line.len() as u64 > self.max_bytes {
            return Err(LineError::TooLong { line: self.number, limit: self.max_bytes });
        }
        if !self.as_bytes {
            line.pop_if(|last| *last == b'\r');
            if self.number == 1 && line.starts_with(BYTE_ORDER_MARK) {
                line.drain(..BYTE_ORDER_MARK.len());
            }
        }
        Ok(Some(match line {
            line if line.is_empty() => Line::Empty,
            line if self.as_bytes => Line::Body(Body::Bytes(line.into())),
            line if line.contains(&0) => return Err(LineError::ZeroByte(self.number)),
            line => {
                Line::Body(Body::Text(String::from_utf8(line).map_err(|_| LineError::NotText(self.number))?))
            }
        }))
    }
}

pub enum Line {
    Empty,
    Body(Body),
}
