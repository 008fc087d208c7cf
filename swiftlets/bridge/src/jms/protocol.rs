//! What the router and the connector say to each other: lists of a name and its fields.

use apus_message::{Kind, Value};
use bytes::Bytes;

use super::secrets::Secrets;
use crate::driver::{Event, Failure, Identity};
use crate::{JmsMode, JmsSettings};

/// Changes whenever the frames do.
const VERSION: u64 = 1;

pub fn frame<const N: usize>(name: &str, numbers: &[u64], rest: [Value; N]) -> Value {
    let numbers = numbers.iter().map(|&number| Value::Long(number as i64));
    Value::List([name.into()].into_iter().chain(numbers).chain(rest).collect())
}

pub fn optional(value: Option<impl Into<Value>>) -> Value {
    value.map(Into::into).unwrap_or_default()
}

pub fn map<'a>(entries: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    Value::Map(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
}

pub fn hello(settings: &JmsSettings, identity: &Identity) -> Value {
    let named = [
        ("java.naming.factory.initial", settings.jndi_factory.as_deref()),
        ("java.naming.provider.url", settings.jndi_url.as_deref()),
    ];
    let jndi = (settings.jndi_properties.iter().map(|(key, value)| (key.as_str(), value.0.as_str())))
        .chain(named.into_iter().filter_map(|(key, value)| Some((key, value?))));
    let mode = match settings.jms_mode {
        JmsMode::Ptp => "ptp",
        JmsMode::Pubsub => "pubsub",
        JmsMode::Unified => "unified",
    };
    let long = |number: u128| Value::Long(number.try_into().unwrap_or(i64::MAX));
    let keys = map([
        ("jndi", map(jndi.map(|(key, value)| (key, value.into())))),
        ("connection-factory-name", settings.connection_factory_name.as_str().into()),
        ("destination-name", settings.destination_name.as_str().into()),
        ("jms-mode", mode.into()),
        ("user-name", optional(settings.user_name.as_deref())),
        ("password", optional(settings.password.as_ref().map(|password| password.0.as_str()))),
        ("client-id", optional(settings.client_id.as_deref())),
        ("subscription", identity.subscription.as_str().into()),
        (
            "allowed-classes",
            Value::List(settings.allowed_classes.iter().map(|name| name.as_str().into()).collect()),
        ),
        ("max-message-bytes", long(identity.max_message_size.0.into())),
        ("timeout-millis", long(settings.timeout.as_millis())),
    ]);
    frame("hello", &[VERSION], [keys])
}

/// Messages stay encoded, so that one which cannot be read does not spoil its frame.
pub enum Report {
    Connected(Kind),
    Alive,
    Failed(String),
    Delivered { consumer: u64, delivery: u64, encoded: Bytes },
    BatchEnd { consumer: u64 },
    Browsed { browser: u64, encoded: Bytes },
    Event(Event),
}

impl Report {
    pub fn parse(frame: Value, secrets: &Secrets) -> Option<Self> {
        let Value::List(values) = frame else { return None };
        let (name, fields) = values.split_first()?;
        let number = |index: usize| u64::try_from(fields.get(index)?.as_i64()?).ok();
        let flag = |index: usize| fields.get(index) == Some(&Value::Bool(true));
        let cause = |index: usize| Some(secrets.hide(fields.get(index)?.as_str()?));
        let failure = |index: usize| Some(Failure { cause: cause(index)?, is_denied: flag(index + 1) });
        let encoded = || match fields.last()? {
            Value::Binary(bytes) => Some(bytes.clone()),
            _ => None,
        };
        Some(match name.as_str()? {
            "connected" => Self::Connected(if flag(0) { Kind::Topic } else { Kind::Queue }),
            "alive" => Self::Alive,
            "failed" => Self::Failed(cause(0)?),
            "delivered" => {
                Self::Delivered { consumer: number(0)?, delivery: number(1)?, encoded: encoded()? }
            }
            "batch-end" => Self::BatchEnd { consumer: number(0)? },
            "browsed" => Self::Browsed { browser: number(0)?, encoded: encoded()? },
            name => Self::Event(match name {
                "producer-open" => Event::ProducerOpen,
                "producer-failed" => Event::ProducerFailed(failure(0)?),
                "sent" => Event::Sent { number: number(0)? },
                "refused" => Event::Refused { number: number(0)?, cause: cause(1)? },
                "consumer-open" => Event::ConsumerOpen { consumer: number(0)? },
                "consumer-failed" => Event::ConsumerFailed { consumer: number(0)?, failure: failure(1)? },
                "unconvertible" => {
                    Event::Unconvertible { consumer: number(0)?, delivery: number(1)?, cause: cause(2)? }
                }
                "drained" => Event::Drained { consumer: number(0)? },
                "browse-done" => {
                    Event::BrowseDone { browser: number(0)?, result: failure(1).map_or(Ok(()), Err) }
                }
                "unsubscribed" => Event::Unsubscribed(failure(0).map_or(Ok(()), Err)),
                _ => return None,
            }),
        })
    }
}
