//! A rectangle of a table.

use std::ops::Range;

pub(crate) struct Piece {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

impl Piece {
    pub fn values(&self) -> u64 {
        self.rows.len() as u64 * self.columns.len() as u64
    }
}
