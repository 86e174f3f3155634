//! Finds the rows' squared norms, for a variant that [needs them](crate::ops::metric::Variant::needs_norms).

use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::strided::Strided;
use crate::arch::thread::thread_number;
use crate::math::vector::Scalar;
use crate::ops::metric::expansion::SquaredNorm;
use crate::unrolled;

/// Launched with a thread for each of the table's `rows`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FindNorms<T> {
    pub table: Strided<T>,
    pub rows: u64,
    pub norms: Global<T>,
}

impl<T: Scalar> Kernel for FindNorms<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let row = thread_number();
        if row >= self.rows {
            return;
        }
        // SAFETY: the row is the table's, and both loops keep below its width.
        let get = |axis: u32| unsafe { self.table.cell(row, axis).load_vector::<T>() };
        let (mut norm, mut axis) = (SquaredNorm::default(), 0);
        // There are few threads, so each has many loads under way.
        while self.table.width - axis >= 16 {
            let mut values = [T::zeroed(); 16];
            unrolled!(AHEAD in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 => {
                values[AHEAD as usize] = get(axis + AHEAD);
            });
            unrolled!(AHEAD in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 => {
                norm.include(values[AHEAD as usize]);
            });
            axis += 16;
        }
        (axis..self.table.width).for_each(|axis| norm.include(get(axis)));
        // SAFETY: the row's norm is this thread's alone.
        unsafe { self.norms.skip(row).store(norm.value()) };
    }
}
