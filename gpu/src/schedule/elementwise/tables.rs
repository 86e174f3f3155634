//! Kernels that read each cell of a table once, and are bound by memory.

use super::thread_number;
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::thread::{THREADS_IN_A_BLOCK, block_idx_x, thread_idx_x};
use crate::arch::warp::{WARP_SIZE, lane_id};
use crate::math::vector::{Extended, Scalar};
use crate::{block, unrolled};

const CELLS_IN_A_THREAD: u32 = 32;
pub const CELLS_IN_A_SURVEY: u32 = CELLS_IN_A_THREAD * THREADS_IN_A_BLOCK;

/// Finds the range of the magnitudes, and the first cell that is not finite. A block takes
/// [`CELLS_IN_A_SURVEY`] in each round.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Survey<T> {
    /// `rows * width` of them, without gaps.
    pub cells: Global<T>,
    /// Is raised to the bits of the largest finite magnitude.
    pub largest: Global<u64>,
    /// Is lowered to one less than the bits of the least magnitude, which for zero wraps around.
    pub below_least: Global<u64>,
    /// Is lowered to `row * width + column` of each cell that is not finite.
    pub first_not_finite: Global<u64>,
    pub rows: u64,
    pub width: u64,
    pub lies_by_rows: u32,
    /// The atomics that end each warp take turns, so a large table is for few blocks with many rounds.
    pub rounds: u32,
}

impl<T: Scalar> Kernel for Survey<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let first_round = u64::from(block_idx_x()) * u64::from(self.rounds);
        let (mut largest, mut below_least) = (0, u64::MAX);
        // SAFETY: the arguments are as documented, and all threads merge.
        unsafe {
            for round in 0..self.rounds {
                let start = (first_round + u64::from(round)) * u64::from(CELLS_IN_A_SURVEY);
                let found = self.round(start + u64::from(thread_idx_x()));
                (largest, below_least) = (largest.max(found.0), below_least.min(found.1));
            }
            let largest = block::merge_lanes(largest, 1, WARP_SIZE, u64::max);
            let below_least = block::merge_lanes(below_least, 1, WARP_SIZE, u64::min);
            if lane_id() == 0 {
                self.largest.atomic_max(largest);
                self.below_least.atomic_min(below_least);
            }
        }
    }
}

impl<T: Scalar> Survey<T> {
    /// This thread's `largest` and `below_least`, of its cells from `first` on.
    ///
    /// # Safety
    /// The fields are as documented, and there is a cell.
    #[inline(always)]
    unsafe fn round(&self, first: u64) -> (u64, u64) {
        let last = self.rows * self.width - 1;
        let place = |step: u32| (first + u64::from(step * THREADS_IN_A_BLOCK)).min(last);
        let infinity = T::from_f64(f64::INFINITY).to_word();
        // SAFETY: threads past the end repeat the last cell.
        unsafe {
            let magnitude = |step| self.cells.skip(place(step)).load_cached().abs().to_word();
            let (mut largest, mut below_least) = (0, u64::MAX);
            for eighth in 0..CELLS_IN_A_THREAD / 8 {
                unrolled!(K in 0 1 2 3 4 5 6 7 => {
                    let magnitude = magnitude(8 * eighth + K);
                    largest = largest.max(magnitude);
                    below_least = below_least.min(magnitude.wrapping_sub(1));
                });
            }
            if largest >= infinity {
                let mut first = u64::MAX;
                largest = 0;
                for step in 0..CELLS_IN_A_THREAD {
                    if magnitude(step) >= infinity {
                        first = first.min(self.place_by_rows(place(step)));
                    } else {
                        largest = largest.max(magnitude(step));
                    }
                }
                self.first_not_finite.atomic_min(first);
            }
            (largest, below_least)
        }
    }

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
        let (place, width) = (thread_number(), self.width.max(1));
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

/// `shifted = cells * 2^power`, with a thread for each of `count` cells.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Shift<T> {
    pub cells: Global<T>,
    pub shifted: Global<T>,
    pub count: u64,
    /// A whole number.
    pub power: f64,
}

impl<T: Scalar> Shift<T> {
    #[inline(always)]
    pub fn of(cell: T, power: f64) -> T {
        T::from_f64(Extended::unscaled(cell.widen()).shifted(power).value())
    }
}

impl<T: Scalar> Kernel for Shift<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let place = thread_number();
        if place < self.count {
            // SAFETY: both tables have `count` cells, and each thread has its own.
            unsafe {
                let cell = self.cells.skip(place).load_cached();
                self.shifted.skip(place).store(Self::of(cell, self.power));
            }
        }
    }
}
