//! The steps of an exponential, for functions that know its range or need more than its last place.

use core::f64::consts::{LN_2, LOG2_E};

use super::bits::shifter;
use super::polynomial::{polynomial, two_words};
use crate::math::vector::Vector;
use crate::math::vector::exp::LN_2_REMAINDER;

/// An argument as `n ln 2 + high + low`, where `|high| <= ln 2 / 2` and `low` is far smaller.
pub(super) struct Reduced<V> {
    /// `n`, as [`Vector::shift_exponent`] takes it.
    pub rounded: V,
    pub high: V,
    pub low: V,
}

/// Of the argument `high + low`.
#[inline(always)]
pub(super) fn reduce<V: Vector>(high: V, low: V) -> Reduced<V> {
    let (minus_ln_2, minus_ln_2_low) = two_words::<V>(-LN_2, -LN_2_REMAINDER);
    let rounded = high.mul_add(V::constant(LOG2_E), shifter());
    let n = rounded - shifter();
    Reduced {
        rounded,
        high: n.mul_add(minus_ln_2, high),
        low: n.mul_add(minus_ln_2_low, low),
    }
}

/// `(e^r - 1 - r) / r^2` for `|r| <= ln 2 / 2`.
#[inline(always)]
pub(super) fn curvature<V: Vector>(r: V) -> V {
    polynomial! { r;
        f32: [4.9999994e-1, 1.6666521e-1, 4.1668277e-2, 8.368687e-3, 1.3819822e-3],
        f64: [
            5.000000000000011e-1, 1.6666666666666435e-1, 4.166666666652711e-2, 8.333333333482474e-3,
            1.3888888944327846e-3, 1.9841269529423478e-4, 2.4801492426514805e-5,
            2.755756756340622e-6, 2.7630479482201713e-7, 2.5005724410946704e-8,
        ],
    }
}

/// `e^x`, given that it is a normal number.
#[inline(always)]
pub(super) fn exp_in_range<V: Vector>(x: V) -> V {
    let one = V::constant(1.0);
    let Reduced { rounded, high, low } = reduce(x, V::constant(-0.0));
    let r = high + low;
    let value = curvature(r).mul_add(r, one).mul_add(r, one);
    value.shift_exponent(rounded)
}
