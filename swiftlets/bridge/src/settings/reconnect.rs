//! How long a foreign bridge waits between attempts.

use std::num::NonZeroU32;
use std::time::Duration;

use apus_kernel::Span;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Stage {
    /// How many attempts the stage lasts. The last stage has none, and lasts for ever; all others need it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub times: Option<NonZeroU32>,
    /// The pause before each attempt.
    pub every: Span,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "Vec<Stage>")]
#[schemars(extend("minItems" = 1))]
pub struct Reconnect(Vec<Stage>);

impl Reconnect {
    /// The pause after this many failures in a row, counting from one.
    pub fn pause(&self, failures: u32) -> Duration {
        let mut passed = 0u32;
        let stage = self.0.iter().find(|stage| {
            passed = passed.saturating_add(stage.times.map_or(u32::MAX, NonZeroU32::get));
            failures <= passed
        });
        stage.expect("the last stage lasts for ever").every.0
    }
}

impl Default for Reconnect {
    fn default() -> Self {
        let stage = |(times, seconds)| Stage { times: NonZeroU32::new(times), every: Span::seconds(seconds) };
        Self([(30, 1), (55, 5), (0, 60)].map(stage).into())
    }
}

impl TryFrom<Vec<Stage>> for Reconnect {
    type Error = &'static str;

    fn try_from(stages: Vec<Stage>) -> Result<Self, Self::Error> {
        match stages.split_last() {
            Some((last, others)) if last.times.is_none() && others.iter().all(|it| it.times.is_some()) => {
                Ok(Self(stages))
            }
            _ => Err("each stage needs `times` but the last, which lasts for ever, \
                      as in [{ times: 30, every: 1s }, { every: 1m }]"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn by_default_it_pauses_a_second_30_times_then_five_55_times_then_a_minute() {
        let pauses: Vec<u64> = (1..=200).map(|count| Reconnect::default().pause(count).as_secs()).collect();
        assert_eq!(pauses, [vec![1; 30], vec![5; 55], vec![60; 115]].concat());
        assert_eq!(Reconnect::default().pause(u32::MAX).as_secs(), 60);
    }
}
