//! The kernels of built-in terms and formulas in the traversal.

use tuplewise_gpu::arch::constant;
use tuplewise_gpu::jobs::pairs::gradient::{Derivatives, MOST_AXES_IN_A_PASS};
use tuplewise_gpu::jobs::pairs::slow::{ExtendedSummary, SlowLoop};
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::formula::Spliced;
use tuplewise_gpu::ops::reduction::Summary;
use tuplewise_gpu::schedule::pairs::Summarise;
use tuplewise_gpu::schedule::traversal::Variant;
use tuplewise_gpu::terms::{BuiltIn, Chosen};

use crate::formula::Compiled;
use crate::formula::splice::{is_long, purposes_of, with_formula, with_gradient};
use crate::primitives::traversal::gpu::RecordKernel;
use crate::runtime::driver::LoadOptions;
use crate::runtime::module::Entry;

/// The recorder of one of a gradient's passes.
pub(crate) fn derivatives<F>(function: F, pass: u32) -> Derivatives<F> {
    Derivatives {
        function,
        first_axis: pass * MOST_AXES_IN_A_PASS,
    }
}

impl<T: Scalar> RecordKernel<T, [Summary; 1]> {
    pub fn built_in(term: BuiltIn, variant: Variant) -> Self {
        Self::new(Entry::built_in(), of_term(variant, term), move |_| {
            Summarise(Chosen::<true>(term))
        })
    }

    pub fn built_in_gradient(term: BuiltIn, variant: Variant) -> Self {
        Self::new(Entry::built_in(), of_term(variant, term), move |pass| {
            derivatives(Chosen::<true>(term), pass)
        })
    }

    pub fn formula(compiled: &Compiled, variant: Variant) -> Self {
        let purposes = purposes_of(variant.pairs.statistics);
        let options = with_formula::<T>(
            LoadOptions::of(variant.constants()),
            compiled,
            &purposes,
            is_long(compiled),
        );
        let function: Spliced<T> = compiled.spliced();
        Self::new(Entry::built_in(), options, move |_| Summarise(function))
    }

    pub fn formula_gradient(compiled: &Compiled, variant: Variant) -> Self {
        let (options, function) =
            with_gradient::<T>(LoadOptions::of(variant.constants()), compiled);
        Self::new(Entry::built_in(), options, move |pass| {
            derivatives(function, pass)
        })
    }
}

impl<T: Scalar> RecordKernel<T, ExtendedSummary> {
    pub fn slow(variant: Variant, for_pass: impl Fn(u32) -> SlowLoop + 'static) -> Self {
        Self::new(
            Entry::built_in(),
            LoadOptions::of(variant.constants()),
            for_pass,
        )
    }
}

fn of_term(variant: Variant, term: BuiltIn) -> LoadOptions {
    LoadOptions::of(
        variant
            .constants()
            .chain([constant::TERM.set(term.kind as u32)]),
    )
}
