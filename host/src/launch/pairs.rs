//! The GPU schedule of `pairs`: pack each set once; then, for each range of tiles, reduce every tile
//! to a summary, fold neighbouring summaries, and merge the few that are left on the host.

use std::sync::Arc;

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::kernels::{Fold, Kernel, Pack, Packed, ReducePairs};
use tuplewise_gpu::pairs::Tiling;
use tuplewise_gpu::reduction::Summary;
use tuplewise_gpu::terms::BuiltIn;
use tuplewise_gpu::vector::Scalar;

use super::ptx::UserKernel;
use super::{Buffer, Entry, Gpu, Module};
use crate::pairs::{Problem, Set};
use crate::progress::{Callback, in_steps};
use crate::tree::Tree;
use crate::{Device, Error, Result, Term};

/// One strip's height.
const SHORTEST_SIDE: u32 = 128;
/// Longer tiles save nothing more, and leave more of the card idle at the end of a launch.
const LONGEST_SIDE: u32 = 1024;
/// About ten rounds of a large card's blocks.
const ENOUGH_TILES: u64 = 8192;
/// Bounds a block's time where the points are wide.
const MOST_VALUES_IN_A_SIDE: u32 = 1 << 14;

/// A launch is sized to take this long if a term is as costly as [`INSTRUCTIONS_IN_A_TERM`]. A
/// desktop's watchdog allows 2 s, which leaves room for a term twenty times costlier still.
const SECONDS_IN_A_LAUNCH: f64 = 0.1;
const INSTRUCTIONS_IN_A_TERM: f64 = 100.0;
/// Bounds the summaries' buffer to 5 MiB.
const MOST_TILES_IN_A_LAUNCH: u64 = 1 << 16;

/// What a job will do, known without starting a GPU.
pub(crate) struct Plan {
    entry: Entry,
    tiling: Tiling,
    /// The tiles whose summaries the memory limit has room for.
    affordable_tiles: u64,
}

impl Plan {
    pub fn new<T: Scalar, F: Term>(device: &Device, problem: &Problem<T>, term: F) -> Result<Self> {
        let entry = match term.built_in() {
            Some(_) => by_type::<T, _>(
                Entry {
                    module: Module::PairsF32,
                    name: "pairs_f32_BuiltIn",
                },
                Entry {
                    module: Module::PairsF64,
                    name: "pairs_f64_BuiltIn",
                },
            ),
            None => UserKernel::find::<ReducePairs<T, F>>(&device.user_kernels)
                .ok_or(Error::MissingKernels(std::any::type_name::<F>()))?,
        };
        let longest_side = LONGEST_SIDE.min(MOST_VALUES_IN_A_SIDE / problem.variant.width.max(1));
        let tiling = problem.tiling(SHORTEST_SIDE, longest_side, ENOUGH_TILES);

        // A tile needs its own summary, and at worst a node's.
        let tile_bytes = 2 * size_of::<Summary>() as u64;
        let needed = problem
            .sets()
            .map(|set| PackedSet::bytes(problem, set))
            .fold(tile_bytes, u64::saturating_add);
        let affordable_tiles = 1 + device.spare_memory(needed)? / tile_bytes;
        Ok(Self {
            entry,
            tiling,
            affordable_tiles,
        })
    }

    pub fn run<T: Scalar, F: Term>(
        &self,
        gpu: &Arc<Gpu>,
        problem: &Problem<T>,
        term: F,
        progress: &mut Callback,
    ) -> Result<Summary> {
        if problem.count == 0 {
            return in_steps(0, 1, gpu.backend(), progress, |_| Ok(())).map(|()| Summary::EMPTY);
        }
        match term.built_in() {
            Some(built_in) => {
                self.reduce::<T, BuiltIn>(gpu, problem, built_in, built_in.kind as u32, progress)
            }
            None => self.reduce(gpu, problem, term, 0, progress),
        }
    }

    fn reduce<T: Scalar, F: Term>(
        &self,
        gpu: &Arc<Gpu>,
        problem: &Problem<T>,
        term: F,
        term_constant: u32,
        progress: &mut Callback,
    ) -> Result<Summary> {
        let reduce = gpu.load(self.entry, &problem.variant.constants(term_constant))?;
        let fold = support::<Fold>(gpu, "fold")?;
        let rows = PackedSet::new(gpu, problem, &problem.rows)?;
        let others = problem
            .others
            .as_ref()
            .map(|others| PackedSet::new(gpu, problem, others))
            .transpose()?;

        let tiles = self.tiling.tile_count();
        let (tiles_in_a_launch, tiles_in_a_node) = self.launch_size(gpu, problem);
        let most_tiles = tiles.min(tiles_in_a_launch.into());
        let summaries = gpu.allocate::<Summary>(most_tiles)?;
        let nodes = gpu.allocate::<Summary>(most_tiles.div_ceil(tiles_in_a_node.into()))?;

        let mut tree = Tree::new();
        in_steps(
            tiles,
            tiles_in_a_launch.into(),
            gpu.backend(),
            progress,
            |range| {
                let count = (range.end - range.start) as u32;
                let node_count = count.div_ceil(tiles_in_a_node);
                let arguments = ReducePairs::<T, F> {
                    rows: rows.packed(),
                    columns: others.as_ref().unwrap_or(&rows).packed(),
                    tiling: self.tiling,
                    first_tile: range.start,
                    summaries: summaries.global(),
                    width: problem.variant.width,
                    term,
                };
                // SAFETY: `Plan::new` chose the entry for these arguments; the sets were packed for this
                // tiling and variant; and the buffers have room for the largest launch.
                unsafe {
                    reduce.launch(count, arguments)?;
                    fold.launch(
                        node_count,
                        Fold {
                            tiles: summaries.global(),
                            nodes: nodes.global(),
                            count,
                            tiles_in_a_node,
                        },
                    )?;
                }
                let mut folded = vec![Summary::EMPTY; node_count as usize];
                nodes.read(&mut folded)?;
                folded.into_iter().for_each(|node| tree.push(node));
                Ok(())
            },
        )?;
        Ok(tree.root().unwrap_or(Summary::EMPTY))
    }

    /// The tiles in a launch and in a node. A launch is a whole number of nodes, and a node is a
    /// subtree of the one [`Tree`], so neither size changes the result.
    fn launch_size<T>(&self, gpu: &Gpu, problem: &Problem<T>) -> (u32, u32) {
        let instructions =
            SECONDS_IN_A_LAUNCH * gpu.driver.instructions_per_second(size_of::<T>() == 8);
        let in_a_pair = INSTRUCTIONS_IN_A_TERM + 4.0 * f64::from(problem.variant.width);
        let in_time = (instructions / in_a_pair / f64::from(self.tiling.side()).powi(2)) as u64;
        let tiles = in_time
            .min(self.affordable_tiles)
            .clamp(1, MOST_TILES_IN_A_LAUNCH) as u32;
        let in_a_node = THREADS_IN_A_BLOCK.min(1 << tiles.ilog2());
        (tiles - tiles % in_a_node, in_a_node)
    }
}

/// The buffers behind a [`Packed`].
struct PackedSet {
    values: Buffer,
    careful: Buffer,
    pitch: u64,
}

impl PackedSet {
    fn new<T: Scalar>(gpu: &Arc<Gpu>, problem: &Problem<T>, set: &Set<T>) -> Result<Self> {
        let (pitch, values, groups) = Self::sizes(problem, set);
        let packed = Self {
            values: gpu.allocate::<T>(values)?,
            careful: gpu.allocate::<u32>(groups)?,
            pitch,
        };
        let points = gpu.resident(&set.points)?;
        let weights = set
            .weights
            .as_ref()
            .map(|weights| gpu.resident(weights))
            .transpose()?;
        let arguments = Pack::<T> {
            packed: packed.packed(),
            points: points.global(),
            weights: weights
                .as_ref()
                .map_or(Global::NONE, |weights| weights.global()),
            count: set.points.rows() as u64,
            row_stride: points.strides.row as u64,
            column_stride: points.strides.column as u64,
            width: problem.variant.width,
            weighted: problem.variant.weighted.into(),
        };
        // SAFETY: the entry is for `T`, and the buffers have the sizes that `Packed` needs. As they
        // were allocated, there are far fewer than 2^31 groups.
        unsafe {
            support(gpu, by_type::<T, _>("pack_f32", "pack_f64"))?
                .launch(groups as u32, arguments)?
        };
        Ok(packed)
    }

    /// Its own memory, and that of the uploads that it is made from.
    fn bytes<T>(problem: &Problem<T>, set: &Set<T>) -> u64 {
        let (_, values, groups) = Self::sizes(problem, set);
        let on_host = set.tables().filter(|table| table.resident().is_none());
        let uploads =
            on_host.map(|table| (table.rows() as u64).saturating_mul(table.width() as u64));
        let values = uploads.fold(values, u64::saturating_add);
        values
            .saturating_mul(size_of::<T>() as u64)
            .saturating_add(groups * size_of::<u32>() as u64)
    }

    /// The pitch, and the numbers of values and of groups.
    fn sizes<T>(problem: &Problem<T>, set: &Set<T>) -> (u64, u64, u64) {
        let count = set.points.rows() as u64;
        let pitch = count
            .checked_next_multiple_of(Packed::<T>::PITCH_MULTIPLE)
            .unwrap_or(u64::MAX);
        let values = pitch.saturating_mul(problem.values_in_a_point() as u64);
        (
            pitch,
            values,
            count.div_ceil(Packed::<T>::POINTS_IN_A_GROUP.into()),
        )
    }

    fn packed<T: Scalar>(&self) -> Packed<T> {
        Packed {
            values: self.values.global(),
            careful: self.careful.global(),
            pitch: self.pitch,
        }
    }
}

fn support<'a, K: Kernel>(gpu: &'a Gpu, name: &'static str) -> Result<super::Loaded<'a, K>> {
    gpu.load(
        Entry {
            module: Module::Support,
            name,
        },
        &[],
    )
}

fn by_type<T, V>(for_f32: V, for_f64: V) -> V {
    if size_of::<T>() == 4 {
        for_f32
    } else {
        for_f64
    }
}
