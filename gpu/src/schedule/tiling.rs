//! Square tiles over the pairs, numbered row by row. Rows are points of the first set, and columns
//! are points of the second. Of a triangle, only tiles that hold pairs get a number.

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::math::index::{Triangle, pairs_before};

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Tiling {
    rows: u64,
    columns: u64,
    side: u32,
    is_triangle: u32,
}

impl Tiling {
    /// A pair's place in a tile, `row * side + column`, must be exact in an `f32`.
    pub const LONGEST_SIDE: u32 = 4096;

    /// Tiles the pairs `i < j` of `rows` points or, given `columns`, all `rows * columns` pairs.
    /// Their number must fit 64 bits, and `side` is a power of two up to [`Tiling::LONGEST_SIDE`].
    pub fn new(rows: u64, columns: Option<u64>, side: u32) -> Self {
        debug_assert!(side.is_power_of_two() && side <= Self::LONGEST_SIDE);
        Self {
            rows,
            columns: columns.unwrap_or(rows),
            side,
            is_triangle: columns.is_none().into(),
        }
    }

    pub fn side(&self) -> u32 {
        self.side
    }

    #[inline(always)]
    pub fn order(&self) -> PairOrder {
        PairOrder {
            columns: self.columns,
            is_triangle: self.is_triangle != 0,
        }
    }

    pub fn tile_count(&self) -> u64 {
        match self.triangle() {
            Some(triangle) => triangle.len(),
            None => self.tiles_along(self.rows) * self.tiles_along(self.columns),
        }
    }

    /// The tiles that have any of the first `rows`. They are numbered first.
    pub fn tiles_above(&self, rows: u64) -> u64 {
        let (down, across) = (self.tiles_along(rows), self.tiles_along(self.columns));
        match self.triangle() {
            Some(_) => pairs_before(down, across + 1),
            None => down * across,
        }
    }

    /// The tile with this number, which is below [`Tiling::tile_count`].
    #[inline(always)]
    pub fn tile(&self, number: u64) -> Tile {
        let (down, across) = match self.triangle() {
            Some(triangle) => triangle.pair(number).unwrap_or_default(),
            None => {
                let per_row = self.tiles_along(self.columns).max(1);
                (number / per_row, number % per_row)
            }
        };
        let side = u64::from(self.side);
        let (first_row, first_column) = (down * side, across * side);
        Tile {
            first_row,
            first_column,
            rows: (self.rows - first_row).min(side) as u32,
            columns: (self.columns - first_column).min(side) as u32,
            on_diagonal: self.is_triangle != 0 && down == across,
        }
    }

    #[inline(always)]
    fn triangle(&self) -> Option<Triangle> {
        Triangle::with_diagonal(self.tiles_along(self.rows)).filter(|_| self.is_triangle != 0)
    }

    #[inline(always)]
    pub(crate) fn tiles_along(&self, points: u64) -> u64 {
        // A shift, as the GPU has no integer division.
        let whole = points >> self.side.trailing_zeros();
        whole + u64::from(points & u64::from(self.side - 1) != 0)
    }
}

/// Numbers a job's pairs, by `i` and then by `j`.
#[derive(Clone, Copy)]
pub struct PairOrder {
    /// The points that can be `j`.
    pub columns: u64,
    /// Whether only `i < j` is a pair.
    pub is_triangle: bool,
}

impl PairOrder {
    /// The pairs whose first point is below `i`.
    #[inline(always)]
    pub fn before(self, i: u64) -> u64 {
        if self.is_triangle {
            pairs_before(i, self.columns)
        } else {
            i * self.columns
        }
    }

    #[inline(always)]
    pub fn number(self, i: u64, j: u64) -> u64 {
        self.before(i) + if self.is_triangle { j - i - 1 } else { j }
    }

    /// The pair that has this number.
    pub fn pair(self, number: u64) -> (u64, u64) {
        match Triangle::new(self.columns).filter(|_| self.is_triangle) {
            Some(triangle) => triangle.pair(number).unwrap_or_default(),
            None => (number / self.columns, number % self.columns),
        }
    }
}

/// Inside a tile, rows and columns count from its corner.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tile {
    pub first_row: u64,
    pub first_column: u64,
    pub rows: u32,
    pub columns: u32,
    /// Whether only `row < column` is a pair.
    pub on_diagonal: bool,
}

/// How many of a rectangle's cells are pairs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Coverage {
    None,
    Some,
    All,
}

impl Tile {
    /// For batches that know their own indices.
    pub(crate) const ORIGIN: Self = Self {
        first_row: 0,
        first_column: 0,
        rows: 0,
        columns: 0,
        on_diagonal: false,
    };

    /// Of a rectangle that starts inside the tile, and may reach past it.
    #[inline(always)]
    pub fn coverage(&self, rows: Range<u32>, columns: Range<u32>) -> Coverage {
        let ragged = rows.end > self.rows || columns.end > self.columns;
        if self.on_diagonal && columns.end <= rows.start + 1 {
            Coverage::None
        } else if ragged || (self.on_diagonal && columns.start < rows.end) {
            Coverage::Some
        } else {
            Coverage::All
        }
    }
}
