//! Keeps a topic that is bridged both ways from hearing itself. Messages are stamped as they cross, so
//! that any router of the network recognises them, whatever the other broker does to their ids.

use std::sync::LazyLock;

use apus_kernel::Context;
use apus_kernel::facts::RouterKnown;
use apus_kernel::services::Topics;
use apus_message::{Message, Selector};

use super::Plan;
use crate::{ForeignBridge, LocalKind, Mode};

/// `TOPIC@ROUTER`: where it left the network.
const LEFT_AT: &str = "ApusBridgedOut";
/// The foreign destination from which it was brought in.
const CAME_FROM: &str = "ApusBridgedFrom";

fn applies(settings: &ForeignBridge) -> bool {
    settings.kind == LocalKind::Topic && settings.mode != Mode::StandIn
}

/// The bridge's selector, narrowed to what has not come from where it leads.
pub fn outgoing(settings: &ForeignBridge) -> Option<Selector> {
    let end = settings.foreign_end().replace('\'', "''");
    let is_new = format!("{CAME_FROM} IS NULL OR {CAME_FROM} <> '{end}'");
    let is_new = Selector::parse(&is_new).ok().flatten();
    Selector::all(settings.selector.0.clone().into_iter().chain(is_new).collect())
}

pub fn stamp_out(context: &Context, plan: &Plan, message: Message) -> Message {
    if !applies(&plan.settings) {
        return message;
    }
    let stamp = format!("{}@{}", plan.local.name, context.router());
    message.with_properties(&[(LEFT_AT, stamp.as_str().into())])
}

/// `None` for an echo.
pub fn stamp_in(context: &Context, plan: &Plan, message: Message) -> Option<Message> {
    if !applies(&plan.settings) {
        return Some(message);
    }
    let stamp = || message.with_properties(&[(CAME_FROM, plan.settings.foreign_end().as_str().into())]);
    was_heard_here(context, plan, &message).is_none_or(|heard| !heard).then(stamp)
}

fn was_heard_here(context: &Context, plan: &Plan, message: &Message) -> Option<bool> {
    // A selector does not decode the body.
    static IS_STAMPED: LazyLock<Option<Selector>> =
        LazyLock::new(|| Selector::parse(&format!("{LEFT_AT} IS NOT NULL")).expect("it is valid"));
    let content = IS_STAMPED.as_ref()?.matches(message).then(|| message.content())?.ok()?;
    let (topic, router) = content.property(LEFT_AT)?.as_str()?.rsplit_once('@')?;
    let is_global = context.service::<dyn Topics>().is_global(&topic.parse().ok()?);
    let is_of_this_network = is_global && context.bus().get::<RouterKnown>(router).is_some();
    Some(topic == plan.local.name && (router == context.router().as_str() || is_of_this_network))
}
