//! Powers as `e^(y log x)`. The exponential magnifies the logarithm's error hundreds of times, so
//! numbers are carried as the sum of two words.

use core::f64::consts::LN_2;

use super::bits::{shifter, times_sign};
use super::exponential::{Reduced, curvature, reduce};
use super::log::log_in_two_words;
use super::polynomial::exact_sum;
use crate::math::vector::{Scalar, Vector};

/// C's `pow`, within 1 ulp. A result that the type can hold is exact.
#[inline(always)]
pub fn pow<V: Vector>(x: V, y: V) -> V {
    let (log, log_low) = log_in_two_words(x.magnitude());
    let product = y * log;
    let product_low = y.mul_add(log_low, y.mul_add(log, product.negated()));
    let value = exp_of_two_words(product, product_low);

    // Beyond this, even a subnormal result rounds to zero.
    let limit = f64::from(V::Scalar::MAX_EXPONENT + V::Scalar::MANTISSA_BITS) * LN_2;
    let is_in_range = product.magnitude().less(V::constant(limit));
    let is_finite = x.magnitude().less(V::constant(f64::INFINITY));
    if V::any(!(is_in_range & is_finite & V::constant(0.0).less(x))) {
        let is_ordinary = is_in_range & is_finite & !x.equals(V::constant(0.0));
        let magnitude = V::select(is_ordinary, value, extreme_power(x.magnitude(), y));
        return with_sign_of_power(magnitude, x, y);
    }
    value
}

/// `x^y` where `x` is zero, either is not finite, or the result is out of range.
#[inline(always)]
fn extreme_power<V: Vector>(x: V, y: V) -> V {
    let (zero, one) = (V::constant(0.0), V::constant(1.0));
    let growth = times_sign(x - one, y);
    let value = V::select(zero.less(growth), V::constant(f64::INFINITY), zero);
    let value = V::select(growth.equals(zero), one, value);
    V::select(x.equals(x) & y.equals(y), value, V::constant(f64::NAN))
}

/// `x^y` from `|x|^y`.
#[inline(always)]
fn with_sign_of_power<V: Vector>(magnitude: V, x: V, y: V) -> V {
    let (zero, one) = (V::constant(0.0), V::constant(1.0));
    let half = y * V::constant(0.5);
    let is_integer = y.rounded_down().equals(y);
    let is_odd = is_integer & half.rounded_down().less(half);
    let value = V::select(is_odd, times_sign(magnitude, x), magnitude);
    let is_complex = !is_integer & x.less(zero) & V::constant(f64::NEG_INFINITY).less(x);
    let value = V::select(is_complex, V::constant(f64::NAN), value);
    V::select(y.equals(zero) | x.equals(one), one, value)
}

/// Until its last rounding this is within a quarter of an ulp, which keeps exact powers exact.
#[inline(always)]
fn exp_of_two_words<V: Vector>(high: V, low: V) -> V {
    let one = V::constant(1.0);
    let Reduced { rounded, high, low } = reduce(high, low);
    let (linear, lost) = exact_sum(one, high);
    let rest = (high * high).mul_add(curvature(high), lost);
    let value = linear + low.mul_add(linear + rest, rest);

    // Scaling in two halves lets the multiplication overflow, or round to a subnormal number.
    let n = rounded - shifter();
    let first_half = n.mul_add(V::constant(0.5), shifter());
    let second_half = rounded - (first_half - shifter());
    value.shift_exponent(first_half) * one.shift_exponent(second_half)
}
