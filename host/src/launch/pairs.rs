//! The GPU schedule of `pairs`: pack each set once; then, for each range of tiles, reduce every tile
//! to a summary, fold neighbouring summaries, and merge the few that are left on the host.

use std::sync::Arc;

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::kernels::{Fold, Pack, Packed, ReducePairs};
use tuplewise_gpu::pairs::Variant;
use tuplewise_gpu::reduction::Summary;
use tuplewise_gpu::terms::BuiltIn;
use tuplewise_gpu::tiling::Tiling;
use tuplewise_gpu::vector::Scalar;

use super::ptx::UserKernel;
use super::{Buffer, Entry, Gpu, LoadOptions, Module, by_type};
use crate::pairs::{Problem, Set};
use crate::progress::{Callback, Pace, in_steps};
use crate::tree::Tree;
use crate::{Device, Error, Result, Table, Term};

/// One strip's height.
const SHORTEST_SIDE: u32 = 128;
/// Longer tiles save nothing more, and leave more of the card idle at the end of a launch.
const LONGEST_SIDE: u32 = 2048;
/// Several rounds of a large card's blocks.
const ENOUGH_TILES: u64 = 6000;
/// Shortens the tiles of wide points, which keeps more of them in the cache.
const MOST_VALUES_IN_A_SIDE: u32 = 1 << 14;
/// Leaves room in an SM for as many blocks as its registers hold.
const MOST_STAGED_BYTES: u32 = 20 << 10;

/// The first launch is sized as if a term took this many instructions, and later ones by [`Pace`].
const INSTRUCTIONS_IN_A_TERM: f64 = 100.0;
/// Later tiles may need care, and take ten times as long. This keeps even those inside the 2 s that a
/// desktop's watchdog allows.
const MOST_GROWTH: u64 = 6;
/// A launch of fewer tiles than a card runs at once is no shorter.
const TILES_AT_ONCE: u64 = 1024;
/// Bounds the summaries' buffer to 10 MiB.
const MOST_TILES_IN_A_LAUNCH: u64 = 1 << 17;

/// How the kernel is loaded for a variant, and for built-in term number `term` if it is one.
pub fn load_options<T>(variant: Variant, term: Option<u32>) -> LoadOptions {
    LoadOptions {
        constants: variant.constants(term.unwrap_or_default()).into(),
        most_registers: term.and_then(|term| variant.most_registers::<T>(term)),
    }
}

/// The kernel for this term.
pub(crate) fn entry<T: Scalar, F: Term>(device: &Device, term: F) -> Result<Entry> {
    match term.built_in() {
        Some(_) => Ok(by_type::<T, _>(
            Entry {
                module: Module::PairsF32,
                name: "pairs_f32_BuiltIn",
            },
            Entry {
                module: Module::PairsF64,
                name: "pairs_f64_BuiltIn",
            },
        )),
        None => UserKernel::find::<ReducePairs<T, F>>(&device.user_kernels)
            .ok_or(Error::MissingKernels(std::any::type_name::<F>())),
    }
}

/// How a job is cut up.
pub(crate) struct Plan {
    entry: Entry,
    tiling: Tiling,
    /// The tiles whose summaries the memory limit has room for.
    affordable_tiles: u64,
}

impl Plan {
    pub fn new<T: Scalar>(device: &Device, problem: &Problem<T>, entry: Entry) -> Result<Self> {
        let Variant {
            width, weighted, ..
        } = problem.variant;
        let longest_side = LONGEST_SIDE
            .min(MOST_VALUES_IN_A_SIDE / width.max(1))
            .min(MOST_STAGED_BYTES / Variant::staged_bytes::<T>(width, weighted).max(1));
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
            return in_steps(0, gpu.backend(), progress, |_| Ok(0)).map(|()| Summary::EMPTY);
        }
        match term.built_in() {
            Some(built_in) => self.reduce::<T, BuiltIn>(
                gpu,
                problem,
                built_in,
                Some(built_in.kind as u32),
                progress,
            ),
            None => self.reduce(gpu, problem, term, None, progress),
        }
    }

    fn reduce<T: Scalar, F: Term>(
        &self,
        gpu: &Arc<Gpu>,
        problem: &Problem<T>,
        term: F,
        kind: Option<u32>,
        progress: &mut Callback,
    ) -> Result<Summary> {
        let reduce = gpu.load(self.entry, load_options::<T>(problem.variant, kind))?;
        let fold = gpu.load_plain::<Fold>(Module::Support, "fold")?;
        let rows = PackedSet::new(gpu, problem, &problem.rows)?;
        let others = problem
            .others
            .as_ref()
            .map(|others| PackedSet::new(gpu, problem, others))
            .transpose()?;

        let tiles = self.tiling.tile_count();
        let most_tiles = tiles.min(self.affordable_tiles).min(MOST_TILES_IN_A_LAUNCH);
        let first = self.first_launch(gpu, problem).clamp(1, most_tiles);
        let mut pace = Pace::new(
            first,
            first.min(TILES_AT_ONCE)..=most_tiles.min(MOST_GROWTH * first),
        );
        // A launch is a whole number of nodes, and a node is a subtree of the one `Tree`, so neither
        // size changes the result.
        let tiles_in_a_node = THREADS_IN_A_BLOCK.min(1 << first.ilog2());
        let summaries = gpu.allocate::<Summary>(most_tiles)?;
        let nodes = gpu.allocate::<Summary>(most_tiles.div_ceil(tiles_in_a_node.into()))?;

        let mut tree = Tree::new();
        in_steps(tiles, gpu.backend(), progress, |remaining| {
            let room = pace.start() as u32;
            let count = match u32::try_from(remaining.end - remaining.start) {
                Ok(all) if all <= room => all,
                _ => room - room % tiles_in_a_node,
            };
            let node_count = count.div_ceil(tiles_in_a_node);
            let arguments = ReducePairs::<T, F> {
                rows: rows.packed(),
                columns: others.as_ref().unwrap_or(&rows).packed(),
                tiling: self.tiling,
                first_tile: remaining.start,
                summaries: summaries.global(),
                width: problem.variant.width,
                weighted: problem.variant.weighted.into(),
                term,
            };
            // SAFETY: `entry` chose the kernel for these arguments; the sets were packed for this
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
            nodes.read(0, &mut folded)?;
            folded.into_iter().for_each(|node| tree.push(node));
            pace.finish(count.into());
            Ok(count.into())
        })?;
        Ok(tree.root().unwrap_or(Summary::EMPTY))
    }

    /// The tiles that there is time for, before any has been timed.
    fn first_launch<T>(&self, gpu: &Gpu, problem: &Problem<T>) -> u64 {
        let instructions = Pace::SECONDS * gpu.driver.instructions_per_second(size_of::<T>() == 8);
        let in_a_pair = INSTRUCTIONS_IN_A_TERM + 4.0 * f64::from(problem.variant.width);
        (instructions / in_a_pair / f64::from(self.tiling.side()).powi(2)) as u64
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
            gpu.load_plain(Module::Support, by_type::<T, _>("pack_f32", "pack_f64"))?
                .launch(groups as u32, arguments)?
        };
        Ok(packed)
    }

    /// Its own memory, and that of the uploads that it is made from.
    fn bytes<T>(problem: &Problem<T>, set: &Set<T>) -> u64 {
        let (_, values, groups) = Self::sizes(problem, set);
        let on_host = set.tables().filter(|table| table.resident().is_none());
        let own = values
            .saturating_mul(size_of::<T>() as u64)
            .saturating_add(groups * size_of::<u32>() as u64);
        on_host.map(Table::bytes).fold(own, u64::saturating_add)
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
