//! Queues, composite queues and topics.

use std::collections::BTreeMap;

use apus_message::Kind;

use super::Router;
use super::xml::Element;
use crate::commands::import::draft::{Draft, Section};
use crate::commands::import::names;
use crate::commands::import::yaml::Value;

/// For each composite queue, the addresses that a send to it reaches.
pub type Composites = BTreeMap<String, Vec<String>>;

/// SwiftMQ redelivers for ever.
fn no_delivery_limit() -> (&'static str, Value) {
    ("max-deliveries", 0.into())
}

pub fn import(router: &Router<'_>, draft: &mut Draft) -> Composites {
    router.items("sys$queuemanager", "queues").into_iter().for_each(|queue| import_queue(queue, draft));
    for controller in router.items("sys$queuemanager", "queue-controllers") {
        // A controller configures the queues that SwiftMQ makes itself. What it sets is listed.
        if controller.text("predicate") == Some("tmp$%") {
            controller.ignore_if("persistence-mode", "non_persistent");
        }
    }
    for topic in router.items("sys$topicmanager", "topics") {
        if topic.accept(names::single(topic.name()), draft).is_some() {
            declare_topic(topic, draft);
        }
    }
    for condition in router.items("sys$topicmanager", "slow-subscriber-conditions") {
        import_slow_subscribers(condition, draft);
    }
    let composites = router.items("sys$queuemanager", "composite-queues").into_iter();
    composites.filter_map(|composite| import_composite(router, composite, draft)).collect()
}

fn import_queue(queue: &Element, draft: &mut Draft) {
    let Some(name) = queue.accept(names::single(queue.name()), draft) else { return };
    let mut keys =
        Vec::from_iter(queue.limit("max-messages", draft).map(|limit| ("max-messages", limit.into())));
    if !keys.is_empty() {
        draft.remark(&queue.place, "at a queue's limit a producer now waits, unless it is in a transaction");
    }
    match queue.text("consumer-mode").unwrap_or("shared") {
        "shared" => {}
        "exclusive" => keys.push(("consumer-mode", "exclusive".into())),
        "activestandby" => keys.push(("consumer-mode", "active-standby".into())),
        _ => draft.leave_out(
            &queue.place,
            format!("`consumer-mode` of {queue}"),
            "it is none of SwiftMQ's three",
        ),
    }
    keys.push(no_delivery_limit());
    queue.ignore_if("persistence-mode", "as_message");
    names::declare(Kind::Queue, name.as_str(), Value::map(keys), &queue.place, draft);
}

/// Declares the element's topic, and the whole tree of its root.
fn declare_topic(element: &Element, draft: &mut Draft) {
    let (name, place) = (element.name(), &element.place);
    let root = name.split('.').next().unwrap_or(name);
    for entry in [root, &format!("{root}.>")] {
        names::declare(Kind::Topic, entry, Value::map([no_delivery_limit()]), place, draft);
    }
    names::declare(Kind::Topic, name, Value::EMPTY, place, draft);
    draft.remark(
        place,
        "only listed topics and those below them exist; add `\">\": {}` to `topics` to allow any",
    );
    if name != root {
        let text = "topics now match exactly: to hear those below `a` too, a subscriber needs `a.>`, \
                    and what is published to `a` no longer reaches the subscribers of `a.b`";
        draft.remark(place, text);
    }
}

fn import_slow_subscribers(condition: &Element, draft: &mut Draft) {
    let Some(root) = condition.accept(names::single(condition.name()), draft) else { return };
    declare_topic(condition, draft);
    if condition.text("persistence-mode") != Some("all")
        || condition.text("subscription-type") == Some("remote")
    {
        let reason = "its limit on slow subscribers is for some messages only, and one in Apus is for all";
        return condition.leave_out(reason, draft);
    }
    let limit = condition.limit("max-messages", draft).unwrap_or(500);
    let disconnects = condition.flag("disconnect-non-durable-subscriber", false, draft);
    let policy = if disconnects { "disconnect" } else { "drop-oldest" };
    condition.ignore_if("disconnect-delete-durable-subscriber", "false");
    draft.remark(&condition.place, "a slow subscriber now loses its oldest messages, not the newest");
    for entry in [root.to_string(), format!("{root}.>")] {
        let keys = Value::map([("max-messages", limit.into()), ("slow-subscriber", policy.into())]);
        names::declare(Kind::Topic, &entry, keys, &condition.place, draft);
    }
}

/// A composite queue keeps nothing, while a bridged queue keeps its copy. So it becomes an alias for a
/// bridged topic, whose name has the router's in it, as topics are network-wide.
fn import_composite(
    router: &Router<'_>,
    composite: &Element,
    draft: &mut Draft,
) -> Option<(String, Vec<String>)> {
    let (name, place) = (composite.name(), &composite.place);
    let topic = format!("composite.{}.{name}", router.name);
    composite.accept(names::alias(name, draft).and(names::single(&topic)), draft)?;
    let mut bindings = Vec::new();
    for (kind, list) in [(Kind::Queue, "queue-bindings"), (Kind::Topic, "topic-bindings")] {
        for element in composite.items(list) {
            let binding = Binding::read(router, kind, element, draft);
            bindings.extend(element.accept(binding, draft));
        }
    }
    if bindings.is_empty() {
        composite.leave_out("it has no binding that can be carried over", draft);
        return None;
    }
    let source = format!("topic:{topic}");
    let takes_all = bindings.iter().any(|binding| !binding.is_default && binding.selector.is_none());
    let mut reached = vec![source.clone()];
    for Binding { element, to, selector, is_default } in bindings {
        if is_default && takes_all {
            element.leave_out("it never gets a message, as another binding takes them all", draft);
            continue;
        }
        let mut target = vec![("to", to.as_str().into())];
        target.extend(if is_default {
            Some(("default", true.into()))
        } else {
            selector.map(|text| ("selector", text))
        });
        names::bridge(&source, Value::map(target), &element.place, draft);
        reached.push(to);
    }
    names::declare(Kind::Topic, &topic, Value::EMPTY, place, draft);
    draft.put(Section::Aliases, name, source, place);
    draft
        .note(place, format!("{composite} is now an alias for a bridged topic; look it up as a Destination"));
    Some((name.into(), reached))
}

struct Binding<'a> {
    element: &'a Element,
    to: String,
    selector: Option<Value>,
    is_default: bool,
}

impl<'a> Binding<'a> {
    fn read(
        router: &Router<'_>,
        kind: Kind,
        element: &'a Element,
        draft: &mut Draft,
    ) -> Result<Self, String> {
        let selector = names::selector(element.text("message-selector").unwrap_or_default())?;
        let name = router.local(element.name());
        match (kind, name.split_once('@')) {
            (Kind::Topic, _) => names::single(name).map(|_| declare_topic(element, draft))?,
            (Kind::Queue, Some((queue, home))) => {
                names::single(queue)?;
                // Otherwise each send would fail until that router has been seen.
                draft.put(Section::StaticRoutes, names::router(home)?.as_str(), Value::EMPTY, &element.place);
            }
            (Kind::Queue, None) if draft.get(Section::Queues, name).is_some() => {}
            (Kind::Queue, None) => return Err("it names no plain queue of this router".into()),
        }
        element.ignore_if("generate-new-message-id", "false");
        element.ignore_if("change-destination", "false");
        let is_default = element.flag("default-delivery", false, draft);
        Ok(Self { element, to: format!("{kind}:{name}"), selector, is_default })
    }
}
