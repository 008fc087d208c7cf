//! Reads the tree into settings types. The type of a key decides what its text means, so `${PORT}`
//! can be a number and a router can be called `007`.

use serde::de::value::MapDeserializer;
use serde::de::{
    DeserializeSeed, Deserializer, Error, IntoDeserializer, MapAccess, SeqAccess, Unexpected, Visitor,
};

use super::error::Problem;
use super::tree::{Node, Shape};

impl Node {
    fn text(&self, expected: &str) -> Result<&str, Problem> {
        match &self.shape {
            Shape::Text(text) => Ok(text),
            _ => Err(self.is_not(expected)),
        }
    }

    fn parse<T: std::str::FromStr>(&self, expected: &str) -> Result<T, Problem> {
        self.text(expected)?.trim().to_ascii_lowercase().parse().map_err(|_| self.is_not(expected))
    }

    fn is_not(&self, expected: &str) -> Problem {
        let found = match &self.shape {
            Shape::Empty => Unexpected::Other("nothing"),
            Shape::Text(text) => Unexpected::Str(text),
            Shape::List(_) => Unexpected::Other("a list"),
            Shape::Map(_) => Unexpected::Other("keys"),
        };
        Problem::invalid_type(found, &expected)
    }
}

macro_rules! parsed {
    ($expected:literal, $($method:ident => $visit:ident),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
            visitor.$visit(self.parse($expected)?)
        }
    )*};
}

impl<'de> Deserializer<'de> for &Node {
    type Error = Problem;

    parsed!("true or false", deserialize_bool => visit_bool);
    parsed!("a number", deserialize_f32 => visit_f64, deserialize_f64 => visit_f64);
    parsed!("a whole number", deserialize_i32 => visit_i64, deserialize_i64 => visit_i64);
    parsed!("a whole number in plain digits", deserialize_u8 => visit_u64, deserialize_u16 => visit_u64);
    parsed!("a whole number in plain digits", deserialize_u32 => visit_u64, deserialize_u64 => visit_u64);

    serde::forward_to_deserialize_any! {
        i8 i16 char bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match &self.shape {
            Shape::Empty => visitor.visit_unit(),
            Shape::Text(text) => visitor.visit_str(text),
            Shape::List(elements) => visitor.visit_seq(Elements(elements.iter().enumerate())),
            Shape::Map(entries) => visitor.visit_map(Entries { rest: entries.iter(), current: None }),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_str(self.text("a single value")?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if matches!(self.shape, Shape::Empty) { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.shape {
            Shape::Empty => visitor.visit_seq(Elements([].iter().enumerate())),
            Shape::List(_) => self.deserialize_any(visitor),
            _ => Err(self.is_not("a list, such as [a, b]")),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.shape {
            Shape::Empty => visitor.visit_map(MapDeserializer::new(std::iter::empty::<((), ())>())),
            Shape::Map(_) => self.deserialize_any(visitor),
            _ => Err(self.is_not("keys, written as `key: value`")),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_enum(self.text("a single value")?.into_deserializer())
    }
}

struct Elements<'a>(std::iter::Enumerate<std::slice::Iter<'a, Node>>);

impl<'de> SeqAccess<'de> for Elements<'_> {
    type Error = Problem;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Problem> {
        self.0
            .next()
            .map(|(index, node)| seed.deserialize(node).map_err(|problem| problem.under(index)))
            .transpose()
    }
}

struct Entries<'a> {
    rest: std::collections::btree_map::Iter<'a, String, Node>,
    current: Option<(&'a String, &'a Node)>,
}

impl<'de> MapAccess<'de> for Entries<'_> {
    type Error = Problem;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Problem> {
        self.current = self.rest.next();
        let Some((key, value)) = self.current else { return Ok(None) };
        let text = Node { source: value.source.clone(), shape: Shape::Text(key.clone()), written: None };
        seed.deserialize(&text).map(Some).map_err(|problem| problem.under(key))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Problem> {
        let (key, value) = self.current.expect("serde reads a key before its value");
        seed.deserialize(value).map_err(|problem| problem.under(key))
    }
}
