//! Writes combinations and permutations group by group: a head's cells repeat, and a tail's come from a table.

use std::ops::Range;

use tuplewise_gpu::jobs::product::{Choices, Group};

use crate::Result;
use crate::base::memory::allocate;
use crate::jobs::product::chosen::{Split, Unranker};

/// A table of so many stays in the second-level cache.
pub(crate) const MOST_BYTES_IN_A_TABLE: u64 = 128 << 10;
/// Nanoseconds to start a column of a group, to find a digit of its head, and to make a digit of the table.
const COST_OF_A_COLUMN: f64 = 5.0;
const COST_OF_A_HEAD_DIGIT: f64 = 15.0;
const COST_OF_A_TABLE_CELL: f64 = 4.0;
/// What a tail's cell costs more than a head's.
const COST_OF_A_TAIL_CELL: f64 = 0.4;

pub(crate) struct Writer {
    unranker: Unranker,
    split: Split,
    /// Column by column, or empty if they have one digit.
    tails: Vec<u32>,
}

/// The rows of one group that a [`Writer`] was asked for.
pub(crate) struct Part<'a> {
    /// Counted from the first that was asked for.
    pub rows: Range<usize>,
    writer: &'a Writer,
    group: &'a Group,
    first_tail: u64,
    /// The head's digits; and then, if there is a table, that of each place in a tail.
    digits: &'a [u64],
}

impl Writer {
    /// For a job of so many rows.
    pub fn split(choices: Choices, rows: u64, most_bytes: u64) -> Split {
        let cost = |split: &Split| {
            let (groups, cells) = (&split.groups, split.table_cells());
            let of_a_group = COST_OF_A_COLUMN * choices.width() as f64
                + COST_OF_A_HEAD_DIGIT * groups.head_width() as f64;
            (cells <= most_bytes / 4).then(|| {
                of_a_group / split.mean
                    + COST_OF_A_TAIL_CELL * groups.tail_width() as f64
                    + COST_OF_A_TABLE_CELL * cells as f64 / rows.max(1) as f64
            })
        };
        Split::cheapest(choices, cost).expect("tails of one digit need no table")
    }

    pub fn bytes(choices: Choices, split: &Split) -> u64 {
        Unranker::bytes(choices) + 4 * split.table_cells() + 8 * choices.width()
    }

    pub fn new(choices: Choices, split: Split) -> Result<Self> {
        let mut tails = allocate(split.table_cells() as usize)?;
        if !tails.is_empty() {
            let pitch = split.groups.longest() as usize;
            split.each_tail(|number, digits| {
                let cells = tails[number..].iter_mut().step_by(pitch);
                (cells.zip(digits)).for_each(|(cell, &digit)| *cell = digit as u32);
            });
        }
        Ok(Self {
            unranker: Unranker::new(choices)?,
            split,
            tails,
        })
    }

    /// Gives `visit` these rows, of which there are some, in order. `digits` is scratch that only this writer uses.
    #[inline(always)]
    pub fn each_part(&self, rows: Range<u64>, digits: &mut Vec<u64>, mut visit: impl FnMut(Part)) {
        let (groups, binomials) = (&self.split.groups, &self.unranker.binomials[..]);
        let head_width = groups.head_width() as usize;
        let places = groups.places() * u64::from(!self.tails.is_empty());
        // SAFETY: the table was filled for these choices.
        let (mut number, mut row) = (unsafe { groups.of_row(rows.start, binomials) }, rows.start);
        while row < rows.end {
            let is_new = digits.is_empty();
            digits.resize(head_width + places as usize, 0);
            let set = |column: u64, digit| digits[column as usize] = digit;
            // SAFETY: as above.
            let group = unsafe { groups.find(number, binomials, set) };
            if is_new || groups.permutes() {
                for (place, digit) in (0..).zip(&mut digits[head_width..]) {
                    *digit = groups.digit(&group, place);
                }
            }
            let end = group.rows.end.min(rows.end);
            visit(Part {
                rows: (row - rows.start) as usize..(end - rows.start) as usize,
                writer: self,
                group: &group,
                first_tail: groups.longest() - (group.rows.end - row),
                digits,
            });
            (number, row) = (number + 1, end);
        }
    }
}

impl Part<'_> {
    /// Writes the `value` of each of a column's digits to the first of `cells`, and to every `pitch`th after it.
    #[inline(always)]
    pub fn write<T: Copy>(
        &self,
        column: usize,
        value: impl Fn(u64) -> T,
        cells: &mut [T],
        pitch: usize,
    ) {
        let (groups, tails) = (&self.writer.split.groups, &self.writer.tails);
        let (head, left) = self.digits.split_at(groups.head_width() as usize);
        let count = self.rows.len();
        assert!(cells.len() > (count - 1) * pitch);
        // SAFETY: the loops below keep the rows under `count`, and the last of those was asserted.
        let mut set = |row: usize, value| unsafe { *cells.get_unchecked_mut(row * pitch) = value };
        if let Some(&digit) = head.get(column) {
            let value = value(digit);
            (0..count).for_each(|row| set(row, value));
        } else if tails.is_empty() {
            let digit = |row: usize| groups.digit(self.group, self.first_tail + row as u64);
            (0..count).for_each(|row| set(row, value(digit(row))));
        } else {
            let first =
                (column - head.len()) * groups.longest() as usize + self.first_tail as usize;
            let places = tails[first..][..count].iter().enumerate();
            places.for_each(|(row, &place)| set(row, value(left[place as usize])));
        }
    }
}
