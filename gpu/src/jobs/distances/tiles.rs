//! Distances between wide rows, arranged as a matrix product is.
//!
//! ```text
//!            128 columns
//!          +-------------+   A thread keeps the sums of 16 rows by 4 columns in registers, or of 8 rows
//!  16 rows |   warp 0    |   in f64. The block copies 16 axes of its rows and columns to shared memory
//!          +-------------+   at a time, into two buffers in turn. Each thread stores its own results.
//!  16 rows |   warp 1    |
//! ```
//!
//! An axis takes a thread 5 loads and, for the Euclidean distance in `f32`, 128 other instructions. So
//! the arithmetic units limit the speed.

use core::ops::Range;

use bytemuck::Zeroable;

use super::{COLUMNS_IN_A_BATCH, Prepared, Work, across_batch, column_indices, store_batch};
use crate::arch::kernel::Kernel;
use crate::arch::shared::Shared;
use crate::arch::thread::{THREADS_IN_A_BLOCK, sync_threads, sync_threads_or, thread_idx_x};
use crate::arch::warp::{WARP_SIZE, lane_id, warp_id};
use crate::block::WARPS_IN_A_BLOCK;
use crate::math::vector::{Four, Scalar, Twice, Vector};
use crate::ops::metric::{Axes, Measuring, Metrics, Step, Variant};
use crate::schedule::tiling::Tile;
use crate::unrolled;

const AXES_IN_A_BUFFER: u32 = 16;

/// A value for each of a warp's rows.
type Rows<T> = Four<<T as Scalar>::Widest>;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tiles<T, M = Metrics>(pub Work<T>, pub M);

impl<T: Scalar> Tiles<T> {
    /// The region's side.
    pub const SIDE: u32 = COLUMNS_IN_A_BATCH;
    pub const ROWS_IN_A_BLOCK: u32 = WARPS_IN_A_BLOCK * Self::ROWS_IN_A_WARP;
    const ROWS_IN_A_WARP: u32 = Rows::<T>::LANES as u32;
    /// A buffer holds, for each axis, the columns and then the rows.
    const VALUES_IN_AN_AXIS: u32 = Self::SIDE + Self::ROWS_IN_A_BLOCK;
    const VALUES_IN_A_BUFFER: u32 = AXES_IN_A_BUFFER * Self::VALUES_IN_AN_AXIS;

    /// Whether the totals of long rows take the second buffer's place. In registers they leave room
    /// for too few blocks to hide the loads. In `f64` they would pass a block's 48 KiB.
    #[inline(always)]
    fn parks_totals(is_long: bool) -> bool {
        is_long && size_of::<T>() == 4
    }
}

impl<T: Scalar, M: Measuring<T> + 'static> Kernel for Tiles<T, M> {
    fn shared_bytes(&self) -> u32 {
        let second = if Tiles::<T>::parks_totals(self.0.axes > Variant::SHORTEST_RUN) {
            Tiles::<T>::ROWS_IN_A_BLOCK * Tiles::<T>::SIDE
        } else {
            Tiles::<T>::VALUES_IN_A_BUFFER
        };
        (Tiles::<T>::VALUES_IN_A_BUFFER + second) * size_of::<T>() as u32
    }

    #[inline(always)]
    unsafe fn run(self) {
        let Self(work, measuring) = self;
        let slice = work.my_slice();
        if slice.rows == 0 {
            return;
        }
        let batch = Batch {
            rows: work.rows.skip(slice.first_row),
            columns: work.columns.skip(slice.first_column),
            parks_totals: Tiles::<T>::parks_totals(Variant::loaded(work.axes).is_long),
        };
        let indices = move || {
            let top = slice.first_row + u64::from(warp_id() * Tiles::<T>::ROWS_IN_A_WARP);
            let rows = Rows::<T>::counting(0) + Vector::constant(top as f64);
            let columns = column_indices(slice.first_column + u64::from(lane_id()));
            (Four::repeat(rows), Four::splat_quarters(columns))
        };
        // SAFETY: the whole block is here, and the slice's corner is a cell, so the rest is within
        // the margins.
        let values = unsafe { measuring.distances(work.measure(), batch, indices) };

        let is_whole =
            (slice.rows, slice.columns) == (Tiles::<T>::ROWS_IN_A_BLOCK, Tiles::<T>::SIDE);
        // SAFETY: the values are the slice's, and only whole slices go unchecked.
        unsafe {
            if is_whole && !slice.on_diagonal {
                store::<T, false>(&work, slice, &values);
            } else {
                store::<T, true>(&work, slice, &values);
            }
        }
    }
}

/// # Safety
/// `slice` is this block's. Unless it `CHECKS`, every one of the block's cells is in the region.
#[inline(always)]
unsafe fn store<T: Scalar, const CHECKS: bool>(
    work: &Work<T>,
    slice: Tile,
    values: &Four<Rows<T>>,
) {
    let top = warp_id() * Tiles::<T>::ROWS_IN_A_WARP;
    let first_row = slice.first_row + u64::from(top);
    let column = slice.first_column + u64::from(lane_id());
    let mut place = work
        .output
        .skip(work.layout.origin(first_row).wrapping_add(column));
    let (step, shrinking) = work.layout.steps(first_row);
    let Twice(Twice(a, b), Twice(c, d)) = values;
    unrolled!(DOWN in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 => {
        if DOWN < Tiles::<T>::ROWS_IN_A_WARP {
            if let Some(steps_before) = DOWN.checked_sub(1) {
                place = place.skip(step.wrapping_sub(shrinking * u64::from(steps_before)));
            }
            let (mut start, mut count) = (0, COLUMNS_IN_A_BATCH);
            if CHECKS {
                if slice.on_diagonal {
                    start = (first_row - slice.first_column) as u32 + DOWN + 1;
                }
                count = if top + DOWN < slice.rows { slice.columns - start } else { 0 };
            }
            let of_row = |column: &Rows<T>| column.lanes()[DOWN as usize];
            let values = Twice(Twice(of_row(a), of_row(b)), Twice(of_row(c), of_row(d)));
            // SAFETY: the cells from `start` are in the region, and this thread's alone.
            unsafe { store_batch(place, values, lane_id().wrapping_sub(start), count) };
        }
    });
}

/// A block's slice, of which each thread sees its own pairs.
#[derive(Clone, Copy)]
struct Batch<T> {
    rows: Prepared<T>,
    columns: Prepared<T>,
    parks_totals: bool,
}

impl<T: Scalar> Axes for Batch<T> {
    type Vector = Four<Rows<T>>;

    const TAKES_HEAVY: bool = false;
    const TAKES_BOX: bool = false;
    const EXPANDS: bool = false;
    const FOLDS_TOGETHER: bool = true;

    #[inline(always)]
    unsafe fn load(self, axis: u32) -> (Self::Vector, Self::Vector) {
        let my_rows = self
            .rows
            .skip((warp_id() * Tiles::<T>::ROWS_IN_A_WARP).into());
        let my_columns = self.columns.skip(lane_id().into());
        let mut rows = Rows::<T>::zeroed();
        // SAFETY: the kernel keeps to the margins, and the caller to the axes.
        unsafe {
            unrolled!(DOWN in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 => {
                if DOWN < Tiles::<T>::ROWS_IN_A_WARP {
                    rows.lanes_mut()[DOWN as usize] = my_rows.load(DOWN, axis);
                }
            });
            let columns = across_batch(|offset| my_columns.load(offset, axis));
            (Four::repeat(rows), Four::splat_quarters(columns))
        }
    }

    #[inline(always)]
    unsafe fn fold(self, axes: Range<u32>, step: impl Step<Self::Vector>) -> Self::Vector {
        let mut so_far = Self::Vector::constant(0.0);
        let (mut axis, mut buffer_start) = (axes.start, 0);
        // SAFETY: all threads come here with the same axes. A buffer is read after the barrier that
        // follows its writes, and written again only after the next barrier.
        unsafe {
            while axis < axes.end {
                let count = (axes.end - axis).min(AXES_IN_A_BUFFER);
                let buffer = Shared::<T>::at(0).skip(buffer_start);
                self.stage(axis, count, buffer);
                sync_threads();

                let mut columns = buffer.skip(lane_id() * Self::GROUP);
                let mut rows =
                    buffer.skip(Tiles::<T>::SIDE + warp_id() * Tiles::<T>::ROWS_IN_A_WARP);
                let end = rows.skip(count * Tiles::<T>::VALUES_IN_AN_AXIS);
                let mut next = axis;
                loop {
                    let group = |number: u32| rows.skip(number * Self::GROUP).load();
                    let my_rows = Twice(Twice(group(0), group(1)), Twice(group(2), group(3)));
                    let my_columns = across_batch(|offset| {
                        let (group, lane) = (
                            offset / WARP_SIZE / Self::GROUP,
                            offset / WARP_SIZE % Self::GROUP,
                        );
                        let group: T::Widest = columns.skip(group * Self::GROUP * WARP_SIZE).load();
                        group.lanes()[lane as usize]
                    });
                    so_far = step(
                        so_far,
                        Four::repeat(my_rows),
                        Four::splat_quarters(my_columns),
                        next,
                    );
                    columns = columns.skip(Tiles::<T>::VALUES_IN_AN_AXIS);
                    rows = rows.skip(Tiles::<T>::VALUES_IN_AN_AXIS);
                    next += 1;
                    if rows == end {
                        break;
                    }
                }
                axis += count;
                if !self.parks_totals {
                    buffer_start ^= Tiles::<T>::VALUES_IN_A_BUFFER;
                }
            }
            // The next fold starts with the first buffer again.
            sync_threads();
        }
        so_far
    }

    #[inline(always)]
    unsafe fn add_run(
        self,
        total: Self::Vector,
        mut part: Self::Vector,
        is_first: bool,
    ) -> Self::Vector {
        if !Tiles::<T>::parks_totals(true) {
            return total + part;
        }
        let mine =
            Shared::<T>::at(0).skip(Tiles::<T>::VALUES_IN_A_BUFFER + thread_idx_x() * Self::GROUP);
        unrolled!(NUMBER in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 => {
            let place = mine.skip(NUMBER * Self::GROUP * THREADS_IN_A_BLOCK);
            let lanes = &mut part.lanes_mut()[(NUMBER * Self::GROUP) as usize..][..Self::GROUP as usize];
            let mut group = T::Widest::load(lanes);
            // SAFETY: the place is this thread's alone, and the first run has written it.
            unsafe {
                if !is_first {
                    group = place.load::<T::Widest>() + group;
                }
                place.store(group);
            }
            lanes.copy_from_slice(group.lanes());
        });
        part
    }

    #[inline(always)]
    unsafe fn any(self, mask: <Self::Vector as Vector>::Mask) -> bool {
        // SAFETY: the caller brings every thread.
        unsafe { sync_threads_or(Self::Vector::any(mask)) }
    }
}

impl<T: Scalar> Batch<T> {
    /// The values in one load from shared memory. A thread's columns lie there side by side, in such groups.
    const GROUP: u32 = T::Widest::LANES as u32;

    /// Copies `count` axes from `first` on, and fills the buffer with repeats of the last. A warp
    /// takes four axes, and loads them all before it stores any, so that their latencies overlap.
    ///
    /// # Safety
    /// The rows have the `count > 0` axes, and every thread makes this call. If there are two buffers, no
    /// thread is reading this one.
    #[inline(always)]
    unsafe fn stage(self, first: u32, count: u32, buffer: Shared<T>) {
        const AXES_IN_A_WARP: u32 = AXES_IN_A_BUFFER / WARPS_IN_A_BLOCK;
        let has_second_row = Tiles::<T>::ROWS_IN_A_BLOCK > WARP_SIZE;
        let (lane, my_first) = (lane_id(), warp_id() * AXES_IN_A_WARP);
        let (rows, columns) = (self.rows.skip(lane.into()), self.columns.skip(lane.into()));
        let mut loaded = [(Four::<T>::zeroed(), T::zeroed(), T::zeroed()); AXES_IN_A_WARP as usize];
        // SAFETY: the rows have the axes, and the whole block is here, which the caller guarantees. Each place
        // in the buffer has one thread.
        unsafe {
            unrolled!(AXIS in 0 1 2 3 => {
                let axis = first + (my_first + AXIS).min(count - 1);
                loaded[AXIS as usize] = (
                    across_batch(|offset| columns.load(offset, axis)),
                    rows.load(0, axis),
                    if has_second_row { rows.load(WARP_SIZE, axis) } else { T::zeroed() },
                );
            });
            // With one buffer, other warps may still be reading it.
            if self.parks_totals {
                sync_threads();
            }
            unrolled!(AXIS in 0 1 2 3 => {
                let (columns, row, second_row) = loaded[AXIS as usize];
                let places = buffer.skip((my_first + AXIS) * Tiles::<T>::VALUES_IN_AN_AXIS);
                unrolled!(COLUMN in 0 2 => {
                    if COLUMN.is_multiple_of(Self::GROUP) {
                        let group = T::Widest::load(&columns.lanes()[COLUMN as usize..]);
                        places.skip(lane * Self::GROUP).skip(COLUMN * WARP_SIZE).store(group);
                    }
                });
                places.skip(lane).skip(Tiles::<T>::SIDE).store(row);
                if has_second_row {
                    places.skip(lane).skip(Tiles::<T>::SIDE + WARP_SIZE).store(second_row);
                }
            });
        }
    }
}
