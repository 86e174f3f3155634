//! Users' reductions.

use tuplewise_gpu::ops::function::{OfPair, Several};
use tuplewise_gpu::ops::reduction::{States, Statistics};
use tuplewise_gpu::schedule::pairs::{Combine, FromValues};
use tuplewise_gpu::schedule::traversal::{Recorder, Traits};

use super::Run;
use crate::jobs::function::Needs;
use crate::jobs::pairs::run::check_parameters;
use crate::primitives::traversal::gpu::RecordKernel;
use crate::primitives::traversal::records::Recording;
use crate::runtime::simd::Simd;
use crate::{Pairs, Reduction, Result, Term, Terms};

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
    let (total, states) = recording.run(
        run.job.device,
        &run.sets,
        false,
        (&run.job.team, &mut *run.job.progress),
    )?;
    if has_total {
        Ok(vec![total])
    } else {
        states.into_vec(points)
    }
}
