//! Queues and topics. In EMS a child inherits the smallest value of all its parents, and in Apus that of the
//! nearest. So each entry's values are worked out, and written wherever Apus would not arrive at them.

use std::collections::BTreeMap;

use apus_message::{Kind, PatternMap, RouterName, TopicPattern};

use super::properties::{Overflow, Properties};
use super::server::{Object, Server};
use crate::commands::import::draft::{Draft, Section};
use crate::commands::import::input::Place;
use crate::commands::import::names;
use crate::commands::import::yaml::Value;

/// They are compared in pairs.
const MAX_COMPARED_WILDCARDS: usize = 1000;

pub struct Destinations {
    queues: PatternMap<Properties>,
    topics: PatternMap<Properties>,
    /// The routed queues, and their homes.
    pub routed: BTreeMap<TopicPattern, RouterName>,
}

pub fn pattern(name: &str) -> Result<TopicPattern, String> {
    match name.starts_with("$sys.") || name.starts_with("$TMP$") {
        true => Err("it is one of EMS's own; in Apus, dead letters go to `dlq`".into()),
        false => names::pattern(name),
    }
}

impl Destinations {
    pub fn import(server: &Server, own_name: &str, draft: &mut Draft) -> Self {
        let mut this =
            Self { queues: PatternMap::default(), topics: PatternMap::default(), routed: BTreeMap::new() };
        for (kind, objects) in [(Kind::Topic, &server.topics), (Kind::Queue, &server.queues)] {
            let mut local = Vec::new();
            for (name, object) in objects {
                let what = format!("{kind} `{name}`");
                let Some(name) = draft.accept(&object.place, &what, pattern(name)) else { continue };
                let mut properties = Properties::read(kind, name.as_str(), object, draft);
                match object.home.as_deref() {
                    Some(home) if home != own_name => {
                        let routed = import_routed(&name, home, object, draft);
                        let Some(home) = draft.accept(&object.place, &what, routed) else { continue };
                        this.routed.insert(name.clone(), home);
                    }
                    home => {
                        properties.global |= home.is_some();
                        local.push((name.clone(), object));
                    }
                }
                let entries = if kind == Kind::Queue { &mut this.queues } else { &mut this.topics };
                entries.insert(&name, properties);
            }
            this.declare(kind, local, draft);
        }
        this
    }

    pub fn entries(&self, kind: Kind) -> &PatternMap<Properties> {
        if kind == Kind::Queue { &self.queues } else { &self.topics }
    }

    /// For a wildcard, what a destination gets that is made below it.
    pub fn effective(&self, kind: Kind, name: &TopicPattern) -> Properties {
        let entries = self.entries(kind);
        let inherited =
            entries.covering(name).into_iter().fold(Properties::default(), |all, (_, one)| all.and(*one));
        let own = entries.get(name).filter(|_| !name.has_wildcard());
        own.map_or(inherited, |own| inherited.overridden_by(own.limits))
    }

    /// The address of a destination, as a bridge or a grant needs it.
    pub fn address(&self, kind: Kind, name: &TopicPattern) -> String {
        match self.routed.get(name).filter(|_| kind == Kind::Queue) {
            Some(home) => format!("{kind}:{name}@{home}"),
            None => format!("{kind}:{name}"),
        }
    }

    fn declare(&self, kind: Kind, mut local: Vec<(TopicPattern, &Object)>, draft: &mut Draft) {
        // A parent is covered by fewer entries than its children, so this puts it first.
        local.sort_by_cached_key(|(name, _)| self.entries(kind).covering(name).len());
        let mut written = PatternMap::<Vec<(&str, Value)>>::default();
        for (name, object) in &local {
            let properties = self.effective(kind, name);
            let parents = written.covering(name);
            let mut keys = properties.keys(kind);
            keys.retain(|(key, value)| {
                let inherited =
                    parents.iter().flat_map(|(_, keys)| keys.iter()).find(|(known, _)| known == key);
                inherited.is_none_or(|(_, inherited)| inherited != value)
            });
            note_differences(kind, name, &properties, object, draft);
            names::declare(kind, name.as_str(), Value::map(keys.clone()), &object.place, draft);
            written.insert(name, keys);
        }
        let wildcards = local.iter().filter(|(name, _)| name.has_wildcard());
        self.note_overlaps(
            kind,
            &wildcards.map(|(name, object)| (name, &object.place)).collect::<Vec<_>>(),
            draft,
        );
    }

    /// No entry stands for the destinations that two wildcards share, unless one covers the other.
    fn note_overlaps(&self, kind: Kind, wildcards: &[(&TopicPattern, &Place)], draft: &mut Draft) {
        const RULE: &str = "takes each limit from the more specific entry, not the smaller value";
        if let Some((_, place)) = wildcards.get(MAX_COMPARED_WILDCARDS) {
            return draft.note(place, format!("an unlisted {kind} that matches several wildcards {RULE}"));
        }
        let limits: Vec<_> = wildcards.iter().map(|(name, _)| self.effective(kind, name).limits).collect();
        for (index, (name, place)) in wildcards.iter().enumerate() {
            let mut earlier = wildcards[..index].iter().zip(&limits);
            let rival = earlier.find(|((other, _), its_limits)| {
                let is_nested = || name.covers(other.as_str()) || other.covers(name.as_str());
                **its_limits != limits[index] && name.overlaps(other) && !is_nested()
            });
            if let Some(((other, _), _)) = rival {
                draft.note(
                    place,
                    format!("an unlisted {kind} that matches both `{name}` and `{other}` {RULE}"),
                );
            }
        }
    }
}

/// Clients know a routed queue by its short name, and EMS stores for its home from the start.
fn import_routed(
    name: &TopicPattern,
    home: &str,
    object: &Object,
    draft: &mut Draft,
) -> Result<RouterName, String> {
    let (home, place) = (names::router(home)?, &object.place);
    if name.has_wildcard() {
        return Err("a routed queue becomes an alias, which has no wildcards; list each queue".into());
    }
    let address = format!("{name}@{home}");
    match names::alias(name.as_str(), draft) {
        Ok(_) => draft.put(Section::Aliases, name.as_str(), format!("queue:{address}"), place),
        Err(reason) => {
            draft.leave_out(place, format!("the short name of `{address}`"), reason);
            draft.put(Section::RemoteQueues, &address, address.as_str(), place);
        }
    }
    draft.put(Section::StaticRoutes, home.as_str(), Value::EMPTY, place);
    let applies_at_home = ["maxmsgs", "maxbytes", "maxredelivery", "overflowpolicy", "exclusive"];
    for property in
        object.properties.iter().filter(|property| applies_at_home.contains(&property.key.as_str()))
    {
        let what = format!("`{}` of queue `{name}`", property.key);
        draft.leave_out(&property.place, what, format!("only the queue's entry on `{home}` counts"));
    }
    Ok(home)
}

fn note_differences(
    kind: Kind,
    name: &TopicPattern,
    properties: &Properties,
    object: &Object,
    draft: &mut Draft,
) {
    let (limits, place) = (properties.limits, &object.place);
    for (key, limit) in
        [("maxmsgs", limits.messages), ("maxbytes", limits.bytes), ("maxredelivery", limits.deliveries)]
    {
        if let Some(zero) = object.get(key).filter(|property| property.value == "0" && limit.is_some()) {
            draft.note(
                &zero.place,
                format!("`{key}=0` does not lift the limit that {kind} `{name}` inherits"),
            );
        }
    }
    if limits.deliveries.is_some() {
        draft.remark(place, "after `maxRedelivery` deliveries a message now always goes to `dlq`");
    }
    match (kind, limits.overflow) {
        _ if limits.messages.or(limits.bytes).is_none() => {}
        (Kind::Queue, Overflow::DiscardOld) => {
            let reason = "a queue never discards, so at its limit a producer waits";
            draft.leave_out(place, format!("`overflowPolicy=discardOld` of queue `{name}`"), reason);
        }
        (Kind::Queue, _) => {
            draft.remark(place, "at a queue's limit a producer now waits, unless it is in a transaction")
        }
        (Kind::Topic, Overflow::Default) => {
            draft.remark(place, "a slow subscriber now loses its oldest messages, not the newest")
        }
        (Kind::Topic, Overflow::RejectIncoming) => {
            draft.remark(place, "with `rejectIncoming` a publisher now waits, unless it is in a transaction");
        }
        (Kind::Topic, Overflow::DiscardOld) => {}
    }
}
