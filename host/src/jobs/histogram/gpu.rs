//! Queues the kernel that counts pairs.

use std::ops::Range;

use tuplewise_gpu::arch::constant;
use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::jobs::histogram::CountPairs;
use tuplewise_gpu::jobs::histogram::kernel::Histogram;
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::schedule::traversal::Variant;
use tuplewise_gpu::schedule::traversal::kernels::rows_in_a_block;

use crate::Result;
use crate::primitives::traversal::Plan;
use crate::primitives::traversal::gpu::{blocks, in_launches};
use crate::runtime::gpu::Gpu;

/// Leaves room in an SM for several blocks.
const MOST_SHARED_WORDS: u32 = 8192;

/// Adds these rows' pairs to the `totals` of so many bins.
///
/// # Safety
/// As for [`CountPairs::sweep`].
pub(crate) unsafe fn count<T: Scalar>(
    gpu: &Gpu,
    (variant, plan): (Variant, &Plan),
    job: CountPairs<T>,
    rows: Range<u32>,
    (totals, bins): (Global<[u64; 3]>, u32),
) -> Result<()> {
    let words = bins * Histogram::<T>::words_in_a_bin(variant.pairs.weighted);
    let is_shared = words <= MOST_SHARED_WORDS;
    let kernel = gpu.load_built_in(
        variant
            .constants()
            .chain([constant::COUNTS_IN_SHARED.set(is_shared)]),
    )?;
    let tasks = blocks(&rows, rows_in_a_block::<T>()) * job.tasks.chunks;
    in_launches(tasks, plan.most_tasks(), |first_task, tasks| {
        let arguments = Histogram {
            job,
            totals,
            first_row: rows.start,
            first_task,
            shared_words: if is_shared { words } else { 0 },
        };
        // SAFETY: the tasks are those of the rows, and the caller guarantees the job's arrays.
        unsafe { kernel.launch(tasks, arguments) }
    })
}
