//! Which grants each use of a destination takes.

use apus_kernel::services::{
    ConsumerOptions, Destination, Identity, LOOKUP_TOPIC, Principal, Refusal, Right,
};
use apus_message::{Address, Kind, Message, QueueName};

pub(crate) fn check_send(sender: &Principal, destination: &Destination) -> Result<(), Refusal> {
    let Some(identity) = sender.identity() else { return Ok(()) };
    let address = destination.address();
    match (address.name.as_str(), identity) {
        // The other router would bind, list and reply by the grants of this one, which are nobody's to borrow.
        (QueueName::LOOKUP, _) if address.router.is_some() => Err(for_routers_only(&address.without_kind())),
        (QueueName::PUBLISH, _) => {
            sender.check(Right::Send, &Address { kind: Some(Kind::Topic), name: ">".into(), router: None })
        }
        (LOOKUP_TOPIC, Identity::User(_)) => Err(for_routers_only(LOOKUP_TOPIC)),
        // JNDI checks each request, and replies go wherever they are asked for.
        (LOOKUP_TOPIC | QueueName::LOOKUP, _) => Ok(()),
        (name, _) if name.starts_with(QueueName::TEMPORARY_PREFIX) => Ok(()),
        _ => sender.check(Right::Send, &address),
    }
}

pub(crate) fn check_consume(
    consumer: &Principal,
    destination: &Destination,
    options: &ConsumerOptions,
) -> Result<(), Refusal> {
    match destination {
        _ if consumer.identity().is_none() => Ok(()),
        Destination::Topic { topic, .. } if topic.as_str() == LOOKUP_TOPIC => {
            Err(for_routers_only(LOOKUP_TOPIC))
        }
        Destination::Topic { topic, .. } => {
            consumer.check_some(Right::Receive, topic)?;
            let is_durable = options.subscription.as_ref().is_some_and(|name| name.durable);
            if is_durable { consumer.check_some(Right::Durable, topic) } else { Ok(()) }
        }
        _ => consumer
            .check(if options.browse { Right::Browse } else { Right::Receive }, &destination.address()),
    }
}

pub(crate) fn for_routers_only(name: &str) -> Refusal {
    Refusal::NotPermitted(format!("`{name}` is for routers; send lookups to `{}`", QueueName::LOOKUP))
}

/// Keeps JMSXUserID true. Another router answers for its own users only, so they become `user@router`.
pub(crate) struct Witness {
    sender: Identity,
    /// JNDI has to know who asks, even if the message does not say.
    always: bool,
}

impl Witness {
    pub fn of(sender: &Principal, destination: &Destination) -> Option<Self> {
        let sender = sender.identity()?.clone();
        Some(Self {
            sender,
            always: matches!(destination.address().name.as_str(), QueueName::LOOKUP | LOOKUP_TOPIC),
        })
    }

    /// `None` if it is true as it is.
    pub fn sign(&self, message: &Message) -> Option<Message> {
        message.changed_by_vouching(|claimed| {
            let claimed = claimed.or(self.always.then_some(""))?;
            Some(match &self.sender {
                Identity::User(name) => name.clone(),
                Identity::Router(router) => format!("{claimed}@{router}"),
            })
        })
    }
}
