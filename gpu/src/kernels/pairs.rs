//! Reduces a term over the pairs of one tile a block.
//!
//! ```text
//!             strip    strip    strip    strip    strip
//!           +--------+--------+--------+--------+-------   A strip is 128 rows by up to 64 columns.
//!  128 rows | warp 0 | warp 1 | warp 2 | warp 3 | warp 0   Each thread of its warp takes 4 rows, and
//!           +--------+--------+--------+--------+-------   steps across them 32 bytes of columns at
//!  128 rows | warp 0 | warp 1 | ...                        a time: 32 pairs in f32, 16 in f64.
//! ```
//!
//! A warp's threads read the same columns, which the L1 cache broadcasts, so the loop needs no
//! shared memory and no barrier. Strips on the diagonal or a ragged edge, and those with
//! coordinates that need care, take a second loop that masks and rescales.
//!
//! Each thread keeps its own summary, and thread 0 stores the block's. For `1 / r` in `f32` the
//! special-function unit limits the speed; in `f64` and for wide points, the arithmetic units do.

use super::{Kernel, Packed};
use crate::Term;
use crate::arch::global::Global;
use crate::arch::thread::{block_idx_x, thread_idx_x};
use crate::arch::warp::{WARP_SIZE, lane_id, warp_id};
use crate::block::{self, WARPS_IN_A_BLOCK};
use crate::pairs::{Batch, Coverage, Running, Statistics, Tile, Tiling, Variant};
use crate::reduction::Summary;
use crate::vector::{Four, Scalar, Twice, Vector};

const ROWS_IN_A_THREAD: u32 = 4;
const ROWS_IN_A_STRIP: u32 = ROWS_IN_A_THREAD * WARP_SIZE;
/// One run of `f32` batches.
const MOST_COLUMNS_IN_A_STRIP: u32 =
    Running::<f32>::BATCHES_IN_A_RUN * <f32 as Scalar>::Step::LANES as u32;

// One flag then covers all of a strip's rows, and one all of its columns.
const _: () = assert!(ROWS_IN_A_STRIP == Packed::<f32>::POINTS_IN_A_GROUP);

/// Launched with a block for each tile from `first_tile` on, whose side is at least 128.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ReducePairs<T, F> {
    pub rows: Packed<T>,
    pub columns: Packed<T>,
    pub tiling: Tiling,
    pub first_tile: u64,
    /// Room for a summary a block.
    pub summaries: Global<Summary>,
    /// Not zero.
    pub width: u32,
    pub term: F,
}

impl<T: Scalar, F: Term> Kernel for ReducePairs<T, F> {
    #[inline(always)]
    unsafe fn run(self) {
        let variant = Variant::loaded(self.width);
        let tile = self.tiling.tile(self.first_tile + u64::from(block_idx_x()));
        let strip_width = (self.tiling.side() / WARPS_IN_A_BLOCK).min(MOST_COLUMNS_IN_A_STRIP);
        let mut running = Running::<T>::new(tile);

        let mut top = 0;
        while top < tile.rows {
            let mut left = warp_id() * strip_width;
            while left < tile.columns {
                // SAFETY: the strip starts inside the tile.
                unsafe { self.add_strip(&mut running, &tile, top, left, strip_width) };
                left += WARPS_IN_A_BLOCK * strip_width;
            }
            top += ROWS_IN_A_STRIP;
        }

        // SAFETY: all threads get here, and one stores.
        unsafe {
            let summary = reduce_block(running.summary(), variant.statistics);
            if thread_idx_x() == 0 {
                self.summaries.skip(block_idx_x().into()).store(summary);
            }
        }
    }
}

impl<T: Scalar, F: Term> ReducePairs<T, F> {
    /// # Safety
    /// `(top, left)` is inside the tile, at multiples of a strip's height and of `width`.
    #[inline(always)]
    unsafe fn add_strip(
        &self,
        running: &mut Running<T>,
        tile: &Tile,
        top: u32,
        left: u32,
        width: u32,
    ) {
        let coverage = tile.coverage(top..top + ROWS_IN_A_STRIP, left..left + width);
        if coverage == Coverage::None {
            return;
        }
        let variant = Variant::loaded(self.width);
        let row = top + lane_id() * ROWS_IN_A_THREAD;
        // Threads past a ragged edge read the tile's last rows, and their values are masked.
        let readable_row = row.min((tile.rows - 1) / ROWS_IN_A_THREAD * ROWS_IN_A_THREAD);
        let rows = Points::at(self.rows, tile.first_row, readable_row).numbered(row);
        let mut columns = Points::at(self.columns, tile.first_column, left);

        // SAFETY: every batch starts at a real point, and at a multiple of its size, so it ends
        // within the pitch. The host packed the points as the variant says.
        unsafe {
            let careful = needs_care(self.rows, tile.first_row + u64::from(top))
                | needs_care(self.columns, tile.first_column + u64::from(left));
            if coverage == Coverage::All && !careful {
                loop {
                    running.add_plain(variant, Cells::<T, T::Step>::new(rows, columns), &self.term);
                    columns = columns.skip(T::Step::LANES as u32);
                    if columns.number == left + width {
                        break;
                    }
                }
                running.end_run(variant);
            } else {
                // Small batches keep this loop's registers from lowering the other's occupancy.
                while columns.number < (left + width).min(tile.columns) {
                    running.add_any(
                        variant,
                        Cells::<T, Twice<T>>::new(rows, columns),
                        &self.term,
                        careful,
                    );
                    running.end_run(variant);
                    columns = columns.skip(2);
                }
            }
        }
    }
}

/// # Safety
/// `point` is in the set.
#[inline(always)]
unsafe fn needs_care<T>(set: Packed<T>, point: u64) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        set.careful
            .skip(point / u64::from(Packed::<T>::POINTS_IN_A_GROUP))
            .load()
            != 0
    }
}

/// Merges the threads' summaries into thread 0, spending nothing on statistics not asked for.
#[inline(always)]
unsafe fn reduce_block(mine: Summary, statistics: Statistics) -> Summary {
    let mut summary = Summary::EMPTY;
    // SAFETY: the caller brings every thread, and `statistics` is the same for all.
    unsafe {
        if statistics.has_any(Statistics::SUM) {
            summary.sum = block::reduce(mine.sum);
        }
        if statistics.has_any(Statistics::MOMENTS) {
            summary.moments = block::reduce(mine.moments);
        }
        if statistics.has_any(Statistics::LEAST) {
            summary.least = block::reduce(mine.least);
        }
        if statistics.has_any(Statistics::GREATEST) {
            summary.greatest = block::reduce(mine.greatest);
        }
    }
    summary
}

/// Consecutive points of a packed set.
#[derive(Clone, Copy)]
struct Points<T> {
    first: Global<T>,
    pitch: u64,
    /// The first one's row or column in the tile.
    number: u32,
}

impl<T: Scalar> Points<T> {
    #[inline(always)]
    fn at(set: Packed<T>, corner: u64, number: u32) -> Self {
        Self {
            first: set.values.skip(corner),
            pitch: set.pitch,
            number: 0,
        }
        .skip(number)
    }

    #[inline(always)]
    fn numbered(self, number: u32) -> Self {
        Self { number, ..self }
    }

    #[inline(always)]
    fn skip(self, points: u32) -> Self {
        Self {
            first: self.first.skip(points.into()),
            number: self.number + points,
            ..self
        }
    }

    #[inline(always)]
    unsafe fn load<V: Vector>(self, axis: u32) -> V {
        // SAFETY: `add_strip` keeps the points in range, and `Batch`'s callers the axis.
        unsafe { self.first.skip(u64::from(axis) * self.pitch).load_vector() }
    }
}

/// Four rows by the columns that fill a `C`.
#[derive(Clone, Copy)]
struct Cells<T, C> {
    rows: Points<T>,
    columns: Points<T>,
    shape: core::marker::PhantomData<C>,
}

impl<T: Scalar, C: Vector<Scalar = T>> Cells<T, C> {
    #[inline(always)]
    fn new(rows: Points<T>, columns: Points<T>) -> Self {
        Self {
            rows,
            columns,
            shape: core::marker::PhantomData,
        }
    }
}

impl<T: Scalar, C: Vector<Scalar = T>> Batch for Cells<T, C> {
    type Vector = Four<C>;

    #[inline(always)]
    unsafe fn load(self, axis: u32) -> (Four<C>, Four<C>) {
        // SAFETY: as in `Points::load`.
        unsafe {
            (
                Four::splat_quarters(self.rows.load(axis)),
                Four::repeat(self.columns.load(axis)),
            )
        }
    }

    #[inline(always)]
    fn row(self) -> Four<C> {
        Four::splat_quarters(Vector::counting(self.rows.number))
    }

    #[inline(always)]
    fn column(self) -> Four<C> {
        Four::repeat(C::counting(self.columns.number))
    }
}
