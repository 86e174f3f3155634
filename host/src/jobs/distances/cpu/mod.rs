//! Shares the tiles of a `distances` job among threads.

mod mirror;
pub(super) mod norms;
mod tile;

use std::marker::PhantomData;

use tuplewise_gpu::jobs::distances::region::{Layout, Region};
use tuplewise_gpu::ops::metric::{Metrics, Own};

use super::extent::Extent;
use super::own::Function;
use super::problem::Problem;
use crate::Result;
use crate::base::progress::{Pace, PartWay};
use crate::formula::interpret::PairCode;
use crate::runtime::cpu::{Cpu, in_parallel};
use crate::runtime::simd::Simd;
pub(crate) use mirror::mirror;
use tile::Scratch;
pub(crate) use tile::Work;

/// A tile copies its rows and columns, which costs about as much as this many distances from each.
const SHORTEST_SIDE: u32 = 32;
/// Long enough that the copies cost little, and that a row's writes fill whole pages.
const LONGEST_SIDE: u32 = 1024;
/// Keeps a thread's copy of a tile's rows to a few MiB.
const MOST_VALUES_IN_A_SIDE: u32 = 1 << 19;
/// For each thread, so that few idle at the end.
const ENOUGH_TILES: u64 = 8;
/// A job of a lower [cost](Problem::cost) is done before another thread could wake.
const COST_FOR_A_THREAD: f64 = 1e6;

/// The threads of a job, each with its own copies of rows.
pub(crate) struct Workers<'a, T> {
    cpu: &'a Cpu,
    problem: &'a Problem<'a, T>,
    scratches: Vec<Scratch<T>>,
    longest_side: u32,
    formula: Option<PairCode<T>>,
}

impl<'a, T: Simd> Workers<'a, T> {
    pub fn least_bytes(problem: &Problem<T>) -> u64 {
        Scratch::bytes(problem, SHORTEST_SIDE)
            + Self::formula(problem).map_or(0, |code| code.bytes())
    }

    fn formula(problem: &Problem<T>) -> Option<PairCode<T>> {
        match &problem.function {
            Some(Function::Formula(compiled)) => Some(PairCode::new(compiled)),
            _ => None,
        }
    }

    /// Takes at most `spare` bytes more than the least.
    pub fn new(cpu: &'a Cpu, problem: &'a Problem<'a, T>, spare: u64) -> Result<Self> {
        let (least, length) = (Self::least_bytes(problem), problem.extent.len());
        let repaid = (problem.cost() * length as f64 / COST_FOR_A_THREAD).ceil() as u64;
        let count = repaid
            .min(cpu.threads() as u64)
            .min((spare / least).saturating_add(1));
        let formula = Self::formula(problem);
        let each = least.saturating_add(spare) / count.max(1)
            - formula.as_ref().map_or(0, PairCode::bytes);
        let values = problem.values_in_a_row().max(1);
        let longest_side = sides(LONGEST_SIDE)
            .find(|&side| {
                side <= MOST_VALUES_IN_A_SIDE / values && Scratch::bytes(problem, side) <= each
            })
            .unwrap_or(SHORTEST_SIDE);
        let scratches = (0..count).map(|_| Scratch::new(problem, longest_side));
        Ok(Self {
            cpu,
            problem,
            scratches: scratches.collect::<Result<_>>()?,
            longest_side,
            formula,
        })
    }

    /// Computes some of the job's rows.
    pub fn fill(
        &mut self,
        extent: &Extent,
        values: &mut [T],
        part_way: &mut PartWay,
    ) -> Result<()> {
        if values.is_empty() {
            return Ok(());
        }
        let (cpu, problem, threads) = (self.cpu, self.problem, self.scratches.len() as u64);
        let regions_of = |side| extent.regions(problem.mirrors(), side);
        let tiles_in = |regions: &[Region]| regions.iter().map(Region::tile_count).sum::<u64>();
        let regions = sides(self.longest_side)
            .map(regions_of)
            .find(|regions| threads == 1 || tiles_in(regions) >= ENOUGH_TILES * threads)
            .unwrap_or_else(|| regions_of(SHORTEST_SIDE));

        let output = Output::new(extent, values);
        let (mut done, total) = (0, tiles_in(&regions));
        let mut pace = Pace::new(2 * threads, 2 * threads..=u64::MAX);
        for region in regions {
            let mut first = 0;
            while first < region.tile_count() {
                let count = pace.start().min(region.tile_count() - first);
                in_parallel(
                    cpu,
                    first..first + count,
                    &mut self.scratches,
                    |number, scratch| {
                        let tile = region.tile(number);
                        // SAFETY: the regions' tiles lie in the extent, and no two share a cell.
                        let work = unsafe {
                            Work::new(cpu.instruction_set, problem, tile, scratch, &output)
                        };
                        let attributes = problem.attribute_count;
                        // SAFETY: the function and its attributes are the problem's own.
                        unsafe {
                            match (&self.formula, &problem.function) {
                                (Some(code), _) => {
                                    code.with_function(cpu.instruction_set, |function| {
                                        work.fill(Own {
                                            attributes,
                                            function,
                                        })
                                    })
                                }
                                (_, Some(Function::Term(term))) => term.fill(work, attributes),
                                _ => work.fill(Metrics),
                            }
                        }
                    },
                )
                .for_each(drop);
                pace.finish(count);
                (first, done) = (first + count, done + count);
                part_way(done as f64 / total as f64)?;
            }
        }
        if problem.mirrors() {
            mirror(cpu, extent, values);
        }
        if extent.is_hollow_square() {
            let diagonal = values[extent.rows.start..]
                .iter_mut()
                .step_by(extent.columns + 1);
            diagonal.for_each(|cell| *cell = T::zeroed());
        }
        Ok(())
    }
}

/// Powers of two, longest first.
fn sides(longest: u32) -> impl Iterator<Item = u32> {
    (SHORTEST_SIDE.ilog2()..=longest.ilog2())
        .rev()
        .map(|power| 1 << power)
}

/// An extent's values, which threads write side by side.
struct Output<'a, T> {
    /// Where the whole matrix would start.
    matrix: *mut T,
    layout: Layout,
    values: PhantomData<&'a mut [T]>,
}

// SAFETY: it stands for a slice, and its users keep to their own cells.
unsafe impl<T: Send> Sync for Output<'_, T> {}

impl<'a, T> Output<'a, T> {
    fn new(extent: &Extent, values: &'a mut [T]) -> Self {
        assert_eq!(extent.len(), values.len() as u64);
        Self {
            matrix: values.as_mut_ptr().wrapping_sub(extent.start() as usize),
            layout: extent.layout(),
            values: PhantomData,
        }
    }

    /// The place of a cell, which is in the slice only if the cell is in the extent.
    #[inline(always)]
    fn place(&self, row: u64, column: u64) -> *mut T {
        self.matrix
            .wrapping_add(self.layout.origin(row).wrapping_add(column) as usize)
    }
}
