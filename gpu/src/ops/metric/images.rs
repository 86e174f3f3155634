//! Pairs in a periodic box, for the kinds of metric that read only the sizes of differences.

use core::ops::Range;

use super::{Axes, Step, Variant};
use crate::math::periodic::gap;
use crate::math::vector::Vector;

/// In a box, its folds see the [`gap`] along each axis, and zero, in place of the two coordinates.
/// Otherwise it is just its `pairs`.
#[derive(Clone, Copy)]
pub(super) struct Images<A, F> {
    pub pairs: A,
    pub is_periodic: bool,
    pub side: F,
}

impl<V: Vector, A: Axes<Vector = V>, F: Fn(u32) -> V::Scalar + Copy> Images<A, F> {
    /// The size of one difference, for a fold too long to be compiled twice.
    #[inline(always)]
    pub fn apart(self, difference: V, axis: u32) -> V {
        if self.is_periodic {
            gap(difference, V::splat((self.side)(axis)))
        } else {
            difference.magnitude()
        }
    }

    #[inline(always)]
    fn by_gaps(self, step: impl Step<V>) -> impl Step<V> {
        let side = self.side;
        #[inline(always)]
        move |so_far, u: V, v, axis| {
            step(so_far, gap(u - v, V::splat(side(axis))), V::zeroed(), axis)
        }
    }
}

impl<V: Vector, A: Axes<Vector = V>, F: Fn(u32) -> V::Scalar + Copy> Axes for Images<A, F> {
    type Vector = V;

    const TAKES_HEAVY: bool = A::TAKES_HEAVY;
    const TAKES_BOX: bool = A::TAKES_BOX;
    const EXPANDS: bool = A::EXPANDS;
    const FOLDS_TOGETHER: bool = A::FOLDS_TOGETHER;

    #[inline(always)]
    unsafe fn load(self, axis: u32) -> (V, V) {
        // SAFETY: the rows have this axis, which the caller guarantees.
        unsafe { self.pairs.load(axis) }
    }

    #[inline(always)]
    unsafe fn fold(self, axes: Range<u32>, step: impl Step<V>) -> V {
        // SAFETY: the rows have these axes, and every thread of the batch is here, which the caller guarantees.
        // `is_periodic` is the same in all of them.
        unsafe {
            if const { A::TAKES_BOX } && self.is_periodic {
                self.pairs.fold(axes, self.by_gaps(step))
            } else {
                self.pairs.fold(axes, step)
            }
        }
    }

    /// It branches outside the loop over runs, or the driver would not unroll a narrow row's axes.
    #[inline(always)]
    unsafe fn sum(self, variant: Variant, step: impl Step<V>) -> V {
        // SAFETY: the rows have the variant's axes, and every thread of the batch is here, which the caller
        // guarantees. `is_periodic` is the same in all of them.
        unsafe {
            if const { A::TAKES_BOX } && self.is_periodic {
                self.pairs.sum(variant, self.by_gaps(step))
            } else {
                self.pairs.sum(variant, step)
            }
        }
    }

    #[inline(always)]
    fn seldom(self) -> Self {
        Self {
            pairs: self.pairs.seldom(),
            ..self
        }
    }

    #[inline(always)]
    unsafe fn any(self, mask: V::Mask) -> bool {
        // SAFETY: every thread of the batch is here, which the caller guarantees.
        unsafe { self.pairs.any(mask) }
    }
}
