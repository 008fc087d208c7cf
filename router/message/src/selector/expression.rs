//! A parsed selector and its evaluation. `None` is null as a value, and unknown as a truth.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::BTreeSet;

use super::field::{Field, Fields};
use super::like::Like;
use super::number::{Arithmetic, Number};

/// Chains are lists, so that a tree is only as deep as its text is nested. A `negated` test differs from
/// `Not` around the test: it too is false for a value of the wrong type.
pub enum Expression {
    Bool(bool),
    Number(Number),
    String(String),
    Field(Field),
    Negate(Box<Self>),
    Arithmetic(Box<Self>, Vec<(Arithmetic, Self)>),
    Compare(Comparison, Box<[Self; 2]>),
    Between { negated: bool, value_low_high: Box<[Self; 3]> },
    In { negated: bool, value: Box<Self>, choices: BTreeSet<String> },
    Like { negated: bool, value: Box<Self>, pattern: Box<Like> },
    IsNull(Box<Self>),
    Not(Box<Self>),
    And(Vec<Self>),
    Or(Vec<Self>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

pub enum Operand<'a> {
    Bool(bool),
    Number(Number),
    String(Cow<'a, str>),
    /// Of a type that JMS lacks: not null, but unlike everything.
    Foreign,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Bool,
    Number,
    String,
}

impl Expression {
    /// `None` for an application property, whose type only a message can tell.
    pub fn known_type(&self) -> Option<Type> {
        match self {
            Self::Field(field) => field.known_type(),
            Self::Number(_) | Self::Negate(_) | Self::Arithmetic(..) => Some(Type::Number),
            Self::String(_) => Some(Type::String),
            _ => Some(Type::Bool),
        }
    }

    pub fn truth(&self, fields: &Fields<'_>) -> Option<bool> {
        match self.value(fields)? {
            Operand::Bool(truth) => Some(truth),
            _ => None,
        }
    }

    fn number(&self, fields: &Fields<'_>) -> Option<Number> {
        match self.value(fields)? {
            Operand::Number(number) => Some(number),
            _ => None,
        }
    }

    fn is_string_that(&self, fields: &Fields<'_>, test: impl FnOnce(&str) -> bool) -> Option<bool> {
        Some(matches!(self.value(fields)?, Operand::String(text) if test(&text)))
    }

    fn value<'a, 'message: 'a>(&'a self, fields: &Fields<'message>) -> Option<Operand<'a>> {
        let truth = match self {
            Self::Number(number) => return Some(Operand::Number(*number)),
            Self::String(text) => return Some(Operand::String(text.into())),
            Self::Field(field) => return fields.get(field),
            Self::Negate(inner) => return Some(Operand::Number(inner.number(fields)?.negated())),
            Self::Arithmetic(first, steps) => {
                let result = steps.iter().try_fold(first.number(fields)?, |left, (operator, right)| {
                    left.apply(*operator, right.number(fields)?)
                });
                return result.map(Operand::Number);
            }
            Self::Bool(truth) => *truth,
            Self::Compare(comparison, sides) => {
                comparison.holds(&sides[0].value(fields)?, &sides[1].value(fields)?)
            }
            Self::Between { negated, value_low_high } => between(*negated, value_low_high, fields)?,
            Self::In { negated, value, choices } => {
                value.is_string_that(fields, |text| choices.contains(text) != *negated)?
            }
            Self::Like { negated, value, pattern } => {
                value.is_string_that(fields, |text| pattern.matches(text) != *negated)?
            }
            Self::IsNull(inner) => inner.value(fields).is_none(),
            Self::Not(inner) => !inner.truth(fields)?,
            Self::And(terms) => decide(false, terms.iter().map(|term| term.truth(fields)))?,
            Self::Or(terms) => decide(true, terms.iter().map(|term| term.truth(fields)))?,
        };
        Some(Operand::Bool(truth))
    }
}

/// JMS defines `NOT BETWEEN` by `<` and `>`.
fn between(negated: bool, [value, low, high]: &[Expression; 3], fields: &Fields<'_>) -> Option<bool> {
    let value = value.value(fields)?;
    let bounds = if negated {
        [(Comparison::Less, low), (Comparison::Greater, high)]
    } else {
        [(Comparison::GreaterOrEqual, low), (Comparison::LessOrEqual, high)]
    };
    decide(negated, bounds.map(|(comparison, bound)| Some(comparison.holds(&value, &bound.value(fields)?))))
}

/// `OR` if `decisive` is true, and `AND` if it is false.
fn decide(decisive: bool, truths: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let mut result = Some(!decisive);
    for truth in truths {
        match truth {
            Some(truth) if truth == decisive => return Some(decisive),
            Some(_) => {}
            None => result = None,
        }
    }
    result
}

impl Comparison {
    fn holds(self, left: &Operand<'_>, right: &Operand<'_>) -> bool {
        let equal = match (left, right) {
            (Operand::Number(left), Operand::Number(right)) => return self.accepts(left.compare(*right)),
            (Operand::Bool(left), Operand::Bool(right)) => left == right,
            (Operand::String(left), Operand::String(right)) => left == right,
            _ => return false,
        };
        self == if equal { Self::Equal } else { Self::NotEqual }
    }

    fn accepts(self, order: Option<Ordering>) -> bool {
        let Some(order) = order else { return self == Self::NotEqual };
        match self {
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
        }
    }
}
