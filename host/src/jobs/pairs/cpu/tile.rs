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

use std::ops::Range;

use tuplewise_gpu::math::vector::{Four, MOST_LANES, Scalar, Vector};
use tuplewise_gpu::ops::function::OfPair;
use tuplewise_gpu::ops::reduce::{BATCHES_IN_A_RUN, Reduce, Statistics};
use tuplewise_gpu::schedule::pairs::{Batch, Reducer, Tally, Variant};
use tuplewise_gpu::schedule::tiling::{Coverage, PairOrder, Tile, Tiling};

use crate::Result;
use crate::base::memory::allocate;
use crate::data::table::Strides;
use crate::jobs::pairs::problem::Problem;
use crate::primitives::points::Set;
use crate::runtime::cpu::CACHE_LINE;
use crate::runtime::simd::{InstructionSet, Simd, Vectorised};

/// A thread's copies of points. Attributes and a weight follow the last coordinate, as more axes.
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
        let columns = problem.columns().points.rows().min(tiling.side() as usize);
        [
            Self::length_of_rows(problem),
            columns * problem.values_in_a_point(),
        ]
    }

    fn length_of_rows(problem: &Problem<T>) -> usize {
        let rows = problem.rows.points.rows().min(MOST_LANES);
        // Room to align the rows, and for a batch of fewer rows than lanes to read past the last.
        let slack = CACHE_LINE / size_of::<T>() + MOST_LANES;
        rows * problem.values_in_a_point() + slack
    }
}

/// A tile, for a reducer to be run over.
pub(crate) struct Work<'a, T> {
    pub instruction_set: InstructionSet,
    pub(super) problem: &'a Problem<'a, T>,
    pub(super) tile: Tile,
    pub(super) order: PairOrder,
    pub(super) scratch: &'a mut Scratch<T>,
}

impl<T: Simd> Work<'_, T> {
    pub fn tally<F: OfPair<T, N>, X: Reduce, const N: usize>(
        self,
        reducer: Reducer<F, X, N>,
    ) -> X::Partial {
        assert!(self.scratch.rows.len() >= Scratch::length_of_rows(self.problem));
        T::dispatch(self.instruction_set, (self, reducer))
    }
}

impl<T: Scalar, F: OfPair<T, N>, X: Reduce, const N: usize> Vectorised<T>
    for (Work<'_, T>, Reducer<F, X, N>)
{
    type Output = X::Partial;

    #[inline(always)]
    fn run<R: Vector<Scalar = T, Register = R>>(self) -> Self::Output {
        let (
            Work {
                problem,
                tile,
                order,
                scratch,
                ..
            },
            reducer,
        ) = self;
        let (variant, lanes) = (problem.variant, Four::<R>::LANES as u32);
        let point_size = problem.values_in_a_point();
        let aligned = scratch.rows.as_ptr().align_offset(CACHE_LINE);
        let (rows, columns) = (&mut scratch.rows[aligned..], &mut scratch.columns);

        let all_columns = numbers(tile.first_column, 0..tile.columns);
        let columns_need_rescaling = copy(
            problem,
            problem.columns(),
            all_columns,
            columns,
            Strides::row_major(point_size),
        );

        let mut tally = Tally::<R, F, X, N>::new(&reducer, tile);
        for top in (0..tile.rows).step_by(lanes as usize) {
            let batch_rows = numbers(tile.first_row, top..tile.rows.min(top + lanes));
            let pitch = batch_rows.len();
            let needs_rescaling = copy(
                problem,
                &problem.rows,
                batch_rows,
                rows,
                Strides::row_major(pitch).transposed(),
            ) | columns_need_rescaling;
            let mut batch = ColumnBatch::<R> {
                rows: rows.as_ptr(),
                pitch,
                top,
                point: columns.as_ptr(),
                point_size,
                column: 0,
            };

            let run = BATCHES_IN_A_RUN;
            while batch.column < tile.columns {
                let left = batch.column;
                // SAFETY: `copy` has put these rows and columns, as the variant describes them, in
                // the scratch, whose slack covers the lanes past `pitch`.
                let added = unsafe {
                    match tile.coverage(top..top + lanes, left..left + run) {
                        Coverage::None => run,
                        // So is every whole run to the right of it.
                        Coverage::All if !needs_rescaling => {
                            let runs = (tile.columns - left) / run;
                            add_plain_runs(&mut tally, variant, batch, runs);
                            runs * run
                        }
                        _ => {
                            for column in 0..run.min(tile.columns - left) {
                                tally.add_any(variant, batch.skip(column), needs_rescaling);
                            }
                            tally.end_run(variant);
                            run
                        }
                    }
                };
                batch = batch.skip(added);
            }
            tally.end_rows(variant);
        }
        tally.finish(variant, order)
    }
}

/// Sums get loops of their own, in which the accumulators, and the rows of points in a plane or in
/// space, stay in registers. Each is compiled for every term and instruction set, so they are few.
///
/// # Safety
/// As for [`Tally::add_plain`], for all the columns of the runs.
#[inline(always)]
unsafe fn add_plain_runs<R: Vector<Register = R>, const N: usize>(
    tally: &mut Tally<R, impl OfPair<R::Scalar, N>, impl Reduce, N>,
    variant: Variant,
    mut batch: ColumnBatch<R>,
    runs: u32,
) {
    macro_rules! add_runs {
        ($variant:expr) => {
            for _ in 0..runs {
                for _ in 0..BATCHES_IN_A_RUN {
                    // SAFETY: every column of the runs can be loaded and is plain, which the caller guarantees.
                    unsafe { tally.add_plain($variant, batch) };
                    batch = batch.skip(1);
                }
                tally.end_run($variant);
            }
        };
    }
    let sum = |width| Variant {
        width,
        ..variant.summing()
    };
    let has_vectors = const { R::LANES > 1 };
    match (variant.statistics, variant.width) {
        (Statistics::SUM, 2) if has_vectors => add_runs!(sum(2)),
        (Statistics::SUM, 3) if has_vectors => add_runs!(sum(3)),
        (Statistics::SUM, width) if has_vectors => add_runs!(sum(width)),
        _ => add_runs!(variant),
    }
}

/// The points' numbers in their set, from their numbers in a tile with this corner.
fn numbers(corner: u64, in_tile: Range<u32>) -> Range<usize> {
    corner as usize + in_tile.start as usize..corner as usize + in_tile.end as usize
}

/// Copies `points`, and their attributes and weights if the job has any. Returns whether a coordinate
/// needs rescaling.
#[inline(never)]
fn copy<T: Scalar>(
    problem: &Problem<T>,
    set: &Set<T>,
    points: Range<usize>,
    output: &mut [T],
    to: Strides,
) -> bool {
    let (width, attributes) = (set.points.width(), problem.variant.attributes as usize);
    let output = &mut output[..points.len() * problem.values_in_a_point()];
    // The size of the other values does not matter to distances, so they are 1 for now.
    if problem.values_in_a_point() > width {
        output.fill(T::from_f64(1.0));
    }
    set.points.on_host().copy_rows(points.clone(), output, to);
    let needs_rescaling = output
        .iter()
        .fold(false, |any, value| any | value.needs_rescaling());
    for (table, axis) in [(&set.attributes, width), (&set.weights, width + attributes)] {
        if let Some(table) = table {
            table
                .on_host()
                .copy_rows(points.clone(), &mut output[axis * to.column..], to);
        }
    }
    needs_rescaling
}

/// Four registers of rows by one column.
#[derive(Clone, Copy)]
struct ColumnBatch<R: Vector> {
    rows: *const R::Scalar,
    /// The distance between the rows' axes.
    pitch: usize,
    top: u32,
    point: *const R::Scalar,
    /// The distance between the columns' points.
    point_size: usize,
    column: u32,
}

impl<R: Vector> ColumnBatch<R> {
    #[inline(always)]
    fn skip(self, columns: u32) -> Self {
        Self {
            point: self.point.wrapping_add(columns as usize * self.point_size),
            column: self.column + columns,
            ..self
        }
    }
}

impl<R: Vector> Batch for ColumnBatch<R> {
    type Vector = Four<R>;

    #[inline(always)]
    unsafe fn load(self, axis: u32) -> (Four<R>, Four<R>) {
        // SAFETY: `Work::run` points these at whole points, and the caller keeps to their axes.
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
