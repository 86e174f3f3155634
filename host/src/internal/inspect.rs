//! The modules and options that jobs load, for `cargo xtask check-ptx` to assemble.

use tuplewise_gpu::jobs::product::Goal;
use tuplewise_gpu::jobs::product::kernels::Arrangement;
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::formula::Spliced;
use tuplewise_gpu::schedule::pairs;

use crate::formula::{Compiled, Scope};
use crate::runtime::driver::{LoadOptions, Module};
use crate::{Formula, Result};

use crate::jobs::product::gpu::sweep;
use tuplewise_gpu::ops::metric;
use tuplewise_gpu::schedule::traversal;

/// For `distances` by a metric, or else by a formula.
pub fn distances_kernel<T: Scalar>(
    variant: metric::Variant,
    formula: Option<&Formula>,
) -> Result<(Module, LoadOptions)> {
    use crate::jobs::distances::gpu::kernel::Kernel;
    let kernel = match formula {
        Some(_) => Kernel::of_formula::<T>(
            &Compiled::new(Scope::Pair(variant.axes as usize), formula, None)?,
            variant,
        ),
        None => Kernel::of_metric::<T>(variant),
    };
    Ok((kernel.entry.module, kernel.options))
}

/// For `pairs` with a formula.
pub fn pairs_kernel<T: Scalar>(
    variant: pairs::Variant,
    formula: &Formula,
) -> Result<(Module, LoadOptions)> {
    let compiled = Compiled::new(
        Scope::Pair((variant.width + variant.attributes) as usize),
        Some(formula),
        None,
    )?;
    let kernel = crate::jobs::pairs::gpu::Kernel::<pairs::Summarise<Spliced<T>, 1>>::formula(
        &compiled, variant,
    );
    Ok((kernel.entry.module, kernel.options))
}

/// For formulas of a product, which name so many slow cells and then so many fast ones.
pub fn sweep_kernel<T>(
    goal: Goal,
    (slow, fast): (u32, u32),
    value: &Formula,
    test: Option<&Formula>,
) -> Result<(Module, LoadOptions)> {
    let compiled = Compiled::new(Scope::Row((slow + fast) as usize), Some(value), test)?;
    let lists = compiled.columns.iter().map(|&column| column as u32);
    let options = LoadOptions {
        constants: Arrangement::constants(goal, (slow, fast), lists).collect(),
        ..LoadOptions::default()
    };
    let (entry, options) = sweep::of_formulas::<T>(&compiled, goal, options);
    Ok((entry.module, options))
}

/// For a formula's sums for each point, and for its gradient.
pub fn rows_kernels<T: Scalar>(
    variant: traversal::Variant,
    formula: &Formula,
) -> Result<[(Module, LoadOptions); 2]> {
    use crate::primitives::traversal::gpu::RecordKernel;
    let (width, attributes) = (
        variant.pairs.width as usize,
        variant.pairs.attributes as usize,
    );
    let kernels = [
        RecordKernel::<T, _>::formula(
            &Compiled::new(Scope::Pair(width + attributes), Some(formula), None)?,
            variant,
        ),
        RecordKernel::formula_gradient(
            &Compiled::for_gradient(formula, width, attributes)?,
            variant,
        ),
    ];
    Ok(kernels.map(|kernel| (kernel.entry.module, kernel.options)))
}
