//! Counts pairs into cells, with integer atomics. A warp is a packet of the traversal, and a block has its own
//! [counters](super::counters).

use super::counters::Counters;
use super::shape::Shape;
use super::{Binned, CountPairs, Room, Sharing};
use crate::arch::constant::loaded;
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::thread::{block_idx_x, sync_threads};
use crate::math::vector::{Scalar, Vector};
use crate::schedule::traversal::kernels::my_part;
use crate::schedule::traversal::warp::Warp;
use crate::schedule::traversal::{Packet, Variant};
use crate::terms::Distance;

/// The kernel for the function `F`. A job that goes by [systems](crate::schedule::traversal::Flags::SYSTEMS) has its own.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Histogram<T, F = Distance, const SYSTEMS: bool = false>(pub Work<T>, pub F);

/// Launched with a block for each task of the rows from `first_row` on, from `first_task` on.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Work<T> {
    pub job: CountPairs<T>,
    /// The [words](super::words_in_a_total) of each cell.
    pub totals: Global<u64>,
    pub first_row: u32,
    pub first_task: u32,
    pub room: Room,
}

impl<T: Scalar, F: Binned<T> + 'static, const SYSTEMS: bool> Kernel for Histogram<T, F, SYSTEMS> {
    fn shared_bytes(&self) -> u32 {
        self.0.room.bytes
    }

    #[inline(always)]
    unsafe fn run(self) {
        // SAFETY: the caller's guarantees are those of `count`.
        unsafe {
            if const { SYSTEMS } {
                self.count::<Warp<T>>(Shape::loaded().by_systems())
            } else {
                self.count::<Warp<T::Widest>>(Shape::loaded())
            }
        }
    }
}

impl<T: Scalar, F: Binned<T>, const SYSTEMS: bool> Histogram<T, F, SYSTEMS> {
    /// # Safety
    /// As for [`Kernel::run`], with the packet that the tasks were planned for, and the shape that was loaded.
    #[inline(always)]
    unsafe fn count<P: Packet<Rows: Vector<Scalar = T>>>(self, shape: Shape) {
        let (Self(work, function), shape) = (self, shape.of::<T, F>());
        let variant = Variant::loaded_for::<SYSTEMS>(work.job.space.width);
        let (row, chunk) = my_part::<P>(work.first_task + block_idx_x(), work.job.tasks.chunks);
        let (job, row) = (&work.job, work.first_row + row);
        let memory = (work.totals, &work.room, Sharing(loaded!(COUNTS_IN_SHARED)));
        // SAFETY: the rows are the set's, a warp takes one branch, and the barriers separate the three uses of
        // shared memory.
        unsafe {
            let mut counters = Counters::new((job, shape), memory, variant.pairs.weighted);
            sync_threads();
            if row < job.space.rows.count {
                job.sweep::<P, F>((variant, shape), (row, chunk), &function, &mut counters);
            }
            sync_threads();
            counters.flush(job, shape);
        }
    }
}
