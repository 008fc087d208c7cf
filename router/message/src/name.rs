//! Names of routers and destinations, checked once where they enter.

use std::sync::Arc;

use crate::schema;

pub const MAX_NAME_BYTES: usize = 255;
pub(crate) const MAX_ROUTER_NAME_BYTES: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NameError {
    #[error("a name may not be empty")]
    Empty,
    #[error("a name of {length} bytes is longer than the limit of {limit}")]
    TooLong { length: usize, limit: usize },
    #[error("the name {name:?} may not hold {character:?}")]
    Forbidden { name: String, character: char },
    #[error("the name {0:?} begins or ends with a blank")]
    Padded(String),
    #[error("{0:?} is no topic pattern: `*` and `>` stand alone between dots, and `>` comes last")]
    Wildcard(String),
    #[error("`{0}` has a wildcard; publish to one topic")]
    NotOneTopic(String),
}

fn check(name: &str, limit: usize, permitted: impl Fn(char) -> bool) -> Result<(), NameError> {
    if name.is_empty() {
        return Err(NameError::Empty);
    }
    if name.len() > limit {
        return Err(NameError::TooLong { length: name.len(), limit });
    }
    if name.trim() != name {
        return Err(NameError::Padded(name.into()));
    }
    match name.chars().find(|&character| !permitted(character)) {
        Some(character) => Err(NameError::Forbidden { name: name.into(), character }),
        None => Ok(()),
    }
}

/// The rule for queues, topics and patterns. Control characters would forge lines in logs.
pub(crate) fn check_destination(name: &str) -> Result<(), NameError> {
    check(name, MAX_NAME_BYTES, |character| character != '@' && !character.is_control())
}

fn check_queue(name: &str) -> Result<(), NameError> {
    check_destination(name)?;
    check(name, MAX_NAME_BYTES, |character| !matches!(character, '*' | '>'))
}

fn check_router(name: &str) -> Result<(), NameError> {
    check(name, MAX_ROUTER_NAME_BYTES, |character| character.is_alphanumeric() || "-_.".contains(character))
}

/// Declares a cheaply cloned string that has passed `$check`.
macro_rules! checked_name {
    ($(#[$attribute:meta])* $name:ident, $check:path) => {
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Deserialize, serde::Serialize)]
        #[derive(schemars::JsonSchema)]
        #[serde(try_from = "String", into = "String")]
        $(#[$attribute])*
        pub struct $name(Arc<str>);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::str::FromStr for $name {
            type Err = NameError;

            fn from_str(text: &str) -> Result<Self, NameError> {
                $check(text).map(|()| Self(text.into()))
            }
        }

        impl TryFrom<String> for $name {
            type Error = NameError;

            fn try_from(text: String) -> Result<Self, NameError> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(name: $name) -> String {
                name.as_str().into()
            }
        }

        impl std::borrow::Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(&self.0)
            }
        }
    };
}
pub(crate) use checked_name;

checked_name!(
    /// Up to 64 bytes of letters, digits, `-`, `_` and `.`.
    #[schemars(transform = schema::name("router name", schema::router("")))]
    RouterName,
    check_router
);

checked_name!(
    /// A name on one router, such as a queue's: up to 255 bytes, case-sensitive, without `@`, `*`, `>`,
    /// control characters or a blank at either end.
    #[schemars(transform = schema::name("name", schema::destination("*>")))]
    QueueName,
    check_queue
);

impl QueueName {
    /// The dead-letter queue that every router has.
    pub const DEAD_LETTER: &str = "dlq";
    /// The queue that answers lookups.
    pub const LOOKUP: &str = "sys$jndi";
    /// The queue whose messages are published on the topics that they name.
    pub const PUBLISH: &str = "sys$publish";
    pub const TEMPORARY_PREFIX: &str = "tmp$";

    pub fn is_temporary(&self) -> bool {
        self.0.starts_with(Self::TEMPORARY_PREFIX)
    }

    /// Only the router itself makes queues and topics with such names.
    pub fn is_reserved(name: &str) -> bool {
        name.starts_with(Self::TEMPORARY_PREFIX) || name.starts_with("sys$")
    }
}
