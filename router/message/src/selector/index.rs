//! Many selectors at once. One that asks for certain values of a field, as in `shop = 7 AND …`,
//! `region IN (…)` or `amount > 100`, is tested only on messages that have such a value.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::expression::{Comparison, Expression, Operand};
use super::field::{Field, Fields};
use super::intervals::{Interval, Intervals};
use super::number::Number;
use super::{Condition, Selector};
use crate::Message;

/// Each sender has an index of its own, so it must stay small whatever the selectors say.
const MAX_CHOICES: usize = 16;

pub struct SelectorIndex<T> {
    entries: Vec<(T, Option<Selector>)>,
    /// These and the rest are places in `entries`.
    unconditional: Vec<usize>,
    always_tested: Vec<usize>,
    by_field: BTreeMap<Field, Values>,
}

/// Sorted pairs of a key and a place. A text's key is its hash, so each candidate is still tested.
#[derive(Default)]
struct Values {
    texts: Vec<(i64, usize)>,
    integers: Vec<(i64, usize)>,
    intervals: Intervals,
}

enum Key<'a> {
    Text(&'a str),
    Integer(i64),
    Within(Interval),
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
                    let Values { texts, integers, intervals } = by_field.entry(field.clone()).or_default();
                    keys.into_iter().for_each(|key| match key {
                        Key::Text(text) => texts.push((hash(text), place)),
                        Key::Integer(integer) => integers.push((integer, place)),
                        Key::Within(interval) => intervals.push(interval, place),
                    });
                }
            }
        }
        for Values { texts, integers, intervals } in by_field.values_mut() {
            for pairs in [texts, integers] {
                pairs.sort_unstable();
                pairs.dedup();
            }
            intervals.arrange();
        }
        Self { entries, unconditional, always_tested, by_field }
    }

    pub fn entries(&self) -> &[(T, Option<Selector>)] {
        &self.entries
    }

    pub fn unconditional(&self) -> impl Iterator<Item = &T> {
        self.unconditional.iter().map(|&place| &self.entries[place].0)
    }

    /// Whether every entry takes every message.
    pub fn is_unconditional(&self) -> bool {
        self.unconditional.len() == self.entries.len()
    }

    /// Visits each entry that takes the message, once.
    pub fn visit(&self, message: &Message, mut visit: impl FnMut(&T)) {
        self.unconditional().for_each(&mut visit);
        if !self.is_unconditional() {
            self.selected(&Fields::of(message)).for_each(visit);
        }
    }

    pub(super) fn selected<'a>(&'a self, fields: &'a Fields<'_>) -> impl Iterator<Item = &'a T> {
        let indexed = self.by_field.iter().flat_map(|(field, values)| values.candidates(fields.get(field)));
        let candidates = self.always_tested.iter().copied().chain(indexed).map(|place| &self.entries[place]);
        candidates.filter(|(_, selector)| selector.iter().all(|it| it.holds(fields))).map(|(entry, _)| entry)
    }
}

impl Values {
    fn candidates(&self, value: Option<Operand<'_>>) -> impl Iterator<Item = usize> + use<'_> {
        let number = if let Some(Operand::Number(number)) = value { number.as_double() } else { f64::NAN };
        self.keyed(value).iter().map(|&(_, place)| place).chain(self.intervals.holding(number))
    }

    fn keyed(&self, value: Option<Operand<'_>>) -> &[(i64, usize)] {
        let (pairs, wanted) = match value {
            Some(Operand::String(text)) => (&self.texts, hash(&text)),
            Some(Operand::Number(number)) => match integer(number) {
                Some(integer) => (&self.integers, integer),
                // Java rounds an integer to compare it with a float, so several may be equal to one.
                None => return &self.integers,
            },
            _ => return &[],
        };
        let rest = &pairs[pairs.partition_point(|&(key, _)| key < wanted)..];
        &rest[..rest.partition_point(|&(key, _)| key == wanted)]
    }
}

fn hash(text: &str) -> i64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(text).cast_signed()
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
        let bounds = |it| Interval::demanded_by(it).map(|(field, within)| (field, vec![Key::Within(within)]));
        self.find(demand).or_else(|| self.find(bounds))
    }

    fn find<'a>(&'a self, ask: fn(&'a Expression) -> Option<Demand<'a>>) -> Option<Demand<'a>> {
        match &self.0.condition {
            Condition::One(expression) => ask(expression),
            Condition::All(parts) => parts.iter().find_map(|part| part.find(ask)),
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
        E::In { negated: false, value, choices } if choices.len() <= MAX_CHOICES => match &**value {
            E::Field(field) => Some((field, choices.iter().map(|text| Key::Text(text)).collect())),
            _ => None,
        },
        _ => None,
    }
}
