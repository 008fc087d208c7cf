//! Cuts a stream of bytes into records. No I/O.
//!
//! The result does not depend on how the stream is split into pushes, and no more than one record and one
//! push are held.

#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::fmt;

use memchr::memmem;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Clone, Debug, Default)]
pub struct Rules {
    /// Without it, a record starts where the last one ended.
    pub start: Vec<u8>,
    /// Without it, a record ends where the next one starts, or with the stream.
    pub end: Vec<u8>,
    /// `end` is a line feed, which the last record may lack.
    pub by_line: bool,
    /// The stream may begin with a byte order mark, and a line may end with a carriage return.
    pub is_text: bool,
    pub keep_delimiters: bool,
    pub trim_head: usize,
    pub trim_tail: usize,
    pub max_bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Position {
    Argument,
    Line(u64),
    Record { number: u64, byte_offset: u64 },
}

impl fmt::Display for Position {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Argument => write!(formatter, "the message"),
            Self::Line(number) => write!(formatter, "line {number}"),
            Self::Record { number, byte_offset } => {
                write!(formatter, "record {number} at byte {byte_offset}")
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cut {
    Record(Vec<u8>),
    Empty,
    TooLong,
    /// It has fewer bytes than are to be trimmed.
    TooShort,
    Unfinished,
}

#[derive(Clone, Copy)]
struct Open {
    position: Position,
    /// Its bytes are being discarded.
    too_long: bool,
}

#[derive(Default)]
pub struct Cutter {
    rules: Rules,
    pending: Vec<u8>,
    /// Where `pending` begins in the stream.
    byte_offset: u64,
    /// No closing delimiter begins in `pending` before this.
    searched: usize,
    open: Option<Open>,
    records: u64,
    stray_bytes: u64,
    cuts: VecDeque<(Position, Cut)>,
}

impl Cutter {
    pub fn new(rules: Rules) -> Self {
        Self { rules, ..Self::default() }
    }

    pub fn take(&mut self) -> Option<(Position, Cut)> {
        self.cuts.pop_front()
    }

    pub fn records(&self) -> u64 {
        self.records
    }

    /// How many bytes, other than white space, belong to no record.
    pub fn stray_bytes(&self) -> u64 {
        self.stray_bytes
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.pending.extend_from_slice(bytes);
        if self.rules.is_text && self.byte_offset == 0 && self.open.is_none() {
            if self.pending.starts_with(BYTE_ORDER_MARK) {
                self.discard(BYTE_ORDER_MARK.len());
            } else if BYTE_ORDER_MARK.starts_with(&self.pending) {
                return;
            }
        }
        self.scan();
    }

    /// The stream is over. Unless it `is_complete`, it was abandoned, and its last record may lack bytes.
    pub fn finish(&mut self, is_complete: bool) {
        self.scan();
        let rest = std::mem::take(&mut self.pending);
        let Some(open) = self.open.take() else { return self.stray_bytes += visible(&rest) };
        let Rules { start, end, by_line, .. } = &self.rules;
        let needs_end = !end.is_empty() && !by_line;
        let is_nothing = if needs_end { visible(&rest) == 0 } else { rest.is_empty() };
        if is_nothing && start.is_empty() && !open.too_long {
            return;
        }
        let cut = if needs_end || !is_complete { Cut::Unfinished } else { self.cut(open, &rest) };
        self.cuts.push_back((open.position, cut));
    }

    fn scan(&mut self) {
        let mut at = 0;
        while match self.open {
            None => self.find_start(&mut at),
            Some(open) => self.find_end(open, &mut at),
        } {}
        self.discard(at);
    }

    fn discard(&mut self, bytes: usize) {
        self.pending.drain(..bytes);
        self.byte_offset += bytes as u64;
        self.searched = self.searched.saturating_sub(bytes);
    }

    fn find_start(&mut self, at: &mut usize) -> bool {
        let (start, rest) = (&self.rules.start, &self.pending[*at..]);
        let found = memmem::find(rest, start);
        let passed = found.unwrap_or_else(|| (rest.len() + 1).saturating_sub(start.len()));
        self.stray_bytes += visible(&rest[..passed]);
        *at += passed;
        if found.is_some() {
            self.records += 1;
            let position = match self.rules.by_line {
                true => Position::Line(self.records),
                false => {
                    Position::Record { number: self.records, byte_offset: self.byte_offset + *at as u64 }
                }
            };
            self.open = Some(Open { position, too_long: false });
            *at += start.len();
        }
        found.is_some()
    }

    fn find_end(&mut self, open: Open, at: &mut usize) -> bool {
        let Rules { start, end, trim_head, trim_tail, max_bytes, .. } = &self.rules;
        let closing = if end.is_empty() { start } else { end };
        let from = self.searched.max(*at);
        if let Some(found) = memmem::find(&self.pending[from..], closing).filter(|_| !closing.is_empty()) {
            self.cuts.push_back((open.position, self.cut(open, &self.pending[*at..from + found])));
            (*at, self.open) = (from + found + end.len(), None);
            return true;
        }
        // The delimiter may have begun.
        self.searched = self.pending.len().saturating_sub(closing.len().saturating_sub(1)).max(*at);
        let longest =
            [*trim_head, *trim_tail, "\r".len()].into_iter().fold(*max_bytes, usize::saturating_add);
        if open.too_long || self.searched - *at > longest {
            (*at, self.open) = (self.searched, Some(Open { too_long: true, ..open }));
        }
        false
    }

    fn cut(&self, open: Open, mut inside: &[u8]) -> Cut {
        let rules = &self.rules;
        if rules.by_line && rules.is_text {
            inside = inside.strip_suffix(b"\r").unwrap_or(inside);
        }
        let mut record = match rules.keep_delimiters {
            true => [&rules.start, inside, &rules.end].concat(),
            false => inside.to_vec(),
        };
        match record.len().checked_sub(rules.trim_head.saturating_add(rules.trim_tail)) {
            _ if open.too_long => Cut::TooLong,
            _ if record.is_empty() => Cut::Empty,
            None => Cut::TooShort,
            Some(length) if length > rules.max_bytes => Cut::TooLong,
            Some(length) => {
                record.drain(..rules.trim_head);
                record.truncate(length);
                Cut::Record(record)
            }
        }
    }
}

fn visible(bytes: &[u8]) -> u64 {
    bytes.iter().filter(|byte| !byte.is_ascii_whitespace()).count() as u64
}
