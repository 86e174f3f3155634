//! Polynomials and constants that differ between `f32` and `f64`, and numbers in two words.

use crate::math::vector::{Scalar, Vector};

/// A polynomial in `$x`, of type `V`, with its constant term first. Each is a minimax fit to the
/// error of the function that uses it, refitted after each coefficient was rounded to the type.
macro_rules! polynomial {
    ($x:ident; f32: [$($single:literal),+ $(,)?], f64: [$($double:literal),+ $(,)?],) => {
        if size_of::<V::Scalar>() == 4 {
            polynomial!($x; $($single),+)
        } else {
            polynomial!($x; $($double),+)
        }
    };
    ($x:ident; $last:literal) => {
        V::constant($last)
    };
    ($x:ident; $first:literal, $($rest:literal),+) => {
        polynomial!($x; $($rest),+).mul_add($x, V::constant($first))
    };
}
pub(super) use polynomial;

#[inline(always)]
pub(super) fn by_type<V: Vector>(in_f32: f64, in_f64: f64) -> V {
    let is_f32 = size_of::<V::Scalar>() == 4;
    V::constant(if is_f32 { in_f32 } else { in_f64 })
}

/// The number `value + remainder` as the nearest of the type, and what that lacks.
#[inline(always)]
pub(super) fn two_words<V: Vector>(value: f64, remainder: f64) -> (V, V) {
    let high = V::Scalar::from_f64(value).widen();
    (V::constant(high), V::constant((value - high) + remainder))
}

/// The rounded sum and what it lacks, given that `larger` is zero or has the greater magnitude.
#[inline(always)]
pub(super) fn exact_sum<V: Vector>(larger: V, smaller: V) -> (V, V) {
    let sum = larger + smaller;
    (sum, (larger - sum) + smaller)
}
