//! The derivatives of a sum.

use tuplewise_gpu::jobs::pairs::gradient::{MOST_AXES_IN_A_PASS, WIDEST_NARROW};
use tuplewise_gpu::ops::reduction::{Statistics, Summaries, Summary};
use tuplewise_gpu::terms::{BuiltIn, Chosen};

use super::Run;
use super::gpu::derivatives;
use crate::base::float::precompile;
use crate::formula::Compiled;
use crate::formula::interpret::GradientCode;
use crate::formula::splice::is_long_gradient;
use crate::primitives::points::Needs;
use crate::primitives::traversal::cpu::RecordPart;
use crate::primitives::traversal::gpu::RecordKernel;
use crate::primitives::traversal::records::Recording;
use crate::runtime::simd::Simd;
use crate::{Differentiable, Float, Formula, Gradient, Pairs, Result};

pub(crate) fn built_in_gradient<T: Simd>(
    job: Pairs<T>,
    term: BuiltIn,
    resident: bool,
) -> Result<Gradient<T>> {
    let run = Run::for_gradient(job, Needs::default())?.mirrored_if_narrow(true);
    let kernel = Ok(RecordKernel::built_in_gradient(term, run.sets.variant));
    // SAFETY: both back ends record the derivatives of the function that `run` was checked for.
    unsafe {
        run.gradient(kernel, (0, 0), resident, &|part| {
            let pass = part.pass;
            part.record(derivatives(Chosen::<false>(term), pass))
        })
    }
}

pub(crate) fn term_gradient<T: Simd, F: Differentiable>(
    job: Pairs<T>,
    term: F,
    resident: bool,
) -> Result<Gradient<T>> {
    let run = Run::for_gradient(job, Needs::of_term::<F>())?.mirrored_if_narrow(F::IS_SYMMETRIC);
    let kernel = RecordKernel::own::<F, _>(run.job.device, run.sets.variant, move |pass| {
        derivatives(term, pass)
    });
    // SAFETY: both back ends record the derivatives of the function that `run` was checked for.
    unsafe {
        run.gradient(kernel, (0, 0), resident, &|part| {
            let pass = part.pass;
            part.record(derivatives(term, pass))
        })
    }
}

#[inline(never)]
pub(crate) fn formula_gradient<T: Simd>(
    job: Pairs<T>,
    formula: &Formula,
    resident: bool,
) -> Result<Gradient<T>> {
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
    let (kernel, code) = (
        Ok(RecordKernel::formula_gradient(&compiled, run.sets.variant)),
        GradientCode::new(&compiled),
    );
    // SAFETY: both back ends record the derivatives of the function that `run` was checked for.
    unsafe {
        run.gradient(
            kernel,
            (compiled.gradient.instructions(), code.bytes()),
            resident,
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

impl<'a, T: Simd> Run<'a, T> {
    fn for_gradient(job: Pairs<'a, T>, needs: Needs) -> Result<Self> {
        Self::new(
            Pairs {
                is_per_point: true,
                ..job
            },
            Statistics::SUM,
            needs,
        )
    }

    fn mirrored_if_narrow(self, function_suits: bool) -> Self {
        let is_narrow = self.sets.variant.pairs.width <= WIDEST_NARROW;
        self.mirrored_if(function_suits && is_narrow)
    }

    /// As [`Run::summarise`].
    ///
    /// # Safety
    /// Both back ends record each pass's [`derivatives`] of a function that reads only what the sets have.
    unsafe fn gradient(
        mut self,
        on_gpu: Result<RecordKernel<T, [Summary; 1]>>,
        (instructions, cpu_bytes): (u32, u64),
        resident: bool,
        on_cpu: &RecordPart<T, [Summary; 1]>,
    ) -> Result<Gradient<T>>
    where
        T: Float,
    {
        let width = self.sets.variant.pairs.width;
        let recording = Recording {
            merging: Summaries,
            record_bytes: tuplewise_gpu::jobs::pairs::gradient::gradient_record_bytes(width),
            result_bytes: u64::from(width) * size_of::<T>() as u64,
            passes: width.div_ceil(MOST_AXES_IN_A_PASS),
            has_total: true,
            instructions: instructions + width.min(MOST_AXES_IN_A_PASS),
            on_cpu,
            cpu_bytes,
            on_gpu,
        };
        // SAFETY: the caller guarantees a recorder of derivatives, whose record and result have these sizes.
        let ([total], derivatives) = unsafe {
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
            sum: total.sum / f64::from(times_met),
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
