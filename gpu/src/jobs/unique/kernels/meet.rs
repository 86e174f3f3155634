//! Finds for each row the first that has its fingerprint. [`Fingerprint`] reads the rows, with a few
//! neighbouring threads to a row, and is bound by memory. [`Meet`] has a thread for each row, and is bound by
//! its scattered accesses to the table. [`Settle`] removes every trace of which thread came first.

use bytemuck::Pod;

use super::{thread_number, value};
use crate::arch::global::Global;
use crate::arch::kernel::Kernel;
use crate::arch::thread::{THREADS_IN_A_BLOCK, block_idx_x, thread_idx_x};
use crate::jobs::unique::{KeyColumns, Seed, Slots};
use crate::{block, by_size, each_below, unrolled};

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Fingerprint {
    /// `parts` of them, which each have `rows` rows.
    pub key: Global<KeyColumns>,
    /// Gets one for each row.
    pub fingerprints: Global<u64>,
    pub seed: Seed,
    pub parts: u32,
    pub rows: u32,
    /// The threads for a row: a power of two, up to a warp.
    pub lanes: u32,
}

impl Kernel for Fingerprint {
    #[inline(always)]
    unsafe fn run(self) {
        let row = thread_number() >> self.lanes.trailing_zeros();
        let lane = thread_number() as u32 & (self.lanes - 1);
        let mut state = self.seed.start(lane);
        // SAFETY: `part < parts`, threads past the end repeat the last row, and all merge.
        unsafe {
            for part in 0..self.parts {
                let cells = self.key.skip(part.into()).load();
                let row = row.min((self.rows - 1).into()) as u32;
                state = by_size!(cells.element, B => self.absorb::<B>(state, cells, row, lane));
            }
            let state = block::merge_lanes(state, 1, self.lanes, u64::wrapping_add);
            if lane == 0 && row < self.rows.into() {
                self.fingerprints.skip(row).store(self.seed.finish(state));
            }
        }
    }
}

impl Fingerprint {
    /// # Safety
    /// `cells` is a part of the key, has this row, and has cells of the size of `B`.
    #[inline(always)]
    unsafe fn absorb<B: Pod + Into<u64>>(
        self,
        mut state: u64,
        cells: KeyColumns,
        row: u32,
        lane: u32,
    ) -> u64 {
        let mut first = lane;
        while first < cells.columns {
            let mut values = [0; 4];
            unrolled!(STEP in 0 1 2 3 => {
                // Repeating the last cell costs less than a branch.
                let column = (first + STEP * self.lanes).min(cells.columns - 1);
                // SAFETY: `column < cells.columns`, and the cells have the row and the size of `B`, which the
                // caller guarantees.
                values[STEP as usize] = unsafe { value::<B>(cells, row, column) };
            });
            state = self.seed.absorb_four::<B>(state, values);
            first += 4 * self.lanes;
        }
        state
    }
}

/// Every array but the table has an element for each of `rows` rows.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Meet {
    pub fingerprints: Global<u64>,
    /// Zeros, for the `slots`.
    pub table: Global<u32>,
    pub slots: Slots,
    /// Flags the rows to take, or is none for all.
    pub pending: Global<u8>,
    /// Gets the owner of each row's slot.
    pub owners: Global<u32>,
    /// Starts at the greatest value, and gets for each owner the least earlier row that came to its slot.
    pub earliest: Global<u32>,
    pub rows: u32,
}

impl Kernel for Meet {
    #[inline(always)]
    unsafe fn run(self) {
        let row = thread_number();
        // SAFETY: `row < rows` past the first test, an owner is a row, and only atomics touch the table and `earliest`.
        unsafe {
            if row >= self.rows.into()
                || (!self.pending.is_none() && self.pending.skip(row).load() == 0)
            {
                return;
            }
            // Reading first spares a common row's slot a queue of atomics.
            let claim = |slot, value| match self.table.skip(slot).atomic_load() {
                0 => self.table.skip(slot).compare_and_swap(0, value),
                held => held,
            };
            let fingerprint_of = |row: u32| self.fingerprints.skip(row.into()).load_cached();
            let owner = self.slots.owner(row as u32, fingerprint_of, claim);
            self.owners.skip(row).store(owner);
            let earliest = self.earliest.skip(owner.into());
            if (row as u32) < owner && (row as u32) < earliest.atomic_load() {
                earliest.atomic_min(row as u32);
            }
        }
    }
}

/// Gives each of `rows` rows its first.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Settle {
    /// [`Meet::owners`] or [`Claim::codes`](super::Claim::codes), each of which becomes the first row that has it.
    pub firsts: Global<u32>,
    /// [`Meet::earliest`] or [`Claim::table`](super::Claim::table).
    pub earliest: Global<u32>,
    /// Gets whether each row is its own first.
    pub is_first: Global<u8>,
    pub rows: u32,
    /// Whether they are owners, and so may be the first themselves.
    pub are_owners: bool,
}

impl Settle {
    const ROWS_IN_A_THREAD: usize = 4;
    pub const ROWS_IN_A_BLOCK: u32 = Self::ROWS_IN_A_THREAD as u32 * THREADS_IN_A_BLOCK;
}

impl Kernel for Settle {
    #[inline(always)]
    unsafe fn run(self) {
        const N: usize = Settle::ROWS_IN_A_THREAD;
        let row = |k: usize| {
            block_idx_x() * Self::ROWS_IN_A_BLOCK + k as u32 * THREADS_IN_A_BLOCK + thread_idx_x()
        };
        let (mut owners, mut firsts) = ([0; N], [0; N]);
        // SAFETY: each thread touches only its own rows that exist, and `earliest` has each of their values.
        unsafe {
            each_below!(k < N => {
                if row(k) < self.rows {
                    owners[k] = self.firsts.skip(row(k).into()).load();
                }
            });
            each_below!(k < N => { firsts[k] = self.earliest.skip(owners[k].into()).load_cached() });
            each_below!(k < N => {
                let first = firsts[k].min(if self.are_owners { owners[k] } else { u32::MAX });
                if row(k) < self.rows {
                    if first != owners[k] {
                        self.firsts.skip(row(k).into()).store_streaming(first);
                    }
                    self.is_first.skip(row(k).into()).store((first == row(k)).into());
                }
            });
        }
    }
}
