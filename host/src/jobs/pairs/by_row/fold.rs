//! Users' reductions.

use tuplewise_gpu::ops::function::{OfPair, Several};
use tuplewise_gpu::ops::reduction::{States, Statistics};
use tuplewise_gpu::schedule::pairs::{Combine, FromValues};
use tuplewise_gpu::schedule::traversal::{Flags, Recorder};

use super::Run;
use crate::base::float::HasNative;
use crate::jobs::pairs::run::check_parameters;
use crate::primitives::points::Needs;
use crate::primitives::traversal::gpu::RecordKernel;
use crate::primitives::traversal::records::Recording;
use crate::runtime::simd::Simd;
use crate::{Pairs, Reduction, Result, Term, Terms};

/// One state per point for a per-point job; otherwise one in all.
pub(crate) fn fold_term<H: HasNative, F: Term, Q: Reduction<Value = f64>>(
    job: Pairs<H::Native>,
    term: F,
    reduction: Q,
) -> Result<Vec<Q::State>> {
    check_parameters::<H::Native>(term.built_in())?;
    fold::<_, F, Q, (F, Q), 1>(job, term, reduction, Needs::of_term::<F>())
}

/// As [`fold_term`].
pub(crate) fn fold_terms<
    H: HasNative,
    F: Terms<N>,
    Q: Reduction<Value = [f64; N]>,
    const N: usize,
>(
    job: Pairs<H::Native>,
    terms: F,
    reduction: Q,
) -> Result<Vec<Q::State>> {
    fold::<_, _, Q, (F, Q), N>(job, Several(terms), reduction, Needs::of_terms::<F, N>())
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
    let (record_bytes, has_total) = (recorder.bytes(variant), variant.is(Flags::TOTAL));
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
    // SAFETY: both back ends run `recorder`, whose record and result have `record_bytes`.
    let (total, states) = unsafe {
        recording.run(
            run.job.device,
            &run.sets,
            false,
            (&run.job.team, &mut *run.job.progress),
        )
    }?;
    if has_total {
        Ok(vec![total])
    } else {
        states.into_vec(points)
    }
}
