//! Exclusive prefix sums. A block takes a tile, and a thread 16 neighbours in it. The host runs it
//! once for the tiles' totals, scans those, and runs it again. The arrays are short, so launches limit it.

use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::thread::{THREADS_IN_A_BLOCK, block_idx_x, thread_idx_x};
use crate::{block, unrolled};

pub const VALUES_IN_A_TILE: u32 = 16 * THREADS_IN_A_BLOCK;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Scan {
    /// `count` values.
    pub values: Global<u32>,
    /// Where each tile's sums start, or none for 0.
    pub starts: Global<u32>,
    /// Gets the sum before each value, unless it is none. It may be `values`.
    pub sums: Global<u32>,
    /// Gets each tile's total, unless it is none.
    pub totals: Global<u32>,
    pub count: u32,
}

impl Kernel for Scan {
    #[inline(always)]
    unsafe fn run(self) {
        let tile = u64::from(block_idx_x());
        let first = block_idx_x() * VALUES_IN_A_TILE + 16 * thread_idx_x();
        let (mut within, mut own) = ([0; 16], 0);
        // SAFETY: each place is below `count` and this thread's alone, and all threads scan.
        unsafe {
            unrolled!(K in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 => {
                within[K as usize] = own;
                if first + K < self.count {
                    own += self.values.skip((first + K).into()).load();
                }
            });
            let (mut before, total) = block::scan(own);
            if !self.totals.is_none() && thread_idx_x() == 0 {
                self.totals.skip(tile).store(total);
            }
            if !self.starts.is_none() {
                before += self.starts.skip(tile).load();
            }
            unrolled!(K in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 => {
                if !self.sums.is_none() && first + K < self.count {
                    self.sums.skip((first + K).into()).store(before + within[K as usize]);
                }
            });
        }
    }
}
