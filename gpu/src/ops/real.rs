//! The number type that terms are written over.

use core::convert::identity;
use core::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use crate::math::vector::{Vector, functions};
use crate::sealed::Sealed;
use crate::unrolled;

/// Several `f32` or `f64` values, one for each of the pairs or rows that are computed together.
///
/// Write a formula as for one number. Either side of an operator may be an `f64`, and so may the argument of
/// a method, as in `1.0 + r.powf(1.5)`; it is rounded to the job's type. As the pairs may disagree on a
/// condition, use [`Real::select`] in place of `if`.
///
/// Operators, [`mul_add`](Real::mul_add) and [`sqrt`](Real::sqrt) are correctly rounded.
/// [`rsqrt`](Real::rsqrt), [`recip`](Real::recip) and [`exp`](Real::exp) use the processor's
/// fastest instructions for sums, means and variances, where they may take numbers below twice the
/// least normal one for zero. Everywhere else they give the same bits on every processor, as the other
/// functions always do. The manual's page on formulas has each one's error.
///
/// A plain `f64` is one too, which gives a `no_std` [`Reduction`](crate::Reduction) these functions.
/// Call them as `Real::exp(x)`: where `std` is linked, `x.exp()` is its own, whose bits may differ.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a `Real`",
    note = "write the function for any `R: Real`: a job gives it several values at once"
)]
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
    + Takes<Self>
    + Takes<f64>
    // With only the first bound, the compiler would expect an `R` after every `f64` and an operator.
    + Implies<f64, Same: LeftOf<Self> + LeftOf<f64>>
{
    /// The outcome of a comparison for each pair. Combine them with `&`, `|` and `!`.
    type Mask: Copy
        + BitAnd<Output = Self::Mask>
        + BitOr<Output = Self::Mask>
        + Not<Output = Self::Mask>;

    /// The same value for every pair.
    fn splat(value: f64) -> Self;
    /// `self * factor + addend`, rounded once. Operators are never fused on their own.
    fn mul_add<F, A>(self, factor: F, addend: A) -> Self
    where
        Self: Takes<F> + Takes<A>;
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
    /// The logarithm to base 2, which is exact for a power of two.
    fn log2(self) -> Self;
    /// The logarithm to base 10, which is exact for a power of ten.
    fn log10(self) -> Self;
    /// The sine, of an angle in radians.
    fn sin(self) -> Self;
    /// The cosine, of an angle in radians.
    fn cos(self) -> Self;
    /// The inverse sine, from -pi/2 to pi/2.
    fn asin(self) -> Self;
    /// The inverse cosine, from 0 to pi.
    fn acos(self) -> Self;
    /// The angle of the point `(x, self)`, from -pi to pi.
    fn atan2<A>(self, x: A) -> Self
    where
        Self: Takes<A>;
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
    /// The least integer that is not below it.
    fn ceil(self) -> Self;
    /// The nearest integer, or the even one of two, as a formula's `round`.
    fn round_ties_even(self) -> Self;
    /// `self` to any power, as C's `pow`. For a small whole power, [`powi`](Real::powi) is far faster.
    fn powf<A>(self, exponent: A) -> Self
    where
        Self: Takes<A>;
    /// `self` to a whole power by repeated squaring, within `|exponent|` units in the last place. A negative
    /// power is the [`recip`](Real::recip) of the positive one, which adds a unit.
    #[inline(always)]
    fn powi(self, exponent: i32) -> Self {
        let (mut power, mut square, mut bits) = (Self::splat(1.0), self, exponent.unsigned_abs());
        // The low bits are written out, so that a small constant leaves only its multiplications.
        unrolled!(BIT in 0 1 2 3 4 => {
            if bits >> BIT & 1 != 0 {
                power = power * square;
            }
            if bits >> BIT > 1 {
                square = square * square;
            }
        });
        bits >>= 5;
        while bits != 0 {
            if bits & 1 != 0 {
                power = power * square;
            }
            (square, bits) = (square * square, bits >> 1);
        }
        if exponent < 0 { power.recip() } else { power }
    }
    /// The exact remainder that has the divisor's sign, as Python's `%`.
    fn modulo<A>(self, divisor: A) -> Self
    where
        Self: Takes<A>;
    /// The lesser, or NaN if either is.
    fn minimum<A>(self, other: A) -> Self
    where
        Self: Takes<A>;
    /// The greater, or NaN if either is.
    fn maximum<A>(self, other: A) -> Self
    where
        Self: Takes<A>;
    /// `self == other`, which is false if either is NaN.
    fn equals<A>(self, other: A) -> Self::Mask
    where
        Self: Takes<A>;
    /// `self < other`, which is false if either is NaN.
    fn less_than<A>(self, other: A) -> Self::Mask
    where
        Self: Takes<A>;
    /// `self <= other`, which is false if either is NaN.
    fn at_most<A>(self, other: A) -> Self::Mask
    where
        Self: Takes<A>;
    /// `yes` where `mask` holds, and `no` elsewhere.
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;
}

/// A [`Real`] whose methods take an `A` for an argument.
#[diagnostic::on_unimplemented(
    message = "a method of `Real` cannot take `{A}`",
    label = "expected `{Self}` or `f64`",
    note = "write a constant with a point, as `2.0`; for a whole power there is `powi`"
)]
pub trait Takes<A> {
    fn taken(argument: A) -> Self;
}

/// A type that can stand on the left of an operator whose right side and result are an `R`.
pub trait LeftOf<R>:
    Add<R, Output = R> + Sub<R, Output = R> + Mul<R, Output = R> + Div<R, Output = R>
{
}

impl<L, R> LeftOf<R> for L where
    L: Add<R, Output = R> + Sub<R, Output = R> + Mul<R, Output = R> + Div<R, Output = R>
{
}

/// Lets a supertrait put a bound on `T`. The users of a trait inherit its bounds on associated types, but
/// would have to repeat a `where` clause.
pub trait Implies<T>: Names<T, Same = T> {}

impl<S, T> Implies<T> for S {}

/// Gives `T` as an associated type.
pub trait Names<T> {
    type Same;
}

impl<S, T> Names<T> for S {
    type Same = T;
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

impl<R: Sealed> Takes<R> for R {
    #[inline(always)]
    fn taken(argument: R) -> R {
        argument
    }
}

impl<V: Vector, const EXACT: bool> Takes<f64> for Lanes<V, EXACT> {
    #[inline(always)]
    fn taken(argument: f64) -> Self {
        Self::splat(argument)
    }
}

/// Defines methods from expressions of the vectors that their arguments hold.
macro_rules! methods {
    ($wrap:path, $unwrap:path; $output:ty; $($name:ident($x:ident $(, $other:ident: $Other:ident)*) = $value:expr;)*) => {$(
        #[inline(always)]
        fn $name<$($Other),*>(self $(, $other: $Other)*) -> $output
        where
            $(Self: Takes<$Other>,)*
        {
            let $x = $unwrap(self);
            $(let $other = $unwrap(<Self as Takes<$Other>>::taken($other));)*
            $wrap($value)
        }
    )*};
}

/// Implements [`Real`] for a type that holds the vector `$V`.
macro_rules! real {
    ([$($generics:tt)*] $type:ty, $V:ty, $wrap:path, $unwrap:path, exact: $exact:expr) => {
        impl<$($generics)*> Real for $type {
            type Mask = <$V as Vector>::Mask;

            methods! { $wrap, $unwrap; Self;
                mul_add(x, factor: F, addend: A) = Vector::mul_add(x, factor, addend);
                sqrt(x) = Vector::sqrt(x);
                rsqrt(x) = if $exact { <$V>::constant(1.0) / Vector::sqrt(x) } else { x.fast_rsqrt() };
                recip(x) = if $exact { <$V>::constant(1.0) / x } else { x.fast_recip() };
                exp(x) = if $exact { Vector::exp(x) } else { x.fast_exp() };
                ln(x) = functions::log(x);
                log2(x) = functions::log2(x);
                log10(x) = functions::log10(x);
                sin(x) = functions::sin(x);
                cos(x) = functions::cos(x);
                asin(x) = functions::asin(x);
                acos(x) = functions::acos(x);
                atan2(y, x: A) = functions::atan2(y, x);
                tanh(x) = functions::tanh(x);
                erf(x) = functions::erf(x);
                erfc(x) = functions::erfc(x);
                abs(x) = x.magnitude();
                floor(x) = functions::floor(x);
                ceil(x) = functions::ceil(x);
                round_ties_even(x) = functions::round(x);
                powf(x, exponent: A) = functions::pow(x, exponent);
                modulo(x, divisor: A) = functions::modulo(x, divisor);
                minimum(x, other: A) = Vector::select(Vector::equals(other, other), x.lesser(other), other);
                maximum(x, other: A) = Vector::select(Vector::equals(other, other), x.greater(other), other);
            }

            methods! { identity, $unwrap; Self::Mask;
                equals(x, other: A) = Vector::equals(x, other);
                less_than(x, other: A) = x.less(other);
                at_most(x, other: A) = Vector::at_most(x, other);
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

        impl<V: Vector, const EXACT: bool> $trait<Lanes<V, EXACT>> for f64 {
            type Output = Lanes<V, EXACT>;

            #[inline(always)]
            fn $method(self, other: Lanes<V, EXACT>) -> Lanes<V, EXACT> {
                Lanes::splat(self).$method(other)
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);
