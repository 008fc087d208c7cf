//! The messages of the lookup protocol. Routers ask each other in the form in which clients ask them.

use apus_message::{Address, Content, MessageId, Properties};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BindingType {
    Queue,
    Topic,
    ConnectionFactory,
}

impl BindingType {
    const ALL: [Self; 3] = [Self::Queue, Self::Topic, Self::ConnectionFactory];

    fn as_str(self) -> &'static str {
        match self {
            Self::Queue => "queue",
            Self::Topic => "topic",
            Self::ConnectionFactory => "connection-factory",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Binding {
    pub kind: BindingType,
    pub address: String,
    /// Who answered.
    pub router: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Answer {
    Found(Binding),
    /// Between routers only: the name is an alias for one that the asker should look up next.
    Referral {
        target: Address,
        depth: usize,
    },
    Malformed(String),
    NotFound(String),
    TimedOut(String),
}

pub(crate) fn text<'a>(content: &'a Content, property: &str) -> Option<&'a str> {
    content.property(property)?.as_str()
}

pub(crate) fn request(name: &Address, id: MessageId, reply_to: &Address) -> Content {
    let properties =
        Properties { message_id: Some(id), reply_to: Some(reply_to.without_kind()), ..Properties::default() };
    Content { properties, ..Content::default() }
        .with_property("operation", "lookup")
        .with_property("name", name.to_string())
}

/// The name that a request asks for, or the answer to a request that asks for none.
pub(crate) fn requested_name(request: &Content) -> Result<Address, Answer> {
    match (text(request, "operation"), text(request, "name")) {
        (Some("lookup"), Some(name)) => {
            name.parse().map_err(|error| Answer::NotFound(format!("no such name: {error}")))
        }
        _ => Err(Answer::Malformed(
            "a request needs the string properties `operation` = `lookup` and `name`".into(),
        )),
    }
}

impl Answer {
    pub fn to_reply(&self, request_id: Option<MessageId>, here: &str) -> Content {
        let properties = Properties { correlation_id: request_id, ..Properties::default() };
        let reply = Content { properties, ..Content::default() }.with_property("router", here);
        let (status, reply): (i32, _) = match self {
            Self::Found(Binding { kind, address, router }) => {
                let reply =
                    reply.with_property("type", kind.as_str()).with_property("address", address.as_str());
                (200, reply.with_property("router", router.as_str()))
            }
            Self::Referral { target, depth } => (
                302,
                reply.with_property("address", target.to_string()).with_property("depth", *depth as i32),
            ),
            Self::Malformed(detail) => (400, reply.with_property("detail", detail.as_str())),
            Self::NotFound(detail) => (404, reply.with_property("detail", detail.as_str())),
            Self::TimedOut(detail) => (504, reply.with_property("detail", detail.as_str())),
        };
        reply.with_property("status", status)
    }

    /// What another router offers, if anything.
    pub fn offered_in(reply: &Content) -> Option<Self> {
        let (number, address) = (|property| reply.property(property)?.as_i64(), text(reply, "address")?);
        match number("status")? {
            200 => {
                let kind =
                    BindingType::ALL.into_iter().find(|kind| Some(kind.as_str()) == text(reply, "type"))?;
                Some(Self::Found(Binding {
                    kind,
                    address: address.into(),
                    router: text(reply, "router")?.into(),
                }))
            }
            302 => Some(Self::Referral {
                target: address.parse().ok()?,
                depth: number("depth")?.max(1).try_into().ok()?,
            }),
            _ => None,
        }
    }
}
