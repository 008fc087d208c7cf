//! Java's numbers: their literals, promotion and arithmetic.

use std::cmp::Ordering;

#[derive(Clone, Copy, Debug)]
pub enum Number {
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
}

#[derive(Clone, Copy, Debug)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

use Number::{Double, Float, Int, Long};

impl Number {
    /// Reads an integer token. The sign belongs to it, as the least long has no positive counterpart.
    /// The error is what was expected.
    pub fn integer(token: &str, negative: bool) -> Result<Self, &'static str> {
        const RANGE: &str = "an integer in the range of a long";
        let text = token.replace('_', "").to_ascii_lowercase();
        let (text, is_long) = text.strip_suffix('l').map_or((&*text, false), |text| (text, true));
        let (digits, radix) = match text.as_bytes() {
            [b'0', b'x', ..] => (&text[2..], 16),
            [b'0', b'b', ..] => (&text[2..], 2),
            [b'0', _, ..] if text.contains(['8', '9']) => return Err("octal digits after a leading 0"),
            [b'0', _, ..] => (text, 8),
            _ => (text, 10),
        };
        let magnitude = u64::from_str_radix(digits, radix).map_err(|_| RANGE)?;
        if radix != 10 {
            // These spell out bits, the sign bit included.
            let bits = u32::try_from(magnitude).ok().filter(|_| !is_long);
            let number = bits.map_or(Long(magnitude.cast_signed()), |bits| Int(bits.cast_signed()));
            return Ok(if negative { number.negated() } else { number });
        }
        let value = if negative { -i128::from(magnitude) } else { magnitude.into() };
        let value = i64::try_from(value).map_err(|_| RANGE)?;
        Ok(i32::try_from(value).ok().filter(|_| !is_long).map_or(Long(value), Int))
    }

    /// Reads a floating-point token. The error is what was expected.
    pub fn decimal(token: &str) -> Result<Self, &'static str> {
        let text = token.replace('_', "").to_ascii_lowercase();
        if let Some(text) = text.strip_suffix('f') {
            let float = text.parse().ok().filter(|float: &f32| float.is_finite());
            return float.map(Float).ok_or("a number in the range of a float");
        }
        let double = text.trim_end_matches('d').parse().ok().filter(|double: &f64| double.is_finite());
        double.map(Double).ok_or("a number in the range of a double")
    }

    pub fn negated(self) -> Self {
        match self {
            Int(number) => Int(number.wrapping_neg()),
            Long(number) => Long(number.wrapping_neg()),
            Float(number) => Float(-number),
            Double(number) => Double(-number),
        }
    }

    /// `None` if either is NaN.
    pub fn compare(self, other: Self) -> Option<Ordering> {
        match Promoted::of(self, other) {
            Promoted::Ints(left, right) => left.partial_cmp(&right),
            Promoted::Longs(left, right) => left.partial_cmp(&right),
            Promoted::Floats(left, right) => left.partial_cmp(&right),
            Promoted::Doubles(left, right) => left.partial_cmp(&right),
        }
    }

    /// `None` where Java would throw: for an integer divided by zero.
    pub fn apply(self, operator: Arithmetic, other: Self) -> Option<Self> {
        // The wider type holds the exact result, or one that rounds to the same float.
        Some(match Promoted::of(self, other) {
            Promoted::Ints(left, right) => Int(operator.on_longs(left.into(), right.into())? as i32),
            Promoted::Longs(left, right) => Long(operator.on_longs(left, right)?),
            Promoted::Floats(left, right) => Float(operator.on_doubles(left.into(), right.into()) as f32),
            Promoted::Doubles(left, right) => Double(operator.on_doubles(left, right)),
        })
    }

    fn as_float(self) -> f32 {
        match self {
            Int(number) => number as f32,
            Long(number) => number as f32,
            Float(number) => number,
            Double(number) => number as f32,
        }
    }

    pub fn as_double(self) -> f64 {
        match self {
            Int(number) => number.into(),
            Long(number) => number as f64,
            Float(number) => number.into(),
            Double(number) => number,
        }
    }
}

enum Promoted {
    Ints(i32, i32),
    Longs(i64, i64),
    Floats(f32, f32),
    Doubles(f64, f64),
}

impl Promoted {
    fn of(left: Number, right: Number) -> Self {
        match (left, right) {
            (Double(_), _) | (_, Double(_)) => Self::Doubles(left.as_double(), right.as_double()),
            (Float(_), _) | (_, Float(_)) => Self::Floats(left.as_float(), right.as_float()),
            (Long(left), Long(right)) => Self::Longs(left, right),
            (Long(left), Int(right)) => Self::Longs(left, right.into()),
            (Int(left), Long(right)) => Self::Longs(left.into(), right),
            (Int(left), Int(right)) => Self::Ints(left, right),
        }
    }
}

impl Arithmetic {
    fn on_longs(self, left: i64, right: i64) -> Option<i64> {
        match self {
            Self::Add => Some(left.wrapping_add(right)),
            Self::Subtract => Some(left.wrapping_sub(right)),
            Self::Multiply => Some(left.wrapping_mul(right)),
            Self::Divide => (right != 0).then(|| left.wrapping_div(right)),
            Self::Remainder => (right != 0).then(|| left.wrapping_rem(right)),
        }
    }

    fn on_doubles(self, left: f64, right: f64) -> f64 {
        match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            Self::Remainder => left % right,
        }
    }
}
