//! Cuts a table into pieces for threads, launches and transfers.
//!
//! A piece has a power of two of tiles, so its result is a node of each of its columns' one tree,
//! and how a table is cut changes no bit.

use super::Part;
use crate::data::piece::Piece;

/// Pieces that go down each band of columns in turn.
#[derive(Clone, Copy)]
pub(super) struct Pieces {
    rows: usize,
    width: usize,
    /// The most rows and columns in one.
    pub shape: (usize, usize),
}

impl Pieces {
    /// Each has `band` columns, and from one tile up to `most_rows`.
    pub fn new(part: &Part, tile_rows: u64, most_rows: u64, band: usize) -> Self {
        let tiles = (most_rows / tile_rows).max(1);
        let rows = if most_rows >= part.rows as u64 {
            part.rows
        } else {
            (tile_rows << tiles.ilog2()).min(part.rows as u64) as usize
        };
        Self {
            rows: part.rows,
            width: part.width,
            shape: (rows, band.clamp(1, part.width)),
        }
    }

    pub fn count(self) -> u64 {
        self.in_a_band() * self.width.div_ceil(self.shape.1) as u64
    }

    pub fn get(self, number: u64) -> Piece {
        let row = (number % self.in_a_band()) as usize * self.shape.0;
        let column = (number / self.in_a_band()) as usize * self.shape.1;
        Piece {
            rows: row..self.rows.min(row + self.shape.0),
            columns: column..self.width.min(column + self.shape.1),
        }
    }

    pub fn in_a_band(self) -> u64 {
        self.rows.div_ceil(self.shape.0) as u64
    }
}

/// The most memory that the tree of a band's pieces takes for each column.
pub(super) fn tree_bytes_for_a_column(part: &Part, tile_rows: u64) -> u64 {
    let levels = (part.rows as u64).div_ceil(tile_rows).ilog2() + 2;
    u64::from(levels) * part.partial_bytes()
}
