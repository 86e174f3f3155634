//! Numbers as they were typed, and the types that can hold them.

use std::fmt;

use clap::ValueEnum;
use tuplewise::Element;
use tuplewise::internal::ExactValue;
use tuplewise_files::Value;

/// A value of an axis, which has not been rounded to the output's type.
#[derive(Clone, Copy)]
pub enum Number {
    Integer(i128),
    Decimal(Decimal),
    /// One that came in binary or has no [`Decimal`], rounded to each type.
    Float(f64, f32),
}

/// `digits * 10^exponent`.
#[derive(Clone, Copy)]
pub struct Decimal {
    pub digits: i128,
    pub exponent: i32,
}

impl Number {
    /// One without a point, such as `1e6`, is an integer if it fits 64 bits or is written in full.
    pub fn parse(text: &str) -> Option<Self> {
        let wide: f64 = text.parse().ok()?;
        let float = Self::Float(wide, text.parse().ok()?);
        if let Ok(integer) = text.parse() {
            return Some(Self::Integer(integer));
        }
        let Some(decimal) = Decimal::parse(text) else {
            // A longer integer stays a word, which keeps its digits; and so does a number beyond any float.
            let is_named = !text.contains(|sign: char| sign.is_ascii_digit());
            return (is_named || (text.contains('.') && wide.is_normal())).then_some(float);
        };
        Some(match decimal.scaled_to(0) {
            Some(whole) if !text.contains('.') && whole.unsigned_abs() >> 64 == 0 => {
                Self::Integer(whole)
            }
            // Only a float keeps the sign.
            Some(0) => float,
            _ => Self::Decimal(decimal),
        })
    }

    pub fn from_f64(value: f64) -> Self {
        Self::Float(value, value as f32)
    }

    pub fn is_integer(&self) -> bool {
        matches!(self, Self::Integer(_))
    }

    /// `None` for a float that came in binary, or from more digits than a [`Decimal`] has.
    pub fn exact(self) -> Option<ExactValue> {
        match self {
            Self::Integer(digits) => Some(ExactValue::Decimal(digits, 0)),
            Self::Decimal(Decimal { digits, exponent }) => {
                Some(ExactValue::Decimal(digits, exponent))
            }
            Self::Float(value, _) if value.to_bits() == 0 => Some(ExactValue::Decimal(0, 0)),
            Self::Float(value, _) if value == 0.0 || !value.is_finite() => {
                Some(ExactValue::Special(value))
            }
            Self::Float(..) => None,
        }
    }

    fn whole(self) -> Option<i128> {
        match self {
            Self::Integer(integer) => Some(integer),
            Self::Decimal(decimal) => decimal.scaled_to(0),
            Self::Float(value, _) => (value.fract() == 0.0).then_some(value as i128),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match (*self, f64::from_number(*self)) {
            (Self::Integer(integer), _) => write!(formatter, "{integer}"),
            (Self::Decimal(Decimal { digits, exponent }), None) => {
                write!(formatter, "{digits}e{exponent}")
            }
            (_, value) => write!(formatter, "{}", value.unwrap_or_default().to_text()),
        }
    }
}

impl Decimal {
    /// `None` unless it is a finite number of up to 38 digits.
    pub fn parse(text: &str) -> Option<Self> {
        text.parse::<f64>().ok()?;
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let exponent = i32::from(exponent.parse::<i16>().ok()?);
        Some(Self {
            digits: [whole, fraction].concat().parse().ok()?,
            exponent: exponent - i32::from(u16::try_from(fraction.len()).ok()?),
        })
    }

    /// Its digits if it had this exponent, unless they overflow or some would be lost.
    pub fn scaled_to(self, exponent: i32) -> Option<i128> {
        if self.digits == 0 || self.exponent == exponent {
            return Some(self.digits);
        }
        let factor = 10_i128.checked_pow(self.exponent.abs_diff(exponent))?;
        if exponent <= self.exponent {
            self.digits.checked_mul(factor)
        } else {
            (self.digits % factor == 0).then(|| self.digits / factor)
        }
    }
}

/// A type that the output can have.
pub trait Cell: Element + Value {
    /// A decimal is rounded once, to the nearest float. `None` if an integer would change, or a
    /// decimal would lose its fraction, or become infinite or zero.
    fn from_number(number: Number) -> Option<Self>;
}

macro_rules! integer_cells {
    ($($type:ty),*) => {$(
        impl Cell for $type {
            fn from_number(number: Number) -> Option<Self> {
                number.whole()?.try_into().ok()
            }
        }
    )*};
}

integer_cells!(u8, u16, u32, u64, i8, i16, i32, i64);

macro_rules! float_cell {
    ($type:ty, $most_exact_power:literal, $pick:expr) => {
        impl Cell for $type {
            fn from_number(number: Number) -> Option<Self> {
                let is_exact = |integer: i128| {
                    let magnitude = integer.unsigned_abs();
                    let odd_part = magnitude.unbounded_shr(magnitude.trailing_zeros());
                    odd_part >> Self::MANTISSA_DIGITS == 0
                };
                let (value, is_ordinary): (Self, bool) = match number {
                    Number::Integer(integer) => return is_exact(integer).then_some(integer as Self),
                    Number::Float(wide, narrow) => ($pick(wide, narrow), wide.is_finite() && wide != 0.0),
                    // With both operands exact, the division is the only rounding.
                    Number::Decimal(Decimal { digits, exponent: exponent @ -$most_exact_power..=0 }) if is_exact(digits) => {
                        return Some(digits as Self / 10_u128.pow(exponent.unsigned_abs()) as Self);
                    }
                    Number::Decimal(Decimal { digits, exponent }) => {
                        (format!("{digits}e{exponent}").parse().ok()?, digits != 0)
                    }
                };
                (!is_ordinary || (value.is_finite() && value != 0.0)).then_some(value)
            }
        }
    };
}

float_cell!(f32, 10, |_, narrow| narrow);
float_cell!(f64, 22, |wide, _| wide);

/// The argument of `--type`.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Type {
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
}

/// Evaluates the body with `$cell` as the [`Cell`] that a [`Type`] names.
macro_rules! with_type {
    ($type:expr, |$cell:ident| $body:expr) => {
        with_type!($type, $cell, $body, U8 u8 U16 u16 U32 u32 U64 u64 I8 i8 I16 i16 I32 i32 I64 i64 F32 f32 F64 f64)
    };
    ($type:expr, $cell:ident, $body:expr, $($variant:ident $primitive:ident)*) => {
        match $type {
            $(Type::$variant => {
                type $cell = $primitive;
                $body
            })*
        }
    };
}
pub(super) use with_type;
