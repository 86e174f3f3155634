//! The derivatives of a sum.

use tuplewise_gpu::arch::constant;
use tuplewise_gpu::jobs::pairs::gradient::{
    Derivatives, GRADIENT_TOTALS, MOST_AXES_IN_A_PASS, WIDEST_NARROW, gradient_records,
};
use tuplewise_gpu::ops::function::OfGradient;
use tuplewise_gpu::ops::reduce::sum::Sum;
use tuplewise_gpu::ops::reduce::{Merge, Output, Statistics, Summary};
use tuplewise_gpu::terms::{BuiltIn, Chosen};

use super::Run;
use crate::base::float::precompile;
use crate::formula::Compiled;
use crate::formula::interpret::GradientCode;
use crate::formula::splice::{is_long_gradient, with_gradient};
use crate::primitives::points::Needs;
use crate::primitives::reductions::Outputs;
use crate::primitives::traversal::cpu::RecordPart;
use crate::primitives::traversal::gpu::RecordKernel;
use crate::primitives::traversal::records::Recording;
use crate::runtime::driver::LoadOptions;
use crate::runtime::simd::Simd;
use crate::{Device, Differentiable, Float, Formula, Gradient, Pairs, Result};

pub(crate) fn built_in_gradient<T: Simd>(job: Pairs<T>, term: BuiltIn) -> Result<Gradient<T>> {
    let run = Run::for_gradient(job, Needs::default())?.mirrored_if_narrow(true);
    let constants = run
        .sets
        .variant
        .constants()
        .chain([constant::TERM.set(term.kind as u32)]);
    let kernel = kernel(
        run.job.device,
        Chosen::<true>(term),
        LoadOptions::of(constants),
    );
    // SAFETY: both back ends record the derivatives of the function that `run` was checked for.
    unsafe {
        run.gradient(kernel, (0, 0), &|part| {
            let pass = part.pass;
            part.record(derivatives(Chosen::<false>(term), pass))
        })
    }
}

pub(crate) fn term_gradient<T: Simd, F: Differentiable>(
    job: Pairs<T>,
    term: F,
) -> Result<Gradient<T>> {
    let run = Run::for_gradient(job, Needs::of_term::<F>())?.mirrored_if_narrow(F::IS_SYMMETRIC);
    let kernel = kernel(
        run.job.device,
        term,
        LoadOptions::of(run.sets.variant.constants()),
    );
    // SAFETY: both back ends record the derivatives of the function that `run` was checked for.
    unsafe {
        run.gradient(kernel, (0, 0), &|part| {
            let pass = part.pass;
            part.record(derivatives(term, pass))
        })
    }
}

#[inline(never)]
pub(crate) fn formula_gradient<T: Simd>(job: Pairs<T>, formula: &Formula) -> Result<Gradient<T>> {
    let (sets, _) = super::checked(&job, Statistics::SUM, Needs::default())?;
    let pairs = sets.variant.pairs;
    let formula = formula.in_box(job.sides.as_deref(), pairs.width as usize);
    let compiled =
        Compiled::for_gradient(&formula, pairs.width as usize, pairs.attributes as usize)?;
    compiled.check_constants::<T>()?;
    compiled.check_indices::<T>((sets.row_count() as usize, sets.column_count() as usize))?;
    drop(sets);
    let run = Run::for_gradient(job, Needs::of_formula(&compiled, pairs.width as usize))?
        .mirrored_if_narrow(compiled.gradient.is_symmetric() && !is_long_gradient(&compiled));
    let (options, spliced) =
        with_gradient::<T>(LoadOptions::of(run.sets.variant.constants()), &compiled);
    let (kernel, code) = (
        kernel(run.job.device, spliced, options),
        GradientCode::new(&compiled),
    );
    // SAFETY: both back ends record the derivatives of the function that `run` was checked for.
    unsafe {
        run.gradient(
            kernel,
            (compiled.gradient.instructions(), code.bytes()),
            &|part| {
                let pass = part.pass;
                code.with_function(part.instruction_set, |function| {
                    part.record(derivatives(function, pass))
                })
            },
        )
    }
}

precompile!(formula_gradient);

/// The recorder of one of a gradient's passes.
fn derivatives<F>(function: F, pass: u32) -> Derivatives<F> {
    Derivatives {
        function,
        first_axis: pass * MOST_AXES_IN_A_PASS,
    }
}

pub(crate) fn kernel<T: Simd, F: OfGradient<T> + 'static>(
    device: &Device,
    function: F,
    options: LoadOptions,
) -> Result<RecordKernel<T, Summary>> {
    let source = (device, std::any::type_name::<F>());
    RecordKernel::new(source, options, move |pass| derivatives(function, pass))
}

impl<'a, T: Simd> Run<'a, T> {
    fn for_gradient(job: Pairs<'a, T>, needs: Needs) -> Result<Self> {
        let job = Pairs {
            is_per_point: true,
            outputs: Outputs::of(Output::Sum),
            ..job
        };
        let statistics = job.summarise().statistics;
        Self::new(job, statistics, needs)
    }

    fn mirrored_if_narrow(self, function_suits: bool) -> Self {
        let is_narrow = self.sets.variant.pairs.width <= WIDEST_NARROW;
        self.mirrored_if(function_suits && is_narrow)
    }

    /// `on_cpu` takes so many instructions past a simple term's, and so many bytes on each thread.
    ///
    /// # Safety
    /// Both back ends record each pass's [`derivatives`] of a function that reads only what the sets have.
    unsafe fn gradient(
        mut self,
        on_gpu: Result<RecordKernel<T, Summary>>,
        (instructions, cpu_bytes): (u32, u64),
        on_cpu: &RecordPart<T, Summary>,
    ) -> Result<Gradient<T>>
    where
        T: Float,
    {
        let (width, resident) = (self.sets.variant.pairs.width, self.job.is_resident);
        let recording = Recording {
            totals: GRADIENT_TOTALS,
            record_bytes: gradient_records(width).bytes(),
            result_bytes: u64::from(width) * size_of::<T>() as u64,
            finished_bytes: 0,
            results_are_records: false,
            passes: width.div_ceil(MOST_AXES_IN_A_PASS),
            has_total: true,
            instructions: instructions + width.min(MOST_AXES_IN_A_PASS),
            on_cpu,
            cpu_bytes,
            on_gpu,
        };
        // SAFETY: the caller guarantees a recorder of derivatives, whose record and result have these sizes.
        let (total, derivatives) = unsafe {
            recording.run::<T>(
                self.job.device,
                &self.sets,
                resident,
                (&self.job.team, &mut *self.job.progress),
            )
        }?;
        let times_met: u32 = if self.job.others.is_some() { 1 } else { 2 };
        let derivatives = derivatives.into_table(self.job.points.shape());
        Ok(Gradient {
            sum: Sum::float(total.sum) / f64::from(times_met),
            count: if self.job.cutoff.is_some() {
                total.count / u64::from(times_met)
            } else {
                self.pairs
            },
            derivatives: if resident {
                derivatives
            } else {
                derivatives.download()?
            },
        })
    }
}
