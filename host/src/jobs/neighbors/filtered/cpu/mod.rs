//! The filtered searches on the CPU, where rows are rounded to `f32`. A task is a block of rows by a part of the
//! columns, and needs nothing of the others.

mod decide;
mod lists;
mod sift;
mod source;

use std::ops::Range;

use tuplewise_gpu::jobs::neighbors::candidate::Candidate;
use tuplewise_gpu::ops::metric::Unit;

use super::{Outlet, Search, Shape};
use crate::Result;
use crate::base::memory;
use crate::base::progress::{Pace, Reporter};
use crate::data::place::Array;
use crate::jobs::neighbors::delivery::Block;
use crate::jobs::neighbors::dense::Results;
use crate::runtime::cpu::{Cpu, in_parallel};
use crate::runtime::simd::Simd;
use decide::Found;
use lists::{Lists, Wanted};
use sift::{ROWS_IN_A_PANEL, Scratch};
use source::Source;

/// A candidate's exact distance takes as long as about 30 pairs of the dense search.
const PAIRS_FOR_A_CANDIDATE: u32 = 64;
/// The products that repay finding a frame.
const PRODUCTS_TO_REPAY: f64 = 1e7;
/// A block's rounded rows stay in the L2 cache. It rounds every column anew, which takes as long as 12 rows do.
const BYTES_IN_A_BLOCK: u32 = 384 << 10;
const ROWS_IN_A_BLOCK: (u32, u32) = (96, 1024);
/// About a tenth of a second's.
const PRODUCTS_IN_A_TASK: u64 = 4_000_000_000;
/// Each part finds its own K nearest, and so needs this many columns for each.
const COLUMNS_FOR_A_NEIGHBOR: u32 = 128;
/// For each thread, so that few idle at the end.
const ENOUGH_TASKS: u32 = 4;

pub(super) fn repays(shape: Shape) -> bool {
    let products = f64::from(shape.rows) * f64::from(shape.columns) * f64::from(shape.width);
    shape.rows >= ROWS_IN_A_PANEL / 2
        && shape.columns >= COLUMNS_FOR_A_NEIGHBOR * shape.k.max(1)
        && products >= PRODUCTS_TO_REPAY
}

pub(super) fn least_bytes<T: Simd>(shape: Shape) -> u64 {
    let sets = u64::from(shape.columns)
        + if shape.is_one_set {
            0
        } else {
            shape.rows.into()
        };
    let units = u64::from(shape.has_units) * sets * size_of::<Unit>() as u64;
    // A flag for each row, and then the numbers of those that are left.
    units + 13 * u64::from(shape.rows) + Tasks::<T>::bytes(shape, ROWS_IN_A_PANEL)
}

/// Gives the numbers of the rows that it has left, and how many they are.
pub(super) fn nearest<T: Simd>(
    cpu: &Cpu,
    search: &Search<T>,
    results: &mut Results<T>,
    reporter: &mut Reporter,
) -> Result<(Array<u32>, u32)> {
    let (k, shape) = (results.k, search.shape(results.k));
    let (indices, distances) = results.on_host();
    let (mut is_left, mut merged) = (memory::allocate::<bool>(shape.rows as usize)?, Vec::new());
    let wanted = Wanted::Nearest {
        k: k as u32,
        with_own: shape.k,
    };
    let mut sifted = 0;
    let tasks = Tasks::new(cpu, search, shape)?;
    tasks.each(wanted, &mut |task, found, left| {
        let rows = task.rows.start as usize..task.rows.end as usize;
        if task.columns.start == 0 {
            indices[rows.start * k..rows.end * k].fill(Candidate::last::<T>().index as usize);
            distances[rows.start * k..rows.end * k].fill(Candidate::last::<T>().distance());
        }
        for &row in left {
            if !std::mem::replace(&mut is_left[row as usize], true) {
                reporter.extend(shape.columns.into());
            }
        }
        for found in found.chunk_by(|one, other| one.row == other.row) {
            let places = found[0].row as usize * k..(found[0].row as usize + 1) * k;
            let so_far = |place: usize| Candidate::new(distances[place], indices[place] as u32);
            merged.clear();
            merged.extend(
                places
                    .clone()
                    .map(so_far)
                    .chain(found.iter().map(Found::candidate)),
            );
            merged.sort();
            for (place, best) in places.zip(&merged) {
                (indices[place], distances[place]) = (best.index as usize, best.distance());
            }
        }
        sifted += rows.len() as u64 * task.columns.len() as u64;
        if task.ends_a_step {
            reporter.step(std::mem::take(&mut sifted))?;
        }
        Ok(())
    })?;
    let left = Vec::from_iter((0..shape.rows).filter(|&row| is_left[row as usize]));
    let count = left.len() as u32;
    Ok((Array::on_host(left), count))
}

pub(super) fn within<T: Simd>(
    cpu: &Cpu,
    search: &Search<T>,
    reach: f32,
    outlet: &mut Outlet<T>,
) -> Result<()> {
    let (shape, radius) = (search.shape(0), outlet.radius);
    let (mut of_block, mut is_left) = (Vec::new(), false);
    let wanted = Wanted::Within { reach, radius };
    Tasks::new(cpu, search, shape)?.each(wanted, &mut |task, found, left| {
        memory::reserve(&mut of_block, found.len())?;
        of_block.extend(found);
        is_left |= !left.is_empty();
        if task.columns.end < shape.columns {
            return Ok(());
        }
        let mut found: Vec<Found<T>> = std::mem::take(&mut of_block);
        if std::mem::take(&mut is_left) {
            return outlet.leave(task.rows.clone());
        }
        if !found.is_empty() {
            found.sort_unstable_by_key(|found| (found.row, found.column));
            let pairs = found
                .iter()
                .map(|found| [found.row as usize, found.column as usize]);
            let distances = memory::collect(found.iter().map(|found| found.distance))?;
            outlet.take(Block::on_host(
                memory::collect(pairs)?.into_flattened(),
                distances,
            ))?;
        }
        outlet.finish(task.rows.clone())
    })
}

struct Task {
    rows: Range<u32>,
    columns: Range<u32>,
    ends_a_step: bool,
}

/// Takes a task's pairs, row by row, and the rows that it has left.
type Take<'a, T> = dyn FnMut(&Task, Vec<Found<T>>, &[u32]) -> Result<()> + 'a;

struct Tasks<'s, 'a, T> {
    cpu: &'s Cpu,
    search: &'s Search<'a, T>,
    shape: Shape,
    rows: Option<Source<'s, T>>,
    columns: Source<'s, T>,
    rows_in_a_block: u32,
    parts: u32,
    /// The tasks whose memory there is.
    at_once: u64,
}

impl<'s, 'a, T: Simd> Tasks<'s, 'a, T> {
    /// The most that a block of so many rows takes, with all that it finds.
    fn bytes(shape: Shape, rows: u32) -> u64 {
        let candidates = u64::from(rows) * u64::from(most_candidates(shape.columns, shape.k));
        Scratch::<T>::bytes(shape.width, rows) + candidates * Lists::BYTES_IN_A_CANDIDATE
    }

    fn new(cpu: &'s Cpu, search: &'s Search<'a, T>, shape: Shape) -> Result<Self> {
        let threads = cpu.threads() as u32;
        let in_cache =
            (BYTES_IN_A_BLOCK / 4 / shape.width).clamp(ROWS_IN_A_BLOCK.0, ROWS_IN_A_BLOCK.1);
        let least = Self::bytes(shape, ROWS_IN_A_PANEL);
        let memory = search.spare.saturating_add(least);
        let affordable = (memory / least / u64::from(threads)).clamp(1, u32::MAX.into());
        let panels = shape.rows.div_ceil(ROWS_IN_A_PANEL);
        let most_panels = (in_cache / ROWS_IN_A_PANEL).min(affordable as u32);
        let blocks = panels.div_ceil(most_panels);
        let rows_in_a_block = panels.div_ceil(blocks) * ROWS_IN_A_PANEL;

        let products =
            u64::from(rows_in_a_block) * u64::from(shape.columns) * u64::from(shape.width);
        let sharing = if threads > 1 {
            (ENOUGH_TASKS * threads).div_ceil(blocks)
        } else {
            1
        };
        let most_parts = shape.columns / (8 * COLUMNS_FOR_A_NEIGHBOR * shape.k.max(1));
        let source = |side: usize| Source::new(cpu, &search.sets[side], search.preparation);
        Ok(Self {
            cpu,
            search,
            shape,
            rows: (!shape.is_one_set).then(|| source(0)).transpose()?,
            columns: source(1)?,
            rows_in_a_block,
            parts: (products.div_ceil(PRODUCTS_IN_A_TASK) as u32)
                .max(sharing)
                .min(most_parts)
                .max(1),
            at_once: memory / Self::bytes(shape, rows_in_a_block),
        })
    }

    /// A block's parts are in order.
    fn task(&self, number: u64, ends_a_step: bool) -> Task {
        let (block, part) = (
            number / u64::from(self.parts),
            number % u64::from(self.parts),
        );
        let top = block as u32 * self.rows_in_a_block;
        let is_triangle = self.shape.is_one_set && self.shape.k == 0;
        let first = if is_triangle { top } else { 0 };
        let start = |part: u64| {
            first + (u64::from(self.shape.columns - first) * part / u64::from(self.parts)) as u32
        };
        Task {
            rows: top..self.shape.rows.min(top + self.rows_in_a_block),
            columns: start(part)..start(part + 1),
            ends_a_step,
        }
    }

    fn each(&self, wanted: Wanted<T>, take: &mut Take<T>) -> Result<()> {
        let total =
            u64::from(self.shape.rows.div_ceil(self.rows_in_a_block)) * u64::from(self.parts);
        let at_once = self.at_once.clamp(1, total);
        let threads = at_once.min(self.cpu.threads() as u64);
        let scratches = (0..threads).map(|_| Scratch::new(self.shape.width, self.rows_in_a_block));
        let mut scratches = scratches.collect::<Result<Vec<_>>>()?;
        let fewest = at_once.min(2 * threads);
        let (mut pace, mut first) = (Pace::new(fewest, fewest..=at_once), 0);
        while first < total {
            let count = (pace.start() / threads * threads).min(total - first);
            let numbers = first..first + count;
            let outcomes = in_parallel(
                self.cpu,
                numbers.clone(),
                &mut scratches,
                |number, scratch| self.run(&self.task(number, false), wanted, scratch),
            );
            pace.finish(count);
            first += count;
            for (number, (found, left)) in numbers.zip(outcomes) {
                take(&self.task(number, number + 1 == first), found, &left)?;
            }
        }
        Ok(())
    }

    fn run(
        &self,
        task: &Task,
        wanted: Wanted<T>,
        scratch: &mut Scratch<T>,
    ) -> (Vec<Found<T>>, Vec<u32>) {
        let sources = [self.rows.as_ref().unwrap_or(&self.columns), &self.columns];
        let most = most_candidates(task.columns.len() as u32, self.shape.k);
        let mut lists = Lists::new(
            task.rows.clone(),
            wanted.for_lists(),
            most,
            self.shape.is_one_set,
        );
        sift::sift(
            self.cpu,
            (sources, &self.search.frame),
            task,
            scratch,
            &mut lists,
        );
        let (mut found, left) = lists.into_candidates();
        decide::decide(self.cpu, (sources, self.search), scratch, &mut found);
        wanted.keep(&mut found);
        (found, left)
    }
}

/// Of a row among so many columns. With more, it is left to the dense search.
fn most_candidates(columns: u32, k: u32) -> u32 {
    columns / PAIRS_FOR_A_CANDIDATE + 2 * k + 32
}
