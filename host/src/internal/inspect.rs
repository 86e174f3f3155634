//! The modules and options that jobs load, for `cargo xtask check-ptx` to assemble.

use tuplewise_gpu::jobs::product::Goal;
use tuplewise_gpu::jobs::product::kernels::Arrangement;
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::metric;
use tuplewise_gpu::schedule::{pairs, traversal};
use tuplewise_gpu::terms::BuiltIn;

use crate::formula::{Compiled, Scope};
use crate::jobs::pairs::gpu::Kernel as PairsKernel;
use crate::jobs::product::gpu::sweep;
use crate::runtime::driver::LoadOptions;
use crate::runtime::module::Module;
use crate::{Formula, Result};

/// For `distances` by a metric, or else by a formula.
pub fn distances_kernel<T: Scalar>(
    variant: metric::Variant,
    formula: Option<&Formula>,
) -> Result<(Module, LoadOptions)> {
    use crate::jobs::distances::gpu::kernel::Kernel;
    Ok(match formula {
        Some(_) => {
            let compiled = Compiled::new(Scope::Pair(variant.axes as usize), formula, None)?;
            Kernel::<T, _>::of_formula(&compiled, variant).loading()
        }
        None => Kernel::<T, _>::of_metric(variant).loading(),
    })
}

/// For `pairs` with built-in term number `kind`, on a card of this capability.
pub fn pairs_kernel<T: Scalar>(
    variant: pairs::Variant,
    kind: u32,
    capability: (u32, u32),
) -> (Module, LoadOptions) {
    let term = BuiltIn {
        kind: kind.into(),
        length: 1.0,
        energy: 1.0,
    };
    PairsKernel::<T, _>::built_in(term, variant).loading(capability)
}

/// The same with a formula.
pub fn pairs_formula_kernel<T: Scalar>(
    variant: pairs::Variant,
    formula: &Formula,
    capability: (u32, u32),
) -> Result<(Module, LoadOptions)> {
    let compiled = Compiled::new(
        Scope::Pair((variant.width + variant.attributes) as usize),
        Some(formula),
        None,
    )?;
    Ok(PairsKernel::<T, _>::formula(&compiled, variant).loading(capability))
}

/// For formulas of a product, which name so many slow cells and then so many fast ones.
pub fn sweep_kernel<T: Scalar>(
    goal: Goal,
    (slow, fast): (u32, u32),
    value: &Formula,
    test: Option<&Formula>,
) -> Result<(Module, LoadOptions)> {
    let compiled = Compiled::new(Scope::Row((slow + fast) as usize), Some(value), test)?;
    let lists = compiled.columns.iter().map(|&column| column as u32);
    let options = LoadOptions::of(Arrangement::constants(goal, (slow, fast), lists));
    let (entry, options) = sweep::of_formulas::<T>(&compiled, goal, options);
    Ok((entry.module(), options))
}

/// For a formula's sums for each point, and for its gradient.
pub fn traversal_kernels<T: Scalar>(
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
    Ok(kernels.map(|kernel| (kernel.module, kernel.options)))
}
