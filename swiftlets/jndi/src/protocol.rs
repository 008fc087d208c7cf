//! The messages of the lookup protocol. Routers ask each other in the form in which clients ask them.

use std::collections::BTreeMap;

use apus_kernel::services::Registration;
use apus_message::{Address, Body, Content, Envelope, Kind, Message, MessageId, Properties, Value};
use bytes::Bytes;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BindingType {
    Queue,
    Topic,
    ConnectionFactory,
}

impl BindingType {
    const ALL: [Self; 3] = [Self::Queue, Self::Topic, Self::ConnectionFactory];

    pub fn parse(text: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.as_str() == text)
    }

    pub fn of(kind: Kind) -> Self {
        if kind == Kind::Topic { Self::Topic } else { Self::Queue }
    }

    pub fn as_str(self) -> &'static str {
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

pub(crate) mod status {
    pub const OK: i32 = 200;
    pub const REFERRAL: i32 = 302;
    pub const MALFORMED: i32 = 400;
    pub const FORBIDDEN: i32 = 403;
    pub const NOT_FOUND: i32 = 404;
    pub const ALREADY_BOUND: i32 = 409;
    pub const TIMED_OUT: i32 = 504;
    pub const TOO_MANY: i32 = 507;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Request {
    Lookup(Address),
    List {
        network: bool,
    },
    /// `target` is a temporary destination, with its kind and its router.
    Bind {
        name: Address,
        target: Address,
        replace: bool,
    },
    Unbind(Address),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Answer {
    Found(Binding),
    /// Between routers only: the name is an alias for one that the asker should look up next.
    Referral {
        target: Address,
        depth: usize,
    },
    Names {
        names: Vec<Registration>,
        missing: Vec<String>,
    },
    Done,
    Failed(i32, String),
}

pub(crate) fn text<'a>(content: &'a Content, property: &str) -> Option<&'a str> {
    content.property(property)?.as_str()
}

impl Request {
    pub fn to_content(&self, id: MessageId, reply_to: &Address) -> Content {
        let properties = Properties {
            message_id: Some(id),
            reply_to: Some(reply_to.without_kind()),
            ..Properties::default()
        };
        let request = Content { properties, ..Content::default() };
        let (operation, request) = match self {
            Self::Lookup(name) => ("lookup", request.with_property("name", name.to_string())),
            Self::List { network } => {
                ("list", request.with_property("scope", if *network { "network" } else { "local" }))
            }
            Self::Bind { name, target, replace } => {
                let kind = BindingType::of(target.kind.unwrap_or(Kind::Queue)).as_str();
                let request = request.with_property("name", name.to_string()).with_property("type", kind);
                (
                    if *replace { "rebind" } else { "bind" },
                    request.with_property("address", target.without_kind()),
                )
            }
            Self::Unbind(name) => ("unbind", request.with_property("name", name.to_string())),
        };
        request.with_property("operation", operation)
    }

    /// The error is the answer to a request that makes no sense.
    pub fn from_content(request: &Content) -> Result<Self, Answer> {
        let malformed = |detail: &str| Answer::Failed(status::MALFORMED, detail.into());
        let required = |property| {
            text(request, property)
                .ok_or_else(|| malformed(&format!("the string property `{property}` is missing")))
        };
        let address = |property, status| {
            required(property)?
                .parse::<Address>()
                .map_err(|error| Answer::Failed(status, format!("no such {property}: {error}")))
        };
        match required("operation")? {
            "lookup" => address("name", status::NOT_FOUND).map(Self::Lookup),
            "list" => match text(request, "scope") {
                None | Some("network") => Ok(Self::List { network: true }),
                Some("local") => Ok(Self::List { network: false }),
                Some(_) => Err(malformed("`scope` is `local` or `network`")),
            },
            operation @ ("bind" | "rebind") => {
                let kind = match required("type")? {
                    "queue" => Kind::Queue,
                    "topic" => Kind::Topic,
                    _ => return Err(malformed("`type` is `queue` or `topic`")),
                };
                let target = Address { kind: Some(kind), ..address("address", status::MALFORMED)? };
                Ok(Self::Bind {
                    name: address("name", status::MALFORMED)?,
                    target,
                    replace: operation == "rebind",
                })
            }
            "unbind" => address("name", status::MALFORMED).map(Self::Unbind),
            _ => Err(malformed("`operation` is `lookup`, `list`, `bind`, `rebind` or `unbind`")),
        }
    }
}

impl Answer {
    pub fn to_reply(&self, request_id: Option<MessageId>, here: &str) -> Content {
        let properties = Properties { correlation_id: request_id, ..Properties::default() };
        let reply = Content { properties, ..Content::default() }.with_property("router", here);
        let (status, reply) = match self {
            Self::Found(Binding { kind, address, router }) => {
                let reply =
                    reply.with_property("type", kind.as_str()).with_property("address", address.as_str());
                (status::OK, reply.with_property("router", router.as_str()))
            }
            Self::Referral { target, depth } => (
                status::REFERRAL,
                reply.with_property("address", target.to_string()).with_property("depth", *depth as i32),
            ),
            Self::Names { names, missing } => {
                let row = |Registration { name, router, kind, address, source }: &Registration| {
                    Value::List(
                        [name, router, kind, address, source].map(|field| field.as_str().into()).into(),
                    )
                };
                let reply =
                    Content { body: Body::Value(Value::List(names.iter().map(row).collect())), ..reply };
                (
                    status::OK,
                    if missing.is_empty() {
                        reply
                    } else {
                        reply.with_property("missing", missing.join(","))
                    },
                )
            }
            Self::Done => (status::OK, reply),
            Self::Failed(status, detail) => (*status, reply.with_property("detail", detail.as_str())),
        };
        reply.with_property("status", status)
    }

    /// Another router's answer, if it is one.
    pub fn from_reply(reply: &Content) -> Option<Self> {
        let number = |property| reply.property(property)?.as_i64();
        Some(match (number("status")?.try_into().ok()?, text(reply, "address"), &reply.body) {
            (status::OK, Some(address), _) => {
                let kind = BindingType::parse(text(reply, "type")?)?;
                Self::Found(Binding { kind, address: address.into(), router: text(reply, "router")?.into() })
            }
            (status::OK, None, Body::Value(Value::List(rows))) => Self::Names {
                names: rows.iter().map(registration).collect::<Option<_>>()?,
                missing: Vec::new(),
            },
            (status::OK, ..) => Self::Done,
            (status::REFERRAL, target, _) => Self::Referral {
                target: target?.parse().ok()?,
                depth: number("depth")?.max(1).try_into().ok()?,
            },
            (status, ..) => Self::Failed(status, text(reply, "detail")?.into()),
        })
    }
}

/// Names as notices and records hold them: the AMQP sections of a reply to `list`.
pub(crate) fn encode_names(names: Vec<Registration>) -> Bytes {
    let reply = Answer::Names { names, missing: Vec::new() }.to_reply(None, "");
    reply.into_message(Envelope::non_persistent()).sections
}

pub(crate) fn decode_names(sections: Bytes) -> Option<BTreeMap<String, Registration>> {
    let reply = Message { envelope: Envelope::non_persistent(), sections }.content().ok()?;
    let Answer::Names { names, .. } = Answer::from_reply(&reply)? else { return None };
    Some(names.into_iter().map(|registration| (registration.name.clone(), registration)).collect())
}

/// Fields that a later release adds at the end are passed over.
fn registration(row: &Value) -> Option<Registration> {
    let Value::List(fields) = row else { return None };
    let field = |index: usize| Some(fields.get(index)?.as_str()?.into());
    Some(Registration {
        name: field(0)?,
        router: field(1)?,
        kind: field(2)?,
        address: field(3)?,
        source: field(4)?,
    })
}

/// For traces.
impl std::fmt::Display for Answer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Found(Binding { kind, address, router }) => {
                write!(formatter, "{} {address}, from `{router}`", kind.as_str())
            }
            Self::Referral { target, .. } => write!(formatter, "an alias for {target}"),
            Self::Names { names, .. } => write!(formatter, "{} names", names.len()),
            Self::Done => formatter.write_str("done"),
            Self::Failed(status, detail) => write!(formatter, "{status}, {detail}"),
        }
    }
}
