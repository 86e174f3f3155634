//! The remainder of a division that rounds down.

use super::bits::{factor_and_exponent, leading_power};
use crate::math::vector::{Scalar, Vector, power_of_two};

/// Python's `x % y`, bit for bit: it has the sign of `y`. It is NaN where `y` is zero or `x` infinite.
#[inline(always)]
pub fn modulo<V: Vector>(x: V, y: V) -> V {
    let (zero, infinity) = (V::constant(0.0), V::constant(f64::INFINITY));
    // Selects, as sign bits that are kept across the loop get vectorised in pieces.
    let is_negative = y.less(zero);
    let mut dividend = V::select(is_negative, x.negated(), x);
    let divisor = y.magnitude();
    let mut quotient = dividend / divisor;

    let huge = V::constant(power_of_two(V::Scalar::MANTISSA_BITS));
    if V::any(huge.less(quotient.magnitude())) {
        let is_defined = zero.less(divisor) & x.magnitude().less(infinity);
        let mut is_huge = is_defined & huge.less(quotient.magnitude());
        while V::any(is_huge) {
            dividend = V::select(is_huge, shortened(dividend, divisor), dividend);
            quotient = dividend / divisor;
            is_huge = is_huge & huge.less(quotient.magnitude());
        }
    }

    // Zero times an infinite divisor would be NaN.
    let finite_divisor = V::select(divisor.less(infinity), divisor, zero);
    let rest = less_multiple(dividend, quotient, finite_divisor);
    // A quotient that was rounded up to an integer took one divisor too many.
    let rest = V::select(rest.less(zero), rest + divisor, rest);
    V::select(is_negative, rest.magnitude().negated(), rest.magnitude())
}

/// Takes a multiple of the divisor from a far larger dividend, exactly, and so most of a
/// mantissa's bits from their quotient.
#[inline(always)]
fn shortened<V: Vector>(dividend: V, divisor: V) -> V {
    let scale = V::constant(power_of_two(1 - V::Scalar::MANTISSA_BITS));
    let (factor, _) = factor_and_exponent(divisor);
    let multiple = (factor * scale * leading_power(dividend)).greater(divisor);
    less_multiple(dividend, dividend / multiple, multiple)
}

#[inline(always)]
fn less_multiple<V: Vector>(dividend: V, quotient: V, divisor: V) -> V {
    quotient.rounded_down().negated().mul_add(divisor, dividend)
}
