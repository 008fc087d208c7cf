//! Random expression trees, each printed and worked out by a simple model as it is grown.

use apus_message::Value;
use fastrand::Rng;

use crate::{like, message, truth};

const NAMES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
const STRINGS: [&str; 4] = ["", "x", "xy", "y'é"];

// How tightly the outermost operator of a term binds.
const OR: u8 = 0;
const AND: u8 = 1;
const NOT: u8 = 2;
const TEST: u8 = 3;
const SUM: u8 = 4;
const PRODUCT: u8 = 5;
const ATOM: u8 = 6;

struct Term {
    text: String,
    binding: u8,
    value: Value,
}

impl Term {
    /// Has only the parentheses that it needs, so that precedence is put to the test.
    fn at(&self, binding: u8) -> String {
        if self.binding < binding { format!("({})", self.text) } else { self.text.clone() }
    }
}

/// Evaluates `$integers` or `$floats` in the type that Java would use, else `$otherwise`.
macro_rules! promoted {
    ($left:expr, $right:expr, |$l:ident, $r:ident, $wrap:pat_param| $integers:expr, $floats:expr,
     $otherwise:expr) => {
        match rank($left).zip(rank($right)).map(|(left, right)| left.max(right)) {
            Some(0) => cast!(i32, Int, $left, $right, ($l, $r, $wrap) => $integers),
            Some(1) => cast!(i64, Long, $left, $right, ($l, $r, $wrap) => $integers),
            Some(2) => cast!(f32, Float, $left, $right, ($l, $r, $wrap) => $floats),
            Some(_) => cast!(f64, Double, $left, $right, ($l, $r, $wrap) => $floats),
            None => $otherwise,
        }
    };
}

macro_rules! cast {
    ($type:ty, $variant:ident, $left:expr, $right:expr, $names:pat => $body:expr) => {{
        let cast = |value: &Value| match *value {
            Value::Int(number) => number as $type,
            Value::Long(number) => number as $type,
            Value::Float(number) => number as $type,
            Value::Double(number) => number as $type,
            _ => unreachable!("it has a rank"),
        };
        let $names = (cast($left), cast($right), Value::$variant);
        $body
    }};
}

fn rank(value: &Value) -> Option<u8> {
    match value {
        Value::Int(_) => Some(0),
        Value::Long(_) => Some(1),
        Value::Float(_) => Some(2),
        Value::Double(_) => Some(3),
        _ => None,
    }
}

fn calculate(left: &Value, operator: &str, right: &Value) -> Value {
    promoted!(
        left,
        right,
        |l, r, wrap| match operator {
            "+" => wrap(l.wrapping_add(r)),
            "-" => wrap(l.wrapping_sub(r)),
            "*" => wrap(l.wrapping_mul(r)),
            _ if r == 0 => Value::Null,
            "/" => wrap(l.wrapping_div(r)),
            _ => wrap(l.wrapping_rem(r)),
        },
        wrap(match operator {
            "+" => l + r,
            "-" => l - r,
            "*" => l * r,
            "/" => l / r,
            _ => l % r,
        }),
        Value::Null
    )
}

fn compare(left: &Value, operator: &str, right: &Value) -> Value {
    fn holds<T: PartialOrd>(left: T, operator: &str, right: T) -> Value {
        Value::Bool(match operator {
            "=" => left == right,
            "<>" => left != right,
            "<" => left < right,
            "<=" => left <= right,
            ">" => left > right,
            _ => left >= right,
        })
    }
    match (left, operator, right) {
        (Value::Null, ..) | (.., Value::Null) => Value::Null,
        (Value::Bool(left), "=" | "<>", Value::Bool(right)) => holds(left, operator, right),
        (Value::String(left), "=" | "<>", Value::String(right)) => holds(left, operator, right),
        _ => promoted!(left, right, |l, r, _| holds(l, operator, r), holds(l, operator, r), false.into()),
    }
}

/// False, unknown and true as 0, 1 and 2 make `AND` the minimum and `OR` the maximum.
fn level(value: &Value) -> usize {
    if let Value::Bool(truth) = value { 2 * usize::from(*truth) } else { 1 }
}

fn from_level(level: usize) -> Value {
    [false.into(), Value::Null, true.into()][level].clone()
}

fn combine(left: &Value, operator: &str, right: &Value) -> Value {
    let (left, right) = (level(left), level(right));
    from_level(if operator == "AND" { left.min(right) } else { left.max(right) })
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

struct Grower {
    rng: Rng,
    properties: Vec<(&'static str, Value)>,
}

impl Grower {
    fn new(seed: u64) -> Self {
        let mut grower = Self { rng: Rng::with_seed(seed), properties: Vec::new() };
        for name in &NAMES[1..] {
            let value = match grower.rng.u8(..4) {
                0 => grower.rng.bool().into(),
                1 => grower.pick(STRINGS).into(),
                _ => grower.number_literal().value,
            };
            grower.properties.push((name, value));
        }
        grower
    }

    fn pick<T, const N: usize>(&mut self, choices: [T; N]) -> T {
        self.rng.choice(choices).unwrap()
    }

    fn name(&mut self) -> Term {
        let name = self.pick(NAMES);
        let value = self.properties.iter().find(|(key, _)| *key == name).map(|(_, value)| value.clone());
        Term { text: name.into(), binding: ATOM, value: value.unwrap_or_default() }
    }

    fn number_literal(&mut self) -> Term {
        let int = self.pick([0, 1, -1, 2, 3, 7, 16_777_217, i32::MAX, i32::MIN]);
        let long = self.pick([0, 2, -1, 1 << 31, i64::MAX, i64::MIN]);
        let double = self.pick([0.0, 0.1, 2.0, -2.5, 16_777_216.0, 1e30]);
        let (text, value) = self.pick([
            (format!("{int}"), int.into()),
            (format!("{int:#x}"), int.into()),
            (format!("{long}L"), long.into()),
            (format!("{double:?}"), double.into()),
            (format!("{double:?}f"), Value::Float(double as f32)),
        ]);
        Term { text, binding: ATOM, value }
    }

    fn number(&mut self, depth: u8) -> Term {
        match self.rng.u8(..if depth == 0 { 2 } else { 5 }) {
            0 => self.name(),
            1 => self.number_literal(),
            2 => {
                let inner = self.number(depth - 1);
                let value = calculate(&inner.value, "*", &Value::Int(-1));
                Term { text: format!("-({})", inner.text), binding: ATOM, value }
            }
            _ => {
                let (operator, binding) =
                    self.pick([("+", SUM), ("-", SUM), ("*", PRODUCT), ("/", PRODUCT), ("%", PRODUCT)]);
                let (left, right) = (self.number(depth - 1), self.number(depth - 1));
                let text = format!("{} {operator} {}", left.at(binding), right.at(binding + 1));
                Term { text, binding, value: calculate(&left.value, operator, &right.value) }
            }
        }
    }

    fn condition(&mut self, depth: u8) -> Term {
        match self.rng.u8(..if depth == 0 { 5 } else { 12 }) {
            0 => self.name(),
            1..5 => self.test(depth),
            5 => {
                let inner = self.condition(depth - 1);
                let value = from_level(2 - level(&inner.value));
                Term { text: format!("NOT {}", inner.at(NOT)), binding: NOT, value }
            }
            _ => {
                let (operator, binding) = self.pick([("AND", AND), ("OR", OR)]);
                let (left, right) = (self.condition(depth - 1), self.condition(depth - 1));
                let text = format!("{} {operator} {}", left.at(binding), right.at(binding));
                Term { text, binding, value: combine(&left.value, operator, &right.value) }
            }
        }
    }

    fn test(&mut self, depth: u8) -> Term {
        let (name, negated) = (self.name(), self.rng.bool());
        let (not, equality, any) = if negated { ("NOT ", "<>", "AND") } else { ("", "=", "OR") };
        let [one, other] = [self.pick(STRINGS), self.pick(STRINGS)];
        let against = |text: &str| compare(&name.value, equality, &text.into());
        let (text, value) = match self.rng.u8(..9) {
            0 => (format!("{} IS {not}NULL", name.text), ((name.value == Value::Null) != negated).into()),
            1 => (format!("{} {equality} {}", name.text, quoted(one)), against(one)),
            2 => {
                let text = format!("{} {not}IN ({}, {})", name.text, quoted(one), quoted(other));
                (text, combine(&against(one), any, &against(other)))
            }
            3 => {
                let pattern = self.pick(["%", "x%", "_", "%y%", "%'_"]);
                let chars = |text: &str| text.chars().collect::<Vec<_>>();
                let value = match &name.value {
                    Value::Null => Value::Null,
                    Value::String(text) => (like::naive(&chars(text), &chars(pattern)) != negated).into(),
                    _ => false.into(),
                };
                (format!("{} {not}LIKE {}", name.text, quoted(pattern)), value)
            }
            4 => {
                let [value, low, high] = [(); 3].map(|()| self.number(1));
                let (above, both, below) = if negated { ("<", "OR", ">") } else { (">=", "AND", "<=") };
                let above = compare(&value.value, above, &low.value);
                let below = compare(&value.value, below, &high.value);
                let text = format!("{} {not}BETWEEN {} AND {}", value.text, low.text, high.text);
                (text, combine(&above, both, &below))
            }
            5 => {
                let other = self.condition(depth.saturating_sub(1));
                let text = format!("{} {equality} {}", other.at(SUM), name.text);
                (text, compare(&other.value, equality, &name.value))
            }
            _ => {
                let operator = self.pick(["=", "<>", "<", "<=", ">", ">="]);
                let (left, right) = (self.number(3), self.number(1));
                (
                    format!("{} {operator} {}", left.text, right.text),
                    compare(&left.value, operator, &right.value),
                )
            }
        };
        Term { text, binding: TEST, value }
    }
}

#[test]
fn the_evaluator_agrees_with_the_model() {
    let mut outcomes = [0; 3];
    for seed in 0..10_000 {
        let mut grower = Grower::new(seed);
        let Term { text, value, .. } = grower.condition((seed % 4) as u8);
        let expected = [Some(false), None, Some(true)][level(&value)];
        let properties = grower.properties;
        assert_eq!(truth(&text, &message(&properties)), expected, "seed {seed}: {text} on {properties:?}");
        outcomes[level(&value)] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 1_000), "false, unknown and true: {outcomes:?}");
}
