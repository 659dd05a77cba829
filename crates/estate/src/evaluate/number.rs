//! The numbers on which an `f64` agrees with the 512 bits that tofu computes with.

use std::fmt;

use hcl::edit::expr::BinaryOperator;

/// A decimal number with this many digits is the same after a round trip through an `f64`.
pub(super) const MAX_DIGITS: usize = 15;

/// It has at most [`MAX_DIGITS`] digits, and is not `-0`.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) struct Number(f64);

impl Number {
    /// `None` if the text is no number, or one that cannot be held exactly.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let digits = text.split(['e', 'E']).next()?.bytes().filter(u8::is_ascii_digit);
        let count = digits.skip_while(|digit| *digit == b'0').count();
        let value: f64 = text.parse().ok()?;
        let is_zero = count == 0 && value.to_bits() == 0;
        (is_zero || (count <= MAX_DIGITS && (1e-15..1e15).contains(&value.abs()))).then_some(Self(value))
    }

    pub(super) fn of_count(count: usize) -> Option<Self> {
        u32::try_from(count).ok().map(|count| Self(count.into()))
    }

    pub(super) fn integer(self) -> Option<i64> {
        self.to_string().parse().ok()
    }

    pub(super) fn negated(self) -> Option<Self> {
        (self.0 != 0.0).then_some(Self(-self.0))
    }

    /// Whether Go's `%g` writes it without an exponent.
    pub(super) fn is_short(self) -> bool {
        self.0 == 0.0 || (1e-4..1e6).contains(&self.0.abs())
    }

    /// `None` unless both operands and the result are sixteenths of moderate size, for which nothing is rounded.
    pub(super) fn calculate(self, operator: BinaryOperator, other: Self) -> Option<Self> {
        let is_exact = |value: f64| value.abs() < 1e11 && (value * 16.0).fract() == 0.0;
        let result = match operator {
            BinaryOperator::Plus => self.0 + other.0,
            BinaryOperator::Minus => self.0 - other.0,
            BinaryOperator::Mul => self.0 * other.0,
            BinaryOperator::Div => self.0 / other.0,
            BinaryOperator::Mod => self.0 % other.0,
            _ => return None,
        };
        let is_negative_zero = result == 0.0 && result.is_sign_negative();
        ([self.0, other.0, result].into_iter().all(is_exact) && !is_negative_zero).then_some(Self(result))
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
