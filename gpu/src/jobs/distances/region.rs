//! Which distances to compute, and where each goes.

use core::ops::Range;

use crate::math::index::pairs_before;
use crate::schedule::tiling::{Tile, Tiling};

/// The order of a matrix's values: row by row, each whole or, if condensed, right of the diagonal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Layout {
    pub columns: u64,
    pub is_condensed: bool,
}

impl Layout {
    /// The values in the rows before this one.
    #[inline(always)]
    pub fn row_start(self, row: u64) -> u64 {
        if self.is_condensed {
            pairs_before(row, self.columns)
        } else {
            row * self.columns
        }
    }

    /// Where the row's column 0 is, or would be. It can be before the first value, and then wraps.
    #[inline(always)]
    pub fn origin(self, row: u64) -> u64 {
        let left_out = if self.is_condensed { row + 1 } else { 0 };
        self.row_start(row).wrapping_sub(left_out)
    }

    /// From a row's origin to the next's, which wraps too; and how much less each later step is.
    #[inline(always)]
    pub fn steps(self, row: u64) -> (u64, u64) {
        let left_out = if self.is_condensed { row + 2 } else { 0 };
        (
            self.columns.wrapping_sub(left_out),
            self.is_condensed.into(),
        )
    }
}

/// A rectangle of a matrix, or the part of some rows that is right of the diagonal, in square tiles.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Region {
    tiling: Tiling,
    first_row: u64,
    row_end: u64,
    first_column: u64,
    pub column_end: u64,
    /// Whether only the cells `row < column` belong to it.
    pub is_upper: bool,
}

impl Region {
    /// The first `columns` cells of these rows. `side` is as for [`Tiling::new`].
    pub fn rectangle(rows: Range<u64>, columns: u64, side: u32) -> Self {
        Self {
            tiling: Tiling::new(rows.end - rows.start, Some(columns), side),
            first_row: rows.start,
            row_end: rows.end,
            first_column: 0,
            column_end: columns,
            is_upper: false,
        }
    }

    /// The cells `row < column < columns` of these rows.
    pub fn upper(rows: Range<u64>, columns: u64, side: u32) -> Self {
        Self {
            // These rows are the first of the smaller triangle that starts at them.
            tiling: Tiling::new(columns - rows.start, None, side),
            first_column: rows.start,
            is_upper: true,
            ..Self::rectangle(rows, columns, side)
        }
    }

    /// The same, with the rows above it back to a multiple of `alignment`.
    pub fn aligned(self, alignment: u32) -> Self {
        let top = self.first_row - self.first_row % u64::from(alignment);
        let new = if self.is_upper {
            Self::upper
        } else {
            Self::rectangle
        };
        new(top..self.row_end, self.column_end, self.tiling.side())
    }

    /// The most rows in a tile.
    #[inline(always)]
    pub fn tile_height(&self) -> u32 {
        (self.row_end - self.first_row).min(self.tiling.side().into()) as u32
    }

    pub fn tile_count(&self) -> u64 {
        self.tiling.tiles_above(self.row_end - self.first_row)
    }

    /// The tile with this number, which is below [`Region::tile_count`].
    #[inline(always)]
    pub fn tile(&self, number: u64) -> Tile {
        let tile = self.tiling.tile(number);
        let first_row = self.first_row + tile.first_row;
        Tile {
            first_row,
            first_column: self.first_column + tile.first_column,
            rows: (self.row_end - first_row).min(tile.rows.into()) as u32,
            ..tile
        }
    }

    /// As [`Region::tile`], but a rectangle's tiles are numbered down each column of a band of their rows. Those that
    /// run together then share both rows and columns in the cache.
    #[inline(always)]
    pub fn tile_in_bands(&self, mut number: u64) -> Tile {
        const BAND: u64 = 8;
        if !self.is_upper {
            let down = self.tiling.tiles_along(self.row_end - self.first_row);
            let across = self.tiling.tiles_along(self.column_end).max(1);
            let top = number / across / BAND * BAND;
            let (in_band, height) = (number - top * across, (down - top).clamp(1, BAND));
            number = (top + in_band % height) * across + in_band / height;
        }
        self.tile(number)
    }
}
