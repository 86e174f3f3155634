//! The two searches for neighbours. A thread has one row.

use super::nearest::FindNearest;
use super::within::FindWithin;
use crate::arch::constant::loaded;
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::warp::lane_id;
use crate::math::vector::Scalar;
use crate::ops::metric::MetricKind;
use crate::schedule::traversal::Variant;
use crate::schedule::traversal::kernels::my_item;
use crate::schedule::traversal::warp::Warp;

#[inline(always)]
fn loaded_search(width: u32) -> (Variant, MetricKind) {
    (Variant::loaded(width), MetricKind(loaded!(METRIC_KIND)))
}

/// Launched with a thread for each row from `first_row` on.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Nearest<T> {
    pub job: FindNearest<T>,
    /// Room for `k` entries a thread.
    pub heaps: Global<[T; 2]>,
    pub first_row: u32,
}

impl<T: Scalar> Kernel for Nearest<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let (space, row) = (&self.job.search.space, my_item() - lane_id());
        let heaps = self.heaps.skip(u64::from(row) * u64::from(self.job.k));
        if self.first_row + row < space.rows.count {
            // SAFETY: the rows are the set's, and a warp takes one branch.
            unsafe {
                self.job
                    .run::<Warp<T>>(loaded_search(space.width), self.first_row + row, heaps)
            }
        }
    }
}

/// Launched with a thread for each row from `first_row` on.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Within<T> {
    pub job: FindWithin<T>,
    pub first_row: u32,
}

impl<T: Scalar> Kernel for Within<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let (space, row) = (
            &self.job.search.space,
            self.first_row + my_item() - lane_id(),
        );
        if row < space.rows.count {
            // SAFETY: the rows are the set's, and a warp takes one branch.
            unsafe { self.job.run::<Warp<T>>(loaded_search(space.width), row) }
        }
    }
}
