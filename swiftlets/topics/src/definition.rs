//! A durable subscription as it is stored, inside the definition of its queue.

use apus_kernel::BoxError;
use apus_kernel::services::{Access, Identity, Interest, Principal, SubscriptionName};
use apus_message::Selector;
use bytes::Bytes;
use prost::Message;

#[derive(Clone, PartialEq, Message)]
struct Definition {
    #[prost(string, optional, tag = 1)]
    client_id: Option<String>,
    #[prost(string, tag = 2)]
    name: String,
    #[prost(string, tag = 3)]
    pattern: String,
    #[prost(string, tag = 4)]
    selector: String,
    #[prost(string, optional, tag = 5)]
    no_local: Option<String>,
    #[prost(bool, tag = 6)]
    shared: bool,
    /// The user who made it, if the router had users then.
    #[prost(string, optional, tag = 7)]
    owner: Option<String>,
}

pub(crate) fn encode(name: &SubscriptionName, interest: &Interest, owner: &Principal) -> Bytes {
    let definition = Definition {
        client_id: name.client_id.clone(),
        name: name.name.clone(),
        pattern: interest.pattern.to_string(),
        selector: interest.selector.as_ref().map_or("", Selector::as_str).into(),
        no_local: interest.no_local.clone(),
        shared: interest.shared,
        owner: match owner.identity() {
            Some(Identity::User(name)) => Some(name.clone()),
            _ => None,
        },
    };
    definition.encode_to_vec().into()
}

pub(crate) fn decode(
    bytes: Bytes,
    access: &dyn Access,
) -> Result<(SubscriptionName, Interest, Principal), BoxError> {
    let Definition { client_id, name, pattern, selector, no_local, shared, owner } =
        Definition::decode(bytes)?;
    let interest =
        Interest { pattern: pattern.parse()?, selector: Selector::parse(&selector)?, no_local, shared };
    let owner = owner.map(|name| access.principal(Identity::User(name))).unwrap_or_default();
    Ok((SubscriptionName { client_id, name, durable: true }, interest, owner))
}
