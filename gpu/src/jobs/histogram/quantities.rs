//! The named quantities of a pair with the separation `s` and the line of sight `l`, and the directions of points.
//!
//! ```text
//!  r-par  = sqrt((s . l)^2 / l^2)      along the third axis, |s_z|
//!  r-perp = sqrt((s x l)^2 / l^2)      along the third axis, sqrt(s_x^2 + s_y^2)
//!  mu     = sqrt((s . l)^2 / l^2 s^2)  along the third axis, |s_z| / r
//!  chord  = |x_i / |x_i| - x_j / |x_j||
//! ```
//!
//! Each is the same from either side of the pair. For small whole coordinates, a length that is whole comes out exactly.

use super::seen::Seen;
use super::shape::{Quantity, Shape};
use crate::arch::global::Global;
use crate::arch::strided::Strided;
use crate::math::triple::Triple;
use crate::math::vector::{Scalar, Vector};
use crate::schedule::traversal::Memory;
use crate::schedule::traversal::kernels::Step;
use crate::schedule::traversal::systems::point;

/// The origin has no direction. It is given one that is further than this from any other, and so in no bin.
pub const LONGEST_CHORD: f64 = 2.5;

/// The keys on the axes that have a named quantity, and zeros on the others.
#[inline(always)]
pub(super) fn keys<V: Vector>(shape: Shape, pair: impl Seen<V>) -> Triple<V> {
    let (zero, is_squared) = (V::zeroed(), shape.is(Shape::SQUARED));
    let mut keys = Keys(shape, Triple(zero, zero, zero));
    if shape.has(Quantity::R) {
        keys.set(
            Quantity::R,
            if is_squared { pair.squared() } else { pair.r() },
        );
    }
    if shape.has(Quantity::CHORD) & !shape.is(Shape::IN_BULK) {
        let [rows, columns] = pair.points();
        let Triple(x, y, z) = direction(rows).0.minus(direction(columns).0);
        keys.set(Quantity::CHORD, length([x, y, z], None, is_squared));
    }
    if !(shape.has(Quantity::R_PERP) | shape.has(Quantity::R_PAR) | shape.has(Quantity::MU)) {
        return keys.1;
    }

    let (apart, may_overflow, infinity) = (
        pair.apart(),
        !shape.is(Shape::IN_BULK),
        V::constant(f64::INFINITY),
    );
    let (mut line, mut over) = (None, None);
    if shape.is(Shape::MIDPOINT) {
        let [rows, columns] = pair.points();
        let mut sum = rows.plus(V::constant(1.0), columns);
        if may_overflow {
            let (fits, half) = (sum.magnitudes().sum().less(infinity), V::constant(0.5));
            sum = sum.zip(
                rows.times(half).plus(half, columns),
                #[inline(always)]
                |sum, mean| V::select(fits, sum, mean),
            );
        }
        let sum = near_one(sum).0;
        (line, over) = (Some(sum), Some(sum.dot(sum)));
    }
    // Points on opposite sides of the origin have no line of sight. Points at the origin need none.
    let defined = core::convert::identity(
        #[inline(always)]
        |values| match over {
            None => values,
            Some(over) => {
                let is_apart = zero.less(apart.magnitudes().sum());
                let otherwise = V::select(is_apart, infinity, zero);
                Vector::select(zero.less(over), values, otherwise)
            }
        },
    );
    if shape.has(Quantity::R_PERP) {
        let across = match line {
            Some(line) => {
                let Triple(x, y, z) = apart.cross(line);
                length([x, y, z], over, is_squared)
            }
            None => length([apart.0, apart.1], None, is_squared),
        };
        keys.set(Quantity::R_PERP, defined(across));
    }
    if shape.has(Quantity::R_PAR) {
        let along = match line {
            Some(line) => length([apart.dot(line)], over, is_squared),
            None => apart.2.magnitude(),
        };
        keys.set(Quantity::R_PAR, defined(along));
    }
    if shape.has(Quantity::MU) {
        let (mu, is_apart) = match (line, over) {
            // One division, so that pairs of whole points at one angle have one value.
            (Some(line), Some(over)) => {
                let apart = near_one(apart).0;
                let (along, squared) = (apart.dot(line), apart.dot(apart));
                (
                    (along * along / (over * squared)).sqrt(),
                    zero.less(squared),
                )
            }
            _ => (apart.2.magnitude() / pair.r(), zero.less(pair.r())),
        };
        let mut mu = V::select(is_apart, mu.lesser(V::constant(1.0)), zero);
        if may_overflow {
            mu = V::select(pair.r().less(infinity), mu, infinity);
        }
        keys.set(Quantity::MU, defined(mu));
    }
    keys.1
}

/// The keys of the [bounded](Shape::is_bounded) quantities, in a squared job, for differences of these sizes. They are
/// rounded as a pair's are, so lesser sizes never give a greater key.
#[inline(always)]
pub(super) fn bounded_keys<V: Vector>(shape: Shape, apart: Triple<V>) -> Triple<V> {
    let mut keys = Keys(shape, Triple(V::zeroed(), V::zeroed(), V::zeroed()));
    keys.set(Quantity::R, apart.dot(apart));
    if !shape.is(Shape::MIDPOINT) {
        keys.set(
            Quantity::R_PERP,
            apart.1.mul_add(apart.1, apart.0 * apart.0),
        );
        keys.set(Quantity::R_PAR, apart.2);
    }
    keys.1
}

struct Keys<V>(Shape, Triple<V>);

impl<V: Vector> Keys<V> {
    /// On each axis that has this quantity.
    #[inline(always)]
    fn set(&mut self, quantity: Quantity, keys: V) {
        crate::unrolled!(AXIS in 0 1 2 => {
            if self.0.quantity(AXIS) == quantity {
                *self.1.at_mut(AXIS) = keys;
            }
        });
    }
}

/// A vector's length over the root of `over`, at any scale; or the square of that, which can leave the type's range.
#[inline(always)]
fn length<V: Vector, const N: usize>(vector: [V; N], over: Option<V>, is_squared: bool) -> V {
    let squares = core::convert::identity(
        #[inline(always)]
        |scale: V| {
            let mut sum = (vector[0] * scale) * (vector[0] * scale);
            crate::each_below!(axis < N - 1 => {
                sum = (vector[axis + 1] * scale).mul_add(vector[axis + 1] * scale, sum)
            });
            sum
        },
    );
    let mut scale = V::constant(1.0);
    let mut squared = squares(scale);
    if !is_squared {
        let rescale = V::Scalar::RESCALE;
        let tiny = squared.less(V::constant(V::Scalar::TINY_SQUARE));
        let huge = V::constant(V::Scalar::HUGE_SQUARE).less(squared);
        scale = V::select(huge, V::constant(1.0 / rescale), scale);
        scale = V::select(tiny, V::constant(rescale), scale);
        squared = squares(scale);
    }
    if let Some(over) = over {
        squared = squared / over;
    }
    if is_squared {
        squared
    } else {
        squared.sqrt() / scale
    }
}

/// The vector times the power of two that brings its longest coordinate near 1, and that power.
#[inline(always)]
fn near_one<V: Vector>(vector: Triple<V>) -> (Triple<V>, V) {
    let sizes = vector.magnitudes();
    let longest = sizes.0.greatest(sizes.1).greatest(sizes.2);
    let scale = longest.map_lanes(
        #[inline(always)]
        |size| {
            let (bits, highest) = (
                V::Scalar::MANTISSA_BITS,
                2 * V::Scalar::MAX_EXPONENT as u32 - 2,
            );
            let exponent = ((size.to_word() >> bits) as u32).min(highest - 1);
            Scalar::from_word(u64::from(highest - exponent) << bits)
        },
    );
    (vector.times(scale), scale)
}

/// The unit vector towards a point, and the point's distance from the origin.
#[inline(always)]
fn direction<V: Vector>(point: Triple<V>) -> (Triple<V>, V) {
    let ((scaled, scale), zero) = (near_one(point), V::zeroed());
    let norm = scaled.dot(scaled).sqrt();
    let has_one = zero.less(norm);
    let unit = Triple(
        V::select(has_one, scaled.0 / norm, zero),
        V::select(has_one, scaled.1 / norm, zero),
        V::select(has_one, scaled.2 / norm, V::constant(LONGEST_CHORD + 1.5)),
    );
    (unit, norm / scale)
}

/// Finds the direction of each point of three coordinates. An item is a row.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FindDirections<T> {
    pub points: Strided<T>,
    /// Room for them, row by row; or absent.
    pub directions: Global<T>,
    /// Absent, or two numbers that are raised to the greatest distance from the origin, and to 1 over the least but 0.
    pub extremes: Global<f64>,
}

impl<T: Scalar> Step for FindDirections<T> {
    #[inline(always)]
    unsafe fn run<M: Memory>(&self, row: u32) {
        // SAFETY: the row is the table's, its direction is this thread's, and only atomics touch the extremes.
        unsafe {
            let (unit, distance) = direction(point::<M, T>(self.points, row));
            if !self.directions.is_none() {
                M::store(self.directions.skip(3 * u64::from(row)).cast(), unit);
            }
            if !self.extremes.is_none() && T::zeroed() < distance {
                M::raise(self.extremes, distance.widen());
                M::raise(self.extremes.skip(1), 1.0 / distance.widen());
            }
        }
    }
}
