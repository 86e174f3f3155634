//! The `distances` job. After [`Prepare`], [`Strips`], [`Tiles`] or [`Expanded`] computes a [`region`] of the matrix.
//! [`Skinny`] takes a few prepared rows against very many that are not.

pub mod bits;
mod expanded;
mod norms;
mod prepare;
pub mod region;
mod skinny;
pub mod spread;
mod square;
mod strips;
mod tiles;

pub use expanded::Expanded;
pub use norms::FindNorms;
pub use prepare::{Prepare, Prepared};
pub use skinny::{LongAndShort, Skinny};
pub use square::{Mirror, ZeroDiagonal};
pub use strips::Strips;
pub use tiles::Tiles;

use crate::arch::global::Global;
use crate::arch::thread::block_idx_x;
use crate::arch::warp::WARP_SIZE;
use crate::math::vector::{Four, Scalar, Twice};
use crate::ops::metric::{Measure, Variant};
use crate::schedule::tiling::Tile;
use region::{Layout, Region};

/// A warp takes this many columns at once, and a thread four of them, a warp's width apart.
const COLUMNS_IN_A_BATCH: u32 = 4 * WARP_SIZE;

/// What those kernels compute. A launch has `2^slice_bits` blocks for each tile from `first_tile` on,
/// which take `rows_in_a_block` of its rows each, and together cover its height.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Work<T> {
    pub rows: Prepared<T>,
    pub columns: Prepared<T>,
    /// One for each axis, if the metric has factors, or if they are the sides of a periodic box.
    pub factors: Global<T>,
    /// Where the whole matrix would start. Only the region's cells need be allocated.
    pub output: Global<T>,
    pub layout: Layout,
    pub region: Region,
    pub first_tile: u64,
    pub slice_bits: u32,
    pub rows_in_a_block: u32,
    pub axes: u32,
    pub width: T,
    pub power: T,
}

impl<T: Scalar> Work<T> {
    /// This block's rows of its tile. There may be none.
    #[inline(always)]
    fn my_slice(&self) -> Tile {
        self.slice_of(self.region.tile(self.my_tile_number()))
    }

    #[inline(always)]
    fn my_tile_number(&self) -> u64 {
        self.first_tile + u64::from(block_idx_x() >> self.slice_bits)
    }

    #[inline(always)]
    fn slice_of(&self, tile: Tile) -> Tile {
        let top = (block_idx_x() & ((1 << self.slice_bits) - 1)) * self.rows_in_a_block;
        Tile {
            first_row: tile.first_row + u64::from(top),
            rows: tile.rows.saturating_sub(top).min(self.rows_in_a_block),
            ..tile
        }
    }

    /// # Safety
    /// The fields are as they say. The result's `factor` checks nothing: it is called only if there are
    /// factors, and only for an axis below `axes`.
    #[inline(always)]
    unsafe fn measure(&self) -> Measure<T, impl Fn(u32) -> T + Copy + use<T>> {
        let factors = self.factors;
        Measure {
            variant: Variant::loaded(self.axes),
            width: self.width,
            power: self.power,
            // SAFETY: there is a factor for each axis that is asked for, which the caller guarantees.
            factor: move |axis: u32| unsafe { factors.skip(axis.into()).load_vector() },
        }
    }
}

/// A value for each of a thread's columns in a batch, given its offset from the first.
#[inline(always)]
fn across_batch<T>(value: impl Fn(u32) -> T) -> Four<T> {
    Twice(
        Twice(value(0), value(WARP_SIZE)),
        Twice(value(2 * WARP_SIZE), value(3 * WARP_SIZE)),
    )
}

/// The indices of a thread's columns in a batch. The first may have wrapped below zero.
#[inline(always)]
fn column_indices<T: Scalar>(first: u64) -> Four<T> {
    across_batch(|offset| T::from_f64((first as i64 + i64::from(offset)) as f64))
}

/// Stores a thread's four `values` of a row, where `column + offset` is from 0 up to `count`.
///
/// # Safety
/// Those cells are the thread's own, and the first value belongs at `place`.
#[inline(always)]
unsafe fn store_batch<T: Scalar>(place: Global<T>, values: Four<T>, column: u32, count: u32) {
    crate::unrolled!(QUARTER in 0 1 2 3 => {
        if column.wrapping_add(QUARTER * WARP_SIZE) < count {
            let value = crate::math::vector::Vector::lanes(&values)[QUARTER as usize];
            // SAFETY: the column is below `count`, so the cell is allocated and this thread's own, which the
            // caller guarantees.
            unsafe { place.skip((QUARTER * WARP_SIZE).into()).store_streaming(value) };
        }
    });
}
