//! The inverse sine, cosine and tangent, as whole quarter turns and a small angle.

use core::f64::consts::FRAC_PI_2;

use super::bits::times_sign;
use super::polynomial::{exact_sum, polynomial, two_words};
use crate::math::vector::Vector;

/// What `FRAC_PI_2` lacks of a quarter turn.
const QUARTER_REMAINDER: f64 = 6.123_233_995_736_766e-17;

/// The inverse sine, within 1.5 ulp.
#[inline(always)]
pub fn asin<V: Vector>(x: V) -> V {
    let (is_far, sine, excess) = small_sine(x.magnitude());
    let quarters = V::select(is_far, V::constant(1.0), V::constant(0.0));
    let lead = V::select(is_far, sine * V::constant(-2.0), sine);
    times_sign(angle(quarters, lead, excess), x)
}

/// The inverse cosine, within 1.5 ulp.
#[inline(always)]
pub fn acos<V: Vector>(x: V) -> V {
    let (is_far, sine, excess) = small_sine(x.magnitude());
    let zero = V::constant(0.0);
    let at_end = V::select(x.less(zero), V::constant(2.0), zero);
    let quarters = V::select(is_far, at_end, V::constant(1.0));
    let lead = V::select(is_far, sine + sine, sine.negated());
    angle(quarters, times_sign(lead, x), excess)
}

/// The angle of the point `(x, y)`, from -pi to pi, within 2 ulp.
#[inline(always)]
pub fn atan2<V: Vector>(y: V, x: V) -> V {
    let (zero, one) = (V::constant(0.0), V::constant(1.0));
    let (rise, run) = (y.magnitude(), x.magnitude());
    let is_steep = run.less(rise);
    let tangent = V::select(is_steep, run, rise) / V::select(is_steep, rise, run);
    // The quotient of two zeros or two infinities is NaN.
    let of_equals = V::select(run.equals(zero), zero, one);
    let tangent = V::select(rise.equals(run), of_equals, tangent);

    // `(atan(t) / t - 1) / t^2`, up to 1. A shorter series would cost a second division.
    let square = tangent * tangent;
    let series = polynomial! { square;
        f32: [
            -3.3333153e-1, 1.9993767e-1, -1.421101e-1, 1.0665903e-1, -7.552273e-2, 4.321546e-2,
            -1.637107e-2, 2.9214197e-3,
        ],
        f64: [
            -3.333333333333307e-1, 1.9999999999951737e-1, -1.428571428258707e-1,
            1.1111111007307914e-1, -9.090907007158142e-2, 7.692279881209411e-2,
            -6.666404359444748e-2, 5.8805294255513306e-2, -5.25352507759473e-2,
            4.722342605484377e-2, -4.219228621723623e-2, 3.664285863171095e-2,
            -2.990527406497515e-2, 2.1986497163579928e-2, -1.3902023273300743e-2,
            7.197477985492245e-3, -2.8853861768023195e-3, 8.314734092654859e-4,
            -1.52190275569994e-4, 1.3227621414057338e-5,
        ],
    };
    // By the sign bit, as -0 is to the left too.
    let side = times_sign(one, x);
    let quarters = V::select(is_steep, one, one - side);
    let lead = V::select(is_steep, tangent.negated(), tangent) * side;
    times_sign(angle(quarters, lead, series * square), y)
}

/// Whether `a` is past a half; a sine `s` that is not; and `asin(s) / s - 1`. Up to a half `s` is `a`,
/// and beyond it `acos(a) = 2 asin(s)`.
#[inline(always)]
fn small_sine<V: Vector>(a: V) -> (V::Mask, V, V) {
    let half = V::constant(0.5);
    let is_far = half.less(a);
    let square = V::select(is_far, a.mul_add(V::constant(-0.5), half), a * a);
    let series = polynomial! { square;
        f32: [1.6666752e-1, 7.4953094e-2, 4.5469154e-2, 2.4184743e-2, 4.2158388e-2],
        f64: [
            1.6666666666665408e-1, 7.500000000337126e-2, 4.464285682823504e-2,
            3.038195914093049e-2, 2.2371757952287012e-2, 1.735970628924606e-2,
            1.3885219971410179e-2, 1.2169315958239854e-2, 6.527513496046916e-3,
            1.952955693646052e-2, -1.6226322478016083e-2, 3.191371693993964e-2,
        ],
    };
    (is_far, V::select(is_far, square.sqrt(), a), series * square)
}

/// 0, 1 or 2 quarter turns, plus `lead (1 + excess)`. The small parts are added first.
#[inline(always)]
fn angle<V: Vector>(quarters: V, lead: V, excess: V) -> V {
    let (quarter, quarter_low) = two_words::<V>(FRAC_PI_2, QUARTER_REMAINDER);
    let (sum, lost) = exact_sum(quarters * quarter, lead);
    sum + lead.mul_add(excess, quarters.mul_add(quarter_low, lost))
}
