//! Many selectors at once. One that asks for certain values of a field, as in `shop = 7 AND …` or
//! `region IN (…)`, is tested only on messages that have such a value.

use std::collections::BTreeMap;

use super::expression::{Comparison, Expression, Operand};
use super::field::{Field, Fields};
use super::number::Number;
use super::{Condition, Selector};
use crate::Message;

pub struct SelectorIndex<T> {
    entries: Vec<(T, Option<Selector>)>,
    /// These and the rest are places in `entries`.
    unconditional: Vec<usize>,
    always_tested: Vec<usize>,
    by_field: BTreeMap<Field, Values>,
}

#[derive(Default)]
struct Values {
    texts: BTreeMap<Box<str>, Vec<usize>>,
    integers: BTreeMap<i64, Vec<usize>>,
}

enum Key<'a> {
    Text(&'a str),
    Integer(i64),
}

impl<T> SelectorIndex<T> {
    /// An entry without a selector takes every message.
    pub fn new(entries: Vec<(T, Option<Selector>)>) -> Self {
        let (mut unconditional, mut always_tested) = (Vec::new(), Vec::new());
        let mut by_field = BTreeMap::<_, Values>::new();
        for (place, (_, selector)) in entries.iter().enumerate() {
            match selector.as_ref().map(Selector::demand) {
                None => unconditional.push(place),
                Some(None) => always_tested.push(place),
                Some(Some((field, keys))) => {
                    let Values { texts, integers } = by_field.entry(field.clone()).or_default();
                    keys.into_iter().for_each(|key| match key {
                        Key::Text(text) => texts.entry(text.into()).or_default().push(place),
                        Key::Integer(integer) => integers.entry(integer).or_default().push(place),
                    });
                }
            }
        }
        Self { entries, unconditional, always_tested, by_field }
    }

    pub fn entries(&self) -> &[(T, Option<Selector>)] {
        &self.entries
    }

    pub fn unconditional(&self) -> impl Iterator<Item = &T> {
        self.unconditional.iter().map(|&place| &self.entries[place].0)
    }

    /// Visits each entry that takes the message, once.
    pub fn visit(&self, message: &Message, mut visit: impl FnMut(&T)) {
        self.unconditional().for_each(&mut visit);
        if self.unconditional.len() < self.entries.len() {
            self.selected(&Fields::of(message)).for_each(visit);
        }
    }

    pub(super) fn selected<'a>(&'a self, fields: &'a Fields<'_>) -> impl Iterator<Item = &'a T> {
        let indexed = self.by_field.iter().flat_map(|(field, values)| values.candidates(fields.get(field)));
        let candidates = self.always_tested.iter().chain(indexed).map(|&place| &self.entries[place]);
        candidates.filter(|(_, selector)| selector.iter().all(|it| it.holds(fields))).map(|(entry, _)| entry)
    }
}

impl Values {
    fn candidates<'a>(&'a self, value: Option<Operand<'_>>) -> impl Iterator<Item = &'a usize> + use<'a> {
        let (exact, rounded) = match value {
            Some(Operand::String(text)) => (self.texts.get(&*text), None),
            Some(Operand::Number(number)) => match integer(number) {
                Some(integer) => (self.integers.get(&integer), None),
                // Java rounds an integer to compare it with a float, so several may be equal to one.
                None => (None, Some(self.integers.values())),
            },
            _ => (None, None),
        };
        exact.into_iter().chain(rounded.into_iter().flatten()).flatten()
    }
}

fn integer(number: Number) -> Option<i64> {
    match number {
        Number::Int(integer) => Some(integer.into()),
        Number::Long(integer) => Some(integer),
        Number::Float(_) | Number::Double(_) => None,
    }
}

/// A field, and the values of which it must have one.
type Demand<'a> = (&'a Field, Vec<Key<'a>>);

impl Selector {
    fn demand(&self) -> Option<Demand<'_>> {
        match &self.0.condition {
            Condition::One(expression) => demand(expression),
            Condition::All(parts) => parts.iter().find_map(Selector::demand),
            Condition::Any(_) => None,
        }
    }
}

fn demand(expression: &Expression) -> Option<Demand<'_>> {
    use Expression as E;
    match expression {
        E::And(terms) => terms.iter().find_map(demand),
        E::Compare(Comparison::Equal, sides) => match &**sides {
            [E::Field(field), E::String(text)] | [E::String(text), E::Field(field)] => {
                Some((field, vec![Key::Text(text)]))
            }
            [E::Field(field), E::Number(number)] | [E::Number(number), E::Field(field)] => {
                Some((field, vec![Key::Integer(integer(*number)?)]))
            }
            _ => None,
        },
        E::In { negated: false, value, choices } => match &**value {
            E::Field(field) => Some((field, choices.iter().map(|text| Key::Text(text)).collect())),
            _ => None,
        },
        _ => None,
    }
}
