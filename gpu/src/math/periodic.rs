//! An orthorhombic periodic box, an axis at a time. An infinite side leaves its axis open.

use super::vector::{Vector, functions};

/// The coordinate's image from 0 up to `side`. One that is not finite becomes NaN in a finite side.
#[inline(always)]
pub fn wrapped<V: Vector>(coordinate: V, side: V) -> V {
    let is_inside = V::zeroed().at_most(coordinate) & coordinate.less(side);
    let stays = is_inside | side.equals(V::constant(f64::INFINITY));
    if !V::any(!stays) {
        return coordinate;
    }
    let image = functions::modulo(coordinate, side);
    // Just below zero, the image rounds to the side itself.
    let image = V::select(image.equals(side), V::zeroed(), image);
    V::select(stays, coordinate, image)
}

/// How far apart two [`wrapped`] coordinates with this difference are, by the minimum image. It adds no
/// rounding error.
#[inline(always)]
pub fn gap<V: Vector>(difference: V, side: V) -> V {
    let direct = difference.magnitude();
    direct.lesser(side - direct)
}

/// The [`gap`] of a finite difference, for which a GPU takes one instruction less.
#[inline(always)]
pub fn gap_of_finite<V: Vector>(difference: V, side: V) -> V {
    let direct = difference.magnitude();
    direct.least(side - direct)
}

/// The [`gap`] with its sign. At exactly half the side, that is the difference's own.
#[inline(always)]
pub fn nearest_image<V: Vector>(difference: V, side: V) -> V {
    let direct = difference.magnitude();
    let around = side - direct;
    let image = V::select(difference.less(V::zeroed()), around, around.negated());
    V::select(around.less(direct), image, difference)
}
