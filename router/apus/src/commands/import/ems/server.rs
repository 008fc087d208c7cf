//! An EMS server as its files and scripts describe it, in its own terms.

use std::collections::{BTreeMap, BTreeSet};

use apus_message::Kind;

use super::words::Word;
use crate::commands::import::input::Place;

/// Why a line is left out.
pub type Refusal = &'static str;

pub struct Property {
    /// In lower case.
    pub key: String,
    pub value: String,
    /// Of a route's `incoming_topic` or `outgoing_topic`.
    pub selector: Option<String>,
    pub place: Place,
}

impl Property {
    pub fn new(key: &str, value: &str, place: &Place) -> Self {
        Self { key: key.to_ascii_lowercase(), value: value.into(), selector: None, place: place.clone() }
    }

    pub fn is_topic_selector(&self) -> bool {
        matches!(self.key.as_str(), "incoming_topic" | "outgoing_topic")
    }
}

/// A destination, a route, a factory or a durable.
pub struct Object {
    pub place: Place,
    /// Of a routed queue.
    pub home: Option<String>,
    pub properties: Vec<Property>,
}

impl Object {
    pub fn new(place: &Place) -> Self {
        Self { place: place.clone(), home: None, properties: Vec::new() }
    }

    pub fn get(&self, key: &str) -> Option<&Property> {
        self.properties.iter().rfind(|property| property.key == key)
    }

    pub fn add(&mut self, words: &[Word], place: &Place) {
        for word in words {
            let property = Property::new(&word.text, word.value.as_deref().unwrap_or_default(), place);
            match self.properties.last_mut() {
                Some(topic) if word.is("selector") && topic.is_topic_selector() => {
                    topic.selector = Some(property.value);
                }
                _ => self.properties.push(property),
            }
        }
    }

    pub fn remove(&mut self, word: &Word) {
        self.properties.retain(|property| {
            let is_other_topic = word.value.as_ref().is_some_and(|topic| *topic != property.value);
            !word.is(&property.key) || (property.is_topic_selector() && is_other_topic)
        });
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Destination(Kind),
    Route,
    Factory,
}

pub type End = (Kind, String);

pub fn kind(word: &str) -> Option<Kind> {
    [Kind::Queue, Kind::Topic].into_iter().find(|kind| word.trim().eq_ignore_ascii_case(&kind.to_string()))
}

/// `queue:NAME` or `topic:NAME`.
pub fn end(text: &str) -> Option<End> {
    let (word, name) = text.split_once(':')?;
    Some((kind(word)?, name.trim().trim_matches('"').into()))
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holder {
    User(String),
    Group(String),
}

/// A right on a destination, or without one an administrator's.
pub type Permission = (Holder, Option<End>, String);

#[derive(Default)]
pub struct Server {
    /// The main configuration file, if one was read.
    pub main: Option<Place>,
    pub settings: Vec<Property>,
    pub queues: BTreeMap<String, Object>,
    pub topics: BTreeMap<String, Object>,
    pub routes: BTreeMap<String, Object>,
    pub factories: BTreeMap<String, Object>,
    /// By source and target, with the selector.
    pub bridges: BTreeMap<(End, End), (String, Place)>,
    /// By name and topic.
    pub durables: BTreeMap<(String, String), Object>,
    /// With the kind and name of what each stands for.
    pub jndi_names: BTreeMap<String, (Option<Kind>, String, Place)>,
    /// With whether each has a password.
    pub users: BTreeMap<String, (bool, Place)>,
    /// With their members.
    pub groups: BTreeMap<String, (BTreeSet<String>, Place)>,
    pub permissions: BTreeMap<Permission, Place>,
}

impl Server {
    pub fn setting(&self, key: &str) -> Option<&Property> {
        self.settings.iter().rfind(|setting| setting.key == key)
    }

    pub fn objects(&mut self, class: Class) -> &mut BTreeMap<String, Object> {
        match class {
            Class::Destination(Kind::Queue) => &mut self.queues,
            Class::Destination(Kind::Topic) => &mut self.topics,
            Class::Route => &mut self.routes,
            Class::Factory => &mut self.factories,
        }
    }

    /// As in EMS, the first definition of a name stands.
    pub fn create(&mut self, class: Class, name: &str, words: &[Word], place: &Place) -> Result<(), Refusal> {
        let (name, home) = split_home(class, name);
        let home = home.map(String::from);
        match self.objects(class).get(name) {
            Some(known)
                if words.is_empty() && known.home == home && matches!(class, Class::Destination(_)) => {}
            Some(_) => return Err("that name is defined already"),
            None => {
                let mut object = Object { home, ..Object::new(place) };
                object.add(words, place);
                self.objects(class).insert(name.into(), object);
            }
        }
        Ok(())
    }

    /// `rest` may hold a selector.
    pub fn bridge(&mut self, source: End, target: End, rest: &[&Word], place: &Place) -> Result<(), Refusal> {
        let selector = match rest {
            [] => String::new(),
            [word] if word.is("selector") => word.value.clone().ok_or("its `selector` has no value")?,
            _ => return Err("only selector=\"...\" may follow a bridge's target"),
        };
        let (known, _) = self.bridges.entry((source, target)).or_insert((selector.clone(), place.clone()));
        if *known == selector { Ok(()) } else { Err("that bridge is defined already") }
    }

    /// `TOPIC NAME PROPERTIES`.
    pub fn durable(&mut self, words: &[Word], place: &Place) -> Result<(), Refusal> {
        let [topic, name, properties @ ..] = words else { return Err("a durable needs a topic and a name") };
        let mut durable = Object::new(place);
        durable.add(properties, place);
        self.durables.insert((name.text.clone(), topic.text.clone()), durable);
        Ok(())
    }

    /// Reads `user=NAME` or `group=NAME`. Scripts also give the name alone.
    pub fn holder(&self, word: &Word) -> Result<Holder, Refusal> {
        match word.value.clone() {
            Some(name) if word.is("user") => Ok(Holder::User(name)),
            Some(name) if word.is("group") => Ok(Holder::Group(name)),
            None if self.users.contains_key(&word.text) => Ok(Holder::User(word.text.clone())),
            None => Ok(Holder::Group(word.text.clone())),
            Some(_) => Err("it names neither a user nor a group"),
        }
    }
}

/// Clients know the routed queue `orders@hq` as `orders`.
pub fn split_home(class: Class, name: &str) -> (&str, Option<&str>) {
    let parts = name.split_once('@').filter(|_| class == Class::Destination(Kind::Queue));
    parts.map_or((name, None), |(name, home)| (name, Some(home)))
}

/// The single rights that a word of a permission stands for.
pub fn rights(on: Option<&End>, word: &str) -> Vec<String> {
    let word = word.to_ascii_lowercase();
    let rights: &[&str] = match (on, word.as_str()) {
        (Some((Kind::Queue, _)), "all") => &["send", "receive", "browse"],
        (Some((Kind::Topic, _)), "all") => &["publish", "subscribe", "durable"],
        (_, right) => &[right],
    };
    rights.iter().map(|&right| right.into()).collect()
}
