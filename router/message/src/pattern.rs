//! Topic names with wildcards: `*` is one element, `>` one or more at the end.

use std::sync::Arc;

use crate::name::{NameError, check_destination, checked_name};
use crate::schema;

fn check_pattern(pattern: &str) -> Result<(), NameError> {
    check_destination(pattern)?;
    let mut elements = pattern.split('.').peekable();
    while let Some(element) = elements.next() {
        let is_wildcard = element == "*" || (element == ">" && elements.peek().is_none());
        if !is_wildcard && element.contains(['*', '>']) {
            return Err(NameError::Wildcard(pattern.into()));
        }
    }
    Ok(())
}

checked_name!(
    /// A topic's name, or with wildcards a set of topics: `*` is one dot-separated element, and `>` one or
    /// more at the end. Up to 255 bytes, case-sensitive, without `@`.
    #[schemars(transform = schema::name("topic pattern", schema::wildcards()))]
    TopicPattern,
    check_pattern
);

impl TopicPattern {
    pub fn has_wildcard(&self) -> bool {
        self.0.contains(['*', '>'])
    }

    /// Whether it matches every name that `other` does.
    pub fn covers(&self, other: &str) -> bool {
        let (mut ours, mut theirs) = (self.0.split('.'), other.split('.'));
        loop {
            match (ours.next(), theirs.next()) {
                (None, None) | (Some(">"), Some(_)) => return true,
                (Some(our), Some(their)) if our == their || (our == "*" && their != ">") => {}
                _ => return false,
            }
        }
    }

    /// Whether some topic matches both. If `other` has no wildcard: whether it matches.
    pub fn overlaps(&self, other: &TopicPattern) -> bool {
        let (mut ours, mut theirs) = (self.0.split('.'), other.0.split('.'));
        loop {
            match (ours.next(), theirs.next()) {
                (None, None) | (Some(">"), Some(_)) | (Some(_), Some(">")) => return true,
                (Some(our), Some(their)) if our == their || our == "*" || their == "*" => {}
                _ => return false,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_match_whole_elements() {
        for (pattern, topic, expected) in [
            ("sales.eu", "sales.eu", true),
            ("sales", "sales.eu", false),
            ("sales.*", "sales.eu", true),
            ("sales.*", "sales.eu.fr", false),
            ("sales.>", "sales.eu.fr", true),
            ("sales.>", "sales", false),
            ("*.eu", "sales.>", true),
            ("Sales.eu", "sales.eu", false),
        ] {
            let (pattern, topic): (TopicPattern, _) = (pattern.parse().unwrap(), topic.parse().unwrap());
            assert_eq!(pattern.overlaps(&topic), expected, "{pattern} and {topic}");
            assert_eq!(topic.overlaps(&pattern), expected, "{topic} and {pattern}");
        }
    }

    #[test]
    fn a_pattern_covers_only_what_is_no_wider() {
        let covers = |pattern: &str, other| pattern.parse::<TopicPattern>().unwrap().covers(other);
        assert!(covers("a.>", "a.*.c") && covers("a.*", "a.*") && covers(">", ">") && covers("*.b", "a.b"));
        assert!(!covers("a.*", "a.>") && !covers("a.b", "a.*") && !covers("a.>", "a") && !covers("a.>", ">"));
    }

    #[test]
    fn misplaced_wildcards_are_refused() {
        for pattern in ["sales.>.eu", "sal*", "a.>>"] {
            assert_eq!(pattern.parse::<TopicPattern>(), Err(NameError::Wildcard(pattern.into())));
        }
    }
}
