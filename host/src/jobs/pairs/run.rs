//! Picks a back end for a `pairs` job, for each kind of term and reduction.

use tuplewise_gpu::ops::formula::Purpose;
use tuplewise_gpu::ops::function::{OfPair, Several};
use tuplewise_gpu::ops::reduction::{Merging, Statistics, Summaries, Summary};
use tuplewise_gpu::schedule::pairs::{Combine, FromValues, Reducer, Summarise};
use tuplewise_gpu::terms::{
    BuiltIn, Distance, Gaussian, InverseDistance, LennardJones, SquaredDistance,
};

use super::cpu::TallyTile;
use super::gpu::Kernel;
use super::problem::Problem;
use super::{Pairs, cpu};
use crate::base::error::require;
use crate::base::float::precompile;
use crate::formula::interpret::PairCode;
use crate::formula::{Compiled, Scope};
use crate::primitives::points::Needs;
use crate::runtime::module::is_at_hand;
use crate::runtime::simd::Simd;
use crate::{Formula, Reduction, Result, Table, Term, Terms};

/// Fewer make too few tiles to use much of a card, however wide the points are.
const PAIRS_THAT_FILL_A_GPU: u64 = 500_000;

/// The CPU has a loop for each built-in term's own type, and a GPU one kernel for them all.
pub(super) fn summarise_built_in<T: Simd>(
    job: Pairs<T>,
    term: BuiltIn,
    statistics: Statistics,
) -> Result<Summary> {
    let run = Run::new(job, statistics, Needs::default())?;
    let (count, kernel) = (
        run.problem.count,
        Kernel::built_in(term, run.problem.variant),
    );
    let BuiltIn { length, energy, .. } = term;
    let [summary] = run.finish(Summaries, Ok(kernel), 0, &|work| match term.kind as u32 {
        BuiltIn::DISTANCE => work.tally(Summarise(Distance)),
        BuiltIn::SQUARED_DISTANCE => work.tally(Summarise(SquaredDistance)),
        BuiltIn::INVERSE_DISTANCE => work.tally(Summarise(InverseDistance::new())),
        BuiltIn::SOFTENED => work.tally(Summarise(InverseDistance::softened(length))),
        BuiltIn::GAUSSIAN => work.tally(Summarise(Gaussian::new(length))),
        BuiltIn::LENNARD_JONES => work.tally(Summarise(LennardJones::new(length, energy))),
        kind => unreachable!("there is no built-in term {kind}"),
    })?;
    Ok(Summary { count, ..summary })
}

pub(crate) fn summarise_term<T: Simd, F: Term>(
    job: Pairs<T>,
    term: F,
    statistics: Statistics,
) -> Result<Summary> {
    let run = Run::new(job, statistics, Needs::of_term::<F>())?;
    let (count, variant) = (run.problem.count, run.problem.variant);
    let kernel = Kernel::own_term(run.job.device, term, variant);
    let [summary] = run.with_reducer(Summarise(term), kernel)?;
    Ok(Summary { count, ..summary })
}

pub(crate) fn summarise_terms<T: Simd, F: Terms<N>, const N: usize>(
    job: Pairs<T>,
    terms: F,
    statistics: Statistics,
) -> Result<[Summary; N]> {
    let run = Run::new(job, statistics, Needs::of_terms::<F, N>())?;
    let (count, reducer) = (run.problem.count, Summarise::<_, N>(Several(terms)));
    let kernel = Kernel::own::<F>(run.job.device, reducer, run.problem.variant);
    let summaries = run.with_reducer(reducer, kernel)?;
    Ok(summaries.map(|summary| Summary { count, ..summary }))
}

#[inline(never)]
pub(crate) fn summarise_formula<T: Simd>(
    job: Pairs<T>,
    formula: &Formula,
    statistics: Statistics,
) -> Result<Summary> {
    let mut run = Run::new(job, statistics, Needs::default())?;
    let (count, variant) = (run.problem.count, run.problem.variant);
    let compiled = compile(formula, &run.problem)?;
    run.instructions = compiled.instructions(&[Purpose::FAST]);
    let (code, instruction_set) = (PairCode::new(&compiled), run.job.device.cpu.instruction_set);
    let kernel = Ok(Kernel::formula(&compiled, variant));
    let [summary] = run.finish(Summaries, kernel, code.bytes(), &|work| {
        code.with_function(instruction_set, |function| work.tally(Summarise(function)))
    })?;
    Ok(Summary { count, ..summary })
}

precompile!(summarise_formula);

pub(crate) fn fold_term<T: Simd, F: Term, Q: Reduction<Value = f64>>(
    job: Pairs<T>,
    term: F,
    reduction: Q,
) -> Result<Q::State> {
    check_parameters::<T>(term.built_in())?;
    fold::<T, F, Q, (F, Q), 1>(job, term, reduction, Needs::of_term::<F>())
}

pub(crate) fn fold_terms<T: Simd, F: Terms<N>, Q: Reduction<Value = [f64; N]>, const N: usize>(
    job: Pairs<T>,
    terms: F,
    reduction: Q,
) -> Result<Q::State> {
    fold::<T, _, Q, (F, Q), N>(job, Several(terms), reduction, Needs::of_terms::<F, N>())
}

/// `Named` is what an error calls the two.
fn fold<T: Simd, F, Q, Named, const N: usize>(
    job: Pairs<T>,
    function: F,
    reduction: Q,
    needs: Needs,
) -> Result<Q::State>
where
    F: OfPair<T, N> + Sync + 'static,
    Q: Reduction<Value: FromValues<N>>,
{
    // It keeps none of the library's statistics, and takes the loops that are tuned for a sum.
    let run = Run::new(job, Statistics::SUM, needs)?;
    let reducer = Combine {
        function,
        reduction,
    };
    let kernel = Kernel::own::<Named>(run.job.device, reducer, run.problem.variant);
    run.with_reducer(reducer, kernel)
}

pub(super) fn compile<T>(formula: &Formula, problem: &Problem<T>) -> Result<Compiled> {
    let columns = (problem.variant.width + problem.variant.attributes) as usize;
    let compiled = Compiled::new(Scope::Pair(columns), Some(formula), None)?;
    compiled.check_constants::<T>()?;
    compiled.check_indices::<T>((problem.rows.points.rows(), problem.columns().points.rows()))?;
    Ok(compiled)
}

/// For a job that computes a built-in term in `T` alone, and so must be able to square its length.
pub(crate) fn check_parameters<T: Simd>(term: Option<BuiltIn>) -> Result<()> {
    let (lengths, energy) = if size_of::<T>() == 4 {
        ([1e-15, 1e15], 1e37)
    } else {
        ([1e-140, 1e140], 1e307)
    };
    term.map_or(Ok(()), |term| {
        check_parameters_within::<T>(term, lengths, energy)
    })
}

pub(super) fn check_parameters_within<T: Simd>(
    term: BuiltIn,
    lengths: [f64; 2],
    energy: f64,
) -> Result<()> {
    for (name, value, [least, most]) in [
        (term.name_of_length(), term.length, lengths),
        ("epsilon", term.energy, [-energy, energy]),
    ] {
        require!(
            value.is_finite(),
            "{name} is {value:?}, and it must be finite"
        );
        require!(
            value > 0.0 || least < 0.0,
            "{name} is {value:?}, and it must be above 0"
        );
        require!(
            (least..=most).contains(&value),
            "{name} is {value:?}, and in {} it must be from {least:e} to {most:e}",
            T::NAME
        );
    }
    Ok(())
}

struct Run<'a, T> {
    job: Pairs<'a, T>,
    problem: Problem<'a, T>,
    /// Those of the term, where they are known, past a simple one's.
    instructions: u32,
}

impl<'a, T: Simd> Run<'a, T> {
    fn new(job: Pairs<'a, T>, statistics: Statistics, needs: Needs) -> Result<Self> {
        let problem = Problem::new(&job, statistics.within(Statistics::ALL))?;
        let width = Table::common_width(&job.points, job.others.as_ref())?;
        needs.check(width, problem.variant.attributes)?;
        Ok(Self {
            job,
            problem,
            instructions: 0,
        })
    }

    fn with_reducer<M: Merging, X: Reducer<T, Merging = M> + 'static>(
        self,
        reducer: impl Reducer<T, Merging = M> + Sync,
        kernel: Result<Kernel<T, X>>,
    ) -> Result<M::Partial> {
        self.finish(reducer.merging(), kernel, 0, &|work| work.tally(reducer))
    }

    /// `tally` needs `bytes` of its own on each thread.
    fn finish<M: Merging, X: Reducer<T, Merging = M> + 'static>(
        mut self,
        merging: M,
        kernel: Result<Kernel<T, X>>,
        bytes: u64,
        tally: &TallyTile<T, M::Partial>,
    ) -> Result<M::Partial> {
        let (device, problem) = (self.job.device, &self.problem);
        let progress = (&self.job.team, &mut *self.job.progress);
        let pairs = problem.count as f64;
        let instructions = problem.instructions(pairs) + pairs * f64::from(self.instructions);
        let suits_gpu = device.repays_a_gpu::<T>(instructions, &self.job.team)?
            && is_at_hand(&kernel)
            && problem.count >= PAIRS_THAT_FILL_A_GPU;
        match device.gpu_for(problem.tables().filter_map(Table::resident), suits_gpu)? {
            Some(gpu) => kernel?.run((device, gpu), problem, progress),
            None => cpu::reduce(device, problem, merging, progress, bytes, tally),
        }
    }
}
