//! A metric of the Minkowski family, given how far apart two points are on each axis.

use super::{Axes, Measure, MetricKind, Variant};
use crate::math::vector::Vector;

/// The distance across a `gap` on each axis, by a kind of the Minkowski family and its `p`.
#[inline(always)]
pub fn length<V: Vector>(
    (kind, power): (MetricKind, V::Scalar),
    width: u32,
    needs_rescaling: bool,
    gap: impl Fn(u32) -> V + Copy,
) -> V {
    let measure = Measure {
        variant: Variant {
            needs_rescaling,
            is_long: false,
            ..Variant::new(kind, width)
        },
        width: Vector::constant(0.0),
        power,
        factor: |_| Vector::constant(0.0),
    };
    // SAFETY: the gaps have the variant's axes.
    unsafe { measure.minkowski_family(Gaps(gap)) }
}

/// Pairs of a point that lies at the gaps, and the origin.
#[derive(Clone, Copy)]
struct Gaps<F>(F);

impl<V: Vector, F: Fn(u32) -> V + Copy> Axes for Gaps<F> {
    type Vector = V;

    #[inline(always)]
    unsafe fn load(self, axis: u32) -> (V, V) {
        (self.0(axis), V::zeroed())
    }
}
