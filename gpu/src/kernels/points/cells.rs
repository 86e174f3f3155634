//! Kernels that read each cell of a table once, and are bound by memory.

use super::own_number;
use crate::arch::global::Global;
use crate::arch::thread::{THREADS_IN_A_BLOCK, block_idx_x, thread_idx_x};
use crate::arch::warp::{WARP_SIZE, lane_id};
use crate::kernels::Kernel;
use crate::vector::Scalar;
use crate::{block, unrolled};

const CELLS_IN_A_THREAD: u32 = 32;
pub const CELLS_IN_A_SURVEY: u32 = CELLS_IN_A_THREAD * THREADS_IN_A_BLOCK;

/// Finds the largest magnitude, and the first cell that is not finite. A block takes
/// [`CELLS_IN_A_SURVEY`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Survey<T> {
    /// `rows * width` of them, without gaps.
    pub cells: Global<T>,
    /// Is raised to the bits of the largest magnitude, among which NaN's are the greatest.
    pub largest: Global<u64>,
    /// Is lowered to `row * width + column` of each cell that is not finite.
    pub first_not_finite: Global<u64>,
    pub rows: u64,
    pub width: u64,
    pub lies_by_rows: u32,
}

impl<T: Scalar> Kernel for Survey<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let first =
            u64::from(block_idx_x()) * u64::from(CELLS_IN_A_SURVEY) + u64::from(thread_idx_x());
        let last = self.rows * self.width - 1;
        let place = |step: u32| (first + u64::from(step * THREADS_IN_A_BLOCK)).min(last);
        let infinity = T::from_f64(f64::INFINITY).to_word();
        // SAFETY: threads past the end repeat the last cell, and all threads merge.
        unsafe {
            let magnitude = |step| self.cells.skip(place(step)).load_cached().abs().to_word();
            let mut largest = 0;
            for eighth in 0..CELLS_IN_A_THREAD / 8 {
                unrolled!(K in 0 1 2 3 4 5 6 7 => {
                    largest = largest.max(magnitude(8 * eighth + K));
                });
            }
            if largest >= infinity {
                let mut least = u64::MAX;
                for step in 0..CELLS_IN_A_THREAD {
                    if magnitude(step) >= infinity {
                        least = least.min(self.place_by_rows(place(step)));
                    }
                }
                self.first_not_finite.atomic_min(least);
            }
            let largest = block::merge_lanes(largest, 1, WARP_SIZE, u64::max);
            if lane_id() == 0 {
                self.largest.atomic_max(largest);
            }
        }
    }
}

impl<T> Survey<T> {
    #[inline(always)]
    fn place_by_rows(&self, place: u64) -> u64 {
        let rows = self.rows.max(1);
        match self.lies_by_rows {
            0 => place % rows * self.width + place / rows,
            _ => place,
        }
    }
}

/// `sums = base + factor * step`, with a thread for each of `count` cells.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct AddScaled<T> {
    pub base: Global<T>,
    pub step: Global<T>,
    /// It lies row by row.
    pub sums: Global<T>,
    /// The distance between rows, and between columns.
    pub base_strides: [u64; 2],
    pub step_strides: [u64; 2],
    pub count: u64,
    pub width: u64,
    pub factor: T,
}

impl<T: Scalar> Kernel for AddScaled<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let (place, width) = (own_number(), self.width.max(1));
        if place < self.count {
            let (row, column) = (place / width, place % width);
            let offset = |[down, across]: [u64; 2]| row * down + column * across;
            // SAFETY: the three tables have one shape, and each thread has its own cell.
            unsafe {
                let base = self.base.skip(offset(self.base_strides)).load_cached();
                let step = self.step.skip(offset(self.step_strides)).load_cached();
                self.sums.skip(place).store(self.factor.mul_add(step, base));
            }
        }
    }
}
