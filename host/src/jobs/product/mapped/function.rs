//! The function of a product's rows, without its type.

use std::sync::Arc;

use tuplewise_gpu::jobs::product::kernels::{Grid, Sweep};

use crate::base::float::HasNative;
use crate::jobs::product::cpu::evaluate::Batches;
use crate::jobs::product::gpu::space::AnySpace;
use crate::jobs::product::gpu::sweep::{Launcher, load};
use crate::runtime::driver::LoadOptions;
use crate::runtime::gpu::Gpu;
use crate::runtime::module::{UserKernel, is_at_hand};
use crate::runtime::simd::Simd;
use crate::{Device, Formula, Result, RowFunction};

/// What [`Product::map`](crate::Product::map) takes: a [`RowFunction`], or a reference to a [`Formula`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a function of a product's rows",
    label = "expected a `&Formula` or a `RowFunction`",
    note = "borrow a formula, as `&formula`; a closure cannot run on a GPU"
)]
pub trait ProductFunction<const WIDTH: usize>: sealed::OfRow<WIDTH> {}

#[diagnostic::do_not_recommend]
impl<F: sealed::OfRow<WIDTH>, const WIDTH: usize> ProductFunction<WIDTH> for F {}

#[allow(private_interfaces, reason = "nothing outside can name the trait")]
mod sealed {
    use super::{Arc, Formula, Function, HasNative, OfWidth, RowFunction};

    pub trait OfRow<const WIDTH: usize> {
        fn function<H: HasNative>(self) -> Function<H::Native>;
    }

    impl<F: RowFunction<WIDTH>, const WIDTH: usize> OfRow<WIDTH> for F {
        fn function<H: HasNative>(self) -> Function<H::Native> {
            Function::InRust(Arc::new(OfWidth::<F, WIDTH>(self)))
        }
    }

    /// A formula fits any width, which no function in Rust can claim.
    impl OfRow<{ usize::MAX }> for &Formula {
        fn function<H: HasNative>(self) -> Function<H::Native> {
            Function::Formulas {
                test: None,
                value: Some(self.clone()),
            }
        }
    }
}

/// What a job was given.
#[expect(clippy::large_enum_variant, reason = "a job has only one")]
pub(crate) enum Function<T> {
    Formulas {
        test: Option<Formula>,
        value: Option<Formula>,
    },
    InRust(Arc<dyn AnyRowFunction<T>>),
}

/// All of a job that is compiled for each function in Rust.
pub(crate) trait AnyRowFunction<T>: Send + Sync {
    fn name(&self) -> &'static str;
    fn width(&self) -> usize;
    fn evaluate(&self, batches: Batches<T>);
    fn has_kernels(&self, device: &Device) -> bool;
    fn load<'g>(
        &self,
        device: &Device,
        gpu: &'g Gpu,
        options: LoadOptions,
        space: AnySpace,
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

    fn has_kernels(&self, device: &Device) -> bool {
        is_at_hand(&UserKernel::find::<Sweep<T, F, WIDTH, Grid>, F>(
            &device.user_kernels,
        ))
    }

    fn load<'g>(
        &self,
        device: &Device,
        gpu: &'g Gpu,
        options: LoadOptions,
        space: AnySpace,
    ) -> Result<Launcher<'g, T>> {
        let kernels = &device.user_kernels;
        match space {
            AnySpace::Grid(space) => {
                let entry = UserKernel::find::<_, F>(kernels)?;
                load::<T, F, WIDTH, _>(gpu, (entry, options), self.0, space)
            }
            AnySpace::Chosen(space) => {
                let entry = UserKernel::find::<_, F>(kernels)?;
                load::<T, F, WIDTH, _>(gpu, (entry, options), self.0, space)
            }
        }
    }
}
