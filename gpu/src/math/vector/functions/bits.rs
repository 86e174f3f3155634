//! Signs, exponents and parities, through a float's bits.

use crate::math::vector::{Scalar, Vector, power_of_two};

/// Adding this rounds to an integer, and leaves that integer in the lowest bits.
#[inline(always)]
pub(crate) fn shifter<V: Vector>() -> V {
    V::constant(1.5 * power_of_two(V::Scalar::MANTISSA_BITS))
}

/// `x`, negated where bit number `BIT` of `source` is set.
#[inline(always)]
pub(super) fn negated_by_bit<const BIT: usize, V: Vector>(x: V, source: V) -> V {
    let moved = source.map_lanes(
        #[inline(always)]
        |source| Scalar::from_word(source.to_word() << (8 * size_of::<V::Scalar>() - 1 - BIT)),
    );
    times_sign(x, moved)
}

/// `x`, negated where the sign bit of `source` is set.
#[inline(always)]
pub(super) fn times_sign<V: Vector>(x: V, source: V) -> V {
    x.zip_lanes(
        masked(source, -0.0),
        #[inline(always)]
        |x, sign| Scalar::from_word(x.to_word() ^ sign.to_word()),
    )
}

/// The greatest power of two that is at most the magnitude of a normal number.
#[inline(always)]
pub(super) fn leading_power<V: Vector>(x: V) -> V {
    masked(x, f64::INFINITY)
}

#[inline(always)]
fn masked<V: Vector>(x: V, mask: f64) -> V {
    x.map_lanes(
        #[inline(always)]
        move |x| Scalar::from_word(x.to_word() & V::Scalar::from_f64(mask).to_word()),
    )
}

/// [`Scalar::split_exponent`] of any positive finite number.
#[inline(always)]
pub(crate) fn factor_and_exponent<V: Vector>(x: V) -> (V, V) {
    let bits = V::Scalar::MANTISSA_BITS;
    let is_subnormal = x.less(V::constant(power_of_two(2 - V::Scalar::MAX_EXPONENT)));
    let normal = V::select(is_subnormal, x * V::constant(power_of_two(bits)), x);
    let factor = normal.map_lanes(
        #[inline(always)]
        |x| x.split_exponent().0,
    );
    let exponent = normal.map_lanes(
        #[inline(always)]
        |x| x.split_exponent().1,
    );
    let lowered = exponent - V::constant(bits.into());
    (factor, V::select(is_subnormal, lowered, exponent))
}
