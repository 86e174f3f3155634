//! The search for the Minkowski family in few dimensions, whose cost follows the pairs that are near.

pub(crate) mod cpu;
pub(crate) mod gpu;

use std::ops::Range;

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::jobs::neighbors::nearest::FindNearest;
use tuplewise_gpu::jobs::neighbors::search::Search;
use tuplewise_gpu::jobs::neighbors::within::FindWithin;
use tuplewise_gpu::ops::metric::MetricKind;
use tuplewise_gpu::ops::reduce::Statistics;
use tuplewise_gpu::schedule::pairs;
use tuplewise_gpu::schedule::traversal::{Flags, Variant, rank_as_index};

use super::problem::Problem;
use super::run::TakePairs;
use super::{Nearest, Within};
use crate::base::memory;
use crate::base::progress::{Callback, Reporter};
use crate::base::ranks::Team;
use crate::data::place::Place;
use crate::primitives::points::Set;
use crate::primitives::traversal::{Layout, Plan, Sets};
use crate::runtime::parallel;
use crate::runtime::simd::Simd;
use crate::{Device, Result, Table};
use cpu::ROWS_IN_A_SEARCH;

/// Below this `p`, a distance's rounding error can pass the margin that the tree leaves.
const LEAST_POWER: f64 = 0.1;
/// The instructions for a pair besides its distance.
const INSTRUCTIONS: u32 = 20;
/// Bounds the heaps of a GPU's step.
const MOST_HEAP_BYTES: u64 = 1 << 30;
/// Bounds a block of pairs, unless it is one row's. Smaller blocks would each search much of the tree for few rows.
const MOST_PAIRS_IN_A_BLOCK: u64 = 1 << 24;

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

    /// Counts each row's pairs, and then finds those of as many rows as fit a block.
    pub fn stream_within(
        self,
        radius: T,
        progress: &mut Callback,
        take: &mut TakePairs<T>,
    ) -> Result<()> {
        let place = self.place(false)?;
        let plan = Plan::new(place, &self.sets, INSTRUCTIONS).with_one_chunk();
        // A count and a cursor for each row, here and on the host.
        let fixed_bytes =
            Layout::bytes(place, &self.sets) + 4 * size_of::<u64>() as u64 * u64::from(plan.rows);
        let in_a_pair = (2 * size_of::<[T; 2]>() + size_of::<[usize; 2]>() + size_of::<T>()) as u64;
        // A block has at least one row, which may have every column.
        let longest = u64::from(self.sets.column_count());
        let spare = self
            .device
            .spare_memory(fixed_bytes + longest * in_a_pair)?;
        let most = (longest + spare / in_a_pair)
            .min(MOST_PAIRS_IN_A_BLOCK)
            .max(longest);
        let layout = Layout::new(place, &self.sets)?;
        let search = Search {
            space: layout.space,
            power: self.power,
        };

        let mut reporter = Reporter::start(2 * u64::from(plan.rows), place.backend(), progress)?;
        let mut pace = plan.pace(plan.groups());
        // Gives the cursors as the search leaves them. `shares` is its part of the whole job.
        let mut find =
            |indices: Range<u32>, cursors: Vec<u64>, found: Global<[T; 2]>, shares: Range<f64>| {
                let (length, cursors) = (cursors.len(), place.holding(cursors)?);
                let job = FindWithin {
                    search,
                    radius,
                    first_index: indices.start,
                    end_index: indices.end,
                    cursors: cursors.global(),
                    found,
                };
                let mut done = 0;
                while done < plan.groups() {
                    let count = pace.start().min(plan.groups() - done);
                    let rows = plan.rows_of(done..done + count);
                    // SAFETY: the layout is for this variant, and there is room for what the rows were counted to have.
                    unsafe {
                        match place {
                            Place::Cpu(cpu) => cpu::within(cpu, self.variant(), job, rows),
                            Place::Gpu(gpu) => gpu::within(gpu, self.variant(), job, rows)?,
                        }
                    }
                    place.wait()?;
                    pace.finish(count);
                    done += count;
                    reporter.part_way(
                        shares.start
                            + (shares.end - shares.start) * (done as f64 / plan.groups() as f64),
                    )?;
                }
                cursors.into_vec(length)
            };

        let counts = find(
            0..plan.rows,
            memory::allocate(plan.rows as usize)?,
            Global::NONE,
            0.0..0.5,
        )?;
        let share = |row: usize| 0.5 + 0.5 * row as f64 / counts.len() as f64;
        let mut first = 0;
        while first < counts.len() {
            let (starts, total) = starts_of_block(&counts[first..], most);
            let end = first + starts.len();
            if total > 0 {
                let found = place.allocate(total)?;
                find(
                    first as u32..end as u32,
                    starts,
                    found.global(),
                    share(first)..share(end),
                )?;
                take(in_order(
                    self.device,
                    found.into_vec(total as usize)?,
                    first,
                    &counts[first..end],
                )?)?;
            }
            first = end;
        }
        reporter.finish()
    }
}

/// Where the pairs of each of the first rows start, for as many as have at most `most`; and how many they have.
fn starts_of_block(counts: &[u64], most: u64) -> (Vec<u64>, u64) {
    let (mut starts, mut total) = (Vec::new(), 0);
    for &count in counts {
        if total + count > most {
            break;
        }
        starts.push(total);
        total += count;
    }
    (starts, total)
}

/// Sorts the distances and ranks of rows from `first` on, which have so many each.
fn in_order<T: Simd>(
    device: &Device,
    mut found: Vec<[T; 2]>,
    first: usize,
    counts: &[u64],
) -> Result<Within<T>> {
    const ROWS_FOR_A_THREAD: usize = 256;
    let (mut pairs, mut distances) = (
        memory::allocate(found.len())?,
        memory::allocate(found.len())?,
    );
    let mut rest = (&mut found[..], &mut pairs[..], &mut distances[..]);
    let parts = counts.chunks(ROWS_FOR_A_THREAD).map(|counts| {
        let length = ..counts.iter().sum::<u64>() as usize;
        let part = (
            rest.0.split_off_mut(length)?,
            rest.1.split_off_mut(length)?,
            rest.2.split_off_mut(length)?,
        );
        Some((counts, part))
    });
    let parts: Vec<_> = parts
        .collect::<Option<_>>()
        .expect("the counts add up to the pairs");
    device.cpu.install(|| {
        parallel::for_each(
            parts.into_iter().enumerate(),
            |(number, (counts, (found, pairs, distances)))| {
                let mut start = 0;
                for (i, &count) in (first + number * ROWS_FOR_A_THREAD..).zip(counts) {
                    let places = start..start + count as usize;
                    found[places.clone()].sort_unstable_by_key(|[_, rank]| rank.to_word());
                    start = places.end;
                    for place in places {
                        let [distance, rank] = found[place];
                        (pairs[place], distances[place]) =
                            ([i, rank_as_index(rank) as usize], distance);
                    }
                }
            },
        )
    });
    Ok(Within { pairs, distances })
}
