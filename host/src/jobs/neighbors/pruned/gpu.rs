//! Queues the kernels of the pruned searches.

use std::ops::Range;

use tuplewise_gpu::arch::constant;
use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::arch::thread::THREADS_IN_A_BLOCK;
use tuplewise_gpu::jobs::neighbors::kernels::{Nearest, Within};
use tuplewise_gpu::jobs::neighbors::listing::{FIRST_RUN, ITEMS_IN_A_BLOCK, Order, Tally};
use tuplewise_gpu::jobs::neighbors::nearest::{FindNearest, Heaps, Queues};
use tuplewise_gpu::jobs::neighbors::search;
use tuplewise_gpu::jobs::neighbors::within::FindWithin;
use tuplewise_gpu::math::vector::Scalar;
use tuplewise_gpu::ops::metric::MetricKind;
use tuplewise_gpu::schedule::traversal::Variant;

use super::within::Counted;
use crate::Result;
use crate::data::place::Place;
use crate::jobs::neighbors::delivery::Block;
use crate::primitives::traversal::gpu::blocks;
use crate::runtime::gpu::{Buffer, Gpu};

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

/// The sum and the greatest of so many counts. It waits.
pub(super) fn tally(counts: &Buffer, rows: u32) -> Result<[u64; 2]> {
    assert!(u64::from(rows) * size_of::<u32>() as u64 <= counts.bytes);
    let (on_gpu, mut on_host) = (counts.gpu.filled(2, 0_u64)?, [0; 2]);
    let tally = Tally {
        counts: counts.global(),
        tally: on_gpu.global(),
        rows,
    };
    // SAFETY: there is a count for each row, as asserted, and the tally is two zeros.
    unsafe { counts.gpu.cover(rows.into(), ITEMS_IN_A_BLOCK, tally)? };
    on_gpu.read(0, &mut on_host).map(|()| on_host)
}

/// Sorts the distances and ranks that were `found` for each row.
///
/// # Safety
/// The search has stored the columns of the `counted` rows, whose starts are on this GPU.
pub(super) unsafe fn in_order<T: Scalar>(found: Buffer, counted: &Counted) -> Result<Block<T>> {
    assert_eq!(usize::BITS, 64, "CUDA has no other hosts");
    let (gpu, count) = (&found.gpu, counted.total);
    let block = Block::allocate(Place::Gpu(gpu), count as usize)?;
    let has_long_rows = counted.longest > FIRST_RUN;
    let merged = gpu.allocate::<[T; 2]>(if has_long_rows { count.into() } else { 0 })?;
    let mut pass = Order {
        found: found.global(),
        merged: merged.global(),
        starts: counted.starts.global(),
        pairs: block.pairs.global().cast(),
        distances: block.distances.global(),
        first_index: counted.indices.start,
        rows: counted.indices.len() as u32,
        count,
        run: FIRST_RUN,
    };
    loop {
        // SAFETY: each array has room for the rows' columns, which the search or the last pass has stored.
        unsafe { gpu.cover(count.into(), ITEMS_IN_A_BLOCK, pass)? };
        if pass.run >= counted.longest {
            return Ok(block);
        }
        (pass.found, pass.merged, pass.run) = (pass.merged, pass.found, 2 * pass.run);
    }
}
