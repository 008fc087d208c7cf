//! Name filters, in which `*` stands for any text and every other character for itself.

use apus_message::schema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::services::InvalidFilter;

const MAX_BYTES: usize = 1024;

/// 1 to 1,024 bytes that must match a whole name. `*` stands for any text; quote a pattern that begins with
/// it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(transform = schema::name("name pattern", format!(r"[\s\S]{{1,{MAX_BYTES}}}")))]
pub struct Glob(String);

impl TryFrom<String> for Glob {
    type Error = InvalidFilter;

    fn try_from(pattern: String) -> Result<Self, InvalidFilter> {
        Self::new(pattern)
    }
}

impl Glob {
    pub fn new(pattern: String) -> Result<Self, InvalidFilter> {
        match pattern.len() {
            1..=MAX_BYTES => Ok(Self(pattern)),
            bytes => Err(InvalidFilter { bytes, max_bytes: MAX_BYTES }),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Takes linear time: the first place where a piece fits is never worse than a later one.
    pub fn matches(&self, name: &str) -> bool {
        let mut pieces = self.0.split('*');
        let rest = pieces.next().and_then(|first| name.strip_prefix(first));
        let Some(last) = pieces.next_back() else { return rest == Some("") };
        rest.and_then(|rest| rest.strip_suffix(last))
            .and_then(|middle| pieces.try_fold(middle, |rest, piece| Some(rest.split_once(piece)?.1)))
            .is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn by_trying_every_split(pattern: &str, name: &str) -> bool {
        match pattern.chars().next() {
            None => name.is_empty(),
            Some('*') => (0..=name.len())
                .filter_map(|start| name.get(start..))
                .any(|rest| by_trying_every_split(&pattern[1..], rest)),
            Some(first) => name
                .strip_prefix(first)
                .is_some_and(|rest| by_trying_every_split(&pattern[first.len_utf8()..], rest)),
        }
    }

    fn words(letters: &str, max_length: usize) -> Vec<String> {
        let longer = |words: &Vec<String>| {
            Some(words.iter().flat_map(|word| letters.chars().map(move |c| format!("{word}{c}"))).collect())
        };
        std::iter::successors(Some(vec![String::new()]), longer).take(max_length + 1).flatten().collect()
    }

    #[test]
    fn every_short_filter_agrees_with_trying_every_split() {
        let names = words("aé", 6);
        for pattern in words("aé*", 6).into_iter().skip(1) {
            let glob = Glob::new(pattern.clone()).unwrap();
            for name in &names {
                assert_eq!(glob.matches(name), by_trying_every_split(&pattern, name), "{pattern} on {name}");
            }
        }
    }

    #[test]
    fn a_filter_on_which_backtracking_would_never_end_is_decided() {
        let glob = Glob::new("*a".repeat(500) + "*b*").unwrap();
        assert!(!glob.matches(&"a".repeat(100_000)));
    }

    #[test]
    fn an_empty_or_huge_filter_is_refused() {
        assert_eq!(Glob::new(String::new()).unwrap_err().bytes, 0);
        assert_eq!(Glob::new("a".repeat(MAX_BYTES + 1)).unwrap_err().bytes, MAX_BYTES + 1);
    }
}
