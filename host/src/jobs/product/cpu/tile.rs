//! One tile of a function of a product's rows, on one thread.
//!
//! ```text
//!              chunk      chunk
//!           +----------+----------   A chunk's fast cells are written out once, with whatever a formula
//!  group 0  |          |             makes of them alone. Then each group in turn sets the slow cells,
//!  group 1  |          |             and has the function fill the chunk's values, in the L1 cache.
//! ```

use std::ops::Range;

use tuplewise_gpu::jobs::product::{Ranking, Tile};
use tuplewise_gpu::math::vector::{Four, MOST_LANES, Scalar, Vector};
use tuplewise_gpu::ops::formula::Purpose;
use tuplewise_gpu::ops::reduce::{BATCHES_IN_A_RUN, Reduce, Summary, Together};

use super::chosen::{Cursor, Writer};
use super::evaluate::Evaluator;
use crate::formula::interpret::Input;
use crate::jobs::product::mapped::List;
use crate::jobs::product::mapped::problem::Problem;
use crate::runtime::frame::Memory;
use crate::runtime::simd::{InstructionSet, Simd, Vectorised};

/// A dozen values of so many bytes fit the L1 cache.
pub(super) const BYTES_IN_A_CHUNK: usize = 2048;
/// The groups whose sums are added one after another.
const GROUPS_IN_A_PART: usize = 256;

/// All that threads share.
pub(super) struct Shared<'a, T> {
    pub instruction_set: InstructionSet,
    pub problem: &'a Problem<'a, T>,
    /// The problem's lists, where those that are stored are slices on the host.
    pub lists: Vec<List<'a, T>>,
    /// Where each of the problem's cells goes. Those that change are slow.
    pub cells: Vec<Input>,
    /// If the rows are choices, all of whose cells are fast here.
    pub writer: Option<Writer<T>>,
}

/// A thread's own.
pub(super) struct Scratch<T> {
    pub memory: Memory<T>,
    /// For a sweep that collects: a bit for each row of a tile that is found, and its value.
    pub is_found: Vec<u64>,
    pub values: Vec<T>,
    /// The writer's.
    pub cursor: Cursor<T>,
}

impl<T: Copy> Scratch<T> {
    /// The rows that the last sweep, of this tile, collected.
    pub fn take_found(&mut self, tile: Tile) -> (Vec<u64>, Vec<T>) {
        let words = &mut self.is_found[..(tile.groups * tile.length).div_ceil(64) as usize];
        let count = words.iter().map(|word| word.count_ones() as usize).sum();
        let (mut rows, mut values) = (Vec::with_capacity(count), Vec::with_capacity(count));
        for (number, word) in words.iter_mut().enumerate() {
            while *word != 0 {
                let place = 64 * number + word.trailing_zeros() as usize;
                rows.push(tile.first_row + place as u64);
                values.push(self.values[place]);
                *word &= *word - 1;
            }
        }
        (rows, values)
    }
}

pub(super) struct Work<'a, T> {
    shared: &'a Shared<'a, T>,
    evaluator: &'a Evaluator,
    ranking: Ranking<T>,
    tile: Tile,
    scratch: &'a mut Scratch<T>,
}

impl<'a, T> Work<'a, T> {
    /// # Safety
    /// The evaluator, the shared cells and the scratch's memory are of one frame, which has a chunk's lanes.
    pub unsafe fn new(
        shared: &'a Shared<'a, T>,
        evaluator: &'a Evaluator,
        ranking: Ranking<T>,
        tile: Tile,
        scratch: &'a mut Scratch<T>,
    ) -> Self {
        Self {
            shared,
            evaluator,
            ranking,
            tile,
            scratch,
        }
    }
}

impl<T: Simd> Vectorised<T> for Work<'_, T> {
    type Output = Summary;

    #[inline(always)]
    fn run<R: Vector<Scalar = T, Register = R>>(self) -> Summary {
        let Self {
            shared,
            evaluator,
            ranking,
            tile,
            scratch,
        } = self;
        let (goal, results, memory) = (evaluator.goal, evaluator.results, scratch.memory.start());
        let (batch, length) = (Four::<R>::LANES, tile.length as usize);
        let reduction = goal.reduction();
        let mut held = reduction.start::<Together<R>>();
        for left in (0..length).step_by(BYTES_IN_A_CHUNK / size_of::<T>()) {
            let lanes = (length - left)
                .min(BYTES_IN_A_CHUNK / size_of::<T>())
                .next_multiple_of(batch);
            // SAFETY: the memory is that of the cells' and the evaluator's frame, which has a chunk's lanes.
            unsafe {
                let first_row = tile.first_row + left as u64;
                if let Some(writer) = &shared.writer {
                    let rows = first_row..first_row + lanes.min(length - left) as u64;
                    shared.set_chosen_cells(writer, memory, rows, &mut scratch.cursor);
                } else {
                    shared.set_fast_cells(memory, first_row, lanes);
                }
                evaluator.start_chunk(shared.instruction_set, memory, lanes);
                for group in 0..tile.groups as usize {
                    shared.set_slow_cells::<R>(memory, tile.first_row + (group * length) as u64);
                    evaluator.evaluate(
                        (shared.problem, &shared.cells),
                        shared.instruction_set,
                        memory,
                        lanes,
                    );

                    for (number, lane) in (0..lanes).step_by(batch).enumerate() {
                        let first = group * length + left + lane;
                        let mut passed = !results[Purpose::TEST]
                            .load::<Four<R>>(memory, lane)
                            .equals(Vector::constant(0.0));
                        if left + lane + batch > length {
                            let rest = T::from_u32((length - left - lane) as u32);
                            passed = passed & Four::<R>::counting(0).less(Vector::splat(rest));
                        }
                        let picks = goal.picks::<Four<R>>(
                            &ranking,
                            passed,
                            results[Purpose::EXACT].load(memory, lane),
                        );
                        if !goal.collects {
                            goal.add(
                                &mut held,
                                passed,
                                picks,
                                results[Purpose::FAST].load(memory, lane),
                                #[inline(always)]
                                || Four::<R>::counting(first as u32),
                            );
                            if (number as u32 + 1).is_multiple_of(BATCHES_IN_A_RUN) {
                                reduction.end_run(&mut held);
                            }
                        } else if Four::<R>::any(picks.0) {
                            let picked = Four::<R>::select(
                                picks.0,
                                Vector::constant(1.0),
                                Vector::constant(0.0),
                            );
                            let ranking = goal.ranks.then_some((&ranking, tile.first_row));
                            note_found(scratch, first, picked.lanes(), picks.1.lanes(), ranking);
                        }
                    }
                    reduction.end_run(&mut held);
                    if group % GROUPS_IN_A_PART == GROUPS_IN_A_PART - 1 {
                        reduction.end_rows(&mut held);
                    }
                }
            }
            reduction.end_rows(&mut held);
        }
        goal.summary(&held, tile.first_row)
    }
}

/// `first` is the place in the tile of the first of the lanes, and a ranking comes with the tile's first row.
#[inline(never)]
fn note_found<T: Scalar>(
    scratch: &mut Scratch<T>,
    first: usize,
    picked: &[T],
    values: &[T],
    ranking: Option<(&Ranking<T>, u64)>,
) {
    for (place, (&picked, &value)) in (first..).zip(picked.iter().zip(values)) {
        if picked != T::zeroed()
            && ranking.is_none_or(|(ranking, row)| ranking.admits(value, row + place as u64))
        {
            scratch.is_found[place / 64] |= 1 << (place % 64);
            scratch.values[place] = value;
        }
    }
}

impl<T: Simd> Shared<'_, T> {
    /// # Safety
    /// The memory is that of the cells' frame.
    #[inline(always)]
    unsafe fn set_slow_cells<R: Vector<Scalar = T>>(&self, memory: *mut T, row: u64) {
        const { assert!(Four::<R>::LANES <= MOST_LANES) };
        for (cell, input) in self
            .problem
            .cells
            .iter()
            .zip(&self.cells)
            .filter(|(_, input)| input.changes)
        {
            let value = reader(&self.lists[cell.list])(cell.place.digit(row));
            // SAFETY: `memory` is that of the slot's frame, which the caller guarantees.
            unsafe { input.slot.store(memory, 0, Four::<R>::splat(value)) };
        }
    }

    /// # Safety
    /// The memory is that of the cells' frame, which has so many lanes.
    #[inline(always)]
    unsafe fn set_fast_cells(&self, memory: *mut T, first_row: u64, lanes: usize) {
        for (cell, input) in self
            .problem
            .cells
            .iter()
            .zip(&self.cells)
            .filter(|(_, input)| !input.changes)
        {
            // SAFETY: the slot has `lanes` values in `memory`, which the caller guarantees.
            let values =
                unsafe { std::slice::from_raw_parts_mut(input.slot.address(memory, 0), lanes) };
            let (place, value_of) = (cell.place, reader(&self.lists[cell.list]));
            let (mut digit, mut run) = (
                place.digit(first_row),
                place.stride() - first_row % place.stride(),
            );
            let (mut done, period) = (0, place.period().min(lanes as u64) as usize);
            while done < period {
                if place.stride() == 1 {
                    run = (place.radix() - digit).min((period - done) as u64);
                    let cells = values[done..][..run as usize].iter_mut();
                    cells
                        .zip(digit..)
                        .for_each(|(cell, digit)| *cell = value_of(digit));
                    (done, digit) = (done + run as usize, 0);
                } else {
                    let end = done + run.min((period - done) as u64) as usize;
                    values[done..end].fill(value_of(digit));
                    (done, run) = (end, place.stride());
                    digit = if digit + 1 == place.radix() {
                        0
                    } else {
                        digit + 1
                    };
                }
            }
            while done < lanes {
                let length = done.min(lanes - done);
                values.copy_within(..length, done);
                done += length;
            }
        }
    }

    /// # Safety
    /// The memory is that of the cells' frame, which has a lane for each of the rows.
    #[inline(always)]
    unsafe fn set_chosen_cells(
        &self,
        writer: &Writer<T>,
        memory: *mut T,
        rows: Range<u64>,
        cursor: &mut Cursor<T>,
    ) {
        let lanes = (rows.end - rows.start) as usize;
        writer.each_part(
            rows,
            cursor,
            reader(&self.lists[0]),
            #[inline(always)]
            |part| {
                for (cell, input) in self.problem.cells.iter().zip(&self.cells) {
                    if cell.column >= part.first_column {
                        // SAFETY: the slot has these lanes in `memory`, which the caller guarantees.
                        let values = unsafe {
                            std::slice::from_raw_parts_mut(input.slot.address(memory, 0), lanes)
                        };
                        part.write(cell.column, values, 1);
                    }
                }
            },
        );
    }
}

/// From a digit to its value, in a list that is on the host.
#[inline(always)]
pub(super) fn reader<T: Simd>(list: &List<T>) -> impl Fn(u64) -> T {
    let (values, steps) = match list {
        List::Stored(table) => (table.as_slice().unwrap_or_default(), None),
        List::Steps(steps) => (&[][..], Some(*steps)),
    };
    move |digit| match steps {
        Some(steps) => steps.value(digit),
        None => values[digit as usize],
    }
}
