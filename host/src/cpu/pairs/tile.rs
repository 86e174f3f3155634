//! One tile on one thread.
//!
//! ```text
//!             column by column ->
//!           +---------------------   Four registers of rows stay in place, while each column's
//!  4 x lanes| | | | | | | | |        point is broadcast against them. Four, so that the long
//!      rows +---------------------   chains of the root and its refinement overlap.
//! ```
//!
//! The tile's points are first copied out of the caller's layout, so the loop sees only one, and
//! working memory does not grow with their number. The multiply units limit the speed.

use std::marker::PhantomData;
use std::ops::Range;

use tuplewise_gpu::pairs::{Batch, Coverage, Running, Statistics, Tile, Tiling, Variant};
use tuplewise_gpu::reduction::Summary;
use tuplewise_gpu::vector::{Four, MOST_LANES, Scalar, Vector};

use crate::cpu::allocate;
use crate::cpu::simd::{InstructionSet, Simd, Vectorised};
use crate::pairs::{Problem, Set};
use crate::table::Strides;
use crate::{Result, Term};

const CACHE_LINE: usize = 64;

/// A thread's copies of points. A weight follows the last coordinate, as one more axis.
pub(super) struct Scratch<T> {
    /// One batch's rows, axis by axis.
    rows: Vec<T>,
    /// The tile's columns, point by point.
    columns: Vec<T>,
}

impl<T: Scalar> Scratch<T> {
    pub fn new(problem: &Problem<T>, tiling: &Tiling) -> Result<Self> {
        let [rows, columns] = Self::lengths(problem, tiling);
        Ok(Self {
            rows: allocate(rows)?,
            columns: allocate(columns)?,
        })
    }

    pub fn bytes(problem: &Problem<T>, tiling: &Tiling) -> u64 {
        Self::lengths(problem, tiling).iter().sum::<usize>() as u64 * size_of::<T>() as u64
    }

    fn lengths(problem: &Problem<T>, tiling: &Tiling) -> [usize; 2] {
        let rows = problem.rows.points.rows().min(MOST_LANES);
        let columns = problem.columns().points.rows().min(tiling.side() as usize);
        // Room to align the rows, and for a batch of fewer rows than lanes to read past the last.
        let slack = CACHE_LINE / size_of::<T>() + MOST_LANES;
        [
            rows * problem.values_in_a_point() + slack,
            columns * problem.values_in_a_point(),
        ]
    }
}

pub(super) fn summarise<T: Simd, F: Term>(
    instruction_set: InstructionSet,
    problem: &Problem<T>,
    term: F,
    tile: Tile,
    scratch: &mut Scratch<T>,
) -> Summary {
    let work = Work {
        problem,
        term,
        tile,
        scratch,
    };
    match (problem.variant.statistics, problem.variant.width) {
        (Statistics::SUM, 2) => T::dispatch(instruction_set, CompiledFor::<_, true, 2>(work)),
        (Statistics::SUM, 3) => T::dispatch(instruction_set, CompiledFor::<_, true, 3>(work)),
        (Statistics::SUM, _) => {
            T::dispatch(instruction_set, CompiledFor::<_, true, ANY_WIDTH>(work))
        }
        _ => T::dispatch(instruction_set, CompiledFor::<_, false, ANY_WIDTH>(work)),
    }
}

struct Work<'a, T, F> {
    problem: &'a Problem<'a, T>,
    term: F,
    tile: Tile,
    scratch: &'a mut Scratch<T>,
}

/// Fixes parts of the variant at compile time, which keeps the accumulators, and the rows of points
/// in a plane or in space, in registers. Each choice is compiled for every term and instruction set.
struct CompiledFor<W, const ONLY_SUM: bool, const WIDTH: u32>(W);

const ANY_WIDTH: u32 = 0;

impl<T: Scalar, F: Term, const ONLY_SUM: bool, const WIDTH: u32> Vectorised<T>
    for CompiledFor<Work<'_, T, F>, ONLY_SUM, WIDTH>
{
    type Output = Summary;

    #[inline(always)]
    fn run<R: Vector<Scalar = T, Register = R>>(self) -> Summary {
        let mut variant = self.0.problem.variant;
        if ONLY_SUM {
            variant.statistics = Statistics::SUM;
        }
        if WIDTH != ANY_WIDTH {
            variant.width = WIDTH;
        }
        self.0.sweep::<R>(variant)
    }
}

impl<T: Scalar, F: Term> Work<'_, T, F> {
    #[inline(always)]
    fn sweep<R: Vector<Scalar = T, Register = R>>(self, variant: Variant) -> Summary {
        let Self {
            problem,
            term,
            tile,
            scratch,
        } = self;
        let lanes = Four::<R>::LANES as u32;
        let point_size = problem.values_in_a_point();
        let aligned = scratch.rows.as_ptr().align_offset(CACHE_LINE);
        let (rows, columns) = (&mut scratch.rows[aligned..], &mut scratch.columns);

        let all_columns = numbers(tile.first_column, 0..tile.columns);
        let columns_need_care = copy(
            problem,
            problem.columns(),
            all_columns,
            columns,
            Strides::row_major(point_size),
        );

        let mut running = Running::<R>::new(tile, variant);
        for top in (0..tile.rows).step_by(lanes as usize) {
            let batch_rows = numbers(tile.first_row, top..tile.rows.min(top + lanes));
            let pitch = batch_rows.len();
            let careful = copy(
                problem,
                &problem.rows,
                batch_rows,
                rows,
                Strides::row_major(pitch).transposed(),
            ) | columns_need_care;
            let cells = |column: u32| Cells::<R> {
                rows: rows.as_ptr(),
                pitch,
                top,
                point: columns.as_ptr().wrapping_add(column as usize * point_size),
                column,
                register: PhantomData,
            };

            let run = Running::<R>::BATCHES_IN_A_RUN;
            for left in (0..tile.columns).step_by(run as usize) {
                // SAFETY: `copy` has put these rows and columns, as the variant describes them, in
                // the scratch, whose slack covers the lanes past `pitch`.
                unsafe {
                    match tile.coverage(top..top + lanes, left..left + run) {
                        Coverage::None => continue,
                        Coverage::All if !careful => {
                            for column in left..left + run {
                                running.add_plain(cells(column), &term);
                            }
                        }
                        _ => {
                            for column in left..tile.columns.min(left + run) {
                                running.add_any(cells(column), &term, careful);
                            }
                        }
                    }
                }
                running.end_run();
            }
        }
        running.summary()
    }
}

/// The points' numbers in their set, from their numbers in a tile with this corner.
fn numbers(corner: u64, in_tile: Range<u32>) -> Range<usize> {
    corner as usize + in_tile.start as usize..corner as usize + in_tile.end as usize
}

/// Copies `points`, and their weights if the job has any. Returns whether a coordinate needs care.
#[inline(never)]
fn copy<T: Scalar>(
    problem: &Problem<T>,
    set: &Set<T>,
    points: Range<usize>,
    output: &mut [T],
    to: Strides,
) -> bool {
    let (count, width) = (points.len(), set.points.width());
    set.points.on_host().copy_rows(points.clone(), output, to);
    let output = &mut output[..count * problem.values_in_a_point()];
    if problem.variant.weighted {
        let weights = output[width * to.column..].iter_mut().step_by(to.row);
        weights.for_each(|weight| *weight = T::from_f64(1.0));
    }
    // Before the weights arrive, as their size does not matter to distances.
    let needs_care = output
        .iter()
        .fold(false, |any, value| any | value.needs_care());
    if let Some(weights) = &set.weights {
        weights
            .on_host()
            .copy_rows(points, &mut output[width * to.column..], to);
    }
    needs_care
}

/// Four registers of rows by one column.
#[derive(Clone, Copy)]
struct Cells<R: Vector> {
    rows: *const R::Scalar,
    /// The distance between the rows' axes.
    pitch: usize,
    top: u32,
    point: *const R::Scalar,
    column: u32,
    register: PhantomData<R>,
}

impl<R: Vector> Batch for Cells<R> {
    type Vector = Four<R>;

    #[inline(always)]
    unsafe fn load(self, axis: u32) -> (Four<R>, Four<R>) {
        // SAFETY: `sweep` points these at whole points, and the caller keeps to their axes.
        unsafe {
            let rows = self.rows.add(axis as usize * self.pitch).cast::<Four<R>>();
            (
                rows.read_unaligned(),
                Four::splat(self.point.add(axis as usize).read()),
            )
        }
    }

    #[inline(always)]
    fn row(self) -> Four<R> {
        Vector::counting(self.top)
    }

    #[inline(always)]
    fn column(self) -> Four<R> {
        Vector::splat(Scalar::from_u32(self.column))
    }
}
