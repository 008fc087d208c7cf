//! The messages of a command's input. Bad records are reported and skipped here.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use apus_client::Message;
use apus_kernel::Size;
use apus_message::Address;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use prost::Message as _;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::Input;
use super::cutter::{Cut, Cutter, Position};
use crate::commands::{Outcome, output};

const CHUNK_BYTES: usize = 64 * 1024;

#[derive(Clone)]
pub struct Record {
    pub position: Position,
    pub message: Message,
}

pub struct Source {
    input: Input,
    /// `None` once the input is over.
    chunks: Option<mpsc::Receiver<io::Result<Vec<u8>>>>,
    cutter: Cutter,
    to: Address,
    max_message_size: Size,
    idle_timeout: Duration,
    last_read: Instant,
    progress: ProgressBar,
    told_of_carriage_return: bool,
    empty: u64,
    skipped: u64,
    read_error: Option<io::Error>,
}

impl Source {
    pub fn open(mut input: Input, to: &Address, max_message_bytes: u64, idle_timeout: Duration) -> Self {
        input.shape.json &= input.body.is_none();
        Self {
            chunks: input.body.is_none().then(|| read_in_background(input.file.clone())),
            cutter: Cutter::new(input.rules(max_message_bytes as usize)),
            input,
            to: to.clone(),
            max_message_size: Size(max_message_bytes),
            idle_timeout,
            last_read: Instant::now(),
            progress: ProgressBar::hidden(),
            told_of_carriage_return: false,
            empty: 0,
            skipped: 0,
            read_error: None,
        }
    }

    /// Draws on standard error if that is a terminal, unless somebody types the input.
    pub fn show_progress(&mut self) -> ProgressBar {
        if self.chunks.is_some() && (self.input.file.is_some() || !io::stdin().is_terminal()) {
            let file = fs::metadata(self.input.file.as_deref().unwrap_or(Path::new("/dev/stdin")));
            let (bar, template) = match file.ok().filter(fs::Metadata::is_file) {
                Some(file) => (ProgressBar::new(file.len()), "{wide_bar} {bytes} of {total_bytes}, {msg}"),
                None => (ProgressBar::no_length(), "{spinner} {bytes} read, {msg}"),
            };
            let style = ProgressStyle::with_template(template).expect("the template is valid");
            self.progress = bar.with_style(style).with_finish(ProgressFinish::Abandon);
        }
        self.progress.clone()
    }

    /// Cancel-safe.
    pub async fn next(&mut self) -> Option<Record> {
        loop {
            let argument = self.input.body.take().map(|body| (Position::Argument, Cut::Record(body.into())));
            let Some((position, cut)) = argument.or_else(|| self.cutter.take()) else {
                self.read().await?;
                continue;
            };
            if let (Position::Line(_), Cut::Record(line)) = (position, &cut)
                && !self.input.shape.bytes
                && line.contains(&b'\r')
                && !std::mem::replace(&mut self.told_of_carriage_return, true)
            {
                self.note(format!(
                    r"warning: {position} holds a carriage return; if lines end so, add `--end '\r'`"
                ));
            }
            match self.message(position, cut) {
                Ok(Some(message)) => return Some(Record { position, message }),
                Ok(None) => self.empty += 1,
                Err(problem) => self.skip(position, problem),
            }
        }
    }

    async fn read(&mut self) -> Option<()> {
        let patience = self.idle_timeout.saturating_sub(self.last_read.elapsed());
        let is_complete = match tokio::time::timeout(patience, self.chunks.as_mut()?.recv()).await {
            Ok(Some(Ok(chunk))) => {
                self.last_read = Instant::now();
                self.progress.inc(chunk.len() as u64);
                self.cutter.push(&chunk);
                return Some(());
            }
            Ok(None) => true,
            Ok(Some(Err(error))) => {
                self.read_error = Some(error);
                false
            }
            Err(_) => {
                self.note(format!("no input for {:?}; giving up", self.idle_timeout));
                false
            }
        };
        self.cutter.finish(is_complete);
        self.chunks = None;
        Some(())
    }

    fn message(&self, position: Position, cut: Cut) -> Result<Option<Message>, String> {
        let too_long =
            || format!("it is too large for the router's `max-message-size` ({})", self.max_message_size);
        let (message, warnings) = match cut {
            Cut::Record(record) if self.input.shape.json && record.trim_ascii().is_empty() => {
                return Ok(None);
            }
            Cut::Record(record) => self.input.shape.message(record, &self.to)?,
            Cut::Empty => return Ok(None),
            Cut::TooLong => return Err(too_long()),
            Cut::TooShort => return Err("it is shorter than `--trim-head` and `--trim-tail` together".into()),
            Cut::Unfinished => return Err("it is unfinished, as the input stopped before its end".into()),
        };
        warnings.iter().for_each(|warning| self.note(format!("warning: {position}: {warning}")));
        if message.encoded_len() as u64 > self.max_message_size.0 {
            Err(too_long())
        } else {
            Ok(Some(message))
        }
    }

    pub fn skip(&mut self, position: Position, problem: impl Display) {
        self.skipped += 1;
        self.note(format!("skipped {position}: {problem}"));
    }

    fn note(&self, text: String) {
        self.progress.suspend(|| output::note(text));
    }

    /// Fails if any of the input could not be sent.
    pub fn finish(self) -> Outcome {
        if self.empty > 0 {
            let what = if self.input.is_by_line() { "lines" } else { "records" };
            self.note(format!("empty {what} skipped: {}", self.empty));
        }
        if self.cutter.stray_bytes() > 0 {
            self.note(format!("bytes outside any record skipped: {}", self.cutter.stray_bytes()));
        }
        let name = self.input.file.as_deref().unwrap_or(Path::new("standard input")).display();
        match (&self.read_error, self.skipped) {
            (Some(error), _) => Err(format!("cannot read {name}: {error}").into()),
            (None, 0) if self.cutter.stray_bytes() > 0 && self.cutter.records() == 0 => {
                Err(format!("the `--start` delimiter is nowhere in {name}").into())
            }
            (None, 0) => Ok(()),
            (None, skipped) => Err(format!("bad records skipped: {skipped}").into()),
        }
    }
}

/// Opening a named pipe waits for its writer, so that too is left to the thread.
fn read_in_background(path: Option<PathBuf>) -> mpsc::Receiver<io::Result<Vec<u8>>> {
    let (chunks, receiver) = mpsc::channel(2);
    let read_all = |chunks: &mpsc::Sender<_>| {
        let mut input: Box<dyn Read> = match path {
            Some(path) => Box::new(File::open(path)?),
            None => Box::new(io::stdin()),
        };
        let mut buffer = vec![0; CHUNK_BYTES];
        loop {
            match input.read(&mut buffer) {
                Ok(0) => return Ok(()),
                Ok(length) if chunks.blocking_send(Ok(buffer[..length].into())).is_err() => return Ok(()),
                Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
                _ => {}
            }
        }
    };
    std::thread::spawn(move || read_all(&chunks).or_else(|error| chunks.blocking_send(Err(error))));
    receiver
}
