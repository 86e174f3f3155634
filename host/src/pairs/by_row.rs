//! The `pairs` jobs that take the [`rows`](crate::rows) schedule: those with a box or a cutoff, those for each
//! point, and gradients.

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::formula::Purpose;
use tuplewise_gpu::function::{OfPair, Several};
use tuplewise_gpu::pairs::{Combine, FromValues, Summarise};
use tuplewise_gpu::reduction::{States, Statistics, Summaries, Summary};
use tuplewise_gpu::rows::{MOST_AXES_IN_A_PASS, Recorder, Traits};
use tuplewise_gpu::terms::{BuiltIn, Chosen};

use super::problem::Problem;
use super::run::{check_parameters, compile};
use super::{Gradient, Pairs};
use crate::cpu::formula::{GradientCode, PairCode};
use crate::cpu::rows::{RecordPart, Thread};
use crate::cpu::simd::Simd;
use crate::error::require;
use crate::formula::Compiled;
use crate::function::Needs;
use crate::launch::rows::{RecordKernel, derivatives};
use crate::periodic::Sides;
use crate::rows::Sets;
use crate::rows::records::Recording;
use crate::{Differentiable, Float, Formula, Reduction, Result, Table, Term, Terms};

/// The statistics of `N` values: for each point if the job is so, and else of all its pairs.
pub struct Summarised<const N: usize> {
    total: [Summary; N],
    /// A record for each of the `points`.
    stored: Vec<u64>,
    points: usize,
    statistics: Statistics,
    /// The pairs that the total, or each point, has, unless they were counted.
    count: Option<u64>,
}

impl<const N: usize> Summarised<N> {
    pub fn total(&self) -> [Summary; N] {
        self.counted(self.total)
    }

    pub fn each(&self) -> impl ExactSizeIterator<Item = [Summary; N]> {
        let first = Global::<u8>::new(self.stored.as_ptr().expose_provenance() as u64);
        let bytes = u64::from(Summary::stored_bytes::<N>(self.statistics));
        (0..self.points).map(move |point| {
            // SAFETY: the job stored these records.
            self.counted(unsafe {
                Summary::load::<Thread<f64>, N>(self.statistics, first.skip(point as u64 * bytes))
            })
        })
    }

    #[inline]
    fn counted(&self, summaries: [Summary; N]) -> [Summary; N] {
        summaries.map(|summary| Summary {
            count: self.count.unwrap_or(summary.count),
            ..summary
        })
    }
}

pub(crate) fn summarise_built_in<T: Simd>(
    job: Pairs<T>,
    term: BuiltIn,
    statistics: Statistics,
) -> Result<Summarised<1>> {
    check_parameters::<T>(Some(term))?;
    let run = Run::new(job, statistics, Needs::default())?;
    let kernel = Ok(RecordKernel::built_in(term, run.sets.variant));
    run.summarise(kernel, (0, 0), &|part| {
        part.record(Summarise(Chosen::<false>(term)))
    })
}

pub(crate) fn summarise_term<T: Simd, F: Term>(
    job: Pairs<T>,
    term: F,
    statistics: Statistics,
) -> Result<Summarised<1>> {
    let run = Run::new(job, statistics, Needs::of_term::<F>())?;
    let kernel =
        RecordKernel::own::<F, _>(run.job.device, run.sets.variant, move |_| Summarise(term));
    run.summarise(kernel, (0, 0), &|part| part.record(Summarise(term)))
}

pub(crate) fn summarise_terms<T: Simd, F: Terms<N>, const N: usize>(
    job: Pairs<T>,
    terms: F,
    statistics: Statistics,
) -> Result<Summarised<N>> {
    let (run, recorder) = (
        Run::new(job, statistics, Needs::of_terms::<F, N>())?,
        Summarise::<_, N>(Several(terms)),
    );
    let kernel = RecordKernel::own::<F, _>(run.job.device, run.sets.variant, move |_| recorder);
    run.summarise(kernel, (0, 0), &|part| part.record(recorder))
}

pub(crate) fn summarise_formula<T: Simd>(
    job: Pairs<T>,
    formula: &Formula,
    statistics: Statistics,
) -> Result<Summarised<1>> {
    let compiled = compile(formula, &Problem::new(&job, statistics)?)?;
    let (run, code) = (
        Run::new(job, statistics, Needs::default())?,
        PairCode::new(&compiled),
    );
    let kernel = Ok(RecordKernel::formula(&compiled, run.sets.variant));
    run.summarise(
        kernel,
        (compiled.instructions(&[Purpose::FAST]), code.bytes()),
        &|part| {
            code.with_function(part.instruction_set, |function| {
                part.record(Summarise(function))
            })
        },
    )
}

/// A state for each point if the job is so, and else one.
pub(crate) fn fold_term<T: Simd, F: Term, Q: Reduction<Value = f64>>(
    job: Pairs<T>,
    term: F,
    reduction: Q,
) -> Result<Vec<Q::State>> {
    check_parameters::<T>(term.built_in())?;
    fold::<T, F, Q, (F, Q), 1>(job, term, reduction, Needs::of_term::<F>())
}

/// As [`fold_term`].
pub(crate) fn fold_terms<T: Simd, F: Terms<N>, Q: Reduction<Value = [f64; N]>, const N: usize>(
    job: Pairs<T>,
    terms: F,
    reduction: Q,
) -> Result<Vec<Q::State>> {
    fold::<T, _, Q, (F, Q), N>(job, Several(terms), reduction, Needs::of_terms::<F, N>())
}

/// `Named` is what an error calls the two.
fn fold<T: Simd, F, Q, Named, const N: usize>(
    job: Pairs<T>,
    function: F,
    reduction: Q,
    needs: Needs,
) -> Result<Vec<Q::State>>
where
    F: OfPair<T, N> + Sync + 'static,
    Q: Reduction<Value: FromValues<N>>,
{
    let (mut run, recorder) = (
        Run::new(job, Statistics::NONE, needs)?,
        Combine {
            function,
            reduction,
        },
    );
    let (variant, points) = (run.sets.variant, run.points());
    let (record_bytes, has_total) = (recorder.bytes(variant), variant.is(Traits::TOTAL));
    let recording = Recording {
        merging: States(reduction),
        record_bytes,
        result_bytes: if has_total { 0 } else { record_bytes.into() },
        passes: 1,
        has_total,
        instructions: 0,
        on_cpu: &|part| part.record(recorder),
        cpu_bytes: 0,
        on_gpu: RecordKernel::own::<Named, _>(run.job.device, variant, move |_| recorder),
    };
    let (total, states) =
        recording.run(run.job.device, &run.sets, false, &mut *run.job.progress)?;
    if has_total {
        Ok(vec![total])
    } else {
        states.into_vec(points)
    }
}

pub(crate) fn built_in_gradient<T: Simd + Float>(
    job: Pairs<T>,
    term: BuiltIn,
    resident: bool,
) -> Result<Gradient<T>> {
    check_parameters::<T>(Some(term))?;
    let run = Run::for_gradient(job, Needs::default())?;
    let kernel = Ok(RecordKernel::built_in_gradient(term, run.sets.variant));
    run.gradient(kernel, (0, 0), resident, &|part| {
        let pass = part.pass;
        part.record(derivatives(Chosen::<false>(term), pass))
    })
}

pub(crate) fn term_gradient<T: Simd + Float, F: Differentiable>(
    job: Pairs<T>,
    term: F,
    resident: bool,
) -> Result<Gradient<T>> {
    let run = Run::for_gradient(job, Needs::of_term::<F>())?;
    let kernel = RecordKernel::own::<F, _>(run.job.device, run.sets.variant, move |pass| {
        derivatives(term, pass)
    });
    run.gradient(kernel, (0, 0), resident, &|part| {
        let pass = part.pass;
        part.record(derivatives(term, pass))
    })
}

pub(crate) fn formula_gradient<T: Simd + Float>(
    job: Pairs<T>,
    formula: &Formula,
    resident: bool,
) -> Result<Gradient<T>> {
    let run = Run::for_gradient(job, Needs::default())?;
    let (sets, pairs) = (&run.sets, run.sets.variant.pairs);
    let compiled =
        Compiled::for_gradient(formula, pairs.width as usize, pairs.attributes as usize)?;
    compiled.check_indices::<T>((sets.row_count() as usize, sets.column_count() as usize))?;
    let (kernel, code) = (
        Ok(RecordKernel::formula_gradient(&compiled, sets.variant)),
        GradientCode::new(&compiled),
    );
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

struct Run<'a, T> {
    job: Pairs<'a, T>,
    sets: Sets<'a, T>,
    /// All of the job's pairs, whatever the cutoff.
    pairs: u64,
}

impl<'a, T: Simd> Run<'a, T> {
    fn new(job: Pairs<'a, T>, statistics: Statistics, needs: Needs) -> Result<Self> {
        let counted = if job.cutoff.is_some() {
            Statistics::COUNT
        } else {
            Statistics::NONE
        };
        let problem = Problem::new(&job, statistics.within(Statistics::ALL).and(counted))?;
        let width = Table::common_width(&job.points, job.others.as_ref())?;
        needs.check(width, problem.variant.attributes)?;
        let sides = job
            .sides
            .as_ref()
            .map(|sides| Sides::new(sides, width))
            .transpose()?;
        let mut sets = Sets::new(
            (problem.rows, problem.others),
            sides,
            problem.variant,
            !job.is_per_point,
        )?;
        if let Some(cutoff) = job.cutoff {
            let radius = T::from_f64(cutoff);
            require!(
                radius > T::zeroed(),
                "the cutoff must be above 0 in {}, and is {cutoff:?}",
                T::NAME
            );
            if let Some(sides) = &sets.sides {
                sides.check_reach("the cutoff", cutoff)?;
            }
            sets.limit(job.device, radius)?;
        }
        Ok(Self {
            job,
            sets,
            pairs: problem.count,
        })
    }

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

    /// Those that get a result of their own.
    fn points(&self) -> usize {
        if self.job.is_per_point {
            self.job.points.rows()
        } else {
            0
        }
    }

    /// `on_cpu` takes so many instructions past a simple term's, and so many bytes on each thread.
    fn summarise<const N: usize>(
        mut self,
        on_gpu: Result<RecordKernel<T, [Summary; N]>>,
        (instructions, cpu_bytes): (u32, u64),
        on_cpu: &RecordPart<T, [Summary; N]>,
    ) -> Result<Summarised<N>> {
        let (statistics, points, has_total) = (
            self.sets.variant.pairs.statistics,
            self.points(),
            !self.job.is_per_point,
        );
        let record_bytes = Summary::stored_bytes::<N>(statistics);
        let result_bytes = if has_total { 0 } else { record_bytes.into() };
        let recording = Recording {
            merging: Summaries,
            record_bytes,
            result_bytes,
            passes: 1,
            has_total,
            instructions,
            on_cpu,
            cpu_bytes,
            on_gpu,
        };
        let (total, stored) =
            recording.run(self.job.device, &self.sets, false, &mut *self.job.progress)?;
        let count = match (has_total, self.sets.column_count()) {
            (true, _) => self.pairs,
            (false, columns) => columns
                .saturating_sub(self.job.others.is_none().into())
                .into(),
        };
        Ok(Summarised {
            total,
            stored: stored.into_vec(points * result_bytes as usize / size_of::<u64>())?,
            points,
            statistics,
            count: self.job.cutoff.is_none().then_some(count),
        })
    }

    /// As [`Run::summarise`].
    fn gradient(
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
            record_bytes: tuplewise_gpu::rows::gradient_record_bytes(width),
            result_bytes: u64::from(width) * size_of::<T>() as u64,
            passes: width.div_ceil(MOST_AXES_IN_A_PASS),
            has_total: true,
            instructions: instructions + width.min(MOST_AXES_IN_A_PASS),
            on_cpu,
            cpu_bytes,
            on_gpu,
        };
        let ([total], derivatives) = recording.run::<T>(
            self.job.device,
            &self.sets,
            resident,
            &mut *self.job.progress,
        )?;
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
