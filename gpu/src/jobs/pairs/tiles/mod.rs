//! Reduces a term over the pairs of one tile a block.
//!
//! ```text
//!             strip    strip    strip    strip    strip
//!           +--------+--------+--------+--------+-------   A strip is 128 rows by up to 64 columns.
//!  128 rows | warp 0 | warp 1 | warp 2 | warp 3 | warp 0   A thread of its warp takes 32 bytes of rows,
//!           +--------+--------+--------+--------+-------   and steps across them 4 columns at a time.
//!  128 rows | warp 0 | warp 1 | ...                        In f32, each half-warp takes half of those.
//! ```
//!
//! Narrow points keep their rows in registers, and read the tile's columns from shared memory. Wide
//! points read both through the L1 cache. Strips on the diagonal or a ragged edge, and tiles with
//! coordinates that need rescaling, take a second loop that masks and rescales. So does all of a long formula.
//!
//! Each thread keeps its own tally, and thread 0 stores the block's. For `1 / r` in `f32` the
//! special-function unit limits the speed; in `f64` and for wide points, the arithmetic units do.

mod batches;

use super::pack::Packed;
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::shared::Shared;
use crate::arch::thread::{THREADS_IN_A_BLOCK, block_idx_x, sync_threads_or, thread_idx_x};
use crate::arch::warp::{WARP_SIZE, lane_id, warp_id};
use crate::block::WARPS_IN_A_BLOCK;
use crate::math::vector::{Scalar, Vector};
use crate::ops::function::OfPair;
use crate::ops::reduce::{BATCHES_IN_A_RUN, Merge, Reduce};
use crate::schedule::pairs::{Reducer, Tally, Variant};
use crate::schedule::partials;
use crate::schedule::tiling::{Coverage, Tile, Tiling};
use batches::{Edge, Plain, Points, ROWS_IN_A_STRIP, Staged};

/// One run of `f32` batches for each half of a warp.
const MOST_COLUMNS_IN_A_STRIP: u32 = 2 * BATCHES_IN_A_RUN * Plain::<f32>::COLUMNS;

/// Launched with a block for each tile from `first_tile` on, whose side is at least 128.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ReducePairs<T: Scalar, F, X: Merge, const N: usize> {
    pub rows: Packed<T>,
    pub columns: Packed<T>,
    pub tiling: Tiling,
    pub first_tile: u64,
    /// Room for a partial a block.
    pub partials: Global<X::Partial>,
    /// Not zero.
    pub width: u32,
    /// The variant's [staged bytes](Variant::staged_bytes).
    pub staged_bytes: u32,
    pub reducer: Reducer<F, X, N>,
}

impl<T, F, X, const N: usize> Kernel for ReducePairs<T, F, X, N>
where
    T: Scalar,
    F: OfPair<T, N> + 'static,
    X: Reduce,
{
    const STATE_BYTES: usize = size_of::<X::Partial>();

    fn shared_bytes(&self) -> u32 {
        partials::shared_bytes::<X>() + self.staged_bytes * self.tiling.side()
    }

    #[inline(always)]
    unsafe fn run(self) {
        let variant = Variant::loaded(self.width);
        let tile = self.tiling.tile(self.first_tile + u64::from(block_idx_x()));
        // SAFETY: the tile's points are in the sets, which the host packed as the variant says. All
        // threads reach the barriers, and one stores.
        unsafe {
            let mut sweep = Sweep {
                variant,
                tile,
                reducer: &self.reducer,
                strip_width: (self.tiling.side() / WARPS_IN_A_BLOCK).min(MOST_COLUMNS_IN_A_STRIP),
                rows: corner(self.rows, tile.first_row),
                columns: corner(self.columns, tile.first_column),
                needs_rescaling: my_group_needs_rescaling(self.rows, tile.first_row, tile.rows)
                    | my_group_needs_rescaling(self.columns, tile.first_column, tile.columns),
            };
            if Variant::loaded_is_narrow() {
                sweep.stage_columns();
            }
            sweep.needs_rescaling = sync_threads_or(sweep.needs_rescaling);

            let mut tally = Tally::new(&self.reducer, tile);
            let mut top = 0;
            while top < tile.rows {
                sweep.add_strips(&mut tally, top);
                tally.end_rows(variant);
                top += ROWS_IN_A_STRIP;
            }

            let mine = tally.finish(variant, self.tiling.order());
            let partial = partials::merge_block(&self.reducer.reduction(variant), mine);
            if thread_idx_x() == 0 {
                self.partials.skip(block_idx_x().into()).store(partial);
            }
        }
    }
}

/// A thread's way through a tile. Its `unsafe` methods also need the fields to describe one job's tile.
struct Sweep<'a, T, F, X, const N: usize> {
    variant: Variant,
    tile: Tile,
    reducer: &'a Reducer<F, X, N>,
    rows: Points<T>,
    columns: Points<T>,
    needs_rescaling: bool,
    strip_width: u32,
}

impl<T: Scalar, F: OfPair<T, N>, X: Reduce, const N: usize> Sweep<'_, T, F, X, N> {
    const ROWS_IN_A_GROUP: u32 = T::Widest::LANES as u32;
    /// The threads that span a strip's rows. The rest of the warp takes other columns.
    const LANES_DOWN: u32 = ROWS_IN_A_STRIP / 2 / Self::ROWS_IN_A_GROUP;

    #[inline(always)]
    fn columns_in_a_thread(&self) -> u32 {
        self.strip_width / (WARP_SIZE / Self::LANES_DOWN)
    }

    /// From one of a warp's strips to its next.
    #[inline(always)]
    fn stride(&self) -> u32 {
        WARPS_IN_A_BLOCK * self.strip_width
    }

    #[inline(always)]
    fn staged(&self) -> Staged<T> {
        Staged {
            first: Shared::at(partials::shared_bytes::<X>()),
            values_in_a_point: self.variant.values_in_a_point(),
        }
    }

    /// # Safety
    /// The points are narrow, and a barrier comes before any thread reads the staged columns.
    #[inline(always)]
    unsafe fn stage_columns(&self) {
        let staged = self.staged();
        let mut column = thread_idx_x();
        while column < self.tile.columns {
            let point = self.columns.skip(column);
            for axis in 0..staged.values_in_a_point {
                // SAFETY: the column is a point, and is this thread's alone.
                unsafe { staged.place(column, axis).store::<T>(point.load(axis)) };
            }
            column += THREADS_IN_A_BLOCK;
        }
    }

    /// Adds this warp's strips of the rows from `top`.
    ///
    /// # Safety
    /// `top` is a row of the tile and a multiple of a strip's rows. Narrow columns were staged before a barrier.
    #[inline(always)]
    unsafe fn add_strips(&self, tally: &mut Tally<T, F, X, N>, top: u32) {
        let rows = self
            .rows
            .skip(top + lane_id() % Self::LANES_DOWN * Self::ROWS_IN_A_GROUP);
        let indent = lane_id() / Self::LANES_DOWN * self.columns_in_a_thread();
        let mut left = warp_id() * self.strip_width;
        while left < self.tile.columns {
            let right = left + self.strip_width;
            let columns = self.columns.skip(left + indent);
            let strips = match self.tile.coverage(top..top + ROWS_IN_A_STRIP, left..right) {
                Coverage::None => 1,
                // So is every whole strip to the right of it.
                Coverage::All
                    if (F::IS_A_METRIC || !self.needs_rescaling)
                        && !self.reducer.function.is_long() =>
                {
                    let strips =
                        1 + ((self.tile.columns - right) >> self.stride().trailing_zeros());
                    let staged = self.staged().skip(columns.number);
                    // SAFETY: those strips hold only pairs.
                    unsafe {
                        self.add_plain(
                            tally,
                            Plain {
                                rows,
                                columns,
                                staged,
                            },
                            strips,
                        )
                    };
                    strips
                }
                _ => {
                    // SAFETY: the rows start a group.
                    unsafe { self.add_edge(tally, rows, columns) };
                    1
                }
            };
            left += strips * self.stride();
        }
    }

    /// # Safety
    /// The batch starts this thread's part of the first of `strips > 0` strips that hold only pairs.
    #[inline(always)]
    unsafe fn add_plain(
        &self,
        tally: &mut Tally<T, F, X, N>,
        mut batch: Plain<T>,
        mut strips: u32,
    ) {
        loop {
            let end = batch.columns.number + self.columns_in_a_thread();
            loop {
                // SAFETY: the batch lies in a strip that holds only pairs, which the caller guarantees.
                unsafe { tally.add_plain(self.variant, batch) };
                batch = batch.skip(Plain::<T>::COLUMNS);
                if batch.columns.number == end {
                    break;
                }
            }
            tally.end_run(self.variant);
            batch = batch.skip(self.stride() - self.columns_in_a_thread());
            strips -= 1;
            if strips == 0 {
                break;
            }
        }
    }

    /// # Safety
    /// `rows` and `columns` start this thread's part of a strip, and the rows start a group.
    #[inline(always)]
    unsafe fn add_edge(
        &self,
        tally: &mut Tally<T, F, X, N>,
        mut rows: Points<T>,
        columns: Points<T>,
    ) {
        let row_end = self.tile.rows.min(rows.number + ROWS_IN_A_STRIP);
        let column_end = self
            .tile
            .columns
            .min(columns.number + self.columns_in_a_thread());
        while rows.number < row_end {
            let mut column = columns;
            while column.number < column_end {
                // SAFETY: the column and the first row are points, so the rest are within the pitch.
                unsafe { tally.add_any(self.variant, Edge { rows, column }, self.needs_rescaling) };
                tally.end_run(self.variant);
                column = column.skip(1);
            }
            rows = rows.skip(ROWS_IN_A_STRIP / 2);
        }
    }
}

#[inline(always)]
fn corner<T: Scalar>(set: Packed<T>, point: u64) -> Points<T> {
    Points {
        first: set.values.skip(point),
        pitch: set.pitch,
        number: 0,
    }
}

/// Each of a block's first threads answers for one group of the `count` points from `first`.
///
/// # Safety
/// The points are in the set, and `first` starts a group.
#[inline(always)]
unsafe fn my_group_needs_rescaling<T>(set: Packed<T>, first: u64, count: u32) -> bool {
    let in_a_group = Packed::<T>::POINTS_IN_A_GROUP;
    let group = first / u64::from(in_a_group) + u64::from(thread_idx_x());
    // SAFETY: the group starts below `first + count`, and the set has those points, which the caller guarantees.
    thread_idx_x() * in_a_group < count && unsafe { set.needs_rescaling.skip(group).load() } != 0
}
