//! Powers as `e^(y log x)`. The exponential magnifies the logarithm's error hundreds of times, so
//! numbers are carried as the sum of two words.

use core::f64::consts::LN_2;

use super::bits::{factor_and_exponent, shifter, times_sign};
use super::exponential::{Reduced, curvature, reduce};
use super::polynomial::{polynomial, two_words};
use crate::math::vector::exp::LN_2_REMAINDER;
use crate::math::vector::{Scalar, Vector};

/// What `1.0 / 12.0` lacks of a twelfth.
const TWELFTH_REMAINDER: f64 = 4.625_929_269_271_485e-18;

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

/// Of a positive finite number, to about ten bits more than the type has.
#[inline(always)]
fn log_in_two_words<V: Vector>(x: V) -> (V, V) {
    let (one, half) = (V::constant(1.0), V::constant(0.5));
    let (factor, exponent) = factor_and_exponent(x);

    // `log(1 + f) = u + u^3 / 12 + u^5 / 80 + ...`, where `u = f / (1 + f / 2)`.
    let f = factor - one;
    let inverse = one / factor.mul_add(half, half);
    let u = f * inverse;
    let u_low = u.mul_add(f * V::constant(-0.5), f - u) * inverse;
    let square = u * u;
    let cube = square * u;
    let square_low = u.mul_add(u, square.negated());
    let cube_low = square_low.mul_add(u, square.mul_add(u, cube.negated()));
    let from_fifth = polynomial! { square;
        f32: [1.2500048e-2, 2.2302417e-3, 4.5741245e-4],
        f64: [
            1.2500000000000707e-2, 2.2321428570388113e-3, 4.340277836024575e-4,
            8.877824374702938e-5, 1.878266554365913e-5, 4.045642946244959e-6, 1.0068400730763956e-6,
        ],
    };
    let (twelfth, twelfth_low) = two_words::<V>(1.0 / 12.0, TWELFTH_REMAINDER);
    let beyond_twelfth = from_fifth.mul_add(square, twelfth_low);
    let slope = square.mul_add(V::constant(1.0 / 16.0), V::constant(0.25));
    let slope = square.mul_add(slope, one);

    let series = cube.mul_add(twelfth, u);
    let low = cube.mul_add(twelfth, u - series);
    let low = cube_low.mul_add(twelfth + beyond_twelfth, u_low.mul_add(slope, low));

    let (ln_2, ln_2_low) = two_words::<V>(LN_2, LN_2_REMAINDER);
    let whole = exponent * ln_2;
    let whole_low = exponent.mul_add(ln_2_low, exponent.mul_add(ln_2, whole.negated()));
    let (high, lost) = exact_sum(whole, series);
    exact_sum(high, cube.mul_add(beyond_twelfth, low + whole_low + lost))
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

/// The rounded sum and what it lacks, given that `larger` is zero or has the greater magnitude.
#[inline(always)]
fn exact_sum<V: Vector>(larger: V, smaller: V) -> (V, V) {
    let sum = larger + smaller;
    (sum, (larger - sum) + smaller)
}
