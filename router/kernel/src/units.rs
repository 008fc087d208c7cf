//! Sizes and durations as the configuration writes them, always with a unit.

use std::fmt;
use std::time::Duration;

use apus_message::schema;
use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const SIZE_PATTERN: &str =
    r"\s*(?=[0-9.]*[1-9])(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)\s*(?:[Bb]|[KMGTPEkmgtpe][Ii]?[Bb]?)\s*";
const SPAN_PATTERN: &str = concat!(
    r"(?=.*[1-9])(?:\s*[0-9][0-9\s]*(?:\.[0-9\s]+)?(?:nanos|millis|[num]sec|[nuµm]s|[smhdwMy]|",
    r"(?:second|sec|minute|min|hour|hr|day|week|wk|month|year|yr)s?))+\s*"
);

/// A number of bytes above zero, with a unit: `512KiB`, `64MiB`, `2GiB`. `MB` and the like are powers of
/// ten.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, JsonSchema)]
#[schemars(with = "String", transform = schema::text("size", SIZE_PATTERN))]
pub struct Size(pub u64);

impl Size {
    pub const fn mebibytes(count: u64) -> Self {
        Self(count << 20)
    }
}

impl fmt::Display for Size {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The largest exact unit, so that what is printed reads back as the same size.
        let (shift, unit) = [(30, "GiB"), (20, "MiB"), (10, "KiB")]
            .into_iter()
            .find(|&(shift, _)| self.0.trailing_zeros() >= shift)
            .unwrap_or((0, "B"));
        write!(formatter, "{}{unit}", self.0 >> shift)
    }
}

/// A time above zero and below ten years, with a unit: `500ms`, `30s`, `2m`, `1h 30m`, `7d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, JsonSchema)]
#[schemars(with = "String", transform = schema::text("duration", SPAN_PATTERN))]
pub struct Span(pub Duration);

impl Span {
    /// Keeps sums of instants and durations far from overflow.
    const LONGEST: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

    pub const fn seconds(count: u64) -> Self {
        Self(Duration::from_secs(count))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(formatter)
    }
}

struct WithUnit<T> {
    expected: &'static str,
    parse: fn(&str) -> Option<T>,
}

impl<T> Visitor<'_> for WithUnit<T> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.expected)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        let has_unit = text.trim_end().ends_with(char::is_alphabetic);
        let value = (self.parse)(text.trim()).filter(|_| has_unit);
        value.ok_or_else(|| E::invalid_value(serde::de::Unexpected::Str(text), &self))
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(WithUnit {
            expected: "a size above zero with a unit, such as 64MiB",
            parse: |text| text.parse::<ByteSize>().ok().map(|size| Size(size.0)).filter(|size| size.0 > 0),
        })
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(WithUnit {
            expected: "a duration above zero and below ten years with a unit, such as 30s",
            parse: |text| {
                let span = humantime::parse_duration(text).ok()?;
                (!span.is_zero() && span < Span::LONGEST).then_some(Span(span))
            },
        })
    }
}

impl Serialize for Size {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
