//! Shares the tiles of a `pairs` job among threads.

mod tile;

use std::ops::RangeInclusive;

use tuplewise_gpu::ops::reduce::Merge;
use tuplewise_gpu::schedule::tiling::Tiling;

use super::problem::Problem;
use crate::base::progress::{Callback, Pace, in_steps};
use crate::base::ranks::Team;
use crate::base::tree::Tree;
use crate::runtime::cpu::in_parallel;
use crate::runtime::simd::Simd;
use crate::{Backend, Device, Result};
use tile::Scratch;
pub(crate) use tile::Work;

/// The lanes of the widest batch.
const SHORTEST_SIDE: u32 = 64;
/// A few for each thread of a large machine. Fewer and longer tiles copy each point less often.
const ENOUGH_TILES: u64 = 256;
/// Bounds a thread's copy of a tile's columns, where the points are wide.
const MOST_VALUES_IN_A_SIDE: u32 = 1 << 20;
/// A thread's `f32` instructions in the first step: about 10 ms with a simple term.
const COST_OF_THE_FIRST_STEP: f64 = 5e8;
/// A thread's tiles in a step. At the end of each, threads idle for half a tile on average.
const TILES_IN_A_STEP: RangeInclusive<u64> = 2..=512;

/// The part of a job that is compiled for each term.
pub(crate) type TallyTile<'a, T, P> = dyn Fn(Work<T>) -> P + Sync + 'a;

/// `tally` needs `bytes` of its own on each thread.
#[inline(never)]
pub(crate) fn reduce<T: Simd, M: Merge>(
    device: &Device,
    problem: &Problem<T>,
    reduction: M,
    (team, progress): (&Team, &mut Callback),
    bytes: u64,
    tally: &TallyTile<T, M::Partial>,
) -> Result<M::Partial> {
    let longest_side =
        Tiling::LONGEST_SIDE.min(MOST_VALUES_IN_A_SIDE / problem.variant.width.max(1));
    let tiling = problem.tiling(SHORTEST_SIDE, longest_side, ENOUGH_TILES);
    let share = team.share(tiling.tile_count(), 1, Backend::Cpu)?;
    let tiles = share.end - share.start;

    // A step's partials are collected by each thread, and then by all.
    let partials_bytes = 2 * TILES_IN_A_STEP.end() * size_of::<(u64, M::Partial)>() as u64;
    let worker_bytes = Scratch::bytes(problem, &tiling) + partials_bytes + bytes;
    let affordable = (device.spare_memory(worker_bytes)? / worker_bytes).saturating_add(1);
    let workers = if tiles <= 1 {
        tiles
    } else {
        tiles.min(affordable).min(device.cpu.threads() as u64)
    };
    let mut scratches = (0..workers)
        .map(|_| Scratch::new(problem, &tiling))
        .collect::<Result<Vec<_>>>()?;

    let tile_cost =
        problem.instructions(f64::from(tiling.side()).powi(2)) * (size_of::<T>() / 4) as f64;
    let (least, most) = TILES_IN_A_STEP.into_inner();
    let first = ((COST_OF_THE_FIRST_STEP / tile_cost) as u64).clamp(least, most);
    let mut pace = Pace::new(workers * first, workers * least..=workers * most);
    let (mut tree, merge) = (Tree::new(), |earlier, later| {
        reduction.merge(earlier, later)
    });
    in_steps(share, Backend::Cpu, progress, |remaining| {
        let count = pace.start().min(remaining.end - remaining.start);
        let numbers = remaining.start..remaining.start + count;
        let partials = in_parallel(
            &device.cpu,
            numbers.clone(),
            &mut scratches,
            |number, scratch| {
                tally(Work {
                    instruction_set: device.cpu.instruction_set,
                    problem,
                    tile: tiling.tile(number),
                    order: tiling.order(),
                    scratch,
                })
            },
        );
        for (tile, partial) in numbers.zip(partials) {
            tree.push_subtree(tile..tile + 1, partial, merge);
        }
        pace.finish(count);
        Ok(count)
    })?;
    Ok(team.root(tree, merge)?.unwrap_or_else(|| reduction.empty()))
}
