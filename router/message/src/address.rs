//! Addresses as users write them: `orders`, `orders@hq`, `queue:orders`, `topic:sales.eu`.

use std::fmt;
use std::str::FromStr;

use crate::name::check_destination;
use crate::{NameError, QueueName, RouterName, TopicPattern, schema};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Queue,
    Topic,
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Kind::Queue => "queue",
            Kind::Topic => "topic",
        })
    }
}

/// `orders`, `orders@hq`, or with its kind `queue:orders` or `topic:sales.eu`. The name may be an alias.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(transform = schema::name("address", schema::address(&schema::destination(""), &schema::router(""))))]
pub struct Address {
    /// Without a kind, a queue is tried first, then a topic.
    pub kind: Option<Kind>,
    pub name: String,
    pub router: Option<RouterName>,
}

impl Address {
    pub fn queue(name: &QueueName, router: Option<&RouterName>) -> Self {
        Self { kind: Some(Kind::Queue), name: name.to_string(), router: router.cloned() }
    }

    pub fn topic(topic: &TopicPattern) -> Self {
        Self { kind: Some(Kind::Topic), name: topic.to_string(), router: None }
    }

    /// Supplies the kind that a protocol gives beside the address, unless the address spells one out.
    pub fn or_kind(self, kind: Option<Kind>) -> Self {
        Self { kind: self.kind.or(kind), ..self }
    }

    /// `name` or `name@router`, as AMQP and lookups write it.
    pub fn without_kind(&self) -> String {
        match &self.router {
            Some(router) => format!("{}@{router}", self.name),
            None => self.name.clone(),
        }
    }
}

impl FromStr for Address {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        let (kind, rest) = match text.split_once(':') {
            Some(("queue", rest)) => (Some(Kind::Queue), rest),
            Some(("topic", rest)) => (Some(Kind::Topic), rest),
            _ => (None, text),
        };
        // Topics are network-wide, so there an `@` is left in the name and refused.
        let (name, router) = match rest.rsplit_once('@') {
            Some((name, router)) if kind != Some(Kind::Topic) => (name, Some(router.parse()?)),
            _ => (rest, None),
        };
        check_destination(name)?;
        Ok(Self { kind, name: name.into(), router })
    }
}

impl TryFrom<String> for Address {
    type Error = NameError;

    fn try_from(text: String) -> Result<Self, NameError> {
        text.parse()
    }
}

impl From<Address> for String {
    fn from(address: Address) -> String {
        address.to_string()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(kind) = self.kind {
            write!(formatter, "{kind}:")?;
        }
        formatter.write_str(&self.without_kind())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_is_printed_as_it_was_written() {
        for text in ["orders", "a.b@hq", "queue:orders@hq", "topic:sales.>", "urn:x", "tmp$1f.7@shop-1"] {
            assert_eq!(text.parse::<Address>().unwrap().to_string(), text);
        }
        let address: Address = "queue:a.b@hq".parse().unwrap();
        assert_eq!(address, Address::queue(&"a.b".parse().unwrap(), Some(&"hq".parse().unwrap())));
    }

    #[test]
    fn malformed_addresses_are_refused() {
        for text in ["", "queue:", "@hq", "orders@", "a@b@c", "topic:a@hq", "a\nb", " a", "a@h q"] {
            assert!(text.parse::<Address>().is_err(), "{text:?}");
        }
        assert_eq!("x".repeat(256).parse::<Address>(), Err(NameError::TooLong { length: 256, limit: 255 }));
    }
}
