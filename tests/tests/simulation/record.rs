//! What has happened in a run: totals, and a digest of every frame, fault and delivery with its time.

use std::collections::BTreeMap;
use std::fmt;

use parking_lot::Mutex;
use tokio::time::Instant;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Totals(pub BTreeMap<&'static str, u64>);

impl Totals {
    pub fn add(&mut self, what: &'static str, count: u64) {
        *self.0.entry(what).or_default() += count;
    }

    pub fn get(&self, what: &str) -> u64 {
        self.0.get(what).copied().unwrap_or(0)
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(what, count)| writeln!(formatter, "{count:>12}  {what}"))
    }
}

pub struct Record {
    start: Instant,
    pub totals: Mutex<Totals>,
    /// One checksum for each event, so that two runs show where they part.
    pub trace: Mutex<Vec<u32>>,
}

impl Record {
    pub fn new() -> Self {
        Self { start: Instant::now(), totals: Mutex::default(), trace: Mutex::default() }
    }

    pub fn count(&self, what: &'static str, count: u64) {
        self.totals.lock().add(what, count);
    }

    pub fn digest(&self, parts: &[&[u8]]) {
        let mut checksum = crc32fast::Hasher::new_with_initial(self.start.elapsed().as_millis() as u32);
        parts.iter().for_each(|part| checksum.update(part));
        self.trace.lock().push(checksum.finalize());
    }

    pub fn event(&self, what: &'static str, detail: impl fmt::Debug) {
        let line = format!("{what}: {detail:?}");
        tracing::info!("{line}");
        self.digest(&[line.as_bytes()]);
        self.count(what, 1);
    }
}
