//! Chooses the kernel that computes a job's distances, and how it is loaded.

use tuplewise_gpu::jobs::distances::{Strips, Tiles, Work};
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::formula::Purpose;
use tuplewise_gpu::ops::metric::{Measuring, Own, Variant};

use crate::formula::Compiled;
use crate::jobs::pairs::gpu::with_formula;
use crate::runtime::driver::{LoadOptions, Module};
use crate::runtime::gpu::{Entry, Gpu, by_type};
use crate::runtime::ptx::UserKernel;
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

pub(crate) struct Kernel {
    pub entry: Entry,
    pub options: LoadOptions,
    takes_strips: bool,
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

impl Kernel {
    pub fn of_metric<T>(variant: Variant) -> Self {
        let takes_strips = needs_strips(variant) || variant.formula.is_heavy();
        let (module, name) = if takes_strips {
            by_type::<T, _>(
                (Module::StripsF32, "strips_f32"),
                (Module::StripsF64, "strips_f64"),
            )
        } else {
            by_type::<T, _>(
                (Module::TilesF32, "tiles_f32"),
                (Module::TilesF64, "tiles_f64"),
            )
        };
        Self::new(Entry { module, name }, variant, takes_strips)
    }

    pub fn of_formula<T: Scalar>(compiled: &Compiled, variant: Variant) -> Self {
        let purposes = [Purpose::EXACT];
        let takes_strips =
            needs_strips(variant) || compiled.instructions(&purposes) > MOST_INSTRUCTIONS_IN_TILES;
        let (module, name) = if takes_strips {
            by_type::<T, _>(
                (Module::FormulaStripsF32, "strips_f32_Formula"),
                (Module::FormulaStripsF64, "strips_f64_Formula"),
            )
        } else {
            by_type::<T, _>(
                (Module::FormulaTilesF32, "tiles_f32_Formula"),
                (Module::FormulaTilesF64, "tiles_f64_Formula"),
            )
        };
        let kernel = Self::new(Entry { module, name }, variant, takes_strips);
        Self {
            options: with_formula::<T>(kernel.options, compiled, &purposes, false),
            ..kernel
        }
    }

    pub fn of_term<T: Scalar, F: Term>(device: &Device, shape: Shape) -> Result<Self> {
        let takes_strips = needs_strips(shape.variant);
        let entry = Self::entry_of_term::<T, F>(device, takes_strips)?;
        Ok(Self::new(entry, shape.variant, takes_strips))
    }

    pub fn entry_of_term<T: Scalar, F: Term>(device: &Device, takes_strips: bool) -> Result<Entry> {
        if takes_strips {
            UserKernel::find::<Strips<T, Own<F>>, F>(&device.user_kernels)
        } else {
            UserKernel::find::<Tiles<T, Own<F>>, F>(&device.user_kernels)
        }
    }

    /// `measuring` is the function that it was chosen for.
    pub fn load<T: Scalar>(
        self,
        gpu: &Gpu,
        measuring: impl Measuring<T> + Sync + 'static,
    ) -> Result<Launcher<'_, T>> {
        let launch: Box<dyn Fn(u32, Work<T>) -> Result<()> + Sync> = if self.takes_strips {
            let kernel = gpu.load(self.entry, self.options)?;
            // SAFETY: the promise made to `Launcher::launch`.
            Box::new(move |blocks, work| unsafe { kernel.launch(blocks, Strips(work, measuring)) })
        } else {
            let kernel = gpu.load(self.entry, self.options)?;
            // SAFETY: as above.
            Box::new(move |blocks, work| unsafe { kernel.launch(blocks, Tiles(work, measuring)) })
        };
        Ok(Launcher {
            takes_strips: self.takes_strips,
            launch,
        })
    }

    fn new(entry: Entry, variant: Variant, takes_strips: bool) -> Self {
        let options = LoadOptions {
            constants: variant
                .constants(variant.axes <= MOST_AXES_IN_STRIPS)
                .into(),
            ..LoadOptions::default()
        };
        Self {
            entry,
            options,
            takes_strips,
        }
    }
}

/// Whatever the function. [`Tiles`] is not compiled for a periodic box.
fn needs_strips(variant: Variant) -> bool {
    variant.axes <= MOST_AXES_IN_STRIPS || variant.is_periodic
}
