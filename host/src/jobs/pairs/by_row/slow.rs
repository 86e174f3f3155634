//! The [slow loop](SlowLoop) for built-in terms.

use bytemuck::Pod;
use tuplewise_gpu::jobs::pairs::gradient::MOST_AXES_IN_A_PASS;
use tuplewise_gpu::jobs::pairs::slow::{ExtendedSummaries, ExtendedSummary, SlowLoop, SlowRecord};
use tuplewise_gpu::ops::reduction::Statistics;
use tuplewise_gpu::terms::BuiltIn;

use super::Run;
use crate::primitives::points::Needs;
use crate::primitives::traversal::gpu::RecordKernel;
use crate::primitives::traversal::records::Recording;
use crate::runtime::simd::Simd;
use crate::{Pairs, Result};

/// For a pair, and for each axis. They are in `f64`, which some cards run many times slower.
const INSTRUCTIONS: (u32, u32) = (1000, 50);

pub(crate) fn slow_total<T: Simd>(
    job: Pairs<T>,
    term: BuiltIn,
    statistics: Statistics,
) -> Result<ExtendedSummary> {
    // SAFETY: a total has no results for each point.
    Ok(unsafe { run::<T, u64>(job, term, statistics, (0, 1)) }?.0)
}

pub(crate) fn slow_summaries<T: Simd>(
    job: Pairs<T>,
    term: BuiltIn,
    statistics: Statistics,
) -> Result<Vec<ExtendedSummary>> {
    // SAFETY: with statistics, a point's result is one `ExtendedSummary`.
    Ok(unsafe { run(job, term, statistics, (1, 1)) }?.1)
}

/// Row by row.
pub(crate) fn slow_derivatives<T: Simd>(job: Pairs<T>, term: BuiltIn) -> Result<Vec<T>> {
    let width = job.points.width() as u32;
    let passes = width.div_ceil(MOST_AXES_IN_A_PASS);
    // SAFETY: without statistics, a point's result is a `T` for each axis.
    Ok(unsafe { run(job, term, Statistics::NONE, (width, passes)) }?.1)
}

/// Gives the total if the job has no `results` for each point.
///
/// # Safety
/// For these statistics and passes, the slow loop delivers so many `results` of type `E` for a point.
unsafe fn run<T: Simd, E: Pod + Send + Sync>(
    mut job: Pairs<T>,
    term: BuiltIn,
    statistics: Statistics,
    (results, passes): (u32, u32),
) -> Result<(ExtendedSummary, Vec<E>)> {
    job.is_per_point = results > 0;
    let mut run = Run::new(job, statistics, Needs::default())?;
    let (variant, points) = (run.sets.variant, run.points());
    let for_pass = move |pass| SlowLoop {
        term,
        first_axis: pass * MOST_AXES_IN_A_PASS,
    };
    let recording = Recording {
        merging: ExtendedSummaries,
        record_bytes: size_of::<SlowRecord>() as u32,
        result_bytes: u64::from(results) * size_of::<E>() as u64,
        passes,
        has_total: results == 0,
        instructions: INSTRUCTIONS.0 + INSTRUCTIONS.1 * variant.pairs.width.min(1 << 8),
        on_cpu: &|part| {
            let pass = part.pass;
            part.record(for_pass(pass))
        },
        cpu_bytes: 0,
        on_gpu: Ok(RecordKernel::slow(variant, for_pass)),
    };
    // SAFETY: both back ends run the slow loop, whose record is a `SlowRecord`, and the caller guarantees its results.
    let (total, stored) = unsafe {
        recording.run(
            run.job.device,
            &run.sets,
            false,
            (&run.job.team, &mut *run.job.progress),
        )
    }?;
    Ok((total, stored.into_vec(points * results as usize)?))
}
