//! The [slow loop](SlowLoop) for built-in terms.

use bytemuck::Pod;
use tuplewise_gpu::jobs::pairs::gradient::MOST_AXES_IN_A_PASS;
use tuplewise_gpu::jobs::pairs::slow::{SlowLoop, SlowRecord, SlowRecords};
use tuplewise_gpu::ops::reduce::Statistics;
use tuplewise_gpu::terms::BuiltIn;

use super::Run;
use crate::primitives::points::Needs;
use crate::primitives::traversal::gpu::RecordKernel;
use crate::primitives::traversal::records::Recording;
use crate::runtime::driver::LoadOptions;
use crate::runtime::simd::Simd;
use crate::{Pairs, Result};

/// For a pair, and for each axis. They are in `f64`, which some cards run many times slower.
const INSTRUCTIONS: (u32, u32) = (1000, 50);

/// The job's total, or if it is per point each point's.
pub(crate) fn slow_summaries<T: Simd>(
    job: Pairs<T>,
    term: BuiltIn,
    statistics: Statistics,
) -> Result<Vec<SlowRecord>> {
    let is_per_point = job.is_per_point;
    // SAFETY: with statistics, a point's result is one record. A total has no results for each point.
    let (total, each) = unsafe { run(job, term, statistics, (is_per_point.into(), 1)) }?;
    Ok(if is_per_point { each } else { vec![total] })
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
) -> Result<(SlowRecord, Vec<E>)> {
    job.is_per_point = results > 0;
    let mut run = Run::new(job, statistics, Needs::default())?;
    let (variant, points) = (run.sets.variant, run.job.points.rows());
    let for_pass = move |pass| SlowLoop {
        term,
        first_axis: pass * MOST_AXES_IN_A_PASS,
    };
    let recording = Recording {
        totals: SlowRecords,
        record_bytes: size_of::<SlowRecord>() as u32,
        result_bytes: u64::from(results) * size_of::<E>() as u64,
        finished_bytes: 0,
        results_are_records: false,
        passes,
        has_total: results == 0,
        instructions: INSTRUCTIONS.0 + INSTRUCTIONS.1 * variant.pairs.width.min(1 << 8),
        on_cpu: &|part| {
            let pass = part.pass;
            part.record(for_pass(pass))
        },
        cpu_bytes: 0,
        on_gpu: RecordKernel::new(
            (run.job.device, ""),
            LoadOptions::of(variant.constants()),
            for_pass,
        ),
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
