//! The one module that knows the YAML library.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt;
use std::rc::Rc;

use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error, IgnoredAny, MapAccess, SeqAccess, Visitor,
};

use super::ConfigError;
use super::tree::{Node, Shape, Source};

/// Aliases let a small file stand for a huge tree.
const MAX_VALUES: usize = 1_000_000;
const MAX_TEXT_BYTES: usize = 64 << 20;
const MERGE_KEY: &str = "<<";

pub fn print(settings: &impl serde::Serialize) -> String {
    serde_yaml::to_string(settings).expect("settings are maps, lists and text")
}

/// Reads twice: the library yields a scalar as it was written only when it is asked for text, and only
/// the first reading tells where the scalars are.
pub fn parse(source: &Rc<Source>) -> Result<Node, ConfigError> {
    if let Some((line, problem)) =
        (1..).zip(source.text.lines()).find_map(|(line, text)| Some((line, invisible_mistake(text)?)))
    {
        return Err(ConfigError::new(&source.name, Some(line), problem.into()));
    }
    let read = |outline| {
        let reader = Reader { source, outline, room: &Cell::new((MAX_VALUES, MAX_TEXT_BYTES)) };
        reader
            .deserialize(serde_yaml::Deserializer::from_str(&source.text))
            .map_err(|error| explain(source, &error))
    };
    let outline = read(None)?;
    let mut root = read(Some(&outline))?;
    apply_merge_keys(&mut root);
    Ok(root)
}

/// The library would report these on another line.
fn invisible_mistake(line: &str) -> Option<&'static str> {
    let code = line.split('#').next().unwrap_or_default();
    if code.trim_start_matches([' ', '-']).starts_with('\u{a0}') || code.contains(":\u{a0}") {
        Some("this line has a no-break space, as copied from a web page; type a plain space")
    } else if line.contains(|character: char| character.is_control() && !character.is_whitespace()) {
        Some("this line has a control character; remove it, and save the file as UTF-8")
    } else {
        None
    }
}

fn explain(source: &Source, error: &serde_yaml::Error) -> ConfigError {
    let line = error.location().map(|location| location.line());
    let written = line.and_then(|line| source.text.lines().nth(line.saturating_sub(1))).unwrap_or_default();
    let hint = if written.trim_start_matches(' ').starts_with('\t') {
        "; indent with spaces, not tabs"
    } else if written.contains("${") && !written.contains("\"${") {
        "; inside { } and [ ], a value with ${...} needs quotes"
    } else if written.contains(": *") {
        "; a value that begins with `*` needs quotes, unless it names an anchor"
    } else {
        ""
    };
    let cause = match error.to_string() {
        // The library quotes a value that does not fit its tag.
        cause if written.contains("password") && written.contains('!') && cause.contains('"') => {
            "a value does not fit its YAML tag; put a password in quotes".into()
        }
        cause => cause,
    };
    ConfigError::new(&source.name, line, format!("{cause}{hint}"))
}

/// `<<: *name` adds the keys that a map does not have itself.
fn apply_merge_keys(node: &mut Node) {
    let Shape::Map(entries) = &mut node.shape else { return };
    entries.values_mut().for_each(apply_merge_keys);
    if let Some(Node { shape: Shape::Map(defaults), .. }) = entries.get_mut(MERGE_KEY) {
        let mut merged = std::mem::take(defaults);
        entries.remove(MERGE_KEY);
        merged.append(entries);
        *entries = merged;
    }
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    source: &'a Rc<Source>,
    outline: Option<&'a Node>,
    /// The values and the bytes of text that may still follow.
    room: &'a Cell<(usize, usize)>,
}

impl Reader<'_> {
    fn child(self, step: &str) -> Self {
        Self { outline: self.outline.and_then(|outline| outline.get(step)), ..self }
    }

    fn count<E: Error>(self, text: &str) -> Result<(), E> {
        let (values, bytes) = self.room.get();
        let room = values.checked_sub(1).zip(bytes.checked_sub(text.len()));
        self.room.set(room.ok_or_else(|| E::custom("the file holds too many values"))?);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        self.count("")?;
        let shape = match self.outline {
            Some(Node { shape: Shape::Text(_), .. }) => deserializer.deserialize_str(self),
            _ => deserializer.deserialize_any(self),
        };
        Ok(Node { source: self.source.clone(), shape: shape?, written: None })
    }
}

macro_rules! visit_as_text {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E: Error>(self, value: $type) -> Result<Shape, E> {
            self.visit_str(&value.to_string())
        }
    )*};
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Shape;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a value, a list or keys")
    }

    visit_as_text!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn visit_str<E: Error>(self, text: &str) -> Result<Shape, E> {
        self.count(text).map(|()| Shape::Text(text.into()))
    }

    fn visit_unit<E: Error>(self) -> Result<Shape, E> {
        Ok(Shape::Empty)
    }

    fn visit_none<E: Error>(self) -> Result<Shape, E> {
        Ok(Shape::Empty)
    }

    fn visit_enum<A: EnumAccess<'de>>(self, _: A) -> Result<Shape, A::Error> {
        Err(Error::custom("YAML tags have no meaning here; put a value that begins with `!` in quotes"))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Shape, A::Error> {
        let mut elements = Vec::new();
        while let Some(element) = list.next_element_seed(self.child(&elements.len().to_string()))? {
            elements.push(element);
        }
        Ok(Shape::List(elements))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Shape, A::Error> {
        let mut entries = BTreeMap::new();
        while let Some(key) = map.next_key_seed(KeyUnless(|key: &str| entries.contains_key(key)))? {
            self.count(&key)?;
            let value = map.next_value_seed(self.child(&key))?;
            entries.insert(key, value);
        }
        Ok(Shape::Map(entries))
    }
}

/// Reads a key, or fails on it. Failing is the only way to have the library tell a line.
struct KeyUnless<F>(F);

impl<'de, F: FnOnce(&str) -> bool> DeserializeSeed<'de> for KeyUnless<F> {
    type Value = String;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<String, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl<F: FnOnce(&str) -> bool> Visitor<'_> for KeyUnless<F> {
    type Value = String;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a key")
    }

    fn visit_str<E: Error>(self, key: &str) -> Result<String, E> {
        if self.0(key) { Err(E::custom(format!("the key `{key}` is given twice"))) } else { Ok(key.into()) }
    }
}

/// The line of the key or list element at `path`, or of the nearest one above it that is written out.
pub fn line_of(text: &str, path: &[String]) -> usize {
    let find = |length| {
        Finder(&path[..length]).deserialize(serde_yaml::Deserializer::from_str(text)).err()?.location()
    };
    (1..=path.len()).rev().find_map(find).map_or(1, |location| location.line())
}

/// Walks down a path and fails at its end, or at a scalar on the way.
struct Finder<'a>(&'a [String]);

impl<'de> DeserializeSeed<'de> for Finder<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Finder<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a list or keys")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let (step, rest) = self.0.split_first().ok_or_else(|| Error::custom("found"))?;
        for _ in 0..step.parse().map_err(Error::custom)? {
            list.next_element::<IgnoredAny>()?.ok_or_else(|| Error::custom("the list ends"))?;
        }
        list.next_element_seed(Finder(rest))?;
        IgnoredAny.visit_seq(list).map(drop)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let (step, rest) = self.0.split_first().ok_or_else(|| Error::custom("found"))?;
        while let Some(key) = map.next_key_seed(KeyUnless(|key: &str| key == step && rest.is_empty()))? {
            if key == *step {
                map.next_value_seed(Finder(rest))?;
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}
