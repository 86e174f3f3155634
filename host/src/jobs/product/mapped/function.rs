//! The function of a product's rows, without its type.

use std::sync::Arc;

use tuplewise_gpu::jobs::product::kernels::Sweep;

use crate::jobs::product::cpu::evaluate::Batches;
use crate::jobs::product::gpu::sweep::{Launcher, load};
use crate::runtime::driver::LoadOptions;
use crate::runtime::gpu::{Entry, Gpu};
use crate::runtime::ptx::UserKernel;
use crate::runtime::simd::Simd;
use crate::{Device, Formula, Result, RowFunction};

/// What a job was given.
#[expect(clippy::large_enum_variant, reason = "a job has only one")]
pub(crate) enum Function<T> {
    Formulas {
        test: Option<Formula>,
        value: Option<Formula>,
    },
    InRust(Arc<dyn AnyRowFunction<T>>),
}

impl<T: Simd> Function<T> {
    pub fn in_rust<F: RowFunction<WIDTH>, const WIDTH: usize>(function: F) -> Self {
        Self::InRust(Arc::new(OfWidth::<F, WIDTH>(function)))
    }
}

/// All of a job that is compiled for each function in Rust.
pub(crate) trait AnyRowFunction<T>: Send + Sync {
    fn name(&self) -> &'static str;
    fn width(&self) -> usize;
    fn evaluate(&self, batches: Batches<T>);
    fn entry(&self, device: &Device) -> Result<Entry>;
    fn load<'g>(
        &self,
        device: &Device,
        gpu: &'g Gpu,
        options: LoadOptions,
    ) -> Result<Launcher<'g, T>>;
}

struct OfWidth<F, const WIDTH: usize>(F);

impl<T: Simd, F: RowFunction<WIDTH>, const WIDTH: usize> AnyRowFunction<T> for OfWidth<F, WIDTH> {
    fn name(&self) -> &'static str {
        std::any::type_name::<F>()
    }

    fn width(&self) -> usize {
        WIDTH
    }

    fn evaluate(&self, batches: Batches<T>) {
        batches.evaluate::<F, WIDTH>(self.0);
    }

    fn entry(&self, device: &Device) -> Result<Entry> {
        UserKernel::find::<Sweep<T, F, WIDTH>, F>(&device.user_kernels)
    }

    fn load<'g>(
        &self,
        device: &Device,
        gpu: &'g Gpu,
        options: LoadOptions,
    ) -> Result<Launcher<'g, T>> {
        let entry = AnyRowFunction::<T>::entry(self, device)?;
        load::<T, F, WIDTH>(gpu, entry, options, self.0)
    }
}
