//! Logarithms: `log x = n ln 2 + log(1 + f)`, where `1 + f` is near 1.

use core::f64::consts::{LN_2, LOG2_E, LOG10_E};

use super::bits::factor_and_exponent;
use super::polynomial::{exact_sum, polynomial, two_words};
use crate::math::vector::Vector;
use crate::math::vector::exp::LN_2_REMAINDER;

/// What `1.0 / 12.0` lacks of a twelfth.
const TWELFTH_REMAINDER: f64 = 4.625_929_269_271_485e-18;
/// The same for `LOG2_E` and `LOG10_E`.
const LOG2_E_REMAINDER: f64 = 2.035_527_374_093_103_3e-17;
const LOG10_E_REMAINDER: f64 = 1.098_319_650_216_765e-17;

/// The natural logarithm, within 1.5 ulp.
#[inline(always)]
pub fn log<V: Vector>(x: V) -> V {
    let (factor, exponent) = factor_and_exponent(x);
    let f = factor - V::constant(1.0);
    // `(log(1 + f) - f) / f^2`. A shorter series would cost a division.
    let curvature = polynomial! { f;
        f32: [
            -4.999999e-1, 3.3333948e-1, -2.5001785e-1, 1.9962157e-1, -1.657003e-1, 1.4916763e-1,
            -1.4309868e-1, 8.7405376e-2,
        ],
        f64: [
            -4.999999999999997e-1, 3.333333333332809e-1, -2.5000000000012723e-1,
            2.0000000001742685e-1, -1.6666666666227023e-1, 1.428571408706537e-1,
            -1.2499999831918114e-1, 1.1111122024019421e-1, -1.0000018124290291e-1,
            9.090583103254085e-2, -8.332553099268372e-2, 7.697714330914035e-2,
            -7.160251137138468e-2, 6.621566758666976e-2, -6.0411564800179667e-2,
            5.973775924702776e-2, -6.787114488975633e-2, 6.3245123712297e-2, -2.8294701496069583e-2,
        ],
    };
    let value = exponent.mul_add(V::constant(LN_2), (curvature * f).mul_add(f, f));
    with_special_values(value, x)
}

/// The logarithm to base 2, within 0.6 ulp. That of a power of two is exact.
#[inline(always)]
pub fn log2<V: Vector>(x: V) -> V {
    log_times(x, two_words(LOG2_E, LOG2_E_REMAINDER))
}

/// The logarithm to base 10, within 0.6 ulp. That of the normal number nearest to a power of ten is whole.
#[inline(always)]
pub fn log10<V: Vector>(x: V) -> V {
    log_times(x, two_words(LOG10_E, LOG10_E_REMAINDER))
}

/// Two words leave only the last rounding, so that whole results come out whole.
#[inline(always)]
fn log_times<V: Vector>(x: V, (factor, factor_low): (V, V)) -> V {
    let (log, log_low) = log_in_two_words(x);
    let low = log.mul_add(factor_low, log_low * factor);
    with_special_values(log.mul_add(factor, low), x)
}

#[inline(always)]
fn with_special_values<V: Vector>(value: V, x: V) -> V {
    let (zero, infinity) = (V::constant(0.0), V::constant(f64::INFINITY));
    let value = V::select(x.less(infinity), value, x);
    let value = V::select(x.less(zero), V::constant(f64::NAN), value);
    V::select(x.equals(zero), V::constant(f64::NEG_INFINITY), value)
}

/// Of a positive finite number, to about ten bits more than the type has.
#[inline(always)]
pub(super) fn log_in_two_words<V: Vector>(x: V) -> (V, V) {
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
