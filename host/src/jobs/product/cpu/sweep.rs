//! Shares the tiles of a function of a product's rows among threads.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use tuplewise_gpu::jobs::product::{Goal, Ranking, Tile, Tiling};
use tuplewise_gpu::ops::reduce::{Merge, Statistics, Summary};

use super::chosen::{Cursor, Writer};
use super::evaluate::Evaluator;
use super::tile::{BYTES_IN_A_CHUNK, Scratch, Shared, Work, reader};
use crate::base::memory::allocate;
use crate::base::progress::{Callback, Pace, in_steps};
use crate::base::ranks::Team;
use crate::base::tree::Tree;
use crate::formula::interpret::Input;
use crate::jobs::product::chosen::Unranker;
use crate::jobs::product::mapped::List;
use crate::jobs::product::mapped::kept::Kept;
use crate::jobs::product::mapped::problem::{Costs, Problem};
use crate::jobs::product::mapped::sweeper::{
    Collected, RANKING, Sweeper, Tiles, collecting, reducing,
};
use crate::runtime::cpu::{Cpu, in_parallel};
use crate::runtime::frame::Frame;
use crate::runtime::simd::Simd;
use crate::{Backend, Result};

const COSTS: Costs = Costs {
    // Starting each instruction's loop takes about as long as 200 lanes of it.
    padded: |rows| rows.next_multiple_of(256),
    most_fast_cells: usize::MAX,
    of_a_fast_cell: 8.0,
    of_a_slow_cell: 200.0,
};
/// A few for each thread of a large machine.
const ENOUGH_TILES: u64 = 256;
/// Smaller tiles do not repay their fast cells, and larger ones gain nothing.
const ROWS_IN_A_TILE: (u64, u64) = (1 << 14, 1 << 20);
/// A thread's tiles in a step.
const MOST_TILES_IN_A_STEP: u64 = 512;
/// What a step's results take on each thread, which collects them before all do.
const BYTES_OF_A_STEP: u64 = 2 * MOST_TILES_IN_A_STEP * size_of::<(u64, Summary)>() as u64;

pub(crate) struct Workers<'a, T> {
    cpu: &'a Cpu,
    shared: Shared<'a, T>,
    evaluators: Vec<Evaluator>,
    scratches: Vec<Scratch<T>>,
    tiling: Tiling,
    room: u64,
}

impl<'a, T: Simd> Workers<'a, T> {
    pub fn least_bytes(problem: &Problem<T>, goals: &[Goal]) -> u64 {
        let copied = |list: &List<T>| match list {
            List::Stored(table) if table.as_slice().is_none() => table.bytes(),
            _ => 0,
        };
        let binomials = problem.choices.map_or(0, Unranker::bytes);
        let copies = (problem.lists.iter().map(copied)).fold(binomials, u64::saturating_add);
        copies.saturating_add(Self::bytes_for_a_thread(problem, goals))
    }

    /// It is the most if every cell is fast.
    fn bytes_for_a_thread(problem: &Problem<T>, goals: &[Goal]) -> u64 {
        if problem.row_count() == 0 {
            return 0;
        }
        let cursor = problem.choices.map_or(0, Cursor::<T>::bytes);
        2 * Self::lay_out(problem, goals, u64::MAX).0.bytes() + cursor + BYTES_OF_A_STEP
    }

    fn lay_out(
        problem: &Problem<T>,
        goals: &[Goal],
        rows_in_a_group: u64,
    ) -> (Frame<T>, Vec<Input>, Vec<Evaluator>) {
        let mut frame = Frame::new(BYTES_IN_A_CHUNK / size_of::<T>());
        let inputs = problem.cells.iter().map(|cell| {
            let changes = !cell.is_fast(rows_in_a_group);
            let slot = if changes {
                frame.uniform(T::zeroed())
            } else {
                frame.by_lane()
            };
            Input { slot, changes }
        });
        let cells: Vec<_> = inputs.collect();
        let evaluators = goals
            .iter()
            .map(|&goal| Evaluator::new(problem, goal, &cells, &mut frame))
            .collect();
        (frame, cells, evaluators)
    }

    /// The problem has rows. It can collect up to `room` of them at once, in memory that is counted apart.
    pub fn new(
        cpu: &'a Cpu,
        problem: &'a Problem<'a, T>,
        goals: &[Goal],
        room: Option<u64>,
        spare_bytes: u64,
    ) -> Result<Self> {
        let lists: Vec<_> = (problem.lists.iter().map(List::on_host)).collect::<Result<_>>()?;
        let (mut writer, mut spare_bytes) = (None, spare_bytes);
        // Choices have one list, which is left out if the function reads no cell.
        if let (Some(choices), Some(list)) = (problem.choices, lists.first()) {
            let split = Writer::<T>::split(choices, problem.row_count(), spare_bytes / 2);
            spare_bytes -= Writer::<T>::table_bytes(&split);
            writer = Some(Writer::new(choices, split, reader(list))?);
        }
        let threads =
            (1 + spare_bytes / Self::bytes_for_a_thread(problem, goals)).min(cpu.threads() as u64);
        let mut most_rows =
            (problem.row_count() / ENOUGH_TILES).clamp(ROWS_IN_A_TILE.0, ROWS_IN_A_TILE.1);
        if let Some(room) = room {
            // Even where every row is kept, each thread should have a tile. Only sums need tiles that
            // follow the shape alone.
            most_rows = most_rows
                .min((room / (4 * threads)).max(ROWS_IN_A_TILE.0))
                .min(room);
        }
        let tiling = problem.tiling(&COSTS, most_rows);
        let (frame, cells, evaluators) = Self::lay_out(problem, goals, tiling.rows_in_a_group);
        let (found, with_room) =
            room.map_or((0, threads), |room| (most_rows as usize, room / most_rows));
        let scratch = |_| {
            Ok(Scratch {
                memory: frame.memory(),
                is_found: allocate(found.div_ceil(64))?,
                values: allocate(found)?,
                cursor: Cursor::default(),
            })
        };
        Ok(Self {
            cpu,
            shared: Shared {
                instruction_set: cpu.instruction_set,
                problem,
                lists,
                cells,
                writer,
            },
            evaluators,
            scratches: (0..threads.min(with_room).min(tiling.tile_count()))
                .map(scratch)
                .collect::<Result<_>>()?,
            tiling,
            room: room.unwrap_or(0),
        })
    }

    /// What `finish` makes of each tile once it is swept, in order. It is not swept if `is_wanted` says no.
    fn sweep<R: Send>(
        &mut self,
        (goal, ranking): (Goal, Option<Ranking<T>>),
        tiles: &Tiles,
        is_wanted: impl Fn() -> bool + Sync,
        finish: impl Fn(Summary, Tile, &mut Scratch<T>) -> R + Sync,
    ) -> Vec<R> {
        let evaluator = self
            .evaluators
            .iter()
            .find(|evaluator| evaluator.goal == goal);
        let (evaluator, shared, tiling) = (
            evaluator.expect("it was made for this goal"),
            &self.shared,
            &self.tiling,
        );
        let results = in_parallel(
            self.cpu,
            0..tiles.len(),
            &mut self.scratches,
            |position, scratch| {
                let tile = tiling.tile(tiles.number(position));
                let ranking = ranking.unwrap_or(Ranking::new(1.0, false));
                // SAFETY: `Workers::new` made the evaluator, the cells and the scratch from one frame.
                let work = unsafe { Work::new(shared, evaluator, ranking, tile, scratch) };
                let summary = is_wanted().then(|| T::dispatch(shared.instruction_set, work))?;
                Some(finish(summary, tile, scratch))
            },
        );
        results.flatten().collect()
    }

    fn summaries(
        &mut self,
        goal: Goal,
        ranking: Option<Ranking<T>>,
        tiles: Range<u64>,
    ) -> Vec<Summary> {
        self.sweep(
            (goal, ranking),
            &Tiles::Consecutive(tiles),
            || true,
            |summary, _, _| summary,
        )
    }
}

impl<T: Simd> Sweeper<T> for Workers<'_, T> {
    fn tile_count(&self) -> u64 {
        self.tiling.tile_count()
    }

    fn pace(&self) -> Pace {
        let threads = self.scratches.len() as u64;
        Pace::new(2 * threads, 2 * threads..=MOST_TILES_IN_A_STEP * threads)
    }

    fn reduce(
        &mut self,
        statistics: Statistics,
        team: &Team,
        progress: &mut Callback,
    ) -> Result<Summary> {
        let (mut pace, mut tree) = (self.pace(), Tree::new());
        let reduction = reducing(statistics).reduction();
        let merge = |earlier, later| reduction.merge(earlier, later);
        let share = team.share(self.tile_count(), 1, Backend::Cpu)?;
        in_steps(share, Backend::Cpu, progress, |remaining| {
            let count = pace.start().min(remaining.end - remaining.start);
            let tiles = remaining.start..remaining.start + count;
            for (tile, summary) in remaining.zip(self.summaries(reducing(statistics), None, tiles))
            {
                tree.push_subtree(tile..tile + 1, summary, merge);
            }
            pace.finish(count);
            Ok(count)
        })?;
        Ok(team.root(tree, merge)?.unwrap_or(reduction.empty()))
    }

    fn rank(&mut self, tiles: Range<u64>, ranking: Ranking<T>) -> Result<Vec<Summary>> {
        Ok(self.summaries(RANKING, Some(ranking), tiles))
    }

    fn collect(&mut self, tiles: Tiles, ranking: Option<Ranking<T>>) -> Result<Collected<T>> {
        let (found, room) = (AtomicU64::new(0), self.room);
        let has_room = || found.load(Ordering::Relaxed) <= room;
        let parts = self.sweep(
            (collecting(ranking.is_some()), ranking),
            &tiles,
            has_room,
            |_, tile, scratch| {
                let part = scratch.take_found(tile);
                found.fetch_add(part.0.len() as u64, Ordering::Relaxed);
                part
            },
        );
        if !has_room() {
            return Ok(Collected::TooMany(
                found.into_inner() * tiles.len() / parts.len() as u64,
            ));
        }
        let (numbers, values): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        let values = if self.shared.problem.has_values {
            values.concat()
        } else {
            Vec::new()
        };
        Ok(Collected::Rows(Kept::Host(numbers.concat(), values)))
    }
}
