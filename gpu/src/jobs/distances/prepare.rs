//! Prepares each row, and lays the results out axis by axis. A thread takes a row. A few passes over
//! the input, so its time vanishes beside the distances'.

use super::COLUMNS_IN_A_BATCH;
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::strided::Strided;
use crate::arch::thread::{THREADS_IN_A_BLOCK, block_idx_x, sync_threads_or, thread_idx_x};
use crate::math::periodic::wrapped;
use crate::math::vector::Scalar;
use crate::ops::metric::Preparation;

/// The first value of all `count` rows, then the second of all, and so on.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Prepared<T> {
    pub values: Global<T>,
    pub count: u64,
}

impl<T: Scalar> Prepared<T> {
    /// The values allocated before the first and after the last. With them, a batch that hangs over
    /// an edge loads without a check, and only its stores need one.
    pub const MARGIN: u64 = COLUMNS_IN_A_BATCH as u64;

    /// The same, from a later row.
    #[inline(always)]
    pub fn skip(self, rows: u64) -> Self {
        Self {
            values: self.values.skip(rows),
            ..self
        }
    }

    /// Where an axis starts.
    #[inline(always)]
    pub fn axis(self, axis: u32) -> Global<T> {
        self.values.skip(u64::from(axis) * self.count)
    }

    /// # Safety
    /// The rows have this axis, and the row is within the margin of being one of them.
    #[inline(always)]
    pub(super) unsafe fn load(self, row: u32, axis: u32) -> T {
        // SAFETY: the axis exists, and the row is one of its values or lies in a margin, which the caller guarantees.
        unsafe { self.axis(axis).skip(row.into()).load_vector() }
    }
}

/// Launched with a thread for each row, and there is at least one.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Prepare<T> {
    pub prepared: Prepared<T>,
    /// Room for a flag a block, which is set if a value [needs rescaling](Scalar::needs_rescaling). If it is
    /// [`Global::NONE`], the values are a plain table, without margins.
    pub needs_rescaling: Global<u32>,
    pub table: Strided<T>,
    /// The table's last row. Any prepared rows past it are copies of it.
    pub last_row: u64,
    /// They are copied as they are, to be a row's last values.
    pub attributes: Strided<T>,
    /// Those of a periodic box, or none. Wrapping into it takes the place of the preparation.
    pub sides: Global<T>,
    /// The values in a prepared row.
    pub values: u32,
    pub preparation: Preparation,
}

impl<T: Scalar> Kernel for Prepare<T> {
    #[inline(always)]
    unsafe fn run(self) {
        const { assert!(Prepared::<T>::MARGIN == THREADS_IN_A_BLOCK as u64) };
        let Prepared { values, count } = self.prepared;
        let row =
            u64::from(block_idx_x()) * u64::from(THREADS_IN_A_BLOCK) + u64::from(thread_idx_x());
        let mut needs_rescaling = false;
        // SAFETY: each thread has its own row, or its own place in the margins, and all reduce.
        unsafe {
            if row < count {
                let source = row.min(self.last_row);
                let get = |column| self.table.cell(source, column).load_vector();
                let mut put = |axis: u32, value: T| {
                    values.skip(u64::from(axis) * count + row).store(value);
                    needs_rescaling |= value.needs_rescaling();
                };
                if self.sides.is_none() {
                    self.preparation.apply(self.table.width, get, put);
                } else {
                    for axis in 0..self.table.width {
                        put(
                            axis,
                            wrapped(get(axis), self.sides.skip(axis.into()).load()),
                        );
                    }
                }
                for column in 0..self.attributes.width {
                    let axis = self.values - self.attributes.width + column;
                    let value = self.attributes.cell(source, column).load();
                    values.skip(u64::from(axis) * count + row).store(value);
                }
            }
            if self.needs_rescaling.is_none() {
                return;
            }
            if block_idx_x() == 0 {
                values
                    .skip(row.wrapping_sub(Prepared::<T>::MARGIN))
                    .store(T::zeroed());
                values
                    .skip(u64::from(self.values) * count + row)
                    .store(T::zeroed());
            }
            let any = u32::from(sync_threads_or(needs_rescaling));
            if thread_idx_x() == 0 {
                self.needs_rescaling.skip(block_idx_x().into()).store(any);
            }
        }
    }
}
