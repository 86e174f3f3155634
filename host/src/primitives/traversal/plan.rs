//! Cuts a job into tasks and steps. The tasks follow from the job's shape alone, as the result's bits must.

use std::ops::Range;

use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::schedule::traversal::kernels::rows_in_a_block;
use tuplewise_gpu::schedule::traversal::{
    Flags, POINTS_IN_A_LEAF, POINTS_IN_A_STRIPE, Tails, Tasks, Variant,
};

use super::cpu::ROWS_IN_A_TASK;
use super::{Sets, mirrored};
use crate::Result;
use crate::base::progress::{Callback, Pace, Reporter};
use crate::base::ranks::Team;
use crate::data::place::Place;
use crate::runtime::simd::Simd;

/// The blocks that fill a multiprocessor.
const BLOCKS_AT_ONCE: u32 = 8;
/// In a chunk that is not pruned.
const MOST_COLUMNS_ON_A_GPU: u32 = 1 << 15;

/// The sums in a tail have the points' type, and are added to once for each 64 columns, or 128 or more on the tensor
/// cores. So few additions round no more than those of one run do.
const MOST_COLUMNS_WITH_A_TAIL: [u32; 2] = [64 * 64, 64 * 128];
/// Few rows are not given chunks so short that a group's tails pass this.
const BYTES_IN_TAILS: u64 = 1 << 27;

/// The times that a job with bounded tasks is to fill a GPU, if its chunks can keep so many leaves.
const WAVES: u32 = 16;
const FEWEST_LEAVES_IN_A_WAVE: u64 = 256;

const IMAGES_IN_A_TASK: u32 = 256;
/// Each task counts its way past the others' images.
const MOST_IMAGE_STEP: u32 = 64;

/// What suits a back end.
struct Sizes {
    rows_in_a_group: u32,
    /// Few rows are given shorter chunks, down to the first of these, until there are this many tasks.
    enough_tasks: u32,
    columns_in_a_chunk: (u32, u32),
    /// A step of fewer tasks is no shorter.
    tasks_at_once: u32,
    instructions_per_second: f64,
}

#[derive(Clone, Copy)]
pub(crate) struct Plan {
    pub tasks: Tasks,
    pub rows: u32,
    pub rows_in_a_group: u32,
    /// The groups of the first step, and the fewest of any.
    first_groups: u64,
    fewest_groups: u64,
    /// The pairs that there is time for in a step, before any has been timed.
    pairs_in_time: f64,
    /// The most pairs in a launch, however many of them are pruned.
    pairs_in_a_launch: f64,
    tasks_at_once: u32,
    leaves: u32,
}

impl Plan {
    /// A pair is taken to cost at least so many instructions until a step has been timed.
    const LEAST_INSTRUCTIONS: u32 = 60;
    /// Half of what Windows lets a launch take.
    const MOST_SECONDS: f64 = 1.0;

    /// The sets have [settled](Sets::settle).
    pub fn new<T: Simd>(place: Place, sets: &Sets<T>, instructions: u32) -> Self {
        let sizes = match place {
            Place::Cpu(cpu) => Sizes {
                rows_in_a_group: ROWS_IN_A_TASK,
                enough_tasks: 256,
                columns_in_a_chunk: (1024, 1 << 16),
                tasks_at_once: 4 * cpu.threads() as u32,
                instructions_per_second: 2e10 * cpu.threads() as f64 / (size_of::<T>() / 4) as f64,
            },
            Place::Gpu(gpu) => Sizes {
                rows_in_a_group: rows_in_a_block::<T>(
                    sets.variant.is(Flags::SYSTEMS) || sets.variant.is(Flags::TENSOR),
                ),
                enough_tasks: 4000,
                // A tiny job's time is that of one warp, so its few columns are shared out too.
                columns_in_a_chunk: (
                    (sets.most_columns() / 16).clamp(POINTS_IN_A_LEAF, 128),
                    MOST_COLUMNS_ON_A_GPU,
                ),
                tasks_at_once: gpu.card.blocks_at_once::<T>(BLOCKS_AT_ONCE),
                instructions_per_second: gpu.card.instructions_per_second::<T>(),
            },
        };
        let (rows, columns) = (sets.row_count(), sets.most_columns());
        let (groups, leaves) = (
            rows.div_ceil(sizes.rows_in_a_group),
            // A system can start part of the way through a leaf.
            columns.div_ceil(POINTS_IN_A_LEAF) + u32::from(sets.variant.is(Flags::BATCHED)),
        );
        let (shortest, longest) = sizes.columns_in_a_chunk;
        // Most of a pruned job's chunks are empty for any one group, and would only cost their records.
        let most_leaves = if sets.variant.is(Flags::PRUNED) {
            Tasks::MOST_LEAVES_IN_A_CHUNK
        } else {
            longest / POINTS_IN_A_LEAF
        };
        let wanted = sizes
            .enough_tasks
            .div_ceil(groups.max(1))
            .max(leaves.div_ceil(most_leaves));
        let leaves_in_a_chunk = leaves.div_ceil(wanted).max(shortest / POINTS_IN_A_LEAF);
        let chunks = leaves.div_ceil(leaves_in_a_chunk).max(1);
        // A few points with very many images share those out too.
        let image_step = match sets.variant.is(Flags::IMAGES) {
            true => (wanted / chunks).min(sets.survey.images as u32 / IMAGES_IN_A_TASK),
            false => 1,
        };
        let image_step = 1 << image_step.clamp(1, MOST_IMAGE_STEP).ilog2();
        let chunks = chunks * image_step;

        let in_a_pair = sets.cost_of_a_pair(instructions.max(Self::LEAST_INSTRUCTIONS));
        let pairs_in_time = Pace::SECONDS * sizes.instructions_per_second / in_a_pair;
        let in_a_group = f64::from(sizes.rows_in_a_group) * f64::from(columns);
        Self {
            tasks: Tasks {
                chunks,
                leaves_in_a_chunk,
                image_step,
            },
            rows,
            rows_in_a_group: sizes.rows_in_a_group,
            first_groups: (pairs_in_time / in_a_group) as u64,
            pairs_in_time,
            // What a pruned task meets is not known ahead, and is seldom much.
            pairs_in_a_launch: if sets.variant.is(Flags::PRUNED) {
                f64::INFINITY
            } else {
                pairs_in_time
            },
            tasks_at_once: sizes.tasks_at_once,
            leaves,
            fewest_groups: sizes.tasks_at_once.div_ceil(chunks).into(),
        }
    }

    /// For a job whose result does not depend on its chunks. Even if pruning leaves out nothing, a launch then
    /// stays inside a display's watchdog, and has so many tasks that the last few leave little of the card idle.
    pub fn with_bounded_tasks(self, place: Place) -> Self {
        if matches!(place, Place::Cpu(_)) {
            return self;
        }
        let pairs_in_a_launch =
            (self.pairs_in_time * Self::MOST_SECONDS / Pace::SECONDS).min(self.pairs_in_a_launch);
        let in_a_leaf = self.tasks_at_once * self.rows_in_a_group * POINTS_IN_A_LEAF;
        let in_time = (pairs_in_a_launch / f64::from(in_a_leaf)) as u32;
        let in_many_waves =
            u64::from(self.leaves) * self.groups() / u64::from(WAVES * self.tasks_at_once);
        let leaves_in_a_chunk = (self.tasks.leaves_in_a_chunk)
            .min(in_time.max(MOST_COLUMNS_ON_A_GPU / POINTS_IN_A_LEAF))
            .min(in_many_waves.clamp(FEWEST_LEAVES_IN_A_WAVE, u32::MAX.into()) as u32);
        let chunks = self.leaves.div_ceil(leaves_in_a_chunk).max(1) * self.tasks.image_step;
        Self {
            tasks: Tasks {
                chunks,
                leaves_in_a_chunk,
                ..self.tasks
            },
            pairs_in_a_launch,
            fewest_groups: self.tasks_at_once.div_ceil(chunks).into(),
            ..self
        }
    }

    /// For a job whose records have tails of this size.
    pub fn with_tails(self, bytes: u64, variant: Variant) -> Self {
        if bytes == 0 || variant.is(Flags::PRUNED) {
            return self;
        }
        let in_a_chunk =
            bytes.saturating_mul(self.tails_in_a_group() / u64::from(self.tasks.chunks));
        let most_chunks =
            (BYTES_IN_TAILS / in_a_chunk.max(1)).clamp(1, self.tasks.chunks.into()) as u32;
        let most_leaves =
            MOST_COLUMNS_WITH_A_TAIL[usize::from(variant.is(Flags::TENSOR))] / POINTS_IN_A_LEAF;
        let leaves_in_a_chunk = self.leaves.div_ceil(most_chunks).clamp(1, most_leaves);
        let chunks = self.leaves.div_ceil(leaves_in_a_chunk).max(1);
        Self {
            tasks: Tasks {
                chunks,
                leaves_in_a_chunk,
                image_step: 1,
            },
            fewest_groups: self.tasks_at_once.div_ceil(chunks).into(),
            ..self
        }
    }

    /// With the padding of their last block.
    pub fn tails_in_a_group(&self) -> u64 {
        let rows = self
            .rows_in_a_group
            .min(self.rows.next_multiple_of(Tails::ROWS));
        u64::from(rows) * u64::from(self.tasks.chunks)
    }

    /// For a job whose task is a whole group.
    pub fn with_one_chunk(self) -> Self {
        Self {
            fewest_groups: self.fewest_groups * u64::from(self.tasks.chunks),
            tasks: Tasks {
                chunks: 1,
                leaves_in_a_chunk: u32::MAX,
                image_step: 1,
            },
            ..self
        }
    }

    /// The groups that keep the back end busy.
    pub fn fewest_groups(&self) -> u64 {
        self.fewest_groups.min(self.groups())
    }

    /// For a GPU's job that takes several blocks for a group, so that fewer groups fill the card.
    pub fn with_shorter_steps(self) -> Self {
        let blocks = self.rows_in_a_group / THREADS_IN_A_BLOCK;
        Self {
            fewest_groups: self.fewest_groups.div_ceil(blocks.into()),
            ..self
        }
    }

    /// For a mirrored job, whose one group is all its rows.
    pub fn mirrored(self) -> Self {
        Self {
            tasks: Tasks {
                chunks: mirrored::chunks(self.rows),
                ..self.tasks
            },
            rows_in_a_group: self.rows.next_multiple_of(POINTS_IN_A_STRIPE),
            ..self
        }
    }

    /// The most tasks in a launch of a sweep. The shortest step is one group by all its columns, and only where
    /// even that takes too long is a step cut into launches.
    pub fn most_tasks(&self) -> u32 {
        self.most_blocks(self.tasks.chunks, self.pairs_in_a_task())
    }

    /// At most, each by one image.
    pub fn pairs_in_a_task(&self) -> u64 {
        let columns = u64::from(self.tasks.leaves_in_a_chunk) * u64::from(POINTS_IN_A_LEAF);
        columns * u64::from(self.rows_in_a_group)
    }

    /// The most blocks in a launch, if the shortest step has so many `blocks` of so many `pairs` each.
    pub fn most_blocks(&self, blocks: u32, pairs: u64) -> u32 {
        match (self.pairs_in_a_launch / pairs as f64) as u32 {
            in_time if in_time >= blocks => u32::MAX,
            // Whole waves, so that only the last launch leaves some of the card idle.
            in_time => (in_time - in_time % self.tasks_at_once).max(self.tasks_at_once),
        }
    }

    pub fn groups(&self) -> u64 {
        self.rows.div_ceil(self.rows_in_a_group).into()
    }

    /// The most groups in a step, if each takes `bytes` and all but one must fit the `spare` bytes.
    pub fn most_groups(&self, bytes: u64, spare: u64) -> u64 {
        let launchable = (1 << 30) / u64::from(self.tasks.chunks);
        (spare / bytes.max(1))
            .saturating_add(1)
            .min(self.groups())
            .min(launchable)
            .max(1)
    }

    /// The groups that this rank takes.
    pub fn share<T>(&self, team: &Team, place: Place, sets: &Sets<T>) -> Result<Vec<Range<u64>>> {
        let laps = if sets.variant.is(Flags::PRUNED) {
            16
        } else {
            2
        };
        team.deal(self.groups(), laps, place.backend())
    }

    /// Gives `work` the rows of each step of each of some passes over a `share` of the groups, which it
    /// does before it returns.
    pub fn in_steps(
        &self,
        (place, share): (Place, &[Range<u64>]),
        (passes, most_groups): (u32, u64),
        progress: &mut Callback,
        work: &mut dyn FnMut(u32, Range<u32>) -> Result<()>,
    ) -> Result<()> {
        let groups: u64 = share.iter().map(|range| range.end - range.start).sum();
        let mut pace = self.pace(most_groups);
        let mut reporter = Reporter::start(groups * u64::from(passes), place.backend(), progress)?;
        for pass in 0..passes {
            for mut rest in share.iter().cloned() {
                while !rest.is_empty() {
                    let count = pace.start().min(rest.end - rest.start);
                    work(pass, self.rows_of(rest.start..rest.start + count))?;
                    pace.finish(count);
                    rest.start += count;
                    reporter.step(count)?;
                }
            }
        }
        Ok(())
    }

    pub fn pace(&self, most_groups: u64) -> Pace {
        let fewest = self.fewest_groups.min(most_groups);
        Pace::new(
            self.first_groups.clamp(fewest, most_groups),
            fewest..=most_groups,
        )
    }

    pub fn rows_of(&self, groups: Range<u64>) -> Range<u32> {
        let row = |group: u64| self.rows.min(group as u32 * self.rows_in_a_group);
        row(groups.start)..row(groups.end)
    }
}
