//! Cuts a search into tasks for the threads. A task is a block of rows by a part of the columns, and needs nothing of
//! the others.

use std::ops::Range;

use super::decide::{self, Found};
use super::lists::{Lists, Wanted};
use super::sift::{self, ROWS_IN_A_PANEL, Scratch};
use super::source::Source;
use crate::Result;
use crate::base::progress::Pace;
use crate::jobs::neighbors::filtered::{Search, Shape};
use crate::runtime::cpu::{Cpu, in_parallel};
use crate::runtime::simd::Simd;

/// A block's rounded rows stay in the L2 cache. It rounds every column anew, which takes as long as a dozen rows do.
const BYTES_IN_A_BLOCK: u32 = 384 << 10;
const ROWS_IN_A_BLOCK: (u32, u32) = (96, 1024);
/// About a tenth of a second's.
const PRODUCTS_IN_A_TASK: u64 = 4_000_000_000;
/// With fewer columns for each neighbour, the exact distances take longer than the filter saves. Each part finds its own
/// K nearest, so it has eight times as many.
pub(super) const COLUMNS_FOR_A_NEIGHBOR: u32 = 128;
/// For each thread, so that few idle at the end.
const ENOUGH_TASKS: u32 = 4;

pub(super) struct Task {
    pub rows: Range<u32>,
    pub columns: Range<u32>,
}

/// A task's pairs, row by row, and the rows that it has left.
type Outcome<T> = (Vec<Found<T>>, Vec<u32>);
/// Takes each task's outcome in order, and whether it is the last of a step.
type Take<'a, T> = dyn FnMut(&Task, Outcome<T>, bool) -> Result<()> + 'a;

pub(super) struct Tasks<'s, 'a, T> {
    cpu: &'s Cpu,
    search: &'s Search<'a, T>,
    shape: Shape,
    /// `None` within one set.
    rows: Option<Source<'s, T>>,
    columns: Source<'s, T>,
    rows_in_a_block: u32,
    parts: u32,
    /// The tasks that there is memory for, and the candidates of a row in each.
    at_once: u64,
    most_candidates: u32,
}

impl<'s, 'a, T: Simd> Tasks<'s, 'a, T> {
    /// Of a block whose rows each have so many candidates.
    fn bytes(shape: Shape, rows: u32, candidates: u32) -> u64 {
        let in_a_row = u64::from(candidates) * Lists::BYTES_IN_A_CANDIDATE;
        Scratch::<T>::bytes(shape.width, rows) + u64::from(rows) * in_a_row
    }

    pub fn least_bytes(shape: Shape) -> u64 {
        Self::bytes(shape, ROWS_IN_A_PANEL, Lists::most_candidates(0, shape.k))
    }

    pub fn new(cpu: &'s Cpu, search: &'s Search<'a, T>) -> Result<Self> {
        let shape = search.shape;
        let (threads, least) = (cpu.threads() as u32, Self::least_bytes(shape));
        let memory = search.spare.saturating_add(least);
        let in_cache =
            (BYTES_IN_A_BLOCK / 4 / shape.width).clamp(ROWS_IN_A_BLOCK.0, ROWS_IN_A_BLOCK.1);
        let affordable = (memory / least / u64::from(threads)).max(1);
        let most_panels = affordable.min((in_cache / ROWS_IN_A_PANEL).into()) as u32;
        let most_parts = (shape.columns / (8 * COLUMNS_FOR_A_NEIGHBOR * shape.k.max(1))).max(1);
        let wanted = if threads > 1 {
            ENOUGH_TASKS * threads
        } else {
            1
        };

        let panels = shape.rows.div_ceil(ROWS_IN_A_PANEL);
        let rows_in_a_block =
            ROWS_IN_A_PANEL * (panels / wanted.div_ceil(most_parts)).clamp(1, most_panels);
        let blocks = shape.rows.div_ceil(rows_in_a_block);
        let rows_in_a_block = ROWS_IN_A_PANEL * panels.div_ceil(blocks);
        let products =
            u64::from(rows_in_a_block) * u64::from(shape.columns) * u64::from(shape.width);
        let parts = (products.div_ceil(PRODUCTS_IN_A_TASK) as u32)
            .max(wanted.div_ceil(blocks))
            .min(most_parts);

        // Short of memory, every thread still works, and rows are left sooner.
        let bytes = |candidates| Self::bytes(shape, rows_in_a_block, candidates);
        let [fewest, most] =
            [0, shape.columns].map(|columns| Lists::most_candidates(columns, shape.k));
        let at_once = (memory / bytes(most)).max((memory / bytes(fewest)).clamp(1, threads.into()));
        let candidates = (memory / at_once).saturating_sub(bytes(0)) / (bytes(1) - bytes(0));
        // Within a radius, a block keeps what all its parts find.
        let sharing = if shape.k == 0 && candidates < most.into() {
            parts
        } else {
            1
        };
        let source = |side: usize| Source::new(cpu, &search.sets[side], search.preparation);
        Ok(Self {
            cpu,
            search,
            shape,
            rows: (!shape.is_one_set).then(|| source(0)).transpose()?,
            columns: source(1)?,
            rows_in_a_block,
            parts,
            at_once,
            most_candidates: candidates.min(most.into()) as u32 / sharing,
        })
    }

    /// A block's parts are in order.
    fn task(&self, number: u64) -> Task {
        let (shape, parts) = (self.shape, u64::from(self.parts));
        let top = (number / parts) as u32 * self.rows_in_a_block;
        let is_triangle = shape.is_one_set && shape.k == 0;
        let first = if is_triangle { top } else { 0 };
        let start = |part: u64| first + (u64::from(shape.columns - first) * part / parts) as u32;
        Task {
            rows: top..shape.rows.min(top + self.rows_in_a_block),
            columns: start(number % parts)..start(number % parts + 1),
        }
    }

    pub fn each(&self, wanted: Wanted, take: &mut Take<T>) -> Result<()> {
        let total =
            u64::from(self.shape.rows.div_ceil(self.rows_in_a_block)) * u64::from(self.parts);
        let at_once = self.at_once.min(total);
        let threads = at_once.min(self.cpu.threads() as u64);
        let scratches = (0..threads).map(|_| Scratch::new(self.shape.width, self.rows_in_a_block));
        let mut scratches = scratches.collect::<Result<Vec<_>>>()?;
        let fewest = at_once.min(2 * threads);
        let (mut pace, mut first) = (Pace::new(fewest, fewest..=at_once), 0);
        while first < total {
            let count = (pace.start() / threads * threads).min(total - first);
            let numbers = first..first + count;
            let run = |number, scratch: &mut _| self.run(&self.task(number), wanted, scratch);
            let outcomes = in_parallel(self.cpu, numbers.clone(), &mut scratches, run);
            pace.finish(count);
            first += count;
            for (number, outcome) in numbers.zip(outcomes) {
                take(&self.task(number), outcome, number + 1 == first)?;
            }
        }
        Ok(())
    }

    fn run(&self, task: &Task, wanted: Wanted, scratch: &mut Scratch<T>) -> Outcome<T> {
        let sources = [self.rows.as_ref().unwrap_or(&self.columns), &self.columns];
        let mut lists = Lists::new(task, wanted, self.most_candidates, self.shape.is_one_set);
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
