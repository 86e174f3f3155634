//! Pairs in a periodic box or cell, for the kinds of metric that read only the sizes of differences.

use core::ops::Range;

use super::{Axes, Step, Variant};
use crate::math::lattice::FrameAt;
use crate::math::periodic::gap;
use crate::math::triple::Triple;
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
            self.gap(difference, axis)
        } else {
            difference.magnitude()
        }
    }

    #[inline(always)]
    fn gap(self, difference: V, axis: u32) -> V {
        match self.pairs.displacement(axis) {
            Some(displacement) => displacement.magnitude(),
            None => gap(difference, V::splat((self.side)(axis))),
        }
    }

    #[inline(always)]
    fn by_gaps(self, step: impl Step<V>) -> impl Step<V> {
        #[inline(always)]
        move |so_far, u: V, v, axis| step(so_far, self.gap(u - v, axis), V::zeroed(), axis)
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

/// Pairs of wrapped points in a skewed cell, with the displacements to their nearest images.
#[derive(Clone, Copy)]
pub struct Displaced<A: Axes> {
    pairs: A,
    pub(super) displacement: Triple<A::Vector>,
}

impl<V: Vector, A: Axes<Vector = V>> Displaced<A> {
    /// # Safety
    /// The rows have so many axes, and `frame` gives the values of their lattice's.
    #[inline(always)]
    pub unsafe fn new(pairs: A, axes: u32, frame: impl Fn(u32) -> V::Scalar + Copy) -> Self {
        let difference = Triple::of_width(
            axes,
            #[inline(always)]
            |axis| {
                // SAFETY: the rows have this axis, which the caller guarantees.
                let (row, column) = unsafe { pairs.load(axis) };
                row - column
            },
        );
        Self {
            pairs,
            displacement: FrameAt(frame).nearest(difference, true).vector,
        }
    }
}

impl<A: Axes> Axes for Displaced<A> {
    type Vector = A::Vector;

    const EXPANDS: bool = false;

    #[inline(always)]
    unsafe fn load(self, axis: u32) -> (A::Vector, A::Vector) {
        // SAFETY: the rows have this axis, which the caller guarantees.
        unsafe { self.pairs.load(axis) }
    }

    #[inline(always)]
    fn displacement(self, axis: u32) -> Option<A::Vector> {
        Some(self.displacement.at(axis))
    }
}
