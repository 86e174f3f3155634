//! Queues the kernels of the pruned searches.

use std::ops::Range;

use tuplewise_gpu::arch::constant;
use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::jobs::neighbors::kernels::{Nearest, Within};
use tuplewise_gpu::jobs::neighbors::nearest::{FindNearest, Heaps, Queues};
use tuplewise_gpu::jobs::neighbors::search;
use tuplewise_gpu::jobs::neighbors::within::FindWithin;
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::metric::MetricKind;
use tuplewise_gpu::schedule::traversal::Variant;

use crate::Result;
use crate::primitives::traversal::gpu::blocks;
use crate::runtime::gpu::Gpu;

/// Past so many neighbours, queues are faster than heaps.
const MOST_IN_A_HEAP: u32 = 32;

fn queue_slots<T: Scalar>(k: u32) -> Option<u32> {
    (k > MOST_IN_A_HEAP).then(|| Queues::<T>::slots(k))
}

/// The entries that [`nearest`] needs room for, for each row.
pub(super) fn room<T: Scalar>(k: u32) -> u32 {
    queue_slots::<T>(k).map_or(k, Queues::<T>::capacity)
}

/// # Safety
/// As for [`Nearest`], with [`room`] for each row. The rows are whole blocks, or reach the set's end.
pub(crate) unsafe fn nearest<T: Scalar>(
    gpu: &Gpu,
    variant: (Variant, MetricKind),
    job: FindNearest<T>,
    rows: Range<u32>,
    room: Global<[T; 2]>,
) -> Result<()> {
    let (constants, blocks) = (
        search::constants(variant),
        blocks(&rows, THREADS_IN_A_BLOCK),
    );
    // SAFETY: the job's arrays and the lists have room for these rows, which the caller guarantees.
    unsafe {
        match queue_slots::<T>(job.results.k) {
            None => (gpu.load_built_in(constants)?)
                .launch(blocks, Nearest::<T, Heaps<T>>::new(job, room, rows.start)),
            Some(slots) => (gpu
                .load_built_in(constants.chain([constant::QUEUE_SLOTS.set(slots)]))?)
            .launch(blocks, Nearest::<T, Queues<T>>::new(job, room, rows.start)),
        }
    }
}

/// # Safety
/// As for [`nearest`].
pub(crate) unsafe fn within<T: Scalar>(
    gpu: &Gpu,
    variant: (Variant, MetricKind),
    job: FindWithin<T>,
    rows: Range<u32>,
) -> Result<()> {
    let kernel = gpu.load_built_in(search::constants(variant))?;
    // SAFETY: the job's arrays have room for these rows' pairs, which the caller guarantees.
    unsafe {
        kernel.launch(
            blocks(&rows, THREADS_IN_A_BLOCK),
            Within {
                job,
                first_row: rows.start,
            },
        )
    }
}
