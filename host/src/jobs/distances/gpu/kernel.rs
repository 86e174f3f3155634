//! Chooses the kernel that computes a job's distances, and how it is loaded.

use tuplewise_gpu::jobs::distances::{Strips, Tiles, Work};
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::formula::{Purpose, Spliced};
use tuplewise_gpu::ops::metric::{Measuring, Metrics, Own, Variant};

use crate::formula::Compiled;
use crate::formula::splice::with_formula;
use crate::runtime::driver::LoadOptions;
use crate::runtime::gpu::Gpu;
use crate::runtime::module::{Entry, Module, UserKernel, is_at_hand};
use crate::{Device, Result, Term};

/// Past this many axes, the loads of [`Strips`] cost more than the unaligned writes of [`Tiles`].
const MOST_AXES_IN_STRIPS: u32 = 5;
/// [`Tiles`] has a copy of a formula for each of 64 lanes, which past this takes the driver too long.
const MOST_INSTRUCTIONS_IN_TILES: u32 = 60;

/// What a kernel depends on, besides its function.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub variant: Variant,
    pub attributes: u32,
}

/// The kernel for the function `M`.
pub(crate) struct Kernel<T, M> {
    entry: Either<T, M>,
    options: LoadOptions,
}

enum Either<T, M> {
    Strips(Entry<Strips<T, M>>),
    Tiles(Entry<Tiles<T, M>>),
}

/// A kernel that is loaded.
pub(crate) struct Launcher<'g, T> {
    pub takes_strips: bool,
    launch: Box<dyn Fn(u32, Work<T>) -> Result<()> + Sync + 'g>,
}

impl<T> Launcher<'_, T> {
    /// # Safety
    /// The blocks and the work are as [`Work`] documents, for the shape that it was loaded for.
    pub unsafe fn launch(&self, blocks: u32, work: Work<T>) -> Result<()> {
        (self.launch)(blocks, work)
    }
}

impl<T: Scalar> Kernel<T, Metrics> {
    pub fn of_metric(variant: Variant) -> Self {
        Self::built_in(variant, variant.kind.is_heavy() || variant.expands())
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
        let takes_strips = matches!(self.entry, Either::Strips(_));
        let launch: Box<dyn Fn(u32, Work<T>) -> Result<()> + Sync> = match self.entry {
            Either::Strips(entry) => {
                let kernel = gpu.load(entry, self.options)?;
                // SAFETY: only `Launcher::launch` calls it, whose caller guarantees that the work is valid.
                Box::new(move |blocks, work| unsafe {
                    kernel.launch(blocks, Strips(work, measuring))
                })
            }
            Either::Tiles(entry) => {
                let kernel = gpu.load(entry, self.options)?;
                // SAFETY: only `Launcher::launch` calls it, whose caller guarantees that the work is valid.
                Box::new(move |blocks, work| unsafe {
                    kernel.launch(blocks, Tiles(work, measuring))
                })
            }
        };
        Ok(Launcher {
            takes_strips,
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
        Self { entry, options }
    }
}

/// Whatever the function. [`Tiles`] is not compiled for a periodic box.
fn needs_strips(variant: Variant) -> bool {
    variant.axes <= MOST_AXES_IN_STRIPS || variant.is_periodic
}
