//! The number type that terms are written over.

use core::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use crate::sealed::Sealed;
use crate::vector::Vector;

/// Several `f32` or `f64` values, one for each of the pairs that are being computed together.
///
/// Write a formula as for one number. The right side of an operator may be an `f64`, which is
/// rounded to the job's type. As the pairs may disagree on a condition, use [`Real::select`] in
/// place of `if`.
///
/// Operators, [`mul_add`](Real::mul_add) and [`sqrt`](Real::sqrt) are correctly rounded.
/// [`rsqrt`](Real::rsqrt), [`recip`](Real::recip) and [`exp`](Real::exp) use the processor's
/// fastest instructions for sums, means and variances, where they may take numbers below twice the
/// least normal one for zero. For minima and maxima they give the same bits on every processor.
pub trait Real:
    Sealed
    + Copy
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
    + Mul<f64, Output = Self>
    + Div<f64, Output = Self>
{
    /// The outcome of a comparison for each pair. Combine them with `&`, `|` and `!`.
    type Mask: Copy
        + BitAnd<Output = Self::Mask>
        + BitOr<Output = Self::Mask>
        + Not<Output = Self::Mask>;

    /// The same value for every pair.
    fn splat(value: f64) -> Self;
    /// `self * factor + addend`, rounded once. Operators are never fused on their own.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// The square root.
    fn sqrt(self) -> Self;
    /// `1 / sqrt(self)`, within 4 units in the last place.
    fn rsqrt(self) -> Self;
    /// `1 / self`, within 1 unit in the last place.
    fn recip(self) -> Self;
    /// `e^self`, within `2 + 1.5 |self|` units in the last place, or zero where it is subnormal.
    fn exp(self) -> Self;
    /// `self < other`, which is false if either is NaN.
    fn lt(self, other: Self) -> Self::Mask;
    /// `self <= other`, which is false if either is NaN.
    fn le(self, other: Self) -> Self::Mask;
    /// `yes` where `mask` holds, and `no` elsewhere.
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;
}

/// The one [`Real`]. If `EXACT`, it gives the same bits on every processor.
#[derive(Clone, Copy)]
pub(crate) struct Lanes<V, const EXACT: bool>(pub V);

impl<V, const EXACT: bool> Sealed for Lanes<V, EXACT> {}

impl<V: Vector, const EXACT: bool> Real for Lanes<V, EXACT> {
    type Mask = V::Mask;

    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self(V::constant(value))
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self(self.0.mul_add(factor.0, addend.0))
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(self.0.sqrt())
    }

    #[inline(always)]
    fn rsqrt(self) -> Self {
        if EXACT {
            self.sqrt().recip()
        } else {
            Self(self.0.fast_rsqrt())
        }
    }

    #[inline(always)]
    fn recip(self) -> Self {
        if EXACT {
            Self::splat(1.0) / self
        } else {
            Self(self.0.fast_recip())
        }
    }

    #[inline(always)]
    fn exp(self) -> Self {
        Self(if EXACT {
            self.0.exp()
        } else {
            self.0.fast_exp()
        })
    }

    #[inline(always)]
    fn lt(self, other: Self) -> V::Mask {
        self.0.less(other.0)
    }

    #[inline(always)]
    fn le(self, other: Self) -> V::Mask {
        self.0.at_most(other.0)
    }

    #[inline(always)]
    fn select(mask: V::Mask, yes: Self, no: Self) -> Self {
        Self(V::select(mask, yes.0, no.0))
    }
}

impl<V: Vector, const EXACT: bool> Neg for Lanes<V, EXACT> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(self.0.negated())
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident),*) => {$(
        impl<V: Vector, const EXACT: bool> $trait for Lanes<V, EXACT> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }

        impl<V: Vector, const EXACT: bool> $trait<f64> for Lanes<V, EXACT> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                self.$method(Self::splat(other))
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);
