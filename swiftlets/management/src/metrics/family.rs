//! Tables of things with labels, and the metrics that are their columns.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use apus_message::Timestamp;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;

pub(super) type Labels = Vec<(&'static str, String)>;

#[derive(Clone, Copy, Debug)]
pub(super) enum Sample {
    Whole(u64),
    Seconds(f64),
    Absent,
}

impl From<u64> for Sample {
    fn from(number: u64) -> Self {
        Self::Whole(number)
    }
}

impl From<bool> for Sample {
    fn from(is_true: bool) -> Self {
        Self::Whole(is_true.into())
    }
}

impl From<Duration> for Sample {
    fn from(span: Duration) -> Self {
        Self::Seconds(span.as_millis() as f64 / 1000.0)
    }
}

impl From<Timestamp> for Sample {
    fn from(time: Timestamp) -> Self {
        Self::Whole(time.0 / 1000)
    }
}

impl<T: Into<Sample>> From<Option<T>> for Sample {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Absent, Into::into)
    }
}

#[derive(Debug)]
pub(super) struct Family {
    name: &'static str,
    help: &'static str,
    kind: MetricType,
    samples: Vec<(Labels, Sample)>,
}

impl Collector for Family {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let mut family = encoder.encode_descriptor(self.name, self.help, None, self.kind)?;
        self.samples.iter().try_for_each(|(labels, sample)| match (*sample, self.kind) {
            (Sample::Absent, _) => Ok(()),
            (Sample::Whole(number), MetricType::Counter) => {
                ConstCounter::new(number).encode(family.encode_family(labels)?)
            }
            (Sample::Whole(number), _) => ConstGauge::new(number).encode(family.encode_family(labels)?),
            (Sample::Seconds(number), _) => ConstGauge::new(number).encode(family.encode_family(labels)?),
        })
    }
}

/// A metric without labels.
pub(super) fn single(name: &'static str, help: &'static str, sample: impl Into<Sample>) -> Family {
    Family { name, help, kind: MetricType::Gauge, samples: vec![(Labels::new(), sample.into())] }
}

/// No two rows have the same labels, which would make Prometheus drop one.
pub(super) struct Table<T>(Vec<(Labels, T)>);

impl<T> Table<T> {
    /// Of rows with the same labels, `merge` folds each into the first.
    pub fn merged(rows: impl IntoIterator<Item = (Labels, T)>, merge: impl Fn(&mut T, T)) -> Self {
        let mut table = BTreeMap::new();
        for (labels, row) in rows {
            match table.get_mut(&labels) {
                Some(first) => merge(first, row),
                None => drop(table.insert(labels, row)),
            }
        }
        Self(table.into_iter().collect())
    }

    /// For rows that one label tells apart.
    pub fn by(label: &'static str, rows: impl IntoIterator<Item = (impl ToString, T)>) -> Self {
        Self::merged(rows.into_iter().map(|(name, row)| (vec![(label, name.to_string())], row)), |_, _| {})
    }

    pub fn deepest(mut self, limit: usize, depth: impl Fn(&T) -> u64) -> Self {
        self.0.sort_by_key(|(_, row)| Reverse(depth(row)));
        self.0.truncate(limit);
        self
    }

    pub fn gauge<S: Into<Sample>>(
        &self,
        name: &'static str,
        help: &'static str,
        of: impl Fn(&T) -> S,
    ) -> Family {
        let samples = self.0.iter().map(|(labels, row)| (labels.clone(), of(row).into())).collect();
        Family { name, help, kind: MetricType::Gauge, samples }
    }

    pub fn counter<S: Into<Sample>>(
        &self,
        name: &'static str,
        help: &'static str,
        of: impl Fn(&T) -> S,
    ) -> Family {
        Family { kind: MetricType::Counter, ..self.gauge(name, help, of) }
    }
}
