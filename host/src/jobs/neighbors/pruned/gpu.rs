//! Queues the kernels of the pruned searches.

use std::ops::Range;

use tuplewise_gpu::arch::constant;
use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::jobs::neighbors::kernels::{Nearest, Within};
use tuplewise_gpu::jobs::neighbors::nearest::FindNearest;
use tuplewise_gpu::jobs::neighbors::within::FindWithin;
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::metric::MetricKind;
use tuplewise_gpu::schedule::traversal::Variant;

use crate::Result;
use crate::primitives::traversal::gpu::blocks;
use crate::runtime::gpu::Gpu;

/// # Safety
/// As for [`Nearest`]. The rows are whole blocks, or reach the set's end.
pub(crate) unsafe fn nearest<T: Scalar>(
    gpu: &Gpu,
    (variant, kind): (Variant, MetricKind),
    job: FindNearest<T>,
    rows: Range<u32>,
    heaps: Global<[T; 2]>,
) -> Result<()> {
    let kernel = gpu.load_built_in(
        variant
            .constants()
            .chain([constant::METRIC_KIND.set(kind.0)]),
    )?;
    // SAFETY: the job's arrays and the heaps have room for these rows, which the caller guarantees.
    unsafe {
        kernel.launch(
            blocks(&rows, THREADS_IN_A_BLOCK),
            Nearest {
                job,
                heaps,
                first_row: rows.start,
            },
        )
    }
}

/// # Safety
/// As for [`nearest`].
pub(crate) unsafe fn within<T: Scalar>(
    gpu: &Gpu,
    (variant, kind): (Variant, MetricKind),
    job: FindWithin<T>,
    rows: Range<u32>,
) -> Result<()> {
    let kernel = gpu.load_built_in(
        variant
            .constants()
            .chain([constant::METRIC_KIND.set(kind.0)]),
    )?;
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
