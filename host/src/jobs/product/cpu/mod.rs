//! The CPU schedule of `product`. A thread writes the start of its piece of a sheet column by column, and
//! makes the rest from what it has just written, which is in its cache. So most cells move in vectors,
//! and faults on fresh pages limit a large job.

pub(crate) mod chosen;
mod column;
pub(crate) mod evaluate;
pub(crate) mod sweep;
mod tile;

use std::ops::Range;

use tuplewise_gpu::jobs::product::{Choices, group_sizes, is_slow};

use super::chosen::{Split, Unranker};
use super::problem::{Problem, readable};
use crate::base::element::Bits;
use crate::base::memory::allocate;
use crate::runtime::cpu::Cpu;
use crate::runtime::parallel;
use crate::{Result, Table};
use chosen::{Cursor, Writer};
use column::Column;

/// Two fit in the first-level cache.
const BYTES_IN_A_TILE: usize = 12 << 10;
/// A group that is made from the last stays in the second-level cache, and repays finding what differs.
const MOST_BYTES_IN_A_GROUP: usize = 256 << 10;
const LEAST_ROWS_IN_A_GROUP: usize = 128;
/// The differences are repeated for so many rows or a multiple, which makes whole vectors.
const ROWS_IN_VECTORS: usize = 16;
/// Threads that share a huge page wait for each other's faults.
const BYTES_IN_A_PIECE: usize = 4 << 20;

pub(crate) struct Filler<'a, B> {
    cpu: &'a Cpu,
    problem: &'a Problem<'a, B>,
    lists: Vec<Table<'a, B>>,
    /// If the rows are choices.
    writer: Option<Writer<B>>,
}

/// From a digit to its value in the one list of some choices. Without a list they are indices.
fn value_in<B: Bits>(lists: &[Table<B>]) -> impl Fn(u64) -> B {
    let list = lists.first().and_then(Table::as_slice);
    move |digit| list.map_or_else(|| B::from_raw(digit), |list| list[digit as usize])
}

impl<'a, B: Bits> Filler<'a, B> {
    /// The memory for the places, and for copies of the lists that have gaps.
    pub fn bytes(problem: &Problem<B>) -> u64 {
        let lists = problem.lists.iter();
        let copies = lists.filter(|list| list.as_slice().is_none());
        let places = size_of_val(problem.places.as_slice()) as u64;
        let writer = Self::split(problem).map_or(0, |(choices, split)| {
            Unranker::bytes(choices)
                + Cursor::<B>::bytes(choices)
                + Writer::<B>::table_bytes(&split)
        });
        (copies.map(Table::bytes)).fold(places + writer, u64::saturating_add)
    }

    fn split(problem: &Problem<B>) -> Option<(Choices, Split)> {
        let (rows, most_bytes) = (problem.row_count(), problem.most_bytes_in_a_table);
        (problem.choices).map(|choices| (choices, Writer::<B>::split(choices, rows, most_bytes)))
    }

    pub fn new(cpu: &'a Cpu, problem: &'a Problem<'a, B>) -> Result<Self> {
        let lists: Vec<_> = problem.lists.iter().map(readable).collect::<Result<_>>()?;
        let writer = Self::split(problem)
            .map(|(choices, split)| Writer::new(choices, split, value_in(&lists)))
            .transpose()?;
        Ok(Self {
            cpu,
            problem,
            lists,
            writer,
        })
    }

    /// Does a share of the work of filling `output` with `rows`. Shares are counted in cells, and are whole rows' worth.
    pub fn fill(&self, rows: &Range<u64>, share: Range<usize>, output: &mut [B]) {
        match &self.writer {
            Some(writer) => self.fill_chosen(writer, rows, share, output),
            None => self.fill_grid(rows, share.start, &mut output[share]),
        }
    }

    /// A piece has all the columns of its rows in either layout, as they are found together.
    fn fill_chosen(
        &self,
        writer: &Writer<B>,
        rows: &Range<u64>,
        share: Range<usize>,
        output: &mut [B],
    ) {
        let (width, pitch) = (self.problem.width, self.problem.columns_in_a_sheet());
        let (first, end) = (share.start / width, share.end / width);
        let rows_in = |bytes: usize| (bytes / size_of::<B>() / pitch).max(1);
        let (in_a_piece, in_a_tile) = (
            rows_in(BYTES_IN_A_PIECE / (width / pitch)),
            rows_in(2 * BYTES_IN_A_TILE),
        );
        let in_a_piece = in_a_piece.max(LEAST_ROWS_IN_A_GROUP);
        let mut pieces = Vec::from_iter(
            (first..end)
                .step_by(in_a_piece)
                .map(|row| (row, Vec::new())),
        );
        for sheet in output.chunks_mut((rows.end - rows.start) as usize * pitch) {
            let parts = sheet[first * pitch..end * pitch].chunks_mut(in_a_piece * pitch);
            (pieces.iter_mut().zip(parts)).for_each(|((_, sheets), part)| sheets.push(part));
        }
        let fill_piece = |(row, mut sheets): (usize, Vec<&mut [B]>)| {
            let (count, mut cursor) = (sheets[0].len() / pitch, Cursor::default());
            for top in (0..count).step_by(in_a_tile) {
                let start = rows.start + (row + top) as u64;
                let tile = start..start + in_a_tile.min(count - top) as u64;
                writer.each_part(tile, &mut cursor, value_in(&self.lists), |part| {
                    for column in part.first_column..width {
                        match pitch {
                            1 => part.write(column, &mut sheets[column][top..], 1),
                            _ => part.write(column, &mut sheets[0][top * pitch + column..], pitch),
                        }
                    }
                });
            }
        };
        match pieces.len() {
            ..=1 => pieces.into_iter().for_each(fill_piece),
            _ => (self.cpu).install(|| parallel::for_each(pieces.into_iter(), fill_piece)),
        }
    }

    /// Fills `output` with the cells from `first` on of the result for `rows`. Both of its ends lie between
    /// rows of a sheet.
    fn fill_grid(&self, rows: &Range<u64>, first: usize, output: &mut [B]) {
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
        self.cpu.install(|| {
            parallel::for_each_chunk(output, length, &|start, piece| {
                fill_piece(first + start, piece)
            })
        });
    }

    fn fill_rows(&self, columns: Range<usize>, first_row: u64, output: &mut [B]) {
        let most_bytes = MOST_BYTES_IN_A_GROUP.min(size_of_val(output) / 8);
        let (group, _) = self.longest_group(&columns, most_bytes);
        if columns.len() > 1 && group >= LEAST_ROWS_IN_A_GROUP {
            self.fill_by_groups(columns, group, first_row, output);
        } else {
            self.fill_by_tiles(columns, first_row, output);
        }
    }

    /// The rows in the longest group within so many bytes, and all the rows that fit. Each is at least 1.
    fn longest_group(&self, columns: &Range<usize>, bytes: usize) -> (usize, usize) {
        let most_rows = (bytes / size_of::<B>() / columns.len()).max(1);
        let places = self.problem.places[columns.clone()].iter().copied();
        let mut sizes = group_sizes(places, &self.problem.varying);
        let group = sizes.find(|&rows| rows <= most_rows as u64).unwrap_or(1);
        (group as usize, most_rows)
    }

    /// Each group is the last, with the bits flipped in which their slow values differ. `output` has
    /// at least two groups.
    fn fill_by_groups(
        &self,
        columns: Range<usize>,
        group: usize,
        first_row: u64,
        output: &mut [B],
    ) {
        let width = columns.len();
        let rows_written = group + (group - (first_row % group as u64) as usize) % group;
        let (written, length) = (rows_written * width, group * width);
        self.fill_by_tiles(columns.clone(), first_row, &mut output[..written]);

        let columns = columns.map(|number| self.column(number)).enumerate();
        let slow: Vec<_> = columns
            .filter(|(_, column)| is_slow(column.place, group as u64))
            .collect();
        let rows_of_flips = (group / 16).min(256).next_multiple_of(ROWS_IN_VECTORS);
        let mut flips = vec![B::from_raw(0); rows_of_flips * width];
        let mut row = first_row + (rows_written - group) as u64;
        for start in (written..output.len()).step_by(length) {
            row += group as u64;
            let (before, after) = output.split_at_mut(start);
            let last = &before[start - length..];
            for &(offset, ref column) in &slow {
                let flip = B::from_raw(column.value(row).to_raw() ^ last[offset].to_raw());
                if flips[offset] != flip {
                    flips[offset..]
                        .iter_mut()
                        .step_by(width)
                        .for_each(|cell| *cell = flip);
                }
            }
            for (last, next) in last.chunks(flips.len()).zip(after.chunks_mut(flips.len())) {
                for ((last, flip), next) in last.iter().zip(&flips).zip(next) {
                    *next = B::from_raw(last.to_raw() ^ flip.to_raw());
                }
            }
        }
    }

    /// Each tile of whole groups starts as a copy of the last, and the columns that differ are written again.
    fn fill_by_tiles(&self, columns: Range<usize>, first_row: u64, output: &mut [B]) {
        let (width, (group, most_rows)) =
            (columns.len(), self.longest_group(&columns, BYTES_IN_A_TILE));
        let rows_in_a_tile = most_rows - most_rows % group;
        let length = output.len().min(rows_in_a_tile * width);

        let mut slow = Vec::new();
        for (offset, number) in columns.enumerate() {
            let column = self.column(number);
            column.write(first_row, &mut output[offset..length], width);
            slow.extend(is_slow(column.place, group as u64).then_some((offset, column, 0)));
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

/// The cells, row by row, of the rows with these numbers. If there are any, the lists are on the host.
pub(super) fn rows_at<B: Bits>(cpu: &Cpu, problem: &Problem<B>, numbers: &[u64]) -> Result<Vec<B>> {
    const CELLS_FOR_A_THREAD: usize = 1 << 14;
    let width = problem.width;
    let mut cells = allocate::<B>(numbers.len().saturating_mul(width))?;
    if cells.is_empty() {
        return Ok(cells);
    }
    let unranker = problem.choices.map(Unranker::new).transpose()?;
    let fill = |first: usize, chunk: &mut [B]| {
        let list = |column: usize| {
            problem
                .lists
                .get(column % problem.lists.len().max(1))
                .map(|list| list.on_host())
        };
        if let Some(unranker) = &unranker {
            let list = list(0);
            for (row, &number) in chunk.chunks_exact_mut(width).zip(&numbers[first / width..]) {
                unranker.each_digit(number, |column, digit| {
                    row[column] = list.map_or(B::from_raw(digit), |it| *it.cell(digit as usize, 0))
                });
            }
            return;
        }
        for (column, place) in problem.places.iter().enumerate() {
            let list = list(column);
            for (row, &number) in chunk.chunks_exact_mut(width).zip(&numbers[first / width..]) {
                let digit = place.digit(number);
                row[column] = list.map_or(B::from_raw(digit), |it| *it.cell(digit as usize, 0));
            }
        }
    };
    let length = CELLS_FOR_A_THREAD.next_multiple_of(width);
    match cells.len() <= length {
        true => fill(0, &mut cells),
        false => cpu.install(|| parallel::for_each_chunk(&mut cells, length, &fill)),
    }
    Ok(cells)
}
