//! A batch of pairs, and their distances in the one order of operations that all back ends share.

use crate::real::Lanes;
use crate::sealed::Sealed;
use crate::vector::{Scalar, Vector};
use crate::{Pair, Real};

/// A back end's view of some cells of a tile, one in each lane.
pub trait Batch: Copy {
    type Vector: Vector;

    /// Each cell's row's coordinate, and its column's. Weights are the axis after the last.
    ///
    /// # Safety
    /// The points have this axis.
    unsafe fn load(self, axis: u32) -> (Self::Vector, Self::Vector);
    fn row(self) -> Self::Vector;
    fn column(self) -> Self::Vector;
}

/// The axes whose squares are added one after another, before the rounding error is carried over.
const AXES_IN_A_RUN: u32 = 32;

/// A batch as a term sees it.
#[derive(Clone, Copy)]
pub(super) struct Separation<B: Batch> {
    batch: B,
    width: u32,
    squared: B::Vector,
    /// Whether `squared` may be tiny, huge or not finite.
    careful: bool,
}

impl<B: Batch> Separation<B> {
    /// # Safety
    /// `width` is the points' width, and is not zero.
    #[inline(always)]
    pub unsafe fn new(batch: B, width: u32, careful: bool) -> Self {
        // SAFETY: the caller's promise.
        let squared = unsafe { sum_of_squares(batch, width, None) };
        Self {
            batch,
            width,
            squared,
            careful,
        }
    }

    /// `(r^2 + extra^2) scale^2`, and the power of two `scale` that keeps this in range.
    #[inline(always)]
    fn rescaled(self, extra: f64) -> (B::Vector, B::Vector) {
        type T<B> = <<B as Batch>::Vector as Vector>::Scalar;
        let constant = B::Vector::constant;
        let squared = self.squared + constant(extra * extra);
        let tiny = squared.less(constant(T::<B>::TINY_SQUARE));
        let huge = constant(T::<B>::HUGE_SQUARE).less(squared);
        if !B::Vector::any(tiny | huge) {
            return (squared, constant(1.0));
        }
        let scale = Vector::select(huge, constant(1.0 / T::<B>::RESCALE), constant(1.0));
        let scale = Vector::select(tiny, constant(T::<B>::RESCALE), scale);
        // SAFETY: `new` was promised that this is the width.
        let scaled = unsafe { sum_of_squares(self.batch, self.width, Some(scale)) };
        let extra = constant(extra) * scale;
        (
            Vector::select(tiny | huge, extra.mul_add(extra, scaled), squared),
            scale,
        )
    }
}

impl<B: Batch> Sealed for Separation<B> {}

impl<B: Batch, const EXACT: bool> Pair<Lanes<B::Vector, EXACT>> for Separation<B> {
    #[inline(always)]
    fn squared_distance(self) -> Lanes<B::Vector, EXACT> {
        Lanes(self.squared)
    }

    #[inline(always)]
    fn distance(self) -> Lanes<B::Vector, EXACT> {
        if self.careful {
            let (squared, scale) = self.rescaled(0.0);
            Lanes(squared.sqrt() / scale)
        } else {
            Lanes(self.squared.sqrt_in_range())
        }
    }

    #[inline(always)]
    fn inverse_distance(self) -> Lanes<B::Vector, EXACT> {
        if self.careful {
            let (squared, scale) = self.rescaled(0.0);
            Lanes(squared).rsqrt() * Lanes(scale)
        } else {
            rsqrt_in_range(self.squared)
        }
    }

    #[inline(always)]
    fn softened_inverse_distance(self, softening: f64) -> Lanes<B::Vector, EXACT> {
        if self.careful {
            let (squared, scale) = self.rescaled(softening);
            Lanes(squared).rsqrt() * Lanes(scale)
        } else {
            rsqrt_in_range(self.squared + B::Vector::constant(softening * softening))
        }
    }
}

#[inline(always)]
fn rsqrt_in_range<V: Vector, const EXACT: bool>(squared: V) -> Lanes<V, EXACT> {
    if EXACT {
        Lanes(squared.sqrt_in_range()).recip()
    } else {
        Lanes(squared.fast_rsqrt_in_range())
    }
}

/// The sum of the squared differences, each first multiplied by `scale`. Its error does not grow
/// with the width: each run of axes starts from what rounding took from the total so far.
///
/// # Safety
/// `width` is the points' width, and is not zero.
#[inline(always)]
unsafe fn sum_of_squares<B: Batch>(batch: B, width: u32, scale: Option<B::Vector>) -> B::Vector {
    let zero = B::Vector::constant(0.0);
    // SAFETY: in both calls the axes are below `width`.
    unsafe {
        let mut total = add_squares(batch, 0, width.min(AXES_IN_A_RUN), scale, zero);
        let mut carry = zero;
        let mut start = AXES_IN_A_RUN;
        while start < width {
            let end = start + (width - start).min(AXES_IN_A_RUN);
            let run = add_squares(batch, start, end, scale, carry);
            let sum = total + run;
            let finite = sum.less(B::Vector::constant(f64::INFINITY));
            carry = Vector::select(finite, run - (sum - total), zero);
            total = sum;
            start = end;
        }
        total
    }
}

/// # Safety
/// `start < end`, and `end` is at most the points' width.
#[inline(always)]
unsafe fn add_squares<B: Batch>(
    batch: B,
    start: u32,
    end: u32,
    scale: Option<B::Vector>,
    mut sum: B::Vector,
) -> B::Vector {
    let mut axis = start;
    loop {
        // SAFETY: the caller's promise.
        let (row, column) = unsafe { batch.load(axis) };
        let mut difference = row - column;
        if let Some(scale) = scale {
            difference = difference * scale;
        }
        sum = difference.mul_add(difference, sum);
        axis += 1;
        if axis == end {
            return sum;
        }
    }
}
