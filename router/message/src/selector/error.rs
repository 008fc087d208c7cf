//! Why a selector is refused, and where.

/// How much of the user's text an error repeats.
const MAX_EXCERPT_CHARS: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the selector is invalid at position {position}: {problem}")]
pub struct SelectorError {
    position: usize,
    problem: String,
}

impl SelectorError {
    /// The character at which the fault begins, counted from 1.
    pub fn position(&self) -> usize {
        self.position
    }

    pub(super) fn new(selector: &str, byte_offset: usize, problem: String) -> Self {
        Self { position: selector[..byte_offset].chars().count() + 1, problem }
    }

    /// `found` is a part of the selector, and empty at its end.
    pub(super) fn expected(selector: &str, byte_offset: usize, expected: &str, found: &str) -> Self {
        let found = if found.is_empty() { "the end".into() } else { excerpt(found) };
        Self::new(selector, byte_offset, format!("expected {expected}, but found {found}"))
    }
}

/// Escapes what is invisible or would forge a line in a log.
fn excerpt(text: &str) -> String {
    let mut shown = String::new();
    let mut characters = text.chars();
    for character in characters.by_ref().take(MAX_EXCERPT_CHARS) {
        match character {
            '\'' | '"' | '\\' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    format!("`{shown}{}`", if characters.next().is_some() { "..." } else { "" })
}
