//! What an asker may learn of names, and do to them.

use apus_kernel::services::{Access, Identity, Principal, Registration, Right};
use apus_message::{Address, Content, Kind, QueueName};

use crate::protocol::{Answer, BindingType, Request, status, text};

/// By the user id that the send path has vouched for. Only this router's own requests have none.
pub(crate) fn asker_of(request: &Content, access: &dyn Access) -> Principal {
    let Some(user) = request.properties.user_id.as_deref().map(String::from_utf8_lossy) else {
        return Principal::default();
    };
    let router = user.rsplit_once('@').and_then(|(_, router)| router.parse().ok());
    access.principal(router.map_or_else(|| Identity::User(user.into()), Identity::Router))
}

/// Whether a reply comes from the JNDI swiftlet of the router that it names.
pub(crate) fn is_genuine(reply: &Content, access: &dyn Access) -> bool {
    let from_there = format!("{}@{}", QueueName::LOOKUP, text(reply, "router").unwrap_or_default());
    let is_from = |user: &str| reply.properties.user_id.as_deref() == Some(user.as_bytes());
    !access.is_enforced() || is_from(&from_there) || is_from(QueueName::LOOKUP)
}

/// Whether another router's word on what a name means counts. Its own `name@router` is for it to say.
pub(crate) fn may_announce(access: &dyn Access, router: &str, name: &Address) -> bool {
    router.parse().is_ok_and(|router| {
        name.router.as_ref() == Some(&router)
            || access.principal(Identity::Router(router)).permits(Right::Announce, name)
    })
}

/// A name needs no grant of its own if it leads to something that the asker may use anyway.
fn may_know(asker: &Principal, name: &Address, kind: &str, address: &str) -> bool {
    let is_usable = |kind| {
        let target = address.parse::<Address>().map(|target| target.or_kind(Some(kind)));
        target.is_ok_and(|target| {
            [Right::Send, Right::Browse].into_iter().any(|right| asker.permits(right, &target))
        })
    };
    asker.permits(Right::Lookup, name)
        || match BindingType::parse(kind) {
            Some(BindingType::Queue) => is_usable(Kind::Queue),
            Some(BindingType::Topic) => is_usable(Kind::Topic),
            Some(BindingType::ConnectionFactory) => true,
            None => false,
        }
}

/// The answer to a request that is not to be carried out.
pub(crate) fn refusal(asker: &Principal, request: &Request) -> Option<Answer> {
    let (Request::Bind { name, .. } | Request::Unbind(name)) = request else { return None };
    asker
        .check(Right::Create, name)
        .err()
        .map(|refusal| Answer::Failed(status::FORBIDDEN, refusal.to_string()))
}

pub(crate) fn disclosed(asker: &Principal, request: &Request, answer: Answer) -> Answer {
    let is_listed = |Registration { name, kind, address, .. }: &Registration| {
        name.parse().is_ok_and(|name| may_know(asker, &name, kind, address))
    };
    match (request, answer) {
        (_, answer) if asker.identity().is_none() => answer,
        (_, Answer::Names { names, missing }) => {
            Answer::Names { names: names.into_iter().filter(is_listed).collect(), missing }
        }
        (Request::Lookup(name), answer @ (Answer::Found(_) | Answer::Referral { .. })) => {
            let is_usable = matches!(&answer, Answer::Found(found) if may_know(asker, name, found.kind.as_str(), &found.address));
            match asker.check(Right::Lookup, name) {
                Err(refusal) if !is_usable => Answer::Failed(status::FORBIDDEN, refusal.to_string()),
                _ => answer,
            }
        }
        (_, answer) => answer,
    }
}
