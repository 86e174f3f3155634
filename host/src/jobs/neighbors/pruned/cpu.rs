//! The pruned searches on the CPU.

use std::ops::Range;

use tuplewise_gpu::arch::global::Global;
use tuplewise_gpu::jobs::neighbors::nearest::{FindNearest, Heaps};
use tuplewise_gpu::jobs::neighbors::within::FindWithin;
use tuplewise_gpu::math::vector::Vector;
use tuplewise_gpu::ops::metric::MetricKind;
use tuplewise_gpu::schedule::traversal::Variant;

use crate::primitives::traversal::cpu::{Thread, each_task, packets};
use crate::runtime::cpu::Cpu;
use crate::runtime::simd::{Simd, Vectorised};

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
