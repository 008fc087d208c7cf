//! Bridges, which mean the same in Apus: the source keeps its copy, and copies are not bridged again.

use apus_message::{Kind, QueueName, TopicPattern};

use super::destinations::{self, Destinations};
use super::server::{End, Server};
use crate::commands::import::draft::Draft;
use crate::commands::import::names;
use crate::commands::import::yaml::Value;

pub fn import(server: &Server, destinations: &Destinations, draft: &mut Draft) {
    for ((source, target), (selector, place)) in &server.bridges {
        let what = format!("the bridge from `{}:{}` to `{}:{}`", source.0, source.1, target.0, target.1);
        let checked =
            check(source, target, destinations).and_then(|ends| Ok((ends, names::selector(selector)?)));
        let Some(([from, to], selector)) = draft.accept(place, what, checked) else { continue };
        for (kind, name) in [(source.0, &from), (target.0, &to)] {
            // A missing target would fail every send to the source.
            if !destinations.entries(kind).overlaps(name) {
                let keys = destinations.effective(kind, name).keys(kind);
                names::declare(kind, name.as_str(), Value::map(keys), place, draft);
                draft
                    .note(place, format!("{kind} `{name}` is defined nowhere, and is added for this bridge"));
            }
        }
        let mut keys = vec![("to", destinations.address(target.0, &to).into())];
        keys.extend(selector.map(|selector| ("selector", selector)));
        names::bridge(&destinations.address(source.0, &from), Value::map(keys), place, draft);
    }
}

fn check(source: &End, target: &End, destinations: &Destinations) -> Result<[TopicPattern; 2], String> {
    let (from, to) = (destinations::pattern(&source.1)?, destinations::pattern(&target.1)?);
    let is_from_queue = source.0 == Kind::Queue;
    if let Some(home) = destinations.routed.get(&from).filter(|_| is_from_queue) {
        Err(format!("a queue is bridged on the router that has it; move this bridge to `{home}`"))
    } else if is_from_queue && from.as_str() == QueueName::DEAD_LETTER {
        Err("`dlq` is never bridged".into())
    } else if to.has_wildcard() {
        Err("its target has a wildcard".into())
    } else if source == target {
        Err("it leads to its own source".into())
    } else {
        Ok([from, to])
    }
}
