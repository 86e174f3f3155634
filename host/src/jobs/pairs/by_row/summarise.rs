//! The library's reductions.

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::ops::formula::Purpose;
use tuplewise_gpu::ops::function::Several;
use tuplewise_gpu::ops::reduction::{Statistics, Summaries, Summary};
use tuplewise_gpu::schedule::pairs::Summarise;
use tuplewise_gpu::terms::{BuiltIn, Chosen};

use super::Run;
use crate::base::float::precompile;
use crate::formula::interpret::PairCode;
use crate::formula::splice::is_long;
use crate::jobs::pairs::problem::Problem;
use crate::jobs::pairs::run::compile;
use crate::primitives::points::Needs;
use crate::primitives::traversal::cpu::{RecordPart, Thread};
use crate::primitives::traversal::gpu::RecordKernel;
use crate::primitives::traversal::records::Recording;
use crate::runtime::simd::Simd;
use crate::{Formula, Pairs, Result, Term, Terms};

/// The statistics of `N` values: of each point for a per-point job; otherwise of all the pairs.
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

    pub fn bytes(&self) -> u64 {
        size_of_val(&self.stored[..]) as u64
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
    let run = Run::new(job, statistics, Needs::default())?.mirrored_if(true);
    let kernel = Ok(RecordKernel::built_in(term, run.sets.variant));
    // SAFETY: both back ends run a `Summarise` of the function that `run` was checked for.
    unsafe {
        run.summarise(kernel, (0, 0), &|part| {
            part.record(Summarise(Chosen::<false>(term)))
        })
    }
}

pub(crate) fn summarise_term<T: Simd, F: Term>(
    job: Pairs<T>,
    term: F,
    statistics: Statistics,
) -> Result<Summarised<1>> {
    let run = Run::new(job, statistics, Needs::of_term::<F>())?.mirrored_if(F::IS_SYMMETRIC);
    let kernel =
        RecordKernel::own::<F, _>(run.job.device, run.sets.variant, move |_| Summarise(term));
    // SAFETY: both back ends run a `Summarise` of the function that `run` was checked for.
    unsafe { run.summarise(kernel, (0, 0), &|part| part.record(Summarise(term))) }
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
    // SAFETY: both back ends run a `Summarise` of the function that `run` was checked for.
    unsafe { run.summarise(kernel, (0, 0), &|part| part.record(recorder)) }
}

#[inline(never)]
pub(crate) fn summarise_formula<T: Simd>(
    job: Pairs<T>,
    formula: &Formula,
    statistics: Statistics,
) -> Result<Summarised<1>> {
    let formula = formula.in_box(job.sides.as_deref(), job.points.width());
    let compiled = compile(&formula, &Problem::new(&job, statistics)?)?;
    let suits = compiled.programs[Purpose::FAST].is_symmetric() && !is_long(&compiled);
    let needs = Needs::of_formula(&compiled, job.points.width());
    let (run, code) = (
        Run::new(job, statistics, needs)?.mirrored_if(suits),
        PairCode::new(&compiled),
    );
    let kernel = Ok(RecordKernel::formula(&compiled, run.sets.variant));
    // SAFETY: both back ends run a `Summarise` of the function that `run` was checked for.
    unsafe {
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
}

precompile!(summarise_formula);

impl<T: Simd> Run<'_, T> {
    /// `on_cpu` takes so many instructions past a simple term's, and so many bytes on each thread.
    ///
    /// # Safety
    /// Both back ends run a [`Summarise`] of `N` values, whose function reads only what the sets have.
    #[inline(never)]
    unsafe fn summarise<const N: usize>(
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
        // SAFETY: the caller guarantees a `Summarise` of `N` values, whose record and result have `record_bytes`.
        let (total, stored) = unsafe {
            recording.run(
                self.job.device,
                &self.sets,
                false,
                (&self.job.team, &mut *self.job.progress),
            )
        }?;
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
}
