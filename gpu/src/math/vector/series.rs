//! The logarithm, sine and arctangent that metrics need. They use correctly rounded operations alone,
//! without branches, and are within a few units in the last place.

use core::f64::consts::{FRAC_1_PI, FRAC_PI_2, FRAC_PI_4, LN_2, PI, SQRT_2};

use super::scalar::power_of_two;
use super::{Scalar, Vector};

/// What `PI` lacks of the true number.
const PI_REMAINDER: f64 = 1.224_646_799_147_353_2e-16;

/// `1 + z / d1 + z^2 / d2 + ...`, to so many terms after the first. The divisors come last first.
macro_rules! series {
    ($z:expr, $terms:expr; $($power:literal: $divisor:literal),*) => {{
        let mut sum = V::constant(0.0);
        $(
            if $power == $terms {
                sum = V::constant(1.0 / $divisor);
            } else if $power < $terms {
                sum = sum.mul_add($z, V::constant(1.0 / $divisor));
            }
        )*
        sum.mul_add($z, V::constant(1.0))
    }};
}

/// The natural logarithm of a positive normal number. Of anything else it is finite, and meaningless.
#[inline(always)]
pub fn ln<V: Vector>(x: V) -> V {
    let one = V::constant(1.0);
    let exponent = x.map_lanes(
        #[inline(always)]
        |x| x.split_exponent().1,
    );
    let fraction = x.map_lanes(
        #[inline(always)]
        |x| x.split_exponent().0,
    );
    let s = (fraction - one) / (fraction + one);
    exponent.mul_add(V::constant(LN_2), (s + s) * odd_series(s * s, [4, 9]))
}

/// The angle of the point `(x, y)`, where neither is negative.
#[inline(always)]
pub fn atan2<V: Vector>(y: V, x: V) -> V {
    let is_steep = x.less(y);
    let (low, high) = (V::select(is_steep, x, y), V::select(is_steep, y, x));
    // Past an eighth of a turn's half, measure from the diagonal.
    let is_far = (high * V::constant(SQRT_2 - 1.0)).less(low);
    let t = V::select(is_far, low - high, low) / V::select(is_far, low + high, high);
    let start = V::select(is_far, V::constant(FRAC_PI_4), V::constant(0.0));
    let angle = t.mul_add(odd_series((t * t).negated(), [8, 19]), start);
    V::select(is_steep, V::constant(FRAC_PI_2) - angle, angle)
}

/// The magnitudes of the sine and the cosine, of an angle up to a million.
#[inline(always)]
pub fn sin_cos_magnitudes<V: Vector>(x: V) -> (V, V) {
    let high = V::Scalar::from_f64(PI).widen();
    let low = (PI - high) + PI_REMAINDER;
    let shifter = V::constant(1.5 * power_of_two(V::Scalar::MANTISSA_BITS));
    let half_turns = x.mul_add(V::constant(FRAC_1_PI), shifter) - shifter;
    let rest = half_turns.mul_add(V::constant(-high), x);
    let rest = half_turns.mul_add(V::constant(-low), rest).magnitude();
    let complement = V::constant(high / 2.0) - rest + V::constant(low / 2.0);
    (sin(rest), sin(complement).magnitude())
}

/// Of an angle up to a quarter turn.
#[inline(always)]
fn sin<V: Vector>(x: V) -> V {
    let z = (x * x).negated();
    x * series!(z, by_type::<V>([6, 10]);
        10: 51_090_942_171_709_440_000.0, 9: 121_645_100_408_832_000.0, 8: 355_687_428_096_000.0,
        7: 1_307_674_368_000.0, 6: 6_227_020_800.0, 5: 39_916_800.0, 4: 362_880.0, 3: 5040.0,
        2: 120.0, 1: 6.0)
}

/// `atanh(s) / s` for `z = s^2`, and `atan(t) / t` for `z = -t^2`.
#[inline(always)]
fn odd_series<V: Vector>(z: V, terms: [u32; 2]) -> V {
    series!(z, by_type::<V>(terms);
        19: 39.0, 18: 37.0, 17: 35.0, 16: 33.0, 15: 31.0, 14: 29.0, 13: 27.0, 12: 25.0, 11: 23.0,
        10: 21.0, 9: 19.0, 8: 17.0, 7: 15.0, 6: 13.0, 5: 11.0, 4: 9.0, 3: 7.0, 2: 5.0, 1: 3.0)
}

#[inline(always)]
fn by_type<V: Vector>([in_f32, in_f64]: [u32; 2]) -> u32 {
    if size_of::<V::Scalar>() == 4 {
        in_f32
    } else {
        in_f64
    }
}
