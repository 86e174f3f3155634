//! Exact fractions. They are not kept in lowest terms, as that would take most of the time.

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{Signed, ToPrimitive, Zero};

/// A number's text can have an exponent up to this.
const GREATEST_EXPONENT: u32 = 10_000;

#[derive(Clone, Debug)]
pub(crate) struct Ratio {
    pub top: BigInt,
    /// Above zero.
    pub bottom: BigInt,
}

impl Ratio {
    pub fn whole(top: impl Into<BigInt>) -> Self {
        Self::decimal(top, 0)
    }

    /// `digits * 10^exponent`.
    pub fn decimal(digits: impl Into<BigInt>, exponent: i32) -> Self {
        let (top, magnitude) = (digits.into(), exponent.unsigned_abs());
        let power = 10_u128.checked_pow(magnitude);
        let power = power.map_or_else(|| BigInt::from(10).pow(magnitude), BigInt::from);
        match exponent {
            ..=0 => Self { top, bottom: power },
            _ => Self::whole(top * power),
        }
    }

    /// Of a decimal such as `-1.5e-3`.
    pub fn parse(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let digits: BigInt = [whole, fraction].concat().parse().ok()?;
        let exponent =
            (exponent.parse::<i32>().ok()?).checked_sub(fraction.len().try_into().ok()?)?;
        (exponent.unsigned_abs() <= GREATEST_EXPONENT).then(|| Self::decimal(digits, exponent))
    }

    pub fn plus(&self, other: &Self) -> Self {
        if self.bottom == other.bottom {
            return self.with_top(&self.top + &other.top);
        }
        Self {
            top: &self.top * &other.bottom + &other.top * &self.bottom,
            bottom: &self.bottom * &other.bottom,
        }
    }

    pub fn negated(&self) -> Self {
        self.with_top(-&self.top)
    }

    pub fn times(&self, other: &Self) -> Self {
        Self {
            top: &self.top * &other.top,
            bottom: &self.bottom * &other.bottom,
        }
    }

    /// `other` is not zero.
    pub fn over(&self, other: &Self) -> Self {
        let top = &self.top * &other.bottom;
        Self {
            top: if other.top.is_negative() { -top } else { top },
            bottom: (&self.bottom * &other.top).abs(),
        }
    }

    pub fn power(&self, exponent: u32) -> Self {
        Self {
            top: self.top.pow(exponent),
            bottom: self.bottom.pow(exponent),
        }
    }

    pub fn floor(&self) -> BigInt {
        self.top.div_floor(&self.bottom)
    }

    /// The nearest integer, or the even one of two.
    pub fn round(&self) -> BigInt {
        let (floor, rest) = self.top.div_mod_floor(&self.bottom);
        let is_up = (rest << 1_u8) + u8::from(floor.is_odd()) > self.bottom;
        floor + u8::from(is_up)
    }

    pub fn is_whole(&self) -> bool {
        self.top.is_multiple_of(&self.bottom)
    }

    /// Those of the longer of its two parts.
    pub fn bits(&self) -> u64 {
        self.top.bits().max(self.bottom.bits())
    }

    pub fn in_lowest_terms(&self) -> Self {
        let common = self.top.gcd(&self.bottom);
        Self {
            top: &self.top / &common,
            bottom: &self.bottom / common,
        }
    }

    /// Of a number above 1: the highest degree that divides `multiple` and gives a rational root, and
    /// that root.
    pub fn highest_root(&self, multiple: usize) -> (usize, Self) {
        let lowest = self.in_lowest_terms();
        let root_of = |degree: usize| {
            let root = Self {
                top: lowest.top.nth_root(degree as u32),
                bottom: lowest.bottom.nth_root(degree as u32),
            };
            let Self { top, bottom } = root.power(degree as u32);
            (top == lowest.top && bottom == lowest.bottom).then_some((degree, root))
        };
        let degrees = (1..=multiple.min(lowest.bits() as usize)).rev();
        let mut degrees = degrees.filter(|&degree| multiple.is_multiple_of(degree));
        degrees
            .find_map(root_of)
            .expect("a number is its own first root")
    }

    /// The nearest, or the even one of two.
    pub fn to_f64(&self) -> f64 {
        const DIGITS: i64 = f64::MANTISSA_DIGITS as i64;
        /// The place after the binary point of the least subnormal number.
        const LAST_PLACE: i64 = 1074;
        let [top, bottom] = [&self.top, &self.bottom].map(BigInt::magnitude);
        if self.bits() <= DIGITS as u64 || top.is_zero() {
            let [top, bottom] = [&self.top, &self.bottom].map(|part| part.to_f64().unwrap_or(1.0));
            return top / bottom;
        }
        // The quotient has two or three bits past those that are kept, and the last says if more follow.
        let shift = (DIGITS + 2 + bottom.bits() as i64 - top.bits() as i64).min(LAST_PLACE + 2);
        let (quotient, rest) = (top << shift.max(0)).div_rem(&(bottom << (-shift).max(0)));
        let quotient =
            quotient.to_u64().expect("it has up to 56 bits") | u64::from(!rest.is_zero());
        let dropped = 2 + i64::from(quotient >> (DIGITS + 2) != 0);
        let kept = (quotient + (1 << (dropped - 1)) - 1 + (quotient >> dropped & 1)) >> dropped;
        // The leading bit of a normal number carries into the field of the exponent.
        let field = (LAST_PLACE + dropped - shift).min(2046) as u64;
        let bits = ((field << (DIGITS - 1)) + kept).min(f64::INFINITY.to_bits());
        f64::from_bits(bits | u64::from(self.top.is_negative()) << 63)
    }

    fn with_top(&self, top: BigInt) -> Self {
        let bottom = self.bottom.clone();
        Self { top, bottom }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_round_as_the_standard_library_reads_them() {
        let random = &mut fastrand::Rng::with_seed(1);
        let drawn = (0..20_000).map(|_| {
            let digits = random.i128(..) >> random.u32(..126);
            format!("{digits}e{}", random.i32(-370..320))
        });
        let ties = [
            "9007199254740993",
            "9007199254740995",
            "18014398509481986",
            "0e-400",
        ];
        for text in drawn.chain(ties.map(String::from)) {
            let rounded = Ratio::parse(&text).unwrap().to_f64();
            assert_eq!(Ok(rounded), text.parse(), "{text}");
        }
    }
}
