//! The K least cells of rows that are too short to repay a block each. A thread takes a row, and goes over it K times.

use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::thread::thread_number;
use crate::jobs::neighbors::candidate::Candidate;
use crate::math::vector::Scalar;

/// Launched with a thread for each of `rows`, which have at least `count` cells.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct LeastOfFew<T> {
    /// Row by row.
    pub cells: Global<T>,
    /// These two get `count` values for each row, in order.
    pub distances: Global<T>,
    pub indices: Global<u64>,
    pub rows: u64,
    pub columns: u32,
    pub count: u32,
}

impl<T: Scalar> Kernel for LeastOfFew<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let row = thread_number();
        if row >= self.rows {
            return;
        }
        let cells = self.cells.skip(row * u64::from(self.columns));
        let mut previous = Candidate::last::<T>();
        for slot in 0..self.count {
            let mut least = Candidate::last::<T>();
            for column in 0..self.columns {
                // SAFETY: it is one of the row's cells.
                let cell = unsafe { cells.skip(column.into()).load_cached() };
                let candidate = Candidate::new(cell, column);
                if ((slot == 0) | previous.precedes(candidate)) & candidate.precedes(least) {
                    least = candidate;
                }
            }
            let place = row * u64::from(self.count) + u64::from(slot);
            // SAFETY: the place is one of this thread's row's.
            unsafe {
                self.distances.skip(place).store(least.distance());
                self.indices.skip(place).store(least.index.into());
            }
            previous = least;
        }
    }
}
