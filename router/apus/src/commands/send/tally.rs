//! How far `apus send` has got.

use std::fmt;

use indicatif::ProgressBar;

use crate::commands::records::Position;

pub struct Tally {
    confirmed: u64,
    last_confirmed: Option<Position>,
    /// How many of the next messages the router may have.
    pub in_doubt: usize,
    progress: ProgressBar,
}

impl Tally {
    pub fn new(progress: ProgressBar) -> Self {
        progress.set_message("0 confirmed");
        Self { confirmed: 0, last_confirmed: None, in_doubt: 0, progress }
    }

    pub fn confirmed(&self) -> u64 {
        self.confirmed
    }

    pub fn confirm(&mut self, positions: impl ExactSizeIterator<Item = Position>) {
        if positions.len() > 0 {
            self.confirmed += positions.len() as u64;
            self.last_confirmed = positions.last();
            self.progress.set_message(format!("{} confirmed", self.confirmed));
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} confirmed, ", self.confirmed)?;
        if self.in_doubt > 0 {
            write!(formatter, "the next {} in doubt, ", self.in_doubt)?;
        }
        write!(formatter, "and the rest not sent")?;
        self.last_confirmed.map_or(Ok(()), |last| write!(formatter, "; the last confirmed is {last}"))
    }
}
