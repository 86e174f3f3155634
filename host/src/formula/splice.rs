//! The options that load a kernel with a formula spliced in.

use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::formula::{Purpose, Spliced};
use tuplewise_gpu::ops::reduce::{Reduce, Stage};

use super::Compiled;
use crate::runtime::driver::{LoadOptions, Splice};

/// Past so many instructions, unrolling a formula gains little, and takes the driver long.
pub(crate) const LONGEST_UNROLLED: u32 = 120;

/// The programs of a formula that a reduction takes.
pub(crate) fn purposes_of(reduction: &impl Reduce) -> Vec<usize> {
    let all = [(Stage::FAST, Purpose::FAST), (Stage::EXACT, Purpose::EXACT)];
    let wanted = all.into_iter().filter(|&(stage, _)| reduction.takes(stage));
    wanted.map(|(_, purpose)| purpose).collect()
}

/// Adds a formula of a pair to a kernel's options.
pub(crate) fn with_formula<T: Scalar>(
    mut options: LoadOptions,
    compiled: &Compiled,
    purposes: &[usize],
    is_long: bool,
) -> LoadOptions {
    let columns = compiled.columns.iter().map(|&column| column as u32);
    let variables = compiled.pair_variables(purposes);
    options
        .constants
        .extend(Spliced::<T>::pair_constants(variables, columns, is_long));
    let most_lanes = if is_long {
        Spliced::<T>::LANES_IF_LONG
    } else {
        usize::MAX
    };
    options.formula = Some(Splice::new::<T>(compiled, purposes, most_lanes));
    options
}

/// Whether a formula that was compiled for a gradient is spliced for few lanes at a time.
pub(crate) fn is_long_gradient(compiled: &Compiled) -> bool {
    let gradient = &compiled.gradient;
    gradient.has_direct_derivatives() || gradient.instructions() > LONGEST_UNROLLED
}

/// Adds a formula that was compiled for a gradient to a kernel's options, and gives the kernel's function.
pub(crate) fn with_gradient<T: Scalar>(
    options: LoadOptions,
    compiled: &Compiled,
) -> (LoadOptions, Spliced<T>) {
    let gradient = &compiled.gradient;
    let direct: &[_] = if gradient.has_direct_derivatives() {
        &[Purpose::BY_I, Purpose::BY_J]
    } else {
        &[]
    };
    let purposes = [&[Purpose::FAST, Purpose::SLOPE], direct].concat();
    let mut options = with_formula::<T>(options, compiled, &purposes, is_long_gradient(compiled));
    options.constants.extend(Spliced::<T>::gradient_constants(
        gradient.has_direct_derivatives(),
        gradient.is_symmetric(),
    ));
    (options, compiled.spliced())
}

impl Splice {
    pub(crate) fn new<T>(compiled: &Compiled, purposes: &[usize], most_lanes: usize) -> Self {
        let program = |&purpose: &usize| (purpose, compiled.programs[purpose].clone());
        Self {
            programs: purposes.iter().map(program).collect(),
            is_double: size_of::<T>() == 8,
            most_lanes,
        }
    }
}
