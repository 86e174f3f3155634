//! A batch of pairs, and their distances in the one order of operations that all back ends share.

use core::ops::Range;

use super::Variant;
use crate::math::vector::{Scalar, Vector};
use crate::ops::real::Lanes;
use crate::schedule::tiling::Tile;
use crate::sealed::Sealed;
use crate::{Pair, Real};

/// A back end's view of some cells of a tile, one in each lane.
pub trait Batch: Copy {
    type Vector: Vector;

    /// Whether wide points load four axes before using one, as nothing else hides the loads' latency.
    const LOADS_AHEAD: bool = false;

    /// Each cell's row's coordinate, and its column's. Attributes and weights are further axes.
    ///
    /// # Safety
    /// The batch's points are allocated, and have this axis.
    unsafe fn load(self, axis: u32) -> (Self::Vector, Self::Vector);

    /// Two values that are as far apart as the points are on this axis.
    ///
    /// # Safety
    /// As for [`Batch::load`], and the axis is below the points' width, so that a box has a side for it.
    #[inline(always)]
    unsafe fn load_apart(self, axis: u32) -> (Self::Vector, Self::Vector) {
        // SAFETY: the points have this axis, which the caller guarantees.
        unsafe { self.load(axis) }
    }

    /// As [`Pair::difference`].
    ///
    /// # Safety
    /// As for [`Batch::load_apart`].
    #[inline(always)]
    unsafe fn difference(self, axis: u32) -> Self::Vector {
        // SAFETY: the points have this axis, which the caller guarantees.
        let (row, column) = unsafe { self.load(axis) };
        row - column
    }

    /// As [`Pair::is_displaced`].
    #[inline(always)]
    fn is_displaced(self) -> bool {
        false
    }

    /// The values, for a root that must stay in its branch. Out of it, the assembler keeps part of a root that the
    /// load-time constants have left unused.
    #[inline(always)]
    fn pinned(values: Self::Vector) -> Self::Vector {
        values
    }

    fn row(self) -> Self::Vector;
    fn column(self) -> Self::Vector;
}

/// The axes whose squares are added one after another, before the rounding error is carried over.
const AXES_IN_A_RUN: u32 = 32;

/// A batch as a term sees it.
#[derive(Clone, Copy)]
pub struct Separation<B: Batch> {
    pub(crate) batch: B,
    pub(crate) variant: Variant,
    pub(super) tile: Tile,
    squared: B::Vector,
    /// Whether `squared` may be tiny, huge or not finite.
    needs_rescaling: bool,
    /// The power of two that brings `r` into the range where it can be squared.
    scale: B::Vector,
    /// `(r scale)^2`.
    rescaled: B::Vector,
}

impl<V: Vector, B: Batch<Vector = V>> Separation<B> {
    /// # Safety
    /// The variant describes the batch's points, whose width is not zero.
    #[inline(always)]
    pub(crate) unsafe fn new(
        batch: B,
        variant: Variant,
        tile: Tile,
        needs_rescaling: bool,
    ) -> Self {
        let width = variant.width;
        // SAFETY: `width` is the points' width, and is not zero, which the caller guarantees.
        let squared = unsafe { sum_of_squares(batch, width, None) };
        let (mut scale, mut rescaled) = (V::constant(1.0), squared);
        if needs_rescaling {
            let tiny = squared.less(V::constant(V::Scalar::TINY_SQUARE));
            let huge = V::constant(V::Scalar::HUGE_SQUARE).less(squared);
            if V::any(tiny | huge) {
                core::hint::cold_path();
                scale = V::select(huge, V::constant(1.0 / V::Scalar::RESCALE), scale);
                scale = V::select(tiny, V::constant(V::Scalar::RESCALE), scale);
                // SAFETY: `width` is the points' width, and is not zero, which the caller guarantees.
                rescaled = unsafe { sum_of_squares(batch, width, Some(scale)) };
            }
        }
        Self {
            batch,
            variant,
            tile,
            squared,
            needs_rescaling,
            scale,
            rescaled,
        }
    }
}

impl<B: Batch> Separation<B> {
    /// For pairs that need no rescaling, whose squared distances the caller has.
    ///
    /// # Safety
    /// As for [`Separation::new`].
    #[inline(always)]
    pub(crate) unsafe fn of_squares(batch: B, variant: Variant, squared: B::Vector) -> Self {
        Self {
            batch,
            variant,
            tile: Tile::ORIGIN,
            squared,
            needs_rescaling: false,
            scale: Vector::constant(1.0),
            rescaled: squared,
        }
    }

    /// `r^2` if [`root_of`] can take its root later, and otherwise `r` with a minus sign.
    #[inline(always)]
    pub(crate) fn before_root(self) -> B::Vector {
        match self.needs_rescaling {
            true => Pair::<Lanes<_, true>>::distance(self).0.negated(),
            false => self.squared,
        }
    }

    /// For pairs that need no rescaling, whose squared distances the caller has worked out with more besides.
    #[inline(always)]
    pub(crate) fn with_squared(self, squared: B::Vector) -> Self {
        Self {
            squared,
            rescaled: squared,
            ..self
        }
    }
}

/// `r`, from [`Separation::before_root`].
#[inline(always)]
pub(crate) fn root_of<T: Scalar>(value: T) -> T {
    T::select(
        value < T::zeroed(),
        value.abs(),
        value.abs().sqrt_in_range(),
    )
}

impl<B: Batch> Sealed for Separation<B> {}

impl<V: Vector, B: Batch<Vector = V>, const EXACT: bool> Pair<Lanes<V, EXACT>> for Separation<B> {
    #[inline(always)]
    fn squared_distance(self) -> Lanes<V, EXACT> {
        Lanes(self.squared)
    }

    #[inline(always)]
    fn distance(self) -> Lanes<V, EXACT> {
        if self.needs_rescaling {
            Lanes(B::pinned(self.rescaled).sqrt() / self.scale)
        } else {
            Lanes(self.squared.sqrt_in_range())
        }
    }

    #[inline(always)]
    fn inverse_distance(self) -> Lanes<V, EXACT> {
        if self.needs_rescaling {
            Lanes(B::pinned(self.rescaled)).rsqrt() * Lanes(self.scale)
        } else {
            rsqrt_in_range(self.squared)
        }
    }

    #[inline(always)]
    fn dot(self) -> Lanes<V, EXACT> {
        self.fold(
            #[inline(always)]
            |sum: Lanes<V, EXACT>, u, v| u.mul_add(v, sum),
        )
    }

    #[inline(always)]
    fn fold(
        self,
        step: impl Fn(Lanes<V, EXACT>, Lanes<V, EXACT>, Lanes<V, EXACT>) -> Lanes<V, EXACT> + Copy,
    ) -> Lanes<V, EXACT> {
        let (mut so_far, mut axis) = (Lanes(V::zeroed()), 0);
        loop {
            // SAFETY: `axis < width`, and the points have that width, which is not zero, as `new` requires.
            let (row, column) = unsafe { self.batch.load(axis) };
            so_far = step(so_far, Lanes(row), Lanes(column));
            axis += 1;
            if axis == self.variant.width {
                return so_far;
            }
        }
    }

    #[inline(always)]
    fn fold_axes(
        self,
        axes: Range<u32>,
        may_unroll: bool,
        step: impl Fn(Lanes<V, EXACT>, Lanes<V, EXACT>, Lanes<V, EXACT>, u32) -> Lanes<V, EXACT> + Copy,
    ) -> Lanes<V, EXACT> {
        let (mut so_far, mut axis) = (Lanes(V::zeroed()), axes.start);
        let end = axes.end.min(self.variant.width);
        if axis >= end {
            return so_far;
        }
        macro_rules! take_axes {
            ($($name:ident $ahead:literal),*) => {
                // SAFETY: the loops keep each axis below `end`, and so below the points' width.
                $(let $name = unsafe { self.batch.load(axis + $ahead) };)*
                $(so_far = step(so_far, Lanes($name.0), Lanes($name.1), axis + $ahead);)*
            };
        }
        if const { B::LOADS_AHEAD } && may_unroll && self.variant.width > Variant::WIDEST_CONSTANT {
            while end - axis > 4 {
                take_axes!(first 0, second 1, third 2, fourth 3);
                axis += 4;
            }
        }
        loop {
            take_axes!(only 0);
            axis += 1;
            if axis == end {
                return so_far;
            }
        }
    }

    #[inline(always)]
    fn without_distances(self) -> Self {
        Self {
            needs_rescaling: false,
            scale: V::zeroed(),
            ..self.with_squared(V::zeroed())
        }
    }

    #[inline(always)]
    fn width(self) -> usize {
        self.variant.width as usize
    }

    #[inline(always)]
    fn difference(self, axis: usize) -> Lanes<V, EXACT> {
        Lanes(if axis < self.variant.width as usize {
            // SAFETY: `axis < width`, and the points have that width, as `new` requires.
            unsafe { self.batch.difference(axis as u32) }
        } else {
            V::constant(f64::NAN)
        })
    }

    #[inline(always)]
    fn is_displaced(self) -> bool {
        self.batch.is_displaced()
    }

    #[inline(always)]
    fn indices(self) -> (Lanes<V, EXACT>, Lanes<V, EXACT>) {
        (
            Lanes(self.batch.row() + V::constant(self.tile.first_row as f64)),
            Lanes(self.batch.column() + V::constant(self.tile.first_column as f64)),
        )
    }

    #[inline(always)]
    fn column(self, number: usize) -> (Lanes<V, EXACT>, Lanes<V, EXACT>) {
        let (row, column) = if number < (self.variant.width + self.variant.attributes) as usize {
            // SAFETY: the number is that of a coordinate or an attribute, which the points have, as `new` requires.
            unsafe { self.batch.load(number as u32) }
        } else {
            (V::constant(f64::NAN), V::constant(f64::NAN))
        };
        (Lanes(row), Lanes(column))
    }

    #[inline(always)]
    fn softened_inverse_distance(self, softening: f64) -> Lanes<V, EXACT> {
        let softened = self.squared + V::constant(softening * softening);
        if self.needs_rescaling {
            // Beside the softening, what a tiny square has lost is nothing.
            let huge = self.scale.less(V::constant(1.0));
            let extra = V::constant(softening) * self.scale;
            let squared = V::select(huge, extra.mul_add(extra, self.rescaled), softened);
            Lanes(B::pinned(squared)).rsqrt() * Lanes(self.scale.lesser(V::constant(1.0)))
        } else {
            rsqrt_in_range(softened)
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
    let ahead = B::LOADS_AHEAD;
    // SAFETY: in each call the axes are below `width`.
    unsafe {
        // Apart, because the driver unrolls only the simplest loop.
        if width <= Variant::WIDEST_CONSTANT {
            return add_squares(batch, 0..width, false, scale, zero);
        }
        let mut total = add_squares(batch, 0..width.min(AXES_IN_A_RUN), ahead, scale, zero);
        let mut carry = zero;
        let mut start = AXES_IN_A_RUN;
        while start < width {
            let end = start + (width - start).min(AXES_IN_A_RUN);
            let run = add_squares(batch, start..end, ahead, scale, carry);
            let sum = total + run;
            let finite = sum.less(B::Vector::constant(f64::INFINITY));
            carry = Vector::select(finite, run - (sum - total), zero);
            (total, start) = (sum, end);
        }
        total
    }
}

/// # Safety
/// There is at least one of the `axes`, and all are below the points' width.
#[inline(always)]
unsafe fn add_squares<B: Batch>(
    batch: B,
    axes: Range<u32>,
    loads_ahead: bool,
    scale: Option<B::Vector>,
    mut sum: B::Vector,
) -> B::Vector {
    let Range {
        start: mut axis,
        end,
    } = axes;
    macro_rules! add_axes {
        ($($name:ident $ahead:literal),*) => {
            // SAFETY: the loops keep each axis below `end`, which is at most the points' width.
            $(let $name = unsafe { batch.load_apart(axis + $ahead) };)*
            $(
                let mut difference = $name.0 - $name.1;
                if let Some(scale) = scale {
                    difference = difference * scale;
                }
                sum = difference.mul_add(difference, sum);
            )*
        };
    }
    while loads_ahead && end - axis > 4 {
        add_axes!(first 0, second 1, third 2, fourth 3);
        axis += 4;
    }
    loop {
        add_axes!(only 0);
        axis += 1;
        if axis == end {
            return sum;
        }
    }
}
