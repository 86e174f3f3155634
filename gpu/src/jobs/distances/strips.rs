//! Distances between narrow rows, and by the heavy kinds of metric at any width.
//!
//! ```text
//!                 | the tile's 512 columns            |
//!  warp 0     [ batch  ][ batch  ][ batch  ][ batch  ]      A warp takes a row at a time, and reads its
//!  warp 1        [ batch  ][ batch  ][ batch  ][ batch  ]   points through the L1 cache. Each thread
//!  warp 2   [ batch  ][ batch  ][ batch  ][ batch  ]        stores what it has computed.
//! ```
//!
//! Writes limit the speed for narrow rows, and are a third slower where they straddle cache lines, as
//! a condensed row's do. So each row's share of a tile is moved left, to where the output is aligned.

use super::{COLUMNS_IN_A_BATCH, Prepared, Work, across_batch, column_indices, store_batch};
use crate::arch::kernel::Kernel;
use crate::arch::warp::{lane_id, warp_id};
use crate::block::WARPS_IN_A_BLOCK;
use crate::math::vector::{Four, Scalar, Vector};
use crate::ops::metric::{Axes, Measuring, Metrics};

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Strips<T, M = Metrics>(pub Work<T>, pub M);

impl<T> Strips<T> {
    /// The region's side.
    pub const SIDE: u32 = 4 * COLUMNS_IN_A_BATCH;
}

impl<T: Scalar, M: Measuring<T> + 'static> Kernel for Strips<T, M> {
    fn shared_bytes(&self) -> u32 {
        0
    }

    #[inline(always)]
    unsafe fn run(self) {
        let Self(work, measuring) = self;
        let slice = work.my_slice();
        let is_last = slice.first_column + u64::from(slice.columns) == work.region.column_end;
        // Columns count from the tile's first. Those before it belong to the region, but for the first tile.
        let mut down = warp_id();
        while down < slice.rows {
            let row = slice.first_row + u64::from(down);
            let corner = work
                .output
                .skip(work.layout.origin(row).wrapping_add(slice.first_column));
            let shift = corner.misalignment(COLUMNS_IN_A_BATCH) as i32;
            let first_in_row = if work.region.is_upper { row + 1 } else { 0 };
            let start =
                (first_in_row as i64 - slice.first_column as i64).max((-shift).into()) as i32;
            let end = slice.columns as i32 - if is_last { 0 } else { shift };

            let mut left = start - ((start + shift) & (COLUMNS_IN_A_BATCH as i32 - 1));
            while left < end && start < end {
                let column = left + lane_id() as i32;
                let first = slice.first_column.wrapping_add_signed(column.into());
                let batch = Batch {
                    row: work.rows.skip(row),
                    columns: work.columns.skip(first),
                };
                let indices = move || (Four::constant(row as f64), column_indices(first));
                // SAFETY: the batch holds a column from `start` to `end`, so the rest are within the
                // margins; and no other warp has those cells of this row.
                unsafe {
                    let values = match work.measure() {
                        measure if measure.variant.is_skewed => {
                            measuring.in_skewed_cell(measure, batch, indices)
                        }
                        measure => measuring.distances(measure, batch, indices),
                    };
                    let place = corner.skip(i64::from(column) as u64);
                    store_batch(place, values, (column - start) as u32, (end - start) as u32);
                }
                left += COLUMNS_IN_A_BATCH as i32;
            }
            down += WARPS_IN_A_BLOCK;
        }
    }
}

/// One row by a thread's four columns.
#[derive(Clone, Copy)]
struct Batch<T> {
    row: Prepared<T>,
    columns: Prepared<T>,
}

impl<T: Scalar> Axes for Batch<T> {
    type Vector = Four<T>;

    const EXPANDS: bool = false;

    #[inline(always)]
    unsafe fn load(self, axis: u32) -> (Four<T>, Four<T>) {
        // SAFETY: the kernel keeps to the margins, and the caller to the axes.
        unsafe {
            let columns = across_batch(|offset| self.columns.load(offset, axis));
            (Four::splat(self.row.load(0, axis)), columns)
        }
    }
}
