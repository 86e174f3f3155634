//! Picks and copies some of a table's rows.

use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::strided::Strided;
use crate::arch::thread::thread_number;
use crate::arch::warp::{WARP_SIZE, lane_id};
use crate::math::vector::Scalar;

/// One row from this one of so many even parts of a set, which has at least that many rows. An even step would miss
/// whole kinds of rows, where those take turns.
#[inline(always)]
pub fn sampled_row(part: u32, parts: u32, count: u32) -> u32 {
    let start = |part: u32| (u64::from(part) * u64::from(count) / u64::from(parts.max(1))) as u32;
    let mixed = part.wrapping_add(1).wrapping_mul(0x9e37_79b9);
    let share = (mixed ^ mixed >> 15).wrapping_mul(0x2c1b_3c6d);
    start(part) + ((u64::from(share) * u64::from(start(part + 1) - start(part))) >> 32) as u32
}

/// Copies some rows of a table, one after another. Launched with a warp for each.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TakeRows<T> {
    pub table: Strided<T>,
    /// Their numbers, or none for the first.
    pub numbers: Global<u32>,
    pub taken: Global<T>,
    pub count: u32,
}

impl<T: Scalar> Kernel for TakeRows<T> {
    #[inline(always)]
    unsafe fn run(self) {
        let (place, mut axis) = (thread_number() / u64::from(WARP_SIZE), lane_id());
        if place >= self.count.into() {
            return;
        }
        // SAFETY: the numbers are the table's rows, and each cell of the copy has one thread.
        unsafe {
            let row = match self.numbers.is_none() {
                true => place,
                false => self.numbers.skip(place).load().into(),
            };
            let taken = self.taken.skip(place * u64::from(self.table.width));
            while axis < self.table.width {
                let value = self.table.cell(row, axis).load_cached();
                taken.skip(axis.into()).store(value);
                axis += WARP_SIZE;
            }
        }
    }
}
