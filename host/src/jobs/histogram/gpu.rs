//! Queues the kernel that counts pairs.

use std::ops::Range;

use tuplewise_gpu::arch::constant;
use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::jobs::histogram::kernel::{Histogram, Work};
use tuplewise_gpu::jobs::histogram::{Binned, CountPairs};
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::schedule::traversal::Variant;
use tuplewise_gpu::schedule::traversal::kernels::rows_in_a_block;

use crate::Result;
use crate::primitives::traversal::Plan;
use crate::primitives::traversal::gpu::{blocks, in_launches};
use crate::runtime::driver::LoadOptions;
use crate::runtime::gpu::Gpu;
use crate::runtime::module::Entry;

/// Leaves room in an SM for several blocks.
const MOST_SHARED_WORDS: u32 = 8192;

/// Zero if so many bins are counted in the main memory.
fn shared_words(variant: Variant, bins: u32) -> u32 {
    let words = bins * Work::<()>::words_in_a_bin(variant.pairs.weighted);
    if words <= MOST_SHARED_WORDS { words } else { 0 }
}

/// Those of the kernel for so many bins, whatever its function.
pub(crate) fn options(variant: Variant, bins: u32) -> LoadOptions {
    let is_shared = constant::COUNTS_IN_SHARED.set(shared_words(variant, bins) > 0);
    LoadOptions::of(variant.constants().chain([is_shared]))
}

/// A kernel that is loaded, with its function.
pub(super) struct Launcher<'a, T>(Box<dyn Fn(u32, Work<T>) -> Result<()> + 'a>);

impl<'a, T: Scalar> Launcher<'a, T> {
    pub fn new<F: Binned<T> + 'static>(
        gpu: &'a Gpu,
        entry: Entry<Histogram<T, F>>,
        options: LoadOptions,
        function: F,
    ) -> Result<Self> {
        let kernel = gpu.load(entry, options)?;
        // SAFETY: only `count` calls it, whose caller guarantees that the work is valid.
        Ok(Self(Box::new(move |blocks, work| unsafe {
            kernel.launch(blocks, Histogram(work, function))
        })))
    }

    /// Adds these rows' pairs to the `totals` of so many bins.
    ///
    /// # Safety
    /// As for [`CountPairs::sweep`], and the kernel was loaded with the [`options`] of this variant and these bins.
    pub unsafe fn count(
        &self,
        (variant, plan): (Variant, &Plan),
        job: CountPairs<T>,
        rows: Range<u32>,
        (totals, bins): (Global<[u64; 3]>, u32),
    ) -> Result<()> {
        let tasks = blocks(&rows, rows_in_a_block::<T>()) * job.tasks.chunks;
        in_launches(tasks, plan.most_tasks(), |first_task, tasks| {
            let work = Work {
                job,
                totals,
                first_row: rows.start,
                first_task,
                shared_words: shared_words(variant, bins),
            };
            self.0(tasks, work)
        })
    }
}
