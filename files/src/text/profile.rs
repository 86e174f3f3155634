//! What a row must be like to fit the table. The other guesses rest on this test.

use super::number::{is_missing, is_number, is_word};
use super::sample::{Row, Sample};
use super::totals::is_total;
use crate::select::Reading;

/// A table's width, and which of its columns hold numbers.
pub(super) struct Profile {
    /// The number of columns that the data fills.
    pub width: usize,
    /// The same, with any that trailing delimiters leave empty.
    pub padded_width: usize,
    pub is_numeric: Vec<bool>,
}

impl Profile {
    /// A column is numeric if it has no more words than numbers.
    pub(super) fn of(sample: &Sample, reading: Reading) -> Self {
        let body = Vec::from_iter(sample.body());
        let with_numbers = body
            .iter()
            .filter(|row| row.numbers > 0 && reading != Reading::Text);
        let widest = with_numbers.map(|row| row.filled).max();
        let width = widest
            .or(body.iter().map(|row| row.filled).max())
            .unwrap_or(0);
        let is_numeric = |column: usize| {
            // Titles and the header stand above the first number, and in the upper half.
            let cells = body.iter().map(|row| &row.cells[column]);
            let Some(first) = cells.clone().position(is_number) else {
                return false;
            };
            let present = cells
                .skip(first.min(body.len() / 2))
                .filter(|cell| !is_missing(cell));
            2 * present.clone().filter(|cell| is_number(cell)).count() >= present.count()
        };
        Self {
            width,
            padded_width: sample.width,
            is_numeric: (0..width).map(is_numeric).collect(),
        }
    }

    /// The profile of these rows of data, in which one word is enough to make a column of words.
    pub(super) fn of_data(&self, data: &[Row], width: usize) -> Self {
        let mut is_numeric = self.is_numeric.clone();
        for row in data {
            for (is_numeric, cell) in is_numeric.iter_mut().zip(row.cells.iter()) {
                *is_numeric &= !is_word(cell) || is_total(cell);
            }
        }
        Self {
            width,
            padded_width: width,
            is_numeric,
        }
    }

    pub(super) fn has_numbers(&self) -> bool {
        self.is_numeric.contains(&true)
    }

    pub(super) fn has_width(&self, row: &Row) -> bool {
        row.cells.len() >= self.width && row.filled <= self.padded_width
    }

    /// Whether the row has the table's width, and no word in a numeric column.
    pub(super) fn fits(&self, row: &Row) -> bool {
        let mut cells = row.cells.iter().zip(&self.is_numeric);
        self.has_width(row) && !cells.any(|(cell, &is_numeric)| is_numeric && is_word(cell))
    }

    /// Whether the row could be one of data with a fault: it has several numbers, or it fills half the
    /// width and a cell suits its column.
    pub(super) fn nearly_fits(&self, row: &Row) -> bool {
        let suits = |(cell, &is_numeric): (&[u8], &bool)| match is_numeric {
            true => is_number(cell) || cell.iter().any(u8::is_ascii_digit),
            false => !cell.is_empty(),
        };
        let mut cells = row.cells.iter().zip(&self.is_numeric);
        row.numbers > 1 || (2 * row.filled >= self.width && cells.any(suits))
    }
}
