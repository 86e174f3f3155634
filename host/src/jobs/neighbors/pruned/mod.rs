//! The search for the Minkowski family in few dimensions, whose cost follows the pairs that are near.

pub(crate) mod cpu;
pub(crate) mod gpu;
mod within;

use tuplewise_gpu::jobs::neighbors::nearest::FindNearest;
use tuplewise_gpu::jobs::neighbors::search::Search;
use tuplewise_gpu::ops::metric::MetricKind;
use tuplewise_gpu::ops::reduce::Statistics;
use tuplewise_gpu::schedule::pairs;
use tuplewise_gpu::schedule::traversal::{Flags, Variant};

use super::Nearest;
use super::problem::Problem;
use crate::base::progress::Callback;
use crate::base::ranks::Team;
use crate::data::place::Place;
use crate::primitives::points::Set;
use crate::primitives::traversal::{Layout, Plan, Sets};
use crate::runtime::simd::Simd;
use crate::{Device, Result, Table};
use cpu::ROWS_IN_A_SEARCH;

/// Below this `p`, a distance's rounding error can pass the margin that the tree leaves.
const LEAST_POWER: f64 = 0.1;
/// The instructions for a pair besides its distance.
const INSTRUCTIONS: u32 = 20;
/// Bounds the heaps of a GPU's step.
const MOST_HEAP_BYTES: u64 = 1 << 30;

pub(super) struct Pruned<'a, T> {
    device: &'a Device,
    sets: Sets<'a, T>,
    kind: MetricKind,
    power: T,
}

impl<'a, T: Simd> Pruned<'a, T> {
    /// `None` if the job is better done otherwise. Its coordinates are finite.
    pub fn of(problem: Problem<'a, T>) -> Result<Option<Self>> {
        let Problem {
            device,
            kind,
            power,
            ..
        } = problem;
        if !problem.is_minkowski || (kind == MetricKind::MINKOWSKI && power.widen() < LEAST_POWER) {
            return Ok(None);
        }
        let width = u32::try_from(problem.points.width()).unwrap_or(u32::MAX);
        let variant = pairs::Variant {
            width,
            attributes: 0,
            weighted: false,
            statistics: Statistics::NONE,
        };
        let set = |points| Set {
            points,
            attributes: None,
            weights: None,
        };
        let mut sets = Sets::new(
            (set(problem.points), problem.others.map(set)),
            problem.sides,
            variant,
            false,
        )?;
        sets.prune_if_worth_it(device);
        if !sets.variant.is(Flags::PRUNED) {
            return Ok(None);
        }
        sets.open_uncrossed(device, false)?;
        Ok(Some(Self {
            device,
            sets,
            kind,
            power,
        }))
    }

    fn variant(&self) -> (Variant, MetricKind) {
        (self.sets.variant, self.kind)
    }

    fn place(&self, resident: bool) -> Result<Place<'a>> {
        let alone = (self.device, &Team::default());
        self.sets.place(alone, INSTRUCTIONS, true, resident)
    }

    /// As [`run::nearest`](super::run::nearest).
    pub fn nearest(self, k: usize, resident: bool, progress: &mut Callback) -> Result<Nearest<T>> {
        assert!((1..=self.sets.column_count() as usize).contains(&k));
        let place = self.place(resident)?;
        let plan = Plan::new(place, &self.sets, INSTRUCTIONS).with_one_chunk();
        let (shape, count) = ((plan.rows as usize, k), u64::from(plan.rows) * k as u64);
        let (copies, rows_in_a_heap) = match place {
            Place::Cpu(_) => (1, ROWS_IN_A_SEARCH),
            Place::Gpu(_) => (if resident { 1 } else { 2 }, plan.rows_in_a_group),
        };
        let entries = u64::from(rows_in_a_heap) * k as u64;
        let heap_bytes = entries * size_of::<[T; 2]>() as u64;
        let results_bytes = copies * count * (size_of::<u64>() + size_of::<T>()) as u64;
        let spare = self
            .device
            .spare_memory(Layout::bytes(place, &self.sets) + results_bytes + heap_bytes)?;
        let affordable = plan.most_groups(heap_bytes, spare.min(MOST_HEAP_BYTES));
        let (heap_count, most_groups) = match place {
            Place::Cpu(cpu) => (affordable.min(cpu.threads() as u64), plan.groups()),
            Place::Gpu(_) => (affordable, affordable),
        };

        let (indices, distances) = (place.allocate::<usize>(count)?, place.allocate::<T>(count)?);
        let (layout, heaps) = (
            Layout::new(place, &self.sets)?,
            place.allocate::<[T; 2]>(heap_count * entries)?,
        );
        let job = FindNearest {
            search: Search {
                space: layout.space,
                power: self.power,
            },
            indices: indices.global().cast(),
            distances: distances.global(),
            k: k as u32,
        };
        let all = plan.share(&Team::default(), place, &self.sets)?;
        plan.in_steps(
            (place, &all),
            (1, most_groups),
            progress,
            // SAFETY: the layout is for this variant, `k` is in range as asserted, and the arrays have room.
            &mut |_, rows| unsafe {
                match place {
                    Place::Cpu(cpu) => {
                        let mut heaps: Vec<_> = (0..heap_count)
                            .map(|number| heaps.global().skip(number * entries))
                            .collect();
                        cpu::nearest(cpu, self.variant(), job, rows, &mut heaps);
                    }
                    Place::Gpu(gpu) => {
                        gpu::nearest(gpu, self.variant(), job, rows, heaps.global())?
                    }
                }
                place.wait()
            },
        )?;
        let indices: Table<usize> = indices.into_table(shape);
        Ok(Nearest {
            indices,
            distances: distances.into_table(shape),
        })
    }
}
