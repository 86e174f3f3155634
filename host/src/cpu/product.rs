//! The CPU schedule of `product`. A thread fills its piece of a sheet in tiles of whole groups, which
//! stay in its cache. Each tile starts as a copy of the last, and only the columns that differ are
//! written again. So most cells move at the speed of `memcpy`, and faults on fresh pages limit a large job.

use std::ops::Range;

use rayon::prelude::*;
use tuplewise_gpu::index::Place;
use tuplewise_gpu::product::{group_sizes, is_slow};

use super::Cpu;
use crate::element::Bits;
use crate::product::problem::{Problem, readable};
use crate::{Result, Table};

/// Two fit in the first-level cache.
const BYTES_IN_A_TILE: usize = 12 << 10;
/// Threads that share a huge page wait for each other's faults.
const BYTES_IN_A_PIECE: usize = 4 << 20;

pub(crate) struct Filler<'a, B> {
    cpu: &'a Cpu,
    problem: &'a Problem<'a, B>,
    lists: Vec<Table<'a, B>>,
}

impl<'a, B: Bits> Filler<'a, B> {
    /// The memory for the places, and for copies of the lists that have gaps.
    pub fn bytes(problem: &Problem<B>) -> u64 {
        let lists = problem.lists.iter();
        let copies = lists.filter(|list| list.as_slice().is_none());
        let places = size_of_val(problem.places.as_slice()) as u64;
        copies.map(Table::bytes).fold(places, u64::saturating_add)
    }

    pub fn new(cpu: &'a Cpu, problem: &'a Problem<'a, B>) -> Result<Self> {
        Ok(Self {
            cpu,
            problem,
            lists: problem.lists.iter().map(readable).collect::<Result<_>>()?,
        })
    }

    /// Fills `output` with the cells from `first` on of the result for `rows`. Both of its ends lie between
    /// rows of a sheet.
    pub fn fill(&self, rows: &Range<u64>, first: usize, output: &mut [B]) {
        let width = self.problem.columns_in_a_sheet();
        let cells_in_a_sheet = (rows.end - rows.start) as usize * width;
        let fill_piece = |mut cell: usize, mut piece: &mut [B]| {
            while !piece.is_empty() {
                let (sheet, within) = (cell / cells_in_a_sheet, cell % cells_in_a_sheet);
                let part;
                (part, piece) = piece.split_at_mut(piece.len().min(cells_in_a_sheet - within));
                let row = rows.start + (within / width) as u64;
                self.fill_rows(sheet..sheet + width, row, part);
                cell += part.len();
            }
        };
        let length = (BYTES_IN_A_PIECE / size_of::<B>()).next_multiple_of(width);
        if output.len() <= length {
            return fill_piece(first, output);
        }
        let pieces = output.par_chunks_mut(length).enumerate();
        self.cpu.install(|| {
            pieces.for_each(|(number, piece)| fill_piece(first + number * length, piece));
        });
    }

    fn fill_rows(&self, columns: Range<usize>, first_row: u64, output: &mut [B]) {
        let (places, width) = (&self.problem.places[columns.clone()], columns.len());
        let most_rows = (BYTES_IN_A_TILE / size_of::<B>() / width).max(1);
        let group = group_sizes(places.iter().copied(), &self.problem.varying)
            .find(|&rows| rows <= most_rows as u64)
            .unwrap_or(1);
        let rows_in_a_tile = most_rows - most_rows % group as usize;
        let length = output.len().min(rows_in_a_tile * width);

        let mut slow = Vec::new();
        for (offset, number) in columns.enumerate() {
            let column = self.column(number);
            column.write(first_row, &mut output[offset..length], width);
            slow.extend(is_slow(column.place, group).then_some((offset, column, 0)));
        }
        let mut row = first_row;
        for start in (length..output.len()).step_by(length) {
            let (before, end) = (row, output.len().min(start + length));
            row += rows_in_a_tile as u64;
            // Each column knows the row where the value that it had at `before` ends.
            let differs = |run_end: u64| run_end.saturating_sub(row) < rows_in_a_tile as u64;
            for (_, column, run_end) in slow.iter_mut().filter(|slow| slow.2 <= before) {
                *run_end = before + column.run_from(before);
            }
            if slow.iter().filter(|slow| differs(slow.2)).count() < width {
                output.copy_within(start - length..end - length, start);
            }
            for (offset, column, _) in slow.iter().filter(|slow| differs(slow.2)) {
                column.write(row, &mut output[start + offset..end], width);
            }
        }
    }

    fn column(&self, number: usize) -> Column<'_, B> {
        let list = number.checked_rem(self.lists.len());
        Column {
            place: self.problem.places[number],
            list: list.and_then(|list| self.lists[list].as_slice()),
        }
    }
}

struct Column<'a, B> {
    place: Place,
    /// `None` for indices.
    list: Option<&'a [B]>,
}

impl<B: Bits> Column<'_, B> {
    /// The number of rows, from this one on, that have its value.
    fn run_from(&self, row: u64) -> u64 {
        self.place.stride() - row % self.place.stride()
    }

    /// Writes the values from `row` on to the first of `cells`, and to every `pitch`th after it.
    fn write(&self, row: u64, cells: &mut [B], pitch: usize) {
        match (self.list, pitch) {
            (Some(list), 1) => self.write_with(row, cells, 1, |digits| slice(list, digits)),
            (Some(list), _) => self.write_with(row, cells, pitch, |digits| slice(list, digits)),
            (None, 1) => self.write_with(row, cells, 1, |digits| digits.map(B::from_raw)),
            (None, _) => self.write_with(row, cells, pitch, |digits| digits.map(B::from_raw)),
        }
    }

    /// Inlined, so that the loops for a pitch of 1 use vectors.
    #[inline(always)]
    fn write_with<I: Iterator<Item = B>>(
        &self,
        row: u64,
        cells: &mut [B],
        pitch: usize,
        values: impl Fn(Range<u64>) -> I,
    ) {
        let (radix, stride) = (self.place.radix(), self.place.stride());
        let count = cells.len().div_ceil(pitch);
        // SAFETY: the loops below keep the rows under `count`.
        let mut set = |row: usize, value| unsafe { *cells.get_unchecked_mut(row * pitch) = value };
        let (mut done, mut digit, mut run) = (0, self.place.digit(row), self.run_from(row));
        if radix == 1 {
            run = u64::MAX;
        }
        while done < count {
            if stride == 1 && radix > 1 {
                let length = (radix - digit).min((count - done) as u64);
                let rows = done..done + length as usize;
                done = rows.end;
                let values = values(digit..digit + length);
                rows.zip(values).for_each(|(row, value)| set(row, value));
            } else {
                for value in values(digit..radix) {
                    let end = done + run.min((count - done) as u64) as usize;
                    (done..end).for_each(|row| set(row, value));
                    (done, run) = (end, stride);
                    if done == count {
                        break;
                    }
                }
            }
            digit = 0;
        }
    }
}

fn slice<B: Copy>(list: &[B], digits: Range<u64>) -> impl Iterator<Item = B> {
    list[digits.start as usize..digits.end as usize]
        .iter()
        .copied()
}
