//! Writing to the standard streams, which may be closed pipes. The `print` macros would panic.

use std::fmt::Display;
use std::io::{self, Write};

use super::Outcome;

/// A line of the command's result.
pub fn result(text: impl Display) -> Outcome {
    Ok(writeln!(io::stdout(), "{text}").map_err(|error| explain(&error))?)
}

/// Bytes of the command's result.
pub fn record(bytes: &[u8]) -> Outcome {
    let mut stdout = io::stdout().lock();
    Ok(stdout.write_all(bytes).and_then(|()| stdout.flush()).map_err(|error| explain(&error))?)
}

/// A line for whoever watches.
pub fn note(text: impl Display) {
    // There is nowhere to report that standard error is closed.
    let _ = writeln!(io::stderr(), "{}", printable(&text.to_string()));
}

pub fn explain(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::BrokenPipe => "the program that reads standard output has closed it".into(),
        _ => format!("cannot write to standard output: {error}"),
    }
}

/// Text from others, with its control characters escaped so that it cannot drive a terminal.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() && character != '\t' {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}
