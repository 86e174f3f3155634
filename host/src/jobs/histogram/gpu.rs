//! Queues the kernel that counts pairs.

use std::ops::Range;

use tuplewise_gpu::arch::constant;
use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::jobs::histogram::CountPairs;
use tuplewise_gpu::jobs::histogram::kernel::Work;
use tuplewise_gpu::math::vector::Scalar;

use crate::Result;
use crate::jobs::distances::quantity::Launcher;
use crate::primitives::traversal::Plan;
use crate::primitives::traversal::gpu::{blocks, in_launches};
use crate::runtime::driver::LoadOptions;

/// Leaves room in an SM for several blocks.
const MOST_SHARED_WORDS: u32 = 8192;

/// Zero if so many bins are counted in the main memory. A word must hold the most pairs in a task.
pub(crate) fn shared_words(bins: u32, weighted: bool, pairs_in_a_task: f64) -> u32 {
    let words = bins * Work::<()>::words_in_a_bin(weighted);
    let fits = words <= MOST_SHARED_WORDS && pairs_in_a_task <= u32::MAX.into();
    if fits { words } else { 0 }
}

/// The kernel's own, whatever its function.
pub(crate) fn options(shared_words: u32) -> LoadOptions {
    LoadOptions::of([constant::COUNTS_IN_SHARED.set(shared_words > 0)])
}

/// Adds these rows' pairs to the `totals`.
///
/// # Safety
/// As for [`CountPairs::sweep`], and the kernel was loaded with the [`options`] of these words.
pub(super) unsafe fn count<T: Scalar>(
    (kernel, plan): (&Launcher<Work<T>>, &Plan),
    job: CountPairs<T>,
    rows: Range<u32>,
    (totals, shared_words): (Global<[u64; 3]>, u32),
) -> Result<()> {
    let tasks = blocks(&rows, plan.rows_in_a_group) * job.tasks.chunks;
    in_launches(tasks, plan.most_tasks(), |first_task, tasks| {
        let work = Work {
            job,
            totals,
            first_row: rows.start,
            first_task,
            shared_words,
        };
        // SAFETY: the caller guarantees the job and the kernel, and there is a block for each task.
        unsafe { kernel.launch(tasks, work) }
    })
}
