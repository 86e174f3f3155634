//! The kernels for keys that have a [`Code`]. [`Claim`] finds the first row with each small code, and is bound by its
//! scattered accesses to the table. [`Scramble`] makes fingerprints of larger codes.

use super::value;
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::shared::Shared;
use crate::arch::thread::{THREADS_IN_A_BLOCK, block_idx_x, sync_threads, thread_idx_x};
use crate::block::sort::store_each;
use crate::jobs::unique::{Code, Seed};
use crate::{by_size, each_below};

/// The place in its block of this thread's row number `k`.
#[inline(always)]
fn in_block(k: usize) -> u32 {
    k as u32 * THREADS_IN_A_BLOCK + thread_idx_x()
}

/// This thread's row number `k`, of `N`.
#[inline(always)]
fn row<const N: usize>(k: usize) -> u32 {
    block_idx_x() * N as u32 * THREADS_IN_A_BLOCK + in_block(k)
}

/// The codes of this thread's rows. Those past the end repeat the last.
///
/// # Safety
/// The code's columns have `rows > 0` rows.
#[inline(always)]
unsafe fn own_codes<const N: usize>(code: Code, rows: u32) -> [u64; N] {
    let (mut codes, mut columns) = ([0_u64; N], code.columns);
    for _ in 0..code.count as u32 {
        // Indexing them would put them in local memory.
        let [coded, second, third, fourth] = columns;
        columns = [second, third, fourth, fourth];
        by_size!(coded.column.element, B => each_below!(k < N => {
            // SAFETY: the row is kept below `rows`, and `by_size` picks the cells' size.
            let value = unsafe { value::<B>(coded.column, row::<N>(k).min(rows - 1), 0) };
            codes[k] = codes[k].wrapping_add(coded.of(value));
        }));
    }
    codes
}

/// Lowers each code's slot to the rows that have it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Claim {
    /// Its greatest is below `u32::MAX`.
    pub code: Code,
    /// Gets that of each of `rows` rows.
    pub codes: Global<u32>,
    /// A slot for each code, which starts at the greatest value.
    pub table: Global<u32>,
    pub rows: u32,
}

impl Claim {
    const ROWS_IN_A_THREAD: usize = 16;
    pub const ROWS_IN_A_BLOCK: u32 = Self::ROWS_IN_A_THREAD as u32 * THREADS_IN_A_BLOCK;
    const PLACE_BITS: u32 = Self::ROWS_IN_A_BLOCK.ilog2();

    /// A code's bucket, of one for each row of the block. With the code's high bits, it gives the code back.
    #[inline(always)]
    fn bucket(code: u32) -> Shared<u32> {
        let mixed = code.wrapping_add((code >> Self::PLACE_BITS).wrapping_mul(1237));
        Shared::at(0).skip(mixed % Self::ROWS_IN_A_BLOCK)
    }

    /// A place in the block, above a code's high bits.
    #[inline(always)]
    fn entry(place: u32, code: u32) -> u32 {
        place << (u32::BITS - Self::PLACE_BITS) | code >> Self::PLACE_BITS
    }
}

impl Kernel for Claim {
    fn shared_bytes(&self) -> u32 {
        4 * Self::ROWS_IN_A_BLOCK
    }

    #[inline(always)]
    unsafe fn run(self) {
        const N: usize = Claim::ROWS_IN_A_THREAD;
        // SAFETY: rows are kept below `rows`, and codes in the table, which only atomics touch. The barriers separate
        // the three uses of the buckets.
        unsafe {
            let (wide, mut codes) = (own_codes::<N>(self.code, self.rows), [0; N]);
            each_below!(k < N => {
                codes[k] = wide[k].min(self.code.greatest) as u32;
                if row::<N>(k) < self.rows {
                    self.codes.skip(row::<N>(k).into()).store_streaming(codes[k]);
                }
                Shared::<u32>::at(0).skip(in_block(k)).store(u32::MAX);
            });
            sync_threads();

            // Atomics on one address queue, so a row stays away if its bucket's first row has the same code.
            each_below!(k < N => { Self::bucket(codes[k]).atomic_min(Self::entry(in_block(k), codes[k])) });
            sync_threads();
            let mut held = [0; N];
            each_below!(k < N => {
                let unlike = Self::bucket(codes[k]).load::<u32>() ^ Self::entry(in_block(k), codes[k]);
                let repeats = (unlike != 0) & (unlike << Self::PLACE_BITS == 0);
                if !repeats & (row::<N>(k) < self.rows) {
                    held[k] = self.table.skip(codes[k].into()).atomic_load();
                }
            });
            each_below!(k < N => {
                if row::<N>(k) < held[k] {
                    self.table.skip(codes[k].into()).atomic_min(row::<N>(k));
                }
            });
        }
    }
}

/// Flags the slots of a [`Claim::table`] that some row has. A block takes
/// [`VALUES_IN_A_MOVE`](crate::block::sort::VALUES_IN_A_MOVE).
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FlagClaimed {
    pub table: Global<u32>,
    pub flags: Global<u8>,
    pub slots: u64,
}

impl Kernel for FlagClaimed {
    #[inline(always)]
    unsafe fn run(self) {
        // SAFETY: both arrays have `slots` elements, and `slot` is below that.
        unsafe {
            store_each(self.flags, self.slots, |slot| {
                (self.table.skip(slot).load_cached() != u32::MAX).into()
            })
        }
    }
}

/// Gives rows fingerprints that are equal only if their keys are.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Scramble {
    pub code: Code,
    /// Gets one for each of `rows` rows.
    pub fingerprints: Global<u64>,
    pub seed: Seed,
    pub rows: u32,
}

impl Scramble {
    const ROWS_IN_A_THREAD: usize = 4;
    pub const ROWS_IN_A_BLOCK: u32 = Self::ROWS_IN_A_THREAD as u32 * THREADS_IN_A_BLOCK;
}

impl Kernel for Scramble {
    #[inline(always)]
    unsafe fn run(self) {
        const N: usize = Scramble::ROWS_IN_A_THREAD;
        // SAFETY: the code's columns have the rows, and each row that exists has a fingerprint of its own.
        unsafe {
            let codes = own_codes::<N>(self.code, self.rows);
            each_below!(k < N => {
                if row::<N>(k) < self.rows {
                    self.fingerprints.skip(row::<N>(k).into()).store(self.seed.scramble(codes[k]));
                }
            });
        }
    }
}
