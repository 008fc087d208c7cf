//! Old names and selectors, checked against what a configuration may hold.

use apus_message::{Kind, QueueName, RouterName, Selector, TopicPattern};

use super::Options;
use super::draft::{Draft, Section};
use super::input::Place;
use super::yaml::Value;

/// Every router has these.
pub const STANDARD_FACTORIES: [&str; 3] =
    ["ConnectionFactory", "QueueConnectionFactory", "TopicConnectionFactory"];

/// Names the router, and gives it a data directory that no other import shares.
pub fn name_router(old: &str, options: &Options, place: &Place, draft: &mut Draft) -> Result<(), String> {
    let name = options.name.clone().map_or_else(|| old.parse::<RouterName>(), Ok);
    let name = name.map_err(|error| format!("{place}: {error}; give the router a name with --name"))?;
    draft.put(Section::Name, "router", name.as_str(), place);
    draft.put(Section::Top, "data-dir", format!("{name}-data"), place);
    Ok(())
}

/// Any name that becomes a key.
pub fn key(name: &str) -> Result<(), String> {
    match name {
        "<<" => Err("YAML gives that name a meaning of its own".into()),
        _ if name.contains("${") => Err("its name has a `${` variable; fill that in first".into()),
        _ => Ok(()),
    }
}

/// A destination's name, with or without wildcards.
pub fn pattern(name: &str) -> Result<TopicPattern, String> {
    key(name)?;
    if QueueName::is_reserved(name) {
        return Err("names that begin with `sys$` or `tmp$` are the router's own".into());
    }
    name.parse().map_err(|error| format!("{error}"))
}

/// The name of one destination, alias or factory.
pub fn single(name: &str) -> Result<TopicPattern, String> {
    Some(pattern(name)?).filter(|name| !name.has_wildcard()).ok_or_else(|| "its name has a wildcard".into())
}

/// In Apus an alias stands for its target in every address, and not only in lookups.
pub fn alias(name: &str, draft: &Draft) -> Result<TopicPattern, String> {
    match [Section::Queues, Section::Topics].into_iter().any(|section| draft.get(section, name).is_some()) {
        true => Err("as an alias it would divert the clients of the queue or topic of that name".into()),
        false => single(name),
    }
}

pub fn router(name: &str) -> Result<RouterName, String> {
    name.parse().map_err(|error| format!("{error}"))
}

/// `None` if it is blank.
pub fn selector(text: &str) -> Result<Option<Value>, String> {
    let parsed = Selector::parse(text).map_err(|error| error.to_string())?;
    Ok(parsed.map(|_| text.trim().into()))
}

/// Adds an entry to `queues` or `topics`.
pub fn declare(kind: Kind, name: &str, keys: Value, place: &Place, draft: &mut Draft) {
    if kind == Kind::Queue && name == QueueName::DEAD_LETTER {
        draft.note(place, "queue `dlq` will also get the router's dead letters");
    }
    draft.put(if kind == Kind::Queue { Section::Queues } else { Section::Topics }, name, keys, place);
}

/// Adds a target to the local bridge from `source`.
pub fn bridge(source: &str, target: Value, place: &Place, draft: &mut Draft) {
    let bridge = Value::map([("source", source.into()), ("targets", Value::list([target]))]);
    draft.put(Section::Bridges, source, bridge, place);
}

/// Adds a factory, unless every router has just that one.
pub fn factory(name: &str, keys: Vec<(&str, Value)>, place: &Place, draft: &mut Draft) {
    if !keys.is_empty() || !STANDARD_FACTORIES.contains(&name) {
        draft.put(Section::Factories, name, Value::map(keys), place);
    }
}
