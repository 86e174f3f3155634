//! Exact arithmetic. Zeros have signs, and a division by zero gives an infinity or NaN, as with floats.

use num_bigint::BigInt;
use num_traits::{Signed, ToPrimitive, Zero};
use tuplewise_gpu::ops::formula::Operation;
use tuplewise_gpu::ops::formula::Operation::*;

use crate::base::ratio::Ratio;
use crate::runtime::program::apply;

/// A fraction with a longer part than this is known only by its size.
pub(super) const MOST_BITS: u64 = 1 << 16;
/// A number with so many bits more than another decides their sum.
const BITS_THAT_DWARF: f64 = 64.0;

#[derive(Clone, Debug)]
pub(super) enum Number {
    /// Not zero.
    Ratio(Ratio),
    /// A zero, an infinity or NaN.
    Special(f64),
    /// About `sign * 2^size`.
    Rough { sign: f64, size: f64 },
}

impl From<Ratio> for Number {
    fn from(ratio: Ratio) -> Self {
        if ratio.top.is_zero() {
            return Self::Special(0.0);
        }
        let (is_too_long, number) = (ratio.bits() > MOST_BITS, Self::Ratio(ratio));
        match is_too_long {
            true => Self::rough(number.sign(), number.size()),
            false => number,
        }
    }
}

impl From<bool> for Number {
    fn from(is_true: bool) -> Self {
        Ratio::whole(u8::from(is_true)).into()
    }
}

impl Number {
    /// Of a decimal, or of `inf` or `nan`.
    pub fn parse(text: &str) -> Option<Self> {
        let float: f64 = text.parse().ok()?;
        match Ratio::parse(text) {
            Some(ratio) if !ratio.top.is_zero() => Some(ratio.into()),
            None if text.contains(|sign: char| sign.is_ascii_digit()) => None,
            _ => Some(Self::Special(float)),
        }
    }

    /// What a float stands for: the short decimal that it prints as, or else itself if it is whole. Any
    /// other was more likely computed than typed, and stands for no exact number.
    pub fn of_float(value: f64) -> Option<Self> {
        let text = format!("{value:e}");
        let digits = text.bytes().take_while(|&sign| sign != b'e');
        if digits.filter(u8::is_ascii_digit).count() <= f64::DIGITS as usize {
            return Self::parse(&text);
        }
        Self::parse(&format!("{value:.0}")).filter(|_| value.fract() == 0.0)
    }

    pub fn is_true(&self) -> bool {
        self.sign() != 0.0
    }

    /// `None` if that takes the digits of a [rough](Number::Rough) number. An exponent is whole, or NaN.
    pub fn apply(operation: Operation, [a, b, c]: [&Self; 3]) -> Option<Self> {
        if operation == Power {
            return a.power(b);
        }
        let of_signs = apply(operation, [a.sign(), b.sign(), c.sign()]);
        let has_special = a.is_special() || b.is_special();
        Some(match operation {
            Negate => a.negated(),
            Abs if a.sign().is_sign_negative() => a.negated(),
            Abs => a.clone(),
            If => if a.is_true() { b } else { c }.clone(),
            And | Or | Not => (of_signs != 0.0).into(),
            Less | AtMost | Equal | Unequal if has_special => (of_signs != 0.0).into(),
            Less | AtMost | Equal | Unequal => {
                (apply(operation, [a.plus(&b.negated())?.sign(), 0.0, 0.0]) != 0.0).into()
            }
            // Beside a special number, the result is special too, or else is the other argument.
            _ if has_special && of_signs.abs() != 1.0 => Self::Special(of_signs),
            Subtract if a.is_special() => b.negated(),
            _ if has_special => if a.is_special() { b } else { a }.clone(),
            Add => a.plus(b)?,
            Subtract => a.plus(&b.negated())?,
            Min | Max => {
                let is_less = a.plus(&b.negated())?.sign() < 0.0;
                if is_less == (operation == Min) { a } else { b }.clone()
            }
            _ => match (operation, a, b) {
                (Multiply, Self::Ratio(a), Self::Ratio(b)) => a.times(b).into(),
                (Multiply, ..) => Self::rough(of_signs, a.size() + b.size()),
                (Divide, Self::Ratio(a), Self::Ratio(b)) => a.over(b).into(),
                (Divide, ..) => Self::rough(of_signs, a.size() - b.size()),
                (Floor, Self::Ratio(a), _) => Ratio::whole(a.floor()).into(),
                (Ceil, Self::Ratio(a), _) => Self::whole(-a.negated().floor(), of_signs),
                (Round, Self::Ratio(a), _) => Self::whole(a.round(), of_signs),
                (Modulo, Self::Ratio(top), Self::Ratio(bottom)) => {
                    let multiple = bottom.times(&Ratio::whole(-top.over(bottom).floor()));
                    match top.plus(&multiple).into() {
                        Self::Special(_) => Self::Special(0.0 * b.sign()),
                        rest => rest,
                    }
                }
                _ => return None,
            },
        })
    }

    /// The sign is for a zero.
    fn whole(value: BigInt, sign: f64) -> Self {
        match value.is_zero() {
            true => Self::Special(0.0 * sign),
            false => Ratio::whole(value).into(),
        }
    }

    fn rough(sign: f64, size: f64) -> Self {
        Self::Rough { sign, size }
    }

    fn is_special(&self) -> bool {
        matches!(self, Self::Special(_))
    }

    /// 1 or -1, or a special number itself.
    fn sign(&self) -> f64 {
        match self {
            Self::Ratio(ratio) if ratio.top.is_negative() => -1.0,
            Self::Ratio(_) => 1.0,
            Self::Special(sign) | Self::Rough { sign, .. } => *sign,
        }
    }

    /// The binary logarithm of its magnitude.
    fn size(&self) -> f64 {
        match self {
            Self::Ratio(Ratio { top, bottom }) => {
                let size = |part: &BigInt| {
                    let shift = part.bits().saturating_sub(64);
                    let leading = (part.magnitude() >> shift).to_f64();
                    shift as f64 + leading.map_or(f64::NAN, f64::log2)
                };
                size(top) - size(bottom)
            }
            Self::Special(value) => value.abs().log2(),
            Self::Rough { size, .. } => *size,
        }
    }

    fn negated(&self) -> Self {
        match self {
            Self::Ratio(ratio) => Self::Ratio(ratio.negated()),
            Self::Special(value) => Self::Special(-value),
            Self::Rough { sign, size } => Self::rough(-sign, *size),
        }
    }

    /// Neither is special.
    fn plus(&self, other: &Self) -> Option<Self> {
        if let (Self::Ratio(a), Self::Ratio(b)) = (self, other) {
            return Some(a.plus(b).into());
        }
        let greater = if self.size() > other.size() {
            self
        } else {
            other
        };
        // The sizes themselves are rounded.
        let margin = BITS_THAT_DWARF + 1e-6 * greater.size().abs();
        let (gap, sign) = (
            (self.size() - other.size()).abs(),
            self.sign() * other.sign(),
        );
        let size = greater.size() + (1.0 + sign * (-gap).exp2()).log2();
        (sign > 0.0 || gap > margin).then(|| Self::rough(greater.sign(), size))
    }

    fn power(&self, exponent: &Self) -> Option<Self> {
        let exponent = match exponent {
            Self::Ratio(exponent) => exponent.floor().to_f64()?,
            other => other.sign(),
        };
        let sign = apply(Power, [self.sign(), exponent, 0.0]);
        Some(match self {
            _ if exponent == 0.0 => true.into(),
            Self::Ratio(base) if base.top.abs() == base.bottom && !sign.is_nan() => {
                Ratio::whole(sign as i8).into()
            }
            _ if self.is_special() || exponent.is_nan() => {
                Self::Special(if exponent.is_nan() { exponent } else { sign })
            }
            Self::Ratio(base) if (base.bits() - 1) as f64 * exponent.abs() <= MOST_BITS as f64 => {
                let power = base.power(exponent.abs() as u32);
                match exponent < 0.0 {
                    true => Ratio::whole(1).over(&power).into(),
                    false => power.into(),
                }
            }
            _ => Self::rough(sign, self.size() * exponent),
        })
    }
}
