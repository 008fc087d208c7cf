//! One entry of a group's list: `queue:orders`, `topic:sales.>`, `queue:orders.*@shop*`, `REPLY_*@*`.

use std::fmt;

use apus_kernel::Glob;
use apus_message::{Address, Kind, NameError, RouterName, TopicPattern, schema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The [destinations of a grant](security.md#grants): `queue:orders`, `topic:sales.>`,
/// `queue:orders.*@shop*`, `REPLY_*`, or `">@*"` for everything on every router.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(transform = schema::name("grant", grant_pattern()))]
pub struct Grant {
    /// Without one it is for queues and topics alike.
    kind: Option<Kind>,
    names: Names,
    /// Without it, it is for this router's queues. Topics belong to no router.
    routers: Option<Glob>,
}

fn grant_pattern() -> String {
    schema::address(&format!(r"{}|[^@*>]+\*", schema::wildcards()), &schema::router("*"))
}

#[derive(Clone, Debug, PartialEq)]
enum Names {
    Pattern(TopicPattern),
    /// A `*` that is joined to the text before it stands for any rest.
    Prefix(String),
}

impl Names {
    fn parse(text: &str) -> Result<Self, NameError> {
        let prefix = text.strip_suffix('*').filter(|prefix| !prefix.contains(['*', '>']));
        text.parse()
            .map(Self::Pattern)
            .or_else(|error| prefix.map(|prefix| Self::Prefix(prefix.into())).ok_or(error))
    }

    fn covers(&self, names: &str) -> bool {
        match self {
            Self::Pattern(pattern) => pattern.covers(names),
            Self::Prefix(prefix) => names.starts_with(prefix),
        }
    }

    fn overlaps(&self, topics: &TopicPattern) -> bool {
        match self {
            Self::Pattern(pattern) => pattern.overlaps(topics),
            Self::Prefix(prefix) => {
                let head = topics.as_str().split_once(['*', '>']).map(|(head, _)| head);
                self.covers(topics.as_str()) || head.is_some_and(|head| prefix.starts_with(head))
            }
        }
    }
}

impl Grant {
    pub fn covers(&self, subject: &Address, here: &RouterName) -> bool {
        let router = subject.router.as_ref().unwrap_or(here);
        let is_in_place = match &self.routers {
            Some(routers) if subject.kind == Some(Kind::Topic) => routers.as_str() == "*",
            Some(routers) => routers.matches(router.as_str()),
            None => router == here,
        };
        is_in_place
            && self.kind.is_none_or(|kind| subject.kind == Some(kind))
            && self.names.covers(&subject.name)
    }

    pub fn covers_every_router(&self) -> bool {
        self.kind.is_none()
            && self.names.covers(">")
            && self.routers.as_ref().is_some_and(|routers| routers.as_str() == "*")
    }

    pub fn overlaps(&self, topics: &TopicPattern) -> bool {
        let is_for_topics =
            self.kind != Some(Kind::Queue) && self.routers.iter().all(|routers| routers.as_str() == "*");
        is_for_topics && self.names.overlaps(topics)
    }
}

impl TryFrom<String> for Grant {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (address, routers) =
            text.split_once('@').map_or((&*text, None), |(address, routers)| (address, Some(routers)));
        let Address { kind, name, .. } = address.parse().map_err(|error| format!("{error}"))?;
        if kind == Some(Kind::Topic) && routers.is_some() {
            return Err(format!("`{address}` is a topic, and belongs to no router; leave out the `@`"));
        }
        if let Some(Err(error)) = routers.map(|routers| routers.replace('*', "x").parse::<RouterName>()) {
            return Err(format!("what follows the `@` is no router's name or pattern: {error}"));
        }
        let routers = routers.and_then(|routers| Glob::new(routers.into()).ok());
        Ok(Self { kind, names: Names::parse(&name).map_err(|error| format!("{error}"))?, routers })
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match &self.names {
            Names::Pattern(pattern) => pattern.to_string(),
            Names::Prefix(prefix) => format!("{prefix}*"),
        };
        Address { kind: self.kind, name, router: None }.fmt(formatter)?;
        self.routers.iter().try_for_each(|routers| write!(formatter, "@{}", routers.as_str()))
    }
}

impl From<Grant> for String {
    fn from(grant: Grant) -> String {
        grant.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grant_reaches_as_far_as_it_says_and_no_further() {
        for (grant, subject, expected) in [
            ("queue:orders", "queue:orders", true),
            ("queue:orders", "queue:orders@hq", true),
            ("queue:orders", "queue:orders@shop1", false),
            ("queue:orders", "topic:orders", false),
            ("queue:orders@shop*", "queue:orders@shop1", true),
            ("queue:orders@shop*", "queue:orders", false),
            ("orders.>", "topic:orders.eu", true),
            ("orders.>", "queue:orders", false),
            (">@*", "topic:a.>", true),
            (">@shop1", "topic:a", false),
            ("REPLY_*@*", "queue:REPLY_1.a@shop1", true),
            ("REPLY_*", "topic:>", false),
            (">", ">", true),
            ("queue:>", ">", false),
            ("topic:sales.*", "topic:sales.>", false),
        ] {
            let parsed = Grant::try_from(grant.to_owned()).unwrap();
            assert_eq!(
                parsed.covers(&subject.parse().unwrap(), &"hq".parse().unwrap()),
                expected,
                "{grant}, {subject}"
            );
            assert_eq!(parsed.to_string(), grant);
        }
        for grant in ["", "topic:a@hq", "ord*ers", "orders@", "orders@a b"] {
            assert!(Grant::try_from(grant.to_owned()).is_err(), "{grant}");
        }
    }
}
