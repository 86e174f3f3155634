//! The sine and cosine, from what is left of an angle after whole quarter turns.

use core::f64::consts::{FRAC_2_PI, FRAC_PI_2};

use super::bits::{negated_by_bit, shifter, times_sign};
use super::polynomial::{by_type, polynomial};
use crate::math::vector::{Scalar, Vector, power_of_two};

/// Up to these angles, a product in the type counts quarter turns to a small part of one.
const F32_LIMIT: f64 = power_of_two(20);
const F64_LIMIT: f64 = power_of_two(48);

/// The sine, within 2 ulp. It is NaN where `|x| > 2^48`, which is about 2.8e14.
#[inline(always)]
pub fn sin<V: Vector>(x: V) -> V {
    times_sign(advanced_sine(x.magnitude(), 0.0), x)
}

/// The cosine, with the error and the limit of [`sin`].
#[inline(always)]
pub fn cos<V: Vector>(x: V) -> V {
    advanced_sine(x.magnitude(), 1.0)
}

/// The sine of an angle that is not negative, plus so many quarter turns.
#[inline(always)]
fn advanced_sine<V: Vector>(angle: V, advance: f64) -> V {
    let (mut quarters, mut rest) = reduce(angle, advance);
    let is_large = V::constant(F32_LIMIT).less(angle);
    if size_of::<V::Scalar>() == 8 {
        rest = nan_beyond_limit(rest, angle);
    } else if V::any(is_large) {
        let (wide_quarters, wide_rest) = reduce(angle.widen(), advance);
        let (mut large_quarters, mut large_rest) = (quarters, rest);
        for lane in 0..V::LANES {
            large_quarters.lanes_mut()[lane] =
                Scalar::from_word(wide_quarters.lanes()[lane].to_word());
            large_rest.lanes_mut()[lane] = Scalar::from_f64(wide_rest.lanes()[lane]);
        }
        quarters = V::select(is_large, large_quarters, quarters);
        rest = V::select(is_large, nan_beyond_limit(large_rest, angle), rest);
    }

    let one = V::constant(1.0);
    let square = rest * rest;
    let sine = polynomial! { square;
        f32: [-1.6666651e-1, 8.331905e-3, -1.9480268e-4],
        f64: [
            -1.6666666666666619e-1, 8.333333333318881e-3, -1.9841269826888677e-4,
            2.755731265812749e-6, -2.5050594043368557e-8, 1.5887202884421091e-10,
        ],
    };
    let cosine = polynomial! { square;
        f32: [-5.0e-1, 4.1666638e-2, -1.3886946e-3, 2.4391418e-5],
        f64: [
            -5.0e-1, 4.166666666666656e-2, -1.388888888886743e-3, 2.4801587285359285e-5,
            -2.7557313177194194e-7, 2.087556565915768e-9, -1.1351595526629177e-11,
        ],
    };
    let sine = (sine * square).mul_add(rest, rest);
    let cosine = cosine.mul_add(square, one);
    let is_odd = negated_by_bit::<0, V>(one, quarters).less(V::constant(0.0));
    negated_by_bit::<1, V>(V::select(is_odd, cosine, sine), quarters)
}

/// The nearest number of quarter turns plus `advance`, in the lowest bits, and the angle left over.
#[inline(always)]
fn reduce<V: Vector>(angle: V, advance: f64) -> (V, V) {
    let start = shifter::<V>() + V::constant(advance);
    let quarters = angle.mul_add(V::constant(FRAC_2_PI), start);
    let n = quarters - start;
    // Next to a zero of the function nearly all bits cancel, so a quarter turn takes three words.
    let rest = n.mul_add(V::constant(-FRAC_PI_2), angle);
    let rest = n.mul_add(by_type(4.371139e-8, -6.123233995736766e-17), rest);
    let rest = n.mul_add(by_type(1.7151245e-15, 1.4973849048591698e-33), rest);
    (quarters, rest)
}

#[inline(always)]
fn nan_beyond_limit<V: Vector>(value: V, angle: V) -> V {
    let is_within = angle.at_most(V::constant(F64_LIMIT));
    V::select(is_within, value, V::constant(f64::NAN))
}
