//! The GPU schedule of `pairs`: pack each set once; then reduce every tile, and [fold](crate::primitives::fold) them.

use std::sync::Arc;

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::strided::Strided;
use tuplewise_gpu::jobs::pairs::pack::{Pack, Packed};
use tuplewise_gpu::jobs::pairs::tiles::ReducePairs;
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::reduce::{Merge, Reduce};
use tuplewise_gpu::schedule::fold::Fold;
use tuplewise_gpu::schedule::pairs::{Reducer, Variant};
use tuplewise_gpu::schedule::tiling::Tiling;

use super::problem::Problem;
use super::runnable::Runnable;
use super::tuning;
use crate::base::progress::{Callback, Pace, in_steps};
use crate::base::ranks::Team;
use crate::data::resident::Resident;
use crate::primitives::fold::Launches;
use crate::primitives::points::Set;
use crate::runtime::driver::LoadOptions;
use crate::runtime::gpu::{Buffer, Gpu};
use crate::runtime::module::{Entry, Module};
use crate::runtime::simd::Simd;
use crate::{Device, Result, Table};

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

/// What the blocks of a launch have in common.
struct Tiles<T, P> {
    sets: [Packed<T>; 2],
    tiling: Tiling,
    first_tile: u64,
    count: u32,
    partials: Global<P>,
}

type Launch<'a, T, P> = dyn Fn(Tiles<T, P>) -> Result<()> + 'a;
type Load<T, P> = dyn FnOnce(&Gpu, LoadOptions) -> Result<Box<Launch<'_, T, P>>>;

/// The kernels that run the reduction `M` of some function.
pub(crate) struct Kernel<T, M: Merge> {
    reduction: M,
    module: Module,
    load: Box<Load<T, M::Partial>>,
    fold: Entry<Fold<M>>,
    variant: Variant,
    options: LoadOptions,
    /// The built-in term whose cap on registers it takes.
    capped_like: Option<u32>,
    instructions: u32,
}

impl<T: Simd, X: Reduce> Kernel<T, X> {
    /// `name` is that of the user's part of the job.
    pub fn new<F: Runnable<T, N>, const N: usize>(
        (device, name): (&Device, &'static str),
        function: &F,
        reduction: X,
        variant: Variant,
    ) -> Result<Self> {
        let entry = Entry::<ReducePairs<T, F::OnGpu, X, N>>::find(&device.user_kernels, name)?;
        let (profile, is_a_sum) = (function.profile(), reduction.is_a_sum());
        let (function, options) = function.on_gpu(LoadOptions::of(variant.constants()));
        let load: Box<Load<T, X::Partial>> = Box::new(move |gpu, options| {
            let kernel = gpu.load(entry, options)?;
            Ok(Box::new(move |tiles| {
                let arguments = ReducePairs {
                    rows: tiles.sets[0],
                    columns: tiles.sets[1],
                    tiling: tiles.tiling,
                    first_tile: tiles.first_tile,
                    partials: tiles.partials,
                    width: variant.width,
                    staged_bytes: variant.staged_bytes::<T>(),
                    reducer: Reducer {
                        function,
                        reduction,
                    },
                };
                // SAFETY: only `run` calls it, which packed the sets for this tiling and variant.
                unsafe { kernel.launch(tiles.count, arguments) }
            }))
        });
        // Such a sum costs no more than its coordinates are taken to, and each launch ends with the card half idle.
        let is_free = profile.is_cheap && is_a_sum && size_of::<T>() == 4;
        Ok(Self {
            reduction,
            module: entry.module(),
            load,
            fold: Entry::find(&device.user_kernels, name)?,
            variant,
            options,
            capped_like: profile.capped_like.filter(|_| is_a_sum),
            instructions: u32::from(!is_free) * profile.instructions.max(INSTRUCTIONS_IN_A_TERM),
        })
    }
}

impl<T: Scalar, M: Merge> Kernel<T, M> {
    /// Its module, and how that is loaded on a card of this capability.
    pub fn loading(&self, capability: (u32, u32)) -> (Module, LoadOptions) {
        let cap = |term| tuning::most_registers::<T>(capability, self.variant, term);
        let options = LoadOptions {
            most_registers: self.capped_like.and_then(cap),
            ..self.options.clone()
        };
        (self.module, options)
    }

    pub fn run(
        self,
        (device, gpu): (&Device, &Arc<Gpu>),
        problem: &Problem<T>,
        (team, progress): (&Team, &mut Callback),
    ) -> Result<M::Partial> {
        let options_of = |variant: Variant| LoadOptions::of(variant.constants());
        assert_eq!(options_of(self.variant), options_of(problem.variant));
        let (variant, reduction) = (problem.variant, self.reduction);
        let longest_side = LONGEST_SIDE
            .min(MOST_VALUES_IN_A_SIDE / variant.width.max(1))
            .min(MOST_STAGED_BYTES / variant.staged_bytes::<T>().max(1));
        let tiling = problem.tiling(SHORTEST_SIDE, longest_side, ENOUGH_TILES);
        let needed = problem
            .sets()
            .map(|set| PackedSet::bytes(problem, set))
            .fold(Launches::least_bytes::<M::Partial>(), u64::saturating_add);
        let in_time = Pace::SECONDS * gpu.card.instructions_per_second::<T>();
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
            .map(|()| reduction.empty());
        }

        let options = self.loading(gpu.card.capability).1;
        let kernel = (self.load)(gpu, options)?;
        // SAFETY: it is called just below, with the problem's own sets.
        let pack = |set| unsafe { PackedSet::new(gpu, problem, set) };
        let (rows, others) = (
            pack(&problem.rows)?,
            problem.others.as_ref().map(pack).transpose()?,
        );
        let sets = [rows.packed(), others.as_ref().unwrap_or(&rows).packed()];
        let launch = |first_tile, count, partials| {
            kernel(Tiles {
                sets,
                tiling,
                first_tile,
                count,
                partials,
            })
        };
        // SAFETY: the kernel stores a partial a block.
        unsafe { launches.reduce(gpu, (reduction, self.fold), (team, progress), &launch) }
    }
}

/// The buffers behind a [`Packed`].
struct PackedSet {
    values: Buffer,
    needs_rescaling: Buffer,
    pitch: u64,
}

impl PackedSet {
    /// # Safety
    /// `set` is one of the problem's.
    #[inline(never)]
    unsafe fn new<T: Scalar>(gpu: &Arc<Gpu>, problem: &Problem<T>, set: &Set<T>) -> Result<Self> {
        let (pitch, values, groups) = Self::sizes(problem, set);
        let packed = Self {
            values: gpu.allocate::<T>(values)?,
            needs_rescaling: gpu.allocate::<u32>(groups)?,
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
        // SAFETY: the buffers have the sizes that `Packed` needs. As they
        // were allocated, there are far fewer than 2^31 groups.
        unsafe { gpu.load_built_in([])?.launch(groups as u32, arguments)? };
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
            needs_rescaling: self.needs_rescaling.global(),
            pitch: self.pitch,
        }
    }
}
