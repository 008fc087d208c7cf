//! JMS message selectors: parsed and type-checked once, then evaluated on encoded messages.

mod error;
mod expression;
mod field;
mod index;
mod intervals;
mod like;
mod number;
mod parser;
mod token;

use std::fmt;
use std::sync::Arc;

use crate::Message;
pub use error::SelectorError;
use expression::Expression;
use field::Fields;
pub use index::SelectorIndex;

const MAX_SELECTOR_BYTES: usize = 64 * 1024;
/// How deep parentheses, `NOT` and signs may nest. It bounds the stack that a selector can use.
const MAX_NESTING: usize = 100;

/// A valid selector. Clones share it, and two are equal if their texts are.
#[derive(Clone)]
pub struct Selector(Arc<Parsed>);

struct Parsed {
    text: Box<str>,
    condition: Condition,
}

enum Condition {
    One(Expression),
    Any(SelectorIndex<()>),
    All(Vec<Selector>),
}

impl Selector {
    /// Blank text is no selector, as in JMS.
    pub fn parse(text: &str) -> Result<Option<Selector>, SelectorError> {
        if text.len() > MAX_SELECTOR_BYTES {
            let problem = format!(
                "expected at most {MAX_SELECTOR_BYTES} bytes, but the selector has {}; shorten it",
                text.len()
            );
            return Err(SelectorError::new(text, text.floor_char_boundary(MAX_SELECTOR_BYTES), problem));
        }
        if text.trim().is_empty() {
            return Ok(None);
        }
        Ok(Some(Self(Arc::new(Parsed {
            condition: Condition::One(parser::parse(text)?),
            text: text.into(),
        }))))
    }

    /// Matches what any of them does. `None` if there is none.
    pub fn any(selectors: Vec<Selector>) -> Option<Selector> {
        Self::join(selectors, " OR ", |parts| {
            Condition::Any(SelectorIndex::new(parts.into_iter().map(|part| ((), Some(part))).collect()))
        })
    }

    /// Matches what all of them do. `None` if there is none.
    pub fn all(selectors: Vec<Selector>) -> Option<Selector> {
        Self::join(selectors, " AND ", Condition::All)
    }

    /// The parts are not parsed again, so the limits on length and nesting apply to each alone.
    fn join(
        mut parts: Vec<Selector>,
        operator: &str,
        join: fn(Vec<Selector>) -> Condition,
    ) -> Option<Selector> {
        if parts.len() < 2 {
            return parts.pop();
        }
        let texts: Vec<_> = parts.iter().map(|part| format!("({})", part.as_str())).collect();
        Some(Self(Arc::new(Parsed { text: texts.join(operator).into(), condition: join(parts) })))
    }

    /// The text as it was given.
    pub fn as_str(&self) -> &str {
        &self.0.text
    }

    /// Whether the condition is true, rather than false or unknown.
    pub fn matches(&self, message: &Message) -> bool {
        self.holds(&Fields::of(message))
    }

    fn holds(&self, fields: &Fields<'_>) -> bool {
        match &self.0.condition {
            Condition::One(expression) => expression.truth(fields) == Some(true),
            Condition::Any(parts) => parts.selected(fields).next().is_some(),
            Condition::All(parts) => parts.iter().all(|part| part.holds(fields)),
        }
    }
}

impl PartialEq for Selector {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Selector {}

impl fmt::Debug for Selector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Selector").field(&self.as_str()).finish()
    }
}
