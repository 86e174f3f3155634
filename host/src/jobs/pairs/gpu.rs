//! The GPU schedule of `pairs`: pack each set once; then reduce every tile, and [fold](crate::primitives::fold) them.

use std::sync::Arc;

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::strided::Strided;
use tuplewise_gpu::jobs::pairs::pack::{Pack, Packed};
use tuplewise_gpu::jobs::pairs::tiles::ReducePairs;
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::formula::{Purpose, Spliced};
use tuplewise_gpu::ops::reduction::{Merging, Statistics};
use tuplewise_gpu::schedule::fold::Fold;
use tuplewise_gpu::schedule::pairs::{Reducer, Summarise, Variant};
use tuplewise_gpu::terms::BuiltIn;

use super::problem::{Problem, Set};
use crate::base::progress::{Callback, Pace, in_steps};
use crate::base::ranks::Team;
use crate::data::resident::Resident;
use crate::formula::Compiled;
use crate::primitives::fold::{FOLD_OF_SUMMARIES, Launches};
use crate::runtime::driver::{LoadOptions, Module, Splice};
use crate::runtime::gpu::{Buffer, Entry, Gpu, by_type};
use crate::runtime::ptx::UserKernel;
use crate::{Device, Result, Table, Term};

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

/// The first launch is sized as if a term took this many instructions, or a formula more if it does.
const INSTRUCTIONS_IN_A_TERM: u32 = 100;

/// How the kernel is loaded for a variant, and for built-in term number `term` if it is one.
pub fn load_options<T>(variant: Variant, term: Option<u32>) -> LoadOptions {
    LoadOptions {
        constants: variant.constants(term.unwrap_or_default()).into(),
        most_registers: term.and_then(|term| variant.most_registers::<T>(term)),
        formula: None,
    }
}

/// Past so many instructions, unrolling a formula gains little, and takes the driver long.
pub(crate) const LONGEST_UNROLLED: u32 = 120;

/// The programs of a formula that these statistics take.
pub(crate) fn purposes_of(statistics: Statistics) -> Vec<usize> {
    let all = [
        (Statistics::TOTALS, Purpose::FAST),
        (Statistics::EXTREMES, Purpose::EXACT),
    ];
    let wanted = all
        .into_iter()
        .filter(|&(some, _)| statistics.has_any(some));
    wanted.map(|(_, purpose)| purpose).collect()
}

/// Adds a formula of a pair to a kernel's options.
pub(crate) fn with_formula<T: Scalar>(
    mut options: LoadOptions,
    compiled: &Compiled,
    purposes: &[usize],
    is_long: bool,
) -> LoadOptions {
    let columns: Vec<u32> = compiled
        .columns
        .iter()
        .map(|&column| column as u32)
        .collect();
    let (first_slot, constants) =
        Spliced::<T>::pair_constants(compiled.pair_variables(purposes), &columns, is_long);
    options.constants.resize(first_slot, 0);
    options.constants.extend(constants);
    let most_lanes = if is_long {
        Spliced::<T>::LANES_IF_LONG
    } else {
        usize::MAX
    };
    options.formula = Some(Splice::new::<T>(compiled, purposes, most_lanes));
    options
}

/// A reducer, and the kernels that run it.
pub(crate) struct Kernel<X> {
    reducer: X,
    pub entry: Entry,
    pub options: LoadOptions,
    fold: Entry,
    instructions: u32,
}

impl Kernel<Summarise<BuiltIn, 1>> {
    pub fn built_in<T>(term: BuiltIn, variant: Variant) -> Self {
        let (module, name) = by_type::<T, _>(
            (Module::PairsF32, "pairs_f32_BuiltIn"),
            (Module::PairsF64, "pairs_f64_BuiltIn"),
        );
        Self {
            reducer: Summarise(term),
            entry: Entry { module, name },
            options: load_options::<T>(variant, Some(term.kind as u32)),
            fold: FOLD_OF_SUMMARIES,
            // Such a sum costs no more than its coordinates are taken to, and each launch ends with the card half idle.
            instructions: match size_of::<T>() == 4 && variant.statistics == Statistics::SUM {
                true => 0,
                false => INSTRUCTIONS_IN_A_TERM,
            },
        }
    }
}

impl<T: Scalar> Kernel<Summarise<Spliced<T>, 1>> {
    /// A longer one would likely spill under a cap on registers, and then be compiled twice.
    const LONGEST_CAPPED: u32 = 4;

    pub fn formula(compiled: &Compiled, variant: Variant) -> Self {
        let (module, name) = by_type::<T, _>(
            (Module::FormulaPairsF32, "pairs_f32_Formula"),
            (Module::FormulaPairsF64, "pairs_f64_Formula"),
        );
        let purposes = purposes_of(variant.statistics);
        let instructions = compiled.instructions(&purposes);
        let is_long = instructions > LONGEST_UNROLLED;
        let is_light = instructions <= Self::LONGEST_CAPPED && compiled.columns.is_empty();
        let options = LoadOptions {
            most_registers: variant.most_registers_for_own::<T>().filter(|_| is_light),
            ..load_options::<T>(variant, None)
        };
        Self {
            reducer: Summarise(compiled.spliced()),
            entry: Entry { module, name },
            options: with_formula::<T>(options, compiled, &purposes, is_long),
            fold: FOLD_OF_SUMMARIES,
            instructions: instructions.max(INSTRUCTIONS_IN_A_TERM),
        }
    }
}

impl<F: Term> Kernel<Summarise<F, 1>> {
    pub fn own_term<T: Scalar>(device: &Device, term: F, variant: Variant) -> Result<Self> {
        let mut kernel =
            Self::with_fold::<T, F>(device, Summarise(term), variant, FOLD_OF_SUMMARIES)?;
        kernel.options.most_registers = variant.most_registers_for_own::<T>();
        Ok(kernel)
    }
}

impl<X> Kernel<X> {
    /// For a reducer that comes with its own fold. `F` is the user's part of it.
    pub fn own<T: Scalar, F>(device: &Device, reducer: X, variant: Variant) -> Result<Self>
    where
        X: Reducer<T> + 'static,
    {
        let fold = UserKernel::find::<Fold<X::Merging>, F>(&device.user_kernels)?;
        Self::with_fold::<T, F>(device, reducer, variant, fold)
    }

    fn with_fold<T: Scalar, F>(
        device: &Device,
        reducer: X,
        variant: Variant,
        fold: Entry,
    ) -> Result<Self>
    where
        X: Reducer<T> + 'static,
    {
        Ok(Self {
            reducer,
            entry: UserKernel::find::<ReducePairs<T, X>, F>(&device.user_kernels)?,
            options: load_options::<T>(variant, None),
            fold,
            instructions: INSTRUCTIONS_IN_A_TERM,
        })
    }

    pub fn run<T: Scalar>(
        self,
        (device, gpu): (&Device, &Arc<Gpu>),
        problem: &Problem<T>,
        (team, progress): (&Team, &mut Callback),
    ) -> Result<<X::Merging as Merging>::Partial>
    where
        X: Reducer<T> + 'static,
    {
        let (variant, reducer) = (problem.variant, self.reducer);
        let longest_side = LONGEST_SIDE
            .min(MOST_VALUES_IN_A_SIDE / variant.width.max(1))
            .min(MOST_STAGED_BYTES / variant.staged_bytes::<T>().max(1));
        let tiling = problem.tiling(SHORTEST_SIDE, longest_side, ENOUGH_TILES);
        let needed = problem
            .sets()
            .map(|set| PackedSet::bytes(problem, set))
            .fold(
                Launches::least_bytes::<<X::Merging as Merging>::Partial>(),
                u64::saturating_add,
            );
        let in_time = Pace::SECONDS * gpu.driver.instructions_per_second(size_of::<T>() == 8);
        let in_a_pair = f64::from(self.instructions) + 4.0 * f64::from(variant.width.max(2));
        let launches = Launches {
            tiles: tiling.tile_count(),
            first: (in_time / in_a_pair / f64::from(tiling.side()).powi(2)) as u64,
            spare_bytes: device.spare_memory(needed)?,
        };
        if problem.count == 0 {
            return in_steps(
                team.share(0, 1, gpu.backend())?,
                gpu.backend(),
                progress,
                |_| Ok(0),
            )
            .map(|()| reducer.merging().empty());
        }

        let kernel = gpu.load(self.entry, self.options)?;
        let pack = |set| PackedSet::new(gpu, problem, set);
        let (rows, others) = (
            pack(&problem.rows)?,
            problem.others.as_ref().map(pack).transpose()?,
        );
        let launch = |first_tile, count, partials| {
            let arguments = ReducePairs::<T, X> {
                rows: rows.packed(),
                columns: others.as_ref().unwrap_or(&rows).packed(),
                tiling,
                first_tile,
                partials,
                width: variant.width,
                staged_bytes: variant.staged_bytes::<T>(),
                reducer,
            };
            // SAFETY: the entry was chosen for these arguments, and the sets were packed for this
            // tiling and variant.
            unsafe { kernel.launch(count, arguments) }
        };
        // SAFETY: the fold was chosen for the reducer, and the kernel stores a partial a block.
        unsafe {
            launches.reduce(
                gpu,
                (reducer.merging(), self.fold),
                (team, progress),
                &launch,
            )
        }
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
        let resident =
            |table: &Option<Table<T>>| table.as_ref().map(|table| gpu.resident(table)).transpose();
        let (attributes, weights) = (resident(&set.attributes)?, resident(&set.weights)?);
        let arguments = Pack::<T> {
            packed: packed.packed(),
            points: points.strided(),
            attributes: attributes.as_ref().map_or(Strided::NONE, Resident::strided),
            weights: weights.as_ref().map_or(Global::NONE, Resident::global),
            count: set.points.rows() as u64,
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
