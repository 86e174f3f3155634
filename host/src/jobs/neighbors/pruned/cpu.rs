//! The pruned searches on the CPU.

use std::ops::Range;

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::jobs::neighbors::nearest::{FindNearest, Heaps};
use tuplewise_gpu::jobs::neighbors::within::FindWithin;
use tuplewise_gpu::math::vector::Vector;
use tuplewise_gpu::ops::metric::MetricKind;
use tuplewise_gpu::schedule::traversal::{Variant, rank_as_index};

use super::within::Counted;
use crate::Result;
use crate::base::memory;
use crate::jobs::neighbors::delivery::Block;
use crate::primitives::traversal::cpu::{Thread, each_task, packets};
use crate::runtime::cpu::Cpu;
use crate::runtime::simd::{Simd, Vectorised};
use crate::runtime::{interrupt, parallel};

/// The most rows in a packet of a search.
pub(crate) const ROWS_IN_A_SEARCH: u32 = 16;

/// Searches for these rows, on a thread for each of the `heaps`.
///
/// # Safety
/// As for [`FindNearest::run`], and each of the heaps has room for [`ROWS_IN_A_SEARCH`] rows.
pub(crate) unsafe fn nearest<T: Simd>(
    cpu: &Cpu,
    variant: (Variant, MetricKind),
    job: FindNearest<T>,
    rows: Range<u32>,
    heaps: &mut [Global<[T; 2]>],
) {
    struct Task<T>(
        (Variant, MetricKind),
        FindNearest<T>,
        Range<u32>,
        Global<[T; 2]>,
    );

    impl<T: Simd> Vectorised<T> for Task<T> {
        type Output = ();

        #[inline(always)]
        fn run<R: Vector<Scalar = T, Register = R>>(self) {
            const { assert!(R::LANES <= ROWS_IN_A_SEARCH as usize) };
            let Self(variant, job, rows, heaps) = self;
            for row in packets::<Thread<R>>(&rows) {
                // SAFETY: the job and the heaps have room for this packet, which `nearest`'s caller guarantees.
                unsafe { job.run::<Thread<R>, Heaps<T>>(variant, row, heaps) };
            }
        }
    }

    each_task(cpu, (rows, 1), heaps, |rows, _, heaps| {
        T::dispatch(cpu.instruction_set, Task(variant, job, rows, *heaps))
    });
}

/// # Safety
/// As for [`FindWithin::run`].
pub(crate) unsafe fn within<T: Simd>(
    cpu: &Cpu,
    variant: (Variant, MetricKind),
    job: FindWithin<T>,
    rows: Range<u32>,
) {
    struct Task<T>((Variant, MetricKind), FindWithin<T>, Range<u32>);

    impl<T: Simd> Vectorised<T> for Task<T> {
        type Output = ();

        #[inline(always)]
        fn run<R: Vector<Scalar = T, Register = R>>(self) {
            let Self(variant, job, rows) = self;
            for row in packets::<Thread<R>>(&rows) {
                // SAFETY: the job has room for this packet's pairs, which `within`'s caller guarantees.
                unsafe { job.run::<Thread<R>>(variant, row) };
            }
        }
    }

    each_task(
        cpu,
        (rows, 1),
        &mut vec![(); cpu.threads()],
        |rows, _, ()| T::dispatch(cpu.instruction_set, Task(variant, job, rows)),
    );
}

/// Sorts the distances and ranks that were `found` for each row.
pub(super) fn in_order<T: Simd>(
    cpu: &Cpu,
    mut found: Vec<[T; 2]>,
    counted: &Counted,
) -> Result<Block<T>> {
    const ROWS_FOR_A_THREAD: usize = 256;
    let rows = counted.indices.len();
    let starts = counted.starts.read(0..rows)?;
    let start_of = |row: usize| *starts.get(row).unwrap_or(&counted.total) as usize;
    let (mut indices, mut distances) = (
        memory::allocate::<usize>(2 * found.len())?,
        memory::allocate(found.len())?,
    );
    let mut rest = (
        &mut found[..],
        indices.as_chunks_mut().0,
        &mut distances[..],
    );
    let parts = (0..rows).step_by(ROWS_FOR_A_THREAD).map(|first| {
        let rows = first..rows.min(first + ROWS_FOR_A_THREAD);
        let length = ..start_of(rows.end) - start_of(first);
        let room = (rest.0.split_off_mut(length))
            .zip(rest.1.split_off_mut(length))
            .zip(rest.2.split_off_mut(length));
        (rows, room.expect("the counts add up to the pairs"))
    });
    cpu.install(|| {
        parallel::for_each(parts, |(rows, ((found, pairs), distances))| {
            let origin = start_of(rows.start);
            for row in rows {
                interrupt::check();
                let i = counted.indices.start as usize + row;
                let places = start_of(row) - origin..start_of(row + 1) - origin;
                found[places.clone()].sort_unstable_by_key(|[_, rank]| rank.to_word());
                for place in places {
                    let [distance, rank] = found[place];
                    pairs[place] = [i, rank_as_index(rank) as usize];
                    distances[place] = distance;
                }
            }
        })
    });
    Ok(Block::on_host(indices, distances))
}
