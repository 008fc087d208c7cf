//! The options that say where a command's input is, and how it is cut into records.

use std::path::PathBuf;

use super::cutter::Rules;
use super::delimiter::Delimiter;
use super::shape::Shape;

/// Beyond twice the message's size, what a line of JSON may have for the names of its fields.
const JSON_SLACK_BYTES: usize = 1 << 20;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("delimiters").args(["start", "end"]).multiple(true))]
pub struct Input {
    /// The text of the one message. Without it, each line of the input that is not empty is sent
    #[arg(conflicts_with_all = ["file", "start", "end", "whole", "trim_head", "trim_tail"])]
    pub body: Option<String>,
    /// Read this file instead of standard input
    #[arg(long, value_name = "PATH")]
    pub file: Option<PathBuf>,
    /// A record starts after these bytes; \n, \r, \t, \0, \\ and \xHH are escapes
    #[arg(long, value_name = "BYTES", allow_hyphen_values = true)]
    start: Option<Delimiter>,
    /// A record ends before these bytes. With only --start, it ends where the next one starts
    #[arg(long, value_name = "BYTES", allow_hyphen_values = true)]
    end: Option<Delimiter>,
    /// The delimiters are part of the record
    #[arg(long, requires = "delimiters")]
    keep_delimiters: bool,
    /// The whole input is one record
    #[arg(long, conflicts_with = "delimiters")]
    whole: bool,
    /// Drop this many bytes from the front of each record
    #[arg(long, value_name = "N", default_value_t = 0)]
    trim_head: usize,
    /// Drop this many bytes from the back of each record
    #[arg(long, value_name = "N", default_value_t = 0)]
    trim_tail: usize,
    #[command(flatten)]
    pub shape: Shape,
}

impl Input {
    pub fn is_by_line(&self) -> bool {
        self.start.is_none() && self.end.is_none() && !self.whole
    }

    pub fn rules(&self, max_message_bytes: usize) -> Rules {
        let by_line = self.is_by_line();
        Rules {
            start: self.start.clone().unwrap_or_default().0,
            end: if by_line { b"\n".into() } else { self.end.clone().unwrap_or_default().0 },
            by_line,
            is_text: !self.shape.bytes,
            keep_delimiters: self.keep_delimiters,
            trim_head: self.trim_head,
            trim_tail: self.trim_tail,
            max_bytes: if self.shape.json {
                2 * max_message_bytes + JSON_SLACK_BYTES
            } else {
                max_message_bytes
            },
        }
    }
}
