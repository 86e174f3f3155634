//! The number type that terms are written over.

use core::convert::identity;
use core::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use crate::math::vector::{Vector, functions};
use crate::sealed::Sealed;

/// Several `f32` or `f64` values, one for each of the pairs or rows that are computed together.
///
/// Write a formula as for one number. The right side of an operator may be an `f64`, which is
/// rounded to the job's type. As the pairs may disagree on a condition, use [`Real::select`] in
/// place of `if`.
///
/// Operators, [`mul_add`](Real::mul_add) and [`sqrt`](Real::sqrt) are correctly rounded.
/// [`rsqrt`](Real::rsqrt), [`recip`](Real::recip) and [`exp`](Real::exp) use the processor's
/// fastest instructions for sums, means and variances, where they may take numbers below twice the
/// least normal one for zero. Everywhere else they give the same bits on every processor, as the other
/// functions always do. The manual's page on formulas has each one's error.
///
/// A plain `f64` is one too, which gives a `no_std` [`Reduction`](crate::Reduction) these functions.
/// Call them as `Real::exp(x)`: where `std` is linked, `x.exp()` is its own, whose bits may differ.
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
    /// `e^(factor self)`.
    #[doc(hidden)]
    fn exp_times(self, factor: f64) -> Self;
    /// The natural logarithm.
    fn ln(self) -> Self;
    /// The sine, of an angle in radians.
    fn sin(self) -> Self;
    /// The cosine, of an angle in radians.
    fn cos(self) -> Self;
    /// The hyperbolic tangent.
    fn tanh(self) -> Self;
    /// The error function.
    fn erf(self) -> Self;
    /// `1 - erf(self)`, which is accurate where that is tiny too.
    fn erfc(self) -> Self;
    /// The magnitude.
    fn abs(self) -> Self;
    /// The greatest integer that is not above it.
    fn floor(self) -> Self;
    /// `self` to any power, as C's `pow`. For a small whole power, multiplying is far faster.
    fn powf(self, exponent: Self) -> Self;
    /// The exact remainder that has the divisor's sign, as Python's `%`.
    fn modulo(self, divisor: Self) -> Self;
    /// The lesser, or NaN if either is.
    fn minimum(self, other: Self) -> Self;
    /// The greater, or NaN if either is.
    fn maximum(self, other: Self) -> Self;
    /// `self == other`, which is false if either is NaN.
    fn equals(self, other: Self) -> Self::Mask;
    /// `self < other`, which is false if either is NaN.
    fn less_than(self, other: Self) -> Self::Mask;
    /// `self <= other`, which is false if either is NaN.
    fn at_most(self, other: Self) -> Self::Mask;
    /// `yes` where `mask` holds, and `no` elsewhere.
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;
}

/// A vector as a [`Real`]. If `EXACT`, it gives the same bits on every processor.
#[derive(Clone, Copy)]
pub struct Lanes<V, const EXACT: bool>(pub V);

impl<V, const EXACT: bool> Lanes<V, EXACT> {
    #[inline(always)]
    fn vector(self) -> V {
        self.0
    }
}

impl<V, const EXACT: bool> Sealed for Lanes<V, EXACT> {}

impl Sealed for f64 {}

/// Defines methods from expressions of the vectors that their arguments hold.
macro_rules! methods {
    ($wrap:path, $unwrap:path; $($name:ident($x:ident $(, $other:ident)*) = $value:expr;)*) => {$(
        #[inline(always)]
        fn $name(self $(, $other: Self)*) -> Self {
            let $x = $unwrap(self);
            $(let $other = $unwrap($other);)*
            $wrap($value)
        }
    )*};
}

/// Implements [`Real`] for a type that holds the vector `$V`.
macro_rules! real {
    ([$($generics:tt)*] $type:ty, $V:ty, $wrap:path, $unwrap:path, exact: $exact:expr) => {
        impl<$($generics)*> Real for $type {
            type Mask = <$V as Vector>::Mask;

            methods! { $wrap, $unwrap;
                mul_add(x, factor, addend) = Vector::mul_add(x, factor, addend);
                sqrt(x) = Vector::sqrt(x);
                rsqrt(x) = if $exact { <$V>::constant(1.0) / Vector::sqrt(x) } else { x.fast_rsqrt() };
                recip(x) = if $exact { <$V>::constant(1.0) / x } else { x.fast_recip() };
                exp(x) = if $exact { Vector::exp(x) } else { x.fast_exp() };
                ln(x) = functions::log(x);
                sin(x) = functions::sin(x);
                cos(x) = functions::cos(x);
                tanh(x) = functions::tanh(x);
                erf(x) = functions::erf(x);
                erfc(x) = functions::erfc(x);
                abs(x) = x.magnitude();
                floor(x) = functions::floor(x);
                powf(x, exponent) = functions::pow(x, exponent);
                modulo(x, divisor) = functions::modulo(x, divisor);
                minimum(x, other) = Vector::select(Vector::equals(other, other), x.lesser(other), other);
                maximum(x, other) = Vector::select(Vector::equals(other, other), x.greater(other), other);
            }

            #[inline(always)]
            fn exp_times(self, factor: f64) -> Self {
                if $exact { Real::exp(self * factor) } else { $wrap($unwrap(self).fast_exp_times(factor)) }
            }

            #[inline(always)]
            fn splat(value: f64) -> Self {
                $wrap(<$V>::constant(value))
            }

            #[inline(always)]
            fn equals(self, other: Self) -> Self::Mask {
                Vector::equals($unwrap(self), $unwrap(other))
            }

            #[inline(always)]
            fn less_than(self, other: Self) -> Self::Mask {
                $unwrap(self).less($unwrap(other))
            }

            #[inline(always)]
            fn at_most(self, other: Self) -> Self::Mask {
                Vector::at_most($unwrap(self), $unwrap(other))
            }

            #[inline(always)]
            fn select(mask: Self::Mask, yes: Self, no: Self) -> Self {
                $wrap(Vector::select(mask, $unwrap(yes), $unwrap(no)))
            }
        }
    };
}

real!([V: Vector, const EXACT: bool] Lanes<V, EXACT>, V, Lanes, Lanes::vector, exact: EXACT);
real!([] f64, f64, identity, identity, exact: true);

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
