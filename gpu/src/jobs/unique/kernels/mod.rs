//! The kernels of `unique`.

mod claim;
mod count;
mod digits;
mod meet;
mod sweep;

use bytemuck::Pod;

use super::{KeyColumns, ordered};
use crate::arch::global::Global;
use crate::arch::thread::thread_number;
pub use claim::{Claim, FlagClaimed, Scramble};
pub use count::{CountRows, Number};
pub use digits::{FindPartings, FindSpreads, FindTies, MakeKeys, Tied};
pub use meet::{Fingerprint, Meet, Settle};
pub use sweep::{Compare, Gather, Sweep};

/// A cell's [ordered] value.
///
/// # Safety
/// The cells have this row and column, and the size of `B`.
#[inline(always)]
unsafe fn value<B: Pod + Into<u64>>(cells: KeyColumns, row: u32, column: u32) -> u64 {
    // SAFETY: the cell exists, and has the size of `B`, which the caller guarantees.
    let bits = unsafe { Global::<B>::new(cells.address_of(row, column)).load_cached() };
    ordered(bits, cells.element)
}
