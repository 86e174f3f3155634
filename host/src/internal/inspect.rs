//! The modules and options that jobs load, for `cargo xtask check-ptx` to assemble.

use tuplewise_gpu::arch::constant::Setting;
use tuplewise_gpu::arch::kernel::Kernel;
use tuplewise_gpu::jobs::distances::Skinny;
use tuplewise_gpu::jobs::pairs::operator::{Shape, backward::Backward, times::Times};
use tuplewise_gpu::jobs::product::Goal;
use tuplewise_gpu::jobs::product::kernels::{Arrangement, Space};
use tuplewise_gpu::math::vector::{Scalar, Vector};
use tuplewise_gpu::ops::formula::Spliced;
use tuplewise_gpu::ops::metric;
use tuplewise_gpu::ops::reduce::{Statistics, Summarise};
use tuplewise_gpu::schedule::traversal::tensor::{RecordProducts, products::Layout};
use tuplewise_gpu::schedule::{pairs, traversal};
use tuplewise_gpu::terms::BuiltIn;

use crate::base::float::HasNative;
use crate::formula::partials::{Partials, Through};
use crate::formula::splice::{with_formula, with_gradient};
use crate::formula::{Compiled, Scope};
use crate::jobs::distances::gpu::skinny;
use crate::jobs::pairs::by_row;
use crate::jobs::pairs::gpu::Kernel as PairsKernel;
use crate::jobs::pairs::operator::{functions, times::Passes};
use crate::jobs::pairs::runnable::{InRust, OfFormula, Runnable};
use crate::jobs::product::gpu::sweep;
use crate::primitives::traversal::gpu::with_variant;
use crate::runtime::driver::LoadOptions;
use crate::runtime::module::{Entry, Module};
use crate::runtime::simd::Simd;
use crate::{Device, Formula, Result};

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

/// For `distances` from long rows to as many short ones as `V` has lanes.
pub fn skinny_kernel<V: Vector>(
    variant: metric::Variant,
    preparation: metric::Preparation,
) -> (Module, LoadOptions) {
    let entry = Entry::<Skinny<V::Scalar, V>>::built_in();
    (entry.module(), skinny::options(variant, preparation))
}

/// For `pairs` with built-in term number `kind`, on a card of this capability.
pub fn pairs_kernel<H: HasNative>(
    variant: pairs::Variant,
    kind: u32,
    capability: (u32, u32),
) -> (Module, LoadOptions) {
    let term = BuiltIn {
        kind: kind.into(),
        length: 1.0,
        energy: 1.0,
    };
    of_tiles::<H::Native>(&InRust::built_in(term, term, term), variant, capability)
}

fn of_tiles<T: Simd>(
    function: &impl Runnable<T, 1>,
    variant: pairs::Variant,
    capability: (u32, u32),
) -> (Module, LoadOptions) {
    let reduction = Summarise::of_terms(variant.statistics);
    let kernel = PairsKernel::new((&Device::cpu(), ""), function, reduction, variant);
    kernel.expect("it is the library's").loading(capability)
}

fn of_formula<T: Simd>(formula: &Formula, variant: pairs::Variant) -> Result<OfFormula<T>> {
    let scope = Scope::Pair((variant.width + variant.attributes) as usize);
    let (width, reduction) = (
        variant.width as usize,
        Summarise::of_terms(variant.statistics),
    );
    Ok(OfFormula::of(
        Compiled::new(scope, Some(formula), None)?,
        width,
        &reduction,
    ))
}

/// The same with a formula.
pub fn pairs_formula_kernel<H: HasNative>(
    variant: pairs::Variant,
    formula: &Formula,
    capability: (u32, u32),
) -> Result<(Module, LoadOptions)> {
    Ok(of_tiles(
        &of_formula::<H::Native>(formula, variant)?,
        variant,
        capability,
    ))
}

/// For formulas of a product, which name so many slow cells and then so many fast ones.
pub fn sweep_kernel<T: Scalar, S: Space>(
    goal: Goal,
    (slow, fast): (u32, u32),
    value: &Formula,
    test: Option<&Formula>,
    of_the_space: &[Setting],
) -> Result<(Module, LoadOptions)> {
    let compiled = Compiled::new(Scope::Row((slow + fast) as usize), Some(value), test)?;
    let lists = compiled.columns.iter().map(|&column| column as u32);
    let options = LoadOptions::of(
        Arrangement::constants(goal, (slow, fast), lists).chain(of_the_space.to_vec()),
    );
    let (entry, options) = sweep::of_formulas::<T, S>(&compiled, goal, options);
    Ok((entry.module(), options))
}

/// For a formula's sums for each point, and for its gradient.
pub fn traversal_kernels<H: HasNative>(
    variant: traversal::Variant,
    formula: &Formula,
) -> Result<[(Module, LoadOptions); 2]> {
    let (device, pairs) = (&Device::cpu(), variant.pairs);
    let (function, reduction) = (
        of_formula::<H::Native>(formula, pairs)?,
        Summarise::of_terms(pairs.statistics),
    );
    let compiled =
        Compiled::for_gradient(formula, pairs.width as usize, pairs.attributes as usize)?;
    let (options, spliced) = with_gradient::<H::Native>(LoadOptions::default(), &compiled);
    let (sums, gradient) = (
        by_row::reduce::kernel((device, ""), &function, reduction, variant)?,
        by_row::gradient::kernel(device, spliced, (variant, options))?,
    );
    let kernels = [
        (sums.module, sums.options),
        (gradient.module, gradient.options),
    ];
    Ok(kernels.map(|(module, options)| (module, with_variant(options, variant))))
}

/// For a formula's products with vectors, and for its backward pass with as many extras as the shape has. With a layout,
/// they are for the tensor cores.
pub fn operator_kernels<H: HasNative>(
    (variant, shape, layout): (traversal::Variant, Shape, Option<Layout>),
    formula: &Formula,
) -> Result<[(Module, LoadOptions); 2]> {
    let (device, pairs) = (&Device::cpu(), variant.pairs);
    let function = of_formula::<H::Native>(
        formula,
        pairs::Variant {
            statistics: Statistics::SUM,
            ..pairs
        },
    )?;
    let times = Passes { shape, count: 1 }.kernel((device, ""), &function, variant)?;
    let mut partials = Partials::new(formula, (pairs.width + shape.attributes) as usize, false)?;
    let compiled = partials.pass(
        Some(Through::Distance),
        &partials.extras()[..shape.extras as usize],
    );
    let (purposes, is_long) = functions::purposes_of(&compiled);
    let options = with_formula::<H::Native>(LoadOptions::default(), &compiled, &purposes, is_long);
    let backward = functions::kernel(
        device,
        (compiled.spliced::<H::Native>(), options),
        (shape, variant),
    )?;
    let mut kernels = [
        (times.module, times.options),
        (backward.module, backward.options),
    ];
    if let Some(layout) = layout {
        kernels[0].0 = Entry::<RecordProducts<Times<Spliced<f32>, true>>>::built_in().module();
        kernels[1].0 = Entry::<RecordProducts<Backward<Spliced<f32>, true>>>::built_in().module();
        kernels
            .iter_mut()
            .for_each(|(_, options)| options.constants.extend(layout.constants()));
    }
    Ok(kernels.map(|(module, options)| (module, with_variant(options, variant))))
}

/// For a formula in a job that loads the kernel `K` with these constants of its own: a histogram, or a search by systems.
pub fn measured_formula_kernel<T: Scalar, K: Kernel>(
    variant: traversal::Variant,
    own: &[Setting],
    formula: &Formula,
) -> Result<(Module, LoadOptions)> {
    use crate::jobs::distances::{measured, quantity};
    let width = variant.pairs.width;
    let compiled = Compiled::new(Scope::Pair(width as usize), Some(formula), None)?;
    let mut options = with_variant(LoadOptions::of(own.iter().copied()), variant);
    (options.constants).extend(measured::constants(metric::Variant {
        is_periodic: variant.is(traversal::Flags::PERIODIC)
            || variant.is(traversal::Flags::LATTICE),
        ..metric::Variant::new(metric::MetricKind::EUCLIDEAN, width)
    }));
    let options = quantity::formula_options::<T>(options, &compiled);
    Ok((Entry::<K>::built_in().module(), options))
}
