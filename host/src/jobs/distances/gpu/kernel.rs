//! Chooses the kernel that computes a job's distances, and how it is loaded.

use tuplewise_gpu::jobs::distances::{Expanded, Strips, Tiles, Work};
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::formula::{Purpose, Spliced};
use tuplewise_gpu::ops::metric::{Measuring, Metrics, Own, Variant};

use crate::formula::Compiled;
use crate::formula::splice::with_formula;
use crate::runtime::card::Card;
use crate::runtime::driver::LoadOptions;
use crate::runtime::gpu::Gpu;
use crate::runtime::module::{Entry, Module, UserKernel, is_at_hand};
use crate::{Device, Result, Term};

/// Past this many axes, the loads of [`Strips`] cost more than the unaligned writes of [`Tiles`].
const MOST_AXES_IN_STRIPS: u32 = 5;
/// [`Tiles`] has a copy of a formula for each of 64 lanes, which past this takes the driver too long.
const MOST_INSTRUCTIONS_IN_TILES: u32 = 60;

/// Several rows a warp repay a block's start, where each is cheap.
const ROWS_IN_A_NARROW_STRIP: u32 = 32;
/// A row a warp makes the most blocks, so that small jobs fill the card too.
const ROWS_IN_A_HEAVY_STRIP: u32 = 4;

/// What a kernel depends on, besides its function.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub variant: Variant,
    pub attributes: u32,
}

/// The kernel for the function `M`.
pub(crate) struct Kernel<T, M> {
    entry: Either<T, M>,
    variant: Variant,
    options: LoadOptions,
}

enum Either<T, M> {
    Strips(Entry<Strips<T, M>>),
    Tiles(Entry<Tiles<T, M>>),
}

/// A kernel that is loaded.
pub(crate) struct Launcher<'g, T> {
    /// That of its regions.
    pub side: u32,
    pub rows_in_a_block: u32,
    /// Its regions start at a multiple of this many rows, and it stores none above the `first_row` of a launch.
    pub alignment: u32,
    launch: Box<Launch<'g, T>>,
}

type Launch<'g, T> = dyn Fn(u32, Work<T>, u64) -> Result<()> + Sync + 'g;

impl<'g, T: Scalar> Launcher<'g, T> {
    /// For a metric that [expands](Variant::expands).
    pub fn expanded(gpu: &'g Gpu, variant: Variant) -> Result<Self> {
        match expanded_capability::<T>(gpu.card) {
            90 => Self::expanded_from::<90>(gpu, variant),
            80 => Self::expanded_from::<80>(gpu, variant),
            _ => Self::expanded_from::<70>(gpu, variant),
        }
    }

    fn expanded_from<const CAPABILITY: u32>(gpu: &'g Gpu, variant: Variant) -> Result<Self> {
        let kernel = gpu.load_built_in::<Expanded<T, CAPABILITY>>(variant.constants(false))?;
        Ok(Self {
            side: Expanded::<T, CAPABILITY>::SIDE,
            rows_in_a_block: Expanded::<T, CAPABILITY>::ROWS_IN_A_BLOCK,
            alignment: Expanded::<T, CAPABILITY>::ALIGNMENT,
            // SAFETY: only `Launcher::launch` calls it, whose caller guarantees that the work is valid.
            launch: Box::new(move |blocks, work, first_row| unsafe {
                kernel.launch(blocks, Expanded { work, first_row })
            }),
        })
    }

    /// # Safety
    /// The blocks and the work are as [`Work`] documents, for the shape that it was loaded for. The region is aligned,
    /// and the output has its cells from `first_row` on.
    pub unsafe fn launch(&self, blocks: u32, work: Work<T>, first_row: u64) -> Result<()> {
        (self.launch)(blocks, work, first_row)
    }
}

/// Which of the [`Expanded`] kernels a card takes.
fn expanded_capability<T: Scalar>(card: Card) -> u32 {
    // NVIDIA does not document the order in which tensor cores add, and only those of 9.x have been checked.
    let has_tensor_cores =
        card.capability.0 == 9 && Expanded::<T, 90>::SHARED_BYTES <= card.most_shared_bytes;
    match size_of::<T>() {
        8 if has_tensor_cores => 90,
        4 if card.capability >= (8, 0) => 80,
        _ => 70,
    }
}

impl<T: Scalar> Kernel<T, Metrics> {
    /// For a metric that does not expand.
    pub fn of_metric(variant: Variant) -> Self {
        Self::built_in(variant, variant.kind.is_heavy())
    }
}

impl<T: Scalar> Kernel<T, Own<Spliced<T>>> {
    pub fn of_formula(compiled: &Compiled, variant: Variant) -> Self {
        let purposes = [Purpose::EXACT];
        let is_heavy = compiled.instructions(&purposes) > MOST_INSTRUCTIONS_IN_TILES;
        let kernel = Self::built_in(variant, is_heavy);
        Self {
            options: with_formula::<T>(kernel.options, compiled, &purposes, false),
            ..kernel
        }
    }
}

impl<T: Scalar, F: Term> Kernel<T, Own<F>> {
    pub fn of_term(device: &Device, variant: Variant) -> Result<Self> {
        let entry = if needs_strips(variant) {
            Either::Strips(UserKernel::find::<_, F>(&device.user_kernels)?)
        } else {
            Either::Tiles(UserKernel::find::<_, F>(&device.user_kernels)?)
        };
        Ok(Self::new(entry, variant))
    }

    pub fn is_at_hand(device: &Device) -> bool {
        is_at_hand(&UserKernel::find::<Strips<T, Own<F>>, F>(
            &device.user_kernels,
        ))
    }
}

impl<T: Scalar, M: Measuring<T> + Sync + 'static> Kernel<T, M> {
    /// Its module, and how that is loaded.
    pub fn loading(self) -> (Module, LoadOptions) {
        match self.entry {
            Either::Strips(entry) => (entry.module(), self.options),
            Either::Tiles(entry) => (entry.module(), self.options),
        }
    }

    pub fn load(self, gpu: &Gpu, measuring: M) -> Result<Launcher<'_, T>> {
        let (side, rows_in_a_block) = match self.entry {
            Either::Tiles(_) => (Tiles::<T>::SIDE, Tiles::<T>::ROWS_IN_A_BLOCK),
            _ if self.variant.kind.is_heavy() => (Strips::<T>::SIDE, ROWS_IN_A_HEAVY_STRIP),
            _ => (Strips::<T>::SIDE, ROWS_IN_A_NARROW_STRIP),
        };
        let launch: Box<Launch<T>> = match self.entry {
            Either::Strips(entry) => {
                let kernel = gpu.load(entry, self.options)?;
                // SAFETY: only `Launcher::launch` calls it, whose caller guarantees that the work is valid.
                Box::new(move |blocks, work, _| unsafe {
                    kernel.launch(blocks, Strips(work, measuring))
                })
            }
            Either::Tiles(entry) => {
                let kernel = gpu.load(entry, self.options)?;
                // SAFETY: only `Launcher::launch` calls it, whose caller guarantees that the work is valid.
                Box::new(move |blocks, work, _| unsafe {
                    kernel.launch(blocks, Tiles(work, measuring))
                })
            }
        };
        Ok(Launcher {
            side,
            rows_in_a_block,
            alignment: 1,
            launch,
        })
    }

    /// A function that `is_heavy` takes strips at any width.
    fn built_in(variant: Variant, is_heavy: bool) -> Self {
        let entry = if is_heavy || needs_strips(variant) {
            Either::Strips(Entry::built_in())
        } else {
            Either::Tiles(Entry::built_in())
        };
        Self::new(entry, variant)
    }

    fn new(entry: Either<T, M>, variant: Variant) -> Self {
        let options = LoadOptions::of(variant.constants(variant.axes <= MOST_AXES_IN_STRIPS));
        Self {
            entry,
            variant,
            options,
        }
    }
}

/// Whatever the function. [`Tiles`] is not compiled for a periodic box.
fn needs_strips(variant: Variant) -> bool {
    variant.axes <= MOST_AXES_IN_STRIPS || variant.is_periodic
}
