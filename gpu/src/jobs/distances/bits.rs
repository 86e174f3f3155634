//! Lays rows of packed bits out as whole words, and finds whether floats could be packed.

use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::strided::Strided;
use crate::arch::thread::{
    THREADS_IN_A_BLOCK, block_idx_x, sync_threads_or, thread_idx_x, thread_number,
};
use crate::math::vector::Scalar;

/// Launched with a thread for each of `count` words.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PadRows {
    pub bytes: Strided<u8>,
    /// Row by row. Each row has its bytes in order, and then zeros.
    pub words: Global<u32>,
    pub words_in_a_row: u64,
    pub count: u64,
}

impl Kernel for PadRows {
    #[inline(always)]
    unsafe fn run(self) {
        let (place, in_a_row) = (thread_number(), self.words_in_a_row.max(1));
        if place >= self.count {
            return;
        }
        let (row, first, mut word) = (place / in_a_row, 4 * (place % in_a_row) as u32, 0);
        // SAFETY: the column is kept below the width, and each thread has its own word.
        unsafe {
            crate::unrolled!(BYTE in 0 1 2 3 => {
                if first + BYTE < self.bytes.width {
                    word |= u32::from(self.bytes.cell(row, first + BYTE).load_cached()) << (8 * BYTE);
                }
            });
            self.words.skip(place).store(word);
        }
    }
}

pub const CELLS_IN_A_TEST: u32 = 8 * THREADS_IN_A_BLOCK;

/// Launched with a block for every [`CELLS_IN_A_TEST`] of `count`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FindNonBoolean<T> {
    pub cells: Global<T>,
    pub count: u64,
    /// Is raised to 1 if a cell is neither 0 nor 1.
    pub found: Global<u64>,
}

impl<T: Scalar> Kernel for FindNonBoolean<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let first =
            u64::from(block_idx_x()) * u64::from(CELLS_IN_A_TEST) + u64::from(thread_idx_x());
        let mut all_are = true;
        // SAFETY: each place is kept below `count`, and every thread votes.
        unsafe {
            crate::unrolled!(STEP in 0 1 2 3 4 5 6 7 => {
                let place = (first + u64::from(STEP * THREADS_IN_A_BLOCK)).min(self.count - 1);
                all_are &= is_boolean(self.cells.skip(place).load_cached());
            });
            if sync_threads_or(!all_are) && thread_idx_x() == 0 {
                self.found.atomic_max(1);
            }
        }
    }
}

#[inline(always)]
pub fn is_boolean<T: Scalar>(value: T) -> bool {
    (value == T::zeroed()) | (value == T::from_u32(1))
}
