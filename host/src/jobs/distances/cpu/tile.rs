//! One tile on one thread.
//!
//! ```text
//!           panel   panel   panel
//!         +-------+-------+-------   A batch is four rows by a panel, which is two registers of
//!  4 rows | batch | batch | ...      columns. Its eight sums stay in registers, while each axis loads
//!         +-------+-------+-------   the panel and broadcasts the rows.
//! ```
//!
//! The tile's rows are prepared first, and then as many panels at a time as stay in the L2 cache. So
//! working memory does not grow with the tables. Wide rows are limited by the arithmetic units, and
//! narrow ones by memory.

use std::ops::Range;

use tuplewise_gpu::math::periodic::wrapped;
use tuplewise_gpu::math::vector::{Four, Scalar, Twice, Vector};
use tuplewise_gpu::ops::metric::{Axes, Measure, Measuring, Preparation, Variant};
use tuplewise_gpu::schedule::tiling::Tile;

use super::Output;
use super::norms::{find_panel_norms, find_row_norms};
use crate::base::memory::allocate;
use crate::data::table::Strides;
use crate::jobs::distances::problem::Problem;
use crate::runtime::cpu::CACHE_LINE;
use crate::runtime::simd::{InstructionSet, Simd, Vectorised};
use crate::{Result, Table};

const ROWS_IN_A_BATCH: usize = 4;
/// Two of the widest registers.
const MOST_BYTES_IN_A_PANEL_AXIS: usize = 128;
const BYTES_OF_PANELS: usize = 128 << 10;
const MOST_COLUMNS_TO_TURN: usize = 12;

/// Whether the two sets change places, as the second is too small to fill a panel. Only a metric
/// is known to treat them alike.
fn is_turned<T>(problem: &Problem<T>) -> bool {
    let extent = &problem.extent;
    problem.others.is_some()
        && problem.function.is_none()
        && extent.columns <= MOST_COLUMNS_TO_TURN
        && extent.columns < extent.rows.len()
}

/// A thread's prepared rows.
pub(super) struct Scratch<T> {
    /// The tile's rows, one after another.
    rows: Vec<T>,
    /// Panels, each axis by axis.
    columns: Vec<T>,
    /// A row before it is prepared.
    raw: Vec<T>,
    /// The columns that there is room for: whole panels, or else all that there are.
    columns_at_once: usize,
}

impl<T: Scalar> Scratch<T> {
    pub fn new(problem: &Problem<T>, side: u32) -> Result<Self> {
        let ([rows, columns, raw], columns_at_once) = Self::lengths(problem, side);
        Ok(Self {
            rows: allocate(rows)?,
            columns: allocate(columns)?,
            raw: allocate(raw)?,
            columns_at_once,
        })
    }

    pub fn bytes(problem: &Problem<T>, side: u32) -> u64 {
        Self::lengths(problem, side).0.iter().sum::<usize>() as u64 * size_of::<T>() as u64
    }

    fn lengths(problem: &Problem<T>, side: u32) -> ([usize; 3], usize) {
        let (values, side) = (problem.values_with_norm() as usize, side as usize);
        let panel = MOST_BYTES_IN_A_PANEL_AXIS / size_of::<T>();
        let panels = (BYTES_OF_PANELS / MOST_BYTES_IN_A_PANEL_AXIS / values.max(1)).max(1);
        let mut counts =
            [problem.extent.rows.len(), problem.extent.columns].map(|count| count.min(side));
        if is_turned(problem) {
            counts.reverse();
        }
        let (rows, columns) = (
            counts[0].next_multiple_of(ROWS_IN_A_BATCH),
            counts[1].min(panels * panel),
        );
        // Room to align the panels, and for a narrow one's last axis to be read in full.
        let slack = CACHE_LINE / size_of::<T>() + panel;
        (
            [
                rows * values,
                columns * values + slack,
                problem.width as usize,
            ],
            columns,
        )
    }
}

/// A tile, for a function to fill.
pub(crate) struct Work<'a, T> {
    instruction_set: InstructionSet,
    problem: &'a Problem<'a, T>,
    tile: Tile,
    scratch: &'a mut Scratch<T>,
    output: &'a Output<'a, T>,
}

impl<'a, T: Simd> Work<'a, T> {
    /// # Safety
    /// The tile's cells are in the output, and no other thread touches them. The scratch was made for
    /// this problem, and for a side as long as the tile's.
    pub(super) unsafe fn new(
        instruction_set: InstructionSet,
        problem: &'a Problem<T>,
        tile: Tile,
        scratch: &'a mut Scratch<T>,
        output: &'a Output<T>,
    ) -> Self {
        Self {
            instruction_set,
            problem,
            tile,
            scratch,
            output,
        }
    }

    /// # Safety
    /// `measuring` reads no more attributes than the problem has.
    pub unsafe fn fill(self, measuring: impl Measuring<T>) {
        T::dispatch(self.instruction_set, (self, measuring));
    }
}

impl<T: Scalar, M: Measuring<T>> Vectorised<T> for (Work<'_, T>, M) {
    type Output = ();

    #[inline(always)]
    fn run<R: Vector<Scalar = T, Register = R>>(self) {
        let (
            Work {
                problem,
                tile,
                scratch,
                output,
                ..
            },
            measuring,
        ) = self;
        let (values, lanes) = (problem.values_with_norm() as usize, Twice::<R>::LANES);
        let aligned = scratch.columns.as_ptr().align_offset(CACHE_LINE);
        let (rows, columns, raw) = (
            &mut scratch.rows,
            &mut scratch.columns[aligned..],
            &mut scratch.raw,
        );
        let needs_rescaling = |prepared: &[T]| {
            problem.variant.kind.can_rescale()
                && prepared
                    .iter()
                    .fold(false, |any, value| any | value.needs_rescaling())
        };

        let [of_rows, of_columns] = problem.sets();
        let by_axis = problem.by_axis();
        let mut sides = [
            (of_rows, tile.first_row as usize, tile.rows as usize),
            (
                of_columns,
                tile.first_column as usize,
                tile.columns as usize,
            ),
        ];
        let is_turned = is_turned(problem);
        if is_turned {
            sides.reverse();
        }
        let [(down, top, height), (across, first_column, length)] = sides;
        let (bottom, column_end) = (top + height, first_column + length);
        prepare(
            problem,
            down,
            top..bottom,
            raw,
            rows,
            Strides::row_major(values),
        );
        let (expands, mut is_close) = (problem.expands(), false);
        if problem.needs_norms() {
            find_row_norms::<Twice<R>>(&mut rows[..height * values], values);
        }
        let rows_need_rescaling = needs_rescaling(&rows[..(bottom - top) * values]);

        for start in (first_column..column_end).step_by(scratch.columns_at_once) {
            let end = start + scratch.columns_at_once.min(column_end - start);
            for left in (start..end).step_by(lanes) {
                let panel = left..left + lanes.min(end - left);
                let to = Strides::row_major(panel.len()).transposed();
                prepare(
                    problem,
                    across,
                    panel,
                    raw,
                    &mut columns[(left - start) * values..],
                    to,
                );
                if problem.needs_norms() {
                    let panel = &mut columns[(left - start) * values..];
                    find_panel_norms::<Twice<R>>(panel, to.column, values);
                }
            }
            let measure = Measure {
                variant: Variant {
                    needs_rescaling: rows_need_rescaling
                        || needs_rescaling(&columns[..(end - start) * values]),
                    ..problem.variant
                },
                width: T::from_u32(problem.measured_width),
                power: problem.power,
                factor: |axis: u32| by_axis[axis as usize],
            };

            for row in (top..bottom).step_by(ROWS_IN_A_BATCH) {
                let first_pair = |row: usize| if tile.on_diagonal { row + 1 } else { 0 };
                // Turned, these would be no rows of the output, and go unused.
                let places = [0, 1, 2, 3].map(|down| {
                    output.place(
                        if is_turned {
                            0
                        } else {
                            row + down.min(bottom - 1 - row)
                        } as u64,
                        0,
                    )
                });
                let mut left = start + first_pair(row).saturating_sub(start) / lanes * lanes;
                while left < end {
                    let right = left + lanes.min(end - left);
                    let batch = Batch::<R> {
                        rows: rows.as_ptr().wrapping_add((row - top) * values),
                        row_pitch: values,
                        panel: columns.as_ptr().wrapping_add((left - start) * values),
                        panel_pitch: right - left,
                    };
                    // SAFETY: the scratch has these rows, and slack for a batch that hangs over an
                    // edge. Only the tile's cells are stored, which are this thread's.
                    unsafe {
                        let Twice(Twice(a, b), Twice(c, d)) = if expands {
                            measure.in_either_order(batch, &mut is_close)
                        } else if measure.variant.is_skewed {
                            measuring.in_skewed_cell(
                                measure,
                                batch,
                                #[inline(always)]
                                || indices(row, left),
                            )
                        } else {
                            measuring.distances(
                                measure,
                                batch,
                                #[inline(always)]
                                || indices(row, left),
                            )
                        };
                        let is_whole = right - left == lanes && bottom - row >= ROWS_IN_A_BATCH;
                        if is_turned {
                            for (row, distances) in (row..bottom).zip(&[a, b, c, d]) {
                                for (column, &distance) in (left..right).zip(distances.lanes()) {
                                    output.place(column as u64, row as u64).write(distance);
                                }
                            }
                        } else if is_whole && first_pair(row + (ROWS_IN_A_BATCH - 1)) <= left {
                            for (place, distances) in places.into_iter().zip([a, b, c, d]) {
                                place
                                    .wrapping_add(left)
                                    .cast::<Twice<R>>()
                                    .write_unaligned(distances);
                            }
                        } else {
                            for (row, distances) in (row..bottom).zip(&[a, b, c, d]) {
                                let from = first_pair(row).clamp(left, right);
                                let cells = &distances.lanes()[from - left..right - left];
                                output
                                    .place(row as u64, from as u64)
                                    .copy_from_nonoverlapping(cells.as_ptr(), cells.len());
                            }
                        }
                    }
                    left = right;
                }
            }
        }
    }
}

/// The row and column numbers of the pairs in the batch with this corner.
#[inline(always)]
fn indices<R: Vector>(row: usize, column: usize) -> (Four<Twice<R>>, Four<Twice<R>>) {
    let rows = Four::<R::Scalar>::counting(0) + Vector::constant(row as f64);
    let columns = Twice::<R>::counting(0) + Vector::constant(column as f64);
    (Four::splat_quarters(rows), Four::repeat(columns))
}

/// Prepares `rows` of the table into the start of `output`, with these strides.
#[inline(never)]
fn prepare<T: Scalar>(
    problem: &Problem<T>,
    (table, attributes): (&Table<T>, Option<&Table<T>>),
    rows: Range<usize>,
    raw: &mut [T],
    output: &mut [T],
    to: Strides,
) {
    let view = table.on_host();
    if let Some(attributes) = attributes {
        let after_coordinates = &mut output[problem.width as usize * to.column..];
        attributes
            .on_host()
            .copy_rows(rows.clone(), after_coordinates, to);
    }
    if problem.preparation == Preparation::NONE {
        view.copy_rows(rows.clone(), output, to);
        for (axis, &side) in problem
            .geometry
            .sides
            .iter()
            .flat_map(|sides| &sides.0)
            .enumerate()
        {
            for place in 0..rows.len() {
                let coordinate = &mut output[place * to.row + axis * to.column];
                *coordinate = wrapped(*coordinate, side);
            }
        }
        return;
    }
    for (place, row) in rows.enumerate() {
        view.copy_rows(row..row + 1, raw, Strides::row_major(raw.len()));
        problem.preparation.apply(
            problem.width,
            |column| raw[column as usize],
            |axis, value| output[place * to.row + axis as usize * to.column] = value,
        );
    }
}

/// Four rows by a panel.
#[derive(Clone, Copy)]
struct Batch<R: Vector> {
    rows: *const R::Scalar,
    /// From a row to the next.
    row_pitch: usize,
    panel: *const R::Scalar,
    /// From an axis to the next.
    panel_pitch: usize,
}

impl<R: Vector> Axes for Batch<R> {
    type Vector = Four<Twice<R>>;

    // `Work::run` calls for an expansion itself.
    const EXPANDS: bool = false;

    #[inline(always)]
    unsafe fn squared_norms(self, axes: u32) -> (Self::Vector, Self::Vector) {
        // SAFETY: where a variant needs norms, `Work::run` puts them after the axes.
        unsafe { self.load(axes) }
    }

    #[inline(always)]
    unsafe fn load(self, axis: u32) -> (Self::Vector, Self::Vector) {
        // SAFETY: `Work::run` points these at prepared rows, and the caller keeps to their axes.
        unsafe {
            let row = |down: usize| self.rows.add(down * self.row_pitch + axis as usize).read();
            let panel = self
                .panel
                .add(axis as usize * self.panel_pitch)
                .cast::<Twice<R>>();
            let rows = Twice(Twice(row(0), row(1)), Twice(row(2), row(3)));
            (
                Four::splat_quarters(rows),
                Four::repeat(panel.read_unaligned()),
            )
        }
    }
}
