//! The two ends of a compaction of the cells below a radius, whose middle is in
//! [`sort`](crate::block::sort). A thread takes a few cells, and memory limits the speed.

use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::thread::{THREADS_IN_A_BLOCK, block_idx_x, thread_idx_x};
use crate::jobs::distances::region::Layout;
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

/// Some rows of a matrix of distances, whose cells have places from 0.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Band {
    pub layout: Layout,
    pub first_row: u64,
    pub end_row: u64,
}

impl Band {
    pub const NONE: Self = Self {
        layout: Layout {
            columns: 0,
            is_condensed: false,
        },
        first_row: 0,
        end_row: 0,
    };

    /// The row and the column of one of its cells.
    #[inline(always)]
    pub fn pair_at(self, place: u64) -> [u64; 2] {
        let in_matrix = self.layout.row_start(self.first_row) + place;
        let (mut row, mut after) = (self.first_row, self.end_row);
        while after - row > 1 {
            let middle = row + (after - row) / 2;
            if self.layout.row_start(middle) <= in_matrix {
                row = middle;
            } else {
                after = middle;
            }
        }
        [row, in_matrix.wrapping_sub(self.layout.origin(row))]
    }
}

/// Launched with a thread for each of `count` places.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Gather<T> {
    pub band: Band,
    /// Each cell's column, with its row in the high word; or none if the cells are the band's.
    pub listed: Global<u64>,
    pub cells: Global<T>,
    pub places: Global<u32>,
    /// These two get the pair and the cell at each place.
    pub pairs: Global<[u64; 2]>,
    pub distances: Global<T>,
    pub count: u32,
}

impl<T: Scalar> Kernel for Gather<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let number = u64::from(block_idx_x() * THREADS_IN_A_BLOCK + thread_idx_x());
        if number < self.count.into() {
            // SAFETY: `number < count`, each place is one of the cells, and each thread has its own result.
            unsafe {
                let place = self.places.skip(number).load().into();
                let cell = self.cells.skip(place).load();
                let pair = if self.listed.is_none() {
                    self.band.pair_at(place)
                } else {
                    let listed = self.listed.skip(place).load();
                    [listed >> 32, listed & u64::from(u32::MAX)]
                };
                self.distances.skip(number).store(cell);
                self.pairs.skip(number).store_streaming(pair);
            }
        }
    }
}
