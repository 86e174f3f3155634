//! Floats with an exponent of their own, which neither overflow nor underflow.

use core::f64::consts::{LN_2, LOG2_E};
use core::ops::{Add, Mul, Sub};

use bytemuck::{Pod, Zeroable};

use super::Vector;
use super::exp::LN_2_REMAINDER;
use super::functions::bits::{factor_and_exponent, shifter};

/// Zero's exponent, so that zero never decides the exponent of a sum. Infinity has the opposite one, and so
/// has zero as its inverse.
const EXPONENT_OF_ZERO: f64 = -1e7;
/// No product of a few `f64` values brings `e` to the minus this back into range.
const GREATEST_DECAY: f64 = 1e5;

/// `fraction * 2^exponent` in each lane, with the digits of an `f64`. Every operation is correctly rounded
/// or made of such, so all processors give the same bits.
///
/// Only [`Extended::new`] normalises. A few dozen products, and any number of sums, stay in range without that.
#[derive(Clone, Copy, Debug, PartialEq, Zeroable)]
#[repr(C)]
pub struct Extended<W = f64> {
    pub fraction: W,
    /// A whole number.
    pub exponent: W,
}

// SAFETY: fields of one type leave no padding.
unsafe impl<W: Pod> Pod for Extended<W> {}

impl<W: Vector<Scalar = f64>> Extended<W> {
    #[inline(always)]
    pub fn zero() -> Self {
        Self {
            fraction: W::constant(0.0),
            exponent: W::constant(EXPONENT_OF_ZERO),
        }
    }

    #[inline(always)]
    pub fn new(value: W) -> Self {
        let (magnitude, zero) = (value.magnitude(), W::constant(0.0));
        let (factor, exponent) = factor_and_exponent(magnitude);
        let is_ordinary = zero.less(magnitude) & magnitude.less(W::constant(f64::INFINITY));
        let factor = W::select(value.less(zero), factor.negated(), factor);
        let extreme = W::select(
            zero.less(magnitude),
            W::constant(-EXPONENT_OF_ZERO),
            W::constant(EXPONENT_OF_ZERO),
        );
        Self {
            fraction: W::select(is_ordinary, factor, value),
            exponent: W::select(is_ordinary, exponent, extreme),
        }
    }

    /// For a value near 1, or one that is only to be read again.
    #[inline(always)]
    pub fn unscaled(fraction: W) -> Self {
        Self {
            fraction,
            exponent: W::constant(0.0),
        }
    }

    #[inline(always)]
    pub fn splat(value: Extended) -> Self {
        Self {
            fraction: W::splat(value.fraction),
            exponent: W::splat(value.exponent),
        }
    }

    #[inline(always)]
    pub fn select(mask: W::Mask, yes: Self, no: Self) -> Self {
        Self {
            fraction: W::select(mask, yes.fraction, no.fraction),
            exponent: W::select(mask, yes.exponent, no.exponent),
        }
    }

    #[inline(always)]
    pub fn lane(&self, lane: usize) -> Extended {
        Extended {
            fraction: self.fraction.lanes()[lane],
            exponent: self.exponent.lanes()[lane],
        }
    }

    /// Times a factor within a few dozen powers of two of 1.
    #[inline(always)]
    pub fn times(self, factor: W) -> Self {
        Self {
            fraction: self.fraction * factor,
            ..self
        }
    }

    /// Times 2 to this power.
    #[inline(always)]
    pub fn shifted(self, power: W) -> Self {
        Self {
            exponent: self.exponent + power,
            ..self
        }
    }

    #[inline(always)]
    pub fn recip(self) -> Self {
        Self {
            fraction: W::constant(1.0) / self.fraction,
            exponent: self.exponent.negated(),
        }
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        let half = (self.exponent * W::constant(0.5)).rounded_down();
        let odd_part = power_of_two(self.exponent - half - half);
        Self {
            fraction: (self.fraction * odd_part).sqrt(),
            exponent: half,
        }
    }

    /// `e` to minus this number, which is not negative.
    #[inline(always)]
    pub fn decay(self) -> Self {
        let x = self.value().lesser(W::constant(GREATEST_DECAY));
        let halvings = (x * W::constant(LOG2_E)).rounded_down();
        let rest = halvings.mul_add(W::constant(LN_2), x.negated());
        let fraction = halvings.mul_add(W::constant(LN_2_REMAINDER), rest).exp();
        // An infinite weight times a true zero is NaN.
        let is_zero = self.fraction.equals(W::constant(f64::INFINITY));
        Self {
            fraction: W::select(is_zero, W::constant(0.0), fraction),
            exponent: halvings.negated(),
        }
    }

    /// The nearest `f64`, which may be zero or infinite.
    #[inline(always)]
    pub fn value(self) -> W {
        // Three factors reach from the least `f64` to past the greatest.
        let exponent = (self.exponent.lesser(W::constant(3000.0))).greater(W::constant(-3000.0));
        let third = (exponent * W::constant(1.0 / 3.0)).rounded_down();
        let factor = power_of_two(third);
        self.fraction * power_of_two(exponent - third - third) * factor * factor
    }
}

/// For a whole number from -1022 to 1023.
#[inline(always)]
fn power_of_two<W: Vector<Scalar = f64>>(exponent: W) -> W {
    W::constant(1.0).shift_exponent(exponent + shifter())
}

impl<W: Vector<Scalar = f64>> Add for Extended<W> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let is_lesser = self.exponent.less(other.exponent);
        let (lesser, greater) = (
            Self::select(is_lesser, self, other),
            Self::select(is_lesser, other, self),
        );
        let gap = lesser.exponent - greater.exponent;
        // Never zero, which would turn an infinity into NaN, and never so small as to make slow subnormals.
        let factor = power_of_two(gap.greater(W::constant(-600.0)));
        Self {
            fraction: lesser.fraction.mul_add(factor, greater.fraction),
            ..greater
        }
    }
}

impl<W: Vector<Scalar = f64>> Sub for Extended<W> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self.add(other.times(W::constant(-1.0)))
    }
}

impl<W: Vector<Scalar = f64>> Mul for Extended<W> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        self.times(other.fraction).shifted(other.exponent)
    }
}
