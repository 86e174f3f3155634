//! The two ends of a compaction of the cells below a radius, whose middle is in
//! [`sort`](crate::block::sort). A thread takes a few cells, and memory limits the speed.

use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::thread::{THREADS_IN_A_BLOCK, block_idx_x, thread_idx_x};
use crate::math::vector::Scalar;
use crate::unrolled;

pub const CELLS_IN_A_BLOCK: u32 = 8 * THREADS_IN_A_BLOCK;

/// Launched with a block for every [`CELLS_IN_A_BLOCK`] of `count`, which is at most 2^31.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FlagBelow<T> {
    pub cells: Global<T>,
    /// Gets whether each cell is below the radius.
    pub flags: Global<u8>,
    pub radius: T,
    pub count: u32,
}

impl<T: Scalar> Kernel for FlagBelow<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let place = |step: u32| {
            block_idx_x() * CELLS_IN_A_BLOCK + step * THREADS_IN_A_BLOCK + thread_idx_x()
        };
        let mut cells = [T::zeroed(); 8];
        // SAFETY: each place is kept below `count`, and one that is stored is this thread's alone.
        unsafe {
            unrolled!(STEP in 0 1 2 3 4 5 6 7 => {
                cells[STEP as usize] = self.cells.skip(place(STEP).min(self.count - 1).into()).load_cached();
            });
            unrolled!(STEP in 0 1 2 3 4 5 6 7 => {
                if place(STEP) < self.count {
                    self.flags.skip(place(STEP).into()).store((cells[STEP as usize] < self.radius).into());
                }
            });
        }
    }
}

/// Launched with a thread for each of `count` places.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Gather<T> {
    pub cells: Global<T>,
    pub places: Global<u32>,
    /// Gets the cell at each place.
    pub gathered: Global<T>,
    pub count: u32,
}

impl<T: Scalar> Kernel for Gather<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let number = block_idx_x() * THREADS_IN_A_BLOCK + thread_idx_x();
        if number < self.count {
            // SAFETY: `number < count`, each place is one of the cells, and each thread has its own result.
            unsafe {
                let cell = self
                    .cells
                    .skip(self.places.skip(number.into()).load().into());
                self.gathered.skip(number.into()).store(cell.load());
            }
        }
    }
}
