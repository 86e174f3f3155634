//! A batch of pairs, as a metric sees it.

use core::ops::Range;

use super::Variant;
use super::expansion::SquaredNorm;
use crate::math::vector::Vector;

/// A back end's view of some pairs of prepared rows, one in each lane.
///
/// The `unsafe` methods need the batch's rows to be allocated, and to have the axes that are given. Where
/// threads work together on a batch, every one of those threads must make the same call. A row's norm or count of bits
/// is asked for only after folds over all its axes in order, so a back end can find it in those.
pub trait Axes: Copy {
    type Vector: Vector;

    /// Whether the batch is small enough to compile the [heavy](super::MetricKind::is_heavy) kinds of metric for.
    const TAKES_HEAVY: bool = true;
    /// Whether it is compiled for a [periodic box](Variant::is_periodic) too.
    const TAKES_BOX: bool = true;
    /// Whether it is compiled for a variant that [expands](Variant::expands). If not, it takes differences.
    const EXPANDS: bool = true;
    /// Whether threads work together on a fold, so that one cannot be inside another.
    const FOLDS_TOGETHER: bool = false;

    /// One coordinate of each pair's row, and of its column.
    ///
    /// # Safety
    /// See the trait.
    unsafe fn load(self, axis: u32) -> (Self::Vector, Self::Vector);

    /// Starts from zero, and calls `step(so_far, row, column, axis)` for the axes in order.
    ///
    /// # Safety
    /// See the trait.
    #[inline(always)]
    unsafe fn fold(self, axes: Range<u32>, step: impl Step<Self::Vector>) -> Self::Vector {
        let mut so_far = Vector::constant(0.0);
        for axis in axes {
            // SAFETY: the rows have each of the `axes`, which the caller guarantees.
            let (row, column) = unsafe { self.load(axis) };
            so_far = step(so_far, row, column, axis);
        }
        so_far
    }

    /// The [`SquaredNorm`] of each pair's row, and of its column. A back end that has stored them gives those.
    ///
    /// # Safety
    /// See the trait. `axes` are all those of a variant that [needs norms](Variant::needs_norms).
    #[inline(always)]
    unsafe fn squared_norms(self, axes: u32) -> (Self::Vector, Self::Vector) {
        let (mut of_row, mut of_column) = (SquaredNorm::default(), SquaredNorm::default());
        for axis in 0..axes {
            // SAFETY: the rows have each of the `axes`, which the caller guarantees.
            let (row, column) = unsafe { self.load(axis) };
            of_row.include(row);
            of_column.include(column);
        }
        (of_row.value(), of_column.value())
    }

    /// In a lattice, each pair's row less the image of its column. Otherwise it is `None` for every axis.
    #[inline(always)]
    fn displacement(self, _axis: u32) -> Option<Self::Vector> {
        None
    }

    /// The same pairs, for a fold that seldom runs, and whose code should be short.
    #[inline(always)]
    fn seldom(self) -> Self {
        self
    }

    /// Whether any pair has this set, of all those that are folded together.
    ///
    /// # Safety
    /// See the trait.
    #[inline(always)]
    unsafe fn any(self, mask: <Self::Vector as Vector>::Mask) -> bool {
        Self::Vector::any(mask)
    }

    /// Adds a run's `part` to the `total` of those before it, which is zero if it `is_first`. A batch
    /// may keep that total elsewhere, and ignore the one given.
    ///
    /// # Safety
    /// Only [`Axes::sum`] calls it.
    #[inline(always)]
    unsafe fn add_run(
        self,
        total: Self::Vector,
        part: Self::Vector,
        _is_first: bool,
    ) -> Self::Vector {
        total + part
    }

    /// [`Axes::fold`] over all the variant's axes, for a `step` that adds. It adds runs of them first,
    /// so the error grows only as the root of their number.
    ///
    /// # Safety
    /// See the trait.
    #[inline(always)]
    unsafe fn sum(self, variant: Variant, step: impl Step<Self::Vector>) -> Self::Vector {
        let run = variant.run();
        let (mut total, mut start) = (Self::Vector::constant(0.0), 0);
        loop {
            let end = if variant.is_long {
                variant.axes.min(start + run)
            } else {
                variant.axes
            };
            // SAFETY: `end <= variant.axes`, which the rows have, and every thread of the batch takes the same runs.
            let part = unsafe { self.fold(start..end, step) };
            // Without a total to keep, a kernel needs half the registers.
            if !variant.is_long {
                return part;
            }
            // SAFETY: this is `sum`.
            (total, start) = (unsafe { self.add_run(total, part, start == 0) }, end);
            if start == variant.axes {
                return total;
            }
        }
    }

    /// As [`Axes::sum`] over all the `axes`, in runs of another length.
    ///
    /// # Safety
    /// See the trait.
    #[inline(always)]
    unsafe fn sum_in_runs(
        self,
        axes: u32,
        run: u32,
        step: impl Step<Self::Vector>,
    ) -> Self::Vector {
        let (mut total, mut start) = (Self::Vector::constant(0.0), 0);
        while start < axes {
            let end = axes.min(start + run);
            // SAFETY: `end <= axes`, which the rows have, and every thread of the batch takes the same runs.
            (total, start) = (total + unsafe { self.fold(start..end, step) }, end);
        }
        total
    }
}

/// Takes in one more axis: see [`Axes::fold`].
pub trait Step<V>: Fn(V, V, V, u32) -> V + Copy {}

impl<V, F: Fn(V, V, V, u32) -> V + Copy> Step<V> for F {}
