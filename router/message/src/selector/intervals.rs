//! The numbers that a condition allows a field, and many such intervals at once.

use super::expression::{Comparison, Expression};
use super::field::Field;

/// Java may round either side of a comparison to a float, which moves it by less than this part.
const ROUNDING: f64 = 1e-6;

/// It may allow a little more than its condition does.
#[derive(Clone, Copy)]
pub struct Interval {
    low: f64,
    high: f64,
}

impl Interval {
    fn around(low: f64, high: f64) -> Self {
        Self { low: low - low.abs() * ROUNDING, high: high + high.abs() * ROUNDING }
    }

    /// Of the first field that the condition bounds.
    pub fn demanded_by(condition: &Expression) -> Option<(&Field, Self)> {
        use Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual};
        use Expression as E;
        match condition {
            E::And(terms) => {
                terms.iter().filter_map(Self::demanded_by).reduce(|(field, so_far), (other, next)| {
                    let both = Self { low: so_far.low.max(next.low), high: so_far.high.min(next.high) };
                    (field, if field == other { both } else { so_far })
                })
            }
            E::Between { negated: false, value_low_high } => match &**value_low_high {
                [E::Field(field), low, high] => Some((field, Self::around(constant(low)?, constant(high)?))),
                _ => None,
            },
            E::Compare(comparison, sides) => {
                let (field, bound, field_is_left) = match &**sides {
                    [E::Field(field), bound] => (field, constant(bound)?, true),
                    [bound, E::Field(field)] => (field, constant(bound)?, false),
                    _ => return None,
                };
                let (low, high) = match (comparison, field_is_left) {
                    (Equal, _) => (bound, bound),
                    (Greater | GreaterOrEqual, true) | (Less | LessOrEqual, false) => (bound, f64::INFINITY),
                    (Greater | GreaterOrEqual | Less | LessOrEqual, _) => (f64::NEG_INFINITY, bound),
                    _ => return None,
                };
                Some((field, Self::around(low, high)))
            }
            _ => None,
        }
    }
}

fn constant(expression: &Expression) -> Option<f64> {
    match expression {
        Expression::Number(number) => Some(number.as_double()),
        Expression::Negate(inner) => match **inner {
            Expression::Number(number) => Some(number.negated().as_double()),
            _ => None,
        },
        _ => None,
    }
}

struct Node {
    interval: Interval,
    /// The highest end among the nodes whose middle one it is.
    reach: f64,
    place: usize,
}

/// Sorted by their low ends, and searched as a tree whose root is in the middle.
#[derive(Default)]
pub struct Intervals(Vec<Node>);

impl Intervals {
    /// Call `arrange` after the last.
    pub fn push(&mut self, interval: Interval, place: usize) {
        self.0.push(Node { interval, reach: interval.high, place });
    }

    pub fn arrange(&mut self) {
        self.0.sort_unstable_by(|one, other| one.interval.low.total_cmp(&other.interval.low));
        note_reach(&mut self.0);
    }

    /// The places of those that hold the number.
    pub fn holding(&self, number: f64) -> impl Iterator<Item = usize> {
        let (mut nodes, mut left_for_later) = (&self.0[..], Vec::new());
        std::iter::from_fn(move || {
            loop {
                let middle = nodes.len() / 2;
                let Some(node) = nodes.get(middle).filter(|node| number <= node.reach) else {
                    nodes = left_for_later.pop()?;
                    continue;
                };
                let above = &nodes[middle + 1..];
                nodes = &nodes[..middle];
                if node.interval.low <= number {
                    left_for_later.push(above);
                    if number <= node.interval.high {
                        return Some(node.place);
                    }
                }
            }
        })
    }
}

fn note_reach(nodes: &mut [Node]) -> f64 {
    let (below, [node, above @ ..]) = nodes.split_at_mut(nodes.len() / 2) else { return f64::NEG_INFINITY };
    node.reach = node.interval.high.max(note_reach(below)).max(note_reach(above));
    node.reach
}
