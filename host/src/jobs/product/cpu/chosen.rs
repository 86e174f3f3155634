//! Writes combinations and permutations group by group: a head's cells repeat, and a tail's come from a table.

use std::ops::Range;

use bytemuck::Zeroable;
use tuplewise_gpu::jobs::product::{Choices, Group};

use crate::Result;
use crate::base::memory::allocate;
use crate::jobs::product::chosen::{Split, Unranker};

/// Most groups read only the end of a table, and that stays in the second-level cache.
const MOST_BYTES_IN_A_TABLE: u64 = 1 << 20;
/// As many as a byte can name.
const VALUES_IN_A_PALETTE: usize = 256;
/// Nanoseconds to start writing a column of a group, and to make a cell of the table.
const COST_OF_A_COLUMN: f64 = 6.0;
const COST_OF_A_TABLE_CELL: f64 = 4.0;
/// To step to the next head of combinations, and to pass over a column of it.
const COST_OF_A_STEP: f64 = 25.0;
const COST_OF_A_KEPT_COLUMN: f64 = 1.5;
/// To find and write a column of a permutation's head, and a value of its palette.
const COST_OF_A_HEAD_DIGIT: f64 = 30.0;
const COST_OF_A_PLACE: f64 = 1.5;
/// What a tail's cell costs more than a head's, if it is copied and if it is picked from a palette.
const COST_OF_A_COPIED_CELL: f64 = 0.03;
const COST_OF_A_PICKED_CELL: f64 = 0.3;

pub(crate) struct Writer<T> {
    unranker: Unranker,
    split: Split,
    tails: Tails<T>,
}

/// A table has them column by column.
enum Tails<T> {
    /// They have one digit, and need no table.
    Counted,
    /// Those of combinations, which mean the same in every group.
    Values(Vec<T>),
    /// Those of permutations, as places in the palette of the values that a head leaves.
    Places(Vec<u8>),
}

/// The group that a [`Writer`] has reached on one thread, from which the next is a short step.
pub(crate) struct Cursor<T> {
    group: Group,
    number: u64,
    head: Vec<u64>,
    /// For each column of the head, the first row that has yet to be written.
    starts: Vec<usize>,
    palette: [T; VALUES_IN_A_PALETTE],
}

impl<T> Cursor<T> {
    pub fn bytes(choices: Choices) -> u64 {
        16 * choices.width()
    }
}

impl<T: Zeroable + Copy> Default for Cursor<T> {
    fn default() -> Self {
        Self {
            group: Group::default(),
            number: 0,
            head: Vec::new(),
            starts: Vec::new(),
            palette: [T::zeroed(); VALUES_IN_A_PALETTE],
        }
    }
}

/// The rows of one group that a [`Writer`] was asked for.
pub(crate) struct Part<'a, T, F> {
    /// The columns before it go on as they are in the next part, which writes them.
    pub first_column: usize,
    /// Counted from the first that was asked for.
    rows: Range<usize>,
    first_tail: u64,
    writer: &'a Writer<T>,
    cursor: &'a Cursor<T>,
    value: &'a F,
}

impl<T: Zeroable + Copy> Writer<T> {
    /// For a job of so many rows, which can spare so much for a table.
    pub fn split(choices: Choices, rows: u64, most_bytes: u64) -> Split {
        let cost = |split: &Split| {
            let groups = &split.groups;
            let (head, tail) = (groups.head_width() as f64, groups.tail_width() as f64);
            let places = Self::places(split);
            let (of_a_group, of_a_cell) = match groups.permutes() {
                true => (
                    COST_OF_A_HEAD_DIGIT * head + COST_OF_A_PLACE * places as f64,
                    COST_OF_A_PICKED_CELL,
                ),
                false => (
                    COST_OF_A_STEP + COST_OF_A_KEPT_COLUMN * head,
                    COST_OF_A_COPIED_CELL,
                ),
            };
            let fits = Self::table_bytes(split) <= most_bytes.min(MOST_BYTES_IN_A_TABLE);
            (fits && places <= VALUES_IN_A_PALETTE as u64).then(|| {
                (of_a_group + COST_OF_A_COLUMN * tail) / split.mean
                    + of_a_cell * tail
                    + COST_OF_A_TABLE_CELL * split.table_cells() as f64 / rows.max(1) as f64
            })
        };
        Split::cheapest(choices, cost).expect("tails of one digit need no table")
    }

    /// How many values of the palette are in use.
    fn places(split: &Split) -> u64 {
        split.groups.places() * u64::from(split.groups.permutes() && split.table_cells() > 0)
    }

    pub fn table_bytes(split: &Split) -> u64 {
        let of_a_cell = match split.groups.permutes() {
            true => 1,
            false => size_of::<T>() as u64,
        };
        split.table_cells().saturating_mul(of_a_cell)
    }

    /// `value` gives that of a digit.
    pub fn new(choices: Choices, split: Split, value: impl Fn(u64) -> T) -> Result<Self> {
        let first_place = split.groups.first_place();
        let tails = if split.table_cells() == 0 {
            Tails::Counted
        } else if split.groups.permutes() {
            Tails::Places(table(&split, |place| place as u8)?)
        } else {
            Tails::Values(table(&split, |place| value(first_place + place))?)
        };
        Ok(Self {
            unranker: Unranker::new(choices)?,
            split,
            tails,
        })
    }

    /// Gives `visit` these rows, of which there are some, in order. Only this writer uses the cursor, and `value` is
    /// as for [`Writer::new`].
    #[inline(always)]
    pub fn each_part<F: Fn(u64) -> T>(
        &self,
        rows: Range<u64>,
        cursor: &mut Cursor<T>,
        value: F,
        mut visit: impl FnMut(Part<T, F>),
    ) {
        let (groups, binomials) = (&self.split.groups, &self.unranker.binomials[..]);
        if !cursor.group.rows.contains(&rows.start) {
            // SAFETY: the table was filled for these choices.
            let number = unsafe { groups.of_row(rows.start, binomials) };
            self.seek(cursor, number, &value);
        }
        cursor.starts.fill(0);
        let mut row = rows.start;
        loop {
            let end = cursor.group.rows.end.min(rows.end);
            let written = (end - rows.start) as usize;
            let risen = groups
                .first_to_rise(&cursor.head)
                .filter(|_| end < rows.end);
            visit(Part {
                first_column: risen.unwrap_or(0),
                rows: (row - rows.start) as usize..written,
                first_tail: groups.longest() - (cursor.group.rows.end - row),
                writer: self,
                cursor,
                value: &value,
            });
            if end == rows.end {
                return;
            }
            if let Some(column) = risen {
                // SAFETY: the table was filled for these choices, and this column is the one to rise.
                let length = unsafe { groups.raise(&mut cursor.head, column, binomials) };
                (cursor.number, cursor.group.rows) = (cursor.number + 1, end..end + length);
            } else {
                self.seek(cursor, cursor.number + 1, &value);
            }
            cursor.starts[risen.unwrap_or(0)..].fill(written);
            row = end;
        }
    }

    #[inline(never)]
    fn seek(&self, cursor: &mut Cursor<T>, number: u64, value: &impl Fn(u64) -> T) {
        let (groups, binomials) = (&self.split.groups, &self.unranker.binomials[..]);
        cursor.head.resize(groups.head_width() as usize, 0);
        cursor.starts.resize(cursor.head.len(), 0);
        let set = |column: u64, digit| cursor.head[column as usize] = digit;
        // SAFETY: the table was filled for these choices.
        cursor.group = unsafe { groups.find(number, binomials, set) };
        cursor.number = number;
        let palette = &mut cursor.palette[..Self::places(&self.split) as usize];
        for (place, cell) in (0..).zip(palette) {
            *cell = value(groups.digit(&cursor.group, place));
        }
    }
}

fn table<T: Zeroable>(split: &Split, cell: impl Fn(u64) -> T) -> Result<Vec<T>> {
    let mut table = allocate(split.table_cells() as usize)?;
    let pitch = split.groups.longest() as usize;
    split.each_tail(|number, places| {
        let cells = table[number..].iter_mut().step_by(pitch);
        (cells.zip(places)).for_each(|(it, &place)| *it = cell(place));
    });
    Ok(table)
}

impl<T: Copy, F: Fn(u64) -> T> Part<'_, T, F> {
    /// Writes a column from `first_column` on. `cells` has one for each row that was asked for, `pitch` apart.
    #[inline(always)]
    pub fn write(&self, column: usize, cells: &mut [T], pitch: usize) {
        let (groups, cursor, rows) = (&self.writer.split.groups, self.cursor, self.rows.clone());
        assert!(cells.len() > (rows.end - 1) * pitch);
        // SAFETY: the loops below keep the rows under `rows.end`, and the last of those was asserted.
        let mut set = |row: usize, value| unsafe { *cells.get_unchecked_mut(row * pitch) = value };
        let Some(in_tail) = column.checked_sub(cursor.head.len()) else {
            let value = (self.value)(cursor.head[column]);
            return (cursor.starts[column]..rows.end).for_each(|row| set(row, value));
        };
        let first = || in_tail * groups.longest() as usize + self.first_tail as usize;
        match &self.writer.tails {
            Tails::Values(values) => {
                let values = &values[first()..][..rows.len()];
                rows.zip(values).for_each(|(row, &value)| set(row, value));
            }
            Tails::Places(places) => {
                let places = &places[first()..][..rows.len()];
                (rows.zip(places))
                    .for_each(|(row, &place)| set(row, cursor.palette[usize::from(place)]));
            }
            Tails::Counted => {
                // The digits are consecutive up to the next that a permutation's head has taken.
                let mut row = rows.start;
                while row < rows.end {
                    let place = self.first_tail + (row - rows.start) as u64;
                    let digit = groups.digit(&cursor.group, place);
                    let later = cursor.head.iter().filter(|&&taken| taken > digit);
                    let run = later.fold((rows.end - row) as u64, |run, it| run.min(it - digit));
                    (0..run).for_each(|it| set(row + it as usize, (self.value)(digit + it)));
                    row += run as usize;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jobs::product::chosen::Rule;

    /// The rows of the Cartesian power that the rule allows.
    fn filtered(rule: Rule, n: u64, k: u32) -> Vec<Vec<u64>> {
        let row = |number| Vec::from_iter((0..k).rev().map(|place| number / n.pow(place) % n));
        let is_allowed = |row: &Vec<u64>| match rule {
            Rule::Combinations => row.is_sorted_by(|a, b| a < b),
            Rule::WithReplacement => row.is_sorted(),
            Rule::Permutations => (1..row.len()).all(|it| !row[..it].contains(&row[it])),
        };
        (0..n.pow(k)).map(row).filter(is_allowed).collect()
    }

    /// A job takes long tails only if it is large.
    #[test]
    fn every_split_writes_any_windows_with_one_cursor() {
        let (mut random, value) = (fastrand::Rng::with_seed(1), |digit| 200 - 3 * digit);
        let shapes = [(1, 1), (9, 1), (40, 2), (12, 3), (9, 5), (7, 6), (6, 6)];
        for rule in [
            Rule::Combinations,
            Rule::WithReplacement,
            Rule::Permutations,
        ] {
            for (n, k) in shapes {
                let (all, width) = (filtered(rule, n, k), k as usize);
                let choices = rule.map(n, width).unwrap();
                for tail in 1..=u64::from(k) {
                    let is_it = |split: &Split| (split.groups.tail_width() == tail).then_some(0.0);
                    let split = Split::cheapest(choices, is_it).unwrap();
                    let writer = Writer::new(choices, split, value).unwrap();
                    let (mut cursor, mut start) = (Cursor::default(), 0);
                    for _ in 0..40 {
                        if start == all.len() || random.bool() {
                            start = random.usize(..all.len());
                        }
                        let end = all.len().min(start + random.usize(1..150));
                        let mut cells = vec![0; (end - start) * width];
                        writer.each_part(start as u64..end as u64, &mut cursor, value, |part| {
                            for column in part.first_column..width {
                                part.write(column, &mut cells[column..], width);
                            }
                        });
                        let expected = all[start..end].iter().flatten().map(|&it| value(it));
                        assert!(expected.eq(cells), "{rule:?}, {k} of {n}, {tail}, {start}");
                        start = end;
                    }
                }
            }
        }
    }
}
