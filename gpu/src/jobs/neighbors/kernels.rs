//! The searches for neighbours. A thread has one row.

use core::marker::PhantomData;

use super::nearest::{FindNearest, Lists};
use super::systems::{FindPairs, Goal};
use super::within::FindWithin;
use crate::arch::constant::loaded;
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::thread::block_idx_x;
use crate::arch::warp::WARP_SIZE;
use crate::jobs::histogram::Binned;
use crate::math::vector::Scalar;
use crate::ops::metric::MetricKind;
use crate::schedule::traversal::Variant;
use crate::schedule::traversal::kernels::{my_item, my_part};
use crate::schedule::traversal::warp::Warp;

/// Its width is always a constant.
#[inline(always)]
fn loaded_search() -> (Variant, MetricKind) {
    (Variant::loaded(0), MetricKind(loaded!(METRIC_KIND)))
}

#[inline(always)]
fn first_item_of_warp() -> u32 {
    my_item() / WARP_SIZE * WARP_SIZE
}

/// Launched with a thread for each row from `first_row` on.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Nearest<T, L> {
    pub job: FindNearest<T>,
    /// [`Lists::room`] for each thread.
    pub room: Global<[T; 2]>,
    pub first_row: u32,
    lists: PhantomData<L>,
}

impl<T, L> Nearest<T, L> {
    pub fn new(job: FindNearest<T>, room: Global<[T; 2]>, first_row: u32) -> Self {
        Self {
            job,
            room,
            first_row,
            lists: PhantomData,
        }
    }
}

impl<T: Scalar, L: Lists<T, Warp<T>> + Copy + 'static> Kernel for Nearest<T, L> {
    #[inline(always)]
    unsafe fn run(self) {
        let (space, row) = (&self.job.search.space, first_item_of_warp());
        let room = (self.room).skip(u64::from(row) * u64::from(L::room(self.job.results.k)));
        if self.first_row + row < space.rows.count {
            // SAFETY: the rows are the set's, and a warp takes one branch.
            unsafe {
                self.job
                    .run::<Warp<T>, L>(loaded_search(), self.first_row + row, room)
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
            self.first_row + first_item_of_warp(),
        );
        if row < space.rows.count {
            // SAFETY: the rows are the set's, and a warp takes one branch.
            unsafe { self.job.run::<Warp<T>>(loaded_search(), row) }
        }
    }
}

/// The kernel for the function `F`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SearchSystems<T, F>(pub Searching<T>, pub F);

/// Launched with a block for each task of the rows from `first_row` on.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Searching<T> {
    pub job: FindPairs<T>,
    /// For the nearest, `k` entries for each thread.
    pub room: Global<[T; 2]>,
    pub first_row: u32,
    /// The one that the kernel was loaded for.
    pub goal: Goal,
}

impl<T: Scalar, F: Binned<T> + 'static> Kernel for SearchSystems<T, F> {
    fn shared_bytes(&self) -> u32 {
        self.0.goal.shared_bytes::<T>()
    }

    #[inline(always)]
    unsafe fn run(self) {
        let Self(
            Searching {
                job,
                room,
                first_row,
                ..
            },
            function,
        ) = self;
        let variant = (
            Variant::loaded_for::<true>(job.space.width),
            Goal(loaded!(SEARCH_GOAL)),
        );
        let (row, chunk) = my_part::<Warp<T>>(block_idx_x(), job.tasks.chunks);
        let room = room.skip(u64::from(row) * u64::from(job.nearest.k));
        if first_row + row < job.space.rows.count {
            // SAFETY: the rows are the set's, and a warp takes one branch.
            unsafe { job.run::<Warp<T>>(variant, (first_row + row, chunk), &function, room) }
        }
    }
}
